// Content that is back because git, or a rename, moved a file. No agent wrote it anew, so it keeps its stamps.

import type { Snapshot } from '../history/snapshot.js';
import { diff } from '../model/diff.js';
import { DAY, SECOND } from '../model/time.js';
import type { Fields } from '../model/value.js';
import type { CommittedVersion } from './commits.js';
import type { Agent } from './scan-agent.js';

/** How long before its commit, or its stash, a version may have been recorded. */
export const LOOK_BACK = 30 * DAY;

/** The latest state that had this content. */
export function lastWith({ heads: [head], history }: Agent, hash: string | null): Snapshot | undefined {
  return head && history.snapshotWith(hash, head.at - LOOK_BACK);
}

/** The recorded state that a checkout has put back, if the last of these commits is such a one. */
export function checkedOut(
  { heads: [head], history, unrecorded }: Agent,
  commits: CommittedVersion[],
): Snapshot | undefined {
  const last = commits.at(-1);
  const returning = last?.switched || (head?.source === 'checkout' && last && last.time < head.seen);
  return last && returning && last.hash === unrecorded?.hash
    ? history.snapshotWith(last.hash, last.time - LOOK_BACK)
    : undefined;
}

/**
 * Whether the file is nearer to another version than to the recorded one. If so, git put that version
 * there; a reset or an amend moves HEAD as well, but may leave the file alone.
 */
export function grewFrom({ heads: [head], unrecorded }: Agent, hash: string | null, other: Fields): boolean {
  const fields = unrecorded?.fields;
  if (!head || !fields) return unrecorded?.hash === hash;
  return diff(other, fields).length < diff(head.value, fields).length;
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
    found.set(last.hash, { last, modified: Math.max(recordedAt, removal ? 0 : (known?.ctime ?? 0)) });
  }
  return found;
}
