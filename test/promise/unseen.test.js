// A write that does not stand is shown, or its writer is told.
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { onBranches, outcome, saves, shown, TASK } from '../support/cases.js';
import { agents, conflictsOf, merged, stateFile } from '../support/project.js';

describe('a write is not lost unseen', () => {
  test('to an increment of the number that had won', async () => {
    const p = await merged({ a: 'n: 40\n', b: 'n: 3\n' });
    await p.incr('a', 'n');
    expect([await p.get('n'), await p.conflicts()]).toMatchObject([4, [{ losers: [{ value: 40 }] }]]);
  });

  test('to a rewrite that has only the later writes', async () => {
    const p = await merged({});
    const five = { a: 1, b: 2, c: 3, d: 4, e: 5 };
    await p.append('a', 'findings', 'leak');
    for (const [key, value] of Object.entries(five)) await p.set('a', { [key]: value });
    await p.save('a', stringify(five));
    expect(await conflictsOf(p)).toEqual(['findings: dropped, a over a']);
    await p.call('resolve', { path: 'findings', keep: 'a' });
    expect(await outcome(p, 'findings')).toEqual([['leak'], []]);
  });

  test('to a rewrite, after a patch from an old base has changed the list in the file', async () => {
    const p = await merged({ a: 'q: [old]\n' });
    const { value, version } = await p.call('get');
    await p.set('a', { q: ['new'] });
    await p.set('a', {}, { patch: value, base: version });
    await p.save('a', 'note: hi\n');
    expect((await p.call('conflicts')).value).toMatchObject([
      { reason: 'dropped', losers: [{ value: ['new'] }] },
    ]);
  });

  test('to a null whose condition names the list that it had lost to', async () => {
    const p = await merged({ a: 'x: 1\n' });
    await p.append('c', 'q', 'unread');
    await p.set('b', { q: ['read'] });
    await p.set('b', { q: null }, { if: { q: ['read'] } });
    expect([await p.get('q'), await shown(p)]).toEqual([null, expect.stringContaining('unread')]);
  });

  test('to an undo by a holder of a list that was removed for all', async () => {
    const p = await merged({ a: 'x: 1\n' });
    for (const item of ['one', 'two']) await p.append('b', 'q', item);
    await p.call('unset', 'a', ['q'], { all: true });
    await p.call('undo', 'b');
    expect(await outcome(p, 'q')).toEqual([[], []]);
  });

  test('to a git merge that throws away a version which nothing had recorded', async () => {
    const p = await merged({ a: 'x: 1\n' });
    await onBranches(
      p,
      () => p.edit('a', 'x: 1\nt2: done\n'),
      () => p.edit('a', 'x: 1\nt1: done\n'),
      '-s ours ',
    );
    const lost = [{ path: 't1', reason: 'dropped', losers: [{ value: 'done' }] }];
    for (const place of [p.clone(), p]) expect((await place.merge()).conflicts).toMatchObject(lost);
    await p.call('resolve', { path: 't1', keep: 'a' });
    expect(await outcome(p)).toEqual([{ x: 1, t2: 'done', t1: 'done' }, []]);
  });

  test("to any rewrite, if it is a command's field in another agent's item", async () => {
    const p = await merged({ p: TASK });
    const take = (agent) =>
      p.set(agent, { 'tasks[id=T1].owner': agent }, { if: { 'tasks[id=T1].owner': null } });
    await take('w');
    await p.save('w', `${p.read(stateFile('w'))}note: 1\n`);
    await p.save('w', 'note: 2\n');
    await expect(take('x')).rejects.toThrow('is w');
    await p.call('unset', 'w', ['tasks[id=T1].owner']);
    await take('x');
    expect(await outcome(p, 'tasks')).toEqual([[{ id: 'T1', status: 'open', owner: 'x' }], []]);
  });

  test("if it is a save's removal of the agent's own value, and what that had replaced stays away", async () => {
    const p = await merged({ p: 'deploy: requested\nx: 1\n' });
    await p.set('w', { deploy: 'done' }, { if: { deploy: 'requested' } });
    await saves(p, 'w', (state) => delete state.deploy);
    expect(await outcome(p)).toEqual([{ x: 1 }, []]);
  });

  test('under a key that usually holds a time', async () => {
    const p = await merged({ a: 'updated: deployed v2\nupdated_at: 2026-09-01T10:00Z\n' });
    await p.save('b', 'updated: rotated the keys\nupdated_at: 2026-09-02T10:00Z\n');
    expect([(await shown(p)).match(/still .*/g), await conflictsOf(p)]).toEqual([
      ['still deployed v2 _(a)_'],
      [],
    ]);
  });

  test('to a suggested rule, which would bring a taken job back', async () => {
    const p = await merged({ p: 'q: [j1, j2]\n' });
    await p.set('w', { q: ['j2'] }, { if: { q: ['j1', 'j2'] } });
    await p.save('x', 'q: [j7]\n');
    p.run('resolve --suggested');
    expect(await p.get('q')).toEqual(['j7']);
  });

  test('to a git merge, though only its file was committed', async () => {
    const p = await merged({ a: 'n: 10\n' });
    p.commit();
    p.git('checkout -q -b side');
    await p.incr('a', 'n', 5);
    p.git('commit -qam side');
    p.git('checkout -q main');
    await p.incr('a', 'n', 1);
    p.commit();
    p.git('merge -q --no-edit -X ours side');
    const [conflict] = (await p.call('conflicts')).value;
    expect(conflict).toMatchObject({ reason: 'dropped', winner: { value: 11 }, losers: [{ value: 15 }] });
  });

  test.each([
    ['finding: x', 'note: y', 'finding'],
    ['status: busy', 'note: y', 'status'],
    ['queue: [x]', 'queue: [y]', 'queue'],
  ])('to another run that saves from the same read: %s, then %s', async (first, second, path) => {
    const p = await merged({ a: 'status: idle\nqueue: []\n' });
    const { value, version } = await p.call('get');
    for (const change of [first, second])
      await p.save('a', `# _base: ${version}\n${stringify({ ...value, ...parse(change) })}`);
    expect((await p.call('conflicts')).value).toMatchObject([
      { path, reason: 'dropped', losers: [{ value: parse(first)[path] }] },
    ]);
  });

  test('to such a run that also sets a field of the first', async () => {
    const p = await merged({ a: 'sent: [m0]\nran: 0\n' });
    const { version } = await p.call('get');
    for (const run of [1, 2]) await p.save('a', `# _base: ${version}\nsent: [m0, m${run}]\nran: ${run}\n`);
    expect((await p.call('conflicts')).value).toMatchObject([
      { path: 'sent', losers: [{ value: ['m1'] }] },
      { path: 'ran', losers: [{ value: 1 }] },
    ]);
  });

  test('to a late save, though an edit in place came between', async () => {
    const p = await merged({ p: `${TASK}step: 0\n` });
    const read = p.ok('get');
    await p.save('w', read.replace('step: 0', 'step: 1'));
    await p.set('w', { 'tasks[id=T1].status': 'done' }, { if: { 'tasks[id=T1].status': 'open' } });
    await p.save('w', p.read(stateFile('w')).replace('step: 1', 'step: 2'));
    await p.save('w', read.replace('step: 0', 'step: 3'));
    expect(await conflictsOf(p)).toEqual([
      'tasks[id=T1].status: dropped, w over w',
      'step: dropped, w over w',
    ]);
  });

  test('to a git merge that takes the side which had not touched it', async () => {
    const p = await merged({ a: 'x: 0\ny: 0\n' });
    await onBranches(
      p,
      () => p.save('a', 'x: 0\ny: 1\n'),
      () => p.save('a', 'x: 1\ny: 0\n'),
      '-X ours ',
    );
    expect(await outcome(p)).toEqual([{ x: 0, y: 1 }, ['x: dropped, a over a']]);
  });

  test('to an update that builds on what another agent has since made of the field', async () => {
    const p = await merged({ a: 'x: 1\n' });
    await p.incr('a', 'n', 1);
    await p.incr('b', 'n', 5);
    await p.call('update', 'a', (own) => void own.n++);
    expect(await p.get('n')).toBe(7);
  });

  test('to an old map that is sent back after a brief', async () => {
    const p = await merged({ p: 'dep: {api: pending, web: pending}\n' });
    await p.set('b', { 'dep.api': 'done' }, { if: { 'dep.api': 'pending' } });
    await p.call('brief', 'a');
    await p.set('a', {}, { patch: { dep: { api: 'pending', web: 'done' } } });
    expect(await shown(p)).toContain('still done _(b)_');
  });

  test("if it is a save's removal of another agent's item, which a ruling carries out", async () => {
    const p = await merged({ p: 'todo: [{id: T1}, {id: T2}]\n' });
    await saves(p, 'a', (state) => state.todo.shift());
    expect(await conflictsOf(p)).toEqual(['todo[id=T1]: stale, p over a']);
    await p.call('resolve', { path: 'todo', keep: 'a' });
    expect(await outcome(p, 'todo')).toEqual([[{ id: 'T2' }], []]);
  });

  test('if it is the clearing of a list, to which another branch has appended', async () => {
    const p = await merged({ a: 'q: [j1]\n' });
    await onBranches(
      p,
      () => p.unset('b', ['q'], { all: true }),
      () => p.append('a', 'q', 'j2'),
    );
    expect(await outcome(p, 'q')).toEqual([['j2'], []]);
  });

  test('to an update of a file that holds an older state', async () => {
    const p = await merged({ a: 'runs: 1\nqueue: [x]\n' });
    const old = p.ok('get');
    await p.set('a', { runs: 5 });
    await p.append('a', 'queue', 'y');
    p.edit('a', `${old}note: hi\n`);
    await p.call('update', 'a', (own) => {
      own.runs++;
      own.queue = own.queue.filter((item) => item !== 'x');
    });
    expect(await outcome(p)).toEqual([{ runs: 6, queue: ['y'], note: 'hi' }, []]);
  });

  test('to an update that returns a state with its base', async () => {
    const p = await merged({ a: 'x: 1\n' });
    const { value, version } = await p.call('get');
    await p.set('a', { x: 2 });
    await p.call('update', 'b', () => ({ ...value, _base: version, y: 1 }));
    expect(await outcome(p)).toEqual([{ x: 2, y: 1 }, []]);
  });

  test("to the rule per_agent, if a save changes another agent's entry", async () => {
    const p = await merged(
      { a: 'run: {s: idle}\n', b: 'run: {s: idle}\n' },
      'shared_state: {fields: {run: per_agent}}',
    );
    await saves(p, 'a', (state) => (state.run.b.s = 'stuck'));
    expect(await outcome(p, 'run.b.s')).toEqual(['idle', ['run.b.s: owner, b over a']]);
    expect(await shown(p)).toContain('stuck');
  });

  test('to the deletion of its file', async () => {
    const p = await merged({ planner: `${TASK}old: 1\n` });
    await p.set('w1', { 'tasks[id=T1].status': 'done' });
    await p.unset('w1', ['old'], { all: true });
    p.remove(stateFile('w1'));
    await p.merge();
    expect(await outcome(p)).toEqual([{ tasks: [{ id: 'T1', status: 'done' }] }, []]);
  });

  test('to another append of the same id', async () => {
    const p = await merged({ planner: 'tasks: []\n' });
    const second = async () => [
      await p.append('b', 'tasks', { id: 7, title: 'B' }),
      await p.set('w', { 'tasks[id=7].status': 'done' }),
    ];
    await onBranches(p, second, () => p.append('a', 'tasks', { id: 7, title: 'A' }));
    expect(await outcome(p, 'tasks')).toEqual([
      [
        { id: 7, title: 'A' },
        { id: 7, title: 'B', status: 'done' },
      ],
      ['tasks[id=7]: duplicate, a over b'],
    ]);
  });

  test('to the rewrite of a file whose done key `once` had seen', async () => {
    const p = agents({ a: 'idempotency_keys: [k]\n' });
    p.run('once k --agent b -- touch ran');
    p.edit('a', 'x: 1\n');
    p.run('once k --agent b -- touch ran');
    expect(p.exists('ran')).toBe(false);
  });

  test("to a patch with no base that was read before the agent's own append", async () => {
    const p = await merged({ p: `queue: [j1]\nenv: prod\nregion: eu\n${TASK}` });
    const patch = await p.get();
    await p.append('b', 'queue', 'j2');
    const { conflicts } = await p.set('b', {}, { patch: { ...patch, note: 'hi' } });
    expect(conflicts).toMatchObject([{ path: 'queue', reason: 'dropped', losers: [{ value: ['j2'] }] }]);
  });

  test("to a patch of all that was read before the agent's commands, though it is not taken for a copy", async () => {
    const p = await merged({ w: `deploy: pending\nn: 0\nqueue: [j1]\nenv: prod\n` });
    const { value: patch } = await p.call('get', undefined, { as: 'w' });
    await p.set('w', { deploy: 'done' });
    await p.call('incr', 'w', 'n', 1);
    await p.append('w', 'queue', 'j2');
    const { conflicts } = await p.set('w', {}, { patch });
    expect(conflicts.map(({ reason, losers }) => [reason, losers[0].value])).toEqual([
      ['dropped', 'done'],
      ['dropped', 1],
      ['dropped', ['j2']],
    ]);
  });

  test('but a patch of some fields may return them to what was read', async () => {
    const p = await merged({ w: 'status: idle\nnote: none\n' });
    await p.call('get', undefined, { as: 'w' });
    await p.set('w', { status: 'busy' });
    await p.set('w', {}, { patch: { status: 'idle', note: 'finished' } });
    expect(await outcome(p)).toEqual([{ status: 'idle', note: 'finished' }, []]);
  });

  test('to a git merge that takes the squash of an earlier save', async () => {
    const p = await merged({ p: TASK, w: '{}' });
    await p.call('init', [], { branches: true });
    p.commit();
    const save = async (status) => {
      await saves(p, 'w', (state) => (state.tasks[0].status = status));
      await p.merge();
      p.commit();
    };
    p.git('checkout -q -b work');
    await save('doing');
    for (const line of [
      'checkout -q main',
      'merge -q --squash work',
      'commit -qm squashed',
      'checkout -q work',
    ])
      p.git(line);
    await save('done');
    p.git('merge -q --no-edit -X theirs main');
    for (const place of [p.clone(), p])
      expect(await outcome(place, 'tasks[id=T1].status')).toEqual(['done', []]);
  });

  test('to a git merge that takes a version which both sides had saved', async () => {
    const p = await merged({ p: 'n: 0\n', a: '{}' }, 'shared_state: {fields: {n: sum}}');
    const count = async () => {
      await saves(p, 'a', (state) => (state.n += 2));
      await p.merge();
      p.commit();
    };
    await onBranches(p, () => count().then(count), count, '-X theirs ');
    expect(await outcome(p, 'n')).toEqual([6, []]);
  });

  test('to an update, after another that was given the same value', async () => {
    const p = await merged({ p: 'job: open\n' });
    await p.set('w', { job: 'ready' }, { if: { job: 'open' } });
    const given = [];
    for (const agent of ['p', 'w'])
      await p.call('update', agent, (own) => {
        given.push(own.job);
        own.job = 'running';
      });
    expect(given).toEqual(['ready', 'running']);
  });

  test('to an item with the same new id, saved from the same base', async () => {
    const p = await merged({ p: TASK });
    const { version } = await p.call('get');
    for (const agent of ['a', 'b'])
      await p.save(
        agent,
        `# _base: ${version}\ntasks: [{id: T1, status: open}, {id: T2, task: of ${agent}}]\n`,
      );
    expect((await p.call('conflicts')).value).toMatchObject([{ losers: [{ value: 'of a' }] }]);
  });

  test("if it is withdrawn, and another agent's command merges that", async () => {
    const p = await merged({ p: 'deploy: pending\n' });
    await p.save('w', 'deploy: done\n');
    p.edit('w', 'beat: 1\n');
    expect((await p.set('p', { tick: 1 })).warnings).toEqual([expect.stringContaining("p's older pending")]);
  });

  test('to a removal for all whose base lacked it', async () => {
    const p = await merged({ a: 'inbox: [m1]\n' });
    const { version: base } = await p.call('get');
    await p.append('a', 'inbox', 'm2');
    const { warnings } = await p.call('unset', 'b', ['inbox'], { all: true, base });
    expect([await p.get('inbox'), warnings]).toEqual([['m2'], [expect.stringContaining('m2')]]);
  });

  test('to a removal for all that follows an earlier read, or whose condition fails', async () => {
    const p = await merged({ a: 'inbox: [m1]\nold: read\n' });
    await p.call('get', undefined, { as: 'b' });
    await p.append('a', 'inbox', 'm2');
    expect(p.run('unset -a b --all inbox --yaml --if inbox=[m1]').code).toBe(1);
    const { presumed } = await p.call('unset', 'b', ['inbox', 'old'], { all: true });
    expect([presumed, (await shown(p)).match(/still .*/g)]).toEqual([
      [expect.stringContaining('m2')],
      [expect.stringContaining('m2')],
    ]);
  });

  test('to a command of the same agent from an earlier base, whose writer is told', async () => {
    const p = await merged({ cron: 'deploy: pending\n' });
    const { version: base } = await p.call('get');
    expect((await p.set('cron', { deploy: 'done' }, { base })).warnings).toEqual([]);
    expect((await p.set('cron', { deploy: 'running' }, { base })).warnings).toEqual([
      expect.stringContaining('your own done'),
    ]);
  });

  test.each([1, 2])('if it is a count of %i that a save comes to by other means', async (times) => {
    const p = await merged({ a: 'n: 10\n' });
    const { version } = await p.call('get');
    for (let i = 0; i < times; i++) await p.call('incr', 'a', 'n', 1);
    await p.save('b', `# _base: ${version}\nn: 11\n`);
    await p.call('incr', 'a', 'n', 1);
    expect(await outcome(p, 'n')).toEqual([12, [expect.stringContaining('n')]]);
  });

  test('if it is one of two increments on two branches, after the count was removed for all', async () => {
    const p = await merged({ a: 'x: 1\n' });
    const count = () => p.call('incr', 'b', 'n', 1);
    await count();
    await p.call('unset', 'a', ['n'], { all: true });
    await onBranches(p, count, count, '-X ours ');
    expect(await outcome(p, 'n')).toEqual([2, []]);
  });

  test('if it is the highest under max, and an older one comes back', async () => {
    const p = await merged(
      { a: 'cursor: 100\n', b: 'cursor: 150\n' },
      'shared_state: {fields: {cursor: max}}',
    );
    p.edit('b', 'note: hi\n');
    expect(Object.values(p.run('merge')).join()).toContain("brings back a's older 100");
  });

  test('if it is a pop that was held back, to a later append', async () => {
    const p = await merged({ p: `q: [j0]\nn: 0\ns: 0\n${TASK}` });
    await p.save('b', `q: []\nn: 0\ns: 0\n${TASK}`);
    await p.append('a', 'q', 'j1');
    expect((await p.call('conflicts')).value).toMatchObject([{ path: 'q', reason: 'stale' }]);
  });

  test('if it is the removal of an item, to a save from before it that changes the item', async () => {
    const p = await merged({ a: TASK });
    const { version } = await p.call('get');
    await p.call('unset', 'c', ['tasks[id=T1]'], { all: true });
    await p.save('b', `# _base: ${version}\ntasks: [{id: T1, status: open, prio: high}]\n`);
    expect(await p.get('tasks')).toEqual([]);
    expect((await p.call('conflicts')).value).toMatchObject([
      { reason: 'stale', losers: [{ value: 'high' }] },
    ]);
  });
});

