// Content that is back because git, or a rename, moved a file. No agent wrote it anew, so it keeps its stamps.
import { diff } from '../core/change.js';
import { DAY, SECOND, type Snapshot } from '../core/snapshot.js';
import type { Fields } from '../core/value.js';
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

/**
 * Whether the file is nearer to a committed version than to the recorded one. If so, a checkout put that
 * version there; a reset or an amend moves HEAD as well, but leaves the file alone.
 */
export function grewFrom(
  { tips: [head], unrecorded }: Agent,
  hash: string | null,
  committed: Fields,
): boolean {
  const fields = unrecorded?.fields;
  if (!head || !fields) return unrecorded?.hash === hash;
  return diff(committed, fields).length < diff(head.value, fields).length;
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

/** The last state of an agent whose file has gone, and the latest mtime that this file can have had. */
export interface Departed {
  last: Snapshot;
  modified: number;
}

/** By content. A new file with that content and no later mtime is that file under another name. */
export function departed(recorded: [Agent, Snapshot][]): Map<string | null, Departed> {
  const found = new Map<string | null, Departed>();
  for (const [{ source, history, known }, head] of recorded) {
    // A merge may have come between the removal and the new file.
    const removal = head.hash === null && !source ? head.cuts.at(-1) : undefined;
    const last = removal ? history.snapshotOf(removal.id) : head;
    if (source || !last?.hash) continue;
    // A write is stamped just before its file is written.
    const recordedAt = last.seen + (last.source === 'write' ? SECOND : 0);
    found.set(last.hash, { last, modified: Math.max(recordedAt, removal ? 0 : (known?.arrived ?? 0)) });
  }
  return found;
}
