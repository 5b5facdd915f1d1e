// Making an entry that replays to the stamps and notes that the recorder chose.

import { nonce } from '../fs/nonce.js';
import { type Change, diff, pathsOf, stampChanges } from '../model/diff.js';
import { digest } from '../model/fingerprint.js';
import { type Notes, sameNote } from '../model/note.js';
import {
  cloneStamps,
  itemKeys,
  putStamps,
  type Source,
  type Stamp,
  type Stamped,
  type Stamps,
  sameStamp,
  sameStamps,
  stampedItems,
  stampTreeAt,
  withStamp,
} from '../model/stamp.js';
import { type Fields, itemOf, type Path, same } from '../model/value.js';
import { fieldsUnder, stampedValueAt } from '../union/fields.js';
import type { Rules } from '../union/rules.js';
import { type Checkpoint, type Contents, type Entry, fileOf, type Snapshot, successor } from './snapshot.js';

export interface FileVersion {
  value: Fields;
  hash: string | null;
  time: number;
  git?: string;
  /** The `_base` that the file names. */
  base?: string;
  over?: string;
}

export interface Recorded {
  entry: Entry;
  snapshot: Snapshot;
}

/** What an entry must say for its fields to get stamps that its changes alone would not give. */
function overrides(
  plain: Stamps,
  fields: readonly (Stamped & { path: Path })[],
): Pick<Entry, 'stamps' | 'touched'> {
  const [stamps, touched]: [[Path, Stamps][], [Path, Stamp][]] = [[], []];
  for (const { path, value, stamps: wanted } of fields) {
    const got = { ...stampTreeAt(plain, path) };
    if (sameStamps(wanted, got)) continue;
    // A later word on the same field is held against this one.
    putStamps(plain, path, wanted);
    // A long list is patched item by item, until it has gathered as many stamps of removed items.
    if (
      !Array.isArray(value) ||
      value.some(itemOf) ||
      !wanted.touched ||
      !sameStamp(wanted.stamp, got.stamp) ||
      (got.inner?.size ?? 0) > 2 * value.length
    ) {
      stamps.push([path, wanted]);
      continue;
    }
    if (!sameStamp(wanted.touched, got.touched)) touched.push([path, wanted.touched]);
    const had = stampedItems({ value, stamps: got });
    const keyOf = itemKeys();
    for (const [i, { print, stamp }] of stampedItems({ value, stamps: wanted }).entries()) {
      const key = keyOf(print);
      const follows = key !== `=${print}` && !got.inner?.has(key);
      if (follows || !sameStamp(stamp, had[i]?.stamp))
        stamps.push([[...path, { by: '', id: key.slice(1) }], { stamp }]);
    }
  }
  return { stamps: stamps.length ? stamps : undefined, touched: touched.length ? touched : undefined };
}

export function noteChanges(
  old: Notes | undefined,
  next: Notes | undefined,
): Pick<Entry, 'cleared' | 'notes'> {
  const cleared = [...(old ?? [])].flatMap(([key, { path }]) => (next?.has(key) ? [] : [path]));
  const notes = [...(next ?? [])].flatMap(([key, note]) => (sameNote(note, old?.get(key)) ? [] : note));
  return { cleared: cleared.length ? cleared : undefined, notes: notes.length ? notes : undefined };
}

/** An entry that follows `parent`, as yet with no changes. */
export function entryFor(
  parent: Snapshot | undefined,
  version: Omit<FileVersion, 'value'>,
  source: Source,
  joins: Snapshot[] = [],
): Entry {
  const { hash, time, git, base, over } = version;
  const at = Math.max(time, ...[parent ?? [], joins].flat().map((head) => head.at + 1));
  // Whoever records a version gives it the same id. Two commands are never one, however alike.
  const name =
    source === 'write'
      ? nonce()
      : digest(`${parent?.id} ${hash} ${source}${joins.map(({ id }) => id).join()}`);
  return {
    id: `${at}-${name.slice(0, 8)}`,
    at,
    source,
    hash,
    observedAt: time,
    git,
    base,
    over,
    parent: parent?.id,
    joins: joins.length ? joins.map(({ id }) => id) : undefined,
    changes: [],
    file: undefined,
    stamps: undefined,
    touched: undefined,
    cleared: undefined,
    notes: undefined,
  };
}

/** What an entry says to bring these contents about. */
function changesTo(
  parent: Snapshot | undefined,
  { value, file = value, fileChanges }: Contents & Pick<Recording, 'fileChanges'>,
): [Pick<Entry, 'changes' | 'file'>, Contents] {
  const contents = same(value, file) ? { value: file } : { value, file };
  const inFile = (): Change[] => fileChanges ?? diff(fileOf(parent), file);
  if (contents.file) return [{ changes: diff(parent?.value ?? new Map(), value), file: inFile() }, contents];
  return [{ changes: parent?.file ? diff(parent.value, file) : [...inFile()] }, contents];
}

export interface Recording extends Contents {
  /** The fields that get other stamps. */
  fields: readonly (Stamped & { path: Path })[];
  notes: Notes | undefined;
  /** Fields that were written again, though their values stay. */
  renewed?: Path[];
  /** What changed in the file, if that has been worked out. */
  fileChanges?: Change[];
}

export function finishEntry(parent: Snapshot | undefined, entry: Entry, outcome: Recording): Recorded {
  const [{ changes, file }, contents] = changesTo(parent, outcome);
  for (const path of outcome.renewed ?? []) changes.push({ op: 'renew', path });
  const usual = { at: entry.at, source: entry.source };
  const plain = parent ? cloneStamps(parent.stamps) : { stamp: usual };
  stampChanges(plain, changes, usual);
  const whole = {
    ...entry,
    changes,
    file,
    ...overrides(plain, outcome.fields),
    ...noteChanges(parent?.notes, outcome.notes),
  };
  return { entry: whole, snapshot: successor(parent, whole, contents) };
}

/** Completes an entry that brings back a whole state, stamps and all. With `guessed`, its changes may yet have been an agent's. */
export function finishReturn(
  parent: Snapshot | undefined,
  entry: Entry,
  back: Checkpoint,
  rules: Rules,
  guessed = false,
): Recorded {
  const [{ changes, file }, contents] = changesTo(parent, back);
  const resent = fieldsUnder(rules, back.value, guessed ? pathsOf(changes) : []).map(
    ({ path }): [Path, Stamps] => [
      path,
      withStamp(stampedValueAt(back, path) as Stamped, { sentAt: entry.observedAt }),
    ],
  );
  const whole: Entry = {
    ...entry,
    changes,
    file,
    stamps: [[[], back.stamps], ...resent],
    ...noteChanges(parent?.notes, back.notes),
  };
  return { entry: whole, snapshot: successor(parent, whole, contents) };
}
