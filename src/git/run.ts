import { type SpawnSyncReturns, spawnSync } from 'node:child_process';
import { formatDuration } from '../model/duration.js';
import { errorCode, HermesError } from '../model/errors.js';
import { type Repository, readHead } from './repository.js';

/** A git hook inherits these. They may name another folder or a temporary index, or change what a path means. */
const INHERITED = /^GIT_(DIR|WORK_TREE|INDEX_FILE|\w+_PATHSPECS)$/;

/** In milliseconds. A short timeout is meant for waits, and git's own work is none. */
const LEAST_TIME = 5000;

export function spawnGit(
  { top, timeout }: Repository,
  args: string[],
  input?: string,
): SpawnSyncReturns<Buffer> {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !INHERITED.test(name)));
  const limit = Math.ceil(Math.max(timeout, LEAST_TIME));
  const options = { cwd: top, env, input, maxBuffer: Number.POSITIVE_INFINITY, timeout: limit };
  const literal = args[0] === 'check-ignore' ? [] : ['--literal-pathspecs'];
  const words = [...literal, '-c', 'log.follow=false', ...args];
  // Node's stdin is a socket, and a sandbox such as Codex's does not let it be shut. So `head` ends the input.
  const result = input
    ? spawnSync('/bin/sh', ['-c', `head -c ${Buffer.byteLength(input)} | git "$@"`, 'git', ...words], options)
    : spawnSync('git', words, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
  if (errorCode(result.error) !== 'ETIMEDOUT') return result;
  throw new HermesError(
    'retry',
    `git ${verbOf(args)} took over ${formatDuration(limit)}`,
    'try again, or raise --timeout',
  );
}

function verbOf(args: string[]): string | undefined {
  return args.find((arg) => /^[a-z][a-z-]*$/.test(arg));
}

export function git(repository: Repository, args: string[], input?: string): Buffer {
  const { status, stdout, stderr, error } = spawnGit(repository, args, input);
  if (status === 0) return stdout;
  // Falling back on mtimes would pick winners at random in a fresh clone.
  throw new HermesError(
    'io',
    `git ${verbOf(args)} failed: ${error?.message ?? stderr.toString().trim()}`,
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
