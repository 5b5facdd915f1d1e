// Agents that give one field different shapes lose nothing. SEED and STEPS explore further.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { saves, shown } from '../support/cases.js';
import { agents, scratch } from '../support/project.js';
import { Shapes, shapeStep } from '../support/shapes.js';

async function play(steps) {
  const shapes = new Shapes(scratch());
  for (const one of steps) await shapes.take(one);
}

test('no word is lost as a field changes its shape', { timeout: 0 }, () =>
  fc.assert(fc.asyncProperty(fc.array(shapeStep, { minLength: 3, maxLength: 10, size: 'max' }), play), {
    numRuns: Number(process.env.STEPS ?? 60) / 6,
    unbiased: true,
  }),
);

// Each step is a kind, an agent, a change and a shape, and `late` if it is made from an older read.
test.each([
  'save a add list; save a reshape lists',
  'append a add list; edit b add map; save a add map',
  'save a add items; save a reshape records; save b add text late; save a add text',
  'set b add text; append b add lists',
  'save a add text; edit b add map; append a add map',
  'save a add list; edit b add items; save a add list late',
  'append c add lists; edit a add text; save c add text late',
  'edit c add lists; edit a add text; append c add lists',
  'save b add records; set a add text; save a reshape map; save b add text late',
  'save a add lists; edit b add list; save c add lists late',
  'set c add lists; edit a add lists; save c replace map',
  'save c add lists; save a add lists; set b add lists; save a replace items',
])('nor in: %s', (run) =>
  play(
    run.split('; ').map((step) => {
      const [kind, agent, change, shape, late] = step.split(' ');
      return { kind, agent, change, shape, isLate: late !== undefined };
    }),
  ),
);

test('a lost value is shown until the next edit, and the values after it are not', async () => {
  const p = agents({ a: 'step: first\n', b: 'step: other\n' });
  await p.merge();
  await saves(p, 'a', (state) => Object.assign(state, { step: 'second' }));
  expect(await shown(p)).toContain('first');
  await saves(p, 'a', (state) => Object.assign(state, { step: 'third' }));
  expect(await shown(p)).not.toMatch(/first|second/);
});
