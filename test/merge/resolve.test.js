import { describe, expect, test } from 'vitest';
import { connect } from '../support/mcp.js';
import { agents, conflictsOf, merged, project, stateFile } from '../support/project.js';

const BOARD = 'tasks:\n  - {id: T1, title: One, status: open}\n  - {id: T2, title: Two, status: open}\n';

describe('resolve --keep', () => {
  test('changes no file, travels by git, and holds until the field changes', async () => {
    const p = await merged({ a: 'ci: red\n', b: 'ci: green\n', c: 'ci: amber\n' });
    const files = p.tree('.hermes/state');
    p.ok('resolve ci --keep a');
    expect(Object.entries(p.tree('.hermes/state')).filter(([file]) => file.endsWith('.yml'))).toEqual(
      Object.entries(files),
    );
    await p.save('b', 'ci: green\nother: 1\n');
    p.commit();
    for (const place of [p, p.clone('--depth=1')])
      expect([await place.get('ci'), await conflictsOf(place)]).toEqual(['red', []]);
    await p.save('b', 'ci: blue\n');
    expect(await conflictsOf(p)).toEqual(['ci: newest, b over a']);
  });

  test.each([
    ['x: [1]\n', 'x: [2]\n', [1], [2]],
    ['x: {y: 1}\n', 'x: text\n', { y: 1 }, 'text'],
    ['x: text\n', 'x: [{id: 1}]\n', 'text', [{ id: 1 }]],
  ])('rules for either of %j and %j', async (a, b, ...values) => {
    for (const [i, agent] of ['a', 'b'].entries()) {
      const p = await merged({ a, b });
      await p.call('resolve', { path: 'x', keep: agent });
      expect([await p.get('x'), await conflictsOf(p)]).toEqual([values[i], []]);
    }
  });

  test('works for Markdown', async () => {
    const p = project({
      'hermes.config.yaml': 'shared_state: {source: "*.md"}',
      'a.md': 'CI: red\n',
      'b.md': 'CI: green\n',
    });
    await p.call('resolve', { path: 'ci', keep: 'a' });
    expect([await p.get('ci'), await conflictsOf(p), p.read('a.md')]).toEqual(['red', [], 'CI: red\n']);
  });

  test.each(['a', 'b'])('ends a stale save, for %s', async (agent) => {
    const p = await merged({ a: 'seen: 2026-09-10T13:00:00Z\n' });
    await p.save('a', 'seen: 2026-09-10T14:00:00Z\n');
    await p.save('b', 'seen: 2026-09-10T13:00:00Z\nn: 1\n');
    expect(await p.conflicts()).toMatchObject([{ reason: 'stale', suggestion: { race: true, keep: 'a' } }]);
    await p.call('resolve', { path: 'seen', keep: agent });
    expect([(await p.get('seen')).includes('T14'), await conflictsOf(p)]).toEqual([agent === 'a', []]);
  });

  test('writes dropped values back, with the one command that is suggested', async () => {
    const p = await merged({ a: 'n: 1\nl: [1]\n' });
    await p.set('a', { last_pr: 47, n: 2 });
    await p.append('a', 'l', 2);
    await p.save('a', 'n: 1\nl: [1]\nnote: hi\n');
    const [command, other] = new Set((await p.conflicts()).map(({ suggestion }) => suggestion.command));
    p.ok(command.replace('hermes-state ', ''));
    expect([other, await p.get(), await conflictsOf(p)]).toEqual([
      undefined,
      { n: 2, l: [1, 2], note: 'hi', last_pr: 47 },
      [],
    ]);
  });
});

