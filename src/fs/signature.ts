// How to tell, without reading a file, that it has not changed.

import type { Stats } from 'node:fs';
import { digest } from '../model/fingerprint.js';

/** Changes with any edit, even one that keeps size and mtime: nobody can set a ctime. */
export function signatureOf(stats: Stats | undefined): string {
  return stats ? `${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}` : 'none';
}

/** Whether two looks at a file have the same `signatureOf`, told without making either. */
export function isSameFile(a: Stats | undefined, b: Stats | undefined): boolean {
  return a?.ino === b?.ino && a?.ctimeMs === b?.ctimeMs && a?.mtimeMs === b?.mtimeMs && a?.size === b?.size;
}

/**
 * A signature to remember. There is none while the file is so fresh that a second edit could fall
 * in the same tick of the file system's clock. `lookedAt` is from before the file was read.
 */
export function settledSignature(stats: Stats | undefined, lookedAt: number): string | undefined {
  const tick = stats && stats.ctimeMs % 1000 === 0 ? 2000 : 20;
  return stats && lookedAt / 1000 - stats.ctimeMs < tick ? undefined : signatureOf(stats);
}

/** Names a file as it is now, for the entry of a command that is about to replace it. */
export function markOf(stats: Stats | undefined): string {
  return digest(signatureOf(stats)).slice(0, 8);
}
