// A short run of bench/simulation.js for the teams in which the merge has to guess what a writer had read.
import { describe, expect, test } from 'vitest';
import { STYLES, simulate, TEAMS } from '../../../bench/simulation.js';

const seed = Number(process.env.SEED ?? 1);

describe.each([
  ['one checkout', false],
  ['branches', true],
])('on %s', (_, branches) => {
  const statesBase = (team) => TEAMS[team].every((name) => STYLES[name].stated);
  const run = (team) => simulate(team, { branches, writes: 100, seed });

  test('where writers state no base, few winners are wrong, and each shows as a conflict', async () => {
    const faults = [];
    for (const team of Object.keys(TEAMS).filter((one) => !statesBase(one)))
      faults.push(...(await run(team)).faults);
    expect(faults.filter(({ kind }) => kind !== 'wrong')).toEqual([]);
    expect(faults.length).toBeLessThanOrEqual(0.03 * 400);
  });
});
