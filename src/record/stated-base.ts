// A save or a patch that states its base is its difference from that base, and no more.

import { fileOf } from '../history/snapshot.js';
import { type Evidence, isSinceBase, othersAt, ownValue, valueOfBase } from '../infer/evidence.js';
import { diff } from '../model/diff.js';
import { contentStep } from '../model/fingerprint.js';
import { isRespelled } from '../model/respelling.js';
import { hasItem, valueAt } from '../model/tree.js';
import { type Fields, isEmpty, type Path } from '../model/value.js';
import {
  type Field,
  fieldsIn,
  fieldsUnder,
  isInFull,
  isKeyed,
  isSharedList,
  partsLacking,
} from '../union/fields.js';
import type { View } from '../union/view.js';
import { differsFrom, type Edit, leaving, leftOut, type Reading, reorderings, withEmptied } from './edit.js';
import type { ListField } from './list-items.js';

/** The agent's own list may be a plain one, and so one field, where the saved list has ids and falls into items. */
function itemsDeleted({ path, value: list, rule }: ListField, read: Fields, saved: Fields): Field[] {
  const [old, given] = [valueAt(read, path), valueAt(saved, path)];
  if (!Array.isArray(old) || !Array.isArray(given) || !isKeyed(given.length ? given : old, rule)) return [];
  return list
    .filter((item) => hasItem(old, item) && !hasItem(given, item))
    .map((value) => ({ path: [...path, contentStep(value)], value, rule }));
}

/** The edits of a version that states its base. A command has `sent` only some fields, and `changed` only some paths of its file. */
export function differenceFrom(
  evidence: Evidence,
  base: View,
  sent: Field[],
  changed: Path[],
): Omit<Reading, 'evidence' | 'changes'> {
  const { rules, origin, version } = evidence;
  const [{ intent }, read] = [version, valueOfBase(evidence, base)];
  const saved = intent ? version.value : (withEmptied(read, version.value) as Fields);
  const emptied = (field: Field): Field => {
    const old = field.value === null ? valueAt(read, field.path) : undefined;
    return Array.isArray(old) && !isKeyed(old, field.rule) ? { ...field, value: [] } : field;
  };
  const fields = intent ? sent.map(emptied) : fieldsIn(rules, saved);
  const isSeen = ({ path }: Field): boolean => {
    const held = ownValue(evidence, path);
    if (!held || (intent && valueAt(fileOf(origin), path) === undefined)) return false;
    return valueAt(read, path) !== undefined && !isSinceBase(evidence, base, path, held);
  };
  const [own, places] = [origin?.value ?? new Map(), intent ? changed : [[]]];
  const gone = [
    ...leftOut(rules, own, saved, places).filter(isSeen),
    ...fieldsUnder(rules, own, places)
      .filter(isSharedList)
      .flatMap((list) => itemsDeleted(list, read, saved)),
  ];
  const edits = [
    ...leaving(gone),
    ...fields.flatMap((field): Edit | [] =>
      differsFrom(valueAt(read, field.path), field) ? { op: 'change', ...field } : [],
    ),
    ...(intent ? [] : reorderings(diff(read, saved), saved)),
  ];
  const unedited = (): Path[] =>
    fields.flatMap((field) => (isRespelled(valueAt(read, field.path), field.value) ? [field.path] : []));
  const lacking = intent
    ? []
    : partsLacking(rules, read, saved, []).filter((path) => othersAt(evidence, path).length > 0);
  const isWhole = lacking.length > 0 && isInFull(read, saved, []);
  const isMeant = (path: Path, parent = path.slice(0, -1)): boolean =>
    !isEmpty(valueAt(read, path) ?? null) &&
    (isWhole || isInFull(valueAt(read, parent), valueAt(saved, parent), parent));
  const takenOut = lacking.filter((path) => isMeant(path));
  return { edits, unedited, takenOut, isPartial: lacking.length > 0 && !isWhole };
}
