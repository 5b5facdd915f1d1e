// What a ruling, a rule or a `set` takes out of the state, or brings back, is told.
import { expect, test } from 'vitest';
import { onBranches, outcome, saves, shown, TASK } from '../support/cases.js';
import { connect } from '../support/mcp.js';
import { conflictsOf, merged, project } from '../support/project.js';

/** The worker has read the queue, and taken its first job out. */
async function halfDone() {
  const p = await merged({ planner: 'queue: [one, two]\n' });
  await p.call('get', 'queue', { as: 'worker' });
  await p.set('worker', { queue: ['two'] });
  return p;
}

test('a ruling names the value that it sets aside, which may be newer than the one that was read', async () => {
  const p = await merged({ a: 'ci: red\n', b: 'ci: green\n' });
  await p.set('b', { ci: 'fixed' });
  expect(p.run('resolve ci --keep a').stderr).toContain("ci: keeps a's red over b's fixed");
});

test('a rule names the items that it brings back, also in a dry run', async () => {
  const p = await halfDone();
  const { warnings } = await p.call('resolve', { path: 'queue', rule: 'union', dryRun: true });
  expect(warnings).toEqual([expect.stringContaining('queue has one again')]);
});

test("the log names another agent's item that a set takes out", async () => {
  const { value } = await (await halfDone()).call('log');
  expect(value.at(-1)).toMatchObject({ agent: 'worker', action: 'edited', removed: ['one'], added: [] });
});

test('a set that takes an item out unread is a conflict, though a third agent had kept that item', async () => {
  const p = await halfDone();
  await p.set('other', { queue: ['three'] });
  expect((await conflictsOf(p)).join()).toContain('queue: newest, other over');
});

test("a new item does not inherit what another agent's command had added to an earlier one with its id", async () => {
  const p = await merged({ a: 'tasks: [{id: 1}]\n' });
  await p.set('b', { 'tasks[id=1].owner': 'b' });
  for (const agent of ['b', 'a']) await p.save(agent, '{}');
  await p.append('a', 'tasks', { id: 1, title: 'new' });
  expect(await p.get('tasks')).toEqual([{ id: 1, title: 'new' }]);
});

test('a second set of a list from one base says that the item of the first stays', async () => {
  const p = await merged({ a: 'todo: [x]\n' });
  const { version: base } = await p.call('get');
  await p.set('b', { todo: ['x', 'y'] }, { base });
  const { warnings } = await p.set('b', { todo: ['x', 'z'] }, { base });
  expect(warnings).toEqual([expect.stringContaining('todo still has your own y')]);
});

test.each(['2027-W53', '2026-w53', '2026-W5', 'weekly-2026-W53'])(
  'a report named %s is warned of',
  async (name) => {
    const p = await merged({ a: 'x: 1\n' });
    for (const one of [name, 'README']) p.write(`agents/a/reports/${one}.md`, 'Done.\n');
    expect((await p.call('merge')).warnings).toMatchObject([{ file: `agents/a/reports/${name}.md` }]);
  },
);

test('a set that puts an item back with the base from before it was taken out says that it has not', async () => {
  const p = await merged({ a: 'queue: [j1, j2]\n' });
  const { version: base } = await p.call('get');
  await p.set('b', { queue: ['j2'] }, { base });
  const { warnings } = await p.set('b', { queue: ['j2', 'j1'] }, { base });
  expect(warnings).toEqual([expect.stringContaining('queue does not have j1')]);
});

test.each([
  ['title', 'done'],
  ['title', 'doing'],
  ['task', 'done'],
])('a new %s under the id of an item that another agent has set to %s is a conflict', async (key, status) => {
  const p = await merged({ planner: `tasks: [{id: 1, ${key}: Fix login}, {id: 2, ${key}: Tpyo}]\n` });
  await p.set('dev', { 'tasks[id=1].status': status });
  await p.save('planner', `tasks: [{id: 1, ${key}: Rotate the keys}, {id: 2, ${key}: Typo}]\n`);
  expect(await conflictsOf(p)).toEqual([`tasks[id=1].${key}: dropped, planner over planner`]);
  expect(p.run('conflicts').stdout).toContain('give it a new id');
  await p.set('planner', { [`tasks[id=1].${key}`]: 'Fix the login' });
  expect(await conflictsOf(p)).toEqual([]);
});

test('removing a field that a file had left out does not bring back what that field had replaced', async () => {
  const p = await merged({ a: 'deploy: pending\n' });
  await p.set('b', { deploy: { step: 1 } }, { if: { deploy: 'pending' } });
  for (const note of ['one', 'two']) await p.save('b', `note: ${note}\n`);
  await p.call('unset', 'b', ['deploy.step'], { all: true });
  expect(await p.get('deploy')).toEqual({});
});

test('a save that replaces every item of a list with ids conflicts over those that it left out', async () => {
  const p = await merged({ a: 'goal: ship\ntodo: [{id: T1}]\n' });
  await saves(p, 'b', (state) => Object.assign(state, { todo: [{ id: 'T2' }] }));
  expect(await conflictsOf(p)).toEqual(['todo[id=T1]: stale, a over b']);
});

test("a set of a list with a base says that another agent's item stays", async () => {
  const p = await merged({ a: 'todo: [{id: 1}, {id: 2}]\n' });
  const { version: base } = await p.call('get');
  const { warnings } = await p.set('b', { todo: [{ id: 2 }] }, { base });
  expect(warnings).toEqual([expect.stringContaining("todo still has other agents' todo[id=1]")]);
});

