// A process that stays up keeps what it has read. It must answer as a new one would.
import { chmodSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toJson } from '../../src/index.ts';
import { parsePath } from '../../src/model/path.ts';
import { Holders } from '../../src/union/holders.ts';
import { agentValuesAt } from '../../src/union/notes.ts';
import { reunite } from '../../src/union/reunion.ts';
import { Rules } from '../../src/union/rules.ts';
import { union } from '../../src/union/union.ts';
import { STATE, stateFile, team } from '../support/project.js';
import { fieldsOf } from '../support/values.js';

test('merging only the keys that changed gives the union of all', () => {
  const cell = fc.tuple(
    fc.constantFrom('1', '2', 'null', '[1]', '{m: 1}', '[{id: 1, s: 1}]'),
    fc.nat(3),
    fc.constantFrom('mtime', 'mtime', 'write', 'copied'),
  );
  const change = fc.tuple(fc.nat(2), fc.constantFrom('x', 'y', 'z'), cell);
  fc.assert(
    fc.property(fc.array(change, { minLength: 20, maxLength: 40 }), (changes) => {
      const states = ['a', 'b', 'c'].map((agent) => ({
        agent,
        value: new Map(),
        stamps: { stamp: { at: 0, source: 'mtime' }, inner: new Map() },
      }));
      let last;
      for (const [i, key, [text, at, source]] of changes) {
        const { agent, value, stamps } = states[i];
        states[i] = {
          agent,
          value: new Map(value).set(key, fieldsOf(`v: ${text}`).get('v')),
          stamps: { ...stamps, inner: new Map(stamps.inner).set(key, { stamp: { at, source } }) },
        };
        last = reunite(last, [...states], new Rules());
        const shown = ({ root, conflicts }) => [[...root.value], root.parts.map(({ by }) => by), conflicts];
        expect(shown(last)).toEqual(shown(union(states, new Rules())));
      }
    }),
    { numRuns: Number(process.env.RUNS ?? 100) },
  );
});

test('the library sees every change that others make, and publishes what the CLI would', async () => {
  const p = team({ a: 'x: 1\nt: [{id: 1, s: open}]\n', b: 'x: 2\ny: 1\n' });
  const state = p.open();
  const steps = [
    () => p.edit('a', 'x: 3\nt: [{id: 1, s: open}]\n'),
    () => p.ok('set --agent b x=2 --no-merge'),
    () => p.ok('resolve x --keep a'),
    () => p.edit('c', 'y: 2\n'),
    () => p.ok('unset --all --agent b t'),
    () => p.edit('a', 'x: [\n'),
    () => p.ok('undo --agent a'),
    () => p.remove(stateFile('c')),
    () => chmodSync(p.path('.hermes/state'), 0o700),
  ];
  for (const [i, step] of steps.entries()) {
    await sleep(30);
    await state.get();
    step();
    expect([(await state.get()).value, (await state.conflicts()).value]).toEqual([
      p.json('get'),
      JSON.parse(p.run('conflicts --json').stdout),
    ]);
    await state.set('b', { y: i });
    expect(p.run('merge --check --quiet').stdout).toBe('');
  }
  expect(p.mode(STATE)).toBe(0o400);
});

test('a write to a large file changes only its own bytes', () => {
  const text = `# board\ntasks:\n${Array.from({ length: 1000 }, (_, id) => `  - id: ${id} # note\n    status: open\n`).join('')}last: 1.10\n`;
  const p = team({ a: text });
  for (const line of ['set tasks[id=500].status=done', 'set n=1', 'unset tasks[id=0]'])
    p.ok(`${line} --agent a`);
  expect(p.read(stateFile('a'))).toBe(
    `${text.replace(/(id: 500 .*\n.*)open/, '$1done').replace(/ {2}- id: 0 .*\n.*\n/, '')}n: 1\n`,
  );
  p.remove('.hermes/run');
  expect(p.json('merge').changes).toEqual([]);
});

test('an index of holders finds what asking every agent does', () => {
  const texts = [
    '1',
    '{m: 1}',
    '{m: {n: 1}, o: 2}',
    '[1, 2]',
    '[{id: 1, s: 1}, {id: 1, s: 2}]',
    '[{id: 2}, {key: 1}]',
  ];
  const paths = ['v.m', 'v.m.n', 'v.o', 'v.p.q', 'v[id=1].s', 'v[id=2].id', 'v[key=1]', 'w'].map(parsePath);
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...texts), { minLength: 30, maxLength: 80 }), (values) => {
      const states = values.map((text, i) => ({
        agent: `a${i}`,
        value: fieldsOf(`v: ${text}`),
        stamps: { stamp: { at: i, source: 'mtime' } },
      }));
      const holders = new Holders(states, ({ value }) => value);
      for (let round = 0; round < 12; round++)
        for (const path of paths)
          expect(agentValuesAt(holders.at(path), path)).toEqual(agentValuesAt(states, path));
      expect(holders.at(['w'])).toEqual([]);
    }),
    { numRuns: 10 },
  );
});

test('a caller who changes an exact answer changes no later one', async () => {
  const p = team({ a: 'm: {x: 1}\nl: [{n: 1}]\n' });
  const state = p.open({ exact: true });
  await sleep(30);
  const { value } = await state.get();
  value.get('m').set('x', 'changed');
  value.get('l')[0].clear();
  expect(toJson((await state.get()).value)).toBe('{"m":{"x":1},"l":[{"n":1}]}');
});
