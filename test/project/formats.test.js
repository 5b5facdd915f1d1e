// fixtures/format-* are what earlier releases stored. They are never regenerated.
import { createHash } from 'node:crypto';
import { cpSync } from 'node:fs';
import { serialize } from 'node:v8';
import { describe, expect, test } from 'vitest';
import { agents, CHECKOUT, project, stateFile } from '../support/project.js';

test('history, claims and leases of format 1 open whole', () => {
  const p = project();
  cpSync(`${CHECKOUT}/fixtures/format-1`, p.root, { recursive: true });
  expect(p.json('merge').changes).toEqual([]);
  expect(p.json('conflicts')).toMatchObject([
    { path: 'ci', winner: { agent: 'b', at: '2026-09-10T11:00:00.000Z' } },
  ]);
  expect(p.ok('log')).toMatchSnapshot();
  expect(p.read('merged/weekly/2026-W37.md')).toContain('> A good week.');
  expect(p.json('claim list')).toMatchObject([
    { key: 'pr-47', status: 'done' },
    { key: 'pr-48', status: 'unknown' },
  ]);
  expect(p.json('lease list')).toMatchObject([{ path: 'docs', agent: 'b' }]);
});

test('a state that was read under format 1 is still the base of a save', async () => {
  const p = agents({ a: 'n: 7\n', b: 'n: 3\n' }, 'shared_state: {fields: {n: sum}}\n');
  const state = p.open();
  await state.merge();
  // At the read, b had saved the total of 10, of which 7 was a's. No merge had recorded either file.
  const held = (digits, more) => ({
    value: new Map([['n', { digits }]]),
    stamps: { stamp: { at: 1, source: 'mtime', ...more } },
  });
  const standings = new Map([
    ['a', held('7')],
    ['b', held('10', { less: '7' })],
  ]);
  p.write('.hermes/run/reads/versions/a123456789abcdef', serialize([1, standings]));
  await state.set('a', { n: 20 });
  p.edit('c', '# _base: a123456789abcdef\nn: 12\n');
  expect([(await state.get('n')).value, (await state.conflicts()).value]).toEqual([25, []]);
});

describe('history of format 2', () => {
  const VALUES = { last_pr: 47, total: 13, runs: 3, queue: ['x', 'y'], deploy: 'done', note: 'hi' };
  function upgraded() {
    const p = project();
    cpSync(`${CHECKOUT}/fixtures/format-2`, p.root, { recursive: true });
    return p;
  }

  test('gives the values that it gave, with nothing recorded anew', async () => {
    const p = upgraded();
    expect([(await p.merge()).changes, await p.get(), await p.conflicts()]).toEqual([[], VALUES, []]);
  });

  test('goes on: what a saved state had lacked, and a share of a saved total', async () => {
    const p = upgraded();
    await p.incr('a', 'last_pr');
    p.edit('b', p.read(stateFile('b')).replace('total: 13', 'total: 15'));
    await p.append('b', 'queue', 'z');
    await p.incr('c', 'runs');
    p.remove('.hermes/run');
    const expected = { ...VALUES, last_pr: 48, total: 15, runs: 4, queue: ['x', 'y', 'z'] };
    expect([await p.get(), await p.conflicts()]).toEqual([expected, []]);
  });

  test('has a `_base` line that still names its state', async () => {
    const p = upgraded();
    p.edit('d', p.read(stateFile('a')).replace('note: hi', 'more: 1'));
    expect([await p.get(), await p.conflicts()]).toEqual([{ ...VALUES, more: 1 }, []]);
  });
});

test('a dropped write that a removal had ended under format 2 stays ended', async () => {
  const p = project();
  cpSync(`${CHECKOUT}/fixtures/format-2-losses`, p.root, { recursive: true });
  expect([(await p.merge()).changes, await p.conflicts()]).toEqual([[], []]);
});

test('a dropped write of format 2 that has the stamp of a copy is still a dropped write', async () => {
  const p = agents({ b: '{}' });
  const notes = [{ dropped: ['queue'], value: ['job'], stamps: [1e15, 'copied', { of: 'a' }] }];
  const entry = {
    format: 2,
    id: `${1e15}-aa`,
    source: 'mtime',
    hash: '44136fa355b3678a',
    changes: [],
    notes,
  };
  p.write(
    '.hermes/history/b/20010909T014640.000000Z-00000000.jsonl',
    `${JSON.stringify(entry)}\n{"format":2,"entries":1}\n`,
  );
  expect(await p.conflicts()).toMatchObject([{ path: 'queue', reason: 'dropped' }]);
});

test('a dropped share of format 2 stays a conflict beside a total that was held back', async () => {
  const p = agents({ a: 'total: 5\n', b: 'total: 6\n' }, 'shared_state: {fields: {total: sum}}');
  const entry = {
    format: 2,
    id: `${1e15}-aa`,
    source: 'mtime',
    hash: createHash('sha256').update('total: 6\n').digest('hex').slice(0, 16),
    changes: [{ set: ['total'], to: 6 }],
    stamps: [[['total'], [1e15, 'mtime', { less: '5', sentAt: 1e15 }]]],
    notes: [{ dropped: ['total'], value: 7, stamps: [1e15 - 1, 'write', { less: '5' }] }],
  };
  p.write(
    '.hermes/history/b/20010909T014640.000000Z-00000000.jsonl',
    `${JSON.stringify(entry)}\n{"format":2,"entries":1}\n`,
  );
  expect(await p.conflicts()).toMatchObject([
    { reason: 'stale' },
    { reason: 'dropped', losers: [{ value: 2 }] },
  ]);
  await p.open().resolve({ path: 'total', keep: 'b' });
  expect([await p.get('total'), await p.conflicts()]).toEqual([7, []]);
});

test('an item with an id keeps the times that format 2 stored under its key', async () => {
  const p = project();
  cpSync(`${CHECKOUT}/fixtures/format-2-keys`, p.root, { recursive: true });
  const tasks = [{ id: 1, key: 'P', s: 'done' }, { key: 'Q' }];
  expect([(await p.merge()).changes, await p.get('tasks')]).toEqual([[], tasks]);
  await p.append('a', 'tasks', { key: 'R' });
  expect(await p.get('tasks')).toEqual([...tasks, { key: 'R' }]);
});
