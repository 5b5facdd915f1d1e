// The commits that changed files. Paths are relative to the top of the repository.
import { basename, dirname, extname } from 'node:path';
import { remembered } from '../model/groups.js';
import { offsetMinutes, SECOND, secondOf } from '../model/time.js';
import type { Repository } from './repository.js';
import { git, isCommitId, tryGit } from './run.js';

/** One commit's version of one file. */
export interface FileCommit {
  commit: string;
  /** The author time in microseconds, plus one for each earlier commit of the same second. */
  time: number;
  zone: number;
  /** Undefined where the file is absent. */
  blob: string | undefined;
  parents: (string | undefined)[];
  /** Set if the file had another name then. */
  formerName?: true;
  /** Set if a merge threw this version away: it leads to no version that the file has had since. */
  discarded?: true;
  /** Set if a merge commit follows it, so that it may lie on a branch. */
  beforeMerge?: boolean;
}

/** For each file that was asked about, its commits, parents first. */
export type Log = Map<string, FileCommit[]>;

const MAX_PATHS = 200;
// Without --full-history, which side of a merge is listed for one file would depend on the others.
const FLAGS =
  '-z -c --full-history --raw --root --no-abbrev --no-renames --no-show-signature --no-color --date-order --reverse';

export function pathspecs(files: string[]): string[] {
  let paths = files;
  while (paths.length > MAX_PATHS) paths = [...new Set(paths.map(dirname))];
  return ['--', ...paths];
}

function logCommand(range: string[], files: string[]): string[] {
  return ['log', '--format=%x01%m %H %at %aI %P', ...FLAGS.split(' '), ...range, ...pathspecs(files)];
}

function markDiscarded(repository: Repository, tip: string, log: Log): void {
  const changed = [...log].filter(([, commits]) => commits.length);
  if (changed.length === 0) return;
  const tree = git(repository, ['ls-tree', '-r', '-z', tip, ...pathspecs(changed.map(([file]) => file))]);
  const blobs = new Map(
    [...tree.toString().matchAll(/ (\w+)\t([^\0]+)\0/g)].map(([, id, file]) => [file, id]),
  );
  for (const [file, commits] of changed) {
    const leading = new Set([blobs.get(file)]);
    for (const commit of commits.toReversed()) {
      if (!leading.has(commit.blob)) commit.discarded = true;
      else for (const parent of commit.parents) leading.add(parent);
    }
  }
}

/** With a `tip`, versions that do not lead to it are marked. */
function parseLog(repository: Repository, tip: string | undefined, output: Buffer, files: string[]): Log {
  const log: Log = new Map(files.map((file) => [file, []]));
  const perSecond = new Map<string, number>();
  const blobOf = (id: string): string | undefined => (/^0+$/.test(id) ? undefined : id);
  const found: FileCommit[] = [];
  let beforeLastMerge: number | undefined;
  for (const record of output.toString().split('\x01').slice(1)) {
    const [header = ''] = record.split(/[\n\0]/, 1);
    const [side, commit = '', seconds = '', date = '', ...parents] = header.split(' ');
    if (side === '<') continue;
    if (parents.length > 1) beforeLastMerge = found.length;
    const order = perSecond.get(seconds) ?? 0;
    for (const [, line = '', file = ''] of record.matchAll(/:+(\d{6} [^\0]+)\0([^\0]+)\0/g)) {
      const blobs = line
        .split(' ')
        .filter((word) => word.length >= 40)
        .map(blobOf);
      const blob = blobs.pop();
      if (blobs.includes(blob)) continue;
      perSecond.set(seconds, order + 1);
      const time = Number(seconds) * SECOND + order;
      const one = { commit, time, zone: offsetMinutes(date), blob, parents: blobs };
      log.get(file)?.push(one);
      found.push(one);
    }
  }
  for (const one of found.slice(0, beforeLastMerge ?? 0)) one.beforeMerge = true;
  if (beforeLastMerge !== undefined && tip) markDiscarded(repository, tip, log);
  return log;
}

export function fileCommits(repository: Repository, tip: string, files: string[]): Log {
  return parseLog(repository, tip, git(repository, logCommand([tip], files)), files);
}

export interface Range {
  log: Log;
  /** Whether `since` does not lead to the tip, as after a change of branch, a reset or a rebase. */
  diverged: boolean;
}

/** The commits that `tip` has and `since` lacks. Undefined if git does not know `since`. */
export function commitsSince(
  repository: Repository,
  since: string,
  tip: string,
  files: string[],
): Range | undefined {
  // With --sparse, a commit that only `since` has is listed, with a "<", even if it changed none of the files.
  const output = isCommitId(since)
    ? tryGit(repository, logCommand(['--sparse', '--left-right', `${since}...${tip}`], files))
    : undefined;
  return output && { log: parseLog(repository, tip, output, files), diverged: output.includes('\x01<') };
}

