// Entries, and the state that replaying them gives.

import { applyChanges, type Change, stampChanges } from '../model/diff.js';
import type { Note, Notes } from '../model/note.js';
import { formatPath } from '../model/path.js';
import {
  cloneStamps,
  hasStamp,
  highestStamp,
  ownStamps,
  putStamps,
  type Source,
  type Stamp,
  type Stamps,
} from '../model/stamp.js';
import { clone, type Fields, type Path } from '../model/value.js';
import type { Candidate } from '../union/ranking.js';
import { differsNow, upgraded } from './upgrade.js';

/** Which version of an agent's file something is about. */
export interface VersionInfo {
  /** Starts with `at`, so that an id tells where in history to look. */
  id: string;
  at: number;
  source: Source;
  /** The content hash, or null once the file is removed. */
  hash: string | null;
  /** The mtime or commit time. `at` is later where the entry had to follow another. */
  observedAt: number;
  /** The commit that held this version, else the one that was checked out. */
  git?: string;
  /** The `_base` that the file names. */
  base?: string;
  /** For a command, whose entry is written first: a hash of the signature of the file that it is about to replace. */
  over?: string;
}

/** What replaying an agent's history up to some point yields. */
export interface Checkpoint {
  /** The agent's contribution to the merged state. */
  value: Fields;
  stamps: Stamps;
  notes?: Notes;
  /** What its file holds, where that is something else, as after it saved the merged state. */
  file?: Fields;
}

/** One line of history: one command, or one version of an agent's file. */
export interface Entry extends VersionInfo {
  /** Set if it was stored in an earlier format. */
  format?: 1 | 2;
  parent?: string;
  /** The other heads that this entry takes in. */
  joins?: string[];
  /** The length of the text, if this direct edit lost something and so may be half written. */
  length?: number;
  /** Set if a stash holds the version that git replaced here. */
  stashed?: true;
  /** Set if the version names a new base that was not known here. Another clone may know it, and record the version better. */
  guessed?: true;
  /** What changed in the contribution. */
  changes: Change[];
  /** What changed in the file. Left out if the file then holds just the contribution. */
  file?: Change[];
  /** Fields whose stamp is not simply the entry's time and source. */
  stamps?: [Path, Stamps][];
  /** The same for plain lists, whose items keep their stamps. */
  touched?: [Path, Stamp][];
  /** The paths whose notes end, and the notes that begin. */
  cleared?: Path[];
  notes?: Note[];
  checkpoint?: Checkpoint;
  /** With a checkpoint: how many segments began before it. Any more have come from another clone. */
  segments?: number;
}

export interface Snapshot extends VersionInfo, Checkpoint {
  /** The highest stamp ever given, which a fast clock may have put in the future. */
  maxStamp: number;
  /** After an entry of an earlier format: the state as that format has it, if it differs. */
  former?: Checkpoint;
}

export function fileOf(state: Checkpoint | undefined): Fields {
  return state?.file ?? state?.value ?? new Map();
}

export function parentsOf({ parent, joins = [] }: Entry): string[] {
  return parent === undefined ? joins : [parent, ...joins];
}

/** Whether an entry gives any field or list such a stamp. */
export function givesStamp({ stamps = [], touched = [] }: Entry, test: (stamp: Stamp) => boolean): boolean {
  return touched.some(([, stamp]) => test(stamp)) || stamps.some(([, tree]) => hasStamp(tree, test));
}

export function timeOfId(id: string): number {
  return Number.parseInt(id, 10);
}

/** Whether an entry only brings back what was recorded before. */
export function isReturn({ source }: { source: Source }): boolean {
  return source === 'checkout' || source === 'restored';
}

/** Whether an entry is a command that brings back a whole state, stamps and all. */
export function isUndo({ source, stamps = [] }: Entry): boolean {
  return source === 'write' && stamps.some(([path]) => path.length === 0);
}

function notesAfter(old: Notes | undefined, { cleared = [], notes = [] }: Entry): Notes | undefined {
  if (cleared.length + notes.length === 0) return old;
  const next = new Map(old);
  for (const path of cleared) next.delete(formatPath(path));
  for (const note of notes) next.set(formatPath(note.path), note);
  return next.size ? next : undefined;
}

export type Contents = Pick<Checkpoint, 'value' | 'file'>;

function step(parent: Snapshot | undefined, entry: Entry, { value, file }: Contents, old?: Stamps): Snapshot {
  const { id, at, source, hash, observedAt, git, base, over } = entry;
  const stamp: Stamp = { at, source };
  const stamps = old ?? { stamp };
  stampChanges(stamps, entry.changes, stamp);
  let maxStamp = Math.max(parent?.maxStamp ?? 0, at);
  for (const [path, special] of entry.stamps ?? []) {
    putStamps(stamps, path, special);
    maxStamp = Math.max(maxStamp, highestStamp(special));
  }
  for (const [path, stamp] of entry.touched ?? []) {
    ownStamps(stamps, path).touched = stamp;
    maxStamp = Math.max(maxStamp, stamp.at);
  }
  const notes = notesAfter(parent?.notes, entry);
  return { id, at, source, hash, observedAt, git, base, over, value, file, stamps, notes, maxStamp };
}

/** The snapshot after an entry whose contents are at hand. `parent` is left as it is. */
export function successor(parent: Snapshot | undefined, entry: Entry, contents: Contents): Snapshot {
  return step(parent, entry, contents, parent && cloneStamps(parent.stamps));
}

export function cloneSnapshot(snapshot: Snapshot): Snapshot {
  const copy = ({ value, file, stamps, notes }: Checkpoint): Checkpoint => {
    return { value: clone(value), file: file && clone(file), stamps: cloneStamps(stamps), notes };
  };
  return { ...snapshot, ...copy(snapshot), former: snapshot.former && copy(snapshot.former) };
}

/** Replays one entry. It uses `parent` up, so that a replay costs its changes and no more. */
export function advance(parent: Snapshot | undefined, entry: Entry): Snapshot {
  const old = entry.format && parent?.former ? { ...parent, ...parent.former } : parent;
  const value = old?.value ?? new Map();
  const file = entry.file && (old?.file ?? clone(value));
  if (file) applyChanges(file, entry.file as Change[]);
  applyChanges(value, entry.changes);
  const next = step(old, entry, { value, file }, old?.stamps);
  const stamps = entry.stamps?.map(([, one]) => one) ?? [];
  return entry.format && (parent?.former || differsNow(stamps, next.notes)) ? upgraded(next) : next;
}

/** Replays a chain that starts at a checkpoint or at the very first entry. */
export function replay([first, ...rest]: [Entry, ...Entry[]]): Snapshot {
  const { id, at, source, hash, observedAt, git, base, over, checkpoint } = first;
  if (!checkpoint) return rest.reduce(advance, advance(undefined, first));
  const maxStamp = Math.max(at, highestStamp(checkpoint.stamps));
  const start = cloneSnapshot({ id, at, source, hash, observedAt, git, base, over, maxStamp, ...checkpoint });
  return rest.reduce(advance, first.format ? upgraded(start) : start);
}

export function candidateOf(agent: string, { value, stamps, notes }: Checkpoint): Candidate {
  return { agent, value, stamps, notes };
}
