import { renameSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { Debounce } from '../../src/watch/debounce.ts';
import { agents, project, STATE, stateFile } from '../support/project.js';

const shows = (p, text) => expect.poll(() => p.exists(STATE) && p.read(STATE)).toContain(text);

async function watching(p, line = 'watch') {
  const watcher = p.start(line);
  await expect.poll(() => watcher.stdout).not.toBe('');
  return watcher;
}

describe.each(['watch', 'watch --poll'])('%s', (line) => {
  test('case 11: ends equal to merge after bursts, renames and a recreated folder', async () => {
    const p = agents({ a: 'n: 0\n' });
    const watcher = await watching(p, line);
    for (let burst = 1; burst <= 8; burst++) {
      p.write(stateFile('a'), `n: ${burst}a\n`);
      await sleep(25);
      p.write(stateFile('a'), `n: ${burst}b\n`);
      await shows(p, `n: ${burst}b`);
    }
    for (const value of ['once', 'twice']) {
      p.write('.hermes/state/.hermes-tmp.x', `n: ${value}\n`);
      renameSync(p.path('.hermes/state/.hermes-tmp.x'), p.path(stateFile('a')));
      await shows(p, `n: ${value}`);
    }
    for (const folder of ['.hermes/state', '.hermes']) {
      // The watcher may be writing there, and then a removal finds the folder not empty.
      await vi.waitFor(() => p.remove(folder));
      await sleep(200);
      for (const value of ['back', 'on']) {
        p.write(stateFile('a'), `n: ${value}${folder}\n`);
        await shows(p, `n: ${value}${folder} `);
      }
    }
    p.write('agents/a/reports/weekly.md', 'My week\n');
    await expect.poll(() => p.run('merge --check').code).toBe(0);
    watcher.kill('SIGTERM');
    expect((await watcher.done).code).toBe(0);
  });
});

test('case 10: a half-written file is never published', async () => {
  const whole = 'first: 1\nci: red\nlast: running\n';
  const p = agents({ a: whole, b: 'ci: green\n' });
  await watching(p);
  await shows(p, 'ci: green');
  const before = p.read(STATE);
  const seen = new Set();
  const sampler = setInterval(() => seen.add(p.read(STATE)), 2);
  for (const part of ['', 'first: 1\n', 'first: 1\nci: red\nlast: run', undefined]) {
    if (part === undefined) p.remove(stateFile('a'));
    else p.write(stateFile('a'), part);
    await sleep(300);
    p.write(stateFile('a'), whole);
    await sleep(150);
  }
  clearInterval(sampler);
  expect([...seen]).toEqual([before]);
  p.write(stateFile('a'), 'ci: red\n');
  await expect.poll(() => p.read(STATE)).not.toContain('first');
});

test('one line a merge says who changed what, and it does not trigger itself', async () => {
  const p = agents({ a: 'ci: red\n', b: 'n: 1\n' });
  await sleep(1100);
  const watcher = await watching(p);
  p.ok('set --agent b ci=green');
  await shows(p, 'ci: green');
  p.ok('set --agent a ci=red');
  await shows(p, 'ci: red _(a)_');
  await sleep(2500);
  const lines = watcher.stdout
    .trim()
    .split('\n')
    .map((line) => line.slice(22));
  expect(lines).toEqual(['a: ci=red; b: n=1', 'b: ci=green; new conflict: ci (b over a)', 'a: ci=red']);
  expect(p.json('status').watchers).toEqual([watcher.pid]);
});

test('outlives no files, a broken file and a broken config, and takes up a mended one', async () => {
  const p = project({ 'hermes.config.yaml': '# none\n' });
  const watcher = p.start('watch');
  await expect.poll(() => watcher.stderr).toContain('no state file');
  p.edit('a', 'n: 1\n');
  p.edit('b', 'n: 2\n');
  await shows(p, 'n: 2');
  p.edit('a', 'n: [\n');
  await shows(p, '**a** is broken');
  p.write('hermes.config.yaml', 'shared_state: {feilds: {}}\n');
  await expect.poll(() => watcher.stderr).toContain('did you mean fields?');
  p.edit('a', 'n: 5\n');
  await shows(p, 'n: 5');
  p.write(
    'hermes.config.yaml',
    'shared_state: {fields: {n: sum}, source: [.hermes/state/*.yml, more/*.yml]}\n',
  );
  await shows(p, 'n: 7');
  p.write('more/c.yml', 'n: 10\n');
  await shows(p, 'n: 17');
  expect(watcher.stderr.match(/a\.yml:2:1/g)).toHaveLength(1);
});

test('rescues an edit of STATE.md at once', async () => {
  const p = agents({ a: 'x: 1\n' });
  const watcher = await watching(p);
  p.write('.hermes/tmp', 'my notes\n');
  renameSync(p.path('.hermes/tmp'), p.path(STATE));
  await shows(p, 'x: 1');
  expect(Object.values(p.tree('.hermes/rescued'))).toContain('my notes\n');
  await expect.poll(() => watcher.stderr).toContain('saved as');
});

test('an edit that it saw keeps its real time, whatever the file declares', async () => {
  const p = project();
  p.edit('a', 'x: 0\n', '2026-01-01');
  p.edit('b', 'x: b\n');
  await watching(p);
  await shows(p, 'x: b');
  p.edit('a', 'x: a\nupdated_at: 2026-06-01T10:00Z\n');
  await shows(p, 'x: a _(a)_');
});

function beginGitMerge(p) {
  p.write('.git/MERGE_HEAD', p.git('rev-parse HEAD'));
  p.edit('a', 'x: 2\n');
}

test.each([
  ['that began between two looks', beginGitMerge],
  [
    'that began while a look waited for the lock',
    (p) =>
      p.open().withLock(STATE, async () => {
        p.edit('b', 'y: 1\n');
        await sleep(500);
        beginGitMerge(p);
      }),
  ],
])('holds off during a git merge %s', async (_, begin) => {
  const p = agents({ a: 'x: 1\n' });
  p.commit();
  const watcher = await watching(p);
  await begin(p);
  await expect.poll(() => watcher.stderr).toContain('Holding off');
  expect(p.read(STATE)).toContain('x: 1');
  p.remove('.git/MERGE_HEAD');
  await shows(p, 'x: 2');
});

test('two watchers and a cron merge record each change once', async () => {
  const p = agents({ a: 'n: 0\n' });
  const watchers = [await watching(p), await watching(p)];
  for (let n = 1; n <= 10; n++) {
    await Promise.all([p.start(`set --agent a n=${n}`).done, p.start('merge').done]);
  }
  for (const watcher of watchers) watcher.kill('SIGINT');
  for (const watcher of watchers)
    expect(await watcher.done).toMatchObject({ code: 0, stderr: expect.not.stringContaining('error') });
  expect(p.json('log').map(({ to }) => to)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
  expect([p.run('merge --check').code, p.exists('.hermes/rescued')]).toEqual([0, false]);
});

test('a write just before it stops is still published', async () => {
  const p = agents({ a: 'n: 0\n' });
  const watcher = await watching(p, 'watch --poll');
  p.edit('a', 'n: last\n');
  p.edit('new', 'm: 1\n');
  watcher.kill('SIGTERM');
  await watcher.done;
  expect(p.read(STATE)).toMatch(/n: last[\s\S]*m: 1/);
});

test('a file that is empty but still has its old ctime, as during a truncation, is waited for', () => {
  const stats = { ino: 1, size: 0, mtimeMs: Date.now() - 60_000, ctimeMs: Date.now() - 60_000 };
  expect(new Debounce().defer({ name: 'a', stats, heads: [], unrecorded: { text: '' } })).toBe(true);
});
