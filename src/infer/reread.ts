// A text that is read in a new way has not changed, so its fields keep their times.

import { entryFor, finishEntry, type Recorded } from '../history/new-entry.js';
import { fileOf, type Snapshot } from '../history/snapshot.js';
import { applyChanges, diff, pathsOf } from '../model/diff.js';
import type { Stamped, Stamps } from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import { clone, type Fields, identity, same, type Value } from '../model/value.js';
import { type Field, fieldsIn, fieldsUnder, rankingStampAt, stampedValueAt } from '../union/fields.js';
import type { Rules } from '../union/rules.js';

/** The stamps that a field had where it stood before, else those of what was around it. */
function formerStamps(head: Snapshot, olds: Map<string, Stamps>, { path, value }: Field): Stamps {
  const places = [path, path.filter((step) => step !== 'items' && step !== 'notes')];
  const found = places.map((place) => stampedValueAt(head, place)).find((old) => same(old?.value, value));
  if (found) return found.stamps;
  const around = path
    .map((_, i) => path.slice(0, path.length - i))
    .find((place) => valueAt(head.value, place) !== undefined);
  return (
    olds.get(`${String(path.at(-1))} ${identity(value)}`) ?? {
      stamp: (around && rankingStampAt(head, around)) ?? head.stamps.stamp,
    }
  );
}

/** An entry that gives the head's text the value that it is read as now. */
export function reread(head: Snapshot, file: Fields, rules: Rules): Recorded {
  const changes = diff(fileOf(head), file);
  const value = clone(head.value);
  applyChanges(value, changes);
  const entry = entryFor(head, { ...head, over: undefined, time: head.observedAt }, 'restored');
  const olds = new Map(
    fieldsIn(rules, head.value).map(({ path, value: old }) => [
      `${String(path.at(-1))} ${identity(old)}`,
      (stampedValueAt(head, path) as Stamped).stamps,
    ]),
  );
  const fields = fieldsUnder(rules, value, pathsOf(changes)).map((field) => ({
    ...field,
    stamps: formerStamps(head, olds, field),
  }));
  return finishEntry(head, entry, { value, file, fields, notes: head.notes });
}

/** History format 1 has a Markdown section of only text or a list as that alone. Gives it the shape that `next` has. */
export function withSectionsAsMaps(old: Value, next: Value | undefined): Value {
  if (!(next instanceof Map)) return old;
  if (old instanceof Map)
    return new Map([...old].map(([key, child]) => [key, withSectionsAsMaps(child, next.get(key))]));
  return new Map(old === null ? [] : [[Array.isArray(old) ? 'items' : 'notes', old]]);
}
