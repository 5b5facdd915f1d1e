// Making an entry that replays to the stamps and notes that the recorder chose.

import { diff, pathsOf, stampChanges } from '../model/diff.js';
import { contentStep, digest } from '../model/fingerprint.js';
import { type Notes, sameNote } from '../model/note.js';
import {
  cloneStamps,
  type Source,
  type Stamp,
  type Stamped,
  type Stamps,
  sameStamp,
  sameStamps,
  stampsOfChild,
  stampTreeAt,
  withStamp,
} from '../model/stamp.js';
import type { Fields, Path } from '../model/value.js';
import { fieldsUnder, stampedValueAt } from '../union/fields.js';
import type { Rules } from '../union/rules.js';
import { type Entry, type Snapshot, successor } from './snapshot.js';

export interface FileVersion {
  value: Fields;
  hash: string | null;
  time: number;
  git?: string;
  /** The `_base` that the file names. */
  base?: string;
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
    const got = stampTreeAt(plain, path);
    if (sameStamps(wanted, got)) continue;
    // A long list is patched item by item, until it has gathered as many stamps of removed items.
    if (
      !Array.isArray(value) ||
      !wanted.touched ||
      !sameStamp(wanted.stamp, got.stamp) ||
      (got.inner?.size ?? 0) > 2 * value.length
    ) {
      stamps.push([path, wanted]);
      continue;
    }
    if (!sameStamp(wanted.touched, got.touched)) touched.push([path, wanted.touched]);
    for (const step of value.map(contentStep)) {
      const item = stampsOfChild(wanted, step);
      if (!sameStamps(item, stampsOfChild(got, step))) stamps.push([[...path, step], item]);
    }
  }
  return { stamps: stamps.length ? stamps : undefined, touched: touched.length ? touched : undefined };
}

function noteChanges(old: Notes | undefined, next: Notes | undefined): Pick<Entry, 'cleared' | 'notes'> {
  const cleared = [...(old ?? [])].flatMap(([key, { path }]) => (next?.has(key) ? [] : [path]));
  const notes = [...(next ?? [])].flatMap(([key, note]) => (sameNote(note, old?.get(key)) ? [] : note));
  return { cleared: cleared.length ? cleared : undefined, notes: notes.length ? notes : undefined };
}

/** An entry for the next version of a file, as yet with no stamps of its own. */
export function entryFor(heads: readonly Snapshot[], version: FileVersion, source: Source): Entry {
  const [parent, ...others] = heads;
  const { hash, time, git, base, value } = version;
  const at = Math.max(time, ...heads.map((head) => head.at + 1));
  const id = `${at}-${digest(`${parent?.id} ${hash} ${source}`).slice(0, 8)}`;
  const joins = others.length ? others.map((head) => head.id) : undefined;
  return {
    id,
    at,
    source,
    hash,
    observedAt: time,
    git,
    base,
    parent: parent?.id,
    joins,
    changes: diff(parent?.value ?? new Map(), value),
    stamps: undefined,
    touched: undefined,
    cleared: undefined,
    notes: undefined,
  };
}

/** Completes an entry, so that `fields` get their stamps and the agent has `notes`. */
export function finishEntry(
  parent: Snapshot | undefined,
  entry: Entry,
  value: Fields,
  fields: readonly (Stamped & { path: Path })[],
  notes: Notes | undefined,
): Recorded {
  const usual = { at: entry.at, source: entry.source };
  const plain = parent ? cloneStamps(parent.stamps) : { stamp: usual };
  stampChanges(plain, entry.changes, usual);
  const whole = { ...entry, ...overrides(plain, fields), ...noteChanges(parent?.notes, notes) };
  return { entry: whole, snapshot: successor(parent, whole, value) };
}

/** Completes an entry that brings back an earlier state. With `guessed`, its changes may yet have been an agent's. */
export function finishReturn(
  parent: Snapshot | undefined,
  entry: Entry,
  back: Snapshot,
  rules: Rules,
  guessed = false,
): Recorded {
  const resent = fieldsUnder(rules, back.value, guessed ? pathsOf(entry.changes) : []).map(
    ({ path }): [Path, Stamps] => [
      path,
      withStamp(stampedValueAt(back, path) as Stamped, { sentAt: entry.observedAt }),
    ],
  );
  const whole: Entry = {
    ...entry,
    stamps: [[[], back.stamps], ...resent],
    ...noteChanges(parent?.notes, back.notes),
  };
  return { entry: whole, snapshot: successor(parent, whole, back.value) };
}
