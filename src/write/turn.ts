// What every write to an agent's state goes through: its leases, its lock, its file, then its history.

import { join } from 'node:path';
import { type Clearance, checkoutId } from '../cache/high-water.js';
import { secureRecords } from '../coordination/file-store.js';
import { inheritedToken, leaseObjection } from '../coordination/leases.js';
import type { Session } from '../coordination/session.js';
import { poll } from '../coordination/waiting.js';
import { now } from '../fs/clock.js';
import type { Lock } from '../fs/lock.js';
import { realPath } from '../fs/read.js';
import { operationUnderWay } from '../git/repository.js';
import type { Agent, SourceFile } from '../history/agent.js';
import { publish, type Rescue } from '../merge/apply.js';
import { brokenInput, describeProblem, HermesError, type Problem } from '../model/errors.js';
import { agentNamed } from '../project/agents.js';
import { locked } from '../project/locks.js';
import { confine, type Project, requireProject } from '../project/project.js';
import { stateFileOf } from '../project/sources.js';
import { splitBase } from '../project/state-file.js';
import { refuseUndated } from '../query/current.js';
import { type Scan, type ScanOptions, scan } from '../record/scan.js';
import { scanAgent } from '../record/scan-agent.js';
import { describeLoss, describeReturn } from '../render/advice.js';
import { describeChanges } from '../report/changes.js';
import { wakeWatchers } from '../watch/watchers.js';
import type { Assignments } from './assignments.js';
import type { Effects } from './effects.js';

export interface WriteOptions {
  /** The version of the merged state that the values were worked out from, as `get` gave it. */
  base?: string;
  /** Refuse unless the merged state has these values. `null` also matches a missing field. */
  if?: Assignments;
  /** Refuse unless the state file still has this version, as `read` gave it. */
  ifVersion?: string;
  /** The token of a lease on the state file. */
  token?: number;
  /** False leaves the outputs for a later merge. */
  merge?: boolean;
  /** Calls the write off while it waits for a lock or a lease. */
  signal?: AbortSignal;
}

export interface WriteResult extends Effects {
  agent: string;
  file: string;
  version: string;
  /** Trouble around the write, which stands. */
  warnings: string[];
  broken: Problem[];
  rescued: Rescue[];
}

/** A merge that is stuck must not hold up an agent whose write is already safe. */
const REPUBLISH_WAIT = 5000;

const MAX_TRIES = 5;

/** One agent's hold on its state file. */
export interface Turn {
  session: Session;
  project: Project;
  lock: Lock;
  source: SourceFile;
  /** Where the file really is. */
  path: string;
  token: number | undefined;
}

export type Written = Pick<WriteResult, 'version' | 'warnings'> & Effects;

/** Someone wrote the file without its lock while we held it. */
class Overtaken extends HermesError {}

export function overtaken(file: string): HermesError {
  return new Overtaken(
    'retry',
    `${file} keeps changing under its lock`,
    'have every writer of it take the lock',
  );
}

export function writableSource(project: Project, name: string | undefined): Promise<SourceFile> {
  const agent = agentNamed(project.config, name);
  requireProject(project);
  return stateFileOf(project, agent);
}

export async function scanAll(
  project: Project,
  writer: SourceFile,
  parsed: ScanOptions['parsed'],
): Promise<Scan> {
  const found = await scan(project, { writer, parsed });
  refuseUndated(found, writer.agent);
  return found;
}

/** `scanning`: the writer will read all agents anyway. */
export function clearanceFor(project: Project, scanning: boolean): Clearance {
  const checkout = checkoutId(project.repository);
  const read = (name: string): Agent =>
    scanAgent(project, name, undefined, undefined, () => splitBase(undefined));
  return scanning ? { checkout, clear: false } : project.cache.highWater.clearance(checkout, read);
}

export function writerIn({ agents }: Scan, { agent: name }: SourceFile): Agent {
  const agent = agents.find((one) => one.name === name) as Agent;
  if (agent.failure) throw agent.failure;
  if (agent.problem) throw brokenInput(agent.problem);
  return agent;
}

async function republish(project: Project, result: WriteResult, newSince: number): Promise<void> {
  try {
    const gitAtWork = (): boolean => operationUnderWay(project.repository) !== undefined;
    if (wakeWatchers(project) || gitAtWork()) return;
    const { plan, rescued } = await publish(project, {
      timeout: Math.min(project.timeout, REPUBLISH_WAIT),
      newSince,
      gitAtWork,
    });
    Object.assign(result, { broken: plan.problems, rescued });
    result.warnings = [
      ...new Set([
        ...result.warnings,
        ...plan.losses.map(describeLoss),
        ...describeChanges(
          plan.events.filter(({ agent, revealed }) => revealed && agent !== result.agent),
        ).map(describeReturn),
        ...plan.warnings.map(describeProblem),
      ]),
    ];
  } catch (error) {
    result.warnings.push(`the write stands, but the outputs were not updated: ${(error as Error).message}`);
    result.broken = (error as HermesError).problems ?? [];
  }
}

/** No other write that builds on merged values runs meanwhile. Nobody waits for another lock while holding this one. */
export function inTurn<T>(
  project: Project,
  agent: string,
  { signal }: WriteOptions,
  work: () => Promise<T>,
): Promise<T> {
  return locked(
    project,
    join(project.runFolder, 'merged-value'),
    { purpose: 'field write', agent, signal },
    work,
  );
}

/** Runs `write` under the agent's lock, and then merges. With `inTurn`, no other such write runs meanwhile. */
export async function asAgent(
  session: Session,
  source: SourceFile,
  options: WriteOptions & { inTurn?: boolean },
  write: (turn: Turn) => Promise<Written>,
): Promise<WriteResult> {
  const { project } = session;
  const { agent, file } = source;
  const path = confine(project, realPath(source.path), file);
  const token = options.token ?? inheritedToken(project, path);
  // A lost token never comes back, so only another agent's lease is waited for.
  const patience = project.config.leasing.wait && token === undefined ? project.timeout : 0;
  const objection = await poll(
    patience,
    () => leaseObjection(session, path, { agent, token }),
    (found) => !found,
    options.signal,
  );
  if (objection) throw objection;

  const started = now();
  const attempts = async (lock: Lock): Promise<Written> => {
    for (let tries = 1; ; tries++) {
      try {
        return await write({ session, project, lock, source, path, token });
      } catch (error) {
        if (!(error instanceof Overtaken) || tries === MAX_TRIES) throw error;
      }
    }
  };
  const written = await locked(
    project,
    path,
    { purpose: 'field write', agent, signal: options.signal },
    (lock) => (options.inTurn ? inTurn(project, agent, options, () => attempts(lock)) : attempts(lock)),
  );
  const result: WriteResult = { agent, file, ...written, broken: [], rescued: [] };
  if (options.merge !== false) await republish(project, result, started);
  else wakeWatchers(project);
  if (options.merge !== false) await secureRecords(project);
  return result;
}
