// Ways in which an update could be lost without a word, each with the result that users expect.
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { connect } from '../support/mcp.js';
import { agents, conflictsOf, merged, project, STATE, stateFile } from '../support/project.js';

/** The agent stores the merged state as its own file, with its `_base`. No merge follows. */
async function saves(p, agent, change = () => {}) {
  const { value, version } = await p.call('get');
  change(value);
  p.edit(agent, `# _base: ${version}\n${stringify(value)}`);
}

/** Gives commands on two branches, and has git merge them. */
async function onBranches(p, ours, theirs, strategy = '') {
  await p.call('init', [], { branches: true });
  p.commit();
  for (const [branch, work] of [
    ['-b other', theirs],
    ['main', ours],
  ]) {
    p.git(`checkout -q ${branch}`);
    await work();
    p.commit();
  }
  p.git(`merge -q --no-edit ${strategy}other`);
}

const outcome = async (p, path) => [await p.get(path), await conflictsOf(p)];
const shown = async (p) => (await p.merge()) && p.read(STATE);
const TASK = 'tasks: [{id: T1, status: open}]\n';

describe('saving', () => {
  test('twice with no merge between keeps both edits, though nothing has ever merged', async () => {
    const p = agents({ a: 'x: 1\n' });
    await saves(p, 'b', (state) => (state.finding = 'x'));
    await saves(p, 'b', (state) => (state.note = 'y'));
    expect(await outcome(p)).toEqual([{ x: 1, finding: 'x', note: 'y' }, []]);
  });

  test('through `write`, from two old reads, keeps both edits', async () => {
    const p = await merged({ a: 'x: 1\n' });
    const first = p.ok('get');
    await p.set('a', { x: 2 });
    for (const text of [`${p.ok('get')}one: 1\n`, `${first}two: 2\n`])
      await p.call('write', stateFile('b'), text, { force: true });
    expect(await outcome(p)).toEqual([{ x: 2, one: 1, two: 2 }, []]);
  });

  test('leaves a count from two branches alone', async () => {
    const p = await merged({ c: 'n: 10\n' });
    await onBranches(
      p,
      () => p.incr('a', 'n', 5),
      () => p.incr('b', 'n', 3),
    );
    await saves(p, 'a');
    expect(await outcome(p, 'n')).toEqual([18, []]);
  });

  test('ends no conflict', async () => {
    const p = await merged({ planner: TASK });
    for (const agent of ['w1', 'w2']) await p.set(agent, { 'tasks[id=T1].owner': agent });
    await saves(p, 'w1', (state) => (state.note = 'hi'));
    expect(await conflictsOf(p)).toEqual(['tasks[id=T1].owner: newest, w2 over w1']);
  });

  test('brings back no item that was removed for all', async () => {
    const p = await merged({});
    await p.append('a', 'queue', 'old');
    await p.unset('c', ['queue'], { all: true });
    await p.append('b', 'queue', 'new');
    await saves(p, 'a');
    expect(await outcome(p, 'queue')).toEqual([['new'], []]);
  });

  test('the same change again is an edit again', async () => {
    const p = await merged({});
    for (let round = 0; round < 2; round++) {
      await p.set('a', { deploy: 'requested' });
      await saves(p, 'b', (state) => (state.deploy = 'done'));
      expect(await outcome(p, 'deploy')).toEqual(['done', []]);
    }
  });

  test('with a base that is not known says so', async () => {
    const p = await merged({ a: 'x: 1\n' });
    expect(p.run('set --agent b x=2 --base a123').stderr).toContain('the base a123 is not known');
    const { notes } = await (await connect(p)).call('state_set', {
      agent: 'b',
      base: 'a123',
      fields: { x: 3 },
    });
    expect(notes.join()).toContain('the base a123 is not known');
  });
});

