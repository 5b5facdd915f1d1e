import { idOf, type Path, type Step, stepKey, type Value } from './value.js';

// Items by id, so that a look-up in a long list is not a scan. Lists change only through this file.
const indexes = new WeakMap<Value[], Map<string, Value>>();

function enter(index: Map<string, Value>, item: Value): void {
  for (const by of ['id', 'key'] as const) {
    const id = idOf(item, by);
    if (id !== undefined) index.set(stepKey({ by, id }), item);
  }
}

function indexOf(list: Value[]): Map<string, Value> {
  let index = indexes.get(list);
  if (!index) {
    index = new Map();
    for (const item of list) enter(index, item);
    indexes.set(list, index);
  }
  return index;
}

export function childOf(parent: Value | undefined, step: Step): Value | undefined {
  if (typeof step === 'string') return parent instanceof Map ? parent.get(step) : undefined;
  if (!Array.isArray(parent)) return undefined;
  const item = indexOf(parent).get(stepKey(step));
  if (item !== undefined && idOf(item, step.by) === step.id) return item;
  // An item's id may have been edited in place since it was indexed.
  return parent.find((candidate) => idOf(candidate, step.by) === step.id);
}

export function valueAt(root: Value | undefined, path: Path): Value | undefined {
  let value = root;
  for (const step of path) value = childOf(value, step);
  return value;
}

export function removeChild(parent: Value | undefined, step: Step): void {
  const child = childOf(parent, step);
  if (child === undefined) return;
  if (parent instanceof Map) parent.delete(step as string);
  else if (Array.isArray(parent)) {
    parent.splice(parent.indexOf(child), 1);
    indexOf(parent).delete(stepKey(step));
  }
}

/** Replaces a child in place, or adds it: in front of `before`, else last. */
export function putChild(parent: Value | undefined, step: Step, child: Value, before?: Step): void {
  if (parent instanceof Map && typeof step === 'string') {
    const keys = before === undefined || parent.has(step) ? [] : [...parent.keys()];
    parent.set(step, child);
    const from = keys.indexOf(before as string);
    if (from >= 0) reorder(parent, keys.slice(from));
  } else if (Array.isArray(parent) && typeof step !== 'string') {
    const old = indexOf(parent).get(stepKey(step));
    const next = before === undefined ? undefined : childOf(parent, before);
    if (old !== undefined && idOf(old, step.by) === step.id) parent[parent.indexOf(old)] = child;
    else if (next !== undefined) parent.splice(parent.indexOf(next), 0, child);
    else parent.push(child);
    enter(indexOf(parent), child);
  }
}

/** Moves the named children to the end, in the order given. */
export function reorder(parent: Value | undefined, steps: readonly Step[]): void {
  const moved = steps.map((step) => childOf(parent, step));
  if (Array.isArray(parent)) {
    const items = new Set(moved.filter((item) => item !== undefined));
    spliceList(parent, 0, parent.length, [...parent.filter((item) => !items.has(item)), ...items]);
    return;
  }
  steps.forEach((step, i) => {
    const child = moved[i];
    removeChild(parent, step);
    if (child !== undefined) putChild(parent, step, child);
  });
}

export function spliceList(list: Value[], index: number, count: number, added: Value[]): void {
  // No spread: a long list would overflow the stack.
  const tail = list.slice(index + count);
  list.length = Math.min(index, list.length);
  for (const item of added) list.push(item);
  for (const item of tail) list.push(item);
  indexes.delete(list);
}
