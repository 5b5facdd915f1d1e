// What a command says of itself. Nothing about it is inferred.

import type { Digits, Fields, Path, Value } from './value.js';

/** `set`, `send` and `update` take their values from the file that the command writes. */
export type Action =
  /** States the value. */
  | { op: 'set'; path: Path }
  /** Gives what may be the merged state as it was read a while ago. */
  | { op: 'send'; path: Path }
  /** Changes the file's own value. */
  | { op: 'update'; path: Path }
  | { op: 'append'; path: Path; item: Value }
  | { op: 'incr'; path: Path; amount: Digits }
  | { op: 'unset'; path: Path }
  | { op: 'remove-for-all'; path: Path }
  /** A ruling for the agent's side of a conflict, and one against it. */
  | { op: 'keep'; path: Path }
  | { op: 'let-go'; path: Path };

export interface Intent {
  actions: Action[];
  /** The version that it says it was made from. */
  base?: string;
  /** The fields whose merged value it saw just now. */
  seen?: Path[];
  /** For an update: the fields that it was given, if its file lacked some of the agent's own. */
  from?: Fields;
  /** For an import: when the values were written, which is not now. */
  dated?: number;
}
