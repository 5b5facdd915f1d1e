// Lists, counters and per_agent. A merge runs between steps.
import { describe, expect, test } from 'vitest';
import { conflictsOf, team } from '../support/project.js';

/** Runs each agent's commands on a branch of its own, then merges the branches. */
function onBranches(p, work) {
  p.ok('init --branches');
  p.commit();
  work.forEach((lines, i) => {
    p.git(`checkout -q -b side-${i} main`);
    for (const line of lines) p.ok(line);
    p.commit();
  });
  p.git('checkout -q main');
  for (const i of work.keys()) p.git(`merge -q --no-edit side-${i}`);
  return p;
}

describe('append and incr', () => {
  const WORK = [
    ['append --agent a handled 101', ...Array(3).fill('incr --agent a runs')],
    ['append --agent b handled 102', 'incr --agent b runs'],
  ];

  test('add to the merged value, and incr prints it', () => {
    const p = team({});
    expect(
      WORK.flat()
        .map((line) => p.ok(line))
        .join(''),
    ).toBe('1\n2\n3\n4\n');
    expect([p.json('get'), conflictsOf(p)]).toEqual([{ handled: [101, 102], runs: 4 }, []]);
  });

  test('all count across branches', () => {
    const p = onBranches(team({ c: 'runs: 10\nhandled: [100]\n' }), WORK);
    expect([p.json('get'), conflictsOf(p)]).toEqual([{ handled: [100, 101, 102], runs: 14 }, []]);
    expect([p.ok('incr --agent a runs -2'), p.ok('get runs'), conflictsOf(p)]).toEqual(['12\n', '12\n', []]);
  });

  test("one agent's equal increments on two branches are a conflict", () => {
    const p = onBranches(team({ a: 'runs: 1\n' }), [['incr --agent a runs'], ['incr --agent a runs']]);
    expect(conflictsOf(p)).toEqual(['runs: dropped, a over a']);
  });

  test('lose nothing among racing processes', async () => {
    const p = team({});
    const work = (agent) =>
      `for (let i = 0; i < 15; i++) { console.log((await state.incr('${agent}', 'n')).value); await state.append('${agent}', 'l', '${agent}' + i, { merge: false }) }`;
    const runs = await Promise.all([...'abcd'].map((agent) => p.script(work(agent)).done));
    const printed = runs.flatMap(({ stdout }) => stdout.trim().split('\n').map(Number));
    expect(printed.sort((a, b) => a - b)).toEqual(Array.from({ length: 60 }, (_, i) => i + 1));
    expect([p.ok('get n'), new Set(p.json('get l')).size, conflictsOf(p)]).toEqual(['60\n', 60, []]);
  });

  test('start anew after a reset', () => {
    const p = team({});
    for (const line of [
      ...WORK.flat(),
      'get --as lead',
      'set --agent lead --yaml runs=0 handled=[]',
      ...WORK[1],
    ])
      p.ok(line);
    expect([p.json('get'), conflictsOf(p)]).toEqual([{ handled: [102], runs: 1 }, []]);
  });

  test('an item can be appended twice, by whomever', () => {
    const p = team({});
    for (const line of ['a l ok', 'b l ok', 'a l no', 'a l ok']) p.ok(`append --agent ${line}`);
    expect(p.json('get l').sort()).toEqual(['no', 'ok', 'ok', 'ok']);
  });

  test("append adds to the list that won, and the agent's own stays a conflict", () => {
    const p = team({ a: 'l: [x]\n', b: 'l: [y]\n' });
    p.ok('append --agent a l z');
    expect([p.json('get l'), p.json('conflicts')[0].losers[0].value]).toEqual([['y', 'z'], ['x']]);
  });

  test('append refuses an id that any agent holds', () => {
    const p = team({ a: 'tasks: [{id: T1}]\n' });
    expect(p.run(['append', '--agent', 'b', 'tasks', '--yaml', '{id: T1}'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('already has an item with id=T1'),
    });
  });
});

describe('plain lists', () => {
  test('two changes from one base merge by item', () => {
    const p = team({ a: 'l: [1, 2, 3]\n' });
    const read = p.ok('get');
    p.save('b', read.replace('  - 1\n', '').replace('- 3', '- 3\n  - 4'));
    p.save('c', read.replace('  - 2\n', '').replace('- 3', '- 3\n  - 5'));
    expect([p.json('get l'), conflictsOf(p)]).toEqual([[3, 4, 5], []]);
  });

  test('so do two copies of one template', () => {
    const p = team({ a: 'l: [x, y]\n', b: 'l: [x, y]\n' });
    p.save('a', 'l: [y, a]\n');
    p.save('b', 'l: [x, y, b]\n');
    expect([p.json('get l'), conflictsOf(p)]).toEqual([['y', 'a', 'b'], []]);
  });

  test('a new order stays when the first holder appends', () => {
    const p = team({ a: 'l: [1, 2]\n' });
    p.ok('get --as b');
    p.ok('set --agent b --yaml l=[2,1]');
    p.ok('append --agent a l 3');
    expect(p.json('get l')).toEqual([2, 1, 3]);
  });

  test('with no common base they stay one value', () => {
    const p = team({ a: 'l: [x, y]\n', b: 'l: [y, z]\n' });
    p.save('a', 'l: [x]\n');
    expect([p.json('get l'), conflictsOf(p)]).toEqual([['x'], ['l: newest, a over b']]);
  });
});

describe('keyed lists', () => {
  test.each([
    [
      'an id twice',
      '[{id: T2, n: 1}, {id: T2, n: 2}]',
      [
        { id: 'T2', n: 1 },
        { id: 'T2', n: 2 },
      ],
      ['tasks[id=T2]: duplicate, b over b'],
    ],
    ['a bare string', '[{id: T2}, later]', [{ id: 'T2' }, 'later'], []],
    ['only a bare string', '[later]', ['later'], []],
  ])('with %s, the other items stay', (_, list, items, conflicts) => {
    const p = team({ a: 'tasks: [{id: T1}]\n', b: `tasks: ${list}\n` });
    expect([p.json('get tasks'), conflictsOf(p)]).toEqual([[{ id: 'T1' }, ...items], conflicts]);
  });

  test.each(['before', 'after'])('by: name, given %s the lists were written, dates each field', (when) => {
    const config = 'shared_state: {fields: {jobs: {by: name}}}';
    const p = team(
      { a: 'jobs: [{name: x, s: 1, t: 1}]\n', b: 'jobs: [{name: y}]\n' },
      when === 'before' ? config : '',
    );
    p.save('b', 'jobs: [{name: y}, {name: x, s: 2}]\n');
    p.write('hermes.config.yaml', config);
    p.save('a', 'jobs: [{name: x, s: 1, t: 2}]\n');
    p.ok('set --agent c jobs[name=y].s=3');
    expect(p.json('get jobs')).toEqual([
      { name: 'x', s: 2, t: 2 },
      { name: 'y', s: 3 },
    ]);
  });

  test('Markdown checklists are keyed by their text', () => {
    const p = team({}, 'shared_state: {source: "*.md"}');
    for (const [agent, text] of [
      ['a', '- [ ] Login\n- [ ] Billing'],
      ['b', '- [x] Billing'],
    ]) {
      p.write(`${agent}.md`, `## Todo\n${text}\n`);
      p.ok('merge');
    }
    expect(
      [p.ok('get todo.items[text=Login].done'), p.ok('get todo.items[text=Billing].done')].join(''),
    ).toBe('false\ntrue\n');
  });
});

test('the most specific rule holds at any depth', () => {
  const text = 'progress: {n: 2}\nstatus: idle\n';
  const p = team({ a: text, b: text }, 'shared_state: {fields: {"progress.*": sum, "*": per_agent}}');
  expect(p.json('get')).toEqual({ progress: { n: 4 }, status: { a: 'idle', b: 'idle' } });
});

describe('under per_agent', () => {
  const start = () =>
    team({ docs: 'current_run: {status: busy}\n' }, 'shared_state: {fields: {current_run: per_agent}}');

  test('what get shows can be written', () => {
    const p = start();
    p.ok('set --agent me current_run.me.status=idle');
    expect([p.ok('get current_run.me.status'), p.json('get --agent me')]).toEqual([
      'idle\n',
      { current_run: { status: 'idle' } },
    ]);
    const read = p.ok('get');
    p.ok('set --agent docs current_run.status=done');
    p.ok('set --agent me --patch -', { input: read.replace('idle', 'running') });
    expect(p.json('get current_run')).toEqual({ docs: { status: 'done' }, me: { status: 'running' } });
    p.save('me', p.ok('get').replace('running', 'failed'));
    p.ok('incr --agent me current_run.me.tries');
    expect(p.json('get current_run')).toEqual({
      docs: { status: 'done' },
      me: { status: 'failed', tries: 1 },
    });
  });

  test.each([
    ['set --agent lead current_run.docs=waiting'],
    ['set --agent lead --patch -', '{"current_run": {"docs": "waiting"}}'],
    ['unset --agent lead current_run.docs.status'],
  ])("another agent's entry is refused: %s", (line, input) => {
    expect(start().run(line, { input })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("another agent's entry"),
    });
  });
});
