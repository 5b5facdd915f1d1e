// What readers were shown, kept under run/. Without these notes an edit is a conflict at worst, so
// writing them never fails a read.

import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { micros } from '../fs/clock.js';
import { appendBounded, keepNewest, makeFolder, overwrite } from '../fs/plain.js';
import { cachedBytes, namesIn, statOf } from '../fs/read.js';
import { decodeCheckpoint, encodeCheckpoint } from '../history/codec.js';
import type { Checkpoint } from '../history/snapshot.js';
import { upgraded } from '../history/upgrade.js';
import { quietly } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import type { Path } from '../model/value.js';
import { isSafeName } from './agents.js';
import type { Project } from './project.js';

const RECEIPT_FORMAT = 1;
const STANDINGS_FORMAT = 3;
const MAX_BASES = 200;
const MAX_RECEIPT_BYTES = 32 * 1024;

/** A state that history lacked when it was read. */
export interface Unwritten extends Checkpoint {
  /** If direct edits alone had made it: the hash and the time of the last, and the entry that they followed. */
  edit?: { hash: string; time: number; parent: string | undefined };
}

/** Where each agent stood in one merged state: an entry's id, or such a state. */
export type Standings = Map<string, string | Unwritten>;

/** That an agent was shown some paths of one merged state. The empty path is everything. */
export interface Receipt {
  at: number;
  baseName: string;
  paths: Path[];
}

function folderOf({ runFolder }: Project): string {
  return join(runFolder, 'reads');
}

function baseFile(project: Project, baseName: string): string {
  return join(folderOf(project), baseName.startsWith('brief_') ? 'briefs' : 'versions', baseName);
}

/** The name under which the state of an agent's last brief is noted, as a base is. */
export function briefBase(agent: string): string {
  return `brief_${digest(agent)}`;
}

function receiptFile(project: Project, agent: string): string {
  return join(folderOf(project), `${agent}.log`);
}

function withStates<From, To>(
  standings: Map<string, string | From>,
  convert: (state: From, agent: string) => To,
): Map<string, string | To> {
  return new Map(
    [...standings].map(([agent, one]) => [agent, typeof one === 'string' ? one : convert(one, agent)]),
  );
}

export function noteBase(project: Project, baseName: string, standings: Standings, mode: number): void {
  const path = baseFile(project, baseName);
  quietly(() => {
    if (!statOf(project.runFolder)) return;
    const data = serialize([
      STANDINGS_FORMAT,
      withStates(standings, (state) => encodeCheckpoint({ ...state, file: undefined })),
      new Map([...standings].flatMap(([agent, one]) => (typeof one === 'string' ? [] : [[agent, one.edit]]))),
    ]);
    if (cachedBytes(path)?.equals(data)) return;
    overwrite(path, data, mode);
    if (!baseName.startsWith('brief_')) keepNewest(dirname(path), MAX_BASES);
  });
}

/** The names of the states that were first read before some time, newest first. */
export function basesRead(project: Project, before: number): string[] {
  const times = namesIn(baseFile(project, '')).map(
    (baseName) => [baseName, micros(statOf(baseFile(project, baseName))?.mtimeMs ?? 0)] as const,
  );
  return times
    .filter(([, at]) => at <= before)
    .sort((a, b) => b[1] - a[1])
    .map(([baseName]) => baseName);
}

export function standingsOf(project: Project, baseName: string): Standings | undefined {
  if (!/^\w+$/.test(baseName)) return undefined;
  return quietly(() => {
    const [format, stored, edits] = deserialize(readFileSync(baseFile(project, baseName)));
    // Format 1 has each state as the objects that history's encoder takes.
    const encoded = format === 1 ? withStates(stored, encodeCheckpoint) : stored;
    return format <= STANDINGS_FORMAT
      ? withStates(encoded, (state, agent) => ({
          ...upgraded(decodeCheckpoint(state)),
          edit: edits?.get(agent),
        }))
      : undefined;
  });
}

export function leaveReceipt(project: Project, agent: string, { at, baseName, paths }: Receipt): void {
  const line = `${JSON.stringify({ format: RECEIPT_FORMAT, at, version: baseName, paths })}\n`;
  quietly(() => {
    makeFolder(folderOf(project));
    appendBounded(receiptFile(project, agent), line, MAX_RECEIPT_BYTES);
  });
}

/** Newest first. */
export function receiptsOf(project: Project, agent: string): Receipt[] {
  const file = receiptFile(project, agent);
  const lines = [`${file}.old`, file].flatMap(
    (path) => (statOf(path) && cachedBytes(path)?.toString().split('\n')) || [],
  );
  const receipts = lines.map((line) => quietly(() => JSON.parse(line)));
  // A line with no paths withdraws the read of the same moment.
  const byRead = new Map<string, Receipt>();
  for (const { at, version, paths } of receipts.filter(
    (one) => one?.format === RECEIPT_FORMAT && Array.isArray(one.paths),
  ))
    byRead.set(`${at} ${version}`, {
      at,
      baseName: version,
      paths: paths.length ? [...(byRead.get(`${at} ${version}`)?.paths ?? []), ...paths] : [],
    });
  return [...byRead.values()].reverse();
}

/** Takes back the agent's last read that still shows something. */
export function withdrawReceipt(project: Project, agent: string): void {
  const last = isSafeName(agent) && receiptsOf(project, agent).find(({ paths }) => paths.length > 0);
  if (last) leaveReceipt(project, agent, { ...last, paths: [] });
}
