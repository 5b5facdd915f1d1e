// What edits of a plain list have in common. An agent holds the items that it added, and notes which of others' it
// took out. Where it has seen the whole list, it also holds the places of the others' items, to say their order.

import { fingerprint } from '../model/fingerprint.js';
import { groupBy } from '../model/groups.js';
import type { Value } from '../model/value.js';
import type { Field } from '../union/fields.js';

export type ListField = Field & { value: Value[] };

/** For each value of a list, the item of an earlier list that it is. Of equal items, those in place are taken first. */
export function pairOff<T extends { print: string }>(list: Value[], items: T[]): (T | undefined)[] {
  const prints = list.map((value) => fingerprint(value));
  const shorter = Math.min(prints.length, items.length);
  let [start, end] = [0, 0];
  while (start < shorter && prints[start] === items[start]?.print) start++;
  while (start + end < shorter && prints.at(-1 - end) === items.at(-1 - end)?.print) end++;
  const between = groupBy(items.slice(start, items.length - end), ({ print }) => print);
  return prints.map((print, i) =>
    i < start
      ? items[i]
      : i >= prints.length - end
        ? items.at(i - prints.length)
        : between.get(print)?.shift(),
  );
}

/** Whether the items that stay are in their old order, with any new ones after them. */
export function keepsOrder<T>(old: T[], paired: (T | undefined)[]): boolean {
  const staying = new Set(paired);
  return old.filter((item) => staying.has(item)).every((item, i) => item === paired[i]);
}
