// Whether a write is newer than every stamp here, told without reading the other agents.

import { replaceCached } from '../fs/atomic.js';
import { now } from '../fs/clock.js';
import type { Lock } from '../fs/lock.js';
import { cachedBytes, namesIn, statOf } from '../fs/read.js';
import type { Agent } from '../history/agent.js';
import { cacheFile } from '../project/memos.js';
import type { Project } from '../project/project.js';
import { splitBase } from '../project/state-file.js';
import { beatsMark, checkoutId, coversCheckout, raiseMark } from '../record/high-water.js';
import { scanAgent } from '../record/scan-agent.js';

/** The history folders whose stamps the clock mark covers: by inode, the ctime that each had. */
type Seen = Map<number, number>;

const SEEN = 'folders';

/** Pairs of numbers, with no checksum: a pair that is damaged matches no folder, which is then read. */
function readSeen(project: Project): Seen {
  const { buffer } = new Uint8Array(cachedBytes(cacheFile(project.root, SEEN)) ?? []);
  const numbers = new Float64Array(buffer, 0, buffer.byteLength >> 3);
  const seen: Seen = new Map();
  for (let i = 1; i < numbers.length; i += 2) seen.set(numbers[i - 1] as number, numbers[i] as number);
  return seen;
}

function highest(agents: Agent[]): number {
  return agents.reduce((maxStamp, { heads }) => Math.max(maxStamp, heads[0]?.maxStamp ?? 0), 0);
}

/** A history takes about four times as long to read as an agent in the cache. */
function worthReading(changed: number, all: number): boolean {
  return changed <= 8 + all / 4;
}

export interface HighWater {
  checkout: string;
  /** Whether the write is known to be the newest. If not, the writer must scan all agents. */
  clear: boolean;
  /** Set after git has been at work. */
  arrivals?: Arrivals;
}

interface Arrivals {
  /** The agents whose history changed. Undefined if they are too many to read. */
  agents: Agent[] | undefined;
  /** The inode and ctime of each folder that is as it was seen. */
  pairs: number[];
}

/**
 * Git may have brought in a stamp from a fast clock. It adds and replaces whole files, so only a
 * history folder whose ctime has moved can hold one.
 */
function readArrivals(project: Project): Arrivals {
  const seen = readSeen(project);
  const pairs: number[] = [];
  const changed: string[] = [];
  const names = namesIn(project.historyFolder);
  for (const name of names) {
    const stats = statOf(`${project.historyFolder}/${name}`);
    if (!stats?.isDirectory()) continue;
    if (seen.get(stats.ino) === stats.ctimeMs) pairs.push(stats.ino, stats.ctimeMs);
    else changed.push(name);
  }
  if (!worthReading(changed.length, names.length)) return { agents: undefined, pairs: [] };
  return {
    agents: changed.map((name) => scanAgent(project, name, undefined, undefined, () => splitBase(undefined))),
    pairs,
  };
}

/** `scanning`: the writer will read all agents anyway. */
export function checkHighWater(project: Project, scanning: boolean): HighWater {
  const checkout = checkoutId(project);
  if (scanning) return { checkout, clear: false };
  const at = now();
  const arrivals = coversCheckout(project, checkout) ? undefined : readArrivals(project);
  const covered = !arrivals || (arrivals.agents !== undefined && highest(arrivals.agents) < at);
  return { checkout, clear: covered && beatsMark(project, at), arrivals };
}

/** The mark goes first: a folder counts as seen only once the mark covers it. */
export function raiseHighWater(
  project: Project,
  lock: Lock,
  { checkout, arrivals }: HighWater,
  scanned: Agent[],
): void {
  const read = [...(arrivals?.agents ?? []), ...scanned];
  raiseMark(project, highest(read), checkout);
  if (!arrivals) return;
  const added = read.flatMap(({ folder, unchanged, historySignature }) =>
    folder && (unchanged || historySignature) ? [folder.ino, folder.ctimeMs] : [],
  );
  const data = new Uint8Array(new Float64Array(arrivals.pairs.concat(added)).buffer);
  replaceCached(lock, [{ path: cacheFile(project.root, SEEN), data, mode: 0o600 }]);
}
