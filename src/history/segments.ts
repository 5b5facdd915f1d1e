import { namesIn } from '../fs/read.js';
import { isoTime } from '../model/time.js';

/**
 * A file's name, `<start>-<writer>.<kind>`: an agent may have thousands, so nothing is made of each.
 * The start is the time of its first entry, as text that sorts. All its entries are of one UTC day.
 */
export type Segment = string;

export type SegmentKind = 'jsonl' | 'report.json';

const START_LENGTH = '20260101T000000.000000Z'.length;
const ENTRIES = /^\d{8}T\d{6}\.\d{6}Z-[0-9a-f]{8}\.jsonl$/;
const REPORT = /^\d{8}T\d{6}\.\d{6}Z-[0-9a-f]{8}\.report\.json$/;

export function startText(at: number): string {
  return `${isoTime(at).slice(0, 20).replace(/[-:]/g, '')}${String(at % 1_000_000).padStart(6, '0')}Z`;
}

export function startOf(segment: Segment): string {
  return segment.slice(0, START_LENGTH);
}

export function writerOf(segment: Segment): string {
  return segment.slice(START_LENGTH + 1, START_LENGTH + 9);
}

export function startTime(segment: Segment): number {
  const part = (from: number, to: number): number => Number(segment.slice(from, to));
  return (
    Date.UTC(part(0, 4), part(4, 6) - 1, part(6, 8), part(9, 11), part(11, 13), part(13, 15)) * 1000 +
    part(16, 22)
  );
}

/** Of a segment, or of a start. */
export function dayOf(start: string): string {
  return start.slice(0, 8);
}

export function newSegment(at: number, writer: string, kind: SegmentKind): Segment {
  return `${startText(at)}-${writer}.${kind}`;
}

/** Oldest first. */
export function listSegments(folder: string): Record<SegmentKind, Segment[]> {
  const names = namesIn(folder).sort();
  const jsonl = names.filter(ENTRIES.test, ENTRIES);
  return { jsonl, 'report.json': jsonl.length < names.length ? names.filter(REPORT.test, REPORT) : [] };
}
