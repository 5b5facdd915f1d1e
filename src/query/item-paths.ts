// A path names a list item by its id. One that goes by another key, as `tasks[status=open]`, must not pass for that.

import { badInput } from '../model/errors.js';
import { formatPath } from '../model/path.js';
import { command, some } from '../model/text.js';
import { childOf } from '../model/tree.js';
import { type Item, idOf, itemOf, type Path, type Value } from '../model/value.js';
import { isKeyed } from '../union/fields.js';
import { keyOf } from '../union/rule-table.js';
import type { Rules } from '../union/rules.js';
import type { View } from '../union/view.js';

function itemsMatching(list: Value[], { by, id }: Item): Value[] {
  return list.filter((item) => idOf(item, by) === id);
}

/** Each list on a path, with the step into it. */
function listsOn(view: View, path: Path): { place: Path; step: Item; list: Value[] }[] {
  return path.flatMap((step, i) => {
    const list = typeof step === 'object' ? view.valueAt(path.slice(0, i)) : undefined;
    return Array.isArray(list) ? { place: path.slice(0, i), step: step as Item, list } : [];
  });
}

/** The key that names the items of a list, if one does. */
function idKeyOf(rules: Rules, place: Path, list: Value[]): string | undefined {
  return keyOf(rules.governing(place).rule) ?? list.map(itemOf).find(Boolean)?.by;
}

function namesOf(items: Value[], by: string | undefined): string {
  return by === undefined
    ? ''
    : `: ${some(
        items.map((item) => `${by}=${idOf(item, by)}`),
        8,
      )}`;
}

/** For a read: one match of several would hide the others. */
export function refuseSeveral(view: View, path: Path): void {
  for (const { place, step, list } of listsOn(view, path)) {
    const by = idKeyOf(view.rules, place, list);
    const found = by === step.by ? [] : itemsMatching(list, step);
    if (found.length > 1)
      throw badInput(
        `${formatPath([...place, step])} matches ${found.length} items${namesOf(found, by)}`,
        `name one by its id, or get all of ${formatPath(place)}`,
      );
  }
}

/** Whether a path goes into a list by the key that its items are sure to merge by. Only others need a look at the list. */
export function goesById(rules: Rules, path: Path): boolean {
  return path.every(
    (step, i) =>
      typeof step === 'string' || step.by === (keyOf(rules.governing(path.slice(0, i)).rule) ?? 'id'),
  );
}

/** For a write or a condition: by any other key than the id, each writer would add an item of its own. */
export function refuseOtherKey(view: View, path: Path): void {
  for (const { place, step, list } of listsOn(view, path)) {
    const by = idKeyOf(view.rules, place, list);
    const found = itemsMatching(list, step);
    if (by === undefined || by === step.by) continue;
    const hint = `write ${formatPath([...place, { by, id: idOf(found[0] ?? null, by) ?? 'ID' }, ...path.slice(place.length + 1)])}`;
    throw badInput(`the items of ${formatPath(place)} are named by ${by}, not by ${step.by}`, hint);
  }
  refuseSeveral(view, path);
}

/** For `append` and `incr`: an item with no id is known by its content, so two equal additions to it would be one. */
export function refuseItemWithoutId(view: View, path: Path): void {
  if (goesById(view.rules, path)) return;
  refuseOtherKey(view, path);
  for (const [i, step] of path.entries()) {
    if (typeof step === 'string') continue;
    const [place, made] = [path.slice(0, i), new Map([[step.by, step.id]])];
    const list = view.valueAt(place);
    if (idKeyOf(view.rules, place, Array.isArray(list) && list.length ? list : [made]) !== step.by)
      throw badInput(
        `the items of ${formatPath(place)} have no id, so what is added inside one could be lost`,
        list === undefined
          ? `write ${formatPath([...place, { by: 'id', id: step.id }])}`
          : `give them ids, or name them by ${step.by}: ${command('resolve', formatPath(place), '--rule', `by=${step.by}`)}`,
      );
  }
}

/** The outermost list on a path whose items have no ids. It is one field, and an edit inside it is an edit of the list. */
export function plainListOn(view: View, path: Path): Path | undefined {
  return listsOn(view, path).find(
    ({ place, list }) => list.length > 0 && !isKeyed(list, view.rules.governing(place).rule),
  )?.place;
}

/** A warning for each new item whose id differs from another's only in case. */
export function lookalikeIds(before: View, path: Path): string[] {
  return listsOn(before, path).flatMap(({ place, step, list }) => {
    const isNew = childOf(list, step) === undefined;
    const alike = isNew
      ? list.map((item) => idOf(item, step.by)).find((id) => id?.toLowerCase() === step.id.toLowerCase())
      : undefined;
    return alike
      ? `${formatPath([...place, step])} is a new item, beside ${alike}. If you meant that one, unset this`
      : [];
  });
}
