// What field_union gives.

import type { Stamp } from '../model/stamp.js';
import type { Path, Step, Value } from '../model/value.js';

/** Why values at one place do not simply agree. docs/merge-rules.md explains each. */
export type Reason = 'newest' | 'kind' | 'owner' | 'rule' | 'stale' | 'dropped' | 'duplicate' | 'handoff';

/** One side of a conflict. */
export interface Party {
  agent: string;
  value: Value;
  stamp: Stamp;
  /** Set where this side is that there is no such field. Its value is then null. */
  absent?: true;
  /** In a handoff: as much of the value as was replaced without proof that its replacer had seen it. */
  inSight?: Value;
}

export interface Conflict {
  path: Path;
  reason: Reason;
  tie: boolean;
  winner: Party;
  losers: Party[];
}

/** A merged value and who stands behind it: either `by` for all of it, or each of its `parts`. */
export interface Merged {
  /** Its key or id, as a part of another. An item with no id has none. */
  step?: Step;
  readonly value: Value;
  by?: string[];
  parts?: Merged[];
  /** Set where a rule made the value out of several. */
  rule?: string;
  /** Of a top-level key, once a `baseName` has needed it: its key and value as text. */
  identity?: string;
}

export interface Union {
  root: Merged;
  conflicts: Conflict[];
  /** Values that were knowingly replaced. They need no decision. */
  handoffs: Conflict[];
}

/** A map or a list. Its value is put together on demand: STATE.md needs only the parts. */
export class Branch implements Merged {
  step?: Step;
  rule?: string;
  private whole: Value | undefined;

  constructor(
    readonly parts: Merged[],
    readonly kind: 'map' | 'list',
  ) {}

  get value(): Value {
    this.whole ??=
      this.kind === 'map'
        ? new Map(this.parts.map(({ step, value }) => [step as string, value]))
        : this.parts.map(({ value }) => value);
    return this.whole;
  }
}
