import { type SpawnSyncReturns, spawnSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { dirname } from 'node:path';
import { HermesError } from '../core/errors.js';
import { offsetMinutes } from '../core/time.js';
import { type Repository, readHead } from './repository.js';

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
}

const MAX_PATHS = 200;

function spawnGit({ top }: Repository, args: string[], input?: string): SpawnSyncReturns<Buffer> {
  // A git hook inherits these, and they may name another folder or a temporary index.
  const { GIT_DIR: _dir, GIT_WORK_TREE: _tree, GIT_INDEX_FILE: _index, ...env } = process.env;
  const options = { cwd: top, env, input, maxBuffer: Number.POSITIVE_INFINITY };
  return spawnSync('git', ['--literal-pathspecs', '-c', 'log.follow=false', ...args], options);
}

function git(repository: Repository, args: string[], input?: string): Buffer {
  const { status, stdout, stderr, error } = spawnGit(repository, args, input);
  if (status === 0) return stdout;
  // Falling back on mtimes would pick winners at random in a fresh clone.
  throw new HermesError(
    'io',
    `git ${args[0]} failed: ${error?.message ?? stderr.toString().trim()}`,
    'this folder is in a git repository, so git must work here to tell when committed changes were made',
  );
}

export function headCommit(repository: Repository): string {
  return (
    readHead(repository) ??
    spawnGit(repository, ['rev-parse', '-q', '--verify', 'HEAD']).stdout?.toString().trim() ??
    ''
  );
}

export function isAncestor(repository: Repository, commit: string, of: string): boolean {
  const ids = [commit, of];
  return (
    ids.every((id) => /^[0-9a-f]+$/.test(id)) &&
    spawnGit(repository, ['merge-base', '--is-ancestor', ...ids]).status === 0
  );
}

/** The commits in `range` that changed each file, parents first. Paths are relative to the top. */
export function fileCommits(
  repository: Repository,
  range: string[],
  files: string[],
): Map<string, FileCommit[]> {
  let paths = files;
  while (paths.length > MAX_PATHS) paths = [...new Set(paths.map(dirname))];
  const flags =
    '-z -c --raw --root --no-abbrev --no-renames --no-show-signature --no-color --date-order --reverse';
  const log = git(repository, [
    'log',
    '--format=%x01%H %at %aI',
    ...flags.split(' '),
    ...range,
    '--',
    ...paths,
  ]);
  const found = new Map(files.map((file): [string, FileCommit[]] => [file, []]));
  const perSecond = new Map<string, number>();
  const blobOf = (id: string): string | undefined => (/^0+$/.test(id) ? undefined : id);
  for (const record of log.toString().split('\x01').slice(1)) {
    const [commit = '', seconds = '', date = ''] = record.split(/[ \n\0]/, 3);
    const order = perSecond.get(seconds) ?? 0;
    perSecond.set(seconds, order + 1);
    for (const [, line = '', file = ''] of record.matchAll(/:+(\d{6} [^\0]+)\0([^\0]+)\0/g)) {
      const blobs = line
        .split(' ')
        .filter((word) => word.length >= 40)
        .map(blobOf);
      const blob = blobs.pop();
      if (blobs.includes(blob)) continue;
      const time = Number(seconds) * 1_000_000 + order;
      found.get(file)?.push({ commit, time, zone: offsetMinutes(date), blob, parents: blobs });
    }
  }
  return found;
}

/** Puts the commits that a file had under its earlier names in front of its own. */
export function followRenames(repository: Repository, log: Map<string, FileCommit[]>): void {
  const added = [...log].flatMap(([file, [first]]) =>
    first && !first.parents.some(Boolean) ? { file, first } : [],
  );
  if (added.length === 0) return;
  const commits = [...new Set(added.map(({ first }) => first.commit))];
  const flags = ['diff-tree', '--stdin', '-r', '-z', '-M', '--diff-filter=R', '--no-abbrev'];
  const renames = new Map<string, Map<string, string>>();
  let commit = '';
  const out = git(repository, flags, `${commits.join('\n')}\n`).toString();
  for (const [, id, from = '', to = ''] of out.matchAll(/([0-9a-f]{40,})\0|:[^\0]+\0([^\0]+)\0([^\0]+)\0/g)) {
    commit = id ?? commit;
    if (!id && log.get(to)?.[0]?.commit === commit)
      renames.set(commit, (renames.get(commit) ?? new Map()).set(from, to));
  }
  for (const [moved, names] of renames) {
    const earlier = fileCommits(repository, [`${moved}^`], [...names.keys()]);
    followRenames(repository, earlier);
    for (const [from, to] of names) {
      const [before, [move, ...after] = []] = [earlier.get(from) ?? [], log.get(to)];
      const parent = before.at(-1)?.blob;
      log.set(to, [
        ...before.map((one) => ({ ...one, formerName: true as const })),
        ...(move && move.blob !== parent ? [{ ...move, parents: [parent] }] : []),
        ...after,
      ]);
    }
  }
}

function blobId(bytes: Buffer): string {
  return hash('sha1', Buffer.concat([Buffer.from(`blob ${bytes.length}\0`), bytes]));
}

/** Git is not started for blobs that are among the texts `atHand`. */
export function readBlobs(repository: Repository, wanted: string[], atHand: string[]): Map<string, Buffer> {
  const blobs = new Map<string, Buffer>();
  for (const bytes of wanted.length ? atHand.map((text) => Buffer.from(text)) : [])
    blobs.set(blobId(bytes), bytes);
  const ids = wanted.filter((id) => !blobs.has(id));
  if (ids.length === 0) return blobs;
  const out = git(repository, ['cat-file', '--batch'], `${ids.join('\n')}\n`);
  for (let at = 0; at < out.length; ) {
    const end = out.indexOf('\n', at);
    const [id = '', , size] = out.toString('latin1', at, end).split(' ');
    if (size === undefined)
      throw new HermesError('io', `git has lost the object ${id}`, 'fetch the repository again');
    at = end + 1 + Number(size) + 1;
    blobs.set(id, out.subarray(end + 1, at - 1));
  }
  return blobs;
}
