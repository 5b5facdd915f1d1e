import { expect, test } from 'vitest';
import { agents, CLI, project, scratch } from '../support/project.js';

const once = (agent, script, ...flags) => [
  'once',
  'pr-47',
  '--agent',
  agent,
  ...flags,
  '--',
  'sh',
  '-c',
  script,
];

test('47 agents racing to comment on one PR produce one comment', async () => {
  const p = project();
  const runs = Array.from(
    { length: 47 },
    (_, i) => p.start(once(`a${i}`, 'sleep 0.3; echo comment >> comments', '--timeout', '2m')).done,
  );
  expect(new Set((await Promise.all(runs)).map(({ code }) => code))).toEqual(new Set([0]));
  expect(p.read('comments')).toBe('comment\n');
});

test('case 21: five worktrees share claims, leases and named locks', async () => {
  const p = project({ 'sub/hermes.config.yaml': '' });
  p.commit();
  const trees = [0, 1, 2, 3, 4].map((i) => {
    const folder = `${scratch()}/tree`;
    p.git(['worktree', 'add', '-q', '-b', `b${i}`, folder]);
    return project({}, `${folder}/sub`);
  });
  await Promise.all(trees.map((tree, i) => tree.start(once(`a${i}`, `echo run >> ${p.path('runs')}`)).done));
  expect(p.read('runs')).toBe('run\n');
  trees[0].ok('lease acquire docs --agent a');
  expect(p.run('lease acquire docs/a.md --agent b --no-wait', { cwd: 'sub' }).code).toBe(75);
  const holder = trees[1].start(['lock', '--name', 'deploy', '--', 'sh', '-c', 'echo held; read _']);
  await expect.poll(() => holder.stdout).toContain('held');
  expect(trees[2].run('lock --name deploy --timeout 0 -- true').code).toBe(75);
  expect(p.git('status --porcelain')).toBe('?? runs\n?? sub/.hermes/\n');
});

test('a command that fails runs again, unless --no-retry', () => {
  const p = project();
  expect(p.run(once('a', 'exit 9')).code).toBe(9);
  expect(p.run(once('b', 'echo ran', '--no-retry'))).toMatchObject({ code: 1, stdout: '' });
  expect(p.run('once pr-47 --agent b -- no-such-program').code).toBe(127);
  expect([p.ok(once('b', 'echo ran')), p.ok(once('c', 'echo ran'))]).toEqual(['ran\n', '']);
});

test.each([
  ['the command', (run) => process.kill(Number(run.stdout), 'SIGKILL')],
  ['its runner', (run) => run.kill('SIGKILL')],
  ['its runner, politely,', (run) => run.kill('SIGTERM')],
])('if %s is killed, the outcome is unknown until someone settles it', async (_, kill) => {
  const p = project();
  const run = p.start(once('a', 'trap "exit 1" TERM; echo $$; sleep 60 >/dev/null 2>&1 & wait'));
  await expect.poll(() => run.stdout).toContain('\n');
  expect([
    p.run(once('b', 'true', '--timeout', '100ms')).code,
    p.run('claim take pr-47 --agent b').code,
  ]).toEqual([75, 1]);
  kill(run);
  await run.exited;
  expect(p.run(once('b', 'echo ran'))).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('unknown'),
  });
  expect(p.json('claim list')).toMatchObject([{ key: 'pr-47', status: 'unknown', agent: 'a' }]);
  p.ok('claim fail pr-47');
  expect(p.ok(once('b', 'echo ran'))).toBe('ran\n');
});

test.each([
  ['idempotency_keys: [pr-47]', ''],
  ['job: {idempotency_keys: [{key: pr-47, status: done}]}', ''],
  ['idempotency_keys: {pr-47: done}', ''],
  ['idempotency_keys: {pr-47: 2026-12-01}', ''],
  ['idempotency_keys: [{key: pr-47, status: ✅ Completed}]', ''],
  ['idempotency_keys: [{key: pr-47, status: not done}]', 'ran\n'],
  ['idempotency_keys: [{key: pr-47, status: failed}, pr-4]', 'ran\n'],
])('with %s in a state file', (text, output) =>
  expect(agents({ z: text }).ok(once('a', 'echo ran'))).toBe(output),
);

test('a state file that cannot be read might hold the key, so nothing runs', () => {
  expect(agents({ z: 'idempotency_keys: [pr-47' }).run(once('a', 'echo ran'))).toMatchObject({
    code: 2,
    stdout: '',
  });
});

test.each([
  ['{"format":1,"key"', 'damaged claim record'],
  ['{"format":7}', 'claim format 7'],
])('the record %s never counts as free', (text, message) => {
  const p = project();
  p.ok('claim take pr-47 --agent a');
  const [file] = Object.keys(p.tree('.hermes/claims'));
  p.write(file, text);
  for (const line of [once('b', 'echo ran'), 'claim done pr-47', 'claim list']) {
    expect(p.run(line)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  }
  expect(p.read(file)).toBe(text);
  p.ok('claim take other-key --agent a');
});

test("the library's once gives the result, and rethrows a failure", async () => {
  const state = project().open();
  await expect(state.once('k', { agent: 'a' }, () => Promise.reject(new Error('no')))).rejects.toThrow('no');
  expect(await state.once('k', { agent: 'a' }, () => 7)).toMatchObject({ ran: true, value: 7 });
  expect(await state.once('k', { agent: 'b' }, () => 8)).toMatchObject({ ran: false, claim: { agent: 'a' } });
});

test('a live run cannot be failed from outside, and a kill that a wrapper reports is still a kill', () => {
  const p = project();
  expect(p.run(['once', 'k', '--agent', 'a', '--', ...CLI, 'claim', 'fail', 'k']).stderr).toContain(
    'is claimed by a',
  );
  p.run(['once', 'pr-47', '--agent', 'a', '--', ...CLI, 'lock', 'f', '--', 'sh', '-c', 'kill -9 $$']);
  expect(p.run(once('b', 'echo ran'))).toMatchObject({ code: 1, stdout: '' });
});

test('the library refuses to end a claim with a status that there is not', async () => {
  const state = project().open();
  await state.takeClaim('k', { agent: 'a' });
  await expect(state.endClaim('k', 'fail', { agent: 'a' })).rejects.toMatchObject({ kind: 'input' });
  expect(await state.claims()).toMatchObject([{ key: 'k', status: 'running' }]);
});
