// Each top-level key merges by itself, so a part of the merged state needs only that part of each agent's.

import { isUnchanged } from '../model/diff.js';
import { type Stamps, sameStamps, stampsOfChild } from '../model/stamp.js';
import type { Fields } from '../model/value.js';
import type { Candidate } from './ranking.js';

type State = Omit<Candidate, 'agent'>;

export function notedKeys({ notes }: State): string[] {
  return notes ? [...notes.values()].map(({ path }) => path[0] as string) : [];
}

export function topKeys(state: State): string[] {
  return [...(state.value as Fields).keys(), ...notedKeys(state)];
}

/** An agent's state, cut down to some top-level keys, in any order. Undefined if it has nothing there. */
export function cutTo(
  keys: ReadonlySet<string>,
  { agent, value, stamps, notes }: Candidate,
): Candidate | undefined {
  const fields = value as Fields;
  const cut: Fields = new Map();
  const inner: Stamps['inner'] = stamps.inner && new Map();
  for (const key of keys.size < fields.size ? keys : fields.keys()) {
    const child = fields.get(key);
    if (child === undefined || !keys.has(key)) continue;
    cut.set(key, child);
    inner?.set(key, stampsOfChild(stamps, key));
  }
  const noted = notes && new Map([...notes].filter(([, { path }]) => keys.has(path[0] as string)));
  if (cut.size === 0 && !noted?.size) return undefined;
  return { agent, value: cut, stamps: inner ? { stamp: stamps.stamp, inner } : stamps, notes: noted };
}

export function cutAll(keys: ReadonlySet<string>, states: readonly Candidate[]): Candidate[] {
  if (keys.size === 0) return [];
  return states.map((state) => cutTo(keys, state)).filter((state) => state !== undefined);
}

/** The top-level keys whose union may differ, now that an agent has `next` in place of `old`. */
export function changedKeys(old: State | undefined, next: State | undefined): string[] {
  if (!old || !next) return [old, next].flatMap((state) => (state ? topKeys(state) : []));
  const [before, after] = [old.value as Fields, next.value as Fields];
  if (before === after && old.stamps === next.stamps && old.notes === next.notes) return [];
  const keys = [...before.keys()].filter((key) => !after.has(key));
  for (const [key, value] of after) {
    const sameTimes = sameStamps(stampsOfChild(next.stamps, key), stampsOfChild(old.stamps, key));
    if (!sameTimes || !isUnchanged(before.get(key), value)) keys.push(key);
  }
  return old.notes === next.notes ? keys : [...keys, ...notedKeys(old), ...notedKeys(next)];
}
