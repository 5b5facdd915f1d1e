// An agent's history has several heads after it was written on two branches. What a join takes from the others.

import { applyChanges, type Change, diff } from '../model/diff.js';
import type { Note } from '../model/note.js';
import { newest, type Stamp, type Stamps } from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import { clone, type Fields, same } from '../model/value.js';
import { changedAt, type Field, fieldsIn, rankingStampAt, stampedValueAt } from '../union/fields.js';
import type { Rules } from '../union/rules.js';
import type { History } from './history.js';
import type { Snapshot } from './snapshot.js';

/** The time of the last entry that two heads have in common. */
function forkTime(history: History, a: string, b: string): number {
  let [one, other] = [history.find(a), history.find(b)];
  while (one && other && one.id !== other.id) {
    if (one.at > other.at) one = one.parent === undefined ? undefined : history.find(one.parent);
    else other = other.parent === undefined ? undefined : history.find(other.parent);
  }
  return one && other ? one.at : 0;
}

/** The stamps that another head gave this value, if that head changed it after ours did. */
export function fromOtherHead(
  [origin, ...others]: readonly Snapshot[],
  { path, value }: Field,
): Stamps | undefined {
  for (const head of others) {
    const theirs = stampedValueAt(head, path);
    if (!origin || !theirs || !same(theirs.value, value)) continue;
    const { at, source } = newest(value, theirs.stamps);
    // Of a value that both heads have, only a write is news. A merge that raced that write recorded it too.
    if (at > changedAt(origin, path) && (source === 'write' || !same(valueAt(origin.value, path), value)))
      return theirs.stamps;
  }
  return undefined;
}

/** The notes that other heads made since they parted, and a conflict where both counted up one number. */
export function notesOfOtherHeads(
  history: History,
  rules: Rules,
  [origin, ...others]: readonly Snapshot[],
): Note[] {
  return others.flatMap((head) => {
    if (!origin) return [];
    const parted = forkTime(history, origin.id, head.id);
    const isTwin = head.source !== 'write' && history.between(parted + 1).every(({ id }) => id !== head.id);
    const isCount = (stamp: Stamp | undefined): boolean => stamp?.counted !== undefined && stamp.at > parted;
    const counts = fieldsIn(rules, head.value).flatMap(({ path, value }): Note | [] => {
      const [ours, stamp] = [rankingStampAt(origin, path), rankingStampAt(head, path) as Stamp];
      return isCount(ours) && isCount(stamp) && ours?.at !== stamp.at
        ? { kind: 'dropped', path, value, stamps: { stamp } }
        : [];
    });
    const before = history.snapshotBefore(parted + 1)?.notes;
    const notes = [...(head.notes ?? [])].flatMap(([key, note]) => (before?.has(key) ? [] : note));
    return isTwin || head.id === origin.id || parted === head.at ? [] : [...notes, ...counts];
  });
}

export function isJoined(history: History, head: Snapshot, other: Snapshot): boolean {
  const { parent, joins = [] } = history.find(head.id) ?? {};
  return [parent, ...joins].includes(other.id);
}

/**
 * A commit changes only the fields in which it differs from its parents. Gives `head` with those changes,
 * less any that a head has a later stamp for: the commit may come from another branch.
 */
export function applyCommit(
  heads: readonly Snapshot[],
  before: Fields[],
  after: Fields,
  latest: number,
): Fields {
  const [first = new Map(), ...merged] = before;
  const value = clone(heads[0]?.value ?? new Map());
  const changes = diff(first, after).flatMap((change): Change | [] => {
    const { op, path } = change;
    const to = valueAt(after, path);
    const isKnown = (head: Snapshot): boolean =>
      same(valueAt(head.value, path), to) || changedAt(head, path) >= latest;
    if (op === 'order' || merged.some((parent) => same(valueAt(parent, path), to)) || heads.some(isKnown))
      return [];
    return op === 'splice' && to !== undefined ? { op: 'set', path, to } : change;
  });
  applyChanges(value, changes);
  return value;
}
