import { diffArrays } from 'diff';
import { sameStep, startsWith } from './path.js';
import { ownStamps, putStamps, type Stamp, type Stamps } from './stamp.js';
import { parentToChange, putChild, removeChildren, reorder, spliceList, valueAt } from './tree.js';
import {
  childrenOf,
  clone,
  type Fields,
  isScalar,
  itemOf,
  type Kind,
  kindOf,
  type Path,
  type Step,
  same,
  stepKey,
  type Value,
} from './value.js';

export type Change =
  | { op: 'set'; path: Path; from?: Value; to: Value; before?: Step }
  | { op: 'remove'; path: Path; from: Value }
  | { op: 'splice'; path: Path; index: number; removed: Value[]; added: Value[] }
  /** No change of value: the children's new order, or the items of a plain list whose keys moved. */
  | { op: 'order'; path: Path; order: Step[]; items?: [index: number, item: Value][] }
  | { op: 'renew'; path: Path };

export interface Hunk {
  /** The place in the list once the hunks before this one are applied. */
  index: number;
  removed: Value[];
  added: Value[];
}

/** Placing a child costs a pass over its parent; beyond this many, one `order` is cheaper. */
const MAX_PLACED = 8;
const MAX_LIST_EDITS = 200;

export function listHunks(old: Value[], next: Value[]): Hunk[] {
  const shortest = Math.min(old.length, next.length);
  let head = 0;
  while (head < shortest && same(old[head], next[head])) head++;
  let tail = 0;
  while (tail < shortest - head && same(old.at(-1 - tail), next.at(-1 - tail))) tail++;
  const removed = old.slice(head, old.length - tail);
  const added = next.slice(head, next.length - tail);
  if (removed.length + added.length === 0) return [];
  const parts =
    removed.length > 1 && added.length > 1
      ? diffArrays(removed, added, { comparator: same, maxEditLength: MAX_LIST_EDITS })
      : undefined;
  if (!parts) return [{ index: head, removed, added }];
  const hunks: Hunk[] = [];
  let open: Hunk | undefined;
  let index = head;
  for (const part of parts) {
    if (part.added || part.removed) {
      if (!open) hunks.push({ index, removed: [], added: [] });
      open = hunks.at(-1) as Hunk;
      open[part.added ? 'added' : 'removed'] = part.value;
    } else open = undefined;
    if (!part.removed) index += part.value.length;
  }
  return hunks;
}

function diffChildren(old: Value, next: Value, kind: Kind, path: Path, out: Change[]): void {
  const [children, nexts] = [childrenOf(old, kind), childrenOf(next, kind)];
  // Most edits leave every child in its place.
  if (children.length === nexts.length && children.every(([step], i) => sameStep(step, nexts[i]?.[0]))) {
    children.forEach(([step, from], i) => {
      const to = nexts[i]?.[1] as Value;
      if (!isUnchanged(from, to)) diffInto(from, to, [...path, step], out);
    });
    return;
  }
  const olds = new Map(children.map((child) => [stepKey(child[0]), child]));
  const keys = new Set(nexts.map(([step]) => stepKey(step)));
  const kept: string[] = [];
  for (const [key, [step, from]] of olds) {
    if (keys.has(key)) kept.push(key);
    else out.push({ op: 'remove', path: [...path, step], from });
  }
  const placed: [Extract<Change, { op: 'set' }>, number][] = [];
  const keptSteps: Step[] = [];
  let moved = false;
  for (const [step, to] of nexts) {
    const from = olds.get(stepKey(step));
    if (from) {
      moved ||= kept[keptSteps.length] !== stepKey(step);
      keptSteps.push(step);
      if (!isUnchanged(from[1], to)) diffInto(from[1], to, [...path, step], out);
    } else {
      const change = { op: 'set' as const, path: [...path, step], to };
      out.push(change);
      if (keptSteps.length < kept.length) placed.push([change, keptSteps.length]);
    }
  }
  if (moved || placed.length > MAX_PLACED) {
    out.push({ op: 'order', path, order: nexts.map(([step]) => step) });
  } else for (const [change, next] of placed) change.before = keptSteps[next];
}

/** Whether two values are `same`, and their keys also come in the same order. */
export function isUnchanged(a: Value | undefined, b: Value): boolean {
  if (a === b || isScalar(b)) return same(a, b);
  if (Array.isArray(b))
    return Array.isArray(a) && a.length === b.length && b.every((item, i) => isUnchanged(a[i], item));
  if (!(a instanceof Map) || a.size !== b.size) return false;
  const keys = a.keys();
  for (const key of b.keys())
    if (key !== keys.next().value || !isUnchanged(a.get(key), b.get(key) as Value)) return false;
  return true;
}

