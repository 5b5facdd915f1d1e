import { readdirSync, statSync, truncateSync, utimesSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { lacks } from '../support/programs.js';
import { agents, STATE, stateFile } from '../support/project.js';
import { opensOf } from '../support/strace.js';

const historySize = (p) => Object.values(p.tree('.hermes/history')).join('').length;

function opened(p, line) {
  return [...opensOf(p, line).matchAll(/\.hermes\/((?:state|history)\/[^"]+\.(?:yml|jsonl))"/g)].map(
    ([, file]) => file,
  );
}

test.each([
  ['appending to a list', (i) => `- item ${i}\n`, (items, one) => [...items, one]],
  ['prepending to a keyed list', (i) => `- {id: ${i}}\n`, (items, one) => [one, ...items]],
  ['moving a window', (i) => `- item ${i}\n`, (items, one) => [...items.slice(1), one]],
])('%s of 10,000 items adds one item to history', async (_, item, change) => {
  const items = Array.from({ length: 10_000 }, (_, i) => item(i));
  const p = agents({ a: `list:\n${items.join('')}` });
  await p.merge();
  const before = historySize(p);
  p.edit('a', `list:\n${change(items, item(10_000)).join('')}`);
  await p.merge();
  expect(historySize(p) - before).toBeLessThan(500);
});

test.skipIf(lacks('strace'))('a merge reads only what changed, and only the newest history', async () => {
  const p = agents({ b: 'y: 1\n' });
  const state = p.open();
  for (let day = 1; day <= 300; day++) {
    p.write(stateFile('a'), `x: ${'v'.repeat(300)}${day}\n`, Date.UTC(2025, 0, day));
    await state.merge();
  }
  for (let i = 0; i < 2; i++) p.ok('merge');
  p.edit('a', 'x: now\n');
  const warm = opened(p, 'merge');
  expect(warm).toContain('state/a.yml');
  expect(warm.filter((file) => /\/b[./]/.test(file))).toEqual([]);
  p.remove('.hermes/run');
  for (const files of [warm, opened(p, 'merge'), opened(p, 'set --agent a x=1 --no-merge')])
    expect(files.length).toBeLessThan(40);
  expect(p.json('log x')).toHaveLength(302);
});

describe('the cache', () => {
  async function settled() {
    const p = agents({ a: 'x: 1\nn: 1\n', b: 'x: 2\n' });
    for (let i = 0; i < 3; i++) await p.merge();
    return p;
  }

  test('sees an edit of the same size and mtime', async () => {
    const p = agents({ b: 'x: 2\n' });
    p.edit('a', 'n: 1\n', '2026-09-10');
    for (let i = 0; i < 3; i++) await p.merge();
    p.write(stateFile('a'), 'n: 7\n');
    utimesSync(p.path(stateFile('a')), new Date('2026-09-10'), new Date('2026-09-10'));
    expect(await p.getExact('n')).toBe('7');
  });

  test.each([
    ['deleted', (p, file) => p.remove(file)],
    ['cut short', (p, file) => truncateSync(p.path(file), statSync(p.path(file)).size >> 1)],
    ['overwritten', (p, file) => p.write(file, p.read(file).replaceAll('x', 'y'))],
  ])('can be %s', async (_, damage) => {
    const p = await settled();
    const outputs = [p.read(STATE), p.tree('merged'), p.tree('.hermes/history')];
    for (const name of readdirSync(p.path('.hermes/run/cache'))) {
      damage(p, `.hermes/run/cache/${name}`);
      expect(p.json('merge')).toMatchObject({ written: [], changes: [] });
    }
    expect([p.read(STATE), p.tree('merged'), p.tree('.hermes/history')]).toEqual(outputs);
  });
});

test('history of a newer format stops the merge, but not other agents', async () => {
  const p = agents({ a: 'x: 1\n' });
  await p.merge();
  const [[file, text]] = Object.entries(p.tree('.hermes/history'));
  const newer = text.replaceAll('"format":3', '"format":4');
  p.write(file, newer);
  for (const line of ['merge', 'get', 'set --agent a x=2'])
    expect(p.run(line)).toMatchObject({ code: 2, stderr: expect.stringContaining('history format 4') });
  expect([p.run('set --agent b y=1').code, p.read(file)]).toEqual([0, newer]);
});

test('a history file that git had made but not yet filled is read again', async () => {
  const p = agents({ a: 'x: a\n', b: 'x: b\n' });
  await p.merge();
  // A renewal changes no byte of the state file, so only history can tell of it.
  await p.set('a', { x: 'a' }, { merge: false });
  const [file, whole] = Object.entries(p.tree('.hermes/history/a')).at(-1);
  p.write(file, '');
  await sleep(30);
  p.run('merge');
  expect(await p.get('x')).toBe('b');
  p.write(file, whole);
  expect(await p.get('x')).toBe('a');
});

test("STATE.md is the same from the cache while other agents take up and drop one agent's keys", async () => {
  const p = agents({ a: 'x: a\n', m: 'own: m\nmore: {k: 1}\n', z: 'y: z\n' });
  for (const [agent, text] of [
    ['a', 'x: a2\n'],
    ['a', 'x: a\nown: a\n'],
    ['a', 'x: a\n'],
    ['z', 'more: {j: 2}\n'],
    ['z', 'y: z\n'],
  ]) {
    for (let i = 0; i < 2; i++) await p.merge();
    p.edit(agent, text);
    await p.merge();
    const cached = p.read(STATE);
    p.remove('.hermes/run/cache');
    await p.merge();
    expect(cached).toBe(p.read(STATE));
  }
});
