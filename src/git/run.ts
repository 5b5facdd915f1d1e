import { type SpawnSyncReturns, spawnSync } from 'node:child_process';
import { HermesError } from '../model/errors.js';
import { type Repository, readHead } from './repository.js';

/** A git hook inherits these. They may name another folder or a temporary index, or change what a path means. */
const INHERITED = /^GIT_(DIR|WORK_TREE|INDEX_FILE|\w+_PATHSPECS)$/;

export function spawnGit({ top }: Repository, args: string[], input?: string): SpawnSyncReturns<Buffer> {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !INHERITED.test(name)));
  const options = { cwd: top, env, input, maxBuffer: Number.POSITIVE_INFINITY };
  const literal = args[0] === 'check-ignore' ? [] : ['--literal-pathspecs'];
  return spawnSync('git', [...literal, '-c', 'log.follow=false', ...args], options);
}

export function git(repository: Repository, args: string[], input?: string): Buffer {
  const { status, stdout, stderr, error } = spawnGit(repository, args, input);
  if (status === 0) return stdout;
  // Falling back on mtimes would pick winners at random in a fresh clone.
  throw new HermesError(
    'io',
    `git ${args.find((arg) => /^[a-z-]+$/.test(arg) && !arg.startsWith('-'))} failed: ${error?.message ?? stderr.toString().trim()}`,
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
