import { dirname, join, relative } from 'node:path';
import { uptime } from '../fs/clock.js';
import { inheritedList } from '../fs/lock.js';
import { within } from '../fs/read.js';
import { revokeWrites } from '../fs/temps.js';
import { findRepository } from '../git/repository.js';
import { type Duration, millisOf } from '../model/duration.js';
import { badInput, HermesError } from '../model/errors.js';
import { byCodePoint } from '../model/value.js';
import { AGENT_VARIABLE, agentNamed } from '../project/agents.js';
import { holdersFolder } from '../project/locks.js';
import { type Project, resolvePath } from '../project/project.js';
import type { Session } from './session.js';
import { covers, type LeaseRecord } from './store.js';
import { poll, timerDelay } from './waiting.js';

const LEASES_VARIABLE = 'HERMES_STATE_LEASES';

export interface Lease {
  path: string;
  agent: string;
  token: number;
  expires_at: string;
}

export interface LeaseOptions {
  agent: string;
  ttl?: Duration;
  /** By default, `path_leasing.conflict_strategy`. */
  wait?: boolean;
}

/** Who is writing, as far as leases care. */
export interface Writer {
  agent?: string;
  token?: number;
}

function describe({ path, agent, token, expires }: LeaseRecord): Lease {
  return { path, agent, token, expires_at: new Date(expires).toISOString() };
}

/** One name for a place, however it is spelled and wherever the checkout lies. */
function leasePath({ root, workRoot, repository }: Project, real: string): string {
  // It may lie in another worktree, even in one inside this one.
  const other = repository && findRepository(dirname(real));
  const isWorktree = repository && other?.commonDir === repository.commonDir && other.top !== repository.top;
  const there = isWorktree ? within(join(other.top, relative(repository.top, root)), real) : undefined;
  return there ?? within(workRoot, real) ?? within(root, real) ?? real;
}

function leasable(project: Project, path: string): string {
  if (!project.config.leasing.enabled) {
    throw badInput('leases are turned off', 'set path_leasing.enabled to true in the config');
  }
  const real = resolvePath(project, path);
  if (real !== project.workRoot && within(real, project.workRoot) !== undefined) {
    throw badInput(`${path} contains the whole project`, 'lease the root itself, or a path inside it');
  }
  return leasePath(project, real);
}

export function ttlOf(ttl: Duration): number {
  return millisOf(ttl, 'the TTL', { positive: true });
}

function held(path: string, lease: LeaseRecord, asker?: string): HermesError {
  const through = lease.path === path ? '' : ` (as ${lease.path})`;
  return new HermesError(
    'retry',
    `${path} is leased by ${lease.agent}${through} until ${describe(lease).expires_at}`,
    asker === lease.agent
      ? 'that is you: if this run took it, go on with its token, which your brief shows. If not, another run of yours may be at it: try again later'
      : 'do other work and try again; an operator can end it with "lease release PATH --force"',
  );
}

function lost(path: string, token: number): HermesError {
  return new HermesError(
    'retry',
    `token ${token} holds no lease on ${path}: it has lapsed, was released, or is for another path`,
    'acquire the lease again, and read the files again before you write',
  );
}

async function acquire(
  session: Session,
  path: string,
  options: LeaseOptions,
): Promise<[LeaseRecord, askedAt: number]> {
  const { project } = session;
  const { leasing } = project.config;
  const name = leasable(project, path);
  const agent = agentNamed(project.config, options.agent);
  const ttl = options.ttl === undefined ? leasing.ttl : ttlOf(options.ttl);
  const store = await session.store();
  let askedAt = 0;
  const ask = (): ReturnType<typeof store.acquireLease> => {
    askedAt = uptime();
    return store.acquireLease(name, agent, ttl);
  };
  const { ok, record } = await poll(
    (options.wait ?? leasing.wait) ? project.timeout : 0,
    ask,
    (outcome) => outcome.ok,
  );
  if (!ok) throw held(name, record, agent);
  revokeWrites(holdersFolder(project), (target) => covers(name, leasePath(project, target)));
  return [record, askedAt];
}

export async function acquireLease(session: Session, path: string, options: LeaseOptions): Promise<Lease> {
  return describe((await acquire(session, path, options))[0]);
}

export async function renewLease(
  session: Session,
  path: string,
  token: number,
  ttl?: Duration,
): Promise<Lease> {
  const name = leasable(session.project, path);
  const lease = await (await session.store()).renewLease(
    name,
    token,
    ttl === undefined ? undefined : ttlOf(ttl),
  );
  if (!lease) throw lost(name, token);
  return describe(lease);
}

