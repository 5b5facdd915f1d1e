import { spawnSync } from 'node:child_process';
import { cachedBytes, namesIn } from '../fs/read.js';
import { quietly } from '../model/errors.js';

type Parents = (readonly [child: number, parent: number])[];

function parentsInProc(): Parents {
  return namesIn('/proc').flatMap((name) => {
    const stat = /^\d+$/.test(name) ? cachedBytes(`/proc/${name}/stat`)?.toString() : undefined;
    return stat ? [[Number(name), Number(stat.slice(stat.lastIndexOf(')')).split(' ')[2])] as const] : [];
  });
}

function parentsByPs(): Parents {
  const { stdout } = spawnSync('ps', ['-A', '-o', 'pid=', '-o', 'ppid='], { encoding: 'utf8' });
  return [...(stdout ?? '').matchAll(/(\d+) +(\d+)/g)].map(([, child, parent]) => [
    Number(child),
    Number(parent),
  ]);
}

/** Some processes and their descendants. macOS has no /proc, and many Linux containers have no ps. */
export function withDescendants(pids: number[]): number[] {
  const parents = process.platform === 'linux' ? parentsInProc() : parentsByPs();
  const family = new Set(pids);
  for (const pid of family) for (const [child, parent] of parents) if (parent === pid) family.add(child);
  return [...family];
}

export function signalAll(pids: number[], signal: NodeJS.Signals): void {
  // Any of them may have ended already.
  for (const pid of pids) quietly(() => process.kill(pid, signal));
}
