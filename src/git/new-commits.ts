// Asks git as little as it can about files of which most are as they were last recorded.

import { cachedBytes } from '../fs/read.js';
import { SECOND } from '../model/time.js';
import { withContents } from './blobs.js';
import { commitsAfter, lister, mayFollow, type Tracked, type Trail } from './file-log.js';
import { commitsFrom, commitsSince, type Log } from './log.js';
import type { Repository } from './repository.js';

export interface Followed extends Tracked {
  /** Whether it differs from its recorded version. */
  changed: boolean;
  /** Whether all its commits up to `since` are recorded. */
  caughtUp: boolean;
}

type Listed<T> = T & { listedAs: string };

/** Of files that hold their recorded version, those that a commit may have given another since, or that a merge has made of two. */
function awayAndBack<T extends Followed>(
  repository: Repository,
  files: Listed<T>[],
  log: Log | undefined,
): Listed<T>[] {
  const later = files.flatMap((file) => {
    const commits = log
      ?.get(file.listedAs)
      ?.filter((commit) => file.recorded && (commit.discarded || mayFollow(commit, file.recorded)));
    return commits?.length ? { file, commits } : [];
  });
  const texts = later.flatMap(({ file }) => cachedBytes(file.path)?.toString() ?? []);
  const versions = withContents(
    repository,
    later.map(({ commits }) => commits),
    texts,
  );
  return later.flatMap(({ file }, i) =>
    versions[i]?.some(({ hash, parents }) => hash !== file.recorded?.hash || parents.length > 1) ? file : [],
  );
}

/** The commits up to `head` of the files that changed, and of those that commits took away and back. */
export function newCommits<T extends Followed>(
  repository: Repository,
  head: string,
  since: string | undefined,
  followed: T[],
): Map<T, Trail> {
  const list = lister(repository);
  const files = followed.map((file): Listed<T> => ({ ...file, listedAs: list(file.path) }));
  const pathsOf = (some: Listed<T>[]): string[] => some.map(({ listedAs }) => listedAs);
  // Git refuses a path that lies outside.
  const inside = files.filter(({ listedAs }) => !listedAs.startsWith('../'));
  const caughtUp = inside.filter((file) => file.caughtUp);
  const recent =
    since && caughtUp.length ? commitsSince(repository, since, head, pathsOf(caughtUp)) : undefined;
  const range = recent?.diverged ? undefined : recent;
  for (const file of caughtUp) file.range = range;

  // A recorded version needs no git, so where git fails, these files stand as they are.
  const settled = inside.filter(({ changed }) => !changed);
  const others = settled.filter((file) => !file.range);
  const oldest = others.reduce(
    (time, { recorded }) => Math.min(time, recorded?.observedAt ?? 0),
    Number.POSITIVE_INFINITY,
  );
  const sinceRecorded = others.length
    ? commitsFrom(repository, oldest - SECOND, head, pathsOf(others))
    : undefined;
  return commitsAfter(repository, head, [
    ...files.filter(({ changed }) => changed),
    ...awayAndBack(repository, settled, range?.log),
    ...awayAndBack(repository, others, sinceRecorded),
  ]);
}
