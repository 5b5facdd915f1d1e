// One version of a file, and all that is known about it when its fields get their stamps.

import type { History } from '../history/history.js';
import type { FileVersion } from '../history/new-entry.js';
import type { Snapshot } from '../history/snapshot.js';
import { holdsValue, type Note } from '../model/note.js';
import { formatPath } from '../model/path.js';
import type { Stamp, Stamped } from '../model/stamp.js';
import type { Digits, Path } from '../model/value.js';
import { stampedValueAt } from '../union/fields.js';
import type { AgentValue } from '../union/ranking.js';
import type { Rules } from '../union/rules.js';
import type { View } from '../union/view.js';
import type { Past } from './past.js';

/** What a field write says of itself. */
export interface WriteIntent {
  /** The fields that it gave, changed or not. */
  named?: Path[];
  /** Those of them that may be copies of the merged state. */
  sent?: Path[];
  /** The version that it says it was made from. */
  base?: string;
  /** The fields whose merged value it saw just now. */
  seen?: Path[];
  counted?: { path: Path; amount: Digits };
  appended?: Path;
  removed?: Path[];
  /** For a ruling: values that stay as they are, with new stamps. */
  restamped?: (Stamped & { path: Path })[];
  notes?: Note[];
  /** For an import: when the values were written, which is not now. */
  dated?: number;
}

export interface Version extends FileVersion {
  source: 'write' | 'git' | 'mtime';
  /** For a direct edit. */
  text?: string;
  write?: WriteIntent;
  /** Set if it was first seen together with other versions: by top-level key, its time in their declared order. */
  declared?: Map<string, number>;
}

/** The merged state that a version came from. */
export interface Base {
  state: View;
  /** `likely`: there is no evidence in this version, but its agent has saved the merged state before. */
  kind: 'stated' | 'inferred' | 'likely';
}

/** What stamping needs to know beyond the version itself. */
export interface Surroundings {
  agent: string;
  history: History;
  rules: Rules;
  /** The state that the version was edited from, then the other heads that it takes in. */
  heads: readonly Snapshot[];
  /** The merged state before the version. Undefined where a write read no other agent. */
  merged: View | undefined;
  past: Past;
}

export interface Edit extends Surroundings {
  version: Version;
  /** The recorded state that it was edited from. */
  origin: Snapshot | undefined;
  base: Base | undefined;
  /** Whether it repeats a copy that its file has, as a patch of the whole state does. */
  repeatsCopy: boolean;
  isNamed(path: Path): boolean;
  /** Whether a field may be a copy. `set PATH=VALUE` never is. */
  isSent(path: Path): boolean;
  /** The stamp for a field that it changes, less what it replaces. */
  stamp(path: Path): Stamp;
}

/** The base as far as it bears on a field that is not a sum. */
export function baseFor({ base, isSent }: Edit, path: Path): Base | undefined {
  return base && base.kind !== 'likely' && isSent(path) ? base : undefined;
}

/** The agent's own value before this version: the one in a note, else the one in its file. */
export function ownValue({ origin }: Edit, path: Path): Stamped | undefined {
  const note = origin?.notes?.get(formatPath(path));
  return note && holdsValue(note)
    ? { value: note.value ?? null, stamps: note.stamps }
    : stampedValueAt(origin, path);
}

export function othersAt({ merged, agent }: Edit, path: Path): AgentValue[] {
  return merged?.agentValuesAt(path).filter((one) => one.agent !== agent) ?? [];
}

/** The time of the agent's own value at a path, as the base had it. */
export function ownTimeIn({ state }: Base, agent: string, path: Path): number {
  return state.agentValuesAt(path).find((one) => one.agent === agent)?.stamp.at ?? -1;
}
