// The rules `sum`, `max` and `min`.

import { add, compareNumbers, subtract } from '../model/decimal.js';
import type { Stamp } from '../model/stamp.js';
import { parseTime } from '../model/time.js';
import { type Digits, isDigits } from '../model/value.js';
import {
  type AgentValue,
  agentValueOf,
  authors,
  byRank,
  type Candidate,
  originalStillHeld,
} from './ranking.js';
import { isCombining, type Rule } from './rules.js';

export interface Combined {
  /** The agent value on top, with the combined value in place of its own. */
  winner: AgentValue;
  by: string[];
  /** Values that the rule cannot combine. */
  unusable: AgentValue[];
  /** Numbers that a guess left out of the sum, in whole or in part. */
  stale: AgentValue[];
}

/** What an agent's number adds to a sum. */
export function shareOf(value: Digits, { less }: Stamp): Digits {
  return less === undefined ? value : subtract(value, { digits: less });
}

function timeOf({ value }: AgentValue): number | undefined {
  return typeof value === 'string' ? parseTime(value, 'UTC')?.at : undefined;
}

/** Undefined if the rule is none of the three, or has nothing to combine. */
export function combine(holders: Candidate[], rule: Rule): Combined | undefined {
  if (!isCombining(rule)) return undefined;
  const values = holders.filter(({ value }) => value !== null).map(agentValueOf);
  const numbers = values.filter(({ value }) => isDigits(value));
  const usable = new Set(
    numbers.length || rule === 'sum' ? numbers : values.filter((one) => timeOf(one) !== undefined),
  );
  if (usable.size === 0) return undefined;
  const order = (a: AgentValue, b: AgentValue): number =>
    numbers.length
      ? compareNumbers(a.value as Digits, b.value as Digits)
      : (timeOf(a) as number) - (timeOf(b) as number);
  const isEcho = originalStillHeld([...usable]);
  const originals = [...usable].filter(({ stamp }) => !isEcho(stamp));
  const counted = originals.length ? originals : [...usable];
  const isGuess = ({ stamp }: AgentValue): boolean =>
    rule === 'sum' && stamp.sentAt !== undefined && (stamp.less !== undefined || isEcho(stamp));
  const [top] = counted.toSorted(
    (a, b) =>
      Number(isGuess(a)) - Number(isGuess(b)) || (rule === 'min' ? order(a, b) : order(b, a)) || byRank(a, b),
  ) as [AgentValue];
  const value =
    rule === 'sum' ? counted.map((one) => shareOf(one.value as Digits, one.stamp)).reduce(add) : top.value;
  const isOtherEcho = originalStillHeld(values);
  return {
    winner: { ...top, value },
    by: authors(rule === 'sum' ? counted : [top]),
    unusable: values.filter((one) => !usable.has(one) && !isOtherEcho(one.stamp)),
    stale: [...usable].filter(isGuess),
  };
}
