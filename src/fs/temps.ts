// Each temp file is noted beside its writer's presence. A temp file's name
// (`name.<digits>`) could as well be a user's `backup.20260101`, so only what a note points to is removed.
import { lstatSync, readlinkSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { nonce } from './nonce.js';
import { append, remove } from './plain.js';
import { isPresent, removeIfFree } from './presence.js';
import { namesIn, statOf, textOf, unlessMissing } from './read.js';

/** Notes a batch of temp files in one file. An inode for each would slow a first merge down. */
export class TempList {
  private readonly path: string;
  private used = false;

  constructor(presence: string) {
    this.path = `${presence}.${nonce()}.temps`;
  }

  add(temp: string): void {
    this.used = true;
    append(this.path, `${temp}\0`);
  }

  /** Before the temp file of `target` is made, when all but the digits of its name are known. */
  expect(target: string): void {
    this.add(`${target}.`);
  }

  end(): void {
    if (this.used) remove(this.path);
  }
}

/** `intent`: a file about to be replaced. `fenced`: the temp file of such a write. Both are symlinks. */
type NoteKind = 'intent' | 'fenced';

export function leaveNote(presence: string, kind: NoteKind, path: string): string {
  const note = `${presence}.${nonce()}.${kind}`;
  symlinkSync(path, note);
  return note;
}

/** No real path has this in it. */
const BETWEEN = '//';

/** Notes a temp file that must not be renamed once there is a new lease on `target`. */
export function leaveFence(presence: string, temp: string, target: string): string {
  return leaveNote(presence, 'fenced', `${temp}${BETWEEN}${target}`);
}

export function readNote(note: string): string | undefined {
  return unlessMissing(() => readlinkSync(note));
}

/** How long after the note of its target a temp file may have been made, in milliseconds. */
const MAKING = 1000;

/** A writer that died between making a temp file and noting it left it empty, and as old as `note`. */
function unnoted(stem: string, note: string): string[] {
  const start = basename(stem);
  const alike = namesIn(dirname(stem))
    .filter((name) => name.startsWith(start) && /^\d+$/.test(name.slice(start.length)))
    .map((name) => join(dirname(stem), name));
  // After the listing: the target's next writer sweeps this note before it makes a temp file of its own.
  const noted = unlessMissing(() => lstatSync(note).mtimeMs) ?? Number.POSITIVE_INFINITY;
  return alike.filter((path) => {
    const stats = statOf(path);
    return stats?.isFile() && stats.size === 0 && stats.mtimeMs >= noted && stats.mtimeMs < noted + MAKING;
  });
}

/** `fenced`: whether the note's owner has noted the temp file of its intent. */
function tempsIn(note: string, fenced: boolean): string[] {
  if (note.endsWith('.temps')) {
    // What follows the last NUL was cut short, and could be the name of another file.
    const noted = textOf(note)?.split('\0').slice(0, -1) ?? [];
    const last = noted.at(-1);
    return last?.endsWith('.') ? [...noted, ...unnoted(last, note)] : noted;
  }
  const path = note.endsWith(fenced ? '.fenced' : '.intent') ? readNote(note) : undefined;
  if (path === undefined) return [];
  return fenced ? path.split(BETWEEN, 1) : unnoted(`${path}.`, note);
}

/** Removes what dead writers left behind. */
export function sweep(folder: string): void {
  const names = namesIn(folder);
  for (const name of names) {
    const [owner = ''] = name.split('.');
    if (isPresent(join(folder, owner), true) || name === owner) continue;
    const fenced = names.some((other) => other.startsWith(`${owner}.`) && other.endsWith('.fenced'));
    for (const temp of tempsIn(join(folder, name), fenced)) if (/\.\d+$/.test(temp)) remove(temp);
    if (name.endsWith('.lock')) removeIfFree(join(folder, name));
    else remove(join(folder, name));
  }
}

/**
 * Stops every write in flight to a path that `affects` accepts, without waiting for it.
 *
 * A writer notes its intent, checks the leases, notes its temp file, checks that its intent still
 * stands, and renames. A new holder records its lease, removes intents, then removes temp files.
 * Wherever the writer is paused, it sees the lease, or misses its intent, or has nothing to rename.
 */
export function revokeWrites(folder: string, affects: (target: string) => boolean): void {
  for (const kind of ['intent', 'fenced']) {
    for (const name of namesIn(folder).filter((one) => one.endsWith(`.${kind}`))) {
      const path = readNote(join(folder, name));
      if (path === undefined) continue;
      if (kind === 'intent' && affects(path)) remove(join(folder, name));
      const between = path.indexOf(BETWEEN);
      if (kind === 'fenced' && affects(path.slice(between + BETWEEN.length))) remove(path.slice(0, between));
    }
  }
}
