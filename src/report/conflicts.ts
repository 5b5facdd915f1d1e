// Conflicts as the library hands them back.

import { formatPath } from '../model/path.js';
import type { Source } from '../model/stamp.js';
import { timeFormatter } from '../model/time.js';
import type { Value } from '../model/value.js';
import type { Conflict, Party } from '../union/merged.js';
import type { Suggestion } from './suggestions.js';

export interface ConflictSide {
  agent: string;
  value: Value;
  at: string;
  source: Source;
  /** Set where this side is that there is no such field. Its value is then null. */
  absent?: true;
  /** In a handoff: set if nothing proves that the value's replacer had seen it. */
  presumed?: true;
}

export interface ConflictInfo {
  path: string;
  tie: boolean;
  reason: Conflict['reason'];
  winner: ConflictSide;
  losers: ConflictSide[];
  /** How to end it. A handoff has none, nor has the answer to a write. */
  suggestion?: Suggestion;
}

export function describeConflicts(
  conflicts: Conflict[],
  suggestions?: Map<Conflict, Suggestion>,
): ConflictInfo[] {
  const time = timeFormatter();
  const side = ({ agent, value, absent, inSight, stamp: { at, source } }: Party): ConflictSide => {
    return {
      agent,
      value,
      at: time(at),
      source,
      ...(absent && { absent }),
      ...(inSight !== undefined && { presumed: true }),
    };
  };
  return conflicts.map((conflict) => {
    const { path, tie, reason, winner, losers } = conflict;
    const suggestion = suggestions?.get(conflict);
    return {
      path: formatPath(path),
      tie,
      reason,
      winner: side(winner),
      losers: losers.map(side),
      ...(suggestion && { suggestion }),
    };
  });
}
