// What git shows of who wrote a file, with no reflog: its index, its stashes and its other branches.

import { join } from 'node:path';
import { micros, TICK } from '../fs/clock.js';
import { statOf } from '../fs/read.js';
import { DAY, SECOND } from '../model/time.js';
import { type Content, contentIn, readBlobs, withContents } from './blobs.js';
import { lister, type Trail } from './file-log.js';
import { commitsElsewhere, type FileCommit, type Log, pathspecs } from './log.js';
import type { Repository } from './repository.js';
import { tryGit } from './run.js';

const ENTRY = /\d+ (\w+) 0\t([^\0]+)\0 +ctime: (\d+:\d+)\n +mtime: ((\d+):(\d+))/g;

/**
 * Of files and a time for each, those that git may have written since that time, and what it wrote.
 * The index holds the times that a file had when git last wrote or read it. Git writes a file in one
 * go, so its ctime and mtime are then equal.
 */
function writtenByGit(
  repository: Repository,
  files: Map<string, number>,
): Map<string, [Content, at: number]> {
  const indexed = micros(statOf(join(repository.gitDir, 'index'))?.mtimeMs ?? 0);
  const open = [...files].flatMap(([file, since]) => (since <= indexed ? file : []));
  const listing = open.length
    ? tryGit(repository, ['ls-files', '-z', '--stage', '--debug', ...pathspecs(open)])
    : undefined;
  const found = [...(listing?.toString() ?? '').matchAll(ENTRY)].flatMap(
    ([, blob = '', file = '', ctime, mtime, seconds, nanos]) => {
      const written = Number(seconds) * SECOND + Number(nanos) / 1000;
      return ctime === mtime && written >= (files.get(file) ?? Number.POSITIVE_INFINITY)
        ? { file, blob, written }
        : [];
    },
  );
  const blobs = readBlobs(repository, [...new Set(found.map(({ blob }) => blob))], []);
  return new Map(found.map(({ file, blob, written }) => [file, [contentIn(blobs, blob), written]]));
}

function holds(repository: Repository, commits: FileCommit[] | undefined, hash: string | null): boolean {
  return withContents(repository, [commits ?? []])
    .flat()
    .some((commit) => commit.hash === hash);
}

/** What git shows of a file, as it stands now. */
export interface GitEvidence {
  /** What git had there before the unrecorded commits, or with none, what it has written there since a time. */
  put(since: number): Content | undefined;
  /** Whether `put` comes from commits alone. An agent that edits and commits leaves the same. */
  committed: boolean;
  diverged: boolean;
  /** Whether a stash or another branch holds a version. */
  heldElsewhere(hash: string | null): boolean;
  /** Whether git's index has a text in the files of a folder. */
  isTracked(folder: string, text: string): boolean;
}

interface ChangedFile {
  path: string;
  stats: { birthtimeMs: number };
  recorded: { hash: string | null; observedAt: number };
  trail: Trail | undefined;
}

export function evidenceFor<T extends ChangedFile>(repository: Repository, changed: T[]): [T, GitEvidence][] {
  const list = lister(repository);
  const files = changed.flatMap((file) => {
    const since = file.recorded.observedAt - TICK;
    // Git replaces a file that it writes, so one that was made before its recorded version was edited in place.
    const replaced = !file.stats.birthtimeMs || micros(file.stats.birthtimeMs) >= since;
    const listedAs = replaced && list(file.path);
    return listedAs && !listedAs.startsWith('../') ? { file, listedAs, since } : [];
  });
  const uncommitted = files.filter(({ file }) => !file.trail?.commits.length);
  const written = writtenByGit(
    repository,
    new Map(uncommitted.map(({ listedAs, since }) => [listedAs, since])),
  );
  const oldest = files.reduce((time, { since }) => Math.min(time, since), Number.POSITIVE_INFINITY);
  const isTracked = (folder: string, text: string): boolean =>
    Boolean(
      tryGit(repository, ['grep', '--cached', '-lF', '-e', text, ...pathspecs([list(folder)])])?.length,
    );
  let elsewhere: Log | undefined;
  return files.map(({ file, listedAs }) => {
    const { commits: [first] = [], diverged = false } = file.trail ?? {};
    const heldElsewhere = (hash: string | null): boolean => {
      elsewhere ??= commitsElsewhere(
        repository,
        oldest - DAY,
        files.map((one) => one.listedAs),
      );
      return holds(repository, elsewhere.get(listedAs), hash);
    };
    const [content, at = 0] = written.get(listedAs) ?? [];
    const put = (since: number): Content | undefined =>
      first ? first.before()[0] : at >= since - TICK ? content : undefined;
    return [file, { put, committed: first !== undefined, diverged, heldElsewhere, isTracked }];
  });
}

/** Whether a stash or another branch holds a version of a file. */
export function isHeldElsewhere(
  repository: Repository,
  path: string,
  { hash, observedAt }: ChangedFile['recorded'],
): boolean {
  const listedAs = lister(repository)(path);
  const commits = listedAs.startsWith('../')
    ? []
    : commitsElsewhere(repository, observedAt - DAY, [listedAs]).get(listedAs);
  return holds(repository, commits, hash);
}

/** Whether a stash or another branch has added a text to the files in a folder. */
export function isTextElsewhere(repository: Repository, folder: string, text: string): boolean {
  const listedAs = lister(repository)(folder);
  const args = [
    'log',
    '-1',
    '--full-history',
    '--format=%H',
    `-S${text}`,
    '--all',
    '--not',
    'HEAD',
    ...pathspecs([listedAs]),
  ];
  return !listedAs.startsWith('../') && Boolean(tryGit(repository, args)?.length);
}
