// A presence is a small file that its process keeps locked. The kernel drops the lock when the
// process dies, so "is it still there?" needs no pid, no clock and no heartbeat.
import { closeSync, fstatSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { flock } from './flock.js';
import { nonce } from './nonce.js';
import { makeFolder, remove } from './plain.js';
import { namesIn, textOf, unlessMissing } from './read.js';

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

/** With `sweep`, a dead presence is removed. */
export function isPresent(path: string, sweep = false): boolean {
  const fd = unlessMissing(() => openSync(path, 'r'));
  if (fd === undefined) return false;
  try {
    const dead = flock(fd, 'shared');
    if (dead && sweep) remove(path);
    return !dead;
  } finally {
    closeSync(fd);
  }
}

/** Removes a lock file of our own unless it is held. Whoever locks one checks that it still has its name. */
export function removeIfFree(path: string): boolean {
  const fd = unlessMissing(() => openSync(path, 'r'));
  if (fd === undefined) return true;
  try {
    const free = flock(fd, 'exclusive');
    if (free) remove(path);
    return free;
  } finally {
    closeSync(fd);
  }
}

/** The notes of those who are present under a prefix. */
export function notesOf(folder: string, prefix: string): string[] {
  return namesIn(folder)
    .filter((name) => name.startsWith(`${prefix}-`) && !name.includes('.') && isPresent(join(folder, name)))
    .map((name) => textOf(join(folder, name)) ?? '');
}
