// A save or a patch that states its base is its difference from that base, and no more.

import { fileOf } from '../history/snapshot.js';
import { type Evidence, isSinceBase, othersAt, ownValue, valueOfBase } from '../infer/evidence.js';
import { diff } from '../model/diff.js';
import { isRespelled } from '../model/respelling.js';
import { valueAt } from '../model/tree.js';
import { type Fields, isEmpty, type Path } from '../model/value.js';
import { type Field, fieldsIn, isInFull, partsLacking } from '../union/fields.js';
import type { View } from '../union/view.js';
import { differsFrom, type Edit, leaving, leftOut, type Reading, reorderings, withEmptied } from './edit.js';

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
  const fields = intent ? sent : fieldsIn(rules, saved);
  const isSeen = ({ path }: Field): boolean => {
    const own = ownValue(evidence, path);
    if (!own || (intent && valueAt(fileOf(origin), path) === undefined)) return false;
    return valueAt(read, path) !== undefined && !isSinceBase(evidence, base, path, own);
  };
  const gone = leftOut(rules, origin?.value ?? new Map(), saved, intent ? changed : [[]]).filter(isSeen);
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
