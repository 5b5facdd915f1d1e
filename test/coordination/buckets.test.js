import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { lacks } from '../support/programs.js';
import { CLI, project } from '../support/project.js';

const limited = (limit) => project({ 'hermes.config.yaml': `rate_limits: {api: ${limit}}` });

test('processes together never get more than capacity + rate x time', async () => {
  const p = limited('{rate: 50, capacity: 10}');
  const started = Date.now();
  const runs = [1, 2, 3].map(
    () =>
      p.script("for (let i = 0; i < 30; i++) { await state.takeTokens('api'); console.log(Date.now()) }")
        .done,
  );
  const times = (await Promise.all(runs))
    .flatMap(({ stdout }) => stdout.trim().split('\n').map(Number))
    .sort((a, b) => a - b);
  expect(times).toHaveLength(90);
  expect(times.filter((time, i) => i + 1 > 10 + (50 * (time - started)) / 1000)).toEqual([]);
});

test('a large request is not overtaken by later small ones, and a pause holds back those asleep', async () => {
  const state = limited('{rate: 5, capacity: 5}').open();
  await state.takeTokens('api', { tokens: 5 });
  const served = [];
  const takes = [];
  for (const tokens of [5, 1, 2]) {
    takes.push(state.takeTokens('api', { tokens }).then(() => served.push([tokens, Date.now()])));
    await sleep(30);
  }
  const paused = Date.now();
  await state.pauseBucket('api', 2);
  await Promise.all(takes);
  expect(served.map(([tokens, time]) => [tokens, time >= paused + 2000])).toEqual([
    [5, true],
    [1, true],
    [2, true],
  ]);
});

test('--no-wait defers, and stats raises the alarm with its remedy', () => {
  const p = project({ 'shared-data/rate-limit.json': '\uFEFF{"api": {"rate": 0.001, "capacity": 2}}' });
  expect(p.ok('rate take api --tokens 2 -- echo ran')).toBe('ran\n');
  expect(p.run('stats --check').code).toBe(0);
  for (const flags of ['--no-wait', '--timeout 5m'])
    expect(p.run(`rate take api ${flags} -- echo ran`)).toMatchObject({ code: 75, stdout: '' });
  expect(p.json('stats').bucket).toEqual({ requests: 3, refusals: 2, refusal_rate: 2 / 3 });
  expect(p.run('stats --check')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('remedy: stagger'),
  });
});

test.skipIf(lacks('faketime'))(
  'case 20: an idle hour gives one capacity, and a clock that steps back leaves no debt',
  () => {
    const p = limited('{rate: 0.01, capacity: 2}');
    const take = (offset) => p.run('rate take api --no-wait', { under: ['faketime', '-f', offset] }).code;
    expect(['+0', '+0', '+0', '+1h', '+1h', '+1h', '-60m', '-58m', '-58m'].map(take)).toEqual([
      0, 0, 75, 0, 0, 75, 75, 0, 75,
    ]);
  },
);

test('stats counts lock waits and parse errors, in bounded space, and never fails a write', async () => {
  const p = project({
    '.hermes/state/a.yml': 'x: [',
    '.hermes/run/lock.log': `${Date.now()} 0\n`.repeat(20_000),
  });
  p.run('merge');
  expect(p.exists('.hermes/run/lock.log')).toBe(false);
  p.remove('.hermes/run/lock.log.old');
  p.run([
    'lock',
    'f',
    '--',
    'env',
    '-u',
    'HERMES_STATE_LOCKS',
    ...CLI,
    'lock',
    'f',
    '--timeout',
    '5.1',
    '--',
    'true',
  ]);
  expect(p.json('stats')).toMatchObject({
    lock_wait: { count: 2, p99_ms: 5100 },
    alarms: [{ metric: 'lock_wait' }, { metric: 'parse' }],
  });
  p.remove('.hermes/run/lock.log');
  p.write('.hermes/run/lock.log/now-a-folder', '');
  p.ok('set --agent b y=1 --no-merge');
});
