// Edits of a plain list. An agent holds the items that it added, and notes which of others' it took out.
// Where it has seen the whole list, it also holds the places of the others' items, to say their order.

import { fileOf } from '../history/snapshot.js';
import { classify, copyOf, familyFor, type Verdict } from '../infer/classify.js';
import { baseFor, type Evidence, othersAt, ownValue, standingValue } from '../infer/evidence.js';
import { editStamp, knownValues, statesSeen, stillHeld } from '../infer/handoffs.js';
import { fingerprint } from '../model/fingerprint.js';
import { groupBy } from '../model/groups.js';
import {
  type Basis,
  hasStamp,
  isCopy,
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
import { type Field, stampedValueAt } from '../union/fields.js';
import { familyOf, listsOfFamily, type Member } from '../union/plain-lists.js';
import { type AgentValue, agentValueOf, Knowledge } from '../union/ranking.js';
import type { View } from '../union/view.js';

type ListField = Field & { value: Value[] };

/** An item of the list that a writer started from. */
interface SeenItem extends StampedItem {
  /** What the agent says if it takes the item out. */
  removal: Known[];
}

function ownList(evidence: Evidence, path: Path, family: string | undefined): AgentValue | undefined {
  const found = evidence.merged ? standingValue(evidence, path) : undefined;
  const held = stampedValueAt(evidence.origin, path);
  const own =
    found ??
    (held && !evidence.merged?.wasRemoved(path)
      ? agentValueOf({ agent: evidence.agent, ...held })
      : undefined);
  return own && listsOfFamily(family, [own])[0];
}

function knownOf({ print, holders }: Member, basis: Basis): Known {
  return [print, Math.max(...holders.map(({ stamp }) => saidAt(stamp))), basis];
}

/**
 * Whether an edit can be added to the merged list as it stands. It cannot if it would wake a list of the same family
 * that has lost, or if some item stands only as a copy of the agent's own, and so would go. Then the whole list is set.
 */
function canJoin({ agent, merged }: Evidence, path: Path, family: string): boolean {
  const shown = new Set(merged?.shownAt(path).map((one) => one.agent));
  const lists = listsOfFamily(family, merged?.agentValuesAt(path) ?? []);
  if (!lists.every((list) => shown.has(list.agent))) return false;
  const isCopied = lists.some(({ stamps }) => hasStamp(stamps, ({ of }) => of === agent));
  return (
    !isCopied ||
    (merged as View).membersAt(path).every(({ holders }) => holders.some(({ stamp }) => stamp.of !== agent))
  );
}

/** The merged list at a path, by the newest of the lists that make it. */
function shownList(state: View | undefined, path: Path): AgentValue | undefined {
  return state?.shownAt(path).find(({ value }) => Array.isArray(value));
}

/** The stamp of the list itself. */
function listStamp(
  evidence: Evidence,
  field: ListField,
  family: string,
  known: Known[],
  more: Partial<Stamp>,
): Stamp {
  const stamp = evidence.stamp(field.path);
  const all = [...knownValues(evidence, field, stamp.at, family), ...known];
  return { ...stamp, family, ...more, replaces: stillHeld(evidence, field.path, all) };
}

/** `set`: the list has these items and no others. */
export function setList(evidence: Evidence, field: ListField, append?: string): Stamped {
  const { path, value: list } = field;
  const fresh = evidence.stamp(path);
  const values = evidence.merged?.agentValuesAt(path) ?? [];
  const shown = shownList(evidence.merged, path);
  // First appends on two branches belong together.
  const family = shown ? familyOf(shown) : fingerprint(append ? [] : list);
  const lists = listsOfFamily(family, values);
  const knowledge = new Knowledge(lists);
  const held = valueAt(fileOf(evidence.origin), path);
  const gone = lists.flatMap(stampedItems).flatMap((item): Known[] => {
    const wasKnown = hasItem(list, item.value) || hasItem(held, item.value) || isCopy(item.stamp);
    return knowledge.firmness(item) ? [] : [[item.print, item.stamp.at, wasKnown ? 'presumed' : 'unseen']];
  });
  const seen = statesSeen(evidence, path).flatMap(([state, basis]) =>
    state.membersAt(path).map((member) => knownOf(member, basis)),
  );
  const earlier = lists.flatMap(({ stamp }) => stamp.replaces ?? []);
  const items = list.map((value, i): StampedItem => {
    return {
      value,
      print: fingerprint(value),
      stamp: append && i === list.length - 1 ? { ...fresh, append } : fresh,
    };
  });
  // What is known must not reach the items that are given now.
  const stamp = listStamp(evidence, field, family, [...gone, ...seen, ...earlier], { orderedAt: fresh.at });
  const replaces = stamp.replaces?.map(
    ([print, upTo, basis]): Known => [print, Math.min(upTo, fresh.at - 1), basis],
  );
  return listOf(items, { ...stamp, replaces }, fresh);
}

export function appendToList(evidence: Evidence, path: Path, item: Value, append: string): Stamped {
  const shown = shownList(evidence.merged, path);
  const family = shown && familyOf(shown);
  if (family === undefined || !canJoin(evidence, path, family)) {
    const list = shown ? (evidence.merged?.valueAt(path) as Value[]) : [];
    return setList(evidence, { path, value: [...list, item], rule: 'newest' }, append);
  }
  const own = ownList(evidence, path, family);
  const fresh = evidence.stamp(path);
  const items = [
    ...(own ? stampedItems(own) : []),
    { value: item, print: fingerprint(item), stamp: { ...fresh, append } },
  ];
  const replaces = stillHeld(evidence, path, [...(standingValue(evidence, path)?.stamp.replaces ?? [])]);
  return listOf(items, { ...fresh, family, orderedAt: own?.stamp.orderedAt, replaces }, own?.stamps.stamp);
}

/** Whether the items that stay are in their old order, with any new ones after them. */
function keepsOrder(old: Value[], list: Value[]): boolean {
  return old.filter((item) => hasItem(list, item)).every((item, i) => same(item, list[i]));
}

interface Relisting {
  own: AgentValue | undefined;
  seen: SeenItem[];
  /** The stamp of an item that was not in the list that the writer started from. */
  gained(item: Value): Stamp;
}

/** The agent's list after it has made `list` of the items that it had `seen`. Its own items that it had not seen stay. */
function relist(
  evidence: Evidence,
  { path, value: list }: ListField,
  { own, seen, gained }: Relisting,
): { items: StampedItem[]; removed: Known[]; moved: boolean } {
  const fresh = evidence.stamp(path);
  const given = list.map((value) => ({ value, print: fingerprint(value) }));
  const [before, after] = [groupBy(seen, ({ print }) => print), groupBy(given, ({ print }) => print)];
  // Equal items cannot be told apart. If one of them goes, all do, and the rest are added anew.
  const gone = new Set(
    [...before].flatMap(([print, all]) => (all.length > (after.get(print)?.length ?? 0) ? print : [])),
  );
  const counts = new Map<string, number>();
  const items = given.map(({ value, print }): StampedItem => {
    const count = counts.get(print) ?? 0;
    counts.set(print, count + 1);
    const old = gone.has(print) ? undefined : before.get(print)?.[count];
    if (old) return old;
    const stamp = before.has(print) ? fresh : gained(value);
    const isExtra =
      before.has(print) && !gone.has(print) && before.get(print)?.some((one) => isCopy(one.stamp));
    return { value, print, stamp: isExtra ? { ...stamp, append: `${fresh.at}-${count}` } : stamp };
  });
  const held = new Set(items.map(({ print, stamp }) => `${print} ${stamp.at} ${stamp.append}`));
  // An item that another agent has taken out was not in the list, though an equal one may have been.
  const replaced = new Knowledge(othersAt(evidence, path));
  const isSeen = (item: StampedItem, { print, stamp } = item): boolean =>
    held.has(`${print} ${stamp.at} ${stamp.append}`) ||
    ((before.get(print) ?? []).some(({ removal }) => removal.some(([, upTo]) => upTo >= stamp.at)) &&
      (gone.has(print) || !replaced.firmness(item)));
  const unseen = (own ? stampedItems(own) : []).filter((item) => !isCopy(item.stamp) && !isSeen(item));
  const removed = seen.flatMap(({ print, removal }) => (gone.has(print) ? removal : []));
  const moved = [...gone].some((print) => after.has(print));
  // They are older than what is added at the end now.
  const end = items.findLastIndex(({ stamp }) => stamp.at !== fresh.at) + 1;
  return { items: items.toSpliced(end, 0, ...unseen), removed, moved };
}

/** A list that differs from a stated base: what it has gained is added, and what it has lost is taken out. */
export function changeList(evidence: Evidence, field: ListField, base: View): Stamped {
  const { agent } = evidence;
  const { path, value: list } = field;
  const read = base.valueAt(path);
  const shown = shownList(base, path);
  if (!shown || !Array.isArray(read)) return setList(evidence, field);
  // The difference is made to the list that stands now, though another may have stood then.
  const standing = shownList(evidence.merged, path);
  const [family, fresh] = [familyOf(standing ?? shown), evidence.stamp(path)];
  const own = ownList(evidence, path, family);
  if (standing && !canJoin(evidence, path, family)) {
    const now = evidence.merged?.valueAt(path) as Value[];
    const kept = list.filter((item) => hasItem(now, item) || !hasItem(read, item));
    return setList(evidence, {
      ...field,
      value: [...kept, ...now.filter((item) => !hasItem(read, item) && !hasItem(list, item))],
    });
  }
  const mine = groupBy(own ? stampedItems(own) : [], ({ print }) => print);
  // An item that the agent has added since the base, by an earlier save from it, is not added twice.
  const gained = (item: Value): Stamp => {
    const stamp = mine.get(fingerprint(item))?.find((one) => !one.stamp.append && !isCopy(one.stamp))?.stamp;
    return stamp && hasItem(evidence.merged?.valueAt(path), item) ? { ...stamp, again: fresh.at } : fresh;
  };
  const seen = base.membersAt(path).map((member): SeenItem => {
    const { value, print, holders } = member;
    const was = holders.find((one) => one.agent === agent)?.stamp;
    const still = mine.get(print)?.find(({ stamp }) => stamp.at === was?.at && stamp.append === was.append);
    return {
      value,
      print,
      stamp: still?.stamp ?? copyOf(holders[0]),
      removal: [knownOf(member, 'proven')],
    };
  });
  const { items, removed, moved } = relist(evidence, field, { own, seen, gained });
  const orderedAt = !moved && keepsOrder(read, list) ? own?.stamp.orderedAt : fresh.at;
  return listOf(items, listStamp(evidence, field, family, removed, { orderedAt }), own?.stamps.stamp);
}

/** A list with no stated base: it is compared with what the file had, and each item that it has gained may be a copy. */
export function sendList(evidence: Evidence, field: ListField, verdict: Verdict): Stamped {
  const { agent, origin, merged, version } = evidence;
  const { path, value: list } = field;
  const family = familyFor(evidence, path);
  if (family === undefined) return { value: list, stamps: { stamp: editStamp(evidence, field) } };
  const fresh = evidence.stamp(path);
  const found = ownValue(evidence, path);
  const own = found && Array.isArray(found.value) ? agentValueOf({ agent, ...found }) : undefined;
  const mine = groupBy(own ? stampedItems(own) : [], ({ print }) => print);
  const saved = valueAt(fileOf(origin), path);
  const old = Array.isArray(saved) ? saved : [];
  let members: Member[] | undefined;
  const standing = (print: string): Member | undefined => {
    members ??= merged?.membersAt(path) ?? [];
    return members.find((member) => member.print === print);
  };
  const seen = old.map((value): SeenItem => {
    const print = fingerprint(value);
    const stamp = mine.get(print)?.shift()?.stamp ?? copyOf(standing(print)?.holders[0]);
    return { value, print, stamp, removal: [[print, fresh.at - 1, 'presumed']] };
  });
  const gained = (item: Value): Stamp => {
    const [kept] = mine.get(fingerprint(item)) ?? [];
    if (kept && !isCopy(kept.stamp) && standing(kept.print)) return { ...kept.stamp, again: version.time };
    const guess = classify({ ...field, item }, evidence);
    return guess.kind === 'guessed-copy' ? copyOf(guess.original, version.time) : fresh;
  };
  const isRelated = own !== undefined && familyOf(own) === family;
  const { items, removed, moved } = relist(evidence, field, {
    own: isRelated ? own : undefined,
    seen,
    gained,
  });
  const read = baseFor(evidence, path)?.state.valueAt(path);
  const sentAt =
    Array.isArray(read) || items.some(({ stamp }) => stamp.sentAt === version.time)
      ? version.time
      : undefined;
  if (verdict.kind === 'guessed-copy') {
    const stamp = isRelated && !isCopy(own.stamp) ? own.stamp : copyOf(verdict.original, sentAt);
    return listOf(items, { ...stamp, family, sentAt }, own?.stamps.stamp);
  }
  const orderedAt =
    !moved && keepsOrder(Array.isArray(read) ? read : old, list) ? own?.stamp.orderedAt : fresh.at;
  return listOf(items, listStamp(evidence, field, family, removed, { orderedAt, sentAt }), own?.stamps.stamp);
}
