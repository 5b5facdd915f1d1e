// The high-water mark is the highest stamp in this checkout. With it, a write can tell that the present
// time beats every stamp, without reading other agents. It is the name of an empty file, so raising it takes no lock.

import { join } from 'node:path';
import { micros, now } from '../fs/clock.js';
import { mark, remove } from '../fs/plain.js';
import { namesIn, statOf } from '../fs/read.js';
import { indexSignature, type Repository } from '../git/repository.js';
import type { Agent } from '../history/agent.js';
import { digest } from '../model/fingerprint.js';
import type { CacheFolder } from './folder.js';

/** Whether a write is newer than every stamp here. */
export interface Clearance {
  checkout: string;
  /** If it is not known to be, the writer must scan all agents. */
  clear: boolean;
  /** Set after git has been at work. */
  arrivals?: Arrivals;
}

interface Arrivals {
  /** The agents whose history changed. Undefined if they are too many to read. */
  agents: Agent[] | undefined;
  /** The inode and ctime of each history folder that is as it was when the mark last covered it. */
  pairs: number[];
}

/** Names the state of the checkout. Once git has touched it, stamps of any height may have come in. */
export function checkoutId(repository: Repository | undefined): string {
  return digest(indexSignature(repository));
}

export function highest(agents: Agent[]): number {
  return agents.reduce((maxStamp, { heads }) => Math.max(maxStamp, heads[0]?.maxStamp ?? 0), 0);
}

export class HighWater {
  constructor(
    private readonly cache: CacheFolder,
    private readonly markFolder: string,
    private readonly historyFolder: string,
  ) {}

  raise(maxStamp: number, checkout: string): void {
    const marks = namesIn(this.markFolder);
    const name = `${Math.max(maxStamp, ...marks.map((old) => Number.parseInt(old, 10) || 0))}-${checkout}`;
    if (!marks.includes(name)) mark(join(this.markFolder, name));
    for (const old of marks) if (old !== name) remove(join(this.markFolder, old));
  }

  /** The mark goes first: a folder counts as seen only once the mark covers it. */
  raiseAfter({ checkout, arrivals }: Clearance, scanned: Agent[]): void {
    const read = [...(arrivals?.agents ?? []), ...scanned];
    this.raise(highest(read), checkout);
    if (!arrivals) return;
    const added = read.flatMap(({ folder, unchanged, historySignature }) =>
      folder && (unchanged || historySignature) ? [folder.ino, folder.ctimeMs] : [],
    );
    this.cache.remember('folders', '', new Float64Array(arrivals.pairs.concat(added)));
  }

  /** For a write that is made now. `read` reads one agent's history. */
  clearance(checkout: string, read: (agent: string) => Agent): Clearance {
    const at = now();
    const isScanned = namesIn(this.markFolder).some((name) => name.endsWith(checkout));
    const arrivals = isScanned ? undefined : this.arrivals(read);
    const covered = !arrivals || (arrivals.agents !== undefined && highest(arrivals.agents) < at);
    const marks = namesIn(this.markFolder);
    // A folder modified in the future means that the clock has stepped back.
    const steppedBack = micros(statOf(this.markFolder)?.mtimeMs ?? 0) > at;
    const beaten = !steppedBack && marks.length > 0 && marks.every((name) => Number.parseInt(name, 10) < at);
    return { checkout, clear: covered && beaten, arrivals };
  }

  /**
   * Git may have brought in a stamp from a fast clock. It adds and replaces whole files, so only a
   * history folder whose ctime has moved can hold one.
   */
  private arrivals(read: (agent: string) => Agent): Arrivals {
    const stored = this.cache.read<Float64Array>('folders') ?? [];
    const seen = new Map<number | undefined, number | undefined>();
    for (let i = 0; i < stored.length; i += 2) seen.set(stored[i], stored[i + 1]);
    const [pairs, changed]: [number[], string[]] = [[], []];
    const names = namesIn(this.historyFolder);
    for (const name of names) {
      const stats = statOf(`${this.historyFolder}/${name}`);
      if (!stats?.isDirectory()) continue;
      if (seen.get(stats.ino) === stats.ctimeMs) pairs.push(stats.ino, stats.ctimeMs);
      else changed.push(name);
    }
    // A history takes about four times as long to read as an agent in the cache.
    const worthReading = changed.length <= 8 + names.length / 4;
    return worthReading ? { agents: changed.map(read), pairs } : { agents: undefined, pairs: [] };
  }
}
