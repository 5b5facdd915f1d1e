// The files of one agent's history. Git must never see one of them change, or two branches could
// conflict in it. So a file is appended to only by the checkout that made it, and only until git's
// index next changes.
import { hostname } from 'node:os';
import { isoTime } from '../core/time.js';
import { digest, namesIn } from '../fs/read.js';
import type { Project } from './project.js';
import { indexSignature } from './repository.js';

export interface Segment {
  name: string;
  /** The time of its first entry, as text that sorts. Every entry in it is of the same UTC day. */
  start: string;
  writer: string;
}

/** Each role writes under a lock of its own, so each has files of its own. */
export type Role = 'merge' | 'write';
export type SegmentKind = 'jsonl' | 'report.json';

const START_LENGTH = '20260101T000000.000000Z'.length;
const NAME = /^\d{8}T\d{6}\.\d{6}Z-[0-9a-f]{8}\.(jsonl|report\.json)$/;

export function writerId(project: Project, role: Role): string {
  return digest([role, hostname(), project.root, indexSignature(project.repository)].join('\n')).slice(0, 8);
}

export function startText(at: number): string {
  return `${isoTime(at).slice(0, 20).replace(/[-:]/g, '')}${String(at % 1_000_000).padStart(6, '0')}Z`;
}

export function startTime({ start }: Segment): number {
  const part = (from: number, to: number): number => Number(start.slice(from, to));
  return (
    Date.UTC(part(0, 4), part(4, 6) - 1, part(6, 8), part(9, 11), part(11, 13), part(13, 15)) * 1000 +
    part(16, 22)
  );
}

export function dayOf(start: string): string {
  return start.slice(0, 8);
}

export function newSegment(at: number, writer: string, kind: SegmentKind): Segment {
  return { name: `${startText(at)}-${writer}.${kind}`, start: startText(at), writer };
}

export function bySegmentName(a: Segment, b: Segment): number {
  return a.name < b.name ? -1 : Number(a.name > b.name);
}

/** Oldest first. */
export function listSegments(folder: string): Record<SegmentKind, Segment[]> {
  const found: Record<SegmentKind, Segment[]> = { jsonl: [], 'report.json': [] };
  for (const name of namesIn(folder).sort()) {
    if (!NAME.test(name)) continue;
    const segment = {
      name,
      start: name.slice(0, START_LENGTH),
      writer: name.slice(START_LENGTH + 1, START_LENGTH + 9),
    };
    found[name.endsWith('l') ? 'jsonl' : 'report.json'].push(segment);
  }
  return found;
}
