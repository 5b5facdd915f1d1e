// Plain lists that descend from one list merge by item: what any added is added, what any removed is removed.

import { contentStep, fingerprint } from '../model/fingerprint.js';
import {
  cloneStamps,
  isCopy,
  putStamps,
  rankingStamp,
  type Stamp,
  type Stamped,
  stampOfItem,
  stampsOfChild,
} from '../model/stamp.js';
import { hasItem } from '../model/tree.js';
import type { Value } from '../model/value.js';
import type { Merged } from './merged.js';
import { type AgentValue, byRank, Knowledge, originalStillHeld } from './ranking.js';

/** A list that was never edited from another starts a family of its own. */
export function familyOf({ value, stamp }: Pick<AgentValue, 'value' | 'stamp'>): string {
  return stamp.family ?? fingerprint(value);
}

/** The lists that merge with the winner's. A list that was written with no base stands alone. */
export function relativesOf(winner: AgentValue, values: AgentValue[]): AgentValue[] {
  const { family } = winner.stamp;
  if (family === undefined || !Array.isArray(winner.value)) return [];
  return values.filter((one) => Array.isArray(one.value) && familyOf(one) === family);
}

interface Member {
  value: Value;
  addedAt: number;
  by: string[];
}

/** By fingerprint: the items that an agent added, and that nobody removed who knew of them. */
function membersOf(
  lists: AgentValue[],
  knowledge: Knowledge,
  isEcho: (stamp: Stamp) => boolean,
): Map<string, Member> {
  const members = new Map<string, Member>();
  for (const { agent, value: list, stamps } of lists) {
    for (const value of list as Value[]) {
      const step = contentStep(value);
      const { stamp } = stampsOfChild(stamps, step);
      if (isEcho(stamp) || knowledge.covers(value, stamp)) continue;
      const member = members.get(step.id) ?? { value, addedAt: stamp.at, by: [] };
      member.addedAt = Math.min(member.addedAt, stamp.at);
      if (member.by.at(-1) !== agent) member.by.push(agent);
      members.set(step.id, member);
    }
  }
  return members;
}

/**
 * The list that was last put in order keeps that order. Items from the other lists go among its items
 * by the time at which they were added. An item stands as often as in the list that has it most.
 */
export function mergeRelatives(lists: AgentValue[], holders: AgentValue[]): Merged[] {
  const knowledge = new Knowledge(lists);
  const members = membersOf(lists, knowledge, originalStillHeld(holders));
  const placed = new Map<string, number>();
  const rank = (list: AgentValue): number =>
    knowledge.covers(list.value, list.stamp) ? -1 : (list.stamp.orderedAt ?? 0);
  const ordered = lists.toSorted((a, b) => rank(b) - rank(a) || byRank(a, b));
  const timed = ordered.flatMap((list) => {
    const counts = new Map<string, number>();
    const own = (list.value as Value[]).flatMap((item) => {
      const print = fingerprint(item);
      const count = (counts.get(print) ?? 0) + 1;
      counts.set(print, count);
      const member = members.get(print);
      // A list that was replaced adds only items that no other list has.
      const superseded = rank(list) < 0 && placed.has(print);
      if (!member || superseded || count <= (placed.get(print) ?? 0)) return [];
      placed.set(print, count);
      return { member, time: count > 1 ? list.stamp.at : member.addedAt };
    });
    // No item is later than one that follows it in its own list.
    own.reduceRight((earliest, item) => {
      item.time = Math.min(item.time, earliest);
      return item.time;
    }, Number.POSITIVE_INFINITY);
    return own;
  });
  return timed.sort((a, b) => a.time - b.time).map(({ member: { value, by } }) => ({ value, by }));
}

/** A list with the agent's own items that came after the base, if the saved list lacks any. */
export function withUnseenItems(own: Stamped, saved: Stamped, since: number): Stamped | undefined {
  const isUnseen = (item: Value): boolean => {
    const stamp = stampOfItem(own, item);
    return stamp.at > since && !isCopy(stamp) && !hasItem(saved.value, item);
  };
  const unseen = (own.value as Value[]).filter(isUnseen);
  if (unseen.length === 0) return undefined;
  const stamps = cloneStamps(saved.stamps);
  for (const item of unseen) putStamps(stamps, [contentStep(item)], { stamp: stampOfItem(own, item) });
  const stamp = rankingStamp(saved);
  // A list of mere copies would say nothing.
  stamps.touched = isCopy(stamp) ? { ...rankingStamp(own), family: stamp.family } : stamp;
  return { value: [...(saved.value as Value[]), ...unseen], stamps };
}
