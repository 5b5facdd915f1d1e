// Whether a write is newer than every stamp here, told without reading the other agents.
import { join } from 'node:path';
import { replaceCached } from '../fs/atomic.js';
import type { Lock } from '../fs/lock.js';
import { cachedBytes, namesIn, statOf } from '../fs/read.js';
import { type Agent, inspect } from '../merge/inspect.js';
import { beatsMark, checkoutId, coversCheckout, raiseClock } from '../project/clock.js';
import type { Project } from '../project/project.js';

/** The history folders whose stamps the clock mark covers: by inode, the ctime that each had. */
type Seen = Map<number, number>;

function seenFile({ runFolder }: Project): string {
  return join(runFolder, 'cache/folders');
}

/** Pairs of numbers, with no checksum: a pair that is damaged matches no folder, which is then read. */
function readSeen(project: Project): Seen {
  const { buffer } = new Uint8Array(cachedBytes(seenFile(project)) ?? []);
  const numbers = new Float64Array(buffer, 0, buffer.byteLength >> 3);
  const seen: Seen = new Map();
  for (let i = 1; i < numbers.length; i += 2) seen.set(numbers[i - 1] as number, numbers[i] as number);
  return seen;
}

function highest(agents: Agent[]): number {
  return agents.reduce((high, { tips }) => Math.max(high, tips[0]?.high ?? 0), 0);
}

/** A history takes about four times as long to read as an agent in the cache. */
function worthReading(changed: number, all: number): boolean {
  return changed <= 8 + all / 4;
}

export class Horizon {
  private readonly checkout: string;
  /** The inode and ctime of each folder that is as it was seen. Undefined unless git has been at work. */
  private pairs: number[] | undefined;
  private arrived: Agent[] = [];

  constructor(private readonly project: Project) {
    this.checkout = checkoutId(project);
  }

  /** If not, the writer must survey all agents before it calls `advance`. */
  isBehind(at: number): boolean {
    const covered = coversCheckout(this.project, this.checkout) || this.readArrivals();
    return covered && highest(this.arrived) < at && beatsMark(this.project, at);
  }

  /**
   * Git may have brought in a stamp from a fast clock. It adds and replaces whole files, so only a
   * history folder whose ctime has moved can hold one. False if those are too many to read.
   */
  private readArrivals(): boolean {
    const { project } = this;
    const seen = readSeen(project);
    const pairs: number[] = [];
    const names = namesIn(project.historyFolder);
    const changed = names.filter((name) => {
      const stats = statOf(`${project.historyFolder}/${name}`);
      if (!stats?.isDirectory()) return false;
      const same = seen.get(stats.ino) === stats.ctimeMs;
      if (same) pairs.push(stats.ino, stats.ctimeMs);
      return !same;
    });
    const few = worthReading(changed.length, names.length);
    this.pairs = few ? pairs : [];
    if (few)
      this.arrived = changed.map((name) => inspect(project, name, undefined, undefined, () => undefined));
    return few;
  }

  /** The mark goes first: a folder counts as seen only once the mark covers it. */
  advance(lock: Lock, surveyed: Agent[]): void {
    const { project, pairs } = this;
    const read = [...this.arrived, ...surveyed];
    raiseClock(project, highest(read), this.checkout);
    if (!pairs) return;
    for (const { folder, unchanged, historySignature } of read) {
      if (folder && (unchanged || historySignature)) pairs.push(folder.ino, folder.ctimeMs);
    }
    const data = new Uint8Array(new Float64Array(pairs).buffer);
    replaceCached(lock, [{ path: seenFile(project), data, mode: 0o600 }]);
  }
}
