// The high-water mark is the highest stamp in this checkout. With it, a write can tell that the present
// time beats every stamp, without reading other agents. It is the name of an empty file, so raising it takes no lock.

import { join } from 'node:path';
import { micros } from '../fs/clock.js';
import { mark, remove } from '../fs/plain.js';
import { namesIn, statOf } from '../fs/read.js';
import { indexSignature } from '../git/repository.js';
import { digest } from '../model/fingerprint.js';
import type { Project } from '../project/project.js';

function markFolder({ runFolder }: Project): string {
  return join(runFolder, 'clock');
}

/** Names the state of the checkout. Once git has touched it, stamps of any height may have come in. */
export function checkoutId(project: Project): string {
  return digest(indexSignature(project.repository));
}

export function raiseMark(project: Project, maxStamp: number, checkout: string): void {
  const folder = markFolder(project);
  const marks = namesIn(folder);
  const name = `${Math.max(maxStamp, ...marks.map((old) => Number.parseInt(old, 10) || 0))}-${checkout}`;
  if (!marks.includes(name)) mark(join(folder, name));
  for (const old of marks) if (old !== name) remove(join(folder, old));
}

/** Whether the mark was raised by someone who had scanned this state of the checkout. */
export function coversCheckout(project: Project, checkout: string): boolean {
  return namesIn(markFolder(project)).some((name) => name.endsWith(checkout));
}

/** Whether nothing that the mark covers can have a stamp of `at` or later. */
export function beatsMark(project: Project, at: number): boolean {
  const marks = namesIn(markFolder(project));
  // A folder modified in the future means that the clock has stepped back.
  const steppedBack = micros(statOf(markFolder(project))?.mtimeMs ?? 0) > at;
  return !steppedBack && marks.length > 0 && marks.every((name) => Number.parseInt(name, 10) < at);
}
