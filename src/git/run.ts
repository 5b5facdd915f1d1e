import { type SpawnSyncReturns, spawnSync } from 'node:child_process';
import { HermesError } from '../model/errors.js';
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
