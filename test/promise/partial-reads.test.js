// The version of a read that showed a part of the state is a base for that part, and proves nothing about the rest.
import { expect, test } from 'vitest';
import { outcome } from '../support/cases.js';
import { connect } from '../support/mcp.js';
import { agents, conflictsOf, merged } from '../support/project.js';

const BOARD = 'ci: red\ntasks: [{id: 1, status: open}, {id: 2, status: open}]\n';
const AS_MCP = { overlay: true, mayHoldCopies: true };

test.each([{}, { as: 'b' }])('what was not read is overridden as a conflict: %j', async (reader) => {
  const p = await merged({ a: 'ci: red\ndeploy: done\nblockers: [migration]\n' });
  const { version: base } = await p.call('get', 'ci', reader);
  await p.call('set', 'b', { ci: 'green', deploy: 'pending', blockers: ['flaky'] }, { base });
  expect(await conflictsOf(p)).toEqual(['deploy: newest, b over a', 'blockers: newest, b over a']);
});

test('what was read counts by its difference, whatever is set beside it', async () => {
  const p = await merged(
    { a: 'progress: {files: 8}\nqueue: [x]\n' },
    'shared_state: {fields: {progress.*: sum}}',
  );
  const { version: base } = await p.call('get', 'progress.files');
  await p.call('set', 'b', {}, { patch: { progress: { files: 9 }, status: 'ok' }, base });
  expect(await outcome(p)).toEqual([{ progress: { files: 9 }, queue: ['x'], status: 'ok' }, []]);
});

test('two parts that an agent has read of one state both count', async () => {
  const p = await merged({ a: 'ci: red\nqueue: [x]\n' });
  await p.call('get', 'queue', { as: 'b' });
  const { version: base } = await p.call('get', 'ci', { as: 'b' });
  await p.append('a', 'queue', 'y');
  await p.call('set', 'b', { ci: 'green', queue: [] }, { base });
  expect(await outcome(p)).toEqual([{ ci: 'green', queue: ['y'] }, []]);
});

test('a list from an earlier read reopens no task under the version of a later one', async () => {
  const p = await merged({ a: BOARD });
  const { value: tasks } = await p.call('get', 'tasks', { as: 'b' });
  await p.set('a', { 'tasks[id=1].status': 'done' });
  const { version: base } = await p.call('get', 'ci', { as: 'b' });
  await p.call('set', 'b', { tasks }, { ...AS_MCP, base });
  const sides = (await p.conflicts()).flatMap(({ winner, losers }) => [winner, ...losers]);
  expect([await p.get('tasks[id=1].status'), ...sides.map(({ value }) => value)]).toContain('done');
});

test('a removal for all under such a version removes what was not read too', async () => {
  const p = await merged({ a: 'ci: red\nx: old\n' });
  const { version: base } = await p.call('get', 'ci');
  await p.set('a', { x: 'new' });
  await p.call('unset', 'b', ['x'], { all: true, base });
  expect(await p.get()).toEqual({ ci: 'red' });
});

test('a brief that cut a list short is no base for it', async () => {
  const queue = Array.from({ length: 40 }, (_, i) => `a job with the number ${i}`);
  const p = await merged({ a: JSON.stringify({ queue }) });
  const { version: base } = await p.call('brief', 'b', { budget: 400 });
  for (const agent of ['a', 'b'])
    await expect(p.call('set', agent, { queue: ['mine'] }, { base })).rejects.toThrow('take 40 items out');
  await p.call('set', 'b', { queue: ['mine'] });
  expect(await conflictsOf(p)).toEqual(['queue: newest, b over a']);
});

test('a list that is sent back with no base does not undo a later command unseen', async () => {
  const p = await merged({ a: BOARD });
  const { value: tasks } = await p.call('get', 'tasks', { as: 'a' });
  await p.set('a', { 'tasks[id=1].status': 'done' });
  tasks[1].status = 'done';
  await p.call('set', 'a', { tasks }, AS_MCP);
  expect(await conflictsOf(p)).toEqual(['tasks[id=1].status: dropped, a over a']);
});

test('in a file, such a version hides nothing', async () => {
  const p = await merged({ a: 'ci: red\ndeploy: done\n' });
  const { version } = await p.call('get', 'ci');
  await p.save('b', `# _base: ${version}\ndeploy: pending\n`);
  expect(await conflictsOf(p)).toEqual(['deploy: newest, b over a']);
});

test.each([
  ['seen', { seen: ['new'] }, []],
  [undefined, { release: 'ship' }, ['release: newest, b over a']],
])('a value that MCP gives in parts is no proof of the rest: %s', async (path, fields, conflicts) => {
  const seen = Array.from({ length: 2000 }, (_, i) => `https://example.org/page/${i}`);
  const p = await merged({ a: JSON.stringify({ seen, release: 'hold' }) });
  const { call } = await connect(p);
  const answer = JSON.stringify(await call('state_get', { agent: 'b', path }));
  const [, base] = /version\W+(a\w{20,})/.exec(answer);
  await call('state_set', { agent: 'b', fields, base });
  expect(await outcome(p, 'seen')).toEqual([seen, conflicts]);
});

test('a base that only looks like such a version is not known, and the answer says so', async () => {
  const p = await merged({ a: 'x: 1\n' });
  const { warnings } = await p.set('b', { x: 2 }, { base: 'my_base' });
  expect(warnings).toEqual([expect.stringContaining('the base my_base is not known')]);
});

test.each([
  ['MCP', async (p, queue) => (await connect(p)).call('state_set', { agent: 'worker', fields: { queue } })],
  ['a patch', (p, queue) => p.set('worker', {}, { patch: { queue, note: 'hi' } })],
])('a list that is given with no base through %s is that list, each time', async (_, give) => {
  const p = await merged({});
  for (const job of ['one', 'two']) {
    await p.append('planner', 'queue', job);
    await p.get(undefined, { as: 'worker' });
    await give(p, []);
    expect(await outcome(p, 'queue')).toEqual([[], []]);
  }
});

test('a list that MCP is given alone is no copy, however many items of others it has', async () => {
  const p = await merged({ planner: 'queue: [a, b, c, d]\n' });
  const { call } = await connect(p);
  await call('state_get', { agent: 'worker' });
  await call('state_set', { agent: 'worker', fields: { queue: ['b', 'c', 'd'] } });
  expect(await outcome(p, 'queue')).toEqual([['b', 'c', 'd'], []]);
});

test.each([
  ["one agent's part", (p) => p.get('inbox', { agent: 'a', as: 'b' })],
  ['another field', (p) => p.get('mode', { as: 'b' })],
])('a remover that has read only %s is told what it takes from others', async (_, read) => {
  const p = agents({ a: 'mode: on\ninbox: [m1]\n', b: '{}' });
  await read(p);
  await p.append('a', 'inbox', 'late');
  expect((await p.unset('b', ['inbox'], { all: true })).warnings.join()).toContain('late');
  await p.call('undo', 'b');
  expect(await p.get('inbox')).toEqual(['m1', 'late']);
});

test('a writer is told of its own items that its brief had left out', async () => {
  const seen = Array.from({ length: 40 }, (_, i) => `https://example.org/a-long-address/of-page/${i}`);
  const p = agents({ a: JSON.stringify({ seen }) });
  await p.call('brief', 'a');
  expect((await p.set('a', { seen: seen.slice(-3) })).warnings.join()).toContain('no longer has your own');
});
