// A command, or a save with a stated base, says what a plain list is to be. The agent's own list is made to bring that about.

import { fileOf } from '../history/snapshot.js';
import { copyOf, type Original } from '../infer/classify.js';
import {
  type Evidence,
  isShown,
  isSinceBase,
  othersAt,
  shownList,
  standingValue,
} from '../infer/evidence.js';
import { knownValues, statesSeen, stillHeld } from '../infer/handoffs.js';
import { fingerprint } from '../model/fingerprint.js';
import {
  type Basis,
  isCopy,
  isStatedCopy,
  itemNamer,
  type Known,
  listOf,
  type Stamp,
  type Stamped,
  type StampedItem,
  saidAt,
  stampedItems,
} from '../model/stamp.js';
import { hasItem, valueAt } from '../model/tree.js';
import { type Path, same, type Value } from '../model/value.js';
import type { Field } from '../union/fields.js';
import { isKeyed } from '../union/fields.js';
import { byItemName, familyOf, listsOfFamily, type Member, plainPart } from '../union/plain-lists.js';
import { type AgentValue, Knowledge } from '../union/ranking.js';
import type { View } from '../union/view.js';
import { keepsOrder, type ListField, pairOff } from './list-items.js';
import { keptStamp, mergedWith } from './put.js';

/** How many of its items that others have taken out with proof an agent keeps, so that their `undo` can bring them back. */
const MAX_TAKEN = 16;

function knownOf({ name, holders }: Member, basis: Basis): Known {
  return [name, Math.max(...holders.map(({ stamp }) => saidAt(stamp))), basis];
}

function distinct(known: Known[]): Known[] {
  return [...new Map(known.map((one) => [one.join(), one])).values()];
}

/** What the agent's own value had replaced. */
function knownBefore(evidence: Evidence, path: Path): Known[] {
  return [...(standingValue(evidence, path)?.stamp.replaces ?? [])];
}

/** The last items that it has taken out with proof. Nobody may hold them now, but an `undo` or a file that returns can bring them back. */
function takenBefore(evidence: Evidence, path: Path): Known[] {
  return knownBefore(evidence, path)
    .filter(([, , basis]) => basis === 'proven')
    .sort((a, b) => a[1] - b[1])
    .slice(-MAX_TAKEN);
}

/** The agent's list, if the merged list is made of it. */
export function ownList(evidence: Evidence, path: Path): AgentValue | undefined {
  const [own, shown] = [standingValue(evidence, path), shownList(evidence.merged, path)];
  return own && shown && isShown(evidence, path) ? listsOfFamily(familyOf(shown), [own])[0] : undefined;
}

function itemsToKeep(evidence: Evidence, path: Path, own: AgentValue | undefined): StampedItem[] {
  const [items, knowledge] = [own ? stampedItems(own) : [], new Knowledge(othersAt(evidence, path))];
  const spent = new Set(items.filter((item) => knowledge.firmness(item) === 'proven').slice(0, -MAX_TAKEN));
  return items.filter((item) => !spent.has(item));
}

/**
 * The merged list's items as the agent would hold them. It takes over one that its own unrelated list has too, and
 * one that could go with any edit, because it stands only as a guessed copy or in a list that a file has left out.
 */
function heldItems(evidence: Evidence, path: Path): StampedItem[] {
  const { agent, version } = evidence;
  const merged = evidence.merged as View;
  const leftOut = new Set(merged.leftOutAt(path).map((one) => one.agent));
  const list = ownList(evidence, path);
  const unrelated = list ? undefined : standingValue(evidence, path)?.value;
  const copies = byItemName(list ? stampedItems(list).filter(({ stamp }) => stamp.of !== undefined) : []);
  return merged.membersAt(path).map(({ holders, ...item }) => {
    const originals = holders.filter(({ stamp }) => !isCopy(stamp));
    const own = originals.find((one) => one.agent === agent);
    const firm = hasItem(unrelated, item.value)
      ? undefined
      : originals.find((one) => !leftOut.has(one.agent));
    // What stood only as a copy is new here. Its original may have been taken out.
    const { at } = originals.length ? (holders[0] as Original).stamp : evidence.stamp(path);
    return {
      ...item,
      stamp:
        own?.stamp ??
        (firm
          ? { ...copyOf(firm), of: copies.has(item.name) ? firm.agent : undefined }
          : { at, source: version.source, again: version.time }),
    };
  });
}

