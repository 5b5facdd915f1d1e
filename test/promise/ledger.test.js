// No word is lost in silence, under any rule and whatever git does. SEED and STEPS explore further.
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { test } from 'vitest';
import { Ledger } from '../support/ledger.js';
import { scratch } from '../support/project.js';
import { ledgerStep } from '../support/steps.js';

const STEPS = Number(process.env.STEPS ?? 20);
const LENGTH = 20;

async function play(layout, steps) {
  const ledger = await Ledger.start(scratch(), layout);
  for (const one of steps) await ledger.take(one);
  await ledger.finish();
}

test.each(['together', 'apart', 'roaming', 'branches'])(
  'agents who work %s lose nothing',
  { timeout: 0 },
  (layout) =>
    fc.assert(
      fc.asyncProperty(fc.array(ledgerStep, { minLength: 1, maxLength: 2 * LENGTH, size: 'max' }), (steps) =>
        play(layout, steps),
      ),
      { numRuns: STEPS / LENGTH, unbiased: true },
    ),
);

// Shrunk runs that are too rare for a short search to meet.
const RARE = readFileSync(new URL('ledger-runs.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n');

test.each(RARE.map((line, i) => [i + 1, JSON.parse(line)]))(
  'rare run %i holds too',
  (_, [layout, ...steps]) => play(layout, steps),
);
