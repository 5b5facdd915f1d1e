// What the reflog shows git to have put in a state file. An agent may return a file to old content too,
// and that is a change, so each case here needs evidence that git wrote this content to this file.
import { relative } from 'node:path';
import { micros, realPath } from '../fs/read.js';
import { blobsAt, readBlobs } from '../git/blobs.js';
import { type Move, mayHaveUnstashed, movesSince } from '../git/reflog.js';
import type { Repository } from '../git/repository.js';
import type { Snapshot } from '../history/snapshot.js';
import { agreeAt, changedPaths } from '../model/diff.js';
import { SECOND } from '../model/time.js';
import { type CommittedVersion, contentIn, isNew } from './commits.js';
import { grewFrom, LOOK_BACK, lastWith } from './returns.js';
import type { Agent } from './scan-agent.js';

/** How far apart git may write a file and its note in the reflog. */
const MOVE_DURATION = 2 * SECOND;
const MAX_MOVES = 8;

/** A move, and the blob that it would have left in an agent's file. */
interface Effect {
  move: Move;
  blob: string | undefined;
}

/** Git notes a stash before it writes the files, and anything else after. */
function isDuring(time: number, { action, earliest, latest }: Move): boolean {
  return action === 'stash'
    ? earliest <= time && time < latest + MOVE_DURATION
    : earliest - MOVE_DURATION < time && time <= latest;
}

/** For each agent, the last of its moves that can have written its file. */
function lastEffects(repository: Repository, moves: Map<Agent, Move[]>): Map<Agent, Effect> {
  const asked = [...moves].flatMap(([agent, own]) => {
    // Only the file's own time shows that a reset was a hard one.
    const writing = own.filter((move) =>
      move.action === 'reset' ? isDuring(agent.ctime, move) : move.from !== move.to,
    );
    if (writing.every(({ action }) => action === 'other')) return [];
    const file = relative(repository.top, realPath(agent.source?.path ?? ''));
    return file.startsWith('../') ? [] : writing.slice(0, MAX_MOVES).map((move) => ({ agent, move, file }));
  });
  const ids = blobsAt(
    repository,
    asked.flatMap(({ move, file }) =>
      [move.from, move.to].map((revision): [string, string] => [revision, file]),
    ),
  );
  const effects = new Map<Agent, Effect>();
  asked.forEach(({ agent, move }, i) => {
    const [before, blob] = ids.slice(2 * i, 2 * i + 2);
    if (!effects.has(agent) && (before !== blob || move.action === 'reset'))
      effects.set(agent, { move, blob });
  });
  return effects;
}

/** Whether the file is, or grew from, the state that a move left. `moves` are all of that time. */
function cameBy(agent: Agent, move: Move, left: Snapshot, moves: Move[]): boolean {
  if (move.action === 'other') return false;
  if (move.action === 'checkout') return grewFrom(agent, left.hash, left.value);
  if (agent.unrecorded?.hash === left.hash) return isDuring(agent.ctime, move);
  // All worktrees share their stashes. One that was made here ended in a reset here.
  const here =
    move.action === 'stash' && moves.some((next) => next.action === 'reset' && isDuring(next.latest, move));
  return here && grewFrom(agent, left.hash, left.value);
}

/** A pop leaves no note. It shows in a file that has all the changes again that git last took away. */
function popped(
  repository: Repository,
  { heads: [head], history, unrecorded, folder }: Agent,
): Snapshot | undefined {
  if (head?.source !== 'checkout' || !unrecorded?.fields) return undefined;
  const entry = history
    .between(Math.max(0, head.at - LOOK_BACK))
    .findLast(({ source }) => source !== 'checkout');
  if (!entry || !mayHaveUnstashed(repository, entry.seen, micros(folder?.mtimeMs ?? 0))) return undefined;
  const stashed = history.snapshotOf(entry.id);
  const taken = stashed ? changedPaths(head.value, stashed.value) : [];
  return stashed && taken.length && taken.every(agreeAt(stashed.value, unrecorded.fields))
    ? stashed
    : undefined;
}

/** The recorded state that git has put in each agent's file, which may have been edited since. */
export function putBack(
  repository: Repository,
  agents: Agent[],
  commitsOf: Map<Agent, CommittedVersion[]>,
): Map<Agent, Snapshot> {
  const edited = agents.filter(
    ({ unrecorded, heads }) => unrecorded?.fields && !unrecorded.returned && heads[0],
  );
  if (edited.length === 0) return new Map();
  const seenAt = ({ heads: [head] }: Agent): number => head?.seen ?? 0;
  const newOf = (agent: Agent): CommittedVersion[] => commitsOf.get(agent)?.filter(isNew) ?? [];
  const all = movesSince(
    repository,
    edited.map(seenAt).reduce((a, b) => Math.min(a, b)),
  );
  const movesOf = (agent: Agent): [Agent, Move[]] => {
    const until = (newOf(agent)[0]?.time ?? Number.POSITIVE_INFINITY) + SECOND;
    return [
      agent,
      all.filter(
        ({ action, earliest }) => action !== 'amend' && seenAt(agent) <= earliest && earliest < until,
      ),
    ];
  };
  const effects = lastEffects(repository, new Map(edited.map(movesOf)));
  const blobs = readBlobs(
    repository,
    [...new Set([...effects.values()].flatMap(({ blob }) => blob ?? []))],
    [],
  );
  const found = new Map<Agent, Snapshot>();
  for (const agent of edited) {
    const { move, blob } = effects.get(agent) ?? {};
    const left = blob ? lastWith(agent, contentIn(blobs, blob).hash) : undefined;
    const back = move && left && cameBy(agent, move, left, all) ? left : popped(repository, agent);
    // A new commit that returns to it, such as a revert, is a new change.
    if (back && !newOf(agent).some(({ hash }) => hash === back.hash)) found.set(agent, back);
  }
  return found;
}