describe('a second save from one base', () => {
  const SUM = 'shared_state: {fields: {total: sum}}';

  test('takes back no command that came in between, and the value that it has stays in sight', async () => {
    const p = await merged({ b: 'x: first\nn: 100\ntotal: 100\n' }, SUM);
    const read = p.ok('get');
    p.edit('a', `${read}note: one\n`);
    await p.set('a', { x: 'second' });
    for (const path of ['n', 'total']) await p.incr('a', path);
    await p.save('a', `${read}note: two\n`);
    expect(await outcome(p)).toEqual([{ x: 'second', n: 101, total: 101, note: 'two' }, []]);
    expect(p.read(STATE)).toContain('still first _(a');
  });

  test('is an edit in place if it has some of those commands, and the others are dropped', async () => {
    const p = await merged({ b: 'x: 1\n' });
    p.edit('a', `${p.ok('get')}note: one\n`);
    await p.set('a', { x: 2, y: 1 });
    await p.save('a', p.read(stateFile('a')).replace('x: 2', 'x: 1'));
    expect(await outcome(p, 'x')).toEqual([1, ['x: dropped, a over a']]);
  });

  test('is an edit in place if it has gone on from an increment', async () => {
    const p = await merged({ a: 'total: 5\n', b: 'total: 3\n' }, SUM);
    await saves(p, 'b');
    await p.incr('b', 'total');
    await p.save(
      'b',
      p.read(stateFile('b')).replace(/(?<=total: )\d+/, (total) => Number(total) + 1),
    );
    expect(await outcome(p, 'total')).toEqual([10, []]);
  });

  test('can be of a part of a whole record, and says what it takes for no edit', async () => {
    const p = await merged(
      { a: 'd: {sha: abc, st: pending}\nst: open\n' },
      'shared_state: {fields: {d: whole}}',
    );
    const { version: base } = await p.call('get');
    await p.set('b', { 'd.st': 'ok', st: 'doing' }, { base });
    expect([await p.get('d.st'), (await p.set('b', { st: 'open' }, { base })).copied]).toEqual([
      'ok',
      ['st'],
    ]);
  });

  test('adds no item again', async () => {
    const p = await merged({ b: 'l: [p]\n' });
    const { version: base } = await p.call('get');
    for (const l of [
      ['p', 'q'],
      ['p', 'q'],
      ['p', 'q', 'r'],
    ])
      await p.set('a', {}, { patch: { l }, base });
    expect(await outcome(p, 'l')).toEqual([['p', 'q', 'r'], []]);
  });

  test("adds after what the agent's own command has set", async () => {
    const p = await merged({ a: 'l: [p, q]\n' });
    const read = p.ok('get');
    await p.set('a', { l: ['p'] });
    await p.save('a', `${read}  - r\n`);
    expect(await outcome(p, 'l')).toEqual([['p', 'r'], []]);
  });
});

describe('setting a list', () => {
  test.each([[{}], [{ if: { queue: [] } }]])(
    'gives it that value, though the agent had said so before (%j)',
    async (options) => {
      const p = await merged({});
      await p.set('a', { queue: ['rebuild'] });
      await p.get(undefined, { as: 'b' });
      await p.set('b', { queue: [] });
      await p.set('a', { queue: ['rebuild'] }, options);
      expect(await p.get('queue')).toEqual(['rebuild']);
    },
  );

  test("takes out others' items, as a conflict where they were not seen", async () => {
    const p = await merged({});
    await p.append('a', 'queue', 'x');
    await p.append('b', 'queue', 'y');
    const { conflicts } = await p.set('b', { queue: [] });
    expect([await p.get('queue'), conflicts]).toMatchObject([
      [],
      [{ losers: [{ agent: 'a', value: ['x'] }] }],
    ]);
    await p.call('resolve', { path: 'queue', keep: 'b' });
    expect(await outcome(p, 'queue')).toEqual([[], []]);
  });

  test('does not depend on what was once read', async () => {
    const p = await merged({ a: 'failing: [t1]\n' });
    await p.get(undefined, { as: 'b' });
    await p.set('a', { failing: [] });
    await p.set('b', { failing: ['t1'] });
    expect(await p.get('failing')).toEqual(['t1']);
  });

  test('says so where a rule decides otherwise', async () => {
    const p = await merged({ a: `${TASK}n: 5\n` }, 'shared_state: {fields: {n: max}}');
    const { warnings } = await p.set('b', { tasks: [], n: 1 });
    expect(warnings).toEqual([
      expect.stringContaining('unset --all tasks'),
      'n is now 5, not 1: it has the rule max',
    ]);
  });
});