function sinceFlag(time: number): string {
  return `--since=@${Math.max(0, Math.floor(time / SECOND))} +0000`;
}

/** The commits of stashes and other branches, from `time` on, and those of `more` revisions. */
export function commitsElsewhere(
  repository: Repository,
  time: number,
  files: string[],
  more: string[] = [],
): Log {
  const output = tryGit(repository, logCommand([sinceFlag(time), '--all', ...more, '--not', 'HEAD'], files));
  return parseLog(repository, undefined, output ?? Buffer.alloc(0), files);
}

/** Those that were committed at `time` or later. Undefined if git cannot say. */
export function commitsFrom(
  repository: Repository,
  time: number,
  tip: string,
  files: string[],
): Log | undefined {
  const output = tryGit(repository, logCommand([sinceFlag(time), tip], files));
  return output && parseLog(repository, tip, output, files);
}

/** One log orders the commits of a second among themselves. This does so across logs. */
export function orderAcross(repository: Repository, tip: string, logs: FileCommit[][]): void {
  if (logs.length < 2) return;
  const bySecond = new Map<number, { from: Set<FileCommit[]>; commits: FileCommit[] }>();
  for (const log of logs) {
    for (const commit of log) {
      const second = secondOf(commit.time);
      const shared = remembered(bySecond, second, () => ({ from: new Set<FileCommit[]>(), commits: [] }));
      shared.from.add(log);
      shared.commits.push(commit);
    }
  }
  let order: string | undefined;
  const place = (id: string): number => {
    order ??= git(repository, ['rev-list', '--date-order', '--reverse', tip]).toString();
    return order.indexOf(id);
  };
  for (const [second, { from, commits }] of bySecond) {
    if (from.size === 1) continue;
    const ids = [...new Set(commits.map(({ commit }) => commit))].sort((a, b) => place(a) - place(b));
    for (const commit of commits) commit.time = second + ids.indexOf(commit.commit);
  }
}

/** Finding a rename reads blobs, which a partial clone may lack. So only files like `files` are compared with them. */
function renamesIn(repository: Repository, commits: string[], files: string[]): string {
  const diffTree = (...args: string[]): string =>
    git(
      repository,
      ['diff-tree', '--stdin', '-r', '-z', '--no-abbrev', ...args],
      `${commits.join('\n')}\n`,
    ).toString();
  const deleted = diffTree('--no-renames', '--diff-filter=D', '--no-commit-id', '--name-only')
    .split('\0')
    .filter(Boolean);
  if (deleted.length === 0) return '';
  const traits = (file: string): string[] => [`${dirname(file)}/*${extname(file)}`, basename(file)];
  const ours = new Set(files.flatMap(traits));
  const alike = deleted.filter((file) => traits(file).some((trait) => ours.has(trait)));
  const exact = diffTree('-M100%', '--diff-filter=R');
  return alike.length ? exact + diffTree('-M', '--diff-filter=R', ...pathspecs([...files, ...alike])) : exact;
}

/** Puts the commits that a file had under its earlier names in front of its own. */
export function followRenames(repository: Repository, log: Log): void {
  const added = [...log].flatMap(([file, [first]]) =>
    first && !first.parents.some(Boolean) ? { file, first } : [],
  );
  if (added.length === 0) return;
  const commits = [...new Set(added.map(({ first }) => first.commit))];
  const renames = new Map<string, Map<string, string>>();
  let commit = '';
  const out = renamesIn(
    repository,
    commits,
    added.map(({ file }) => file),
  );
  for (const [, id, from = '', to = ''] of out.matchAll(/([0-9a-f]{40,})\0|:[^\0]+\0([^\0]+)\0([^\0]+)\0/g)) {
    commit = id ?? commit;
    if (!id && log.get(to)?.[0]?.commit === commit)
      renames.set(commit, (renames.get(commit) ?? new Map()).set(from, to));
  }
  for (const [moved, names] of renames) {
    const earlier = fileCommits(repository, `${moved}^`, [...names.keys()]);
    followRenames(repository, earlier);
    for (const [from, to] of names) {
      const [before, [move, ...after] = []] = [earlier.get(from) ?? [], log.get(to)];
      const parent = before.findLast(({ discarded }) => !discarded)?.blob;
      log.set(to, [
        ...before.map((one) => ({ ...one, formerName: true as const })),
        ...(move && move.blob !== parent ? [{ ...move, parents: [parent] }] : []),
        ...after,
      ]);
    }
  }
}
