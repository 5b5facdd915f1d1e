// The weeks that have been worked out. Loading a time zone's data takes as long as starting Node.

import { Calendar, type Week } from '../model/weeks.js';
import type { CacheFolder } from './folder.js';

export class Weeks {
  private loaded: { calendar: Calendar; stored: number } | undefined;
  private readonly input: string;

  constructor(
    private readonly folder: CacheFolder,
    private readonly zone: string,
  ) {
    this.input = `${zone} ${process.versions.tz}`;
  }

  get calendar(): Calendar {
    if (!this.loaded) {
      const known = new Map(this.folder.read<Map<number, Week>>('weeks', this.input));
      this.loaded = { calendar: new Calendar(this.zone, known), stored: known.size };
    }
    return this.loaded.calendar;
  }

  remember(): void {
    const { loaded } = this;
    if (!loaded || loaded.calendar.known.size === loaded.stored) return;
    this.folder.remember('weeks', this.input, loaded.calendar.known);
    loaded.stored = loaded.calendar.known.size;
  }
}