test('a version that write has stored is recorded, though its file is rewritten before a merge', async () => {
  const p = await merged({ a: 'x: 1\n' });
  await p.call('write', p.path('.hermes/state/a.yml'), 'idempotency_keys: [k]\n', { force: true });
  p.edit('a', 'x: 2\n');
  expect((await p.call('once', 'k', { agent: 'b' }, () => {})).ran).toBe(false);
});

test('a dropped write that another agent has made again does not come back as a conflict when that is replaced', async () => {
  const p = await merged({});
  await p.set('a', { ci: 'red' });
  await p.save('a', 'note: hi\n');
  await p.set('b', { ci: 'red' });
  await p.set('c', { ci: 'green' }, { if: { ci: 'red' } });
  expect(await conflictsOf(p)).toEqual([]);
});

test('an unset with a base names what its agent has added since', async () => {
  const p = await merged({});
  await p.append('a', 'inbox', 'job1');
  const { version: base } = await p.call('get');
  await p.append('a', 'inbox', 'job2');
  expect((await p.call('unset', 'a', ['inbox'], { base })).warnings).toEqual([
    expect.stringContaining('job2'),
  ]);
});

test('an edit that a refused condition has seen is recorded', async () => {
  const p = await merged({ a: 'x: 0\n' });
  p.edit('a', 'x: 1\nidempotency_keys: [k]\n');
  await expect(p.call('set', 'b', { x: 5 }, { if: { x: 0 } })).rejects.toThrow('x is 1');
  p.edit('a', 'x: 2\n');
  expect((await p.call('once', 'k', { agent: 'b' }, () => {})).ran).toBe(false);
});

test("a later run that gives a new task the id of its agent's earlier one is told", async () => {
  const p = await merged({});
  await p.set('a', {}, { patch: { tasks: [{ id: 1, title: 'Fix login', status: 'done' }] } });
  const { warnings } = await p.set('a', {}, { patch: { tasks: [{ id: 1, title: 'Rotate the keys' }] } });
  expect(warnings).toEqual([expect.stringContaining('no longer has your own {id: 1, title: Fix login')]);
  expect((await p.set('a', { 'tasks[id=1].title': 'Rotate all keys' })).warnings).toEqual([]);
});

test('a lost increment or item stays a conflict when the field is worked out again without it', async () => {
  const p = await merged({ a: 'n: 1\nl: [x]\n' });
  await p.incr('a', 'n', 5);
  await p.append('a', 'l', 'y');
  await p.save('a', 'n: 1\nl: [x]\nw: 1\n');
  await p.save('a', 'n: 2\nl: [x]\nw: 1\n');
  await p.set('a', { l: ['x', 'z'] });
  expect((await conflictsOf(p)).sort()).toEqual(['l: dropped, a over a', 'n: dropped, a over a']);
  await p.set('a', { l: ['x', 'y', 'z'], n: 6 });
  expect(await conflictsOf(p)).toEqual([]);
});

test("a patch that puts back what was read, over its agent's later write, says so", async () => {
  const p = await merged({ a: 'job: {status: open, n: 1}\nother: 1\n' });
  const job = await p.get('job');
  await p.set('a', { 'job.status': 'done' });
  const { warnings } = await p.set('a', {}, { patch: { job: { ...job, n: 2 } } });
  expect(warnings).toEqual([expect.stringContaining('job.status replaces your own done')]);
});

test.each([
  ['base', (base) => ({ base })],
  ['receipt', () => ({})],
])('a change of an item that has got another title since its %s is a conflict', async (_, options) => {
  const p = await merged({ planner: 'tasks: [{id: 1, title: Email}, {id: 2, title: Fix}]\n' });
  const { version } = await p.call('get', undefined, { as: 'dev' });
  await p.save('planner', 'tasks: [{id: 1, title: Fix}, {id: 2, title: Email}]\n');
  const { conflicts } = await p.set('dev', { 'tasks[id=1].status': 'done' }, options(version));
  expect(conflicts).toMatchObject([{ path: 'tasks[id=1].title', losers: [{ value: 'Email' }] }]);
});

test("a newcomer's template does not reopen a finished task unseen", async () => {
  const p = await merged({ a: 'tasks: [{id: 1, status: done}]\n', b: 'tasks: [{id: 1, status: open}]\n' });
  expect(await conflictsOf(p)).toEqual(['tasks[id=1].status: newest, b over a']);
});

test('a new title is a conflict if it is saved with a base from before another agent finished the item', async () => {
  const p = await merged({ planner: 'tasks: [{id: 1, title: Send, status: open}]\n' });
  const { version } = await p.call('get');
  await p.set('dev', { 'tasks[id=1].status': 'done' });
  await p.save('planner', `# _base: ${version}\ntasks: [{id: 1, title: Fix, status: open}]\n`);
  expect(await conflictsOf(p)).toEqual(['tasks[id=1].title: dropped, planner over planner']);
});

test('two new orders of a list from one base are a conflict', async () => {
  const p = await merged({ p: 'queue: [docs, tests, hotfix]\n' });
  const { version: base } = await p.call('get');
  await p.set('a', { queue: ['hotfix', 'docs', 'tests'] }, { base });
  await p.set('b', { queue: ['tests', 'docs', 'hotfix'] }, { base });
  expect(await conflictsOf(p)).toEqual(['queue: newest, b over a']);
});

test('a conflict over an item with no id can be ruled on by the path that it is shown with', async () => {
  const p = await merged({ a: 'lessons_learned: [one, two]\n' });
  await saves(p, 'b', (state) => state.lessons_learned.shift());
  const [{ path }] = await p.conflicts();
  await expect(p.set('b', { [path]: 'x' })).rejects.toThrow('an item with no id');
  await p.call('resolve', { path, keep: 'b' });
  expect(await outcome(p, 'lessons_learned')).toEqual([['two'], []]);
});

