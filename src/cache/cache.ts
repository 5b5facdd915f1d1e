// All that one `open()` keeps in order to spare work. Nothing here is the only copy of anything, and
// each part is checked against the files before it is used, so deleting it changes no answer. The one exception
// errs towards not repeating work: a key stays done here after someone has deleted the history that said so.

import type { Agent } from '../history/agent.js';
import type { View } from '../union/view.js';
import { DoneKeys } from './done-keys.js';
import type { CacheFolder } from './folder.js';
import { HighWater } from './high-water.js';
import { LastMergeFiles } from './last-merge.js';
import { Listings } from './listings.js';
import { Weeks } from './weeks.js';

export class Cache {
  // On disk, so that the next process has them too.
  readonly lastMerge: LastMergeFiles;
  readonly weeks: Weeks;
  readonly doneKeys: DoneKeys;
  readonly highWater: HighWater;

  // In memory.
  readonly listings = new Listings();
  /** Each agent as it was last scanned, before anything was recorded. */
  readonly scanned = new Map<string, Agent>();
  /** The agents that there were then. A `per_agent` map is read by their names. */
  scannedAmong = '';
  private quiet: { inputs: unknown[]; scan: unknown } | undefined;
  private shown: View | undefined;

  /** `settings` is a text that differs wherever the root or the config would give other results. */
  constructor(
    readonly folder: CacheFolder,
    readonly settings: string,
    historyFolder: string,
    zone: string,
  ) {
    this.lastMerge = new LastMergeFiles(folder, settings);
    this.weeks = new Weeks(folder, zone);
    this.doneKeys = new DoneKeys(folder);
    this.highWater = new HighWater(folder, `${folder.runFolder}/clock`, historyFolder);
  }

  /** The last scan of readers, if it was made of these very inputs. */
  async shared<T>(inputs: unknown[], scan: () => Promise<T>): Promise<T> {
    const last = this.quiet;
    const stands = last?.inputs.length === inputs.length && inputs.every((one, i) => one === last.inputs[i]);
    const quiet = stands ? last : { inputs, scan: await scan() };
    this.quiet = quiet;
    return quiet.scan as T;
  }

  /** Gives a view the last one's answers, as far as they stand. It must not be `set` afterwards. */
  warmed(view: View): View {
    if (this.shown && this.shown !== view) view.inherit(this.shown);
    this.shown = view;
    return view;
  }
}
