import { type SpawnSyncReturns, spawnSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { HermesError } from '../core/errors.js';
import { type Repository, readHead } from './repository.js';

function spawnGit({ top }: Repository, args: string[], input?: string): SpawnSyncReturns<Buffer> {
  // A git hook inherits these, and they may name another folder or a temporary index.
  const { GIT_DIR: _dir, GIT_WORK_TREE: _tree, GIT_INDEX_FILE: _index, ...env } = process.env;
  const options = { cwd: top, env, input, maxBuffer: Number.POSITIVE_INFINITY };
  return spawnSync('git', ['--literal-pathspecs', '-c', 'log.follow=false', ...args], options);
}

export function git(repository: Repository, args: string[], input?: string): Buffer {
  const { status, stdout, stderr, error } = spawnGit(repository, args, input);
  if (status === 0) return stdout;
  // Falling back on mtimes would pick winners at random in a fresh clone.
  throw new HermesError(
    'io',
    `git ${args[0]} failed: ${error?.message ?? stderr.toString().trim()}`,
    'this folder is in a git repository, so git must work here to tell when committed changes were made',
  );
}

/** What git printed, or undefined if it failed. */
export function tryGit(repository: Repository, args: string[]): Buffer | undefined {
  const { status, stdout } = spawnGit(repository, args);
  return status === 0 ? stdout : undefined;
}

/** Ids come from history, which anyone may edit, and must never reach git as options. */
export function isCommitId(id: string): boolean {
  return /^[0-9a-f]+$/.test(id);
}

export function headCommit(repository: Repository): string {
  return (
    readHead(repository) ??
    tryGit(repository, ['rev-parse', '-q', '--verify', 'HEAD'])?.toString().trim() ??
    ''
  );
}

export function isAncestor(repository: Repository, commit: string, of: string): boolean {
  const ids = [commit, of];
  return ids.every(isCommitId) && tryGit(repository, ['merge-base', '--is-ancestor', ...ids]) !== undefined;
}

/** The blob of a file at a revision, for each pair. Undefined where there is none. */
export function blobsAt(
  repository: Repository,
  wanted: [revision: string, file: string][],
): (string | undefined)[] {
  if (wanted.length === 0) return [];
  const names = wanted.map(([revision, file]) => (file.includes('\n') ? '\n' : `${revision}:${file}\n`));
  const lines = git(repository, ['cat-file', '--batch-check'], names.join('')).toString().split('\n');
  return wanted.map((_, i) => /^(\w+) blob \d+$/.exec(lines[i] ?? '')?.[1]);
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