/** `next`, with the very parts of `old` wherever they are unchanged. Comparing the two is then quick. */
export function sharing<T extends Value>(old: Value | undefined, next: T): T {
  if (Array.isArray(next) && Array.isArray(old))
    return next.map((item, i) => (isUnchanged(old[i], item) ? old[i] : item)) as T;
  if (!(next instanceof Map && old instanceof Map)) return next;
  return new Map([...(next as Fields)].map(([key, child]) => [key, sharing(old.get(key), child)])) as T;
}

function diffList(from: Value[], to: Value[], path: Path, out: Change[]): void {
  const spliced = [...from];
  for (const hunk of listHunks(from, to)) {
    out.push({ op: 'splice', path, ...hunk });
    spliceList(spliced, hunk.index, hunk.removed.length, hunk.added);
  }
  const items = [...to.entries()].filter(([i, item]) => !isUnchanged(spliced[i], item));
  if (items.length) out.push({ op: 'order', path, order: [], items });
}

function diffInto(from: Value, to: Value, path: Path, out: Change[]): void {
  if (from instanceof Map && to instanceof Map) diffChildren(from, to, 'map', path, out);
  else if (Array.isArray(from) && Array.isArray(to)) {
    const kind = kindOf(to.length ? to : from);
    if (kind !== 'list' && (from.length === 0 || kindOf(from) === kind)) {
      diffChildren(from, to, kind, path, out);
    } else diffList(from, to, path, out);
  } else if (!same(from, to)) out.push({ op: 'set', path, from, to });
}

/** The smallest useful account of an edit: appending an item is one item, not the list. */
export function diff(from: Value, to: Value, path: Path = []): Change[] {
  const changes: Change[] = [];
  diffInto(from, to, path, changes);
  return changes;
}

/** Changes `root` in place. A change whose place is missing is passed over. */
export function applyChanges(root: Fields, changes: Change[]): void {
  let gone: Step[] = [];
  for (const [i, change] of changes.entries()) {
    const { path } = change;
    if (change.op === 'set') {
      putChild(parentToChange(root, path), path.at(-1) as Step, clone(change.to), change.before);
    } else if (change.op === 'remove') {
      // Siblings go together, so that their list is passed over once.
      gone.push(path.at(-1) as Step);
      const next = changes[i + 1];
      if (
        next?.op === 'remove' &&
        next.path.length === path.length &&
        startsWith(next.path, path.slice(0, -1))
      )
        continue;
      removeChildren(parentToChange(root, path), gone);
      gone = [];
    } else if (change.op === 'order') {
      const parent = valueAt(root, path);
      reorder(parent, change.order);
      if (change.items && Array.isArray(parent)) {
        const items = new Map(change.items);
        spliceList(
          parent,
          0,
          parent.length,
          parent.map((item, i) => clone(items.get(i) ?? item)),
        );
      }
    } else if (change.op === 'splice') {
      const list = valueAt(root, path);
      if (Array.isArray(list)) {
        spliceList(list, change.index, change.removed.length, clone(change.added));
      }
    }
  }
}

/** Items with an id keep their own stamps even while their list is not keyed throughout. */
function stampHunk(root: Stamps, path: Path, hunk: Hunk, stamp: Stamp): void {
  const list = ownStamps(root, path);
  list.touched = stamp;
  const gone = new Map<string, Value>();
  for (const value of hunk.removed) {
    const item = itemOf(value);
    if (item) gone.set(stepKey(item), value);
  }
  for (const value of hunk.added) {
    const item = itemOf(value);
    if (!item) continue;
    const old = gone.get(stepKey(item));
    gone.delete(stepKey(item));
    if (old) stampChanges(root, diff(old, value, [...path, item]), stamp);
    else putStamps(root, [...path, item], { stamp });
  }
}

/** Gives `stamp` to what changed, in place. Every other field keeps its time. */
export function stampChanges(root: Stamps, changes: Change[], stamp: Stamp): void {
  for (const change of changes) {
    const { path } = change;
    if (change.op === 'splice') stampHunk(root, path, change, stamp);
    else if (change.op === 'remove') {
      const parent = ownStamps(root, path.slice(0, -1));
      parent.inner?.delete(stepKey(path.at(-1) as Step));
      parent.touched = stamp;
    } else if (change.op !== 'order' && root.stamp !== stamp) putStamps(root, path, { stamp });
  }
}

export function pathsOf(changes: Change[]): Path[] {
  return changes.flatMap(({ op, path }) => (op === 'order' ? [] : [path]));
}

export function changedPaths(from: Fields, to: Fields): Path[] {
  return pathsOf(diff(from, to));
}

export function agreeAt(a: Fields, b: Fields): (path: Path) => boolean {
  return (path) => same(valueAt(a, path), valueAt(b, path));
}

/** What a change took away, if anything. */
export function replacedBy(change: Change): Value | undefined {
  return change.op === 'splice' ? change.removed : 'from' in change ? change.from : undefined;
}