test.each([
  ['tasks', '[{id: 1}]', []],
  ['tasks', '[{id: 1}]', null],
  ['blockers', '{db: down}', {}],
  ['lessons_learned', '[one]', []],
])('a set with a base that cannot clear %s: %s by %j says so', async (key, text, empty) => {
  const p = await merged({ a: `${key}: ${text}\n` });
  const { version: base } = await p.call('get');
  const { warnings } = await p.set('b', { [key]: empty }, { base });
  expect(warnings).toEqual([expect.stringContaining(`unset --all ${key}`)]);
});

test('a save that takes out an item which its agent and another both hold is a conflict', async () => {
  const p = await merged({ a: 'lessons_learned: [right, wrong]\n' });
  await p.get(undefined, { as: 'b' });
  await p.set('b', { lessons_learned: ['right', 'wrong', 'new'] });
  await saves(p, 'b', (state) => state.lessons_learned.splice(1, 1));
  expect(await p.conflicts()).toMatchObject([{ reason: 'stale', winner: { value: 'wrong' } }]);
});

test("a set of an item's id renames the item, or is refused if another agent has a part in it", async () => {
  const p = await merged({ a: 'tasks: [{id: 1, title: one}, {id: 2, title: two}]\n' });
  await p.set('a', { 'tasks[id=1].id': 9 });
  await p.set('b', { 'tasks[id=2].status': 'done' });
  for (const agent of ['a', 'b'])
    await expect(p.set(agent, { 'tasks[id=2].id': 8 })).rejects.toThrow('another id');
  expect(await outcome(p, 'tasks')).toEqual([
    [
      { id: 9, title: 'one' },
      { id: 2, title: 'two', status: 'done' },
    ],
    [],
  ]);
});

test('the log and the report tell of an item that a set has taken out unread', async () => {
  const p = await merged({});
  await p.append('ops', 'blockers', 'down');
  await p.set('dev', { blockers: ['review'] });
  expect(p.ok('log blockers')).toContain("overrides ops's [down]");
  expect(p.ok('report')).toContain('**Contested:** blockers');
});

test('an item that was removed for all beside an append on another branch stays out when its file is edited', async () => {
  const p = await merged({ a: 'x: 1\n', b: 'queue: [taken]\n' });
  await onBranches(
    p,
    () => p.unset('a', ['queue'], { all: true }),
    () => p.append('b', 'queue', 'new'),
  );
  await p.save('b', 'queue: [taken, new]\nnote: hi\n');
  expect(await p.get('queue')).toEqual(['new']);
});

test.each([
  ['beside the field in its condition', undefined, { if: { 'tasks[id=T1].status': 'open' } }],
  ['beside the field that it has read', 'tasks[id=T1].status', {}],
])('a removal leaves in sight what has come %s', async (_, read, options) => {
  const p = await merged({ a: TASK });
  await p.get(undefined, { as: 'c' });
  await p.set('b', { 'tasks[id=T1].followup': 'rotate' });
  if (read) await p.get(read, { as: 'c' });
  await p.unset('c', ['tasks[id=T1]'], { all: true, ...options });
  expect([await p.get('tasks'), await shown(p)]).toEqual([[], expect.stringContaining('rotate')]);
});

test.each([
  ['a read', async (p) => (await p.get(undefined, { as: 'c' })) && {}],
  ['a base', async (p) => ({ base: (await p.call('get')).version })],
  ['a condition', async (p) => ({ if: { tasks: await p.get('tasks') } })],
])('a removal after %s leaves the loser of a conflict in sight', async (_, read) => {
  const p = await merged({ a: 'tasks: [{id: T1, title: rotate}]\n' });
  await p.save('b', 'tasks: [{id: T1, title: docs}]\n');
  await p.unset('c', ['tasks[id=T1]'], { all: true, ...(await read(p)) });
  const text = await shown(p);
  expect([text.includes('rotate'), text.includes('docs')]).toEqual([true, false]);
});

test('a removal with no read names the loser of a conflict that it ends', async () => {
  const p = await merged({ a: 'x: rotate\n' });
  await p.save('b', 'x: docs\n');
  expect((await p.unset('c', ['x'], { all: true })).warnings).toEqual([
    expect.stringContaining("a's rotate"),
    expect.stringContaining('x=docs'),
  ]);
});

test('a removal leaves an equal item that was appended on another branch', async () => {
  const p = await merged({ a: 'x: 1\n' });
  const appendAndRemove = async () => {
    await p.append('b', 'queue', 'rebuild');
    await p.unset('b', ['queue'], { all: true });
  };
  // The append is the earlier of the two.
  await onBranches(p, appendAndRemove, () => p.append('a', 'queue', 'rebuild'));
  expect(await p.get('queue')).toEqual(['rebuild']);
});

test.each(['todo: [{id: bob}]', 'todo:'])(
  'an item with an id that an edit deletes from a shared template is a conflict: %s',
  async (text) => {
    const template = `todo: [{id: ann}${text.includes('bob') ? ', {id: bob}' : ''}]\n`;
    const p = await merged({ a: template, b: template });
    await p.save('b', `${text}\n`);
    expect(await conflictsOf(p)).toEqual(['todo[id=ann]: stale, a over b']);
    await p.call('resolve', { path: 'todo', keep: 'b' });
    expect(JSON.stringify(await outcome(p, 'todo'))).not.toContain('ann');
  },
);

