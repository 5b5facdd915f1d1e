// Whether a version of a file takes back the latest writes, as a run does that read the file before them.

import type { History } from '../history/history.js';
import type { Snapshot } from '../history/snapshot.js';
import type { Change } from '../model/diff.js';
import type { Note } from '../model/note.js';
import type { Stamp } from '../model/stamp.js';
import { hasItem, valueAt } from '../model/tree.js';
import { type Fields, same, type Value } from '../model/value.js';
import { fieldsIn, isId, isPlainList, rankingStampAt, stampedValueAt } from '../union/fields.js';
import type { Rules } from '../union/rules.js';

const MAX_ENTRIES = 100;
/** The search ends once this many more changes have survived than were undone. */
const MAX_SURVIVORS = 3;

function holdsAll(list: Value | undefined, items: Value[], held: boolean): boolean {
  return items.every((item) => hasItem(list, item) === held);
}

/** 1 if the version has what a change made, -1 if it has what the change replaced, else 0. */
function verdictOn(change: Change, version: Fields): number {
  const now = valueAt(version, change.path);
  if (change.op === 'splice') {
    if (holdsAll(now, change.added, true) && holdsAll(now, change.removed, false)) return 1;
    return holdsAll(now, change.added, false) && holdsAll(now, change.removed, true) ? -1 : 0;
  }
  if (change.op !== 'set' && change.op !== 'remove') return 0;
  if (same(now, change.op === 'set' ? change.to : undefined)) return 1;
  return same(now, change.from) ? -1 : 0;
}

/**
 * Finds the earlier version that is nearest to `version`, if one is as near as the head. Gives the
 * changes that writes have made since then and that `version` undoes.
 */
export function writesTakenBack(history: History, head: string, version: Fields): Change[] {
  const undone: Change[] = [];
  let [distance, nearest, count, entries] = [0, 0, 0, 0];
  for (const { changes, source } of history.ancestry(head)) {
    for (const change of changes) {
      const verdict = verdictOn(change, version);
      distance += verdict;
      if (verdict < 0 && source === 'write') undone.push(change);
    }
    if (distance <= nearest) [nearest, count] = [distance, undone.length];
    if (distance > nearest + MAX_SURVIVORS || ++entries === MAX_ENTRIES) break;
  }
  return undone.slice(0, count);
}

/** One note for each field of the changes that a version undid. Of a list, it holds the items that were lost. */
export function droppedWrites(rules: Rules, origin: Snapshot, version: Fields, changes: Change[]): Note[] {
  return changes.flatMap((change): Note[] => {
    const old = stampedValueAt(origin, change.path);
    if (same(old?.value, valueAt(version, change.path))) return [];
    if (!old)
      return [{ kind: 'dropped', path: change.path, stamps: { stamp: { at: origin.at, source: 'write' } } }];
    return fieldsIn(rules, old.value, change.path).flatMap((field): Note | [] => {
      const { path } = field;
      const [stamp, now] = [rankingStampAt(origin, path) as Stamp, valueAt(version, path)];
      const lone = isId(path) && (valueAt(origin.value, path.slice(0, -1)) as Fields).size === 1;
      if (
        (stamp.source !== 'write' && change.op !== 'splice') ||
        (isId(path) && !lone) ||
        same(field.value, now)
      )
        return [];
      const lost = isPlainList(field) ? field.value.filter((item) => !hasItem(now, item)) : [];
      return { kind: 'dropped', path, value: lost.length ? lost : field.value, stamps: { stamp } };
    });
  });
}
