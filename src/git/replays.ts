// A commit that a rebase or a cherry-pick has replayed is a merge of its new parent and its original. Only the checkout
// that replayed it knows the original, by its reflog.

import { join } from 'node:path';
import { namesIn, textOf } from '../fs/read.js';
import { groupBy } from '../model/groups.js';
import { secondOf } from '../model/time.js';
import { type CommittedVersion, withContents } from './blobs.js';
import { commitsElsewhere, type FileCommit } from './log.js';
import type { Repository } from './repository.js';
import type { Side } from './sides.js';

const REPLAY = /^\w+ (\w+) [^\t]*\t[^:\n]*(?:\((?:pick|continue)\)|cherry-pick)/gm;

function replayedCommits({ commonDir }: Repository): Set<string | undefined> {
  const worktrees = namesIn(join(commonDir, 'worktrees')).map((name) => join(commonDir, 'worktrees', name));
  const reflogs = [commonDir, ...worktrees].map((folder) => textOf(join(folder, 'logs/HEAD')) ?? '');
  return new Set([...reflogs.join('').matchAll(REPLAY)].map(([, commit]) => commit));
}

function bySecond<T extends FileCommit>(commits: T[]): Map<number, T[]> {
  return groupBy(commits, ({ time }) => secondOf(time));
}

/** A replay keeps the author time of its original, and commits of one second keep their order. */
function sidesUnder(replays: CommittedVersion[], others: CommittedVersion[]): Side[] {
  const originals = bySecond(others);
  return [...bySecond(replays)].flatMap(([second, commits]) =>
    commits.flatMap((commit, i): Side | [] => {
      const alike = originals.get(second) ?? [];
      const original = alike.find(({ blob }) => blob === commit.blob) ?? alike[i];
      const [[from], [to]] = [original?.before() ?? [], commit.before()];
      if (!original || !from || !to || from.hash === to.hash) return [];
      return { from, to: { ...to, time: commit.time }, merge: { ...commit, before: () => [to, original] } };
    }),
  );
}

/** By file: what the branch that each of its `commits` was replayed onto had done since that commit's original began. */
export function sidesOfReplays(
  repository: Repository,
  commits: Map<string, CommittedVersion[]>,
): Map<string, Side[]> {
  const changes = [...commits.values()].flat().filter(({ parents }) => parents[0] !== undefined);
  const replayed = changes.length ? replayedCommits(repository) : new Set();
  const replays = changes.filter(({ commit }) => replayed.has(commit));
  if (replays.length === 0) return new Map();
  const since = replays.reduce((least, { time }) => Math.min(least, time), Number.POSITIVE_INFINITY);
  const log = commitsElsewhere(repository, since, [...commits.keys()], ['--reflog']);
  const others = withContents(repository, [...log.values()]);
  return new Map(
    [...commits].map(([file, own], i) => [
      file,
      sidesUnder(
        own.filter(({ commit }) => replayed.has(commit)),
        others[i] ?? [],
      ),
    ]),
  );
}
