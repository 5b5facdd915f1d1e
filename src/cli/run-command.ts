// Runs the command after `--`: no shell, in our process group, with our signals.
import { type ChildProcess, spawn } from 'node:child_process';
import { constants } from 'node:os';
import type { LeaseLoss } from '../coordination/leases.js';
import { LOCKS_VARIABLE, type Lock } from '../fs/lock.js';
import { errorCode } from '../model/errors.js';
import { signalAll, withDescendants } from './processes.js';

export interface CommandOptions {
  env?: Record<string, string>;
  /** A lock that must last as long as the command does, even if we are killed. */
  lock?: Lock;
  /** Stops the command and all that it started. So does our death. */
  stop?: AbortSignal;
}

export interface CommandResult {
  /** As a shell would give it: 128 + n for a signal, 127 for no such program. */
  code: number;
  /** Whether a signal ended it, so that nobody knows how far it got. */
  killed: boolean;
  /** Why it could not be started. */
  failure?: string;
}

const FORWARDED = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGUSR2'] as const;

/** How `timeout` says that it killed its command, and how a shell reports any signal but a real-time one. */
function tellsOfKill(code: number): boolean {
  return code === 124 || (code > 128 && code < 160);
}

/** Set for the command of `once`. A wrapper of ours that stops its own command then exits as if it were killed. */
export const ONCE_VARIABLE = 'HERMES_STATE_ONCE';

// A keeper acts for us if we die, which it learns from the end of its input. If we die before we have told
// it the command's id, it looks for the first process that has the keeper's own id in its environment.
const KEEPER = `trap '' INT TERM HUP QUIT; read -r pid ||
  pid=$(sleep 0.1; grep -lsxz "HERMES_STATE_KEEPER=$$" /proc/[0-9]*/environ | cut -d/ -f3 | sort -n | head -n 1); read -r _`;
// It holds a copy of the lock's descriptors until the command is gone. The command gets no copy: a
// daemon that it started would keep the lock for ever.
const KEEP_LOCK = `while kill -0 "$pid" && ! grep -qs '^State:.Z' "/proc/$pid/status"; do sleep 0.05; done`;
// With nobody to renew its lease, the command must not go on.
const STOP_COMMAND = `family() { echo "$1"; for child in $(cat /proc/"$1"/task/*/children || pgrep -P "$1"); do family "$child"; done; }
pids=$(family "$pid"); kill $pids; sleep 0.2; kill -9 $pids`;

function startKeeper({ lock, stop }: CommandOptions): ChildProcess | undefined {
  if (!lock && !stop) return undefined;
  const held = lock ? [lock.fd, lock.presence.fd] : [];
  const script = `${KEEPER}\n${lock ? KEEP_LOCK : STOP_COMMAND}`;
  const keeper = spawn('/bin/sh', ['-c', script], { stdio: ['pipe', 'ignore', 'ignore', ...held] });
  keeper.stdin?.on('error', () => {});
  return keeper;
}

export async function runCommand(
  [program = '', ...args]: string[],
  { env, lock, stop }: CommandOptions = {},
): Promise<CommandResult> {
  let interrupted = false;
  const forward = (signal: NodeJS.Signals): void => {
    interrupted ||= signal !== 'SIGUSR2';
    child.kill(signal);
  };
  for (const signal of FORWARDED) process.on(signal, forward);
  const keeper = startKeeper({ lock, stop });
  const tickets = lock && { [LOCKS_VARIABLE]: JSON.stringify(lock.tickets) };
  const mark = keeper && { HERMES_STATE_KEEPER: String(keeper.pid) };
  const child = spawn(program, args, {
    stdio: 'inherit',
    env: { ...process.env, ...env, ...tickets, ...mark },
  });
  keeper?.stdin?.write(`${child.pid}\n`);
  let stopped: number[] = [];
  let timer: NodeJS.Timeout | undefined;
  const kill = (): void => signalAll(withDescendants(stopped), 'SIGKILL');
  const halt = (): void => {
    stopped = withDescendants(child.pid ? [child.pid] : []);
    signalAll(stopped, 'SIGTERM');
    timer = setTimeout(kill, (stop?.reason as LeaseLoss | undefined)?.grace ?? 0);
  };
  stop?.addEventListener('abort', halt);
  try {
    return await new Promise((resolve) => {
      child.on('error', (error) => {
        const missing = errorCode(error) === 'ENOENT';
        resolve({
          code: missing ? 127 : 126,
          killed: false,
          failure: `cannot run ${program}: ${missing ? 'no such program' : errorCode(error)}`,
        });
      });
      child.on('exit', (code, signal) => {
        resolve({
          code: code ?? 128 + constants.signals[signal ?? 'SIGKILL'],
          killed: code === null || tellsOfKill(code) || (interrupted && code !== 0),
        });
      });
    });
  } finally {
    for (const signal of FORWARDED) process.off(signal, forward);
    stop?.removeEventListener('abort', halt);
    clearTimeout(timer);
    if (stopped.length) kill();
    keeper?.kill('SIGKILL');
  }
}