test('a total that a patch has saved, and an edit then raises, counts once', async () => {
  const p = await merged({ p: 'n: 0\nx: 1\n' }, 'shared_state: {fields: {n: sum}}');
  const { version: base } = await p.call('get');
  await p.set('b', {}, { patch: { n: 1, x: 1 }, base });
  await p.save('b', p.read(stateFile('b')).replace('n: 1', 'n: 2'));
  expect(await outcome(p, 'n')).toEqual([2, []]);
});

describe('two runs of one agent', () => {
  const BOARD = 'tasks: [{id: T1, status: open}, {id: T2, status: open}]\nstatus: idle\nruns: 4\nday: mon\n';
  const save = (p, { value, version }, change) => {
    const next = structuredClone(value);
    change(next);
    return p.save('a', `# _base: ${version}\n${stringify(next)}`);
  };

  test('conflict if one saves from an older base over what the other has saved', async () => {
    const p = await merged({ planner: BOARD });
    const first = await p.call('get');
    await p.set('b', { other: 1 });
    await save(p, await p.call('get'), (state) => Object.assign(state.tasks[0], { status: 'done' }));
    await save(p, first, (state) => Object.assign(state.tasks[0], { status: 'doing' }));
    expect(await p.conflicts()).toMatchObject([{ reason: 'dropped', losers: [{ value: 'done' }] }]);
  });

  test('conflict if the second save from one base reopens a task, however much they agree on', async () => {
    const p = await merged({ planner: BOARD });
    const read = await p.call('get');
    for (const task of [0, 1])
      await save(p, read, (state) => {
        Object.assign(state, { status: 'ok', runs: 5, day: 'tue' }).tasks[task].status = 'done';
      });
    expect(await conflictsOf(p)).toEqual(['tasks[id=T1].status: dropped, a over a']);
  });

  test('conflict also in what both have changed, once one field shows that there were two saves', async () => {
    const p = await merged({ planner: BOARD });
    const read = await p.call('get');
    for (const [status, key] of [
      ['done', 'x'],
      ['skipped', 'y'],
    ])
      await save(p, read, (state) =>
        Object.assign(state, { status, [key]: 1 }).tasks.push({ id: 'T3', title: key }),
      );
    expect((await p.conflicts()).map(({ losers }) => losers[0].value).sort()).toEqual([1, 'done', 'x']);
  });

  test.each([
    ['lessons_learned', 'old', 'new'],
    ['findings', 'old', 'new'],
    ['tasks', { id: 'old' }, { id: 'new' }],
  ])('are told if one sets %s over an item that the other has appended', async (list, old, item) => {
    const p = await merged({});
    await p.append('a', list, old);
    const { warnings } = await p.set('a', { [list]: [item] });
    expect(warnings).toEqual([expect.stringMatching(new RegExp(`^${list} no longer has your own .*old`))]);
    await p.call('undo', 'a');
    const { version: base } = await p.call('get');
    expect((await p.call('set', 'a', { [list]: [item] }, { base })).warnings).toEqual([]);
  });
});

