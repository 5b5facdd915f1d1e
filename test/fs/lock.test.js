import { renameSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { lacks } from '../support/programs.js';
import { CHECKOUT, CLI, HURRIED, KILLED_AT_START, project, start } from '../support/project.js';

async function holding(p, ...args) {
  const holder = p.start(['lock', ...args, '--', 'sh', '-c', 'echo $$; read _']);
  await expect.poll(() => holder.stdout).toContain('\n');
  return holder;
}

const isFree = (p, flags = 'f') => p.run(`lock ${flags} --timeout 0 -- true`).code === 0;

describe.skipIf(lacks('python3'))('8 processes x 300 increments, Node and Python mixed', () => {
  async function count(locking) {
    const p = project({ counter: '0' });
    const node = `
      import { readFileSync, renameSync, writeFileSync } from 'node:fs';
      const step = () => {
        writeFileSync('t' + process.pid, String(Number(readFileSync('counter', 'utf8')) + 1));
        renameSync('t' + process.pid, 'counter');
      };
      console.log('ready'); readFileSync(0);
      for (let i = 0; i < 300; i++) ${locking ? "await state.withLock('counter', step)" : 'step()'};`;
    const python = `
import contextlib, os, sys
from file_lock import FileLock
print("ready", flush=True); sys.stdin.read()
for _ in range(300):
    with ${locking ? 'FileLock("counter")' : 'contextlib.nullcontext()'}:
        n = int(open("counter").read())
        with open(f"t{os.getpid()}", "w") as file: file.write(str(n + 1))
        os.replace(f"t{os.getpid()}", "counter")`;
    const env = { PYTHONPATH: `${CHECKOUT}/recipes`, PYTHONDONTWRITEBYTECODE: '1' };
    const workers = [1, 2, 3, 4].flatMap(() => [
      p.script(node),
      start(['python3', '-c', python], { cwd: p.root, env }),
    ]);
    for (const worker of workers) await expect.poll(() => worker.stdout).toContain('ready');
    for (const worker of workers) worker.stdin.end();
    for (const worker of workers) expect(await worker.done).toMatchObject({ code: 0, stderr: '' });
    return Number(p.read('counter'));
  }

  test('lose none', async () => expect(await count(true)).toBe(2400));
  test('lose some with the lock taken out', async () => expect(await count(false)).toBeLessThan(2400));
});

test('case 16: when a holder is killed, its waiters enter, one at a time', async () => {
  const p = project();
  const holder = await holding(p, 'f');
  const waiters = [1, 2, 3].map(() =>
    p.start(['lock', 'f', '--', 'sh', '-c', 'echo in >> log; sleep 0.1; echo out >> log']),
  );
  expect([isFree(p), p.exists('log')]).toEqual([false, false]);
  holder.signalGroup('SIGKILL');
  await Promise.all(waiters.map(({ done }) => done));
  expect(p.read('log')).toBe('in\nout\n'.repeat(3));
});

test('case 16: a paused holder is never robbed, and the wait names it', async () => {
  const p = project();
  const holder = await holding(p, 'f', '--agent', 'slow');
  holder.signalGroup('SIGSTOP');
  // To this waiter, whose clock runs 100 times as fast, the pause lasts over a minute.
  const waiter = p.run('lock f --timeout 70 -- echo entered', { env: HURRIED });
  expect(waiter).toMatchObject({
    code: 75,
    stdout: '',
    stderr: expect.stringContaining(`locked by slow, pid ${holder.pid}`),
  });
});

test('case 21: a real Gemfile.lock is unchanged', () => {
  const p = project({ Gemfile: 'gem "x"\n', 'Gemfile.lock': 'GEM\n' });
  const { ino, mtimeMs } = statSync(p.path('Gemfile.lock'));
  p.ok('lock Gemfile -- true');
  p.ok('write Gemfile --force', { input: 'gem "y"\n' });
  expect([p.read('Gemfile.lock'), statSync(p.path('Gemfile.lock'))]).toMatchObject([
    'GEM\n',
    { ino, mtimeMs },
  ]);
});

test.skipIf(lacks('flock'))('it excludes flock(1), both ways', async () => {
  const p = project();
  expect(p.run('lock f -- flock -n f.lock true').code).toBe(1);
  expect(p.run('lock f --timeout 0 -- true', { under: ['flock', 'f.lock'] }).code).toBe(75);
});

test('readers share, and exclude a writer', async () => {
  const p = project({ f: 'text' });
  await holding(p, 'f', '--shared');
  expect([
    isFree(p, 'f --shared'),
    isFree(p),
    p.ok('read f'),
    p.run('write f --force --timeout 0', { input: '' }).code,
  ]).toEqual([true, false, 'text', 75]);
});

test('a waiter does not enter on a lock file that was replaced', async () => {
  const p = project();
  const first = await holding(p, 'f');
  const waiter = p.start('lock f -- echo entered');
  await holding(p, 'g');
  renameSync(p.path('g.lock'), p.path('f.lock'));
  first.stdin.end('\n');
  await first.done;
  expect([isFree(p), waiter.stdout]).toEqual([false, '']);
});

test.each([
  ['later', {}],
  ['as it starts', KILLED_AT_START],
])('the lock lasts as long as the command, even if we are killed %s', async (_, env) => {
  const p = project();
  const script = 'sleep 90 & echo held; until [ -e stop ]; do sleep 0.05; done';
  const holder = p.start(['lock', 'f', '--', 'sh', '-c', script], { env });
  await expect.poll(() => holder.stdout).toContain('held');
  holder.kill('SIGKILL');
  await holder.exited;
  await sleep(500);
  expect(isFree(p)).toBe(false);
  p.write('stop', '');
  await expect.poll(() => isFree(p)).toBe(true);
});

test('and no longer, whatever the command left running', () => {
  const p = project();
  expect(p.run(['lock', 'f', '--', 'sh', '-c', 'sleep 5 >/dev/null 2>&1 & exit 7']).code).toBe(7);
  expect(isFree(p)).toBe(true);
});

test('the command gets our signals, and no shell', async () => {
  const p = project();
  expect(p.ok(['lock', 'f', '--', 'echo', '$HOME', '--json', '--'])).toBe('$HOME --json --\n');
  const holder = await holding(p, 'f');
  holder.kill('SIGTERM');
  expect((await holder.done).code).toBe(143);
});

test('our commands re-enter a lock, and still exclude one another in it', async () => {
  const p = project();
  const parallel = 'for i in 1 2 3 4 5 6; do "$@" incr --agent a n --timeout 20 & done; wait';
  p.ok(['lock', '.hermes/state/a.yml', '--', 'sh', '-c', parallel, '-', ...CLI]);
  const state = p.open({ timeout: 1 });
  await state.withLock('.hermes/state/a.yml', () =>
    Promise.all([state.incr('a', 'n'), state.incr('a', 'n')]),
  );
  expect(p.ok('get n')).toBe('8\n');
  expect(p.run(['lock', 'f', '--shared', '--', ...CLI, 'write', 'f'], { input: '' }).stderr).toContain(
    'inside a shared lock',
  );
});

test('one stuck agent stalls neither the others nor the merge', async () => {
  const p = project({ '.hermes/state/a.yml': 'x: 1\n' });
  (await holding(p, '.hermes/state/a.yml')).signalGroup('SIGSTOP');
  p.ok('set --agent b y=2 --timeout 2');
  expect(p.read('.hermes/STATE.md')).toMatch(/x: 1[\s\S]*y: 2/);
});

test('a lock is kept for one of our commands that re-entered it and was left running', async () => {
  const p = project();
  const inner = 'touch entered; until [ -e stop ]; do sleep 0.05; done';
  const script = `"$@" lock f -- sh -c '${inner}' & until [ -e entered ]; do sleep 0.05; done; echo ended`;
  const outer = p.start(['lock', 'f', '--', 'sh', '-c', script, '-', ...CLI]);
  await expect.poll(() => outer.stdout).toContain('ended');
  expect(isFree(p)).toBe(false);
  p.write('stop', '');
  expect([(await outer.done).code, isFree(p)]).toEqual([0, true]);
});

test('a holder that replaces the lock file, as bundler does, still keeps our commands out', async () => {
  const p = project({ new: 'GEM\n' });
  await holding(p, 'Gemfile');
  renameSync(p.path('new'), p.path('Gemfile.lock'));
  expect([isFree(p, 'Gemfile'), isFree(p, 'Gemfile --shared')]).toEqual([false, false]);
});
