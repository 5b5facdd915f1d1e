// Increments of one number all count, also those that were made on different branches.
import { add, compareNumbers, subtract, ZERO } from '../model/decimal.js';
import { type Count, isCopy, type Stamp } from '../model/stamp.js';
import { type Digits, isDigits, same } from '../model/value.js';
import { type AgentValue, byRank, Knowledge } from './ranking.js';

/** The values that were counted up from the same start as the winner, itself included. */
export function fellowCounts({ stamp: { counted } }: AgentValue, values: AgentValue[]): AgentValue[] {
  return counted
    ? values.filter(({ stamp, value }) => stamp.counted?.start === counted.start && isDigits(value))
    : [];
}

/**
 * Whether a value says what the winner does. Equal numbers may stand for two changes: counts from different starts, or a count
 * and a number whose writer had not seen it.
 */
export function agrees(one: AgentValue, winner: AgentValue, all: AgentValue[]): boolean {
  if (!same(one.value, winner.value)) return false;
  if (one.agent === winner.agent || !isDigits(one.value)) return true;
  const [other, ...more] = [one, winner].filter(({ stamp }) => !stamp.counted);
  if (!other || more.length) return other !== undefined;
  return isCopy(other.stamp) || new Knowledge(all).covers(one);
}

/** Each agent's latest share, as far as any of the values knows it. */
function latestShares(values: AgentValue[]): Count['shares'] {
  const all = values.flatMap(({ stamp }) => stamp.counted?.shares ?? []).sort((a, b) => a[1] - b[1]);
  return [...new Map(all.map((share) => [share[0], share])).values()];
}

function total(shares: Count['shares']): Digits {
  return shares.reduce((sum, [, , digits]) => add(sum, { digits }), ZERO);
}

/** The winner's number, plus the increments that its writer had not seen. */
export function mergeCounts(winner: AgentValue, fellows: AgentValue[]): Digits {
  const unseen = subtract(total(latestShares(fellows)), total(winner.stamp.counted?.shares ?? []));
  return compareNumbers(unseen, ZERO) === 0 ? (winner.value as Digits) : add(winner.value as Digits, unseen);
}

/** What the increments of the values `shown` come to, if their count began after some time. */
export function countedSince(shown: AgentValue[], time: number): Digits {
  return total(latestShares(shown.filter(({ stamp }) => (stamp.counted?.start ?? 0) > time)));
}

/** The count after `agent` adds to the number that the values `shown` make, newest first. With none, it starts where the last was `removedAt`. */
export function countUp(
  shown: AgentValue[],
  agent: string,
  at: number,
  amount: Digits,
  removedAt = 0,
): Count {
  const [newest] = shown;
  const fellows = newest ? fellowCounts(newest, shown) : [];
  const shares = latestShares(fellows);
  const [held, before] = [
    fellows.find((one) => one.agent === agent),
    shares.find(([name]) => name === agent),
  ];
  const own = add(total(before ? [before] : []), amount);
  const resumed = held ? held.stamp.counted?.resumed : before?.[2];
  return {
    start: newest?.stamp.counted?.start ?? newest?.stamp.at ?? removedAt,
    shares: [...shares.filter(([name]) => name !== agent), [agent, at, own.digits]],
    ...(resumed !== undefined && { resumed }),
  };
}

/** One agent's count, with the increments that it made on two branches since it had `base`. */
export function joinCounts(
  ours: AgentValue,
  theirs: AgentValue,
  base: Stamp | undefined,
): Pick<AgentValue, 'value' | 'stamp'> {
  const { agent } = ours;
  const [newest] = [ours, theirs].sort(byRank) as [AgentValue];
  const { start, shares: own, resumed } = newest.stamp.counted as Count;
  const shareIn = (stamp: Stamp | undefined): Digits =>
    total(stamp?.counted?.start === start ? stamp.counted.shares.filter(([name]) => name === agent) : []);
  const common =
    base?.counted?.start === start || resumed === undefined ? shareIn(base) : { digits: resumed };
  const share = subtract(add(shareIn(ours.stamp), shareIn(theirs.stamp)), common);
  const all = latestShares([ours, theirs]);
  const shares = all.map((one): Count['shares'][number] =>
    one[0] === agent ? [agent, one[1] + 1, share.digits] : one,
  );
  const value = add(subtract(newest.value as Digits, total(own)), total(shares));
  const replaces = [...(ours.stamp.replaces ?? []), ...(theirs.stamp.replaces ?? [])];
  return {
    value,
    stamp: {
      ...newest.stamp,
      counted: { ...newest.stamp.counted, start, shares },
      replaces: replaces.length ? replaces : undefined,
    },
  };
}
