// An agent's file may change on two branches, with no merge to record either. Each such version is recorded after the one
// that it was made from, on a line of history of its own, as if a merge had run there. The lines are joined where git joined them.

import type { CommittedVersion } from '../git/blobs.js';
import { commitsAfter, type Trail } from '../git/file-log.js';
import type { Repository } from '../git/repository.js';
import type { Agent, AgentHistory } from '../history/agent.js';
import type { History } from '../history/history.js';
import { type Entry, fileOf, type Snapshot } from '../history/snapshot.js';
import { LOOK_BACK } from '../infer/origin.js';
import { writesBetween } from '../infer/thrown-away.js';
import { valueAt } from '../model/tree.js';
import { type Fields, same } from '../model/value.js';
import { isRestored } from '../union/notes.js';
import type { Rules } from '../union/rules.js';

export interface Fork {
  /** The commits of the branches that history lacks, parents first. */
  unrecorded: CommittedVersion[];
  /** The hash of each version that the branches have committed, or began with. */
  committed: Set<string | null>;
  /** The hash of what the last git merge made of the file. */
  result: string | null;
  /** The commit that has that version, if it mixes both sides or others follow it. The lines are joined there, and else at the file. */
  joinsAt: CommittedVersion | undefined;
}

/** With a `fork`, the `commits` are the others. */
export type ForkedTrail = Trail & { fork?: Fork };

function parentOf(commit: CommittedVersion): string | null {
  return commit.before()[0]?.hash ?? null;
}

/** The nearest entry at or before `id` that passes a test. */
function nearest(
  history: History,
  id: string | undefined,
  test: (entry: Entry) => boolean,
): Entry | undefined {
  const start = id === undefined ? undefined : history.find(id);
  for (const entry of history.ancestry(id)) {
    if (test(entry)) return entry;
    if (entry.at < (start as Entry).at - LOOK_BACK) break;
  }
  return undefined;
}

/** A file may come back to an earlier version, so history must have the commit's after its parent's. */
function isRecorded(history: History, commit: CommittedVersion): boolean {
  const from = parentOf(commit);
  return history
    .allBetween(Math.max(0, commit.time - LOOK_BACK))
    .some(
      ({ hash, parent }) =>
        (hash === commit.hash || hash === `${commit.hash}+`) &&
        (from === null || nearest(history, parent, (entry) => entry.hash === from)),
    );
}

/** A trail begins where the newest head was recorded. The commits of that head's own branch may lie before. */
function commitsBefore(repository: Repository, tip: string, agent: Agent, trail: Trail): CommittedVersion[] {
  const [{ source }, [head]] = [agent, agent.heads];
  const known = new Set([...agent.heads, ...trail.all].map(({ hash }) => hash));
  const apart = trail.all.find((commit) => commit.beforeMerge && !known.has(parentOf(commit)));
  if (!source || !head || !apart) return [];
  const file = { path: source.path, recorded: { ...head, git: apart.commit } };
  const others = commitsAfter(repository, tip, [file]).get(file)?.all ?? [];
  return others.filter(({ commit }) => trail.all.every((one) => one.commit !== commit));
}

export function withFork(repository: Repository, tip: string, agent: Agent, trail: Trail): ForkedTrail {
  const { history, heads } = agent;
  // After a checkout, what git has kept may begin with a return to an earlier state.
  const branched = trail.all.filter(
    ({ discarded, beforeMerge, parents }) =>
      discarded || (!trail.diverged && (beforeMerge || parents.length > 1)),
  );
  const [first] = branched;
  if (!first) return trail;
  const all = [...commitsBefore(repository, tip, agent, trail), ...branched];
  const starts = all.map(({ parents }) => parents[0]);
  const roots = starts.filter((start) => all.every(({ blob }) => blob !== start));
  const isOneLine = new Set(starts).size === all.length && roots.length <= 1;
  if (isOneLine && !all.some(({ discarded }) => discarded)) return trail;

  const result = branched.findLast(({ discarded }) => !discarded);
  const unrecorded = branched.filter(
    (commit) => !(commit === result && commit.parents.length > 1) && !isRecorded(history, commit),
  );
  const later = trail.commits.filter((commit) => trail.all.includes(commit) && !branched.includes(commit));
  const hasPassed = ({ id, hash }: Snapshot): boolean =>
    hash !== result?.hash && nearest(history, id, (entry) => entry.hash === result?.hash) !== undefined;
  const isMix = result && result.parents.length > 1 && trail.commits.includes(result);
  const joinsAt = (later.length || isMix) && !heads.some(hasPassed) ? result : undefined;
  const plain = trail.commits.filter((commit) => !(joinsAt ? branched : unrecorded).includes(commit));
  const commits = joinsAt
    ? plain.toSpliced(later[0] ? plain.indexOf(later[0]) : plain.length, 0, joinsAt)
    : plain;
  const committed = new Set(all.flatMap((commit) => [commit.hash, parentOf(commit)]));
  return {
    ...trail,
    commits,
    fork: { unrecorded, committed, joinsAt, result: result ? result.hash : parentOf(first) },
  };
}

/** How much a later file shows of the writes between `start` and `step`: it has one as it was, or has changed that field too. */
function traces(rules: Rules, start: Snapshot | undefined, step: Snapshot, later: Fields): number {
  return writesBetween(rules, start?.value ?? new Map(), step).reduce((count, note) => {
    const [was, now] = [valueAt(fileOf(start), note.path), valueAt(later, note.path)];
    return count + Number(isRestored(note, now)) + Number(!same(was, now));
  }, 0);
}

/** A head may be a step between two commits. It then leads to the commit that shows most of it. */
export function stepBefore(
  { history, heads }: AgentHistory,
  rules: Rules,
  { unrecorded, committed }: Fork,
  commit: CommittedVersion,
  fieldsOf: (commit: CommittedVersion) => Fields,
): Snapshot | undefined {
  const from = parentOf(commit);
  const siblings = unrecorded.slice(unrecorded.indexOf(commit) + 1).filter((one) => parentOf(one) === from);
  const steps = heads.flatMap((head) => {
    const start = nearest(history, head.id, ({ hash }) => committed.has(hash));
    if (start?.id === head.id || (start?.hash ?? null) !== from) return [];
    const before = start && history.snapshotOf(start.id);
    const [count = 0, ...others] = [commit, ...siblings].map((one) =>
      traces(rules, before, head, fieldsOf(one)),
    );
    return count >= Math.max(1, ...others) ? { head, count } : [];
  });
  return steps.sort((a, b) => b.count - a.count)[0]?.head;
}
