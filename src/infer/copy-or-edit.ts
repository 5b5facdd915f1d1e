// What is known of a version, and from that, whether each of its fields is an edit or a copy.

import { fromOtherHead } from '../history/heads.js';
import type { Entry } from '../history/snapshot.js';
import { pathsOf } from '../model/diff.js';
import { coveredBy } from '../model/path.js';
import { hasStamp, isCopy, type Stamp, type Stamps } from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import { isDigits, same } from '../model/value.js';
import { type Field, fieldsIn, isPlainList, rankingStampAt, stampedValueAt } from '../union/fields.js';
import { findBase } from './base.js';
import { leftAlone, sentBack, sumStamp } from './copies.js';
import { baseFor, type Edit, type Surroundings, type Version } from './edit.js';
import { editStamp } from './handoffs.js';
import { listStamps } from './lists.js';

/** The first that fits: a sum, a field left alone, a plain list, a copy of the base, a field left alone despite a base, an edit. */
export function stampsFor(edit: Edit, field: Field): Stamps {
  const { path, value, rule } = field;
  const old = stampedValueAt(edit.origin, path);
  const unchanged = old !== undefined && same(old.value, value);
  const untouched = unchanged && !edit.isNamed(path) && edit.base?.kind !== 'stated';
  if (rule === 'sum' && isDigits(value))
    return untouched ? old.stamps : { stamp: sumStamp(edit, path, value) };
  const kept = unchanged && (untouched || !baseFor(edit, path)) ? leftAlone(edit, field, old) : undefined;
  if (kept) return kept;
  if (isPlainList(field)) return listStamps(edit, field);
  return (
    sentBack(edit, field) ??
    (unchanged ? leftAlone(edit, field, old) : undefined) ?? { stamp: editStamp(edit, field) }
  );
}

/** `touched` are the fields that the version changed or named, and `stamp` dates them. */
export function describeEdit(
  version: Version,
  entry: Entry,
  touched: Field[],
  world: Surroundings,
  stamp: Edit['stamp'],
): Edit {
  const { agent, rules, heads, merged, past } = world;
  const together = version.declared !== undefined;
  const { write, value, time } = version;
  const [origin] = heads;
  const isSent = write ? coveredBy(write.sent ?? (write.base ? pathsOf(entry.changes) : [])) : () => true;
  const isNew = (field: Field): boolean => !same(valueAt(origin?.value, field.path), field.value);
  const brought = touched.filter(
    (field) => isSent(field.path) && (write || (isNew(field) && !fromOtherHead(heads, field))),
  );
  const stated = write
    ? write.base
    : heads.some((head) => head.base === version.base)
      ? undefined
      : version.base;
  const namesBase = !write && version.base !== undefined;
  const savesAll =
    !namesBase &&
    origin !== undefined &&
    hasStamp(origin.stamps, (one) => isCopy(one) || one.othersShare !== undefined);
  const document = (): Field[] => (write ? brought : fieldsIn(rules, value));
  const base =
    merged && findBase(past, { agent, origin, time, stated, brought, document, savesAll, together });
  const repeatsCopy = brought.some(
    (field) => !isNew(field) && isCopy(rankingStampAt(origin, field.path) as Stamp),
  );
  const isNamed = coveredBy(write?.named ?? []);
  return { ...world, version, origin, base, repeatsCopy, isNamed, isSent, stamp };
}
