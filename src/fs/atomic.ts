import { chmodSync, closeSync, constants, linkSync, openSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { errorCode, HermesError } from '../core/errors.js';
import type { Lock } from './lock.js';
import { makeFolder, remove, syncFolder } from './plain.js';
import { isMissing } from './read.js';
import { noteTemp } from './temps.js';

export interface FileWrite {
  path: string;
  data: string | Uint8Array;
  /** By default a file keeps its mode. */
  mode?: number;
}

// write-file-atomic does not notice a short write, and would rename half a file into place.
// So it gets no data, and we fill its temp file with a call that does notice.
const NO_DATA = null as unknown as string;

function fill(temp: string, { data, mode }: FileWrite): void {
  if (mode === undefined || !(mode & 0o200)) {
    try {
      closeSync(openSync(temp, constants.O_WRONLY));
    } catch (error) {
      if (errorCode(error) !== 'EACCES') throw error;
      chmodSync(temp, 0o600);
    }
  }
  // Not created anew if it was revoked: that would bring the write back to life.
  const fd = openSync(temp, constants.O_WRONLY);
  try {
    writeFileSync(fd, data);
  } finally {
    closeSync(fd);
  }
}

function notWritten(path: string, error: unknown): unknown {
  if (error instanceof HermesError) return error;
  return new HermesError(
    'io',
    `could not write ${path}: ${(error as Error).message}`,
    'the file is as it was; mend the cause and try again',
  );
}

function syncFolders(folders: Iterable<string>, what: string): void {
  try {
    for (const folder of folders) syncFolder(folder);
  } catch (error) {
    throw new HermesError(
      'io',
      `the write to ${what} was applied, but its folder could not be synced: ${(error as Error).message}`,
      'do not repeat it; a power cut could still undo it',
    );
  }
}

/** Temp file, fsync and rename for each file; then one fsync for each folder. */
export function replaceFiles(lock: Lock, writes: FileWrite[], { durable = true } = {}): void {
  const folders = new Set<string>();
  for (const write of writes) {
    let note: string | undefined;
    try {
      for (const parent of makeFolder(dirname(write.path))) folders.add(parent);
      const tmpfileCreated = (temp: string): void => {
        note = noteTemp(lock.presence.path, temp, false);
        fill(temp, write);
      };
      writeFileAtomic.sync(write.path, NO_DATA, { mode: write.mode, fsync: durable, tmpfileCreated });
      folders.add(dirname(write.path));
    } catch (error) {
      throw notWritten(write.path, error);
    } finally {
      if (note) remove(note);
    }
  }
  if (durable) syncFolders(folders, writes.at(-1)?.path ?? '');
}

/** Replaces one file if `check` agrees once the temp file stands. See `revokeWrites`. */
export async function replaceFenced(lock: Lock, write: FileWrite, check: () => Promise<void>): Promise<void> {
  const folders = new Set([...makeFolder(dirname(write.path)), dirname(write.path)]);
  for (let written = false; !written; ) {
    let note: string | undefined;
    const tmpfileCreated = async (temp: string): Promise<void> => {
      note = noteTemp(lock.presence.path, temp, true);
      fill(temp, write);
      await check();
    };
    try {
      await writeFileAtomic(write.path, NO_DATA, { mode: write.mode, tmpfileCreated });
      written = true;
    } catch (error) {
      // The temp file was revoked. The next round's check says whether the write still may go on.
      if (!(note && isMissing(error))) throw notWritten(write.path, error);
    } finally {
      if (note) remove(note);
    }
  }
  syncFolders(folders, write.path);
}

/** Makes a file that appears whole, unless it exists by then: a link, unlike a rename, replaces nothing. */
export function createFile(lock: Lock, write: FileWrite): boolean {
  const staged = `${write.path}.${process.pid}`;
  const note = noteTemp(lock.presence.path, staged, false);
  try {
    replaceFiles(lock, [{ ...write, path: staged }]);
    linkSync(staged, write.path);
    syncFolders([dirname(write.path)], write.path);
    return true;
  } catch (error) {
    if (errorCode(error) === 'EEXIST') return false;
    throw notWritten(write.path, error);
  } finally {
    remove(staged);
    remove(note);
  }
}
