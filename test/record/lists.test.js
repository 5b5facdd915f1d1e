// Lists, counters and per_agent. A merge runs between steps.
import { describe, expect, test } from 'vitest';
import { conflictsOf, merged } from '../support/project.js';

/** Runs each agent's commands on a branch of its own, then merges the branches. */
async function onBranches(p, work) {
  await p.call('init', [], { branches: true });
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

  test('add to the merged value, and incr prints it', async () => {
    const p = await merged({});
    expect(
      WORK.flat()
        .map((line) => p.ok(line))
        .join(''),
    ).toBe('1\n2\n3\n4\n');
    expect([await p.get(), await conflictsOf(p)]).toEqual([{ handled: [101, 102], runs: 4 }, []]);
  });

  test('all count across branches', async () => {
    const p = await onBranches(await merged({ c: 'runs: 10\nhandled: [100]\n' }), WORK);
    expect([await p.get(), await conflictsOf(p)]).toEqual([{ handled: [100, 101, 102], runs: 14 }, []]);
    expect([p.ok('incr --agent a runs -2'), await p.getExact('runs'), await conflictsOf(p)]).toEqual([
      '12\n',
      '12',
      [],
    ]);
  });

  test("one agent's equal increments on two branches both count", async () => {
    const p = await onBranches(await merged({ a: 'runs: 1\n' }), [
      ['incr --agent a runs'],
      ['incr --agent a runs'],
    ]);
    expect([await p.get('runs'), await conflictsOf(p)]).toEqual([3, []]);
  });

  test('lose nothing among racing processes', async () => {
    const p = await merged({});
    const work = (agent) =>
      `for (let i = 0; i < 15; i++) { console.log((await state.incr('${agent}', 'n')).value); await state.append('${agent}', 'l', '${agent}' + i, { merge: false }) }`;
    const runs = await Promise.all([...'abcd'].map((agent) => p.script(work(agent)).done));
    const printed = runs.flatMap(({ stdout }) => stdout.trim().split('\n').map(Number));
    expect(printed.sort((a, b) => a - b)).toEqual(Array.from({ length: 60 }, (_, i) => i + 1));
    expect([await p.getExact('n'), new Set(await p.get('l')).size, await conflictsOf(p)]).toEqual([
      '60',
      60,
      [],
    ]);
  });

  test('start anew after a reset', async () => {
    const p = await merged({});
    for (const line of [
      ...WORK.flat(),
      'get --as lead',
      'set --agent lead --yaml runs=0 handled=[]',
      ...WORK[1],
    ])
      p.ok(line);
    expect([await p.get(), await conflictsOf(p)]).toEqual([{ handled: [102], runs: 1 }, []]);
  });

  test('an item can be appended twice, by whomever', async () => {
    const p = await merged({});
    for (const [agent, item] of [
      ['a', 'ok'],
      ['b', 'ok'],
      ['a', 'no'],
      ['a', 'ok'],
    ])
      await p.append(agent, 'l', item);
    expect((await p.get('l')).sort()).toEqual(['no', 'ok', 'ok', 'ok']);
  });

  test("append adds to the list that won, and the agent's own stays a conflict", async () => {
    const p = await merged({ a: 'l: [x]\n', b: 'l: [y]\n' });
    await p.append('a', 'l', 'z');
    expect([await p.get('l'), (await p.conflicts())[0].losers[0].value]).toEqual([['y', 'z'], ['x']]);
  });

  test('append refuses an id that any agent holds', async () => {
    const p = await merged({ a: 'tasks: [{id: T1}]\n' });
    expect(p.run(['append', '--agent', 'b', 'tasks', '--yaml', '{id: T1}'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('already has an item with id=T1'),
    });
  });
});

