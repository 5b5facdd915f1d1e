// A segment's text: one entry a line, then a line that counts them, so that a lost line shows.

import { type Problem, problemOf } from '../model/errors.js';
import { damageAt, decodeEntry, HISTORY_FORMAT } from './codec.js';
import type { Entry } from './snapshot.js';

export interface SegmentContent {
  /** Each entry with its line. */
  lines: [Entry, string][];
  /** Set if part of the segment is unreadable or gone. */
  damage?: Problem;
}

const COUNT = /^\{"format":2,"entries": *(\d+)\}$/;

export function segmentText(lines: string[]): string {
  return `${lines.join('')}{"format":${HISTORY_FORMAT},"entries":${String(lines.length).padStart(4)}}\n`;
}

/** The size of the last line. It is padded, so that a segment grows by its entries alone. */
export const COUNT_BYTES = segmentText([]).length;

/** Reads what can be read. Only a newer format is an error. */
export function readSegment(file: string, text: string): SegmentContent {
  const content: SegmentContent = { lines: [] };
  let expected: number | undefined;
  const all = text.split(/\r?\n/);
  all.forEach((line, i) => {
    const count = COUNT.exec(line)?.[1];
    if (count !== undefined) expected = Number(count);
    if (count !== undefined || line === '') return;
    try {
      content.lines.push([decodeEntry(file, i + 1, line), `${line}\n`]);
    } catch (error) {
      const problem = problemOf(error);
      content.damage ??= problem;
    }
  });
  // Format 1 has no count.
  const whole = text.startsWith('{"format":1,') || expected === content.lines.length;
  if (!whole) content.damage ??= damageAt(file, content.lines.length + 1, 'is history that has lost a line');
  return content;
}