describe('one agent in two clones', () => {
  test('has each increment and each append counted, though they are alike', async () => {
    const p = await merged({ a: 'x: 1\n' });
    const run = async () => [await p.incr('a', 'runs'), await p.append('a', 'results', 'pass')];
    await onBranches(p, run, run);
    expect(await outcome(p)).toEqual([{ x: 1, runs: 2, results: ['pass', 'pass'] }, []]);
  });

  test('keeps both fields under `git merge -X ours`, and shows a lost value of one', async () => {
    const p = await merged({ a: 'x: 1\n' });
    await onBranches(
      p,
      () => p.set('a', { x: 2, ours: 1 }),
      () => p.set('a', { x: 3, theirs: 1 }),
      '-X ours ',
    );
    expect(await outcome(p)).toEqual([{ x: 2, ours: 1, theirs: 1 }, ['x: dropped, a over a']]);
  });

  test('is joined after each clone has joined an earlier state of the other', async () => {
    const one = await merged({ a: 'runs: 0\n' });
    await one.call('init', [], { branches: true });
    one.commit();
    const two = one.clone();
    for (let round = 1; round <= 3; round++) {
      for (const p of [one, two]) {
        await p.incr('a', 'runs');
        p.commit();
        p.git(`branch -f round`);
      }
      for (const [p, other] of [
        [one, two],
        [two, one],
      ]) {
        p.git(`pull -q --no-edit --no-rebase -X ours ${other.root} round`);
        expect(await outcome(p, 'runs')).toEqual([2 * round, []]);
      }
    }
  });

  test('has nothing counted twice where its file is merged by hand', async () => {
    const p = await merged({ a: 'l: [p]\nn: 1\n' }, 'shared_state: {fields: {n: sum}}');
    const run = (item, by) => async () => [await p.append('a', 'l', item), await p.incr('a', 'n', by)];
    await onBranches(p, run('r', 3), run('q', 2), '-X ours ');
    await p.save('a', 'l: [p, r, q]\nn: 6\n');
    expect([(await p.get('l')).toSorted(), ...(await outcome(p, 'n'))]).toEqual([['p', 'q', 'r'], 6, []]);
  });

  test('has both of its saves counted', async () => {
    const p = await merged({ b: 'l: [p]\nn: 10\n' }, 'shared_state: {fields: {n: sum}}');
    const run = (item) => async () => {
      await saves(p, 'a', (state) => Object.assign(state, { n: 11, l: ['p', item] }));
      await p.merge();
    };
    await onBranches(p, run('r'), run('q'), '-X ours ');
    expect([(await p.get('l')).toSorted(), ...(await outcome(p, 'n'))]).toEqual([['p', 'q', 'r'], 12, []]);
  });

  test('is joined though one side has gone on for long', async () => {
    const p = await merged({ a: 'runs: 0\n' });
    const long = async () => {
      for (const letter of 'xyz') await p.set('a', { text: letter.repeat(20_000) });
      await p.incr('a', 'runs');
    };
    await onBranches(p, long, () => p.incr('a', 'runs'), '-X ours ');
    expect(await outcome(p, 'runs')).toEqual([2, []]);
  });
});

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
    expect(await p.get('q')).toEqual([]);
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
    expect((await p.call('conflicts')).value).toMatchObject([{ path: 'sent', losers: [{ value: ['m1'] }] }]);
  });

  test('to a late save, though an edit in place came between', async () => {
    const p = await merged({ p: `${TASK}step: 0\n` });
    const read = p.ok('get');
    await p.save('w', read.replace('step: 0', 'step: 1'));
    await p.set('w', { 'tasks[id=T1].status': 'done' }, { if: { 'tasks[id=T1].status': 'open' } });
    await p.save('w', p.read(stateFile('w')).replace('step: 1', 'step: 2'));
    await p.save('w', read.replace('step: 0', 'step: 3'));
    expect(await conflictsOf(p)).toEqual(['tasks[id=T1].status: dropped, w over w']);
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
    await saves(p, 'a');
    expect(await conflictsOf(p)).toEqual([]);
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
});

