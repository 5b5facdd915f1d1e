// Entries, and the state that replaying them gives.

import { applyChanges, type Change, stampChanges } from '../model/diff.js';
import type { Note, Notes } from '../model/note.js';
import { formatPath } from '../model/path.js';
import {
  cloneStamps,
  highestStamp,
  ownStamps,
  putStamps,
  type Source,
  type Stamp,
  type Stamps,
} from '../model/stamp.js';
import { clone, type Fields, type Path } from '../model/value.js';
import type { Candidate } from '../union/ranking.js';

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
}

/** What replaying an agent's history up to some point yields. */
export interface Checkpoint {
  value: Fields;
  stamps: Stamps;
  notes?: Notes;
}

/** One line of history: one version of one agent's file. */
export interface Entry extends VersionInfo {
  /** Set if it was stored in format 1. */
  old?: true;
  parent?: string;
  /** The other heads that this entry takes in. */
  joins?: string[];
  /** The length of the text, if this direct edit lost something and so may be half written. */
  length?: number;
  /** Set if a stash holds the version that git replaced here. */
  stashed?: true;
  changes: Change[];
  /** Fields whose stamp is not simply the entry's time and source. */
  stamps?: [Path, Stamps][];
  /** The same for plain lists, whose items keep their stamps. */
  touched?: [Path, Stamp][];
  /** The paths whose notes end, and the notes that begin. */
  cleared?: Path[];
  notes?: Note[];
  checkpoint?: Checkpoint;
}

export interface Snapshot extends VersionInfo, Checkpoint {
  /** The highest stamp ever given, which a fast clock may have put in the future. */
  maxStamp: number;
}

export function timeOfId(id: string): number {
  return Number.parseInt(id, 10);
}

/** Whether an entry only brings back what was recorded before. */
export function isReturn({ source }: { source: Source }): boolean {
  return source === 'checkout' || source === 'restored';
}

function notesAfter(old: Notes | undefined, { cleared = [], notes = [] }: Entry): Notes | undefined {
  if (cleared.length + notes.length === 0) return old;
  const next = new Map(old);
  for (const path of cleared) next.delete(formatPath(path));
  for (const note of notes) next.set(formatPath(note.path), note);
  return next.size ? next : undefined;
}

function step(parent: Snapshot | undefined, entry: Entry, value: Fields, old?: Stamps): Snapshot {
  const { id, at, source, hash, observedAt, git, base } = entry;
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
  return { id, at, source, hash, observedAt, git, base, value, stamps, notes, maxStamp };
}

/** The snapshot after an entry whose value is at hand. `parent` is left as it is. */
export function successor(parent: Snapshot | undefined, entry: Entry, value: Fields): Snapshot {
  return step(parent, entry, value, parent && cloneStamps(parent.stamps));
}

export function cloneSnapshot(snapshot: Snapshot): Snapshot {
  return { ...snapshot, value: clone(snapshot.value), stamps: cloneStamps(snapshot.stamps) };
}

/** Replays one entry. It uses `parent` up, so that a replay costs its changes and no more. */
export function advance(parent: Snapshot | undefined, entry: Entry): Snapshot {
  const value = parent?.value ?? new Map();
  applyChanges(value, entry.changes);
  return step(parent, entry, value, parent?.stamps);
}

/** Replays a chain that starts at a checkpoint or at the very first entry. */
export function replay([first, ...rest]: [Entry, ...Entry[]]): Snapshot {
  const { id, at, source, hash, observedAt, git, base, checkpoint } = first;
  const maxStamp = checkpoint ? Math.max(at, highestStamp(checkpoint.stamps)) : at;
  const start = checkpoint
    ? cloneSnapshot({ id, at, source, hash, observedAt, git, base, maxStamp, ...checkpoint })
    : advance(undefined, first);
  return rest.reduce(advance, start);
}

export function candidateOf(agent: string, { value, stamps, notes }: Checkpoint): Candidate {
  return { agent, value, stamps, notes };
}
