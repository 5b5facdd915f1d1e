// Each top-level key merges by itself, so a change to the merged state needs only the keys that changed.

import { isUnchanged } from '../model/diff.js';
import { sameStamps, stampsOfChild } from '../model/stamp.js';
import { type Fields, type Step, same } from '../model/value.js';
import { Branch, type Conflict, type Union } from './merged.js';
import { type Candidate, hasOwnContent } from './ranking.js';

type State = Omit<Candidate, 'agent'>;

export function notedKeys({ notes }: State): string[] {
  return notes ? [...notes.values()].map(({ path }) => path[0] as string) : [];
}

export function topKeys(state: State): string[] {
  return [...(state.value as Fields).keys(), ...notedKeys(state)];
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

function spokenKeys({ value, stamps }: State): string[] {
  return [...(value as Fields)].flatMap(([key, child]) =>
    hasOwnContent(child, stampsOfChild(stamps, key)) ? key : [],
  );
}

/** Beyond this many keys, one pass over all states is as fast. */
const MAX_KEYS = 16;

/** The keys in which two lists of states differ. They changed `inPlace` if they are few, and the merged keys keep their order. */
export function compareStates(
  olds: readonly Candidate[],
  nexts: readonly Candidate[],
): { changed: Set<string>; inPlace: boolean } {
  const changed = new Set<string>();
  let inPlace = true;
  // A new or missing agent puts the pairs out of step, which only makes more keys count as changed.
  for (let i = 0; i < Math.max(olds.length, nexts.length); i++) {
    const [old, next] = [olds[i], nexts[i]];
    const isPair = old && next && old.agent === next.agent;
    const keys = isPair
      ? changedKeys(old, next)
      : [...changedKeys(old, undefined), ...changedKeys(undefined, next)];
    for (const key of keys) changed.add(key);
    inPlace &&= Boolean(
      isPair && ((old.value === next.value && keys.length === 0) || same(spokenKeys(old), spokenKeys(next))),
    );
  }
  // A note can put a key in a place of its own.
  const noted = changed.size > 0 && [...olds, ...nexts].some(({ notes }) => notes);
  return { changed, inPlace: inPlace && !noted && changed.size <= MAX_KEYS };
}

/** `whole`, with the keys of `fresh` as that has them. Undefined unless both have all of the `keys`. */
export function withKeys(whole: Union, fresh: Union, keys: Set<string>): Union | undefined {
  const parts = [...(whole.root.parts ?? [])];
  const listed = new Set([...keys, ...[...whole.conflicts, ...whole.handoffs].map(({ path }) => path[0])]);
  const places = new Map<Step | undefined, number>();
  for (const [i, { step }] of parts.entries()) if (listed.has(step)) places.set(step, i);
  const changed = fresh.root.parts?.filter(({ step }) => places.has(step)) ?? [];
  if (changed.length < keys.size) return undefined;
  for (const part of changed) parts[places.get(part.step) as number] = part;
  const replaced = (kind: 'conflicts' | 'handoffs'): Conflict[] =>
    whole[kind]
      .filter(({ path }) => !keys.has(path[0] as string))
      .concat(fresh[kind])
      .sort((a, b) => (places.get(a.path[0]) ?? 0) - (places.get(b.path[0]) ?? 0));
  return { root: new Branch(parts, 'map'), conflicts: replaced('conflicts'), handoffs: replaced('handoffs') };
}

/** The union of the keys that several unions are of, in their order. */
export function joinUnions(unions: Union[]): Union {
  return {
    root: new Branch(
      unions.flatMap(({ root }) => root.parts ?? []),
      'map',
    ),
    conflicts: unions.flatMap(({ conflicts }) => conflicts),
    handoffs: unions.flatMap(({ handoffs }) => handoffs),
  };
}
