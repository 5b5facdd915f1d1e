// A presence is a small file that its process keeps locked. The kernel drops the lock when the
// process dies, so "is it still there?" needs no pid, no clock and no heartbeat.
import { closeSync, fstatSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { flock } from './flock.js';
import { nonce } from './nonce.js';
import { makeFolder, remove } from './plain.js';
import { namesIn, reading, textOf } from './read.js';

export interface Presence {
  path: string;
  fd: number;
  end(): void;
}

export function announce(folder: string, prefix: string, note: string): Presence {
  makeFolder(folder);
  for (;;) {
    const path = join(folder, `${prefix}-${nonce()}`);
    const fd = openSync(path, 'wx');
    const end = (): void => {
      remove(path);
      closeSync(fd);
    };
    try {
      // A sweep may have found the file between its creation and our lock, and taken it for dead.
      if (flock(fd, 'exclusive') && fstatSync(fd).nlink > 0) {
        writeFileSync(fd, note);
        return { path, fd, end };
      }
    } catch (error) {
      end();
      throw error;
    }
    end();
  }
}

function isFree(path: string, mode: 'shared' | 'exclusive', removing: boolean): boolean {
  const free = reading(path, (fd) => {
    const locked = flock(fd, mode);
    if (locked && removing) remove(path);
    return locked;
  });
  return free ?? true;
}

/** With `sweep`, a dead presence is removed. */
export function isPresent(path: string, sweep = false): boolean {
  return !isFree(path, 'shared', sweep);
}

/** Removes a lock file of our own unless it is held. Whoever locks one checks that it still has its name. */
export function removeIfFree(path: string): boolean {
  return isFree(path, 'exclusive', true);
}

/** The notes of those who are present under a prefix. */
export function notesOf(folder: string, prefix: string): string[] {
  return namesIn(folder)
    .filter((name) => name.startsWith(`${prefix}-`) && !name.includes('.') && isPresent(join(folder, name)))
    .map((name) => textOf(join(folder, name)) ?? '');
}
