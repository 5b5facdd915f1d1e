import { appendFileSync, chmodSync, lstatSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { agents, project, STATE, stateFile } from '../support/project.js';

const A = stateFile('a');

test('case 8: a set leaves every other byte, and the mode', () => {
  const text =
    "\uFEFF# mine\r\nphase: 22.10  # keep\r\nsha: 61e9540\r\nzip: 01234\r\nid: 12345678901234567890\r\nq: 'x'\r\nn: 1\r\n";
  const p = agents({ a: text });
  chmodSync(p.path(A), 0o640);
  p.ok('set --agent a n=2');
  expect([p.read(A), p.mode(A)]).toEqual([text.replace('n: 1', 'n: 2'), 0o640]);
  expect(p.read(STATE)).toMatch(
    /phase: 22\.10 .*\n.*sha: 61e9540 .*\n.*zip: 01234 .*\n.*id: 12345678901234567890 /,
  );
  expect(p.ok('get --json')).toMatch(
    /22\.10,\s+"sha": "61e9540",\s+"zip": "01234",\s+"id": 12345678901234567890,/,
  );
});

test('only the unmistakable is typed', () => {
  const p = project();
  p.ok(['set', 'a=true', 'b=null', 'c=-1.50', 'd=007', 'e=1e3', 'f=no', 'g=', 'h=True', 'i=[1]', 'j=a=b'], {
    env: { HERMES_STATE_AGENT: 'a' },
  });
  p.ok(['set', '--agent', 'a', '--yaml', 'k=[1, {x: "2"}]']);
  expect(p.json('get')).toEqual({
    a: true,
    b: null,
    c: -1.5,
    d: '007',
    e: '1e3',
    f: 'no',
    g: '',
    h: 'True',
    i: '[1]',
    j: 'a=b',
    k: [1, { x: '2' }],
  });
  expect(p.ok('get c')).toBe('-1.50\n');
});

test("unset, and under a rule append and incr, work on the agent's own value", () => {
  const p = agents({ b: 'n: 10\nl: [b]\nx: b\n', a: 'x: a\n' }, 'shared_state: {fields: {n: sum, l: union}}');
  expect([p.ok('incr --agent a n'), p.ok('incr --agent a n -0.25'), p.ok('get n')]).toEqual([
    '1\n',
    '0.75\n',
    '10.75\n',
  ]);
  for (const item of ['one', '2']) p.ok(`append --agent a l ${item}`);
  expect(p.run('unset --agent a x').stderr).toContain("x is back to b's older b");
  expect([p.run('unset --agent a x').code, p.json('get --agent a')]).toEqual([1, { n: 0.75, l: ['one', 2] }]);
});

test('a patch is laid over the fields, item by item', () => {
  const p = agents({ a: 'm: {x: 1}\nt:\n  - id: 1\n    s: open # why\n' });
  p.ok('set --agent a --patch - z=1', { input: '{"m": {"y": 2}, "t": [{"id": 1, "s": "done"}, {"id": 2}]}' });
  expect(p.read(A)).toBe('m: {x: 1, y: 2}\nt:\n  - id: 1\n    s: done # why\n  - id: 2\nz: 1\n');
});

test.each([
  ['set --agent a ok=1 text.x=1', 'not a map'],
  ['set --agent a ok=1 oops', 'has no value'],
  ['set --agent a l[0]=1', 'not a field path'],
  ['set --agent a base.x=2', 'was not changed'],
  ['set --agent a', 'nothing to set'],
  ['set --agent a --patch nowhere.yml', 'cannot read'],
  ['set x=1', 'no agent is named'],
  ['set --agent ../a x=1', 'not a safe agent name'],
  ['set --agent .. x=1', 'not a safe agent name'],
  ['incr --agent a text', 'not a number'],
  ['incr --agent a n two', 'decimal number'],
  ['append --agent a text x', 'not a list'],
])('%s changes nothing', (line, message) => {
  const p = agents({ a: 'text: hello\nl: [1]\nbase: &b {x: 1}\ncopy: *b\n' });
  const before = p.read(A);
  expect(p.run(line)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect([p.read(A), p.exists('.hermes/history')]).toEqual([before, false]);
});

test('--if-version refuses a stale write', () => {
  const p = agents({ a: '\uFEFFn: 1\r\n' });
  const { version } = p.json(`read ${A}`);
  const next = p.json(`incr --agent a n --if-version ${version}`).version;
  expect(p.run(`set --agent a n=9 --if-version ${version}`)).toMatchObject({
    code: 75,
    stderr: expect.stringContaining('read it again'),
  });
  expect([p.json(`read ${A}`).version, p.ok('get n')]).toEqual([next, '2\n']);
});

test("the write stands when another agent's file stops the merge", () => {
  const p = agents({ b: 'x: 1\n' });
  p.ok('merge');
  p.remove('.hermes/history');
  p.edit('b', 'x: [\n');
  expect(p.run('set --agent a y=1')).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('the write stands'),
  });
  expect(p.ok('get y --agent a')).toBe('1\n');
});

