import { chmodSync, constants, linkSync, openSync, readlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { errorCode, HermesError } from '../model/errors.js';
import type { Lock } from './lock.js';
import { makeFolder, remove, syncFolder } from './plain.js';
import { closing, isMissing } from './read.js';
import { leaveFence, leaveNote, readNote, TempList } from './temps.js';

export interface FileWrite {
  path: string;
  data: string | Uint8Array;
  /** By default a file keeps its mode. */
  mode?: number;
}

// write-file-atomic does not notice a short write, and would rename half a file into place.
// So it gets no data, and we fill its temp file with a call that does notice.
const NO_DATA = null as unknown as string;

/** Not created anew if it was revoked: that would bring the write back to life. */
function openTemp(temp: string): number {
  try {
    return openSync(temp, constants.O_WRONLY);
  } catch (error) {
    if (errorCode(error) !== 'EACCES') throw error;
    // It is to be read-only. The library gives it that mode again before the rename.
    chmodSync(temp, 0o600);
    return openSync(temp, constants.O_WRONLY);
  }
}

function fill(temp: string, { data }: FileWrite): void {
  closing(openTemp(temp), (fd) => writeFileSync(fd, data));
}

function notWritten(path: string, error: unknown): unknown {
  if (error instanceof HermesError) return error;
  const message = `could not write ${path}: ${(error as Error).message}`;
  const hint = 'the file is as it was; mend the cause and try again';
  return Object.assign(new HermesError('io', message, hint), { cause: error });
}

function syncFolders(folders: Iterable<string>, what: string): void {
  try {
    for (const folder of folders) syncFolder(folder);
  } catch (error) {
    const message = `the write to ${what} was applied, but its folder could not be synced: ${(error as Error).message}`;
    throw Object.assign(new HermesError('io', message, 'do not repeat it; a power cut could still undo it'), {
      cause: error,
    });
  }
}

/** Temp file, fsync and rename. `prepare` fills the temp file, and may call the write off by throwing. */
function replaceOne({ path, mode }: FileWrite, durable: boolean, prepare: (temp: string) => void): void {
  writeFileAtomic.sync(path, NO_DATA, { mode, fsync: durable, tmpfileCreated: prepare });
}

/** Replaces each file whole, then syncs each of their folders once. */
export function replaceFiles(lock: Lock, writes: FileWrite[], { durable = true } = {}): void {
  const folders = new Set<string>();
  const temps = new TempList(lock.presence.path);
  const replace = (write: FileWrite): void => {
    try {
      for (const folder of [...makeFolder(dirname(write.path)), dirname(write.path)]) folders.add(folder);
      temps.expect(write.path);
      replaceOne(write, durable, (temp) => {
        temps.add(temp);
        fill(temp, write);
      });
    } catch (error) {
      throw notWritten(write.path, error);
    }
  };
  try {
    writes.forEach(replace);
  } finally {
    temps.end();
  }
  if (durable) syncFolders(folders, writes.at(-1)?.path ?? '');
}

/** Each throws to refuse the write. */
export interface Checks {
  leases(): Promise<void>;
  /** As late as can be, since a writer that takes no lock may change the file at any time. */
  content(): void;
  /** Files that must be on disk before this one is, and what to call once they are. A lease stops them too. */
  first?: { writes: FileWrite[]; done(): unknown };
}

/** Replaces one file, unless a lease on it comes in before the rename. See `revokeWrites`. */
export async function replaceFenced(lock: Lock, write: FileWrite, checks: Checks): Promise<void> {
  const folders = [...makeFolder(dirname(write.path)), dirname(write.path)];
  let first = checks.first;
  for (let written = false; !written; ) {
    const intent = leaveNote(lock.presence.path, 'intent', write.path);
    const notes = [intent];
    const temps = new TempList(lock.presence.path);
    const stage = (temp: string, one: FileWrite): void => {
      notes.push(leaveFence(lock.presence.path, temp, write.path));
      fill(temp, one);
      // Throws ENOENT if the intent is gone, as the rename does if the temp file is.
      readlinkSync(intent);
      checks.content();
    };
    try {
      await checks.leases();
      replaceOne(write, true, (temp) => {
        // The file is staged before anything else is written, so that a full disk changes nothing.
        stage(temp, write);
        if (!first) return;
        const made = first.writes.flatMap(({ path }) => [...makeFolder(dirname(path)), dirname(path)]);
        for (const one of first.writes) {
          temps.expect(one.path);
          replaceOne(one, true, (staged) => stage(staged, one));
        }
        first.done();
        first = undefined;
        syncFolders(new Set(made), write.path);
        checks.content();
      });
      written = true;
    } catch (error) {
      // After a revocation, the next round's check says whether the write may still go on.
      if (!isMissing(error) || readNote(intent) !== undefined) throw notWritten(write.path, error);
    } finally {
      notes.forEach(remove);
      temps.end();
    }
  }
  syncFolders(folders, write.path);
}

/** Makes a file that appears whole, unless it exists by then: a link, unlike a rename, replaces nothing. */
export function createFile(lock: Lock, write: FileWrite): boolean {
  const staged = `${write.path}.${process.pid}`;
  const temps = new TempList(lock.presence.path);
  try {
    temps.add(staged);
    replaceFiles(lock, [{ ...write, path: staged }]);
    linkSync(staged, write.path);
    syncFolders([dirname(write.path)], write.path);
    return true;
  } catch (error) {
    if (errorCode(error) === 'EEXIST') return false;
    throw notWritten(write.path, error);
  } finally {
    remove(staged);
    temps.end();
  }
}
