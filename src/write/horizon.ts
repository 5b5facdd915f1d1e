// Whether a write is newer than every stamp here, told without reading the other agents.
import { join } from 'node:path';
import { replaceCached } from '../fs/atomic.js';
import type { Lock } from '../fs/lock.js';
import { cachedBytes, isSettled, namesIn, now, statOf } from '../fs/read.js';
import { type Agent, inspect } from '../merge/inspect.js';
import { beatsMark, checkoutId, coversCheckout, raiseClock } from '../project/clock.js';
import type { Project } from '../project/project.js';

function highest(agents: Agent[], floor = 0): number {
  return agents.reduce((high, { tips }) => Math.max(high, tips[0]?.high ?? 0), floor);
}

/** A history takes about four times as long to read as an agent in the cache. */
function worthReading(changed: number, all: number): boolean {
  return changed <= 8 + all / 4;
}

export class Horizon {
  private readonly checkout: string;
  /** Bare ctimes, with no checksum: one that is damaged matches no folder, which is then read. */
  private readonly seenFile: string;
  private ctimes: Float64Array | undefined;
  private arrived = 0;

  constructor(private readonly project: Project) {
    this.checkout = checkoutId(project);
    this.seenFile = join(project.runFolder, 'cache/folders');
  }

  /** If not, the writer must survey all agents before it calls `advance`. */
  isBehind(at: number): boolean {
    const { project } = this;
    if (!coversCheckout(project, this.checkout)) {
      const names = namesIn(project.historyFolder);
      const changed = this.changedAmong(names);
      if (!worthReading(changed.length, names.length)) return false;
      this.arrived = highest(
        changed.map((name) => inspect(project, name, undefined, undefined, () => undefined)),
      );
    }
    return this.arrived < at && beatsMark(project, at);
  }

  /**
   * Git may have brought in a stamp from a fast clock. It adds and replaces whole files, so only a
   * history folder with a ctime that we have not seen can hold one.
   */
  private changedAmong(names: string[]): string[] {
    const bytes = new Uint8Array(cachedBytes(this.seenFile) ?? []);
    const seen = new Set(new Float64Array(bytes.buffer, 0, bytes.length >> 3));
    const ctimes = new Float64Array(names.length);
    this.ctimes = ctimes;
    const lookedAt = now();
    return names.filter((name, i) => {
      const stats = statOf(`${this.project.historyFolder}/${name}`);
      if (!stats?.isDirectory()) return false;
      if (isSettled(stats, lookedAt)) ctimes[i] = stats.ctimeMs;
      return !seen.has(stats.ctimeMs);
    });
  }

  /** The mark goes first: a folder counts as seen only once the mark covers it. */
  advance(lock: Lock, surveyed: Agent[]): void {
    raiseClock(this.project, highest(surveyed, this.arrived), this.checkout);
    if (this.ctimes)
      replaceCached(lock, [{ path: this.seenFile, data: new Uint8Array(this.ctimes.buffer), mode: 0o600 }]);
  }
}
