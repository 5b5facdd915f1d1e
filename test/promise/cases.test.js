// Ways in which an update could be lost without a word, each with the result that users expect.
import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { onBranches, outcome, saves, shown, TASK } from '../support/cases.js';
import { connect } from '../support/mcp.js';
import { agents, conflictsOf, merged, project, STATE, stateFile } from '../support/project.js';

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

const bullets = (items) => items.map((item) => `- ${item}\n`).join('');

test.each([
  ['md', (items) => `## Queue\nTake one.\n\n${bullets(items)}`, 'queue.items'],
  ['md', (items) => `## 📋 Queue\n${bullets(items) || 'None.\n'}\n### Later\n- x\n`, 'queue.items'],
  ['md', (items) => `# Queue\n${bullets(items)}`, 'items'],
  ['yml', (items) => `queue:\n${items.map((item) => `  - ${item}\n`).join('')}`, 'queue'],
  ['md', (items) => `## Queue\n${bullets(items)}`, 'queue.items'],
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
    expect((await p.call('brief', 'a')).text).toContain('You had deploy: requested');
    expect((await p.call('brief', 'a')).text).not.toContain('You had');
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
    expect((await p.call('brief', 'b')).text).toContain('Do not deploy today');
    expect(p.run('status --check').code).toBe(1);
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

  test('shows a committed edit of it, though the file is deleted before any merge', async () => {
    const p = await merged({ a: 'x: 1\n' });
    const edited = p.read(STATE).replace('## Fields', '## Fields\nDo not deploy today');
    p.remove(STATE);
    p.write(STATE, edited);
    p.commit();
    p.remove(STATE);
    expect(await shown(p)).toContain('added `Do not deploy today`');
  });

  test('shows no line of its own as edited, whatever it holds', async () => {
    const tasks = (status) => `tasks: [{id: 1, status: ${status}, sub: {x: [1, {y: 2}]}}]\n`;
    const long = `notes: "a\\n  b"\nlog: [${Array.from({ length: 30 }, (_, i) => `{id: ${i}, n: {m: 1}}`)}]\n`;
    const p = await merged({
      a: `${tasks('open')}lock: {by: a}\n${long}`,
      b: `${tasks('done')}lock: free\n`,
    });
    await p.set('c', { 'log[id=3].n.m': 2 });
    const text = p.read(STATE);
    p.remove(STATE);
    p.write(STATE, `Do not deploy today\n${text}`);
    await p.set('c', { x: 1 });
    expect((await p.call('status')).edits).toEqual([{ added: ['Do not deploy today'], removed: [] }]);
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

test('an edit misses no history of an agent that has only been on another branch', async () => {
  const p = project();
  await p.call('init', ['a'], { branches: true });
  await p.set('a', { x: 1 });
  p.commit();
  p.git('checkout -q -b side');
  await p.set('b', { y: 1 });
  p.commit();
  p.git('checkout -q main');
  p.edit('b', 'z: 1\n');
  expect((await p.merge()).warnings).toEqual([]);
});

test('a rule says so too where saves have made the count', async () => {
  const p = await merged({ a: 'n: 5\n' });
  for (const agent of ['b', 'c']) await saves(p, agent, (state) => state.n++);
  expect((await p.call('resolve', { path: 'n', rule: 'sum' })).warnings[0]).toContain('count of 7');
});

test("an agent's first command can be undone", async () => {
  const p = await merged({ a: 'n: 10\n' });
  p.ok('unset --all -a c n');
  await p.call('undo', 'c');
  expect(await outcome(p)).toEqual([{ n: 10 }, []]);
});

describe('a saved state whose file has gone', () => {
  async function saved() {
    const p = await merged({ a: 'n: 5\n' }, 'shared_state: {fields: {n: sum}}');
    await saves(p, 'b', (state) => Object.assign(state, { n: 6, finding: 'x' }));
    await p.merge();
    const read = p.ok('get');
    await p.save('b', read.replace('n: 6', 'n: 7'));
    await p.merge();
    const text = p.read(stateFile('b'));
    rmSync(p.path(stateFile('b')));
    return { p, read, text };
  }

  test('keeps its earlier saves if it was renamed and edited at once', async () => {
    const { p, text } = await saved();
    await p.save('bob', `${text}note: renamed\n`);
    expect(await outcome(p)).toEqual([{ n: 7, finding: 'x', note: 'renamed' }, []]);
  });

  test('is not brought back by a new agent that had read the same', async () => {
    const { p, read } = await saved();
    await p.save('bob', `${read}note: new\n`);
    expect(await outcome(p)).toEqual([{ n: 5, note: 'new' }, []]);
  });
});
