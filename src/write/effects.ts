// What a write did to the merged state, for telling its writer at once.

import type { Entry } from '../history/snapshot.js';
import { formatPath } from '../model/path.js';
import { isCopy } from '../model/stamp.js';
import { brief } from '../model/text.js';
import { type Path, same, type Value } from '../model/value.js';
import type { Recorder } from '../record/recorder.js';
import { type ConflictInfo, describeConflicts } from '../report/conflicts.js';
import { fieldsIn, isContentStep } from '../union/fields.js';
import type { Conflict, Party } from '../union/merged.js';

export interface Effects {
  /** The conflicts that this write made: values that it overrode unseen, and its own that were held back. */
  conflicts: ConflictInfo[];
  /** The paths of those in which it overrode another agent. */
  overrode: string[];
  /** Older values of other agents that a removal brought back. */
  revealed: string[];
  /** Fields that only sent back other agents' values, and so are no edits. */
  copied: string[];
}

function keyOfLoss({ path, reason }: Conflict, { agent }: Party): string {
  return `${reason} ${agent} ${formatPath(path)}`;
}

/** Notes how some paths stand before a write. Call the result with the write's entry. */
export function watchEffects(recorder: Recorder, agent: string, paths: Path[]): (entry: Entry) => Effects {
  const before = recorder.merged.part(paths);
  const known = new Set(
    before.whole.conflicts.flatMap((one) => one.losers.map((loser) => keyOfLoss(one, loser))),
  );
  return ({ changes, stamps = [], cleared = [] }) => {
    const removed = [...changes.flatMap(({ op, path }) => (op === 'remove' ? [path] : [])), ...cleared];
    const after = recorder.merged.part(paths);
    const conflicts = after.whole.conflicts.flatMap((conflict) => {
      const own = conflict.winner.agent === agent;
      const losers = conflict.losers.filter(
        (loser) => (own || loser.agent === agent) && !known.has(keyOfLoss(conflict, loser)),
      );
      return losers.length ? { ...conflict, losers } : [];
    });
    const revealed = (paths.length ? removed : []).flatMap((top) =>
      fieldsIn(after.rules, before.valueAt(top), top).flatMap(({ path, value }) => {
        const now = after.valueAt(path);
        const [holder] = now === undefined || same(now, value) ? [] : after.shownAt(path);
        return holder && holder.agent !== agent
          ? `${formatPath(path)} is back to ${holder.agent}'s older ${brief(now as Value)}`
          : [];
      }),
    );
    const overriding = conflicts.filter(
      ({ winner, losers }) => winner.agent === agent && losers.some((loser) => loser.agent !== agent),
    );
    return {
      conflicts: describeConflicts(conflicts),
      overrode: overriding.map(({ path }) => formatPath(path)),
      revealed,
      copied: stamps.flatMap(([path, { stamp, touched }]) =>
        isCopy(touched ?? stamp) && !isContentStep(path.at(-1)) ? formatPath(path) : [],
      ),
    };
  };
}