describe('a set of a list that other agents have parts of', () => {
  test.each([
    [[{ id: 1 }, { id: 2 }], ''],
    [['j1', 'j2'], 'shared_state: {fields: {q: union}}'],
  ])('takes those out if its condition names them, so that one racer wins: %j', async (q, config) => {
    const p = await merged({ p: stringify({ q }) }, config);
    await p.set('a', { q: q.slice(1) }, { if: { q } });
    await expect(p.set('b', { q: q.slice(1) }, { if: { q } })).rejects.toMatchObject({ kind: 'refused' });
    expect(await outcome(p, 'q')).toEqual([q.slice(1), []]);
  });

  test('says otherwise that they stay', async () => {
    const p = await merged({ p: 'q: [{id: 1}, {id: 2}]\n' });
    expect((await p.set('a', { q: [{ id: 2 }] })).warnings.join()).toContain(
      "still has other agents' q[id=1]",
    );
  });
});

test('a field that a condition names is set, though it equals the base', async () => {
  const p = await merged({ p: 'slot: free\n' });
  const { version: base } = await p.call('get');
  await p.set('a', { slot: 'a' }, { base, if: { slot: 'free' } });
  await p.set('a', { slot: 'free' }, { base, if: { slot: 'a' } });
  expect(await p.get('slot')).toBe('free');
});

test('a set inside a whole record says what the record has lost', async () => {
  const p = await merged({ a: 'rel: {sha: abc, status: built}\n' }, 'shared_state: {fields: {rel: whole}}');
  expect((await p.set('b', { 'rel.status': 'deployed' })).warnings.join()).toContain('it has lost sha');
});

test.each([
  '{key: k, status: sent}',
  '{name: k, status: deployed}',
  '{k: done}',
  '{idempotency_key: k, status: closed}',
  '"k: done"',
  'k (2026-01-01)',
])('a key that is listed as %s is done', async (item) => {
  const p = agents({ a: `idempotency_keys: [${item}]\n` });
  expect((await p.call('once', 'k', { agent: 'b' }, () => {})).ran).toBe(false);
});

test.each([
  ['md', '## Idempotency Keys\n- "k"\n'],
  ['md', '## Idempotency Keys\n- j, k\n'],
  ['md', '## Idempotency Keys\n- Sent today:\n  - k\n'],
  ['md', '## Idempotency Keys\n```\nj\nk\n```\n'],
  ['json', '{"idempotencyKeys": ["k"]}'],
  ['json', '{"idempotency_keys": {"k": "https://example.org/c/1"}}'],
  ['json', '{"idempotency_keys": {"k": {"status": 200}}}'],
])('a key that may be meant as done is refused until it is settled: %s %j', async (type, text) => {
  const p = project({ 'hermes.config.yaml': `shared_state: {source: "s/*.${type}"}`, [`s/a.${type}`]: text });
  const once = (key) => p.call('once', key, { agent: 'b' }, () => {});
  await expect(once('k')).rejects.toThrow(`s/a.${type} lists k`);
  expect((await once('other')).ran).toBe(true);
  p.ok('claim fail k');
  expect((await once('k')).ran).toBe(true);
});

