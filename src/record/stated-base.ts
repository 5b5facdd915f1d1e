// A save or a patch that states its base is its difference from that base, and no more.

import { fileOf } from '../history/snapshot.js';
import { type Evidence, isSinceBase, ownValue, type Surroundings } from '../infer/evidence.js';
import { diff } from '../model/diff.js';
import { isRespelled } from '../model/respelling.js';
import { childOf, valueAt } from '../model/tree.js';
import { childrenOf, type Fields, isEmpty, isScalar, type Path, type Value } from '../model/value.js';
import { type Field, fieldsIn, isId, partsLacking } from '../union/fields.js';
import { ownEntries } from '../union/per-agent.js';
import type { View } from '../union/view.js';
import { differsFrom, type Edit, leaving, leftOut, type Reading, reorderings } from './edit.js';

/** The base as the agent's own file would hold it: under `per_agent`, with its own entries alone. */
function valueOfBase({ rules, agent }: Surroundings, base: View): Fields {
  return ownEntries(rules, base.valueAt([]) as Fields, agent, () => true);
}

/** YAML reads a list or a map whose last line was deleted as null. Gives the document with those empty instead. */
function withEmptied(read: Value | undefined, saved: Value): Value {
  if (saved === null && read !== undefined && !isScalar(read) && !isEmpty(read))
    return Array.isArray(read) ? [] : new Map();
  if (!(saved instanceof Map)) return saved;
  return new Map([...saved].map(([key, child]) => [key, withEmptied(childOf(read, key), child)]));
}

/** Whether a save has a map or a list of its base in full, but for what it took out. One may send only the keys that changed. */
function isInFull(read: Fields, saved: Fields, path: Path): boolean {
  const parts = childrenOf(valueAt(saved, path) as Value);
  const unchanged = parts.filter(
    ([step, part]) => !isId([...path, step]) && isRespelled(valueAt(read, [...path, step]), part),
  );
  if (path.length > 0) return parts.length === 0 || unchanged.length > 0;
  return unchanged.length > 0 && 2 * parts.filter(([key]) => read.has(key as string)).length >= read.size;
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
  const takenOut = intent
    ? []
    : partsLacking(rules, read, saved, []).filter(
        (path) => !isEmpty(valueAt(read, path) ?? null) && isInFull(read, saved, path.slice(0, -1)),
      );
  return { edits, unedited, takenOut, isPartial: !intent && !isInFull(read, saved, []) };
}
