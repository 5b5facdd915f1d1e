// Finding and changing the parts of a value. Lists change only through this file, which keeps their indexes.
import { contentStep, fingerprint } from './fingerprint.js';
import { idOf, type Path, type Step, type Value } from './value.js';

/** Per list and per key: its items by id, so that a look-up in a long list is not a scan. */
const indexes = new WeakMap<Value[], Map<string, Map<string, Value>>>();

export function idBy(item: Value, by: string): string | undefined {
  return by === '' ? fingerprint(item) : idOf(item, by);
}

function indexOf(list: Value[], by: string): Map<string, Value> {
  const byKey = indexes.get(list) ?? new Map<string, Map<string, Value>>();
  let index = byKey.get(by);
  if (!index) {
    index = new Map();
    // Of two items with one id, the first has it.
    for (const item of list.toReversed()) {
      const id = idBy(item, by);
      if (id !== undefined) index.set(id, item);
    }
    indexes.set(list, byKey.set(by, index));
  }
  return index;
}

/** Gives the one index that the caller will keep current, and drops the list's others. */
function soleIndex(list: Value[], by: string): Map<string, Value> {
  const index = indexOf(list, by);
  if (indexes.get(list)?.size !== 1) indexes.set(list, new Map([[by, index]]));
  return index;
}

export function childOf(parent: Value | undefined, step: Step): Value | undefined {
  if (typeof step === 'string') return parent instanceof Map ? parent.get(step) : undefined;
  return Array.isArray(parent) ? indexOf(parent, step.by).get(step.id) : undefined;
}

export function valueAt(root: Value | undefined, path: Path): Value | undefined {
  let value = root;
  for (const step of path) value = childOf(value, step);
  return value;
}

/** The parent of a path that is about to change. The change may give an item another id. */
export function parentToChange(root: Value, path: Path): Value | undefined {
  const key = path.at(-1);
  if (typeof key === 'string' && typeof path.at(-2) === 'object') {
    const list = valueAt(root, path.slice(0, -2));
    const item = childOf(list, path.at(-2) as Step);
    if (Array.isArray(list)) indexes.get(list)?.delete(key);
    return item;
  }
  return valueAt(root, path.slice(0, -1));
}

/** Whether a value is of the shape that has such children. */
export function canHold(value: Value, step: Step): boolean {
  return typeof step === 'string' ? value instanceof Map : Array.isArray(value);
}

/** The part of a path that exists, or that ends at a value which can have no such child. */
export function reachedPath(root: Value, path: Path): Path {
  let value: Value | undefined = root;
  const length = path.findIndex((step) => {
    if (value === undefined || !canHold(value, step)) return value !== undefined;
    value = childOf(value, step);
    return false;
  });
  return length < 0 ? path : path.slice(0, length);
}

export function removeChildren(parent: Value | undefined, steps: readonly Step[]): void {
  if (parent instanceof Map) for (const step of steps) parent.delete(step as string);
  if (!Array.isArray(parent)) return;
  const gone = new Set(steps.map((step) => childOf(parent, step)));
  const kept = parent.filter((item) => !gone.has(item));
  spliceList(parent, 0, parent.length, kept);
}

/** Replaces a child in place, or adds it: in front of `before`, else last. */
export function putChild(parent: Value | undefined, step: Step, child: Value, before?: Step): void {
  if (parent instanceof Map && typeof step === 'string') {
    const keys = before === undefined || parent.has(step) ? [] : [...parent.keys()];
    parent.set(step, child);
    const from = keys.indexOf(before as string);
    if (from >= 0) reorder(parent, keys.slice(from));
  } else if (Array.isArray(parent) && typeof step !== 'string') {
    const old = childOf(parent, step);
    const next = before === undefined ? undefined : childOf(parent, before);
    if (old !== undefined) parent[parent.indexOf(old)] = child;
    else if (next !== undefined) parent.splice(parent.indexOf(next), 0, child);
    else parent.push(child);
    if (idBy(child, step.by) === step.id) soleIndex(parent, step.by).set(step.id, child);
    else indexes.delete(parent);
  }
}

/** Moves the named children to the end, in the order given. */
export function reorder(parent: Value | undefined, steps: readonly Step[]): void {
  const moved = steps.map((step) => [step, childOf(parent, step)] as const);
  removeChildren(parent, steps);
  for (const [step, child] of moved) if (child !== undefined) putChild(parent, step, child);
}

export function spliceList(list: Value[], index: number, count: number, added: Value[]): void {
  // No spread: a long list would overflow the stack.
  const tail = list.slice(index + count);
  list.length = Math.min(index, list.length);
  for (const item of added) list.push(item);
  for (const item of tail) list.push(item);
  indexes.delete(list);
}

export function hasItem(list: Value | undefined, item: Value): boolean {
  return childOf(list, contentStep(item)) !== undefined;
}
