// Which of the agents' list items are one item, and in which order the items stand.

import { groupBy } from '../model/groups.js';
import { isCopy, isStatedCopy, type Stamp, type Stamped, stampsOfChild } from '../model/stamp.js';
import type { Item } from '../model/value.js';
import type { Groups } from './gather.js';
import { inOrderOfTime } from './plain-lists.js';
import type { Candidate } from './ranking.js';
import type { Rule } from './rule-table.js';

export interface MergedItem {
  step: Item;
  /** What the agents hold of it, in order of name. */
  group: Candidate[];
  /** Set if an earlier append has the same id: that one's item. */
  beside?: Candidate;
}

/** When an agent first had an item, and the append that it came from. */
export function idStampOf({ stamps }: Stamped, { by }: Item): Stamp {
  return (by === '' ? stamps : stampsOfChild(stamps, by)).stamp;
}

function creatorOf(group: Candidate[], step: Item): Candidate {
  const timeOf = (one: Candidate): number => {
    const stamp = idStampOf(one, step);
    return isStatedCopy(stamp) ? Number.POSITIVE_INFINITY : stamp.at + (isCopy(stamp) ? 0.5 : 0);
  };
  return group.reduce((first, one) => (timeOf(one) < timeOf(first) ? one : first));
}

/** Two appends of one id are two items. The earlier comes first, and has the fields that name no append. */
export function byAppend(group: Candidate[], step: Item): Candidate[][] {
  const appendOf = (one: Candidate): string | undefined => idStampOf(one, step).append;
  const appended = group.length > 1 ? group.filter(appendOf) : [];
  if (appended.every((one) => appendOf(one) === appendOf(appended[0] as Candidate))) return [group];
  const first = appendOf(creatorOf(appended, step));
  const groups = groupBy(group, (one) => appendOf(one) ?? first);
  return [
    groups.get(first) ?? [],
    ...[...groups].flatMap(([append, others]) => (append === first ? [] : [others])),
  ];
}

/** Items stand in the order in which they were made. Those that one agent made stand as that agent has them. */
export function itemsInOrder(
  all: Groups,
  byAgent: Groups[],
  steps: Map<string, Item>,
  rule: Rule,
): MergedItem[] {
  const made = new Map<Candidate, { item: MergedItem; time: number; isCopied: boolean }>();
  for (const [key, holders] of all) {
    const step = steps.get(key) as Item;
    const groups = rule === 'union' ? [holders] : byAppend(holders, step);
    for (const group of groups) {
      const creator = creatorOf(group, step);
      const beside = group === groups[0] ? undefined : creatorOf(groups[0] as Candidate[], step);
      const stamp = idStampOf(creator, step);
      made.set(creator, { item: { step, group, beside }, time: stamp.at, isCopied: isCopy(stamp) });
    }
  }
  const runs = byAgent.map((own) => [...own.values()].flatMap(([held]) => made.get(held as Candidate) ?? []));
  // An item that stands only as a copy has its original's time, which must not move the agent's own items.
  return inOrderOfTime(runs.flatMap((run) => [...groupBy(run, ({ isCopied }) => isCopied).values()]));
}