test('a set of a list or a map names the fields of its own agent that it undoes unread', async () => {
  const p = await merged({ a: TASK });
  const tasks = await p.get('tasks', { as: 'b' });
  await p.set('b', { 'tasks[id=T1].status': 'done', 'tasks[id=T1].pr': 41 });
  await p.incr('b', 'progress.reviewed', 40);
  const { warnings } = await p.set('b', { tasks, progress: { step: 2 } });
  for (const part of ['your own done', 'pr=41', 'reviewed=40']) expect(warnings.join()).toContain(part);
});

test('a list that is sent back from an earlier read leaves in sight what a later read showed', async () => {
  const p = await merged({ a: 'queue: [one]\n' });
  const queue = await p.get('queue', { as: 'a' });
  await p.append('b', 'queue', 'second job');
  await p.get(undefined, { as: 'a' });
  await p.set('a', {}, { patch: { queue: [...queue, 'three'] } });
  expect(await shown(p)).toContain('second job');
});

test.each([
  ['saves the state as it is', (p, text) => p.edit('c', text)],
  ['adds an item with no base', (p, text) => p.edit('c', text.replace('t3', 't3, t4'))],
  ['adds an item with a base', (p) => saves(p, 'c', ({ q }) => q.push('t4'))],
])('an item whose removal was held back stays a conflict when another agent %s', async (_, act) => {
  const p = await merged({ a: 'q: [t1, t2, t3]\nx: one\ny: two\nz: three\n' });
  await p.save('b', 'q: [t2, t3]\nx: one\ny: two\nz: three\nnote: did t1\n');
  await p.get();
  await act(p, 'q: [t1, t2, t3]\nx: one\ny: two\nz: three\nnote: did t1\n');
  expect(await conflictsOf(p)).toEqual([expect.stringMatching(/^q: stale, . over b$/)]);
  expect((await p.get('q')).slice(0, 3)).toEqual(['t1', 't2', 't3']);
  await p.call('resolve', { path: 'q', keep: (await p.conflicts())[0].winner.agent });
  expect(await conflictsOf(p)).toEqual([]);
});

test('an edit of a list that was removed for all adds its item, and only shows the removed ones', async () => {
  const p = await merged({});
  for (const item of ['first', 'second']) await p.append('a', 'q', item);
  await p.get(undefined, { as: 'b' });
  await p.unset('b', ['q'], { all: true });
  for (const items of [['third'], ['third', 'fourth']]) {
    await p.save('a', `q: [first, second, ${items}]\n`);
    expect(await outcome(p, 'q')).toEqual([items, []]);
    expect(await shown(p)).toContain('still `[first, second]` _(a)_');
  }
});

test('an item that a remover had not seen stays in sight when its agent appends another', async () => {
  const p = await merged({ a: 'q: [first]\n' });
  await p.get(undefined, { as: 'b' });
  await p.append('a', 'q', 'second');
  await p.unset('b', ['q'], { all: true });
  await p.append('a', 'q', 'third');
  expect(await p.get('q')).toEqual(['third']);
  expect(await shown(p)).toContain('second');
});

test.each([{}, { overlay: true, mayHoldCopies: true }])(
  'a list from before a removal that brings the item back is a conflict: %j',
  async (options) => {
    const p = await merged({ planner: 'todo: [invoice, ci]\n' });
    for (const as of ['a', 'b']) await p.get('todo', { as });
    await p.set('a', { todo: ['ci'] }, options);
    expect((await p.set('b', { todo: ['invoice', 'ci', 'docs'] }, options)).overrode).toEqual(['todo']);
    expect(await conflictsOf(p)).toEqual(['todo: newest, b over a']);
    await p.call('resolve', { path: 'todo', keep: 'a' });
    expect(await outcome(p, 'todo')).toEqual([['ci', 'docs'], []]);
  },
);

test('an item that is put back after a read without it is no conflict', async () => {
  const p = await halfDone();
  await p.get('queue', { as: 'planner' });
  expect(await p.set('planner', { queue: ['two', 'one'] })).toMatchObject({ conflicts: [], warnings: [] });
});

test.each([
  ['tasks[id=T1]', { tasks: [{ id: 'T1', status: 'open' }, { id: 'T2' }] }],
  ['tasks[id=T1]', { 'tasks[id=T1].status': 'doing' }],
  ['locks.db', { locks: { db: 'held', ci: 'held' } }],
])('a set that brings back %s, removed since its writer read it, is told so', async (path, values) => {
  const p = await merged({ planner: `${TASK}locks: {db: held}\n` });
  await p.get(undefined, { as: 'b' });
  await p.unset('a', [path], { all: true });
  expect((await p.set('b', values)).warnings.join()).toContain(`brings back ${path}`);
});

test('a list of items that is set from an earlier read leaves in sight the status that it puts back', async () => {
  const p = await merged({ planner: TASK });
  const tasks = await p.get('tasks', { as: 'b' });
  await p.set('a', { 'tasks[id=T1].status': 'done' });
  await p.call('brief', 'b');
  expect((await p.set('b', { tasks: [...tasks, { id: 'T2' }] })).presumed.join()).toContain("a's done");
  expect(await shown(p)).toContain('done');
});

