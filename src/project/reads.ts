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
import { digest } from '../model/fingerprint.js';
import type { Path } from '../model/value.js';
import { prepareRun } from './locks.js';
import type { Project } from './project.js';

const RECEIPT_FORMAT = 1;
const STANDINGS_FORMAT = 2;
const MAX_VERSIONS = 200;
const MAX_RECEIPT_BYTES = 32 * 1024;

/** Where each agent stood in one version of the merged state: an entry's id, or a state that history lacked. */
export type Standings = Map<string, string | Checkpoint>;

/** That an agent was shown some paths of one version. The empty path is everything. */
export interface Receipt {
  at: number;
  version: string;
  paths: Path[];
}

function folderOf({ runFolder }: Project): string {
  return join(runFolder, 'reads');
}

function versionFile(project: Project, version: string): string {
  return join(folderOf(project), version.startsWith('brief_') ? 'briefs' : 'versions', version);
}

/** The name under which the state of an agent's last brief is noted, as a version is. */
export function briefVersion(agent: string): string {
  return `brief_${digest(agent)}`;
}

function receiptFile(project: Project, agent: string): string {
  return join(folderOf(project), `${agent}.log`);
}

function quietly<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

function withStates<From, To>(
  standings: Map<string, string | From>,
  convert: (state: From) => To,
): Map<string, string | To> {
  return new Map([...standings].map(([agent, one]) => [agent, typeof one === 'string' ? one : convert(one)]));
}

export function noteVersion(project: Project, version: string, standings: Standings, mode: number): void {
  const path = versionFile(project, version);
  quietly(() => {
    if (!statOf(project.runFolder)) return;
    const data = serialize([STANDINGS_FORMAT, withStates(standings, encodeCheckpoint)]);
    if (cachedBytes(path)?.equals(data)) return;
    overwrite(path, data, mode);
    if (!version.startsWith('brief_')) keepNewest(dirname(path), MAX_VERSIONS);
  });
}

/** The versions that were first read before some time, newest first. */
export function versionsRead(project: Project, before: number): string[] {
  const times = namesIn(versionFile(project, '')).map(
    (version) => [version, micros(statOf(versionFile(project, version))?.mtimeMs ?? 0)] as const,
  );
  return times
    .filter(([, at]) => at <= before)
    .sort((a, b) => b[1] - a[1])
    .map(([version]) => version);
}

export function standingsOf(project: Project, version: string): Standings | undefined {
  if (!/^\w+$/.test(version)) return undefined;
  return quietly(() => {
    const [format, stored] = deserialize(readFileSync(versionFile(project, version)));
    // Format 1 has each state as the objects that history's encoder takes.
    const encoded = format === 1 ? withStates(stored, encodeCheckpoint) : stored;
    return format <= STANDINGS_FORMAT ? withStates(encoded, decodeCheckpoint) : undefined;
  });
}

export function leaveReceipt(project: Project, agent: string, receipt: Receipt): void {
  const line = `${JSON.stringify({ format: RECEIPT_FORMAT, ...receipt })}\n`;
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
  return receipts
    .filter((receipt) => receipt?.format === RECEIPT_FORMAT && Array.isArray(receipt.paths))
    .reverse();
}

/** Makes `run/` if need be, for a reader who has named itself. */
export function prepareReads(project: Project): void {
  quietly(() => prepareRun(project));
}
