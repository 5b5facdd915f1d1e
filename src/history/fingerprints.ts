import { statOf } from '../fs/read.js';
import { DAY } from '../model/time.js';
import type { Calendar } from '../model/weeks.js';
import type { History } from './history.js';
import { type Segment, startText, startTime } from './segments.js';

export interface WeekFingerprint {
  bytes: number;
  segments: number;
  /** Sums over the times of its segments, and of its report versions. Zero if it has none. */
  starts: number;
  reports: number;
}

/** How much history an agent has in each week: enough to tell, without reading it, which reports are stale. */
export interface WeekFingerprints {
  weeks: Map<string, WeekFingerprint>;
  /** The start of the latest week, and how many files precede it. Those no longer change. */
  settledUntil: number;
  settledFiles: number;
}

export interface Audit {
  fingerprints: WeekFingerprints;
  /** The files that were looked at, and their modes. */
  modes: [path: string, mode: number][];
}

/** Takes stock of an agent's history as it will be once its new files are written. */
export function audit(history: History, calendar: Calendar, known: WeekFingerprints | undefined): Audit {
  const { segments, reportVersions, unwritten } = history;
  const files = reportVersions.length ? [...segments, ...reportVersions].sort() : segments;
  const countBefore = (time: number): number => {
    const text = startText(time);
    return files.findLastIndex((file) => file < text) + 1;
  };
  const weeks: WeekFingerprints['weeks'] = new Map();
  const settled = known && countBefore(known.settledUntil) === known.settledFiles ? known : undefined;
  if (settled?.settledFiles) {
    const open = calendar.weekOf(settled.settledUntil).name;
    for (const [week, sums] of settled.weeks) if (week < open) weeks.set(week, sums);
  }
  const modes: Audit['modes'] = [];
  const count = (at: number, bytes: number, start: number, report: number): void => {
    const { name } = calendar.weekOf(at);
    const old = weeks.get(name) ?? { bytes: 0, segments: 0, starts: 0, reports: 0 };
    weeks.set(name, {
      bytes: old.bytes + bytes,
      segments: old.segments + Math.sign(bytes),
      starts: (old.starts + start) % 2 ** 48,
      reports: (old.reports + report) % 2 ** 48,
    });
  };
  const open = files.slice(settled?.settledFiles);
  open.forEach((file, i) => {
    const path = `${history.folder}/${file}`;
    const text = unwritten.get(file);
    const stats = text === undefined ? statOf(path) : undefined;
    if (stats) modes.push([path, stats.mode & 0o777]);
    const size = text === undefined ? (stats?.size ?? 0) : Buffer.byteLength(text);
    const at = startTime(file);
    if (!file.endsWith('.jsonl')) {
      count(at, 0, 0, at + size);
      return;
    }
    count(at, size, at + 1, 0);
    // Written under another time zone, a segment may reach into a week in which none starts.
    const { end } = calendar.weekOf(at);
    const next = open[i + 1];
    const reaches = end < (Math.floor(at / DAY) + 1) * DAY && (!next || startTime(next) >= end + 7 * DAY);
    if (reaches && (history.entriesIn(file).at(-1)?.at ?? 0) >= end) count(end, 0, 1, 0);
  });
  const settledUntil = files.length ? calendar.weekOf(startTime(files.at(-1) as Segment)).start : 0;
  return {
    fingerprints: { weeks, settledUntil, settledFiles: countBefore(Math.max(0, settledUntil)) },
    modes,
  };
}
