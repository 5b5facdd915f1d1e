// Writes that need no lock: folders, modes, markers, and files that are made once.

import {
  appendFileSync,
  fsyncSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
  unlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { errorCode } from '../model/errors.js';
import { closing, namesIn, statOf, unlessMissing } from './read.js';

export function syncFolder(folder: string): void {
  closing(openSync(folder, 'r'), fsyncSync);
}

/** Makes a folder and its parents. Gives the folders that must be synced for them to last. */
export function makeFolder(folder: string): string[] {
  if (statOf(folder)?.isDirectory()) return [];
  // One at a time, since a recursive `mkdirSync` reports a read-only file system as ENOENT.
  const parents = makeFolder(dirname(folder));
  try {
    mkdirSync(folder);
  } catch (error) {
    if (errorCode(error) !== 'EEXIST' || !statOf(folder)?.isDirectory()) throw error;
  }
  return [dirname(folder), ...parents];
}

/** Makes a folder that git ignores with no set-up. */
export function makeIgnoredFolder(folder: string): void {
  const ignore = join(folder, '.gitignore');
  if (statOf(ignore)?.size) return;
  makeFolder(folder).forEach(syncFolder);
  writeFileSync(ignore, '*\n');
}

export function remove(path: string): void {
  unlessMissing(() => unlinkSync(path));
}

export { appendFileSync as append, chmodSync as setMode, mkdtempSync as makeTempFolder } from 'node:fs';

export function touch(path: string): void {
  utimesSync(path, new Date(), new Date());
}

/** An empty file whose name or mtime is the message. */
export function mark(path: string): void {
  makeFolder(dirname(path));
  writeFileSync(path, '');
}

/** Appends to a log that, with its one predecessor, never takes much more than twice `limit`. */
export function appendBounded(path: string, line: string, limit: number): void {
  appendFileSync(path, line);
  if (statSync(path).size > limit) renameSync(path, `${path}.old`);
}

/** For a note that its reader checks: a reader may see it half written. */
export function overwrite(path: string, data: string | Uint8Array, mode: number): void {
  makeFolder(dirname(path));
  remove(path);
  writeFileSync(path, data, { mode });
}

/** Once a folder has a quarter more than `count` files, removes all but the newest `count`. */
export function keepNewest(folder: string, count: number): void {
  const paths = namesIn(folder).map((name) => join(folder, name));
  if (paths.length <= count * 1.25) return;
  const times = new Map(paths.map((path) => [path, statOf(path)?.mtimeMs ?? 0]));
  paths
    .sort((a, b) => (times.get(b) ?? 0) - (times.get(a) ?? 0))
    .slice(count)
    .forEach(remove);
}

/** Makes the least that git takes for a repository. */
export function makeEmptyRepository(folder: string): void {
  const head = join(folder, '.git/HEAD');
  if (statOf(head)?.size) return;
  for (const name of ['objects', 'refs']) makeFolder(join(folder, '.git', name)).forEach(syncFolder);
  writeFileSync(head, 'ref: refs/heads/main\n');
}

export function removeFolder(folder: string): void {
  rmSync(folder, { recursive: true, force: true });
}

/** False if there is such a file. */
export function createBlank(path: string, mode?: number): boolean {
  makeFolder(dirname(path)).forEach(syncFolder);
  try {
    writeFileSync(path, '', { flag: 'wx', mode });
    return true;
  } catch (error) {
    if (errorCode(error) === 'EEXIST') return false;
    throw error;
  }
}