/**
 * The stamp by which a list has these items and no others. What its writer had not `seen` of the others is a conflict.
 * What it knew is noted as far as another agent holds it, and `always` for the items of these names.
 */
function stampFor(
  evidence: Evidence,
  field: ListField,
  family: string,
  items: StampedItem[],
  seen: Known[],
  always: string[] = [],
): Stamp {
  const { path } = field;
  const lists = listsOfFamily(family, evidence.merged?.agentValuesAt(path) ?? []);
  const [knowledge, given] = [new Knowledge(lists, seen), byItemName(items)];
  const held = valueAt(fileOf(evidence.origin), path);
  const all = lists.flatMap(stampedItems);
  const originals = byItemName(all.filter(({ stamp }) => !isCopy(stamp)));
  const others = all.flatMap((item): Known[] => {
    if (given.has(item.name) || isStatedCopy(item.stamp) || knowledge.firmness(item)) return [];
    const wasKnown =
      !originals.has(item.name) || hasItem(field.value, item.value) || hasItem(held, item.value);
    return [[item.name, item.stamp.at, wasKnown ? 'presumed' : 'unseen']];
  });
  const stamp = { ...evidence.stamp(path), family };
  // What is known must not reach the items that are given.
  const since = new Map<string, number>();
  for (const {
    print,
    name,
    stamp: { at },
  } of items)
    for (const key of [print, name]) since.set(key, Math.min(at, since.get(key) ?? at));
  const isKept = new Set(always);
  const known = [
    ...(stillHeld(evidence, path, [...others, ...seen]) ?? []),
    ...[...others, ...seen].filter(([key]) => isKept.has(key)),
    ...takenBefore(evidence, path),
  ];
  const replaces = distinct(known).map(
    ([key, upTo, basis]): Known => [key, Math.min(upTo, (since.get(key) ?? stamp.at) - 1), basis],
  );
  return { ...stamp, replaces: replaces.length ? replaces : undefined };
}

/** The other agents' lists that have taken out an item which the writer gives again, as it has last read it or has itself written it since. */
export function removalsUnseen(
  evidence: Evidence,
  path: Path,
  given: Value[],
  read: View | undefined,
): Known[] {
  const [now, own] = [evidence.merged?.valueAt(path), standingValue(evidence, path)];
  const ownAtRead = read?.agentValuesAt(path).find(({ agent }) => agent === evidence.agent)?.stamp.at ?? -1;
  const back = [
    ...(read?.membersAt(path) ?? []).map((item) => ({ ...item, stamp: (item.holders[0] as Original).stamp })),
    ...(Array.isArray(own?.value) ? stampedItems(own).filter(({ stamp }) => stamp.at > ownAtRead) : []),
  ].filter(({ value }) => hasItem(given, value) && !hasItem(now, value));
  return (back.length ? othersAt(evidence, path) : [])
    .filter((other) => {
      const knowledge = new Knowledge([other]);
      return back.some((item) => knowledge.covers(item));
    })
    .map(({ value, stamp }) => [fingerprint(value), stamp.at, 'unseen']);
}

