// Small results that would take a tenth or more of a short command to work out again.

import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import type { FileWrite } from '../fs/atomic.js';
import { overwrite } from '../fs/plain.js';
import { cachedBytes, startOfFile, statOf } from '../fs/read.js';
import { digest } from '../model/fingerprint.js';
import { LastFew } from '../model/reuse.js';
import { Calendar, type Week } from '../model/weeks.js';
import type { Config } from './config.js';

/** Raise it when `Config`, its defaults or `Week` change. */
const MEMO_FORMAT = 2;

export function cacheFile(root: string, name: string): string {
  return join(root, '.hermes/run/cache', name);
}

const CHECKSUM_LENGTH = 16;

/** The parts that this process has read or written, which it need not read again while their checksums stand. */
const parts = new LastFew<string, { checksum: string; data: unknown }>(24);

/** `data` must not be changed afterwards, except to add what stays true. `stored` is its form on disk. */
export function cachePart(root: string, name: string, data: unknown, mode: number, stored = data): FileWrite {
  const [path, body] = [cacheFile(root, name), serialize(stored)];
  const checksum = digest(body);
  parts.set(path, { checksum, data });
  return { path, data: Buffer.concat([Buffer.from(checksum), body]), mode };
}

/** Undefined if it is missing or damaged. `revive` turns its form on disk back, in place. */
export function readCachePart<T>(root: string, name: string, revive?: (stored: T) => void): T | undefined {
  const path = cacheFile(root, name);
  const known = parts.get(path);
  if (known && known.checksum === startOfFile(path, CHECKSUM_LENGTH)) return known.data as T;
  const bytes = cachedBytes(path);
  const [checksum, body] = [bytes?.toString('latin1', 0, CHECKSUM_LENGTH), bytes?.subarray(CHECKSUM_LENGTH)];
  if (!body || checksum !== digest(body)) return undefined;
  try {
    const data = deserialize(body);
    revive?.(data);
    parts.set(path, { checksum, data });
    return data;
  } catch {
    // A newer Node wrote it.
    return undefined;
  }
}

/** The checksum covers the input too, so a memo that is stale fails as one that is damaged does. */
function seal(input: string, json: string): string {
  return `${digest(`${MEMO_FORMAT}\n${json}\n${input}`)}\n${json}`;
}

function recall<T>(root: string, name: string, input: string): T | undefined {
  const memo = cachedBytes(cacheFile(root, name))?.toString() ?? '';
  const json = memo.slice(memo.indexOf('\n') + 1);
  return memo === seal(input, json) ? JSON.parse(json) : undefined;
}

export function recallConfig(root: string, configText: string): Config | undefined {
  return recall(root, 'config', configText);
}

/** Nothing, if the memo is there already or would hold a password. */
export function configMemo(root: string, configText: string, config: Config, mode: number): FileWrite[] {
  if (config.redis.url || recallConfig(root, configText)) return [];
  return [{ path: cacheFile(root, 'config'), data: seal(configText, JSON.stringify(config)), mode }];
}

/** A calendar that needs no zone data for weeks that an earlier write worked out, and the memo of new ones. */
export function recallCalendar(root: string, zone: string): [Calendar, memo: () => FileWrite[]] {
  const input = `${zone} ${process.versions.tz}`;
  const known = new Map(recall<[number, Week][]>(root, 'weeks', input));
  const { size } = known;
  const memo = (): FileWrite[] =>
    known.size === size
      ? []
      : [
          {
            path: cacheFile(root, 'weeks'),
            data: seal(input, JSON.stringify([...known].slice(-4))),
            mode: 0o600,
          },
        ];
  return [new Calendar(zone, known), memo];
}

/** Writes a part of the cache with no lock. A reader who sees half of it takes it for damaged. */
export function rememberPart(root: string, name: string, data: unknown): void {
  try {
    const part = cachePart(root, name, data, 0o600);
    if (statOf(join(root, '.hermes/run/.gitignore'))) overwrite(part.path, part.data, 0o600);
  } catch {
    // The next run works it out again.
  }
}
