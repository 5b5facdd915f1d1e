// Each temp file is noted by a symlink beside its writer's presence. A temp file's name
// (`name.<digits>`) could as well be a user's `backup.20260101`, so only noted ones are removed.
import { readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { remove } from './plain.js';
import { isPresent } from './presence.js';
import { namesIn, nonce, unlessMissing } from './read.js';

/** A `fenced` temp file may be taken away by whoever leases its target. */
export function noteTemp(presence: string, temp: string, fenced: boolean): string {
  const note = `${presence}.${nonce()}.${fenced ? 'fenced' : 'temp'}`;
  symlinkSync(temp, note);
  return note;
}

function notedTemp(note: string): string | undefined {
  const temp = unlessMissing(() => readlinkSync(note));
  return temp && /\.\d+$/.test(temp) ? temp : undefined;
}

/** Removes what dead writers left behind. */
export function sweep(folder: string): void {
  for (const name of namesIn(folder)) {
    const [owner = '', kind] = name.split('.');
    if (isPresent(join(folder, owner), true) || kind === undefined) continue;
    const temp = kind === 'lock' ? undefined : notedTemp(join(folder, name));
    if (temp) remove(temp);
    remove(join(folder, name));
  }
}

/**
 * Makes the rename fail for every write in flight to a path that `affects` accepts. A writer notes
 * its temp file, then checks the leases, then renames; a new holder records its lease, then calls
 * this. So either the writer sees the lease, or the holder sees the temp file. Nobody waits.
 */
export function revokeWrites(folder: string, affects: (target: string) => boolean): void {
  for (const name of namesIn(folder)) {
    const temp = name.endsWith('.fenced') ? notedTemp(join(folder, name)) : undefined;
    if (temp && affects(temp.replace(/\.\d+$/, ''))) remove(temp);
  }
}