test.each(['get x', 'get --agent a', 'get --at now', 'log', 'report', 'status', 'read .hermes/state/a.yml'])(
  'an edit that "%s" has seen is recorded, though its file is rewritten before a merge',
  async (read) => {
    const p = await merged({ a: 'x: 1\n' });
    await p.call('init');
    p.edit('a', 'x: 1\nidempotency_keys: [k]\n');
    p.ok(read.replace('now', '2100-01-01'));
    p.edit('a', 'x: 2\n');
    expect((await p.call('once', 'k', { agent: 'b' }, () => {})).ran).toBe(false);
  },
);

test('a slow merge does not take what was seen after it had read a file for an earlier version', async () => {
  const p = await merged({ a: 'x: 1\n' });
  p.edit('a', 'x: 2\n');
  let isLate = false;
  const progress = () => {
    if (isLate) return;
    isLate = true;
    p.edit('a', 'x: 3\n');
    p.ok('get');
  };
  await p.call('merge', { progress });
  await p.merge();
  expect((await p.call('log')).value.map(({ to }) => to)).toEqual([1, 2, 3]);
});

test('a brief is no proof for an update, whose function is not given what the brief showed', async () => {
  const p = await merged({});
  await p.append('a', 'findings', 'leak');
  await p.call('brief', 'b');
  const { presumed, conflicts } = await p.call('update', 'b', (own) =>
    Object.assign(own, { findings: ['typo'] }),
  );
  expect(JSON.stringify([presumed, conflicts])).toContain('leak');
  expect(await shown(p)).toContain('leak');
});

