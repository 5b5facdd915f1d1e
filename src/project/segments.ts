// The files of one agent's history. Git must never see one of them change, or two branches could
// conflict in it. So a file is appended to only by the checkout that made it, and only until git's
// index next changes.
import { hostname } from 'node:os';
import { isoTime } from '../core/time.js';
import { digest, namesIn } from '../fs/read.js';
import type { Project } from './project.js';
import { indexSignature } from './repository.js';

/**
 * A file's name, `<start>-<writer>.<kind>`: an agent may have thousands, so nothing is made of each.
 * The start is the time of its first entry, as text that sorts. All its entries are of one UTC day.
 */
export type Segment = string;

/** Each role writes under a lock of its own, so each has files of its own. */
export type Role = 'merge' | 'write';
export type SegmentKind = 'jsonl' | 'report.json';

const START_LENGTH = '20260101T000000.000000Z'.length;
const ENTRIES = /^\d{8}T\d{6}\.\d{6}Z-[0-9a-f]{8}\.jsonl$/;
const REPORT = /^\d{8}T\d{6}\.\d{6}Z-[0-9a-f]{8}\.report\.json$/;

export function writerId(project: Project, role: Role): string {
  return digest([role, hostname(), project.root, indexSignature(project.repository)].join('\n')).slice(0, 8);
}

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
