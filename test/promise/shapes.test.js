// Agents that give one field different shapes lose nothing. SEED and STEPS explore further.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { saves, shown } from '../support/cases.js';
import { agents, conflictsOf, scratch } from '../support/project.js';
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

test.each(['', 'none', '[]', '{}', 'false', '[other]'])(
  "a template with `%s` in place of a command's map or items does not end them unseen",
  async (blank) => {
    const template = (run) => `tasks: ${blank}\nblockers: ${blank}\nrun: ${run}\n`;
    const p = agents({ a: 'run: 1\n' });
    await p.append('a', 'tasks', { id: 'T1', title: 'rotate certs' });
    await p.set('a', { 'blockers.db': 'locked' });
    await p.save('a', template(2));
    expect(await conflictsOf(p)).toEqual([
      'tasks[id=T1].title: dropped, a over a',
      'blockers.db: dropped, a over a',
    ]);
  },
);

test('an edit inside a map does not end the conflict over a list that it has displaced', async () => {
  const p = agents({ a: '{}', b: '{}' });
  await p.append('a', 'blockers', 'certificate');
  await p.save('b', 'blockers: {db: slow}\n');
  await saves(p, 'a', (state) => Object.assign(state.blockers, { db: 'fixed', disk: 'full' }));
  await p.unset('a', ['blockers.disk']);
  expect(await shown(p)).toContain('certificate');
});
