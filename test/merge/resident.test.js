// A process that stays up keeps what it has read. It must answer as a new one would.
import { chmodSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { toJson } from '../../src/index.ts';
import { agents, merged, STATE, stateFile } from '../support/project.js';

test('the library sees every change that others make, and publishes what the CLI would', async () => {
  const p = await merged({ a: 'x: 1\nt: [{id: 1, s: open}]\n', b: 'x: 2\ny: 1\n' });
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

test('a map by agent is read anew once an agent that it names appears', async () => {
  const p = agents({ a: 'run: {a: 1, b: 2}\n' }, 'shared_state: {fields: {run: per_agent}}\n');
  const state = p.open();
  await sleep(30);
  await state.get();
  p.edit('b', 'x: 1\n');
  expect((await state.get('run')).value).toEqual({ a: 1 });
});

test('a write to a large file changes only its own bytes', async () => {
  const text = `# board\ntasks:\n${Array.from({ length: 1000 }, (_, id) => `  - id: ${id} # note\n    status: open\n`).join('')}last: 1.10\n`;
  const p = await merged({ a: text });
  for (const line of ['set tasks[id=500].status=done', 'set n=1', 'unset tasks[id=0]'])
    p.ok(`${line} --agent a`);
  expect(p.read(stateFile('a'))).toBe(
    `${text.replace(/(id: 500 .*\n.*)open/, '$1done').replace(/ {2}- id: 0 .*\n.*\n/, '')}n: 1\n`,
  );
  p.remove('.hermes/run');
  expect(p.json('merge').changes).toEqual([]);
});

test('a caller who changes an exact answer changes no later one', async () => {
  const p = await merged({ a: 'm: {x: 1}\nl: [{n: 1}]\n' });
  const state = p.open({ exact: true });
  await sleep(30);
  const { value } = await state.get();
  value.get('m').set('x', 'changed');
  value.get('l')[0].clear();
  expect(toJson((await state.get()).value)).toBe('{"m":{"x":1},"l":[{"n":1}]}');
});
