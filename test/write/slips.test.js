// Slips that models make, and orders of events that hid a value.
import { chmodSync } from 'node:fs';
import { expect, test } from 'vitest';
import { connect } from '../support/mcp.js';
import { conflictsOf, merged, project, STATE, stateFile } from '../support/project.js';

const BOARD = 'tasks: [{id: T1, status: open}, {id: T2, status: open}]\nprogress: {sent: 0, read: 0}\n';

test('a dotted path into a list, or JSON inside a string, replaces no board', async () => {
  const p = await merged({ a: BOARD });
  const { call } = await connect(p);
  expect(p.run('set --agent b tasks.T1.owner=b')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('tasks[id=T1].owner'),
  });
  expect((await call('state_set', { agent: 'b', fields: { tasks: '[{"id": "T1"}]' } })).error).toContain(
    'inside a string',
  );
  expect(await p.get('tasks')).toHaveLength(2);
  const first = { agent: 'b', action: 'append', path: 'bugs', value: '{"id": "B1"}' };
  expect((await call('state_edit', first)).error).toContain('inside a string');
});

test('over MCP, a nested map or a short list removes nothing, and a conflict can be ended', async () => {
  const p = await merged({ a: `${BOARD}plan: A\n`, b: 'plan: B\n' });
  const { call } = await connect(p);
  await call('state_set', {
    agent: 'a',
    fields: { progress: { read: 1 }, tasks: [{ id: 'T1', status: 'done' }] },
  });
  await call('state_edit', { agent: 'b', action: 'keep', path: 'plan' });
  expect([await p.get('progress'), (await p.get('tasks')).length, await conflictsOf(p)]).toEqual([
    { sent: 0, read: 1 },
    2,
    [],
  ]);
});

test('a removed task cannot be taken, and lends nothing to a new one with its id', async () => {
  const p = await merged({ a: BOARD });
  await p.set('b', { 'tasks[id=T1].status': 'done' });
  await p.unset('a', ['tasks[id=T1]'], { all: true });
  expect(p.run('set --agent c --if tasks[id=T1].owner=null tasks[id=T1].owner=c').code).toBe(1);
  await p.set('a', { 'tasks[id=T1].title': 'new' });
  await p.set('b', { 'tasks[id=T1].owner': 'b' });
  expect(await p.get('tasks[id=T1]')).toEqual({ id: 'T1', title: 'new', owner: 'b' });
});

test('--if does not succeed where an owner hides the write, and makes its field a race', async () => {
  const p = await merged({ a: 'lead: null\n' }, 'shared_state: {fields: {lead: {owner: a}}}');
  expect(p.run('set --agent b --if lead=null lead=b').code).toBe(1);
  for (const line of ['set --agent b --if who=null who=b', 'set --agent c who=c']) p.ok(line);
  expect(p.json('resolve --suggested').remaining).toEqual(['who']);
});

test('two items with one id and different descriptions are a conflict, and a suggested rule hides no value', async () => {
  const p = await merged({ a: 't: [{id: 3, description: login}]\nc: [{name: lint, result: failed}]\n' });
  p.edit('b', 't: [{id: 3, description: docs}]\nc: [{name: lint, result: passed}]\n');
  p.ok('resolve --suggested');
  expect(p.read(STATE)).toMatch(/^(?=[\s\S]*login)(?=[\s\S]*failed)/);
});

test("a private value enters no other agent's history, and undo keeps it private", async () => {
  const p = await merged({ a: 'x: 1\n' });
  chmodSync(p.path(stateFile('a')), 0o600);
  for (const line of [
    'set --agent a one=SECRET1 two=SECRET2',
    'get --as b',
    'set --agent b one=2',
    'unset --all --agent b two',
  ])
    p.ok(line);
  expect(Object.values(p.tree('.hermes/history/b')).join()).not.toContain('SECRET');
  p.remove(stateFile('a'));
  await p.call('undo', 'a');
  expect(p.mode(stateFile('a'))).toBe(0o600);
});

test('undo says where a later write stands', () => {
  const p = project();
  for (const line of ['a m', 'a n 105', 'b n']) p.ok(`incr --agent ${line}`);
  expect(p.run('undo --agent a').stderr).toContain('n stays 106');
});

test('an append after a ruling on its list is no conflict', async () => {
  const p = await merged({ a: 'l: [1, 2]\n', b: 'l: [3]\n' });
  await p.call('resolve', { path: 'l', keep: 'a' });
  await p.append('b', 'l', 4);
  expect([await p.get('l'), await conflictsOf(p)]).toEqual([[1, 2, 4], []]);
});

test.each([
  ['## Idempotency Keys\n- mail-1 ✅\n', 0],
  ['## Idempotency Keys\n- ✅ `mail-1`\n', 0],
  ['idempotency_keys:\n  - key: mail-1\n    status: done\n', 2],
])('with %j in Markdown, the key does not run', (text, code) => {
  const p = project({ 'hermes.config.yaml': 'shared_state: {source: "*.md"}', 'a.md': text });
  expect(p.run('once mail-1 --agent a -- echo ran')).toMatchObject({ code, stdout: '' });
});

test('a key with a dot is not lost to a shorter key unseen', async () => {
  const p = await merged({});
  await expect(p.set('a', { 'f.R.md': 'done', 'f.R': 'todo' })).rejects.toThrow('f.R would undo f.R.md');
  await p.set('a', { 'deps.v1.2': 'built' });
  expect((await p.set('a', { 'deps.v1': 'old' })).warnings.join()).toContain('your own deps.v1.2=built');
});

test('an update that returns only what it changed is told which fields went', async () => {
  const p = await merged({ a: 'runs: 1\ncursor: 42\n' });
  const { warnings } = await p.call('update', 'a', (own) => ({ runs: own.runs + 1 }));
  expect(warnings).toEqual([expect.stringContaining('your cursor went')]);
  expect((await p.call('update', 'a', (own) => void delete own.runs)).warnings).toEqual([]);
});

test('an update that puts a named key on a list is refused', async () => {
  const p = await merged({ a: 'done: [mail-1]\n' });
  const update = (change) => p.call('update', 'a', (own) => void change(own));
  await expect(update((own) => Object.assign(own.done, { 'mail-2': true }))).rejects.toThrow('mail-2');
  await update((own) => Object.assign(own, { found: 'pr-7'.match(/\d/) }));
  expect(await p.get()).toEqual({ done: ['mail-1'], found: ['7'] });
});