test.each([true, false])(
  "an agent's own item that another has taken out, and that it gives again unread, is a conflict (with a base: %s)",
  async (isStated) => {
    const p = await merged({ worker: 'queue: [j1]\n' });
    const { version } = await p.call('get', undefined, { as: 'producer' });
    const options = isStated ? { base: version } : {};
    await p.set('producer', { queue: ['j1', 'j2'] }, options);
    await p.get('queue', { as: 'worker' });
    await p.set('worker', { queue: ['j1'] });
    await p.set('producer', { queue: ['j1', 'j2', 'j3'] }, options);
    expect(await conflictsOf(p)).toEqual(['queue: newest, producer over worker']);
  },
);

test.each([true, false])(
  'a patch that is sent again is told that it brings back a removed task (with a base: %s)',
  async (isStated) => {
    const p = await merged({ planner: TASK });
    const { value, version } = await p.call('get', undefined, { as: 'a' });
    const patch = { tasks: [...value.tasks, { id: 'T2', status: 'open' }] };
    const send = () => p.set('a', {}, { patch, base: isStated ? version : undefined });
    await send();
    await p.unset('b', ['tasks[id=T2]'], { all: true });
    expect((await send()).warnings.join()).toContain('brings back tasks[id=T2]');
  },
);

test('an update is not given what was removed for all, and does not bring it back', async () => {
  const p = await merged({ a: 'tasks: [{id: T1, status: open}, {id: T2, status: open}]\nlock: held\n' });
  await p.unset('b', ['tasks[id=T1]', 'lock'], { all: true });
  await p.call('update', 'a', (own) => {
    expect(own).toEqual({ tasks: [{ id: 'T2', status: 'open' }] });
    own.tasks[0].status = 'doing';
  });
  expect(await outcome(p)).toEqual([{ tasks: [{ id: 'T2', status: 'doing' }] }, []]);
});

test("a set that only adds to a list ends no conflict over an item that the writer's earlier read had", async () => {
  const p = await merged({ a: 'sent: [m1]\n' });
  await p.append('b', 'sent', 'm2');
  await p.call('brief', 'c');
  await p.set('a', { sent: ['m1', 'm3'] });
  await p.set('c', { sent: [...(await p.get('sent', { as: 'c' })), 'm4'] });
  expect(JSON.stringify(await p.conflicts())).toContain('m2');
});

test("a set that only adds a task ends no conflict over another task's dropped status", async () => {
  const p = await merged({ a: TASK });
  await p.set('a', { 'tasks[id=T1].status': 'done' });
  await p.save('a', 'tasks: [{id: T1, status: open}, {id: T2}]\n');
  await p.set('a', { tasks: [...(await p.get('tasks', { as: 'a' })), { id: 'T3' }] });
  expect(await conflictsOf(p)).toEqual(['tasks[id=T1].status: dropped, a over a']);
});

test("a finished task that its worker's file has left out stays in sight when the planner's template reopens it", async () => {
  const p = await merged({ planner: TASK });
  await saves(p, 'a', (state) => Object.assign(state.tasks[0], { status: 'done' }));
  await saves(p, 'planner', (state) => Object.assign(state, { round: 2 }));
  await p.merge();
  await p.save('a', 'note: idle\n');
  await p.save('planner', TASK);
  expect(await shown(p)).toContain('done');
  expect((await p.open().log()).value.findLast(({ path }) => path.endsWith('status'))).toMatchObject({
    replaced: { agent: 'a', value: 'done' },
  });
});

test.each([
  ['planner', [{ id: 'T1', status: 'open', priority: 1 }]],
  ['b', []],
])('an edit that brings back a removed task is a conflict, which can keep %s', async (keep, tasks) => {
  const p = await merged({ planner: TASK });
  await p.set('b', { 'tasks[id=T1].status': 'done' });
  await p.unset('b', ['tasks[id=T1]'], { all: true });
  await p.save('planner', 'tasks: [{id: T1, status: open, priority: 1}]\n');
  expect(await conflictsOf(p)).toEqual(['tasks[id=T1]: newest, planner over b']);
  await p.open().resolve({ path: 'tasks[id=T1]', keep });
  expect([(await p.get()).tasks ?? [], await conflictsOf(p)]).toEqual([tasks, []]);
});

test("a set --if on a field that a template's null has cleared names the owner that it had", async () => {
  const p = await merged({ planner: TASK });
  await p.set('a', { 'tasks[id=T1].owner': 'a' });
  await p.save('planner', 'tasks: [{id: T1, status: open, owner: null}]\n');
  const { warnings } = await p.set(
    'b',
    { 'tasks[id=T1].owner': 'b' },
    { if: { 'tasks[id=T1].owner': null } },
  );
  expect(warnings.join()).toContain('Check that a is not acting on it');
});

test('a write that is no time is dropped in sight under a key for times too', async () => {
  const p = await merged({});
  await p.append('a', 'updated', 'x.md');
  await p.set('a', { updated_at: '2026-09-10T14:00Z' });
  await p.save('a', 'status: idle\n');
  expect(await conflictsOf(p)).toEqual(['updated: dropped, a over a']);
});

test('a first word that YAML leaves out is reported', async () => {
  const p = await merged({
    a: 'one: !urgent fix it\ntwo: &c co\nthree: &used x\nfour: *used\nfive: !!str 1\n',
  });
  expect((await p.call('get')).warnings.map(({ line, column }) => [line, column])).toEqual([
    [1, 6],
    [2, 6],
  ]);
});

