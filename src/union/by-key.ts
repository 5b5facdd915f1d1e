// Each top-level key merges by itself, so a part of the merged state needs only that part of each agent's.

import { isUnchanged } from '../model/diff.js';
import { type Stamps, sameStamps, stampsOfChild } from '../model/stamp.js';
import { childOf } from '../model/tree.js';
import { type Fields, type Path, type Step, same, type Value } from '../model/value.js';
import { isContentStep } from './fields.js';
import { Branch, type Conflict, type Union } from './merged.js';
import { type Candidate, hasOwnContent } from './ranking.js';

type State = Omit<Candidate, 'agent'>;

export function notedKeys({ notes }: State): string[] {
  return notes ? [...notes.values()].map(({ path }) => path[0] as string) : [];
}

export function topKeys(state: State): string[] {
  return [...(state.value as Fields).keys(), ...notedKeys(state)];
}

/** The states that have something at some top-level keys, cut down to those. The keys may come in another order. */
export function cutTo(keys: ReadonlySet<string>, states: readonly Candidate[]): Candidate[] {
  const cuts: Candidate[] = [];
  for (const { agent, value, stamps, notes } of keys.size ? states : []) {
    const [fields, cut] = [value as Fields, new Map<string, Value>()];
    const inner: Stamps['inner'] = stamps.inner && new Map();
    for (const key of keys.size < fields.size ? keys : fields.keys()) {
      const child = fields.get(key);
      if (child === undefined || !keys.has(key)) continue;
      cut.set(key, child);
      inner?.set(key, stampsOfChild(stamps, key));
    }
    const noted = notes && new Map([...notes].filter(([, { path }]) => keys.has(path[0] as string)));
    if (cut.size || noted?.size)
      cuts.push({
        agent,
        value: cut,
        stamps: inner ? { stamp: stamps.stamp, inner } : stamps,
        notes: noted?.size ? noted : undefined,
      });
  }
  return cuts;
}

/** Takes out of `cuts` the items of a list that some paths under its key do not name, if that changes nothing at those paths. */
export function dropOtherItems(cuts: Candidate[], key: string, paths: Path[]): void {
  const items = paths.map(([, step]) => step);
  if (!items.every((step) => typeof step === 'object' && !isContentStep(step))) return;
  const holders = cuts
    .map(({ value }) => value as Fields)
    .filter((fields) => (fields.get(key) ?? null) !== null);
  if (
    cuts.some((cut) => notedKeys(cut).includes(key)) ||
    !holders.every((fields) => Array.isArray(fields.get(key)))
  )
    return;
  for (const fields of holders) {
    const named = new Set(items.map((step) => childOf(fields.get(key), step as Step)));
    fields.set(
      key,
      [...named].filter((item) => item !== undefined),
    );
  }
}

/** The top-level keys whose union may differ, now that an agent has `next` in place of `old`. */
export function changedKeys([old, next]: StateChange): string[] {
  if (!old || !next) return [old, next].flatMap((state) => (state ? topKeys(state) : []));
  const [before, after] = [old.value as Fields, next.value as Fields];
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

/** An agent's state before and after. */
export type StateChange = [old: State | undefined, next: State | undefined];

/** By agent: the states that are not the very same in both. */
export function changesBetween(
  olds: readonly Candidate[],
  nexts: readonly Candidate[],
): Map<string, StateChange> {
  const changes = new Map(olds.map((old): [string, StateChange] => [old.agent, [old, undefined]]));
  for (const next of nexts) {
    const [old] = changes.get(next.agent) ?? [];
    if (old?.value === next.value && old.stamps === next.stamps && old.notes === next.notes)
      changes.delete(next.agent);
    else changes.set(next.agent, [old, next]);
  }
  return changes;
}

/** Whether a change leaves the merged keys in their order, if no agent has a note. */
export function keepsKeys([old, next]: StateChange): boolean {
  return old !== undefined && next !== undefined && same(spokenKeys(old), spokenKeys(next));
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