test.each(['failed', 'queued', 'not started', 'unfinished'])(
  'a key that is listed as %s is not done',
  async (status) => {
    const p = agents({ a: `idempotency_keys: [{key: k, status: ${status}}, "k: ${status}"]\n` });
    expect((await p.call('once', 'k', { agent: 'b' }, () => {})).ran).toBe(true);
  },
);

test('an edit after a change of branch misses no history', async () => {
  const p = await merged({ a: 'x: 0\n' });
  p.commit();
  p.git('checkout -q -b side');
  await p.save('a', 'x: 1\n');
  p.commit();
  p.git('checkout -q main');
  p.edit('a', 'x: 2\n');
  expect((await p.merge()).warnings).toEqual([]);
});

describe('commands on two branches', () => {
  test.each([[['j1', 'j2', 'j3']], [[{ id: 1 }, { id: 2 }, { id: 3 }]]])(
    'each take a job for good: %j',
    async (q) => {
      const p = await merged({ p: stringify({ q }) });
      const take = (agent, i) => () => p.set(agent, { q: q.toSpliced(i, 1) }, { if: { q } });
      await onBranches(p, take('a', 0), take('b', 1));
      expect(await outcome(p, 'q')).toEqual([[q[2]], []]);
    },
  );

  test('bring back no job while the planner adds one', async () => {
    const p = await merged({ p: 'q: [j1, j2]\n' });
    await onBranches(
      p,
      () => p.set('p', { q: ['j1', 'j2', 'j3'] }),
      () => p.set('a', { q: ['j2'] }, { if: { q: ['j1', 'j2'] } }),
    );
    expect(await outcome(p, 'q')).toEqual([['j2', 'j3'], []]);
  });

  test('that each start a count are a conflict, though the numbers are equal', async () => {
    const p = await merged({ p: 'x: 1\n' });
    const count = (agent) => async () => (await p.set(agent, { n: 0 })) && p.incr(agent, 'n', 1);
    await onBranches(p, count('a'), count('b'));
    expect(await conflictsOf(p)).toEqual(['n: newest, a over b']);
    await p.call('resolve', { path: 'n', keep: 'b' });
    expect(await outcome(p, 'n')).toEqual([1, []]);
  });

  test('go to the later one, though it set the value that the file had', async () => {
    const p = await merged({ a: 'x: red\n' });
    await onBranches(
      p,
      () => p.set('a', { x: 'red' }),
      () => p.set('a', { x: 'green' }),
    );
    expect(await outcome(p, 'x')).toEqual(['red', ['x: dropped, a over a']]);
  });
});

describe('a save with a base', () => {
  test('takes the last job by deleting its line', async () => {
    const p = await merged({ p: 'queue:\n  - j1\n' });
    p.edit('a', p.ok('get').replace('  - j1\n', ''));
    expect(await outcome(p, 'queue')).toEqual([[], []]);
  });

  test("shows the agent's own later command that it overrides", async () => {
    const p = await merged({ p: 'st: open\n' });
    const read = p.ok('get');
    await p.set('a', { st: 'done' }, { if: { st: 'open' } });
    p.edit('a', read.replace('open', 'doing'));
    expect(await outcome(p, 'st')).toEqual(['doing', ['st: dropped, a over a']]);
  });

  test('shows the commands that it leaves out, if it has only a part of the state', async () => {
    const p = await merged({ p: 'status: idle\nx: 1\n' });
    await p.incr('a', 'n', 1);
    p.edit('a', `# _base: ${(await p.call('get')).version}\nstatus: ok\n`);
    expect(await conflictsOf(p)).toEqual(['n: dropped, a over a']);
  });
});

test('a write that would leave what its condition tests is refused, and leaves no file', async () => {
  const p = await merged({ p: 'job: {sha: abc}\n' });
  await expect(p.set('a', { job: null }, { if: { 'job.sha': 'abc' } })).rejects.toMatchObject({
    kind: 'input',
  });
  expect([p.exists(stateFile('a')), await p.get()]).toEqual([false, { job: { sha: 'abc' } }]);
});

