// How a value falls into fields, given the rules.

import { contentStep } from '../model/fingerprint.js';
import { coveredBy, formatPath } from '../model/path.js';
import { isRespelled } from '../model/respelling.js';
import { rankingStamp, type Stamp, type Stamped, stampsOfPart, stampTreeAt } from '../model/stamp.js';
import { childOf, hasItem, valueAt } from '../model/tree.js';
import {
  type Fields,
  type Item,
  identity,
  idOf,
  isEmpty,
  isScalar,
  itemOf,
  type Path,
  type Step,
  shapeOf,
  stepKey,
  type Value,
} from '../model/value.js';
import { keyOf, type Rule } from './rule-table.js';
import type { RuleAt, Rules } from './rules.js';

/** A scalar, an empty map, a plain list, a list item with no id, or a record under `whole`. */
export interface Field {
  path: Path;
  value: Value;
  rule: Rule;
}

/** Whether a list merges by the ids of its items. Any other list is a plain one. */
export function isKeyed(list: Value[], rule: Rule): boolean {
  return (
    list.length > 0 && (rule === 'union' || keyOf(rule) !== undefined || list.some((item) => itemOf(item)))
  );
}

export interface ListItem {
  step: Item;
  value: Value;
  /** Set if an earlier item of the list has the same id. */
  repeats?: Item;
}

/** Names each item by its id. One with no id, or with a repeated one, is named by its content. */
export function itemsOf(list: Value[], rule: Rule): ListItem[] {
  const by = keyOf(rule);
  const taken = new Set<string>();
  return list.map((value) => {
    const id = by === undefined ? undefined : idOf(value, by);
    const step = by !== undefined && id !== undefined ? { by, id } : itemOf(value);
    if (!step) return { step: contentStep(value), value };
    const { size } = taken;
    return taken.add(stepKey(step)).size > size
      ? { step, value }
      : { step: contentStep(value), value, repeats: step };
  });
}

export function isContentStep(step: Step | undefined): boolean {
  return typeof step === 'object' && step.by === '';
}

/** Whether a field is the id of its list item. */
export function isId(path: Path): boolean {
  const item = path.at(-2);
  return typeof item === 'object' && item.by === path.at(-1);
}

function collect(rules: Rules, value: Value, path: Path, ruleAt: RuleAt, found: Field[]): void {
  const { rule, final } = ruleAt;
  const descend = (step: Step, child: Value): void => {
    const inner = [...path, step];
    collect(rules, child, inner, final ? ruleAt : rules.below(ruleAt, inner), found);
  };
  const divisible = !(final && rule === 'whole') && !isContentStep(path.at(-1));
  if (divisible && value instanceof Map && value.size > 0)
    value.forEach((child, key) => void descend(key, child));
  else if (divisible && Array.isArray(value) && isKeyed(value, rule))
    for (const item of itemsOf(value, rule)) descend(item.step, item.value);
  else if (path.length > 0) found.push({ path, value, rule });
}

/** The fields of a value that stands at `path`. */
export function fieldsIn(rules: Rules, value: Value | undefined, path: Path = []): Field[] {
  const found: Field[] = [];
  if (value !== undefined) collect(rules, value, path, rules.governing(path), found);
  return found;
}

/** Whether a plain list is one that agents change together. Under `per_agent` it is one agent's, and under `union` or `by` it is still empty. */
export function isSharedList(field: Field): field is Field & { value: Value[] } {
  const { rule } = field;
  return isPlainList(field) && rule !== 'per_agent' && rule !== 'union' && keyOf(rule) === undefined;
}

/** Whether a field is a list whose items come and go one by one. */
export function isPlainList(field: Field): field is Field & { value: Value[] } {
  const { value, rule, path } = field;
  return Array.isArray(value) && rule !== 'whole' && !isContentStep(path.at(-1));
}

/** The stamps of the value at a path, if there is one. */
export function stampedValueAt(root: Stamped | undefined, path: Path): Stamped | undefined {
  if (!root) return undefined;
  let { value, stamps } = root;
  for (const step of path) {
    const child = childOf(value, step);
    if (child === undefined) return undefined;
    stamps = stampsOfPart(stamps, step, child);
    value = child;
  }
  return { value, stamps };
}

/** The last change at a path, if there is a value there. */
export function rankingStampAt(root: Stamped | undefined, path: Path): Stamp | undefined {
  const found = stampedValueAt(root, path);
  return found && rankingStamp(found);
}

/** When the value at a path last changed, or may have been removed. */
export function changedAt(root: Stamped, path: Path): number {
  let length = path.length;
  while (valueAt(root.value, path.slice(0, length)) === undefined) length--;
  return (
    (length === path.length
      ? rankingStampAt(root, path)
      : stampTreeAt(root.stamps, path.slice(0, length)).touched
    )?.at ?? 0
  );
}

/** A path inside a `whole` record stands for the record. */
export function fieldAround(rules: Rules, path: Path): Path {
  const { rule, final, path: record } = rules.governing(path);
  return rule === 'whole' && final ? record : path;
}

/** The fields at and below some paths, each once. */
export function fieldsUnder(rules: Rules, root: Fields | undefined, paths: readonly Path[]): Field[] {
  const tops = paths.map((path) => fieldAround(rules, path));
  const distinct = new Map(tops.map((path) => [formatPath(path), path]));
  const inner = distinct.size > 1 ? coveredBy([...distinct.values()]) : () => false;
  return [...distinct.values()].flatMap((path) =>
    path.length && inner(path.slice(0, -1)) ? [] : fieldsIn(rules, valueAt(root, path), path),
  );
}

/** The keys and the items that a map or a keyed list has, at any depth, and that `next` in its place lacks. */
export function partsLacking(
  rules: Rules,
  old: Value | undefined,
  next: Value | undefined,
  path: Path,
): Path[] {
  const { rule, final } = rules.governing(path);
  if (
    old === undefined ||
    next === undefined ||
    final ||
    shapeOf(old) !== shapeOf(next) ||
    isContentStep(path.at(-1))
  )
    return [];
  const parts: [Step, Value][] =
    old instanceof Map
      ? [...old]
      : Array.isArray(old) && [old, next as Value[]].some((list) => isKeyed(list, rule))
        ? itemsOf(old, rule).map(({ step, value }) => [step, value])
        : [];
  return parts.flatMap(([step, part]) => {
    const [inner, kept] = [[...path, step], childOf(next, step)];
    return kept !== undefined ? partsLacking(rules, part, kept, inner) : isId(inner) ? [] : [inner];
  });
}

/** Whether a writer has given a map or a list in full, but for what it took out. It may also send only the parts that changed. */
export function isInFull(read: Value | undefined, given: Value | undefined, path: Path): boolean {
  if (read === undefined || given === undefined || isScalar(given)) return given === null;
  if (isEmpty(given)) return path.length > 0;
  if (Array.isArray(given)) return given.some((item) => hasItem(read, item));
  const shared = [...given].filter(([key]) => childOf(read, key) !== undefined);
  const keepsOne = shared.some(
    ([key, part]) => !isId([...path, key]) && isRespelled(childOf(read, key), part),
  );
  if (!keepsOne || path.length > 0) return keepsOne;
  const size = (part: Value | undefined): number => identity(part ?? null).length;
  const kept = shared.reduce((sum, [key]) => sum + size(childOf(read, key)), 0);
  return 2 * shared.length >= (read as Fields).size || 2 * kept >= size(read);
}
