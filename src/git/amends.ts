// An amend keeps the author time, though what it changed is as new as the amend.
import { blobsAt } from './blobs.js';
import type { FileCommit, Log } from './log.js';
import { type Move, movesSince } from './reflog.js';
import type { Repository } from './repository.js';

/** The amends made in this checkout that led to a commit, oldest first. */
function amendsTo(commit: string, byResult: Map<string, Move>): Move[] {
  const chain = new Set<Move>();
  for (let amend = byResult.get(commit); amend && !chain.has(amend); amend = byResult.get(amend.from))
    chain.add(amend);
  return [...chain].reverse();
}

/** Gives each amend that changed a file a version of its own in the log. */
export function splitAmended(repository: Repository, log: Log): void {
  const commits = [...log].flatMap(([file, all]) => all.map((commit) => ({ file, commit })));
  if (commits.length === 0) return;
  const oldest = commits.map(({ commit }) => commit.time).reduce((a, b) => Math.min(a, b));
  const amends = movesSince(repository, oldest).filter(
    ({ action, from, to }) => action === 'amend' && from !== to,
  );
  const byResult = new Map(amends.map((amend) => [amend.to, amend]));
  const steps = commits.flatMap(({ file, commit }) =>
    amendsTo(commit.commit, byResult).map((amend) => ({ file, commit, amend })),
  );
  const blobs = blobsAt(
    repository,
    steps.map(({ file, amend }) => [amend.from, file]),
  );
  steps.forEach(({ file, commit, amend }, i) => {
    const [before, after] = [blobs[i], steps[i + 1]?.commit === commit ? blobs[i + 1] : commit.blob];
    if (before === after) return;
    const ofFile = log.get(file) as FileCommit[];
    if (!commit.parents.includes(before)) {
      ofFile.splice(ofFile.indexOf(commit), 0, { ...commit, blob: before });
      commit.parents = [before];
    }
    commit.time = Math.max(commit.time, amend.earliest);
  });
}
