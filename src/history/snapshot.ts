import { applyChanges, type Change, stampChanges } from '../model/diff.js';
import {
  cloneStamps,
  highestStamp,
  putStamps,
  type Source,
  type Stamp,
  type Stamps,
} from '../model/stamp.js';
import { SECOND } from '../model/time.js';
import { clone, type Fields, isScalar, type Path, same, scalarText, type Value } from '../model/value.js';

export const REWRITE_WINDOW = 60 * SECOND;
const MAX_CUTS = 32;
const MAX_DRAFTS = 8;

/** Which version of an agent's file something is about. */
export interface VersionInfo {
  /** Starts with `at`, so that an id tells where in history to look. */
  id: string;
  at: number;
  source: Source;
  /** The content hash, or null once the file is removed. */
  hash: string | null;
  /** The mtime or commit time, which `at` may precede when the file declared its time. */
  seen: number;
  /** The commit that held this version, else the one that was checked out. */
  git?: string;
}

/** What replaying an agent's history up to some point yields. */
export interface Checkpoint {
  value: Fields;
  stamps: Stamps;
  /** The versions before recent edits that may have been rewrites in progress. */
  cuts: { id: string; at: number }[];
  /** Hashes of the versions seen since the last commit. */
  drafts: string[];
}

/** One line of history: one version of one agent's file. */
export interface Entry extends VersionInfo {
  parent?: string;
  /** The ends of other forks that this entry takes in. */
  joins?: string[];
  changes: Change[];
  /** Fields whose time is not the entry's own: copies, restored fields, fields ahead of the clock. */
  stamps?: [Path, Stamps][];
  checkpoint?: Checkpoint;
}

export interface Snapshot extends VersionInfo, Checkpoint {
  /** The highest stamp ever given, which a fast clock may have put in the future. */
  maxStamp: number;
}

export function timeOfId(id: string): number {
  return Number.parseInt(id, 10);
}

/** Whether `short` could be what a reader saw of `full` while it was still being written. */
export function isCutShort(short: Value | undefined, full: Value): boolean {
  if (short === undefined || short === null) return true;
  if (isScalar(short)) {
    // Cut inside its first key, a map reads as a word.
    const start =
      full instanceof Map ? full.keys().next().value : isScalar(full) ? scalarText(full) : undefined;
    return start?.startsWith(scalarText(short).trimEnd()) ?? false;
  }
  if (Array.isArray(short)) {
    if (!Array.isArray(full) || short.length > full.length) return false;
    const last = short.length - 1;
    return short.every((item, i) => (i < last ? same : isCutShort)(item, full[i] as Value));
  }
  if (!(full instanceof Map)) return false;
  return [...short].every(([key, child]) => full.has(key) && isCutShort(child, full.get(key) as Value));
}

export function losesSomething(change: Change): boolean {
  if (change.op === 'splice') return isCutShort(change.added, change.removed);
  if (change.op === 'set') return change.from !== undefined && isCutShort(change.to, change.from);
  return change.op === 'remove';
}

function step(base: Snapshot | undefined, entry: Entry, value: Fields, old?: Stamps): Snapshot {
  const { id, at, source, hash, seen, git } = entry;
  const stamp: Stamp = { at, source };
  const stamps = old ?? { stamp };
  stampChanges(stamps, entry.changes, stamp);
  let maxStamp = Math.max(base?.maxStamp ?? 0, at);
  for (const [path, special] of entry.stamps ?? []) {
    putStamps(stamps, path, special);
    maxStamp = Math.max(maxStamp, highestStamp(special));
  }
  const cuts = (base?.cuts ?? []).filter((cut) => seen - cut.at <= REWRITE_WINDOW);
  if (base && source !== 'write' && entry.changes.some(losesSomething)) {
    cuts.push({ id: base.id, at: seen });
  }
  const drafts = base?.hash && git !== undefined && base.git === git ? [...base.drafts, base.hash] : [];
  const recent = { cuts: cuts.slice(-MAX_CUTS), drafts: drafts.slice(-MAX_DRAFTS) };
  return { id, at, source, hash, seen, git, value, stamps, maxStamp, ...recent };
}

/** The snapshot after an entry whose value is at hand. `base` is left as it is. */
export function successor(base: Snapshot | undefined, entry: Entry, value: Fields): Snapshot {
  return step(base, entry, value, base && cloneStamps(base.stamps));
}

export function cloneSnapshot(snapshot: Snapshot): Snapshot {
  return { ...snapshot, value: clone(snapshot.value), stamps: cloneStamps(snapshot.stamps) };
}

/** Replays one entry. It uses `base` up, so that a replay costs its changes and no more. */
export function advance(base: Snapshot | undefined, entry: Entry): Snapshot {
  const value = base?.value ?? new Map();
  applyChanges(value, entry.changes);
  return step(base, entry, value, base?.stamps);
}

/** Replays a chain that starts at a checkpoint or at the very first entry. */
export function replay([first, ...rest]: [Entry, ...Entry[]]): Snapshot {
  const { id, at, source, hash, seen, git, checkpoint } = first;
  const maxStamp = checkpoint ? Math.max(at, highestStamp(checkpoint.stamps)) : at;
  const start = checkpoint
    ? cloneSnapshot({ id, at, source, hash, seen, git, maxStamp, ...checkpoint })
    : advance(undefined, first);
  return rest.reduce(advance, start);
}