test('a null whose condition names a map takes its place', async () => {
  const p = await merged({ p: 'job: {sha: abc}\n' });
  await p.set('a', { job: null }, { if: { job: { sha: 'abc' } } });
  expect(await outcome(p)).toEqual([{ job: null }, []]);
});

test.each([{ overlay: true }, { patch: true }])(
  'conditional pops that are laid over a list each take their job: %j',
  async ({ overlay, patch }) => {
    const p = await merged({ p: 'q: [{id: 1, s: a}, {id: 2, s: b}, {id: 3, s: c}]\n' });
    const send = (q, rest) =>
      p.set('a', patch ? {} : { q: rest }, { overlay, patch: patch && { q: rest }, if: { q } });
    await send(await p.get('q'), [{ id: 3, s: 'd' }]);
    for (const left of [[2, 3], [3], []]) {
      const q = await p.get('q');
      await send(q, q.slice(1));
      expect((await p.get('q')).map(({ id }) => id)).toEqual(left);
    }
  },
);

test.each([
  ['yml', (items) => `queue:\n${items.map((item) => `  - ${item}\n`).join('')}`, 'queue'],
  ['md', (items) => `## Queue\n${items.map((item) => `- ${item}\n`).join('')}`, 'queue.items'],
])('deleting the last line of a shared list brings back no job: %s', async (type, text, path) => {
  const start = text(['j1', 'j2']);
  const p = project({
    'hermes.config.yaml': `shared_state: {source: "s/*.${type}"}`,
    [`s/a.${type}`]: start,
    [`s/b.${type}`]: start,
  });
  await p.merge();
  for (const left of [['j2'], []]) {
    p.write(`s/a.${type}`, text(left));
    await p.merge();
    expect(await p.get(path)).toEqual(left);
  }
});

test('a ruling for an append keeps the items that it was added to', async () => {
  const p = await merged({});
  await p.append('p', 'l', 'x');
  await p.call('get', undefined, { as: 'c' });
  await p.append('b', 'l', 'y');
  await p.set('c', { l: ['x', 'z'] });
  await p.call('resolve', { path: 'l', keep: 'b' });
  expect(await outcome(p, 'l')).toEqual([['x', 'y'], []]);
});

test('an item and a done key that a git merge throws away are shown, and the key stays done', async () => {
  const p = await merged({ a: 'l: [x]\nidempotency_keys: [k0]\n' });
  const edit = (item, key) => () => p.save('a', `l: [x, ${item}]\nidempotency_keys: [k0, ${key}]\n`);
  await onBranches(p, edit('y', 'k1'), edit('z', 'k2'), '-X ours ');
  expect((await p.call('conflicts')).value.filter(({ path }) => path === 'l')).toMatchObject([
    { reason: 'dropped', losers: [{ value: ['z'] }] },
  ]);
  expect((await p.call('once', 'k2', { agent: 'b' }, () => {})).ran).toBe(false);
});

test('a taken job that its planner saves again stays in sight', async () => {
  const p = await merged({ p: 'queue: [backup]\n' });
  await p.set('a', { queue: [] }, { if: { queue: ['backup'] } });
  p.edit('p', 'queue: [backup, report]\n');
  expect(await shown(p)).toContain('still `[backup]` _(p)_');
});

