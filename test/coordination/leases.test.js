import { symlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { lacks } from '../support/programs.js';
import { CLI, KILLED_AT_START, project, stateFile } from '../support/project.js';

test('case 19: a path is one path, however it is spelled', () => {
  const p = project({ 'docs/a.md': 'x', 'hermes.config.yaml': 'path_leasing: {conflict_strategy: fail}' });
  symlinkSync('docs', p.path('link'));
  symlinkSync('docs/later.md', p.path('dangling'));
  expect(p.json('lease acquire docs/ --agent a')).toEqual({
    path: 'docs',
    agent: 'a',
    token: expect.any(Number),
    expires_at: expect.any(String),
  });
  for (const path of [
    'docs',
    './docs/a.md',
    'link/new/b.md',
    'dangling',
    'docs2/../docs',
    p.path('docs'),
    '.',
  ]) {
    expect(p.run(['lease', 'acquire', path, '--agent', 'b']), path).toMatchObject({
      code: 75,
      stderr: expect.stringContaining('leased by a'),
    });
  }
  expect(p.run('lease acquire a.md --agent a', { cwd: 'docs' }).code).toBe(75);
  p.ok('lease acquire docs2 --agent b');
});

test('case 17: a holder whose lease lapsed cannot write, even once its successor has gone', () => {
  const p = project({ 'f.txt': 'old' });
  const stale = p.ok('lease acquire f.txt --agent a --ttl 200ms').trim();
  const token = p.ok('lease acquire f.txt --agent b').trim();
  for (const flags of ['--force', '--force --agent a', `--token ${stale}`])
    expect(p.run(`write f.txt ${flags}`, { input: 'a' }).code).toBe(75);
  p.ok(`write f.txt --token ${token}`, { input: 'b' });
  p.ok(`lease release f.txt --token ${token}`);
  for (const line of ['write f.txt', 'lease renew f.txt', 'lease release f.txt'])
    expect(p.run(`${line} --token ${stale}`, { input: 'a' }).code).toBe(75);
  expect(p.read('f.txt')).toBe('b');
});

test.skipIf(lacks('strace'))(
  'a holder paused between its token check and its rename cannot overwrite its successor',
  async () => {
    const p = project({ 'f.txt': 'old' });
    const token = p.ok('lease acquire f.txt --agent a --ttl 1h').trim();
    const under = ['strace', '-f', '-y', '-e', 'trace=fsync', '-e', 'inject=fsync:signal=STOP:when=1'];
    const paused = p.start(`write f.txt --token ${token}`, {
      under,
      input: 'stale',
      env: { UV_THREADPOOL_SIZE: '1', UV_USE_IO_URING: '0' },
    });
    await expect.poll(() => paused.stderr).toMatch(/fsync\(\d+<.*f\.txt\.\d+>[\s\S]*stopped by SIGSTOP/);
    p.ok('lease release f.txt --force');
    p.ok('lease acquire f.txt --agent b --no-wait');
    p.write('f.txt', 'successor');
    const waking = setInterval(() => paused.signalGroup('SIGCONT'), 50);
    const { code } = await paused.done;
    clearInterval(waking);
    expect([code, p.read('f.txt')]).toEqual([75, 'successor']);
  },
);

test('case 18: a two-hour lease renewed with no flag lasts two more hours', () => {
  const p = project();
  const { token } = p.json('lease acquire f --agent a --ttl 2h');
  const before = Date.now();
  expect(Date.parse(p.json(`lease renew f --token ${token}`).expires_at)).toBeGreaterThanOrEqual(
    before + 7_200_000,
  );
});

test('field writes respect leases', () => {
  const p = project({ [stateFile('a')]: 'n: 1\n' });
  const token = p.ok('lease acquire .hermes/state --agent migrator').trim();
  for (const line of ['set n=2', 'incr n', 'unset n', 'append l x'])
    expect(p.run(`${line} --agent a --timeout 100ms`).code).toBe(75);
  p.ok(`set n=3 --agent a --token ${token}`);
  p.ok('set m=1 --agent migrator');
  expect(p.json('get')).toEqual({ n: 3, m: 1 });
});

test('lease run renews, hands down its token, and releases', async () => {
  const p = project({ 'docs/a.md': 'old' });
  const script = 'echo started; read _; echo "new" | "$@" write docs/a.md; exit 3';
  const run = p.start([
    'lease',
    'run',
    'docs',
    '--agent',
    'a',
    '--ttl',
    '2s',
    '--',
    'sh',
    '-c',
    script,
    '-',
    ...CLI,
  ]);
  await expect.poll(() => run.stdout).toContain('started');
  expect(p.run('lease acquire docs --agent b --timeout 3s').code).toBe(75);
  run.stdin.end('\n');
  expect([(await run.done).code, p.read('docs/a.md'), p.json('lease list')]).toEqual([3, 'new\n', []]);
});

test.each([
  [
    'the lease is lost',
    (p) => p.ok('lease release docs --force'),
    { code: 75, stderr: expect.stringContaining('was lost') },
  ],
  ['it is killed itself', (_, run) => run.kill('SIGKILL'), { signal: 'SIGKILL' }],
])('lease run stops a command, and all that it started, when %s', async (_, cause, result) => {
  const p = project();
  const script = 'trap "" TERM; (while :; do echo x >> beats; sleep 0.05; done) & wait';
  const run = p.start(['lease', 'run', 'docs', '--agent', 'a', '--ttl', '3s', '--', 'sh', '-c', script]);
  await expect.poll(() => p.exists('beats')).toBe(true);
  cause(p, run);
  expect(await run.done).toMatchObject(result);
  const beats = p.read('beats');
  await sleep(200);
  expect(p.read('beats')).toBe(beats);
});

test('lease run stops a command that it had only just started when it was killed', async () => {
  const p = project();
  const run = p.start(['lease', 'run', 'docs', '--agent', 'a', '--', 'sh', '-c', 'sleep 20; touch late'], {
    env: KILLED_AT_START,
  });
  expect([(await run.done).signal, p.exists('late')]).toEqual(['SIGKILL', false]);
});

test.each([
  ['damaged', '{"format":1,"leases":[{}]', 'damaged lease record'],
  ['empty', '', 'damaged lease record'],
  ['of a newer format', '{"format":2}', 'lease format 2'],
])('a lease table that is %s never counts as free', (_, text, message) => {
  const p = project({ f: 'old' });
  const { token } = p.json('lease acquire f --agent a');
  p.write('.hermes/leases/leases.json', text);
  for (const line of ['lease acquire f --agent b', 'write f --force', 'set --agent b x=1']) {
    expect(p.run(line, { input: 'new' })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  }
  expect([p.read('f'), p.read('.hermes/leases/leases.json')]).toEqual(['old', text]);
  p.remove('.hermes/leases/leases.json');
  expect(p.json('lease acquire f --agent b').token).toBeGreaterThan(token);
});

test('nested runs hand down both tokens', () => {
  const p = project({ 'a/f': 'old' });
  p.ok(
    ['lease', 'run', 'a', '--agent', 'x', '--', ...CLI, 'lease', 'run', 'b', '--', ...CLI, 'write', 'a/f'],
    { input: 'new' },
  );
  expect(p.read('a/f')).toBe('new');
});
