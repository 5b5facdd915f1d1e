// What a merge answers.

import type { Problem } from '../model/errors.js';
import { type ChangeInfo, describeChanges } from '../report/changes.js';
import type { ConflictInfo } from '../report/conflicts.js';
import type { Loss } from '../report/losses.js';
import type { Published, Rescue } from './apply.js';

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
