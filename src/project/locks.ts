import { join } from 'node:path';
import { holdersOf, type Lock, underLock } from '../fs/lock.js';
import { append, makeIgnoredFolder } from '../fs/plain.js';
import { realPath, textOf, within } from '../fs/read.js';
import { HermesError } from '../model/errors.js';
import { recordMetric } from './metrics.js';
import { confine, labelOf, type Project, requireProject } from './project.js';

export interface Locking {
  /** What the holder is doing, for whoever waits. Never a command line, which may hold a secret. */
  purpose: string;
  agent?: string;
  shared?: boolean;
  /** In milliseconds. By default, the project's. */
  timeout?: number;
  signal?: AbortSignal;
}

const OUR_LOCKS = '# Lock files of hermes-state\n/*.lock\n/state/**/*.lock\n';

/** Keeps our run-time files out of git with no set-up, and without a file to commit. */
export function prepareRun(project: Project): void {
  const { root, runFolder, sharedRun } = project;
  requireProject(project);
  makeIgnoredFolder(runFolder);
  if (sharedRun !== runFolder) makeIgnoredFolder(sharedRun);
  const ignore = join(root, '.hermes/.gitignore');
  const old = textOf(ignore);
  if (!old?.includes('/state/**/*.lock'))
    append(ignore, old ? `\n${OUR_LOCKS}` : `${OUR_LOCKS}/.gitignore\n`);
}

export function holdersFolder({ sharedRun }: Project): string {
  return join(sharedRun, 'holders');
}

export function isLocked(project: Project, path: string): boolean {
  return holdersOf(holdersFolder(project), `${path}.lock`).length > 0;
}

/** Runs `work` under the lock of a path, which is `flock(2)` on `<path>.lock`. */
export async function locked<T>(
  project: Project,
  path: string,
  locking: Locking,
  work: (lock: Lock) => T | Promise<T>,
): Promise<T> {
  const { purpose, agent, shared, signal, timeout = project.timeout } = locking;
  if (project.options.confined && within(project.root, path))
    confine(project, realPath(`${path}.lock`), `${path}.lock`);
  prepareRun(project);
  const who = `${agent === undefined ? '' : `${agent}, `}pid ${process.pid} (${purpose})`;
  const request = {
    path: `${path}.lock`,
    label: labelOf(project, path),
    holders: holdersFolder(project),
    who,
  };
  let entered = false;
  try {
    return await underLock({ ...request, shared, timeout, signal }, (lock) => {
      entered = true;
      recordMetric(project, 'lock', Math.round(lock.waited * 10) / 10);
      return work(lock);
    });
  } catch (error) {
    if (!entered && error instanceof HermesError && error.kind === 'retry')
      recordMetric(project, 'lock', timeout);
    throw error;
  }
}