/** `set`: the list has these items and no others. */
export function setList(evidence: Evidence, field: ListField, append?: string): Stamped {
  const { merged } = evidence;
  const { path, value: list } = field;
  const [fresh, shown] = [evidence.stamp(path), shownList(merged, path)];
  // A list with ids merges by item, so this takes nothing out of it.
  if (shown && isKeyed(merged?.valueAt(path) as Value[], 'newest'))
    return { value: list, stamps: { stamp: fresh } };
  // First appends on two branches belong together.
  const family = shown ? familyOf(shown) : fingerprint(append ? [] : list);
  const paired = pairOff(list, shown ? (merged as View).membersAt(path) : []);
  const named = itemNamer(new Set(paired.flatMap((member) => member?.name ?? [])));
  const states = statesSeen(evidence, field);
  // An item that was gone by the last read is not this write's to take out, whatever an earlier read showed.
  const isInPlay = ({ value }: Member): boolean =>
    [merged, states[0]?.[0]].some((state) => hasItem(state?.valueAt(path), value));
  const seen = states.flatMap(([state, basis]) =>
    state
      .membersAt(path)
      .filter(isInPlay)
      .map((member) => knownOf(member, basis)),
  );
  const [knowledge, saved] = [new Knowledge([], seen), valueAt(fileOf(evidence.origin), path)];
  const items = list.map((value, i): StampedItem => {
    const { holders = [], ...item } = paired[i] ?? { ...named(value, { ...fresh, append }), holders: [] };
    const read = holders.filter(
      ({ agent, stamp }) =>
        !isCopy(stamp) &&
        ((agent === evidence.agent && hasItem(saved, value)) || knowledge.covers({ ...item, stamp })),
    );
    return { ...item, value, stamp: read.length ? keptStamp(evidence, read) : fresh };
  });
  // What the others took out stays out, also if they withdraw their lists.
  const earlier = listsOfFamily(family, othersAt(evidence, path)).flatMap(
    ({ stamp }) => stamp.replaces ?? [],
  );
  const stamp = stampFor(evidence, field, family, items, [
    ...knownValues(evidence, field, fresh.at, family),
    ...seen,
    ...earlier,
    ...removalsUnseen(evidence, path, list, states[0]?.[0]),
  ]);
  return listOf(items, { ...stamp, orderedAt: fresh.at }, fresh);
}

/** The agent's list with the places of all `items`. Its own that others have taken out, or that were held back, stay in it. */
function listWith(
  evidence: Evidence,
  field: ListField,
  items: StampedItem[],
  removed: Known[],
  inOrder: boolean,
): Stamped {
  const { path } = field;
  const own = ownList(evidence, path);
  const standing = byItemName((evidence.merged as View).membersAt(path));
  const names = new Set([...items.map(({ name }) => name), ...standing.keys()]);
  for (const [name] of removed) names.add(name);
  const dormant = itemsToKeep(evidence, path, own).filter(
    ({ name, stamp }) => !names.has(name) && !isStatedCopy(stamp),
  );
  const family = familyOf(shownList(evidence.merged, path) as AgentValue);
  const stamp = stampFor(
    evidence,
    field,
    family,
    items,
    [...removed, ...knownBefore(evidence, path)],
    // An item that was read may belong to a commit that is recorded only after this.
    [
      ...dormant.flatMap(({ print, name }) => [print, name]),
      ...removed.flatMap(([name]) => (standing.has(name) ? [] : name)),
    ],
  );
  const ordered = (orderedAt: number | undefined): Stamped =>
    listOf([...dormant, ...items], { ...stamp, orderedAt }, own?.stamps.stamp);
  // An order that it need not say cannot undo one that was made on another branch.
  const unordered = inOrder && ordered(own?.stamp.orderedAt);
  return unordered &&
    same(
      mergedWith(evidence, path, unordered),
      items.map(({ value }) => value),
    )
    ? unordered
    : ordered(stamp.at);
}

export function appendToList(evidence: Evidence, path: Path, value: Value, append: string): Stamped {
  const shown = shownList(evidence.merged, path);
  const list = [...(shown ? ((evidence.merged as View).valueAt(path) as Value[]) : []), value];
  const field: ListField = { path, value: list, rule: 'newest' };
  if (!shown) return setList(evidence, field, append);
  const [fresh, own] = [evidence.stamp(path), ownList(evidence, path)];
  const item = itemNamer()(value, { ...fresh, append });
  const known = distinct([
    ...(stillHeld(evidence, path, knownBefore(evidence, path)) ?? []),
    ...takenBefore(evidence, path),
  ]);
  const replaces = known.length ? known : undefined;
  // An append does not settle what a guess has held back.
  const { orderedAt, sentAt } = own?.stamp ?? {};
  const stamp = { ...fresh, family: familyOf(shown), orderedAt, sentAt, replaces };
  const longer = listOf([...itemsToKeep(evidence, path, own), item], stamp, own?.stamps.stamp);
  return (own || !standingValue(evidence, path)) && same(mergedWith(evidence, path, longer), list)
    ? longer
    : listWith(evidence, field, [...heldItems(evidence, path), item], [], true);
}

