// The five invariants of docs/guarantees.md, over every kind of write. SEED and STEPS explore further.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { test } from 'vitest';
import { scratch } from '../support/project.js';
import { step } from '../support/steps.js';
import { Team } from '../support/team.js';

const STEPS = Number(process.env.STEPS ?? 400);
const LENGTH = 40;

test('every write acts on one document, and nothing leaves it unseen', { timeout: 0 }, async () => {
  const parent = scratch();
  let taken = 0;
  const run = async (steps) => {
    const folder = mkdtempSync(join(parent, 'team-'));
    try {
      const team = new Team(folder);
      for (const one of [...steps, { kind: 'merge' }]) await team.take(one);
      taken += steps.length;
    } finally {
      rmSync(folder, { recursive: true });
    }
  };
  const steps = fc.array(step, { maxLength: 2 * LENGTH, size: 'max' });
  for (let seed = fc.readConfigureGlobal().seed; taken < STEPS; seed++)
    await fc.assert(fc.asyncProperty(steps, run), { seed, numRuns: 1, unbiased: true });
});

// Shrunk runs that are too rare for a short search to meet.
const RARE = readFileSync(new URL('model-runs.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n');

test.each(RARE.map((line, i) => [i + 1, JSON.parse(line)]))('rare run %i holds too', async (_, steps) => {
  const team = new Team(scratch());
  for (const one of [...steps, { kind: 'merge' }]) await team.take(one);
});
