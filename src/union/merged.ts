// What field_union gives.

import type { Kind, Path, Step, Value } from '../model/value.js';
import type { AgentValue } from './ranking.js';

export interface Conflict {
  path: Path;
  /** `kind`: a map, a list and a scalar met. `rule`: the loser is nothing that the rule can combine. */
  reason: 'newest' | 'kind' | 'owner' | 'rule';
  tie: boolean;
  winner: AgentValue;
  losers: AgentValue[];
}

/** A merged value and who stands behind it: either `by` for all of it, or each of its `parts`. */
export interface Merged {
  /** Its key or id, as a part of another. A plain list's items have none. */
  step?: Step;
  readonly value: Value;
  by?: string[];
  parts?: Merged[];
  /** Set where a rule made the value out of several. */
  rule?: string;
}

/** The top-level keys that first appear in one agent's file. */
export interface Share {
  agent: string;
  /** Whether no other agent has any of them. */
  alone: boolean;
  parts(): Merged[];
}

export interface Union {
  root: Merged;
  /** The parts of the root, in order. */
  shares: Share[];
  conflicts: Conflict[];
  /** The top-level keys that several agents have. */
  contested: string[];
}

/** A map or a keyed list. Its value is put together on demand: STATE.md needs only the parts. */
export class Branch implements Merged {
  private made: Merged[] | undefined;
  private whole: Value | undefined;

  constructor(
    private readonly work: () => Merged[],
    private readonly kind: Kind,
  ) {}

  get parts(): Merged[] {
    this.made ??= this.work();
    return this.made;
  }

  get value(): Value {
    this.whole ??=
      this.kind === 'map'
        ? new Map(this.parts.map(({ step, value }) => [step as string, value]))
        : this.parts.map(({ value }) => value);
    return this.whole;
  }
}
