// What git puts back, what is restored, and what only claims a time. A merge runs between steps.
import { chmodSync, copyFileSync, renameSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { conflictsOf, merged, stateFile } from '../support/project.js';

const A = stateFile('a');

describe.each(['true', 'false'])('with core.logAllRefUpdates %s', (reflog) => {
  async function edited() {
    const p = await merged({ a: 'ci: red\n', b: 'ci: green\n' });
    p.git('init -q -b main');
    p.git(`config core.logAllRefUpdates ${reflog}`);
    p.commit();
    await p.save('a', 'ci: amber\n');
    return p;
  }

  test.each(['checkout -qf', 'switch -q --discard-changes main', 'restore .', 'reset -q --hard', 'stash -q'])(
    'what git %s puts back keeps its time',
    async (line) => {
      const p = await edited();
      p.git(line);
      chmodSync(p.path(A), 0o640);
      expect(await p.get('ci')).toBe('green');
    },
  );

  test.each([
    ['in place', (p) => p.edit('a', 'ci: red\n')],
    ['by a rename', (p) => [p.write('next', 'ci: red\n'), renameSync(p.path('next'), p.path(A))]],
    ['in place, and git status then reads it', (p) => [p.edit('a', 'ci: red\n'), p.git('status')]],
  ])('a hand edit back to the committed content, %s, is new', async (_, edit) => {
    const p = await edited();
    edit(p);
    expect(await p.get('ci')).toBe('red');
  });
});

test('where git and an agent cannot be told apart, a value that a handoff would hide is a conflict', async () => {
  const p = await merged({ a: 'ci: red\n' });
  await p.get(undefined, { as: 'b' });
  await p.set('b', { ci: 'green' });
  p.commit();
  await p.save('a', 'ci: amber\n');
  p.git('restore .');
  expect([await p.get('ci'), await conflictsOf(p)]).toEqual([
    'green',
    ['ci: stale, b over a', 'ci: dropped, b over a'],
  ]);
});

test.each(['merges', 'commits alone'])(
  'a file that is deleted and restored keeps its times, by %s',
  async (how) => {
    const p = await merged({ a: 'story: backlog\n', b: 'story: done\n' });
    p.commit();
    for (const change of [() => p.remove(A), () => p.edit('a', 'story: backlog\n')]) {
      change();
      if (how === 'merges') await p.merge();
      p.commit();
    }
    expect([await p.get('story'), await p.clone().get('story')]).toEqual(['done', 'done']);
  },
);

test.each([
  ['a time in 2024', '2024-03-01T10:00:00Z', ''],
  ['a UTC time with no zone, in Tokyo', new Date().toISOString().slice(0, 19), 'timezone: Asia/Tokyo'],
])('a new agent that declares %s is still new', async (_, time, config) => {
  const p = await merged({}, config);
  await p.set('a', { ci: 'red' });
  await p.save('b', `ci: green\nupdated_at: ${time}\n`);
  expect([await p.get('ci'), Object.keys(p.tree('merged')).join()]).toEqual([
    'green',
    expect.not.stringContaining('2024'),
  ]);
});

test('a shorter value between two longer ones is an edit, not a torn write', async () => {
  const p = await merged({ a: 'replicas: 10\n' });
  for (const [agent, count] of [
    ['a', 1],
    ['b', 5],
    ['a', 10],
  ])
    await p.save(agent, `replicas: ${count}\n`);
  expect(await p.getExact('replicas')).toBe('10');
});

test.each([
  'a copy.yml',
  'a - Copy (2).yml',
  'a.bak.yml',
  'a.orig.yml',
  'a_BACKUP_1234.yml',
  'a.sync-conflict-20260101-1.yml',
  "a (pc's conflicted copy).yml",
])('the stray copy %s is no agent, and is reported', async (name) => {
  const p = await merged({ a: 'x: a\nn: 1\n', b: 'x: b\nn: 2\n' }, 'shared_state: {fields: {n: sum}}');
  copyFileSync(p.path(A), p.path(`.hermes/state/${name}`));
  expect(p.run('merge')).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(`${name}:1:1 is a stray copy`),
  });
  expect(await p.get()).toEqual({ x: 'b', n: 3 });
});

describe.each([
  ['is deleted', (p) => p.remove('.hermes/history/a')],
  ['loses its first line', (p, file) => p.write(file, p.read(file).replace(/.*\n/, ''))],
  ['loses its last entry', (p, file) => p.write(file, p.read(file).replace(/.*\n(.*\n)$/, '$1'))],
  ['is cut at a line', (p, file) => p.write(file, p.read(file).replace(/.*\n.*\n$/, ''))],
  ['is cut short', (p, file) => p.write(file, p.read(file).slice(0, -60))],
])('history that %s', (_, damage) => {
  test('is named with and without the cache, and stops no other agent', async () => {
    const p = await merged({ a: 'ci: red\n', b: 'ci: green\n' });
    for (const n of [1, 2]) await p.save('a', `ci: red\nn: ${n}\n`);
    for (let i = 0; i < 2; i++) await p.merge();
    damage(p, Object.keys(p.tree('.hermes/history/a'))[0]);
    const cached = p.run('merge --check');
    p.remove('.hermes/run');
    const uncached = p.run('merge --check');
    for (const { stderr } of [cached, uncached]) expect(stderr).toContain('.hermes/history/a');
    expect([cached.code, cached.stdout]).toEqual([uncached.code, uncached.stdout]);
    expect(p.run('set --agent b y=1').stderr).toContain('.hermes/history/a');
    expect(p.read('.hermes/STATE.md')).toContain('y: 1');
  });
});
