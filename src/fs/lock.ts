import { AsyncLocalStorage } from 'node:async_hooks';
import { closeSync, constants, fstatSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { badInput, HermesError, quietly } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import { uptime } from './clock.js';
import { flock } from './flock.js';
import { makeFolder, syncFolder } from './plain.js';
import { announce, isPresent, notesOf, type Presence, removeIfFree } from './presence.js';
import { statOf } from './read.js';
import { sweep } from './temps.js';

export const LOCKS_VARIABLE = 'HERMES_STATE_LOCKS';

/** A folder is held for one step on any record, so even a caller who will not wait gives it this long. */
const MIN_FOLDER_WAIT = 1000;

export interface LockRequest {
  /** The lock file itself. */
  path: string;
  /** What messages call it. */
  label: string;
  shared?: boolean;
  /** In milliseconds. */
  timeout: number;
  /** The folder in which holders are noted, and what the note says of us. */
  holders: string;
  who: string;
  signal?: AbortSignal;
}

/** Lets work inside a lock re-enter it, for as long as the holder is present. */
interface Ticket {
  path: string;
  shared: boolean;
  presence: string;
}

export interface Lock {
  fd: number;
  presence: Presence;
  /** The value of `LOCKS_VARIABLE` for a command that runs inside this lock. */
  tickets: Ticket[];
  /** Milliseconds spent waiting. */
  waited: number;
}

const inside = new AsyncLocalStorage<Ticket[]>();

/** A list that a command of ours handed down. Whatever else the variable holds grants nothing. */
export function inheritedList<T extends { path: string }>(variable: string): T[] {
  const hasPath = (item: T): boolean => typeof item.path === 'string';
  return quietly(() => JSON.parse(process.env[variable] || '[]').filter(hasPath)) ?? [];
}

function heldTickets(): Ticket[] {
  return inside.getStore() ?? inheritedList<Ticket>(LOCKS_VARIABLE);
}

/** Who holds a lock, as far as they left a note. Other programs leave none. */
export function holdersOf(holders: string, path: string): string[] {
  return notesOf(holders, digest(path));
}

function tryLock(path: string, shared: boolean): number | undefined {
  // Read-only, and never truncated or removed: the file may be somebody's, as Gemfile.lock is.
  const fd = openSync(path, constants.O_RDONLY | constants.O_CREAT, 0o666);
  let held = false;
  try {
    // If the file was replaced after we opened it, our lock would exclude nobody.
    held = flock(fd, shared ? 'shared' : 'exclusive') && fstatSync(fd).ino === statOf(path)?.ino;
    return held ? fd : undefined;
  } finally {
    if (!held) closeSync(fd);
  }
}

/** Inside a lock, callers exclude one another through a second lock that belongs to its holder. */
function innerLock(presence: string): string {
  return `${presence}.lock`;
}

function lockFileFor(request: LockRequest, tickets: Ticket[]): string {
  const ticket = tickets.findLast(({ path, presence }) => path === request.path && isPresent(presence));
  if (ticket?.shared && !request.shared) {
    const message = `cannot lock ${request.label} for writing inside a shared lock on it`;
    throw badInput(message, 'take the outer lock without --shared');
  }
  return ticket ? innerLock(ticket.presence) : request.path;
}

function presencePrefix(path: string, shared: boolean | undefined): string {
  return `${digest(path)}-${shared ? 'shared' : 'exclusive'}`;
}

async function waitFor(request: LockRequest, tickets: Ticket[]): Promise<[fd: number, path: string]> {
  const { holders, shared = false, timeout, label, signal } = request;
  const deadline = uptime() + timeout;
  // Polling, since a blocked flock(2) could be neither timed out nor cancelled.
  for (let pause = 1; ; pause = Math.min(pause * 1.5, 10)) {
    signal?.throwIfAborted();
    const path = lockFileFor(request, tickets);
    makeFolder(dirname(path)).forEach(syncFolder);
    const fd = tryLock(path, shared);
    if (fd !== undefined) {
      // The outer holder may have left just now. And where a tool replaced the lock file, as bundler
      // does Gemfile.lock, only its note shows that a holder of the old one is still at work.
      const rivals = notesOf(holders, shared ? presencePrefix(path, false) : digest(path));
      if (rivals.length === 0 && path === lockFileFor(request, tickets)) return [fd, path];
      closeSync(fd);
    }
    if (uptime() >= deadline) {
      const holder = holdersOf(holders, path).join(' and ') || 'a program other than hermes-state';
      const message = `timed out after ${timeout / 1000} s: ${label} is locked by ${holder}`;
      throw new HermesError('retry', message, 'try again, raise --timeout, or stop the holder');
    }
    await sleep(pause * (0.5 + Math.random()), undefined, { signal });
  }
}

/** Runs `work` under `flock(2)`. A dead holder frees the lock at once; a paused one keeps it. */
export async function underLock<T>(request: LockRequest, work: (lock: Lock) => T | Promise<T>): Promise<T> {
  const outer = heldTickets();
  const started = uptime();
  const [fd, path] = await waitFor(request, outer);
  const waited = uptime() - started;
  let presence: Presence | undefined;
  try {
    sweep(request.holders);
    presence = announce(request.holders, presencePrefix(path, request.shared), request.who);
    const tickets = [
      ...outer,
      { path: request.path, shared: request.shared ?? false, presence: presence.path },
    ];
    const lock = { fd, presence, tickets, waited };
    return await inside.run(tickets, () => work(lock));
  } finally {
    presence?.end();
    // Nobody can re-enter now, but whoever has, and was left running, still counts on our lock.
    while (presence && !removeIfFree(innerLock(presence.path))) await sleep(5);
    // Closing alone would leave the lock with any process that inherited the descriptor.
    flock(fd, 'unlock');
    closeSync(fd);
  }
}

/** Runs `work` under `flock(2)` on a folder, which needs no right to write there, and has no file to lose. */
export async function underFolderLock<T>(folder: string, timeout: number, work: () => T): Promise<T> {
  const fd = openSync(folder, 'r');
  try {
    for (const deadline = uptime() + timeout; !flock(fd, 'exclusive'); await sleep(1 + 4 * Math.random())) {
      if (uptime() >= deadline + MIN_FOLDER_WAIT)
        throw new HermesError('retry', `timed out: ${folder} is locked`, 'try again');
    }
    return work();
  } finally {
    closeSync(fd);
  }
}
