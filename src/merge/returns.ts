// Content that is back because git, or a rename, moved a file. No agent wrote it anew, so it keeps its stamps.
import { relative } from 'node:path';
import { diff } from '../core/change.js';
import { DAY, SECOND, type Snapshot } from '../core/snapshot.js';
import type { Fields } from '../core/value.js';
import { realPath } from '../fs/read.js';
import { blobsAt, readBlobs } from '../project/git.js';
import { type Move, movesSince } from '../project/reflog.js';
import type { Repository } from '../project/repository.js';
import { type CommittedVersion, contentIn } from './commits.js';
import type { Agent } from './inspect.js';

/** How long before its commit, or its stash, a version may have been recorded. */
const LOOK_BACK = 30 * DAY;
/** How far apart git may write a file and its note in the reflog. */
const MOVE_DURATION = 2 * SECOND;
const MAX_MOVES = 8;

/** The latest state that had this content. */
export function lastWith({ tips: [head], history }: Agent, hash: string | null): Snapshot | undefined {
  return head && history.snapshotWith(hash, head.at - LOOK_BACK);
}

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
 * Whether the file is nearer to another version than to the recorded one. If so, git put that version
 * there; a reset or an amend moves HEAD as well, but may leave the file alone.
 */
export function grewFrom({ tips: [head], unrecorded }: Agent, hash: string | null, other: Fields): boolean {
  const fields = unrecorded?.fields;
  if (!head || !fields) return unrecorded?.hash === hash;
  return diff(other, fields).length < diff(head.value, fields).length;
}

/** Whether the file last changed while git was at this. Git notes a stash first, and anything else last. */
function changedDuring({ arrived }: Agent, { action, from, to, earliest, latest }: Move): boolean {
  if (action === 'stash') return earliest <= arrived && arrived < latest + MOVE_DURATION;
  return (action === 'reset' || from !== to) && earliest - MOVE_DURATION < arrived && arrived <= latest;
}

/** A pop of a stash leaves no note, so any state that git last took away may be back. */
function takenAway({ tips: [head], history }: Agent): Snapshot | undefined {
  if (head?.source !== 'checkout') return undefined;
  const before = history
    .between(Math.max(0, head.at - LOOK_BACK))
    .findLast(({ source }) => source !== 'checkout');
  return before && history.snapshotOf(before.id);
}

/** For each agent, the recorded state that the last of its moves to change its file would have left there. */
function leftBy(repository: Repository, moves: [Agent, Move[]][]): Map<Agent, Snapshot | undefined> {
  const asked = moves.flatMap(([agent, own]) => {
    const file = relative(repository.top, realPath(agent.source?.path ?? ''));
    const moving = own.filter(({ from, to }) => from !== to && !file.startsWith('../'));
    return moving.slice(0, MAX_MOVES).map((move) => ({ agent, move, file }));
  });
  const ids = blobsAt(
    repository,
    asked.flatMap(({ move, file }): [string, string][] => [
      [move.from, file],
      [move.to, file],
    ]),
  );
  const left = new Map<Agent, string | undefined>();
  asked.forEach(({ agent }, i) => {
    if (!left.has(agent) && ids[2 * i] !== ids[2 * i + 1]) left.set(agent, ids[2 * i + 1]);
  });
  const blobs = readBlobs(
    repository,
    [...new Set(left.values())].flatMap((id) => id ?? []),
    [],
  );
  return new Map(
    [...left].map(([agent, id]) => [agent, id ? lastWith(agent, contentIn(blobs, id).hash) : undefined]),
  );
}

/** The recorded state that git has put in each agent's file, which may have been edited since. */
export function putBack(
  repository: Repository,
  agents: Agent[],
  commitsOf: Map<Agent, CommittedVersion[]>,
): Map<Agent, Snapshot> {
  const edited = agents.filter(
    ({ unrecorded, tips }) => unrecorded?.fields && !unrecorded.returned && tips[0],
  );
  const seenAt = ({ tips: [head] }: Agent): number => head?.seen ?? 0;
  const newOf = (agent: Agent): CommittedVersion[] =>
    commitsOf.get(agent)?.filter(({ anchor, stale }) => !anchor && !stale) ?? [];
  if (edited.length === 0) return new Map();
  const all = movesSince(
    repository,
    edited.reduce((time, agent) => Math.min(time, seenAt(agent)), Number.POSITIVE_INFINITY),
  );
  const moves = edited.map((agent): [Agent, Move[]] => {
    const until = (newOf(agent)[0]?.time ?? Number.POSITIVE_INFINITY) + SECOND;
    return [
      agent,
      all.filter(
        ({ action, earliest }) => action !== 'amend' && seenAt(agent) <= earliest && earliest < until,
      ),
    ];
  });
  const left = leftBy(repository, moves);
  const found = new Map<Agent, Snapshot>();
  for (const [agent, own] of moves) {
    const exact = own.some((move) => changedDuring(agent, move))
      ? lastWith(agent, agent.unrecorded?.hash ?? null)
      : undefined;
    const back =
      exact ??
      [left.get(agent), takenAway(agent)].find((state) => state && grewFrom(agent, state.hash, state.value));
    // A new commit that returns to it, such as a revert, is a new change.
    if (back && !newOf(agent).some(({ hash }) => hash === back.hash)) found.set(agent, back);
  }
  return found;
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