test('an agent is told once in its brief that its value was replaced with no proof', async () => {
  const p = await merged({ a: 'mode: active\n', b: 'mode: active\n' });
  await p.save('b', 'mode: resting\n');
  const line = 'You wrote mode: active, which b has replaced with resting';
  expect((await p.call('brief', 'a')).text).toContain(line);
  expect((await p.call('brief', 'a')).text).not.toContain(line);
});

describe('an increment and a save that come to one number', () => {
  const count = (p) => () => p.incr('b', 'n');
  const save = (p) => async () => {
    await saves(p, 'a', (state) => state.n++);
    await p.merge();
  };

  test.each([
    ['a', count, save],
    ['b', save, count],
  ])('conflict on two branches, until there is a ruling for %s', async (keep, ours, theirs) => {
    const p = await merged({ planner: 'n: 10\n' });
    await onBranches(p, ours(p), theirs(p));
    expect(p.run('conflicts').stdout).toContain('two changes came to the same number');
    await p.call('resolve', { path: 'n', keep });
    expect(await outcome(p, 'n')).toEqual([11, []]);
  });

  test('agree if the save was made after reading the count', async () => {
    const p = await merged({ planner: 'n: 10\n' });
    await count(p)();
    await p.set('a', { n: 11 }, { if: { n: 11 } });
    expect(await outcome(p, 'n')).toEqual([11, []]);
  });
});