test('an alias, a .yaml file and a symlink are written where they are', () => {
  const p = project({
    'hermes.config.yaml': 'agent_a: {state_file: jobs/agent-a.yml}',
    '.hermes/state/b.yaml': 'y: 0\n',
    'real.yml': 'z: 0\n',
  });
  symlinkSync('../../real.yml', p.path(stateFile('c')));
  for (const line of ['agent_a x=1', 'b y=1', 'c z=1']) p.ok(`set --agent ${line}`);
  expect(['jobs/agent-a.yml', '.hermes/state/b.yaml', 'real.yml'].map(p.read)).toEqual([
    'x: 1\n',
    'y: 1\n',
    'z: 1\n',
  ]);
  expect([p.json('merge').agents, lstatSync(p.path(stateFile('c'))).isSymbolicLink()]).toEqual([
    ['agent-a', 'b', 'c'],
    true,
  ]);
});

test('updates from many processes lose none', async () => {
  const p = agents({ a: 'phase: 22.10 # keep\nid: 12345678901234567890\nlog: []\n' });
  const code =
    "for (let i = 0; i < 40; i++) await state.update('a', async (s) => { s.n = (s.n ?? 0) + 1; s.log.push(s.n) }, { merge: i % 10 === 0 })";
  for (const run of await Promise.all([1, 2, 3, 4].map(() => p.script(code).done)))
    expect(run).toMatchObject({ code: 0, stderr: '' });
  expect(p.json('get')).toMatchObject({ n: 160, log: Array.from({ length: 160 }, (_, i) => i + 1) });
  expect(p.read(A)).toMatch(/^phase: 22\.10 # keep\nid: 12345678901234567890\n/);
  expect(p.json('log n')).toHaveLength(160);
});

test('an update that throws changes nothing, and one that is overtaken runs again', async () => {
  const p = agents({ a: 'n: 1\n' });
  const state = p.open();
  await expect(state.update('a', () => ({ n: Number.NaN }))).rejects.toThrow('cannot be stored');
  await state.update('a', (fields) => {
    if (!fields.direct) appendFileSync(p.path(A), 'direct: true\n');
    fields.n++;
  });
  expect((await state.get()).value).toEqual({ n: 2, direct: true });
});

test('an update may be an expression, may return a new state, and keeps the digits of what it moves', async () => {
  const p = agents({ a: 'keep: 1\nrun: {s: idle}\ntodo: [{v: 1.10}, {v: 2.20}]\ndone: []\n' });
  const state = p.open();
  const changes = [
    (s) => Object.assign(s.run, { s: 'idle' }),
    (s) => s.done.push(s.todo.shift()),
    (s) => s.todo.shift(),
    (s) => ({ ...s, added: true }),
  ];
  for (const change of changes) await state.update('a', change);
  expect(p.read(A)).toBe('keep: 1\nrun: {s: idle}\ntodo: []\ndone:\n  - v: 1.10\nadded: true\n');
  await expect(state.update('a', () => state.incr('a', 'keep'))).rejects.toThrow('inside its own update');
});