test.each([
  ['tasks[id=T1]', TASK, true],
  ['tasks[id=T1]', TASK, false],
  ['blocker', 'blocker: db down\n', true],
  ['queue', 'queue: [one]\n', true],
])(
  'a template that brings back %s after a removal and a save is a conflict (%#)',
  async (path, text, isStated) => {
    const p = await merged({ a: `${text}goal: ship\n` });
    await p.unset('b', [path], { all: true });
    if (isStated) await saves(p, 'a');
    else p.edit('a', 'goal: ship\n');
    await p.merge();
    await p.save('a', `${text}goal: ship\n`);
    expect(await conflictsOf(p)).toEqual([`${path}: newest, a over b`]);
    await p.open().resolve({ path, keep: 'a' });
    expect(await conflictsOf(p)).toEqual([]);
  },
);

test('a template that brings back a job which was taken out before a save is a conflict', async () => {
  const p = await halfDone();
  await saves(p, 'planner');
  await p.merge();
  await p.save('planner', 'queue: [one, two]\n');
  expect(await conflictsOf(p)).toEqual(['queue: newest, planner over worker']);
});

test.each([
  ['an update', (p, read) => p.call('update', 'a', () => ({ ...read, note: 'hi' }))],
  ['a patch', (p, read) => p.set('a', {}, { patch: { ...read, note: 'hi' } })],
])('%s that gives an old read is told what it brings back', async (_, send) => {
  const p = await merged({ a: `${TASK}blocker: db down\nqueue: [one, two]\n` });
  const read = await p.get(undefined, { as: 'a' });
  await p.set('b', { queue: ['two'] }, { if: { queue: ['one', 'two'] } });
  await p.unset('b', ['tasks[id=T1]', 'blocker'], { all: true });
  expect((await send(p, read)).warnings.join()).toMatch(/brings back tasks.*, blocker/);
  expect(await conflictsOf(p)).toEqual(['queue: newest, a over b']);
});

test('a path that cuts a key of the state at its dot is refused', async () => {
  const p = await merged({ a: 'v1.2: open\n' });
  await expect(p.set('b', { 'v1.2': 'done' })).rejects.toThrow('cuts the key v1.2');
});

test.each([
  [['set', '--yaml', 'last=merged PR #41'], undefined],
  [['append', '--yaml', 'todo', '!urgent call'], undefined],
  [['set', '--patch', '-'], 'last: merged PR #41\n'],
])('a command whose value YAML would cut is refused: %j', async (words, input) => {
  const p = await merged({ a: 'x: 1\n' });
  const { code, stderr } = p.run([...words, '--agent', 'a'], { input });
  expect([code, await p.get()]).toEqual([2, { x: 1 }]);
  expect(stderr).toContain('put the value in quotes');
});

test.each([
  ['old.yml', 'last: merged PR #41\n'],
  ['old.md', '---\nlast: merged PR #41\n---\n'],
  ['old.md', '```yaml\nlast: merged PR #41\n```\n'],
])('a value that is cut in %s is reported, in an import and in a source: %j', async (file, text) => {
  const p = project({
    'hermes.config.yaml': 'shared_state: {source: [".hermes/state/*.yml", "team/*"]}',
    [file]: text,
  });
  expect(p.run(`import ${file} --agent a`).stderr).toContain('ends at a "#"');
  p.write(`team/${file}`, text);
  expect((await p.call('get')).warnings).toMatchObject([{ file: `team/${file}` }]);
});

test('an MCP edit that names an item as its value removes nothing, and a list is not appended as one task', async () => {
  const p = await merged({ a: `${TASK}queue: [one, two]\n` });
  const { client } = await connect(p);
  for (const edit of [
    { action: 'unset_all', path: 'queue', value: 'one' },
    { action: 'unset', path: 'tasks', value: { id: 'T1' } },
    { action: 'append', path: 'tasks', value: [{ id: 'T1' }, { id: 'T2' }] },
  ])
    expect(await client.callTool({ name: 'state_edit', arguments: { agent: 'a', ...edit } })).toMatchObject({
      isError: true,
    });
  expect(await p.get()).toEqual({ tasks: [{ id: 'T1', status: 'open' }], queue: ['one', 'two'] });
});

/** b stores the merged state as its file, with no base. */
async function copies(p, change) {
  const state = await p.get(undefined, { as: 'b' });
  change(state);
  await p.save('b', JSON.stringify(state));
}
const GOAL = 'goal: ship the importer this week\n';

test.each([
  ['queue', ['j2'], 'a', ['j1', 'j2']],
  ['queue', ['j2'], 'b', ['j2']],
  ['ci', 'red', 'a', 'green'],
  ['ci', 'red', 'b', 'red'],
])(
  '%s: %j stays held back when its agent saves the winner, until %s is kept',
  async (path, value, keep, kept) => {
    const p = await merged({ a: `${GOAL}ci: red\nqueue: [j1, j2]\n` });
    if (path === 'ci') await p.set('a', { ci: 'green' });
    await copies(p, (state) => Object.assign(state, { [path]: value }));
    await copies(p, (state) => Object.assign(state, { note: 'hi' }));
    expect(await conflictsOf(p)).toEqual([`${path}: stale, a over b`]);
    await p.open().resolve({ path, keep });
    expect(await outcome(p, path)).toEqual([kept, []]);
  },
);

test('a task that is deleted from a saved copy with no base is a conflict', async () => {
  const p = await merged({ a: `${GOAL}tasks: [{id: 1, title: one}, {id: 2, title: two}]\n` });
  await copies(p, (state) => state.tasks.shift());
  expect(await conflictsOf(p)).toEqual(['tasks[id=1]: stale, a over b']);
});

test.each([
  (p) => p.set('b', { 'queue.0.status': 'done' }),
  (p) => p.incr('b', 'queue.count'),
  (p) => p.append('b', 'queue.items', 'two'),
  (p) => p.append('a', 'queue.items', 'two'),
])('a key on the way through a plain list is refused (%#)', async (write) => {
  const p = await merged({ a: 'queue: [one]\n' });
  await expect(write(p)).rejects.toThrow('queue is a list');
});

