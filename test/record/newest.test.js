import { describe, expect, test } from 'vitest';
import { lacks } from '../support/programs.js';
import { agents, project, STATE, stateFile } from '../support/project.js';

const ago = (minutes) => new Date(Math.floor(Date.now() / 1000 - minutes * 60) * 1000).toISOString();
const winner = async (p, path = 'x') =>
  (await p.conflicts()).find((conflict) => conflict.path === path)?.winner;

describe.each([
  ['merges in between', true],
  ['only the merges that must be', false],
])('case 0: the incident, with %s', (_, often) => {
  const inspected = (hour) =>
    `last_inspection: 2026-09-10T${hour}:00:00Z\nstatus: pass-${hour}\nopen: [pr-${hour}]\n`;

  test.each(['a direct edit', '--patch'])('a stale copy saved by %s rolls nothing back', async (how) => {
    const p = agents({ a: inspected(13) });
    for (const hour of [14, 15]) {
      await p.merge();
      const stale = `${p.ok('get').replace(/docs_version.*\n/, '')}docs_version: ${hour}\n`;
      p.edit('a', inspected(hour));
      if (often) await p.merge();
      if (how === '--patch') p.ok('set --agent b --patch -', { input: stale });
      else p.edit('b', stale);
      await p.merge();
      const expected = {
        last_inspection: `2026-09-10T${hour}:00:00Z`,
        status: `pass-${hour}`,
        open: [`pr-${hour}`],
        docs_version: hour,
      };
      expect(await p.get()).toEqual(expected);
      expect(await p.conflicts()).toEqual([]);
    }
  });
});

test('what a rule combined is not combined again', async () => {
  const config = 'shared_state: {fields: {n: sum, run: per_agent}}';
  const p = agents({ a: 'last: 2026-09-10T13:00:05Z\nn: 3\nrun: {s: x}\n', c: 'n: 4\n' }, config);
  await p.merge();
  const stale = p.ok('get');
  await p.incr('c', 'n');
  p.edit('b', stale);
  expect(await p.get()).toEqual({ last: '2026-09-10T13:00:05Z', n: 8, run: { a: { s: 'x' } } });
});

describe('case 1: time belongs to a field', () => {
  const steps = [
    ['a', 'ci: red\nn: 1\n'],
    ['b', 'ci: green\n'],
    ['a', 'ci: red\nn: 2\n'],
  ];

  test('by direct edits', async () => {
    const p = project();
    for (const [agent, text] of steps) {
      p.edit(agent, text);
      await p.merge();
    }
    expect(await p.get()).toEqual({ ci: 'green', n: 2 });
  });

  test('by set, which renews an unchanged value', async () => {
    const p = project();
    for (const [agent, fields] of [
      ['a', { ci: 'red', n: 1 }],
      ['b', { ci: 'green' }],
      ['a', { n: 2 }],
    ])
      await p.set(agent, fields, { merge: false });
    expect(await winner(p, 'ci')).toMatchObject({ value: 'green', source: 'write' });
    await p.set('a', { ci: 'red' });
    expect(await p.get('ci')).toBe('red');
  });

  test.each([
    ['minutes apart', (i) => ago(30 - i)],
    ['in one second', () => '2026-09-10T10:00:00Z'],
  ])('by commits %s, in a fresh clone', async (_, date) => {
    for (const names of [
      { a: 'a', b: 'b' },
      { a: 'z', b: 'b' },
    ]) {
      const p = project();
      steps.forEach(([agent, text], i) => {
        p.edit(names[agent], text);
        p.commit(date(i));
      });
      expect(await winner(p.clone(), 'ci')).toMatchObject({ value: 'green', source: 'git', agent: 'b' });
    }
  });

  test('a set first records the direct edit before it, at its own time', async () => {
    const p = agents({ a: 'ci: red\n', b: 'ci: green\n' });
    await p.set('a', { n: 1 }, { merge: false });
    expect(await p.get('ci')).toBe('green');
  });

  test('each item of a keyed list has its own time', async () => {
    const p = agents({ a: 't: [{id: 1, s: red}]\n', b: 't: [{id: 1, s: green}]\n' });
    await p.merge();
    p.edit('a', 't: [{id: 0}, {id: 1, s: red}]\n');
    expect(await p.get('t[id=1].s')).toBe('green');
  });
});

describe('declared times', () => {
  test('case 2: zones are compared as moments', async () => {
    const p = agents({
      b: 'x: b\nupdated_at: 2026-09-10T03:00Z\n',
      a: 'x: a\nmeta: {updated: "2026-09-10 10:00+08:00"}\n',
    });
    expect(await winner(p)).toMatchObject({ agent: 'b', source: 'declared' });
  });

  test('case 3: one in the future is not believed', async () => {
    const p = agents({ a: `x: a\nupdated_at: ${ago(-3 * 1440)}\n`, b: 'x: b\n' });
    expect((await winner(p)).agent).toBe('b');
  });

  test.each([
    ['left as it was', 60],
    ['older than the last version', 50],
  ])('case 4: nor is one %s', async (_, minutes) => {
    const p = project();
    p.edit('a', `x: 1\nupdated_at: ${ago(60)}\n`, ago(40));
    p.edit('b', 'x: 2\n', ago(30));
    await p.merge();
    p.edit('a', `x: 3\nupdated_at: ${ago(minutes)}\n`);
    expect(await winner(p)).toMatchObject({ value: 3, source: 'mtime' });
  });

  test("a zoneless one is in the config's zone, else its commit's", async () => {
    const p = agents({ a: 'x: a\nupdated: 2026-09-10 10:00\n', b: 'x: b\nupdated: 2026-09-10T04:00Z\n' });
    p.commit('2026-09-11T00:00:00+05:00');
    expect((await winner(p.clone())).agent).toBe('a');
    p.write('hermes.config.yaml', 'timezone: Asia/Shanghai\n');
    expect((await winner(p)).agent).toBe('b');
  });

  test('they order nothing unless each side has one, and date no report', async () => {
    const p = agents({
      a: 'x: a\ny: a\nupdated: 2024-02-01\n',
      c: 'y: c\n',
      b: 'x: b\ny: b\nupdated: 2024-01-01\n',
    });
    expect((await p.merge()).written.join()).not.toContain('2024');
    expect(await p.get()).toMatchObject({ x: 'a', y: 'b' });
  });
});