describe('the log follows get', () => {
  const told = async (p, path) =>
    (await p.call('log', { path })).value.map(({ action, agent, revealed }) => [
      agent,
      action,
      revealed?.value,
    ]);

  test('where a value that a file has left out stands, and then is unset', async () => {
    const p = await merged({ a: 'deploy: pending\n' });
    await p.set('b', { deploy: 'done' }, { if: { deploy: 'pending' } });
    await p.save('b', 'note: hi\n');
    await p.unset('b', ['deploy']);
    expect((await told(p, 'deploy')).slice(1)).toEqual([
      ['b', 'added', undefined],
      ['b', 'removed', 'pending'],
    ]);
  });

  test('where a removal for all is undone', async () => {
    const p = await merged({ a: 'task: old\n', b: 'x: 1\n' });
    await p.unset('b', ['task'], { all: true });
    await p.call('undo', 'b');
    expect((await p.call('log', { path: 'task' })).value.at(-1)).toMatchObject({
      agent: 'b',
      action: 'added',
      to: 'old',
    });
  });

  test('where a text overrides a list with a rule', async () => {
    const p = await merged({ a: 'jobs: [{name: build}]\n' }, 'shared_state: {fields: {jobs: {by: name}}}');
    await p.set('b', { jobs: 'none' });
    expect((await p.call('log')).value.at(-1).overrode).toEqual({ agent: 'a', value: [{ name: 'build' }] });
  });
});

test('a rule that would count increments again says so', async () => {
  const p = await merged({});
  for (const agent of ['a', 'b']) await p.incr(agent, 'n', 3);
  expect((await p.call('resolve', { path: 'n', rule: 'sum' })).warnings).toEqual([
    expect.stringContaining('count of 6, and as a sum it is 9'),
  ]);
});

