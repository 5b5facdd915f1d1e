import { symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { connect } from '../support/mcp.js';
import { agents, project, STATE, stateFile } from '../support/project.js';

test("two agents' whole routine", async () => {
  const p = project({
    'hermes.config.yaml': 'rate_limits: {api: {rate: 0.001, capacity: 1}}',
    'docs/plan.md': 'one',
  });
  const { call } = await connect(p);
  expect((await call('state_get')).value).toEqual({});

  const claims = await Promise.all(
    ['a', 'b'].map((agent) => call('claim', { agent, action: 'take', key: 'pr-47' })),
  );
  const [first, second] = claims[0].error ? ['b', 'a'] : ['a', 'b'];
  expect(claims.find(({ error }) => error).error).toMatch(/is claimed by .*\nNext: /);

  const { value: lease } = await call('lease', { agent: first, action: 'acquire', path: 'docs' });
  const { value: read } = await call('file_read', { path: 'docs/plan.md' });
  const rewrite = (version) =>
    call('file_write', { agent: second, path: 'docs/plan.md', content: 'three', if_version: version });
  expect((await rewrite(read.version)).error).toContain(`leased by ${first}`);
  await call('rate', { action: 'take', bucket: 'api' });
  expect((await call('rate', { action: 'take', bucket: 'api', wait: false })).error).toContain('no tokens');
  await call('file_write', { agent: first, path: 'docs/plan.md', content: 'two', token: lease.token });
  expect((await call('coordination_list', { what: 'leases' })).value).toMatchObject([
    { path: 'docs', agent: first },
  ]);
  for (const action of ['renew', 'release'])
    expect(
      (await call('lease', { agent: first, action, path: 'docs', token: lease.token })).value.agent,
    ).toBe(first);
  expect((await rewrite(read.version)).error).toContain('read it again');
  await rewrite((await call('file_read', { path: 'docs/plan.md' })).value.version);

  await call('claim', { agent: first, action: 'done', key: 'pr-47' });
  await call('state_set', { agent: first, fields: { ci: 'red', 'tasks[id=1].status': 'done' } });
  await call('state_set', { agent: second, fields: { ci: 'green', zip: '01234' } });
  await call('state_edit', {
    agent: first,
    action: 'append',
    path: 'lessons_learned',
    value: { lesson: 'page' },
  });
  expect((await call('state_edit', { agent: first, action: 'incr', path: 'n' })).value.value).toBe(1);
  expect((await call('state_conflicts')).value).toMatchObject([
    { path: 'ci', winner: { agent: second }, losers: [{ value: 'red' }] },
  ]);
  expect((await call('state_get', { path: 'ci', only: first })).value).toBe('red');
  await call('state_edit', { agent: first, action: 'unset', path: 'ci' });

  const merged = {
    ci: 'green',
    zip: '01234',
    n: 1,
    tasks: [{ id: 1, status: 'done' }],
    lessons_learned: [{ lesson: 'page' }],
  };
  expect([(await call('state_get')).value, p.json('get'), p.read('docs/plan.md')]).toEqual([
    merged,
    merged,
    'three',
  ]);
  expect([p.run('merge --check --fail-on-conflict').code, p.ok('once pr-47 --agent c -- echo ran')]).toEqual([
    0,
    '',
  ]);
});

test('the tools that say they only read, do', async () => {
  const p = agents({ a: 'x: 1\n' });
  const { client, call } = await connect(p);
  const readers = (await client.listTools()).tools
    .filter(({ annotations }) => annotations.readOnlyHint)
    .map(({ name }) => name);
  expect(readers).toEqual([
    'state_brief',
    'state_get',
    'state_log',
    'state_conflicts',
    'coordination_list',
    'file_read',
  ]);
  const before = p.tree();
  for (const [name, args] of [['state_get'], ['state_conflicts'], ['coordination_list', { what: 'claims' }]])
    await call(name, args);
  expect(p.tree()).toEqual(before);
});

test('each call names its agent, unless the server has one', async () => {
  const p = project();
  expect((await (await connect(p)).call('state_set', { fields: { x: 1 } })).error).toContain('agent');
  const { call } = await connect(p, '--agent', 'a');
  expect((await call('state_set', { agent: 'b', fields: { x: 1 } })).error).toContain('only as a');
  await call('state_set', { fields: { x: 1 } });
  expect([p.read(stateFile('a')), p.exists(stateFile('b'))]).toEqual(['x: 1\n', false]);
});

test('it touches nothing outside the root, symlinks included', async () => {
  const outside = project({ 'secret.yml': 'secret: hunter2\n' });
  const p = agents({ a: 'x: 1\n' });
  p.write('inside.txt', 'x');
  p.commit();
  for (const [target, link] of [
    ['', 'out'],
    ['secret.yml', stateFile('linked')],
    ['new', 'dangling'],
    ['secret.yml', 'inside.txt.lock'],
  ]) {
    symlinkSync(outside.path(target), p.path(link));
  }
  const { call } = await connect(p);
  const paths = [
    outside.path('secret.yml'),
    `../${outside.root.split('/').at(-1)}/new`,
    'out/secret.yml',
    'out/../x',
    'dangling',
  ];
  const calls = [
    ...[...paths, '.git/config', 'hermes.config.yaml', 'inside.txt'].flatMap((path) => [
      ['file_read', { path }],
      ['file_write', { agent: 'a', path, content: '' }],
    ]),
    ...paths.map((path) => ['lease', { agent: 'a', action: 'acquire', path }]),
    ...['linked', '../../x'].map((agent) => ['state_set', { agent, fields: { x: 1 } }]),
    ['state_get', { only: 'linked' }],
    ['file_write', { agent: 'a', path: STATE, content: '' }],
  ];
  for (const [name, args] of calls)
    expect((await call(name, args)).error, JSON.stringify([name, args])).toMatch(
      /^(?![\s\S]*hunter2)[\s\S]*Next: /,
    );
  expect(JSON.stringify(await call('state_get'))).not.toContain('hunter2');
  expect(outside.tree()).toEqual({ 'secret.yml': 'secret: hunter2\n' });
});

test('large answers are bounded, and say how to narrow them', async () => {
  const wide = (value) =>
    `m:\n${Array.from({ length: 3000 }, (_, i) => `  key${i}: ${value}\n`).join('')}text: ${'t'.repeat(50_000)}\n`;
  const p = agents({ a: wide('one'), b: wide('two') });
  p.write('long.txt', 'x'.repeat(30_000));
  const { call } = await connect(p);
  for (const [name, args] of [
    ['state_get'],
    ['state_get', { path: 'm' }],
    ['state_get', { path: 'text' }],
    ['state_conflicts'],
    ['file_read', { path: 'long.txt' }],
  ]) {
    const { size, notes } = await call(name, args);
    expect([size < 21_000, notes[0]]).toEqual([true, expect.stringContaining('Call again with')]);
  }
  expect((await call('state_get', { path: 'm', offset: 2999 })).value).toEqual([
    { path: 'm.key2999', preview: 'two' },
  ]);
});

test('case 0: a model that sends back all that it read rolls nobody back, and is told', async () => {
  const { call } = await connect(project());
  const inspect = (hour) => call('state_set', { agent: 'a', fields: { last: `2026-09-10T${hour}:00:00Z` } });
  await inspect(13);
  const { value: stale } = await call('state_get');
  await inspect(14);
  expect((await call('state_set', { agent: 'b', fields: { ...stale, docs: 1 } })).notes[0]).toContain(
    'and not written: last',
  );
  expect((await call('state_get')).value).toEqual({ last: '2026-09-10T14:00:00Z', docs: 1 });
  await call('state_set', { agent: 'b', fields: stale });
  expect((await call('state_get', { path: 'last' })).value).toBe(stale.last);
});

test('state_conflicts takes a path, not the start of one', async () => {
  const { call } = await connect(agents({ a: 'ci: red\ncity: Oslo\n', b: 'ci: green\ncity: Bern\n' }));
  expect((await call('state_conflicts', { path: 'ci' })).value.map(({ path }) => path)).toEqual(['ci']);
  expect((await call('state_conflicts', { path: 'c' })).error).toContain('there is no field c');
});

test('the server follows an edit of the config between two calls', async () => {
  const p = agents({ a: 'n: 1\n', b: 'n: 2\n' }, '');
  const { call } = await connect(p);
  expect((await call('state_get', { path: 'n' })).value).toBe(2);
  p.write('hermes.config.yaml', 'shared_state: {fields: {n: sum}}\n');
  expect((await call('state_get', { path: 'n' })).value).toBe(3);
});

test('a lease does not let a write undo what came between its read and the lease', async () => {
  const p = agents({ a: '{}' });
  p.write('plan.md', 'one\n');
  const { call } = await connect(p);
  await call('file_read', { path: 'plan.md' });
  p.write('plan.md', 'one\ntwo\n');
  const { token } = (await call('lease', { agent: 'a', action: 'acquire', path: 'plan.md' })).value;
  const write = (content) => call('file_write', { agent: 'a', path: 'plan.md', content, token });
  expect((await write('one\nthree\n')).error).toContain('read it again');
  await call('file_read', { path: 'plan.md' });
  for (const content of ['one\ntwo\nthree\n', 'all done\n']) await write(content);
  expect(p.read('plan.md')).toBe('all done\n');
});