test.each([
  ['history', true],
  ['git alone', false],
])("case 4: a return to an old commit's content is new, by %s", async (_, merging) => {
  const p = project();
  for (const [agent, text, minutes] of [
    ['a', 'x: old\n', 30],
    ['a', 'x: newer\n', 25],
    ['b', 'x: b\n', 20],
  ]) {
    p.edit(agent, text);
    p.commit(ago(minutes));
    if (merging) await p.merge();
  }
  p.edit('a', 'x: old\n');
  expect(await winner(p)).toMatchObject({ value: 'old', source: 'mtime' });
});

describe('case 10: a rewrite in progress', () => {
  const whole = 'n: 1\nr:\n  sha: abc\n  ok: true\nl:\n  - one\n  - two\nx: running\n';

  test('changes no winner, wherever a merge catches it', async () => {
    const p = agents(
      { a: whole, b: 'n: 2\nr: {sha: b}\nl: [b]\nx: b\n' },
      'shared_state: {fields: {r: whole}}',
    );
    const state = p.open();
    await state.merge();
    const before = p.read(STATE);
    for (let length = 0; length < whole.length; length++) {
      for (const text of [whole.slice(0, length), whole]) {
        p.write(stateFile('a'), text);
        await state.merge();
      }
      expect(p.read(STATE), JSON.stringify(whole.slice(0, length))).toBe(before);
    }
  });

  test('but a field that is back after more than a minute is new', async () => {
    const p = project();
    for (const [agent, text, minutes] of [
      ['a', 'x: a\nn: 1\n', 30],
      ['b', 'x: b\n', 20],
      ['a', 'n: 1\n', 10],
      ['a', 'x: a\nn: 1\n', 8],
    ]) {
      p.edit(agent, text, ago(minutes));
      await p.merge();
    }
    expect((await winner(p)).agent).toBe('a');
  });
});

test('a removal brings back the older value, and the merge and the log say so', async () => {
  const p = agents({ a: 'x: old\n', b: 'x: new\ny: 1\n' });
  await p.merge();
  p.remove(stateFile('b'));
  expect(p.run('merge').stderr).toContain("b withdrew x, which brings back a's older old");
  expect(await p.get()).toEqual({ x: 'old' });
  expect((await p.log({ path: 'x' })).at(-1)).toMatchObject({
    agent: 'b',
    action: 'removed',
    revealed: { agent: 'a', value: 'old' },
  });
});

describe('a change made here beats what was here', () => {
  const changes = [
    ['set', (p, under) => p.ok('set --agent a x=here --no-merge', { under })],
    ['a direct edit', (p) => p.edit('a', 'x: here\n')],
  ];

  test.skipIf(lacks('faketime')).each(changes)(
    '%s, against a host whose clock runs fast',
    async (_, change) => {
      const origin = agents({ a: 'x: first\n' });
      origin.commit();
      const p = origin.clone();
      await p.set('c', { y: 1 });
      origin.ok('set --agent z x=ahead', { under: ['faketime', '-f', '+2d'] });
      origin.git('add .hermes/state .hermes/history/z');
      origin.git('commit -qm ahead');
      p.git('pull -q');
      change(p, []);
      await p.merge();
      expect(await p.get('x')).toBe('here');
      p.edit('b', 'x: later\n');
      expect(await p.get('x')).toBe('later');
    },
  );

  test.skipIf(lacks('faketime')).each(changes)('%s, after the clock stepped back', async (_, change) => {
    const p = agents({ y: 'x: unmerged\n' });
    const under = ['faketime', '-f', '-1h'];
    await p.set('z', { x: 'before' });
    p.edit('y', 'x: edited\n');
    change(p, under);
    p.ok('merge', { under });
    expect(await p.get('x')).toBe('here');
  });

  test('in the same millisecond', async () => {
    const state = project().open();
    const { now } = Date;
    const frozen = now();
    Date.now = () => frozen;
    try {
      for (const agent of ['c', 'b', 'a', 'b']) {
        await state.set(agent, { x: agent }, { merge: false });
        expect((await state.get('x')).value).toBe(agent);
      }
    } finally {
      Date.now = now;
    }
  });

  test('an mtime in the future counts from when the file came', async () => {
    const p = project();
    p.edit('z', 'x: z\n', ago(-600));
    p.edit('a', 'x: a\n');
    expect((await winner(p)).agent).toBe('a');
  });
});
