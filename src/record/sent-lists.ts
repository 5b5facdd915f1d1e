// A plain list that comes with no stated base. It is compared with what the file had, and each item that it has gained may be a copy.

import { fileOf } from '../history/snapshot.js';
import { classify, copyOf, familyFor, type Verdict } from '../infer/classify.js';
import { baseFor, type Evidence, ownValue } from '../infer/evidence.js';
import { editStamp, knownValues, stillHeld } from '../infer/handoffs.js';
import { fingerprint } from '../model/fingerprint.js';
import { groupBy } from '../model/groups.js';
import {
  isCopy,
  itemNamer,
  type Known,
  listOf,
  type Stamped,
  type StampedItem,
  stampedItems,
} from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import type { Path, Value } from '../model/value.js';
import { byItemName, familyOf } from '../union/plain-lists.js';
import { agentValueOf } from '../union/ranking.js';
import { removalsUnseen } from './list-edits.js';
import { keepsOrder, type ListField, pairOff } from './list-items.js';

/** The items that the agent's file had: its own, or else places of others'. */
function savedItems({ origin, merged }: Evidence, path: Path, mine: StampedItem[]): StampedItem[] {
  const saved = valueAt(fileOf(origin), path);
  const old = Array.isArray(saved) ? saved : [];
  const own = pairOff(old, mine);
  const taken = new Set(own.flatMap((item) => item?.name ?? []));
  const members = own.every(Boolean) ? [] : (merged?.membersAt(path) ?? []);
  const others = groupBy(
    members.filter(({ name }) => !taken.has(name)),
    ({ print }) => print,
  );
  const named = itemNamer(taken);
  return old.map(
    (value, i) => own[i] ?? named(value, copyOf(others.get(fingerprint(value))?.shift()?.holders[0])),
  );
}

export function sendList(evidence: Evidence, field: ListField, verdict: Verdict): Stamped {
  const { agent, merged, version } = evidence;
  const { path, value: list } = field;
  const family = familyFor(evidence, path);
  if (family === undefined) {
    const stamp =
      verdict.kind === 'guessed-copy' ? copyOf(verdict.original, version.time) : editStamp(evidence, field);
    return { value: list, stamps: { stamp } };
  }
  const [fresh, found] = [evidence.stamp(path), ownValue(evidence, path)];
  const own = found && Array.isArray(found.value) ? agentValueOf({ agent, ...found }) : undefined;
  const mine = own ? stampedItems(own) : [];
  const saved = savedItems(evidence, path, mine);
  const paired = pairOff(list, saved);
  const [wasSaved, stays] = [new Set(saved), new Set(paired)];
  const lacked = mine.filter((item) => !wasSaved.has(item) && !isCopy(item.stamp));
  const listed = new Set(saved.map(({ name }) => name));
  const members = paired.every(Boolean) ? [] : (merged?.membersAt(path) ?? []);
  const unlisted = groupBy(
    members.filter(({ name }) => !listed.has(name)),
    ({ print }) => print,
  );
  const named = itemNamer(new Set(paired.flatMap((item) => item?.name ?? [])));
  const [had, has] = [
    new Set(saved.map(({ print }) => print)),
    new Set(list.map((value) => fingerprint(value))),
  ];
  const gained = (value: Value): StampedItem => {
    const print = fingerprint(value);
    const member = unlisted.get(print)?.shift();
    const kept = lacked.find(({ name }) => name === member?.name);
    if (kept) return named(value, { ...kept.stamp, again: version.time });
    const guess = had.has(print) && !member ? undefined : classify({ ...field, item: value }, evidence);
    if (guess?.kind !== 'guessed-copy') return named(value, fresh);
    const original = member?.holders.find((one) => one.agent !== agent && !isCopy(one.stamp));
    return named(value, copyOf(original ?? guess.original, version.time));
  };
  const given = list.map((value, i) => paired[i] ?? gained(value));
  const removed = saved.flatMap((item): Known[] =>
    stays.has(item) ? [] : [[has.has(item.print) ? item.name : item.print, fresh.at - 1, 'presumed']],
  );
  // The agent's own items that the file lacked stay. They are older than what is added at the end now.
  const [isRelated, names] = [own !== undefined && familyOf(own) === family, byItemName(given)];
  const end = given.findLastIndex(({ stamp }) => stamp.at !== fresh.at) + 1;
  const items = given.toSpliced(end, 0, ...(isRelated ? lacked.filter(({ name }) => !names.has(name)) : []));
  const read = baseFor(evidence, path)?.state.valueAt(path);
  const sentAt =
    Array.isArray(read) || items.some(({ stamp }) => stamp.sentAt === version.time)
      ? version.time
      : undefined;
  if (verdict.kind === 'guessed-copy') {
    const stamp = own && isRelated && !isCopy(own.stamp) ? own.stamp : copyOf(verdict.original, sentAt);
    return listOf(items, { ...stamp, family, sentAt }, own?.stamps.stamp);
  }
  const from = Array.isArray(read) ? read.map((value) => ({ print: fingerprint(value) })) : saved;
  const orderedAt = keepsOrder(from, pairOff(list, from)) ? own?.stamp.orderedAt : fresh.at;
  // A file that names a base was edited from a list that lacked what others have taken out.
  const isInPlace = version.base !== undefined && !version.intent;
  const added = isInPlace ? [] : given.flatMap(({ value, stamp }) => (stamp.at === fresh.at ? [value] : []));
  const undone = removalsUnseen(evidence, path, added, undefined);
  const known = knownValues(evidence, field, fresh.at, family).filter(([print]) =>
    undone.every(([one]) => one !== print),
  );
  const replaces = stillHeld(evidence, path, [...known, ...removed, ...undone]);
  return listOf(items, { ...fresh, family, replaces, orderedAt, sentAt }, own?.stamps.stamp);
}
