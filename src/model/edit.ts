import { add } from './decimal.js';
import { HermesError } from './errors.js';
import { formatPath } from './path.js';
import { brief } from './text.js';
import { childOf, putChild, removeChild, spliceList, valueAt } from './tree.js';
import {
  childrenOf,
  type Digits,
  type Fields,
  idOf,
  isDigits,
  isScalar,
  itemOf,
  kindOf,
  type Path,
  type Step,
  stepKey,
  typedWord,
  type Value,
} from './value.js';

function refuse(path: Path, value: Value, wanted: string): never {
  throw new HermesError(
    'input',
    `${formatPath(path)} holds ${brief(value)}, which is not ${wanted}`,
    'set it to a new value, or unset it first',
  );
}

/** Sets a field in place, making the maps and list items on the way to it. */
export function setField(root: Fields, path: Path, value: Value): void {
  let parent: Value = root;
  path.forEach((step, i) => {
    const keyed = typeof step !== 'string';
    if (keyed ? !Array.isArray(parent) : !(parent instanceof Map)) {
      refuse(path.slice(0, i), parent, keyed ? 'a list' : 'a map');
    }
    if (keyed && (parent as Value[]).filter((item) => idOf(item, step.by) === step.id).length > 1) {
      throw new HermesError(
        'input',
        `${formatPath(path.slice(0, i + 1))} names several items`,
        'make their ids distinct',
      );
    }
    const next = path[i + 1];
    const old = childOf(parent, step);
    let child = next === undefined ? value : (old ?? (typeof next === 'string' ? new Map() : []));
    if (keyed && child !== old) {
      if (!(child instanceof Map)) refuse(path.slice(0, i + 1), child, 'a map');
      const id = old instanceof Map ? (old.get(step.by) as Value) : typedWord(step.id);
      child = new Map([[step.by, id], ...child]);
    }
    if (child !== old) putChild(parent, step, child);
    parent = child;
  });
}

export function unsetField(root: Fields, path: Path): void {
  if (valueAt(root, path) === undefined) {
    throw new HermesError(
      'refused',
      `there is no field ${formatPath(path)} in this agent's file`,
      'an agent can remove only its own value; to clear a scalar for all, set it to null',
    );
  }
  removeChild(valueAt(root, path.slice(0, -1)), path.at(-1) as Step);
}

export function appendItem(root: Fields, path: Path, value: Value): void {
  const list = valueAt(root, path) ?? [];
  if (!Array.isArray(list)) refuse(path, list, 'a list');
  const kind = kindOf(list);
  const item = itemOf(value);
  if (item && kind === item.by && childOf(list, item) !== undefined) {
    const hint = `change it with set ${formatPath([...path, item])}.FIELD=VALUE`;
    throw new HermesError('input', `${formatPath(path)} already has an item with ${stepKey(item)}`, hint);
  }
  spliceList(list, list.length, 0, [value]);
  setField(root, path, list);
}

export function increment(root: Fields, path: Path, by: Digits): Digits {
  const old = valueAt(root, path) ?? { digits: '0' };
  if (!isDigits(old)) refuse(path, old, 'a number');
  const sum = add(old, by);
  setField(root, path, sum);
  return sum;
}

/** Lays `patch` over `root` as field_union would. Gives the fields that it named. */
export function patchFields(root: Fields, patch: Value, path: Path = []): Path[] {
  const old = valueAt(root, path);
  const kind = kindOf(patch);
  const mergeable = old !== undefined && kind !== 'scalar' && kind !== 'list' && kind === kindOf(old);
  if (mergeable)
    return childrenOf(patch, kind).flatMap(([step, child]) => patchFields(root, child, [...path, step]));
  const keyed = Array.isArray(old) && kindOf(old) !== 'list';
  const silent =
    patch === null ? old !== undefined && !isScalar(old) : keyed && Array.isArray(patch) && !patch.length;
  if (silent) return [];
  setField(root, path, patch);
  return [path];
}
