// The rules `sum`, `max` and `min`.

import { add, compareNumbers } from '../model/decimal.js';
import { parseTime } from '../model/time.js';
import { type Digits, isDigits } from '../model/value.js';
import { type AgentValue, authors, byRank, originalStillHeld } from './ranking.js';

export interface Combined {
  /** The agent value on top, with the combined value in place of its own. */
  winner: AgentValue;
  by: string[];
  /** Values that the rule cannot combine. */
  unusable: AgentValue[];
  /** Numbers that a guess left out of the sum. */
  stale: AgentValue[];
}

function timeOf({ value }: AgentValue): number | undefined {
  return typeof value === 'string' ? parseTime(value, 'UTC')?.at : undefined;
}

/** The usable values that are no copies of one another, or all if there are only copies. */
function originalsOf(usable: AgentValue[]): AgentValue[] {
  const isEcho = originalStillHeld(usable);
  const originals = usable.filter(({ stamp }) => !isEcho(stamp));
  return originals.length ? originals : usable;
}

function unusableOf(values: AgentValue[], usable: AgentValue[]): AgentValue[] {
  const [used, isEcho] = [new Set(usable), originalStillHeld(values)];
  return values.filter((one) => !used.has(one) && !isEcho(one.stamp));
}

function bySize(a: AgentValue, b: AgentValue): number {
  return isDigits(a.value)
    ? compareNumbers(a.value, b.value as Digits)
    : (timeOf(a) as number) - (timeOf(b) as number);
}

export function sumOf(values: AgentValue[]): Combined | undefined {
  const numbers = values.filter(({ value }) => isDigits(value));
  const [counted, isEcho] = [originalsOf(numbers), originalStillHeld(numbers)];
  const isGuess = ({ stamp }: AgentValue): boolean => stamp.sentAt !== undefined && isEcho(stamp);
  const [top] = counted.toSorted(
    (a, b) => Number(isGuess(a)) - Number(isGuess(b)) || bySize(b, a) || byRank(a, b),
  );
  return (
    top && {
      winner: { ...top, value: counted.map((one) => one.value as Digits).reduce(add) },
      by: authors(counted),
      unusable: unusableOf(values, numbers),
      stale: numbers.filter(isGuess),
    }
  );
}

/** Of numbers, or else of date-times. */
export function extremeOf(values: AgentValue[], end: 'highest' | 'lowest'): Combined | undefined {
  const numbers = values.filter(({ value }) => isDigits(value));
  const usable = numbers.length ? numbers : values.filter((one) => timeOf(one) !== undefined);
  const [winner] = originalsOf(usable).toSorted(
    (a, b) => (end === 'lowest' ? bySize(a, b) : bySize(b, a)) || byRank(a, b),
  );
  return winner && { winner, by: [winner.agent], unusable: unusableOf(values, usable), stale: [] };
}