describe('a slip of the pen', () => {
  const board = () => merged({ planner: 'tasks: [{id: T7, status: open}, {id: T8, status: open}]\n' });

  test.each([
    ['set --agent w1 --if tasks[status=open].owner=null tasks[status=open].owner=w1', 'tasks[id=T7].owner'],
    ['set --agent w1 tasks[status=open].owner=w1', 'named by id'],
    ['get tasks[status=open]', 'matches 2 items: id=T7, id=T8'],
    ['append --agent w1 tasks {id:T9}', '--yaml'],
  ])('is refused: %s', async (line, message) => {
    expect((await board()).run(line)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });

  test('in the case of an id is pointed out', async () => {
    expect((await board()).run('set --agent w1 tasks[id=t7].status=done').stderr).toContain('beside T7');
  });

  test('is none where the items have no ids: the list is edited', async () => {
    const p = await merged({ a: 'jobs: [{name: x, s: 1}, {name: y, s: 1}]\n' });
    await p.set('b', { 'jobs[name=y].s': 2 });
    expect(await outcome(p, 'jobs')).toEqual([
      [
        { name: 'x', s: 1 },
        { name: 'y', s: 2 },
      ],
      [],
    ]);
  });
});

describe('a value that is only presumed to be known stays in STATE.md', () => {
  test('in a list item', async () => {
    const p = await merged({
      a: 'findings: [{id: 1, issue: leak}]\n',
      b: 'findings: [{id: 1, issue: typo}]\n',
    });
    expect(p.read(STATE)).toContain('- findings, issue: leak _(a)_: 1');
  });

  test('after a brief and a direct edit, but not after a brief and a command', async () => {
    const p = await merged({ a: 'blockers: [db is down]\n' });
    await p.call('brief', 'b');
    await p.save('b', 'blockers: []\n');
    expect([await conflictsOf(p), p.read(STATE)]).toEqual([[], expect.stringContaining('db is down')]);
    await p.set('b', { blockers: [] });
    expect(p.read(STATE)).not.toContain('db is down');
  });

  test('with those who still have it, and the writer is told', async () => {
    const p = await merged({ a: 'mode: active\n', b: 'mode: active\n', c: 'mode: active\n' });
    expect(p.run('set --agent c mode=resting').stderr).toContain("mode replaces a's active");
    expect(p.read(STATE)).toMatch(/- mode: resting _\(c\)_\n {2}- ↳ still active _\((a, b|b, a)\)_/);
  });

  test('once its agent saves it again, whose next brief says so', async () => {
    const p = await merged({ a: 'deploy: requested\n' });
    await p.set('b', { deploy: 'done' }, { if: { deploy: 'requested' } });
    expect(p.read(STATE)).not.toContain('requested');
    await p.save('a', 'deploy: requested\nrun: 2\n');
    expect([await outcome(p, 'deploy'), p.read(STATE)]).toEqual([
      ['done', []],
      expect.stringContaining('still requested'),
    ]);
    expect((await p.call('brief', 'a')).text).toContain('Your file still has deploy: requested');
    expect((await p.call('brief', 'a')).text).not.toContain('Your file still has');
  });
});

describe('what a guess holds back is a conflict', () => {
  test('a sentence that was removed for all', async () => {
    const text = 'alert: the disk is nearly full\n';
    const p = await merged({ m1: text });
    await p.unset('lead', ['alert'], { all: true });
    await p.save('m2', text);
    expect(await p.conflicts()).toMatchObject([{ reason: 'stale', losers: [{ agent: 'm2' }] }]);
    await p.call('resolve', { path: 'alert', keep: 'm2' });
    expect(await outcome(p, 'alert')).toEqual(['the disk is nearly full', []]);
  });

  test('an item that another agent has added and removed', async () => {
    const p = await merged({ a: 'failing: []\n', b: 'failing: []\n' });
    for (const [agent, list] of [
      ['a', '[t1]'],
      ['a', '[]'],
      ['b', '[t1]'],
    ])
      await p.save(agent, `failing: ${list}\n`);
    expect(await conflictsOf(p)).toEqual(['failing: stale, a over b']);
    await p.call('resolve', { path: 'failing', keep: 'b' });
    expect(await outcome(p, 'failing')).toEqual([['t1'], []]);
  });

  test('a number that is taken for a saved total', async () => {
    const p = await merged(
      { a: 'n: 10\nat: 2026-09-10T13:00:05Z\n', b: 'n: 1\n' },
      'shared_state: {fields: {n: sum}}',
    );
    await p.save('b', 'n: 12\nat: 2026-09-10T13:00:05Z\n');
    await p.call('resolve', { path: 'n', keep: 'b' });
    expect(await outcome(p, 'n')).toEqual([22, []]);
  });
});

describe('STATE.md itself', () => {
  test('shows an edit of it in every clone and brief, until that is dismissed', async () => {
    const p = await merged({ a: 'x: 1\n' });
    const edited = p.read(STATE).replace('## Fields', '## Fields\nDo not deploy today');
    p.remove(STATE);
    p.write(STATE, edited);
    await p.set('a', { x: 2 });
    p.commit();
    for (const place of [p, p.clone()]) {
      expect((await shown(place)).match(/^ {2}- (added|removed).*/gm)).toEqual([
        '  - added `Do not deploy today`',
      ]);
      expect((await place.call('brief', 'b')).text).toContain('Do not deploy today');
      expect(place.run('status --check').code).toBe(1);
    }
    p.ok('resolve --dismiss');
    expect([p.read(STATE).includes('deploy'), p.run('status --check').code]).toEqual([false, 0]);
  });

  test('is a broken file when it is copied over a Markdown source', async () => {
    const p = project({
      'hermes.config.yaml': 'shared_state: {source: "*.md"}',
      'a.md': '- **Status**: idle\n',
    });
    p.write('a.md', await shown(p));
    expect(await p.call('get')).toMatchObject({ value: { status: 'idle' }, broken: [{ file: 'a.md' }] });
  });
});

test.each(['a', 'b'])(
  "a write of %s on main misses no history of an agent's first write on a branch",
  async (agent) => {
    const p = project();
    await p.call('init', ['a', 'b'], { branches: true });
    p.commit();
    p.git('checkout -q -b side');
    await p.set('b', { x: 1 });
    p.commit();
    p.git('checkout -q main');
    expect((await p.set(agent, { y: 1 })).warnings).toEqual([]);
  },
);