test.each([
  ['b', 'invoice', (p) => p.set('b', {}, { patch: { tasks: { T1: { status: 'done' } } } })],
  ['a', 'invoice', (p) => p.set('a', {}, { patch: { tasks: { T1: { status: 'done' } } } })],
  ['b', 'blocked', (p) => p.set('b', { 'deploy.checked': 'noon' })],
])(
  'a write by %s of a part that changes the shape around it is told of %s, also after a read',
  async (agent, word, write) => {
    const p = await merged({ a: 'tasks: [{id: T2, title: invoice}]\ndeploy: blocked\n' });
    await p.get(undefined, { as: agent });
    const { warnings, presumed } = await write(p);
    expect([...warnings, ...presumed].join()).toContain(word);
  },
);

test('a token does not let an MCP write replace a file of which only a part was read', async () => {
  const p = await merged({ a: 'x: 1\n' });
  p.write('notes.md', 'a line\n'.repeat(5000));
  const { client, call } = await connect(p);
  const { token } = (await call('lease', { agent: 'a', action: 'acquire', path: 'notes.md' })).value;
  await client.callTool({ name: 'file_read', arguments: { path: 'notes.md' } });
  const write = { agent: 'a', path: 'notes.md', content: 'a line\n', token };
  expect((await client.callTool({ name: 'file_write', arguments: write })).content[0].text).toContain(
    'only a part',
  );
  expect(p.read('notes.md')).toHaveLength(35_000);
});

test("an agent's save on one branch and its incr on another do not count as one", async () => {
  const p = await merged({ a: 'n: 10\n' });
  const save = async () => [await saves(p, 'a', (state) => state.n++), await p.merge()];
  await onBranches(p, () => p.incr('a', 'n'), save, '-X ours ');
  expect(await outcome(p, 'n')).toEqual([11, ['n: dropped, a over a']]);
});

test("another agent's read on a shared MCP server does not let an outdated write through", async () => {
  const p = await merged({ a: 'x: 1\n' });
  p.write('notes.md', 'one\n');
  const { client, call } = await connect(p);
  await call('file_read', { agent: 'a', path: 'notes.md' });
  p.write('notes.md', 'one\ntwo\n');
  const { token } = (await call('lease', { agent: 'a', action: 'acquire', path: 'notes.md' })).value;
  await call('file_read', { agent: 'b', path: 'notes.md' });
  const write = { agent: 'a', path: 'notes.md', content: 'one\nthree\n', token };
  expect((await client.callTool({ name: 'file_write', arguments: write })).isError).toBe(true);
  expect(p.read('notes.md')).toBe('one\ntwo\n');
});

test('a copy with no base does not bring back what was withdrawn since its read', async () => {
  const p = await merged({
    planner: `goal: ship the importer by Friday\nblocker: db\nqueue: [one]\n${TASK}`,
  });
  const read = await p.get();
  await p.unset('planner', ['blocker', 'queue', 'tasks[id=T1]']);
  p.edit('worker', JSON.stringify({ ...read, note: 'hi' }));
  const [state, conflicts] = await outcome(p);
  expect(state).toEqual({ goal: read.goal, note: 'hi', tasks: [] });
  expect(conflicts.map((line) => line.split(',')[0]).sort()).toEqual([
    'blocker: stale',
    'queue: stale',
    'tasks[id=T1].status: stale',
  ]);
});

test('a removal that was held back stays a conflict while its agent adds to the list', async () => {
  const p = await merged({ planner: 'goal: work the queue this week\nqueue: [one, two, three]\n' });
  p.edit('b', JSON.stringify({ ...(await p.get()), queue: ['one', 'three'] }));
  const { value, version } = await p.call('get');
  await p.call('set', 'b', { queue: [...value.queue, 'four'] }, { base: version });
  p.edit('b', JSON.stringify({ ...value, queue: [...value.queue, 'four', 'five'] }));
  const [queue, conflicts] = await outcome(p, 'queue');
  expect(queue).toEqual(['one', 'two', 'three', 'four', 'five']);
  expect(conflicts).toEqual([expect.stringContaining('queue: stale')]);
});

test('an item of a union list that a copy with no base leaves out is a conflict', async () => {
  const p = await merged({ planner: 'goal: work the queue this week\nlessons_learned: [right, wrong]\n' });
  p.edit('b', JSON.stringify({ ...(await p.get()), lessons_learned: ['right'] }));
  const { value: conflicts } = await p.call('conflicts');
  expect(conflicts).toMatchObject([{ reason: 'stale', winner: { value: 'wrong' } }]);
  await p.call('resolve', { path: conflicts[0].path, keep: 'b' });
  expect(await outcome(p, 'lessons_learned')).toEqual([['right'], []]);
});

test('MCP refuses an id that may have been rounded', async () => {
  const p = await merged({ a: 'since: 1745678901234567001\n' });
  const { client } = await connect(p);
  const send = (since) =>
    client.callTool({ name: 'state_set', arguments: { agent: 'a', fields: { since } } });
  expect((await send(2 ** 61)).content[0].text).toContain('send it as text');
  expect(await p.get('since')).toBe(1745678901234567001n);
  await send('1745678901234567050');
  expect(await p.get('since')).toBe('1745678901234567050');
});

