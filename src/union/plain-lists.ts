// Plain lists that descend from one list merge by item: what any added is added, what any removed is removed.

import { fingerprint } from '../model/fingerprint.js';
import { groupBy, remembered } from '../model/groups.js';
import { isCopy, isStatedCopy, listOf, type Stamp, type StampedItem, stampedItems } from '../model/stamp.js';
import { hasItem } from '../model/tree.js';
import { itemOf, same, type Value } from '../model/value.js';
import { isKeyed } from './fields.js';
import { type AgentValue, byRank, Knowledge, type Losers, originalStillHeld } from './ranking.js';

/** A list that was never edited from another starts a family of its own. */
export function familyOf({ value, stamp }: Pick<AgentValue, 'value' | 'stamp'>): string {
  return stamp.family ?? fingerprint(value);
}

export function listsOfFamily(family: string | undefined, values: AgentValue[]): AgentValue[] {
  return values.filter((one) => Array.isArray(one.value) && familyOf(one) === family);
}

/** The lists that merge with the winner's. A list that was written with no base stands alone. */
export function relativesOf(winner: AgentValue, values: AgentValue[]): AgentValue[] {
  const { family } = winner.stamp;
  return family === undefined || !Array.isArray(winner.value) ? [] : listsOfFamily(family, values);
}

/** An item of a merged list, with each agent that stands behind it. */
export interface Member extends Omit<StampedItem, 'stamp'> {
  holders: { agent: string; stamp: Stamp }[];
}

export function byItemName<T extends { name: string }>(items: T[]): Map<string, T> {
  return new Map(items.map((item) => [item.name, item]));
}

/**
 * The list that was last put in order keeps that order. Items from the other lists go among its items
 * by the time at which they were added.
 */
export function mergeRelatives(lists: AgentValue[], holders: AgentValue[]): Member[] {
  const [knowledge, isEcho] = [new Knowledge(lists), originalStillHeld(holders)];
  const places = new Map(
    lists.map((list) => [list, byItemName(stampedItems(list).filter((item) => !knowledge.firmness(item)))]),
  );
  const members = new Map<string, Member>();
  const replaced = new Set(lists.filter((list) => knowledge.covers(list)));
  const kept = new Set(
    replaced.size
      ? lists.flatMap((list) => (replaced.has(list) ? [] : [...(places.get(list)?.keys() ?? [])]))
      : [],
  );
  // An item that stood only as a guessed copy, and was taken over, is still as old as that copy.
  const addedAt = new Map<string, number>();
  for (const [list, items] of places) {
    for (const [name, { value, print, stamp }] of items) {
      if (!isStatedCopy(stamp)) addedAt.set(name, Math.min(stamp.at, addedAt.get(name) ?? stamp.at));
      // A list that was replaced repeats an item no more often than those that replaced it, unless the repeat has a name.
      const isSpare =
        replaced.has(list) && !stamp.append && !kept.has(name) && kept.has(name.replace(/#\d+$/, ''));
      if (isEcho(stamp) || isSpare) continue;
      remembered(members, name, (): Member => ({ value, print, name, holders: [] })).holders.push({
        agent: list.agent,
        stamp,
      });
    }
  }
  const rank = (list: AgentValue): number => list.stamp.orderedAt ?? 0;
  // A list that may be a stale copy lacks items, which must not move for that.
  const doubt = (list: AgentValue): number => Number(list.stamp.sentAt !== undefined);
  const ordered = lists.toSorted((a, b) => rank(b) - rank(a) || doubt(a) - doubt(b) || byRank(a, b));
  const runs = ordered.map((list) =>
    [...(places.get(list)?.keys() ?? [])].flatMap((key) => {
      const member = members.get(key);
      members.delete(key);
      return member ? { item: member, time: addedAt.get(key) as number } : [];
    }),
  );
  return inOrderOfTime(runs);
}

/** Puts runs of items together by their times. Each run keeps its order: no item counts as later than one that follows it. */
export function inOrderOfTime<T>(runs: { item: T; time: number }[][]): T[] {
  for (const run of runs)
    run.reduceRight((earliest, one) => {
      one.time = Math.min(one.time, earliest);
      return one.time;
    }, Number.POSITIVE_INFINITY);
  return runs
    .flat()
    .sort((a, b) => a.time - b.time)
    .map(({ item }) => item);
}

/** Whether a list that was sent still differs from the merged one, apart from what others have done since, and nobody has ruled on that. */
function isStillHeldBack(list: AgentValue, sentAt: number, lists: AgentValue[], merged: Value[]): boolean {
  const later = lists.filter((other) => other !== list && !isCopy(other.stamp) && other.stamp.at >= sentAt);
  if (new Knowledge(later).firmness(list) === 'proven') return false;
  const added = later.map((other) => stampedItems(other).filter(({ stamp }) => stamp.at >= sentAt));
  const areAppends = later.every(({ stamp }, i) =>
    added[i]?.some((item) => item.stamp.append && item.stamp.at === stamp.at),
  );
  const values = added.flat().map(({ value }) => value);
  const rest = merged.filter((item) => !hasItem(values, item) || hasItem(list.value, item));
  // Any other edit may be what took out the items that the merged list lacks.
  return areAppends ? !same(list.value, rest) : rest.some((item) => !hasItem(list.value, item));
}

/** Sorts out the lists that have items which the merged list lacks. */
export function sortLosingLists(lists: AgentValue[], merged: Value[], knowing = lists): Losers {
  const sorted: Losers = { overridden: [], replaced: [], stale: [] };
  const knowledge = new Knowledge(knowing);
  for (const list of lists.filter(({ value }) => !same(value, merged))) {
    const { sentAt } = list.stamp;
    const lost = stampedItems(list).filter(
      ({ value, stamp }) => !isStatedCopy(stamp) && !hasItem(merged, value),
    );
    const byFirmness = groupBy(lost, (item) => knowledge.firmness(item) ?? 'presumed');
    const [unseen, presumed] = (['unseen', 'presumed'] as const).map((key) =>
      byFirmness.get(key)?.map(({ value }) => value),
    );
    if (sentAt !== undefined && isStillHeldBack(list, sentAt, lists, merged)) sorted.stale.push(list);
    else if (unseen || knowledge.firmness(list) === 'unseen')
      sorted.overridden.push({
        ...list,
        value: (list.value as Value[]).filter(
          (item) => hasItem(merged, item) || hasItem(unseen, item) || hasItem(presumed, item),
        ),
      });
    else if (presumed || knowledge.touches(list)) sorted.replaced.push({ ...list, inSight: presumed });
  }
  return sorted;
}

/** The items that have no id, as a plain list. */
export function plainPart(list: AgentValue): AgentValue {
  const items = stampedItems(list).filter(({ value }) => !itemOf(value));
  return { ...list, ...listOf(items, list.stamp) };
}

/** Once a list has an item with an id, it merges by item whatever its family. What a plain list had taken out must stay out. */
export function takenOutBy(plain: AgentValue[], list: AgentValue): Value[] {
  const knowledge = new Knowledge(plain.filter(({ agent }) => agent !== list.agent));
  if (knowledge.latest === 0) return [];
  const isReplaced = !isKeyed(list.value as Value[], 'newest') && knowledge.covers(list);
  return stampedItems(plainPart(list)).flatMap((item) =>
    isReplaced || knowledge.firmness(item) ? [item.value] : [],
  );
}