describe('plain lists', () => {
  test('two changes from one base merge by item', async () => {
    const p = await merged({ a: 'l: [1, 2, 3]\n' });
    const read = p.ok('get');
    await p.save('b', read.replace('  - 1\n', '').replace('- 3', '- 3\n  - 4'));
    await p.save('c', read.replace('  - 2\n', '').replace('- 3', '- 3\n  - 5'));
    expect([await p.get('l'), await conflictsOf(p)]).toEqual([[3, 4, 5], []]);
  });

  test('a new order stays when the first holder appends', async () => {
    const p = await merged({ a: 'l: [1, 2]\n' });
    await p.get(undefined, { as: 'b' });
    await p.set('b', { l: [2, 1] });
    await p.append('a', 'l', 3);
    expect(await p.get('l')).toEqual([2, 1, 3]);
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
  ])('with %s, the other items stay', async (_, list, items, conflicts) => {
    const p = await merged({ a: 'tasks: [{id: T1}]\n', b: `tasks: ${list}\n` });
    expect([await p.get('tasks'), await conflictsOf(p)]).toEqual([[{ id: 'T1' }, ...items], conflicts]);
  });

  test.each(['before', 'after'])(
    'by: name, given %s the lists were written, dates each field',
    async (when) => {
      const config = 'shared_state: {fields: {jobs: {by: name}}}';
      const p = await merged(
        { a: 'jobs: [{name: x, s: 1, t: 1}]\n', b: 'jobs: [{name: y}]\n' },
        when === 'before' ? config : '',
      );
      await p.save('b', 'jobs: [{name: y}, {name: x, s: 2}]\n');
      p.write('hermes.config.yaml', config);
      await p.save('a', 'jobs: [{name: x, s: 1, t: 2}]\n');
      await p.set('c', { 'jobs[name=y].s': 3 });
      expect(await p.get('jobs')).toEqual([
        { name: 'x', s: 2, t: 2 },
        { name: 'y', s: 3 },
      ]);
    },
  );

  test('Markdown checklists are keyed by their text', async () => {
    const p = await merged({}, 'shared_state: {source: "*.md"}');
    for (const [agent, text] of [
      ['a', '- [ ] Login\n- [ ] Billing'],
      ['b', '- [x] Billing'],
    ]) {
      p.write(`${agent}.md`, `## Todo\n${text}\n`);
      await p.merge();
    }
    expect([
      await p.get('todo.items[text=Login].done'),
      await p.get('todo.items[text=Billing].done'),
    ]).toEqual([false, true]);
  });
});

test('the most specific rule holds at any depth', async () => {
  const text = 'progress: {n: 2}\nstatus: idle\n';
  const p = await merged({ a: text, b: text }, 'shared_state: {fields: {"progress.*": sum, "*": per_agent}}');
  expect(await p.get()).toEqual({ progress: { n: 4 }, status: { a: 'idle', b: 'idle' } });
});

describe('under per_agent', () => {
  const start = () =>
    merged({ docs: 'current_run: {status: busy}\n' }, 'shared_state: {fields: {current_run: per_agent}}');

  test('what get shows can be written', async () => {
    const p = await start();
    await p.set('me', { 'current_run.me.status': 'idle' });
    expect([await p.get('current_run.me.status'), await p.get(undefined, { agent: 'me' })]).toEqual([
      'idle',
      { current_run: { status: 'idle' } },
    ]);
    const read = p.ok('get');
    await p.set('docs', { 'current_run.status': 'done' });
    p.ok('set --agent me --patch -', { input: read.replace('idle', 'running') });
    expect(await p.get('current_run')).toEqual({ docs: { status: 'done' }, me: { status: 'running' } });
    await p.save('me', p.ok('get').replace('running', 'failed'));
    await p.incr('me', 'current_run.me.tries');
    expect(await p.get('current_run')).toEqual({
      docs: { status: 'done' },
      me: { status: 'failed', tries: 1 },
    });
  });

  test.each([
    ['set --agent lead current_run.docs=waiting'],
    ['set --agent lead --patch -', '{"current_run": {"docs": "waiting"}}'],
    ['unset --agent lead current_run.docs.status'],
  ])("another agent's entry is refused: %s", async (line, input) => {
    expect((await start()).run(line, { input })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("another agent's entry"),
    });
  });
});