test.each([
  ['an empty map takes out', { seen: {}, status: 'begun' }, 'replaces your own {one: done}'],
  ['a list with ids leaves in', { queue: [{ id: 2 }] }, 'does not remove queue[id=1]'],
])('MCP says what %s', async (_, fields, said) => {
  const p = await merged({ a: 'seen: {one: done}\nqueue: [{id: 1}, {id: 2}]\n' });
  const { client, call } = await connect(p);
  await call('state_get', { agent: 'a' });
  const { content } = await client.callTool({ name: 'state_set', arguments: { agent: 'a', fields } });
  expect(content.map(({ text }) => text).join()).toContain(said);
});

test.each([
  ['a map', 'tasks: {T1: {status: open}}\n', 'tasks.T1'],
  ['a list', TASK, 'tasks[id=T1]'],
])('a task that was removed from %s does not come back unseen', async (_, board, task) => {
  const p = await merged({ planner: board });
  const { value, version } = await p.call('get');
  await p.unset('planner', [task], { all: true });
  const taking = p.call('set', 'b', { [`${task}.owner`]: 'b' }, { if: { [`${task}.owner`]: null } });
  await expect(taking).rejects.toThrow(`${task} was removed`);

  p.edit('c', JSON.stringify({ _base: version, ...value }).replace('open', 'doing'));
  expect(JSON.stringify(await p.get())).not.toContain('T1');
  expect(await conflictsOf(p)).toEqual([expect.stringContaining(`${task}.status: stale`)]);

  const adding = await p.call('set', 'd', { [task]: { status: 'open' } }, { if: { [task]: null } });
  expect(adding.warnings).toEqual([expect.stringContaining(`this brings back ${task}`)]);
});

test('an append of a task that was removed is told so', async () => {
  const p = await merged({ planner: TASK });
  await p.unset('b', ['tasks[id=T1]'], { all: true });
  const { warnings } = await p.call('append', 'planner', 'tasks', { id: 'T1', status: 'open' });
  expect(warnings).toEqual([expect.stringContaining('this brings back tasks[id=T1]')]);
});

test('--quiet does not hide that a value was not written', async () => {
  const p = await merged({ a: 'state: idle\n' });
  const { version } = await p.call('get');
  p.ok(`set -q -a b --base ${version} state=running`);
  expect(p.run(`set -q -a b --base ${version} state=idle`).stderr).toContain('not written: state');
});

test.each(['planner', 'worker'])(
  "%s's patch that has deleted a list's last line empties it",
  async (agent) => {
    const p = await merged({ planner: 'queue:\n  - invoice\nstatus: open\n', worker: '{}' });
    const input = p.ok('get').replace('  - invoice\n', '').replace('open', 'done');
    await p.append('planner', 'queue', 'later');
    p.ok(`set --agent ${agent} --patch -`, { input });
    expect(await p.get()).toEqual({ queue: ['later'], status: 'done' });
    expect(await conflictsOf(p)).toEqual([]);
  },
);

test('a patch that has a null as its base had takes nothing out of the list that has come since', async () => {
  const p = await merged({ a: 'queue:\nstatus: open\n' });
  const input = p.ok('get').replace('open', 'done');
  await p.append('a', 'queue', 'later');
  p.ok('set --agent a --patch -', { input });
  expect(await p.get()).toEqual({ queue: ['later'], status: 'done' });
});

test.each(['planner', 'worker'])(
  "%s's patch with no base is told that its null leaves a list",
  async (agent) => {
    const p = await merged({ planner: 'queue: [invoice]\n', worker: '{}' });
    const { warnings } = await p.set(agent, {}, { patch: { queue: null, note: 'hi' } });
    expect(await p.get('queue')).toEqual(['invoice']);
    expect(warnings).toEqual([expect.stringMatching(/invoice.*unset/)]);
  },
);

test('a save that keeps most of the content, though few of the keys, has taken the others out', async () => {
  const tasks = 'tasks: [{id: 1, title: Write the manual}, {id: 2, title: Tag the release}]\n';
  const p = await merged({ lead: `${tasks}freeze: true\nreason: outage\n` });
  await saves(p, 'fixer', (state) => {
    delete state.freeze;
    delete state.reason;
  });
  expect(await conflictsOf(p)).toEqual(['freeze: stale, lead over fixer', 'reason: stale, lead over fixer']);
});

test("a set that only reorders another agent's items is told that they keep their order", async () => {
  const p = await merged({ lead: 'tasks: [{id: 1}, {id: 2}]\n' });
  const reorder = async (agent) => (await p.set(agent, { tasks: [{ id: 2 }, { id: 1 }] })).warnings.join();
  expect(await reorder('b')).toContain('keeps its order');
  expect(await reorder('lead')).not.toContain('keeps its order');
});

test('to save what was read does not lay earlier commands open to a template', async () => {
  const p = await merged(
    { a: 'status: idle\nfindings: []\n', b: 'total: 3\n' },
    'shared_state: {fields: {total: sum}}',
  );
  await p.set('a', { status: 'busy' });
  await p.append('a', 'findings', 'leak');
  await p.incr('a', 'total', 5);
  await saves(p, 'a');
  await p.merge();
  await p.save('a', 'status: idle\nfindings: []\n');
  expect((await conflictsOf(p)).sort()).toEqual([
    'findings: dropped, a over a',
    'status: dropped, a over a',
    'total: dropped, b over a',
  ]);
});

test('an unset is told when the field stays, since another agent has it too', async () => {
  const p = await merged({ a: TASK });
  await p.set('b', { tasks: await p.get('tasks') });
  expect((await p.unset('a', ['tasks[id=T1]'])).warnings).toEqual([
    expect.stringContaining('since b has it too'),
  ]);
});
