// The highest stamp in this checkout, so that a write can tell without reading every agent that the
// present time beats them all. It is kept as the name of an empty file: raising it takes no lock.
import { join } from 'node:path';
import { mark, remove } from '../fs/plain.js';
import { digest, micros, namesIn, statOf } from '../fs/read.js';
import { indexSignature } from '../git/repository.js';
import type { Project } from '../project/project.js';

/** Names the state of the checkout. Once git has touched it, stamps of any height may have come in. */
export function checkoutId(project: Project): string {
  return digest(indexSignature(project.repository));
}

export function raiseClock(project: Project, maxStamp: number, checkout: string): void {
  const folder = join(project.runFolder, 'clock');
  const marks = namesIn(folder);
  const name = `${Math.max(maxStamp, ...marks.map((old) => Number.parseInt(old, 10) || 0))}-${checkout}`;
  if (!marks.includes(name)) mark(join(folder, name));
  for (const old of marks) if (old !== name) remove(join(folder, old));
}

/** Whether the mark was raised by someone who had looked at this state of the checkout. */
export function coversCheckout(project: Project, checkout: string): boolean {
  return namesIn(join(project.runFolder, 'clock')).some((name) => name.endsWith(checkout));
}

/** Whether nothing that the mark covers can have a stamp of `at` or later. */
export function beatsMark(project: Project, at: number): boolean {
  const folder = join(project.runFolder, 'clock');
  const marks = namesIn(folder);
  // A folder modified in the future means that the clock has stepped back.
  const steppedBack = micros(statOf(folder)?.mtimeMs ?? 0) > at;
  return !steppedBack && marks.length > 0 && marks.every((name) => Number.parseInt(name, 10) < at);
}
