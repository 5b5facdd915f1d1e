// A short run of bench/simulation.js, which judges the merge against what each agent meant.
import { describe, expect, test } from 'vitest';
import { STYLES, simulate, TEAMS } from '../../bench/simulation.js';

const seed = Number(process.env.SEED ?? 1);

describe.each([
  ['one checkout', false],
  ['branches', true],
])('on %s', (_, branches) => {
  const statesBase = (team) => TEAMS[team].every((name) => STYLES[name].stated);
  const run = (team) => simulate(team, { branches, writes: 100, seed });

  test.each(Object.keys(TEAMS).filter(statesBase))('nothing goes wrong for the team "%s"', async (team) => {
    expect((await run(team)).faults).toEqual([]);
  });
});
