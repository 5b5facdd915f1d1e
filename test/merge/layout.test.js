// A merge takes most of STATE.md from the cache. It must publish what a merge with no cache would.
import { renameSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { merged, STATE, stateFile } from '../support/project.js';

const agent = fc.constantFrom('a', 'b', 'c');
const key = fc.constantFrom('k', 'l', 'm', 'n', 'own', 'total');
const value = fc.constantFrom(1, 2, 'word', 'x '.repeat(100), [1], { p: 1 }, [
  { id: 1, s: 1 },
  { id: 1, s: 2 },
]);
const step = fc.oneof(
  fc.record({ edit: agent, fields: fc.dictionary(key, value, { maxKeys: 4 }) }),
  fc.record({ set: agent, key, value }),
  fc.record({ removeForAll: agent, key }),
  fc.record({ saveAll: agent }),
  fc.record({ leave: agent }),
);

async function take(p, state, { edit, fields, set, removeForAll, saveAll, leave, key, value }) {
  if (edit) p.edit(edit, `${JSON.stringify(fields)}\n`);
  if (set) await state.set(set, { [key]: value }, { merge: false });
  if (removeForAll && (await state.get(key)).value !== undefined)
    await state.unset(removeForAll, [key], { all: true, merge: false });
  if (saveAll) {
    const { value: all, version } = await state.get();
    p.edit(saveAll, `${JSON.stringify({ _base: version, ...all })}\n`);
  }
  if (leave) p.remove(stateFile(leave));
}

test('STATE.md and the conflicts are the same with and without the cache', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 12, maxLength: 16 }), async (steps) => {
      const p = await merged({ a: 'k: 1\nl: 1\n', b: 'm: 1\n', z: 'last: 1\n' });
      p.write('hermes.config.yaml', 'shared_state: {fields: {own: per_agent, total: sum}}\n');
      const state = p.open();
      for (const one of steps) {
        await take(p, state, one);
        const { conflicts } = await state.merge();
        const published = p.read(STATE);
        const asked = (await state.conflicts()).value;
        expect(conflicts).toEqual(expect.arrayContaining(asked));
        expect(conflicts).toHaveLength(asked.length);
        for (const name of Object.keys((await state.get()).value))
          expect(published).toMatch(new RegExp(`(^- |\\*\\*|^### |\\| )${name}\\b`, 'm'));
        renameSync(p.path('.hermes/run/cache'), p.path('aside'));
        expect((await state.merge({ dryRun: true })).diff).toBe('');
        renameSync(p.path('aside'), p.path('.hermes/run/cache'));
      }
    }),
    { numRuns: Number(process.env.RUNS ?? 15) },
  );
});

test("a key that was one agent's alone shows as a conflict once another writes it, in a new process", async () => {
  const p = await merged({ a: 'first: 1\nmine: 1\nlast: 1\n', b: 'other: 1\n' });
  await sleep(30);
  p.ok('merge');
  p.edit('b', 'other: 1\nmine: 2\n');
  expect(p.run('merge').stderr).toContain('1 conflict');
  expect(p.read(STATE)).toContain(
    '- first: 1 _(a)_\n- mine: 2 _(b)_\n  - ⚠ over 1 _(a)_\n- last: 1 _(a)_\n- other: 1 _(b)_\n',
  );
  p.edit('a', 'first: 2\nmine: 1\nlast: 1\n');
  expect(p.run('merge').stderr).toContain('1 conflict');
  expect(p.json('merge').conflicts).toMatchObject([{ path: 'mine', winner: { agent: 'b' } }]);
});
