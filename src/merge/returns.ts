// Content that is back because git, or a rename, moved a file. No agent wrote it anew, so it keeps its stamps.
import { DAY, SECOND, type Snapshot } from '../core/snapshot.js';
import { micros } from '../fs/read.js';
import type { Project } from '../project/project.js';
import { stashedAt } from '../project/repository.js';
import type { CommittedVersion } from './commits.js';
import type { Agent } from './inspect.js';

/** How long before its commit, or its stash, a version may have been recorded. */
const LOOK_BACK = 30 * DAY;
const STASH_DURATION = 2 * SECOND;

/** The recorded state that a checkout has put back, if the last of these commits is such a one. */
export function checkedOut(
  { tips: [head], history, unrecorded }: Agent,
  commits: CommittedVersion[],
): Snapshot | undefined {
  const last = commits.at(-1);
  const returning = last?.switched || (head?.source === 'checkout' && last && last.time < head.seen);
  return last && returning && last.hash === unrecorded?.hash
    ? history.snapshotWith(last.hash, last.time - LOOK_BACK)
    : undefined;
}

/** The recorded state that `git stash` has put back, or that the file had before git last took it away. */
export function unstashed(
  { repository }: Project,
  { tips: [head], history, unrecorded, arrived }: Agent,
): Snapshot | undefined {
  if (!repository || !head || !unrecorded?.hash) return undefined;
  const stashed = micros(stashedAt(repository) ?? 0);
  if (stashed <= arrived && arrived < stashed + STASH_DURATION && head.seen <= stashed + 1000) {
    return history.snapshotWith(unrecorded.hash, head.at - LOOK_BACK);
  }
  if (head.source !== 'checkout') return undefined;
  const before = history
    .between(Math.max(0, head.at - LOOK_BACK))
    .findLast(({ source }) => source !== 'checkout');
  return before?.hash === unrecorded.hash ? history.snapshotOf(before.id) : undefined;
}

/** The last states of agents whose files have just gone, by content: a new file with that content is a rename. */
export function departed(recorded: [Agent, Snapshot][]): Map<string | null, Snapshot> {
  const gone = recorded.flatMap(([{ source, history }, head]) => {
    if (source) return [];
    // A merge may have come between the removal and the new file.
    return (head.hash === null ? head.cuts.slice(-1).map(({ id }) => history.snapshotOf(id)) : [head]).filter(
      (last) => last !== undefined,
    );
  });
  return new Map(gone.map((last) => [last.hash, last]));
}
