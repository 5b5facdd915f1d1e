// What the library hands back. Values in it are `Value`s: `toJson` and `toPlain` convert them.

import type { Problem } from '../model/errors.js';
import { formatPath } from '../model/path.js';
import type { Source } from '../model/stamp.js';
import { isoTime } from '../model/time.js';
import type { Value } from '../model/value.js';
import type { FieldEvent } from '../report/timeline.js';
import type { Conflict, Party } from '../union/merged.js';
import type { Published, Rescue } from './apply.js';
import type { Loss } from './losses.js';
import type { Suggestion } from './suggestions.js';

export interface ConflictSide {
  agent: string;
  value: Value;
  at: string;
  source: Source;
  /** Set where this side is that there is no such field. Its value is then null. */
  absent?: true;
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

export interface ChangeInfo extends Omit<FieldEvent, 'at' | 'path' | 'field' | 'inNewItem' | 'title'> {
  at: string;
  path: string;
}

export interface MergeResult {
  agents: string[];
  /** The outputs that were rewritten, or under `dryRun` would be. */
  written: string[];
  /** What is new since the last merge. */
  changes: ChangeInfo[];
  conflicts: ConflictInfo[];
  /** Edits since the last merge that wiped much of an agent's state. */
  losses: Loss[];
  /** Files whose agents kept their last good values. */
  broken: Problem[];
  /** What is amiss, though no value is missing. */
  warnings: Problem[];
  rescued: Rescue[];
  /** Under `dryRun`: a unified diff of the outputs. */
  diff?: string;
}

/** Most of a merge's times are the same few, and formatting one is slow. */
function timeFormatter(): (at: number) => string {
  const texts = new Map<number, string>();
  return (at) => {
    if (!texts.has(at)) texts.set(at, isoTime(at));
    return texts.get(at) as string;
  };
}

export function describeConflicts(
  conflicts: Conflict[],
  suggestions?: Map<Conflict, Suggestion>,
): ConflictInfo[] {
  const time = timeFormatter();
  const side = ({ agent, value, absent, stamp: { at, source } }: Party): ConflictSide => {
    return { agent, value, at: time(at), source, ...(absent && { absent }) };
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

export function describeChanges(events: FieldEvent[]): ChangeInfo[] {
  const time = timeFormatter();
  return events.map(
    ({
      at,
      agent,
      field,
      action,
      source,
      from,
      to,
      added,
      removed,
      overrode,
      replaced,
      revealed,
      forAll,
    }) => {
      return {
        at: time(at),
        agent,
        path: field,
        action,
        source,
        from,
        to,
        added,
        removed,
        overrode,
        replaced,
        revealed,
        forAll,
      };
    },
  );
}

export function describeMerge({ plan, rescued }: Published, conflicts = plan.conflicts()): MergeResult {
  return {
    agents: plan.agents.map(({ agent }) => agent),
    written: plan.outputs.filter(({ stale }) => stale).map(({ file }) => file),
    changes: describeChanges(plan.events),
    conflicts,
    losses: plan.losses,
    broken: plan.problems,
    warnings: plan.warnings,
    rescued,
  };
}