/** The lists that other agents have put in another order since the base. A new order overrides those unseen. */
function ordersUnseen(evidence: Evidence, path: Path, base: View): Known[] {
  const [read, now] = [base.membersAt(path), (evidence.merged as View).membersAt(path)];
  const stay = new Set(byItemName(read).keys());
  if (
    keepsOrder(
      [...stay],
      now.flatMap(({ name }) => (stay.has(name) ? name : [])),
    )
  )
    return [];
  return othersAt(evidence, path)
    .filter((other) => other.stamp.orderedAt && isSinceBase(other, base, path, other))
    .map(({ value, stamp }) => [fingerprint(value), stamp.at, 'unseen']);
}

/** A list that differs from a stated base. The difference is made to the list that stands now. */
export function changeList(evidence: Evidence, field: ListField, base: View): Stamped {
  const { path, value: list } = field;
  const [now, fresh] = [evidence.merged?.valueAt(path), evidence.stamp(path)];
  const isReshaped = !Array.isArray(now) && evidence.merged?.shownAt(path).length;
  if (!shownList(base, path) || isReshaped) return setList(evidence, field);
  const read = base.membersAt(path);
  const paired = pairOff(list, read);
  const added = list.filter((_, i) => !paired[i]);
  if (!shownList(evidence.merged, path)) return setList(evidence, { ...field, value: added });
  const kept = new Set(paired.flatMap((member) => member?.name ?? []));
  const removed = read.flatMap((member): Known[] =>
    kept.has(member.name) ? [] : [knownOf(member, 'proven')],
  );
  const named = itemNamer(kept);
  // The list has got an item with an id since. It merges by item now, and no agent holds the places of the others'.
  if (isKeyed(now as Value[], 'newest')) {
    const own = standingValue(evidence, path);
    const left = (Array.isArray(own?.value) ? stampedItems(plainPart(own)) : []).filter(({ name }) =>
      removed.every(([gone]) => gone !== name),
    );
    const replaces = stillHeld(evidence, path, [...removed, ...knownBefore(evidence, path)]);
    // Once the ids are gone, it must merge with the plain lists that are left.
    const lists = base.listsShownAt(path);
    const kin = lists.find(
      ({ agent, value }) => agent !== evidence.agent && !isKeyed(value as Value[], 'newest'),
    );
    const family = familyOf(kin ?? (lists[0] as AgentValue));
    return listOf([...left, ...added.map((value) => named(value, fresh))], { ...fresh, family, replaces });
  }
  const standing = byItemName(heldItems(evidence, path));
  for (const [name] of removed) standing.delete(name);
  const given = list.flatMap((value, i) =>
    paired[i] ? (standing.get(paired[i].name) ?? []) : named(value, fresh),
  );
  const inOrder = keepsOrder(read, paired);
  const places = byItemName(inOrder ? [...standing.values(), ...given] : [...given, ...standing.values()]);
  for (const item of given) places.set(item.name, item);
  return listWith(
    evidence,
    field,
    [...places.values()],
    [
      ...removed,
      ...removalsUnseen(evidence, path, added, base),
      ...(inOrder ? [] : ordersUnseen(evidence, path, base)),
    ],
    inOrder,
  );
}

/** The same under `per_agent`, where a list is the agent's alone: what it has added and taken out since it was `read` stays so. */
export function changeOwnList(
  evidence: Evidence,
  { path, value: list, rule }: Field,
  read: Value | undefined,
): Value {
  const own = rule === 'per_agent' ? standingValue(evidence, path)?.value : undefined;
  if (!Array.isArray(own) || !Array.isArray(list)) return list;
  const kept = list.filter((item) => hasItem(own, item) || !hasItem(read, item));
  const added = own.filter((item) => !hasItem(read, item) && !hasItem(list, item));
  return kept.toSpliced(kept.findLastIndex((item) => hasItem(read, item)) + 1, 0, ...added);
}
