import { basename, extname, join } from 'node:path';
import { replaceFiles } from '../fs/atomic.js';
import type { Lock } from '../fs/lock.js';
import { makeIgnoredFolder, remove, setMode } from '../fs/plain.js';
import { HermesError } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import { type Locking, locked } from '../project/locks.js';
import { recordMetric } from '../project/metrics.js';
import { labelOf, type Project, rememberConfig } from '../project/project.js';
import { forgetSeen } from '../record/seen.js';
import { keepText } from '../record/texts.js';
import { examine } from './outputs.js';
import { type Plan, planMerge } from './plan.js';
import type { PlanOptions } from './plan-history.js';

export interface Rescue {
  file: string;
  savedAs: string;
}

export interface Published {
  plan: Plan;
  rescued: Rescue[];
}

export interface PublishOptions extends PlanOptions, Pick<Locking, 'timeout' | 'signal'> {
  /** Asked once the files are read. A git operation may have begun since the caller looked. */
  gitAtWork?(): boolean;
}

export const GIT_AT_WORK = 'git is in the middle of an operation';

export function rescue(project: Project, lock: Lock, path: string, data: Buffer, mode: number): Rescue {
  const folder = join(project.root, '.hermes/rescued');
  const saved = join(folder, `${basename(path, extname(path))}-${digest(data).slice(0, 8)}${extname(path)}`);
  makeIgnoredFolder(folder);
  replaceFiles(lock, [{ path: saved, data, mode: mode | 0o600 }]);
  return { file: labelOf(project, path), savedAs: labelOf(project, saved) };
}

/** History goes first: an output must never show a winner that a crash could take back. */
function apply(project: Project, lock: Lock, plan: Plan): Rescue[] {
  for (const [path, mode] of plan.history.modes) setMode(path, mode);
  replaceFiles(lock, plan.history.writes);
  plan.history.removals.forEach(remove);
  const rescued: Rescue[] = [];
  for (const { path, data, mode, wantedMode, cached } of plan.outputs) {
    if (data === undefined) {
      if (mode !== wantedMode) setMode(path, wantedMode);
      continue;
    }
    // Looked at again, since planning takes time in which someone may have edited it.
    const { foreign, mode: found = 0 } = examine(project, path, cached);
    if (foreign) rescued.push(rescue(project, lock, path, foreign, found & wantedMode));
    replaceFiles(lock, [{ path, data, mode: wantedMode }]);
  }
  for (const agent of plan.edited) keepText(project, agent);
  forgetSeen(project, (agent, time) => time < plan.started && !plan.deferred.has(agent));
  project.cache.highWater.raise(plan.clock.maxStamp, plan.clock.checkout);
  project.cache.lastMerge.save(lock, plan.next, plan.layout, plan.cacheMode);
  project.cache.weeks.remember();
  rememberConfig(project, plan.cacheMode);
  return rescued;
}

/** The inputs are read under the lock, so a merge that waited for it cannot publish what it saw before. */
export function publish(project: Project, options: PublishOptions = {}): Promise<Published> {
  const { timeout, signal } = options;
  return locked(project, project.mergedFile, { purpose: 'merge', timeout, signal }, async (lock) => {
    const count = (parsed: number, broken: number): void => {
      if (parsed) recordMetric(project, 'parse', parsed, broken);
    };
    const plan = await planMerge(project, {
      ...options,
      waitForWriter: true,
    }).catch((error) => {
      count(error.problems?.length ?? 0, error.problems?.length);
      throw error;
    });
    count(plan.parsed, plan.agents.filter(({ problem }) => problem).length);
    if (options.gitAtWork?.()) throw new HermesError('retry', GIT_AT_WORK);
    return { plan, rescued: apply(project, lock, plan) };
  });
}
