// A segment's text: one entry a line, then a line that counts them, so that a lost line shows.

import { readFileSync } from 'node:fs';
import { MAX_FILE_BYTES, statOf, unlessMissing } from '../fs/read.js';
import { type Problem, problemOf } from '../model/errors.js';
import { damageAt, decodeEntry, HISTORY_FORMAT } from './codec.js';
import type { Entry } from './snapshot.js';

export interface SegmentContent {
  /** Each entry with its line. */
  lines: [Entry, string][];
  /** Set if part of the segment is unreadable or gone. */
  damage?: Problem;
}

const COUNT = /^\{"format":[23],"entries": *(\d+)\}$/;

export function segmentText(lines: string[]): string {
  return `${lines.join('')}{"format":${HISTORY_FORMAT},"entries":${String(lines.length).padStart(4)}}\n`;
}

/** The size of the last line. It is padded, so that a segment grows by its entries alone. */
export const COUNT_BYTES = segmentText([]).length;

/** After this many bad lines, the file is no history. */
const MAX_BAD_LINES = 1000;

/** Reads what can be read. Only a newer format is an error. */
function readSegment(file: string, text: string, only?: string): SegmentContent {
  const content: SegmentContent = { lines: [] };
  let expected: number | undefined;
  let number = 0;
  let bad = 0;
  for (const line of text.match(/[^\r\n]+/g) ?? []) {
    number++;
    const count = COUNT.exec(line)?.[1];
    try {
      if (count === undefined) content.lines.push([decodeEntry(file, number, line, only), `${line}\n`]);
      else expected = Number(count);
    } catch (error) {
      const problem = problemOf(error);
      content.damage ??= problem;
      if (++bad === MAX_BAD_LINES) break;
    }
  }
  // Format 1 has no count.
  const whole = text.startsWith('{"format":1,') || expected === content.lines.length;
  if (!whole) content.damage ??= damageAt(file, content.lines.length + 1, 'is history that has lost a line');
  return content;
}

export function loadSegment(path: string, file: string, only?: string): SegmentContent {
  if ((statOf(path)?.size ?? 0) > MAX_FILE_BYTES)
    return { lines: [], damage: damageAt(file, 1, 'is over the size limit of 256 MB for history') };
  const text = unlessMissing(() => readFileSync(path, { encoding: 'utf8' }));
  // Git may have removed it since the folder was listed.
  return text === undefined ? { lines: [] } : readSegment(file, text, only);
}