test('resolve --rule keeps the comments of the config', async () => {
  const config = '# ours\nshared_state:\n  fields: # by path\ntimezone: UTC # why\n';
  const p = await merged({ a: 'n: {x: 1}\n', b: 'n: {x: 2}\n' }, config);
  p.ok('resolve n.* --rule sum');
  expect([await p.get('n.x'), p.read('hermes.config.yaml').match(/#.*/g)]).toEqual([
    3,
    ['# ours', '# by path', '# why'],
  ]);
  await p.save('a', '{}\n');
  await p.save('b', 'z: 1\n');
  expect(p.json('status').unused_rules).toEqual(['n.*']);
});

test('resolve --suggested ends what agents say of themselves, hides no value, and leaves races alone', async () => {
  const template = 'status: idle\ncurrent_task: {title: none, step: 0}\nlearnings: []\n';
  const own = (name) =>
    `status: ${name}ing\ncurrent_task: {title: ${name}-task, step: ${name}-step}\nlearnings: [${name}-lesson]\nnotes: ${name}-note\nfiles: [{name: ${name}-file}]\n`;
  const p = await merged({ lead: `${BOARD}release: v1\n`, x: template, y: template, z: template });
  for (const name of 'xyz') await p.save(name, own(name));
  await p.set('x', { 'tasks[id=T1].status': 'done' });
  await p.set('y', { 'tasks[id=T1].status': 'blocked' });
  await p.get('release', { as: 'x' });
  await p.set('x', { release: 'v2' });
  await p.set('lead', { release: 'v3' });
  await p.set('x', { release: 'v4' });
  const races = ['tasks[id=T1].status', 'release'];
  expect((await p.conflicts()).slice(0, 2).map(({ path }) => path)).toEqual(races);
  expect(p.ok('conflicts').split('\n').length).toBeLessThan(22);
  expect([p.json('resolve --suggested --dry-run').remaining, p.read('hermes.config.yaml')]).toEqual([
    races,
    '',
  ]);
  expect(p.json('resolve --suggested').remaining).toEqual(races);
  const state = p.ok('get');
  for (const word of [...'xyz'].flatMap((name) => own(name).match(/\b[xyz](ing|-\w+)/g)))
    expect(state).toContain(word);
});

test.each([
  'resolve nope --keep a',
  'resolve ci --keep nobody',
  'resolve ci --rule best',
  'resolve nope --rule sum',
  'resolve ci',
  'conflicts nope',
  'conflicts --into nope',
  'get --at teatime',
  'log --agent nobody',
  'undo --agent nobody',
  'undo --agent a --to teatime',
])('%s is an error that changes nothing', async (line) => {
  const p = await merged({ a: 'ci: red\n', b: 'ci: green\n' });
  p.commit();
  const before = p.tree();
  expect(p.run(line)).toMatchObject({ code: 2, stderr: expect.stringMatching(/^error: .*\nhint: /) });
  expect(p.tree()).toEqual(before);
});

test('of twelve agents that race to own one task, exactly one gets it', async () => {
  const p = await merged({ lead: BOARD });
  const take = (i) =>
    p.start(
      `set --agent w${i} --if tasks[id=T1].owner=null --if tasks[id=T1].status=open tasks[id=T1].owner=w${i}`,
    ).done;
  const results = await Promise.all(Array.from({ length: 12 }, (_, i) => take(i)));
  const owner = p.ok('get tasks[id=T1].owner').trim();
  expect(results.flatMap(({ code }, i) => (code === 0 ? `w${i}` : []))).toEqual([owner]);
  expect(results.filter(({ code, stderr }) => code === 1 && stderr.includes(`is ${owner} `))).toHaveLength(
    11,
  );
  p.ok(`set --agent lead --if tasks[id=T1].owner=${owner} tasks[id=T1].owner=lead`);
  expect(await conflictsOf(p)).toEqual([]);
});

describe('unset --all', () => {
  const ids = async (p) => (await p.get('tasks')).map(({ id }) => id);
  const removed = async () => {
    const p = await merged({ lead: BOARD });
    await p.set('dev', { 'tasks[id=T1].status': 'done' });
    p.commit();
    p.git('branch other');
    const saved = p.ok('get');
    await p.unset('qa', ['tasks[id=T1]'], { all: true });
    return { p, saved };
  };

  test('removes an item for everyone, and no rewrite or stale save brings it back', async () => {
    const { p, saved } = await removed();
    await p.save('lead', `${BOARD}more: 1\n`);
    await p.save('qa', 'mine: 1\n');
    await p.save('late', `${saved}note: hi\n`);
    expect([await ids(p), await conflictsOf(p)]).toEqual([['T2'], []]);
    expect(p.ok('log tasks[id=T1] --agent qa')).toContain('for all agents');
  });

  test('loses no later edit, and the id can be used again', async () => {
    const { p } = await removed();
    p.ok(['append', '--agent', 'lead', 'tasks', '--yaml', '{id: T1, title: One}']);
    expect([await p.get('tasks[id=T1]'), await conflictsOf(p)]).toEqual([{ id: 'T1', title: 'One' }, []]);
  });

  test('loses no edit that was made on another branch', async () => {
    const p = await merged({ lead: BOARD });
    await p.call('init', [], { branches: true });
    p.commit();
    p.git('checkout -qb other');
    await p.set('dev', { 'tasks[id=T1].status': 'blocked' });
    p.commit();
    p.git('checkout -q main');
    await p.unset('qa', ['tasks[id=T1]', 'tasks[id=T2]'], { all: true });
    p.commit();
    p.git('merge -q other');
    expect(await p.get('tasks')).toEqual([{ id: 'T1', status: 'blocked' }]);
  });

  test('a new value in a removed map or list brings no old one back; undo does', async () => {
    const p = await merged({ a: 'm: {x: 1, y: 2}\nl: [1]\n' });
    await p.set('b', { own: 1 });
    await p.unset('b', ['m', 'l'], { all: true });
    await p.set('a', { 'm.x': 5 });
    await p.append('a', 'l', 2);
    expect([await p.get(), await conflictsOf(p)]).toEqual([{ m: { x: 5 }, l: [2], own: 1 }, []]);
    await p.call('undo', 'b');
    expect(await p.get('m')).toEqual({ x: 5, y: 2 });
  });
});

describe('the past', () => {
  test('get --at, and log between two times', async () => {
    const p = project();
    for (const [agent, ci, day] of [
      ['a', 'red', 1],
      ['b', 'green', 2],
      ['a', 'amber', 3],
    ])
      await p.save(agent, `ci: ${ci}\n`, `2026-09-0${day}T12:00:00Z`);
    const at = (time) => p.run(`get ci --at ${time}`).stdout.trim();
    expect(['2026-08-01', '2026-09-02T11:59Z', '2026-09-02T12:00:00Z', '1s'].map(at)).toEqual([
      '',
      'red',
      'green',
      'amber',
    ]);
    expect(p.json('log --since 2026-09-02T00:00Z --until 2026-09-02T23:00Z')).toMatchObject([
      { to: 'green' },
    ]);
  });

  test('a run with no memory is called out, and its undo gives the fields their old standing', async () => {
    const text = `# mine\nci: red\nruns: 291\nseen: [${Array.from({ length: 246 }, (_, i) => `k${i}`)}]\n`;
    const p = await merged({ a: text, b: 'ci: green\n' });
    p.edit('a', 'ci: amber\nruns: 1\nseen: []\n');
    const [, undo] = /lost 246 values and took runs from 291 to 1.*: hermes-state (.*)/.exec(
      p.run('merge').stderr,
    );
    expect([p.json(`${undo} --dry-run`).changes.length, await p.get('runs')]).toEqual([3, 1]);
    p.ok(undo);
    expect([p.read(stateFile('a')), await p.get('ci'), (await p.merge()).losses]).toEqual([
      text,
      'green',
      [],
    ]);
  });

  test.each([
    ['a.yml', 'x: 1\n', 'x: [\n'],
    ['a.json', '{"x": 1}', '{"x": 2}'],
    ['a.md', 'X: 1\n', 'Nothing.\n'],
    ['a.yml', 'x: 1\n', undefined],
  ])('undo puts %s back, with no text at hand', async (name, good, bad) => {
    const file = `.hermes/state/${name}`;
    const p = project({
      [file]: good,
      '.hermes/state/b.yml': 'y: 1\n',
      'hermes.config.yaml': 'shared_state: {source: ".hermes/state/*.{yml,json,md}"}',
    });
    await p.merge();
    p.remove('.hermes/run');
    if (bad) p.write(file, bad);
    else p.remove(file);
    await p.call('undo', 'a');
    expect([await p.get(), (await p.merge()).changes]).toEqual([{ x: 1, y: 1 }, []]);
  });
});

test("a first write under a name that is one typo from an agent's says so", async () => {
  const p = await merged({ reviewer: 'x: 1\n', 'worker-1': 'y: 1\n' });
  const warned = (agent) => p.run(`set --agent ${agent} z=1`).stderr.includes('one typo from');
  expect(['reveiwer', 'reveiwer', 'worker-2'].map(warned)).toEqual([true, false, false]);
});

test('MCP has if, removal for all, and the log', async () => {
  const { call } = await connect(await merged({ lead: BOARD }));
  const take = (agent) =>
    call('state_set', { agent, fields: { 'tasks[id=T1].owner': agent }, if: { 'tasks[id=T1].owner': null } });
  expect([(await take('a')).error, (await take('b')).error]).toEqual([
    undefined,
    expect.stringContaining('is a '),
  ]);
  await call('state_edit', { agent: 'b', action: 'unset_all', path: 'tasks[id=T1]' });
  expect((await call('state_log', { since: '1h' })).value[0]).toMatchObject({
    agent: 'b',
    action: 'removed',
    path: 'tasks[id=T1]',
  });
});

test("under per_agent, --if means the writer's own entry, and log takes the path that get shows", async () => {
  const p = await merged(
    { a: 'x: 1\n', b: 'run: {status: busy}\n' },
    'shared_state: {fields: {run: per_agent}}',
  );
  const start = (condition) => p.run(`set --agent a --if ${condition} run.status=running`).code;
  const conditions = ['status=null', 'status=null', 'status=running', 'a.status=null', 'b.status=busy'];
  expect(conditions.map((one) => start(`run.${one}`))).toEqual([0, 1, 0, 1, 0]);
  const writers = (path) => [...new Set(p.json(`log ${path}`).map(({ agent }) => agent))];
  expect(['run.b.status', 'run.a', 'run.status'].map(writers)).toEqual([['b'], ['a'], ['b', 'a']]);
});

test('--if takes no task whose id was mistyped, and can add one that is new', async () => {
  const p = await merged({ lead: BOARD });
  const { code, stderr } = p.run('set --agent a --if tasks[id=t1].owner=null tasks[id=t1].owner=a');
  expect([code, stderr, (await p.get('tasks')).length]).toEqual([
    1,
    expect.stringContaining('no tasks[id=t1]'),
    2,
  ]);
  const adding = (agent) => p.run(`set --agent ${agent} --if tasks[id=T3]=null tasks[id=T3].owner=${agent}`);
  expect([adding('a').code, adding('b').code, await p.get('tasks[id=T3].owner')]).toEqual([0, 1, 'a']);
});

test("bringing back one agent's lost item leaves another's a conflict, and a ruling against it names it", async () => {
  const p = agents({ a: '{}', b: '{}', c: '{}' });
  await p.append('c', 'reviewed', 'pr-1');
  await p.append('a', 'reviewed', 'pr-2');
  await p.save('b', 'reviewed: [pr-3]\n');
  await p.append('a', 'reviewed', 'pr-4');
  await p.append('c', 'reviewed', 'pr-5');
  const keep = () => p.call('resolve', { path: 'reviewed', keep: 'c' });
  await keep();
  expect(await p.get('reviewed')).toContain('pr-1');
  expect(await p.conflicts()).toMatchObject([{ losers: [{ agent: 'a', value: ['pr-2'] }] }]);
  expect((await keep()).overruled.join()).toContain("over a's [pr-2]");
});