test('a command on a branch is a conflict if the other branch has renamed its agent', async () => {
  // Git only follows a renamed file that is mostly as it was.
  const goal = 'keep the service up while its database moves';
  const p = await merged({ dev: `mode: idle\ngoal: ${goal}\nz: 3\n` });
  const rename = async () => {
    p.git('mv .hermes/state/dev.yml .hermes/state/backend.yml');
    await p.merge();
    await p.set('backend', { mode: 'busy', z: 4 });
  };
  await onBranches(p, rename, () => p.set('dev', { migration: 'done' }), '-X ours ');
  expect(await shown(p)).toContain('migration');
  expect(await p.conflicts()).toMatchObject([
    { path: 'migration', reason: 'dropped', losers: [{ value: 'done' }] },
  ]);
  await p.set('backend', { migration: 'done' });
  expect(await outcome(p)).toEqual([{ mode: 'busy', goal, z: 4, migration: 'done' }, []]);
});

test("a board that is sent again with a null leaves a worker's name in sight", async () => {
  const p = agents({ planner: 'tasks: [{id: T1}]\n', w: '{}' });
  await p.set('w', { 'tasks[id=T1].owner': 'worker-one' });
  await p.get(undefined, { as: 'planner' });
  await p.set('planner', { tasks: [{ id: 'T1', owner: null }] });
  expect(await shown(p)).toContain('worker-one');
});