/** Without a token, it ends the lease of whoever holds it. */
export async function releaseLease(
  session: Session,
  path: string,
  token: number | undefined,
): Promise<Lease> {
  const name = leasable(session.project, path);
  const lease = await (await session.store()).releaseLease(name, token);
  if (lease) return describe(lease);
  throw token === undefined
    ? new HermesError('refused', `there is no lease on ${name}`, 'see "lease list"')
    : lost(name, token);
}

export async function listLeases(session: Session): Promise<Lease[]> {
  if (!session.project.config.leasing.enabled) return [];
  return (await (await session.store()).leases()).map(describe).sort((a, b) => byCodePoint(a.path, b.path));
}

/** The lease on a file or on a folder above it. */
export async function leaseOver(session: Session, real: string): Promise<LeaseRecord | undefined> {
  const { project } = session;
  if (!project.config.leasing.enabled) return undefined;
  return (await (await session.store()).leases()).find(({ path }) => covers(path, leasePath(project, real)));
}

/** The token that `lease run` handed down, if it is for this file. */
export function inheritedToken(project: Project, real: string): number | undefined {
  return inheritedList<Lease>(LEASES_VARIABLE).findLast(({ path }) => covers(path, leasePath(project, real)))
    ?.token;
}

/** What a command that runs under a lease is told, on top of any leases that we run under ourselves. */
export function leaseEnvironment({ path, token, agent }: Lease): Record<string, string> {
  const leases = JSON.stringify([...inheritedList(LEASES_VARIABLE), { path, token }]);
  return { HERMES_STATE_LEASE_TOKEN: String(token), [LEASES_VARIABLE]: leases, [AGENT_VARIABLE]: agent };
}

/** Why this writer may not write the file now, if it may not. A token must be the live one. */
export async function leaseObjection(
  session: Session,
  real: string,
  { agent, token }: Writer,
): Promise<HermesError | undefined> {
  const lease = await leaseOver(session, real);
  const path = leasePath(session.project, real);
  if (token !== undefined) return lease?.token === token ? undefined : lost(path, token);
  return lease && lease.agent !== agent ? held(path, lease) : undefined;
}

export async function respectLeases(session: Session, real: string, writer: Writer): Promise<void> {
  const objection = await leaseObjection(session, real, writer);
  if (objection) throw objection;
}

/** The most time that work gets to stop before its lease lapses. */
const MAX_NOTICE = 10_000;

/** Told to work whose lease is lost or about to be. */
export interface LeaseLoss {
  /** Milliseconds in which to stop. */
  grace: number;
}

/**
 * Holds a lease while `work` runs, renewing it. If renewals fail, `signal` aborts before the lease
 * can lapse, with a `LeaseLoss` as its reason. Our own monotonic clock counts from before each
 * request, so no difference between clocks can make us late.
 */
export async function withLease<T>(
  session: Session,
  path: string,
  options: LeaseOptions,
  work: (lease: Lease, signal: AbortSignal) => T | Promise<T>,
): Promise<T> {
  const [lease, askedAt] = await acquire(session, path, options);
  const store = await session.store();
  const loss = new AbortController();
  const notice = Math.min(lease.ttl / 3, MAX_NOTICE);
  let [renewal, deadline]: (NodeJS.Timeout | undefined)[] = [];
  let working = true;
  const arm = (from: number): void => {
    clearTimeout(deadline);
    const left = (): number => from + lease.ttl - uptime();
    const warn = (): void => loss.abort({ grace: Math.max(0, left() / 2) } satisfies LeaseLoss);
    deadline = setTimeout(warn, timerDelay(left() - notice));
  };
  const renew = async (): Promise<void> => {
    const asked = uptime();
    const renewed = await store.renewLease(lease.path, lease.token).catch(() => 'unreachable' as const);
    if (!working || loss.signal.aborted) return;
    if (!renewed) loss.abort({ grace: Math.min(notice / 2, 1000) } satisfies LeaseLoss);
    else if (renewed !== 'unreachable') arm(asked);
    renewal = setTimeout(renew, Math.min(lease.ttl / 5, MAX_NOTICE));
  };
  arm(askedAt);
  renewal = setTimeout(renew, Math.min(lease.ttl / 5, MAX_NOTICE));
  const [outcome] = await Promise.allSettled([(async () => work(describe(lease), loss.signal))()]);
  working = false;
  clearTimeout(renewal);
  clearTimeout(deadline);
  // A lease that was lost, or cannot be released, lapses by itself.
  const released = loss.signal.aborted
    ? undefined
    : await store.releaseLease(lease.path, lease.token).catch(() => 'unreachable');
  if (!released) {
    throw new HermesError(
      'retry',
      `the lease on ${lease.path} was lost while the work ran`,
      'check what it left, and run it again',
    );
  }
  if (outcome.status === 'rejected') throw outcome.reason;
  return outcome.value;
}
