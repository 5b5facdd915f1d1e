// A branch may commit edits of an agent's file that nothing has recorded. They become a line of history of their own, as if a merge had run there.

import type { CommittedVersion } from '../git/blobs.js';
import { commitsAfter, type Trail } from '../git/file-log.js';
import type { Repository } from '../git/repository.js';
import type { Agent } from '../history/agent.js';
import type { Snapshot } from '../history/snapshot.js';
import type { Surroundings, Version } from '../infer/evidence.js';
import { LOOK_BACK } from '../infer/origin.js';
import type { StateReader } from '../project/state-file.js';
import { parseVersion } from './pending.js';
import { stampVersion } from './stamping.js';

/** The commits that a git merge has taken in from a branch which lacked the agent's recorded version. */
export function commitsBeside(
  repository: Repository,
  tip: string,
  { source, heads: [head] }: Agent,
  { commits, diverged }: Trail,
): CommittedVersion[] {
  if (!source || !head?.hash || diverged) return [];
  const following = new Set<string | null>([head.hash]);
  const first = commits.find((commit) => {
    const isOwn = commit.beforeMerge && commit.parents.length === 1 && commit.hash !== head.hash;
    const isApart = isOwn && !following.has(commit.before()[0]?.hash ?? null);
    following.add(commit.hash);
    return isApart;
  });
  if (!first) return [];
  const line = [first];
  for (const commit of commits.slice(commits.indexOf(first) + 1))
    if (commit.parents.length === 1 && commit.parents[0] === line.at(-1)?.blob) line.push(commit);
  // If no other branch has committed the recorded version, it was a step on the way to these commits.
  const file = { path: source.path, recorded: { ...head, git: first.commit } };
  const rest = commitsAfter(repository, tip, [file]).get(file);
  const isCommitted = [...(rest?.commits ?? []), ...(rest?.discarded ?? [])].some(
    ({ hash, commit }) => hash === head.hash && line.every((one) => one.commit !== commit),
  );
  return isCommitted ? line : [];
}

/** Adds each commit to history, after the version that its parent had. Gives the ends of the new lines. */
export function recordLines(
  agent: Agent,
  commits: CommittedVersion[],
  read: StateReader,
  surroundingsOf: (origin: Snapshot | undefined) => Surroundings,
): Snapshot[] {
  const { history } = agent;
  const ends = new Map<string | null, Snapshot>();
  for (const commit of commits) {
    const { hash, time } = commit;
    const [state, from] = [parseVersion(agent, commit, read), commit.before()[0]?.hash ?? null];
    // A merge only has what its parents had.
    if (!state?.fields || commit.parents.length > 1 || history.snapshotWith(hash, time - LOOK_BACK)) continue;
    const origin =
      ends.get(from) ?? (from === null ? undefined : history.snapshotWith(from, time - LOOK_BACK));
    if (!origin && from !== null) continue;
    const version: Version = { ...state, value: state.fields, hash, time, source: 'git', git: commit.commit };
    const { entry, snapshot } = stampVersion(version, surroundingsOf(origin), []);
    history.add(entry, snapshot);
    ends.delete(from);
    ends.set(hash, snapshot);
  }
  return [...ends.values()];
}
