// What an agent sends back is no edit. A merge runs between steps.
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { connect } from '../support/mcp.js';
import { agents, conflictsOf, merged, stateFile } from '../support/project.js';

const BOARD = 'tasks:\n  - {id: T1, status: open}\n  - {id: T2, status: open}\n';
const SUM = 'shared_state: {fields: {n: sum, tests_run: sum}}';
const statuses = async (p) => (await p.get('tasks')).map(({ status }) => status);

test('a file of plain copies from several times stays a saved copy', async () => {
  const p = await merged({ a: 'n: 1\nx: one\n' });
  await p.save('c', 'y: two\n');
  await p.save('b', 'n: 1\nx: one\ny: two\nown: 1\n');
  for (const n of [2, 3]) await p.set('a', { n });
  await p.save('b', 'n: 2\nx: one\ny: two\nown: 2\n');
  expect(await p.get()).toEqual({ n: 3, x: 'one', y: 'two', own: 2 });
  expect(await p.conflicts()).toMatchObject([{ path: 'n', reason: 'stale' }]);
});

describe('a stated base', () => {
  test('get starts with it, and --with-base makes it a key', async () => {
    const p = await merged({ a: 'x: 1\n' });
    const { version } = await p.open().get();
    expect(p.ok('get')).toBe(`# _base: ${version}\nx: 1\n`);
    expect([p.json('get'), p.json('get --with-base')]).toEqual([{ x: 1 }, { _base: version, x: 1 }]);
    expect([p.ok('get --with-base'), p.ok('get --agent a')]).toEqual([`_base: ${version}\nx: 1\n`, 'x: 1\n']);
    expect((await agents({ other: 'x: 1\n' }).open().get('x')).version).toBe(version);
  });

  const SAVES = {
    'a file with the comment': (p, read) => p.save('b', `${read.yaml}note: hi\n`),
    'a file with the key': (p, read) => p.save('b', JSON.stringify({ ...read.json, note: 'hi' })),
    'a patch': (p, read) => p.ok('set --agent b --patch -', { input: `${read.yaml}note: hi\n` }),
    'set --base': (p, read) => p.ok(`set --agent b deploy=pending note=hi --base ${read.json._base}`),
    'state_set with base': async (p, { json: { _base: base, ...fields } }) =>
      (await connect(p)).call('state_set', { agent: 'b', base, fields: { ...fields, note: 'hi' } }),
  };

  describe.each([
    ['with the note of the read', () => {}],
    ['from history alone', (p) => p.remove('.hermes/run')],
  ])('%s', (_, forget) => {
    test.each(Object.entries(SAVES))('a deploy that moved on is not rolled back by %s', async (_, save) => {
      const p = await merged({ a: 'deploy: pending\n' });
      const read = { yaml: p.ok('get'), json: p.json('get --with-base') };
      await p.save('a', 'deploy: done\n');
      forget(p);
      await save(p, read);
      expect([await p.get(), await conflictsOf(p)]).toEqual([{ deploy: 'done', note: 'hi' }, []]);
    });
  });

  test('it is found though no merge recorded the version that was read', async () => {
    const p = await merged({ a: 'deploy: new\n' });
    p.edit('a', 'deploy: pending\n');
    const read = p.ok('get');
    p.edit('a', 'deploy: done\n');
    p.edit('b', `${read}note: hi\n`);
    expect([await p.get('deploy'), await conflictsOf(p)]).toEqual(['done', []]);
  });

  test('a clone that never saw the read agrees', async () => {
    const p = await merged({ a: 'deploy: pending\n' });
    const read = p.ok('get');
    await p.save('a', 'deploy: done\n');
    p.edit('b', `${read}note: hi\n`);
    p.commit();
    const clone = p.clone();
    expect([await clone.get('deploy'), await conflictsOf(clone)]).toEqual(['done', []]);
  });

  test("a field that differs is an edit, even if the agent's file held that value before", async () => {
    const p = await merged({ b: 'deployed: A\n', a: 'deployed: B\n' });
    await p.save('b', p.ok('get').replace('deployed: B', 'deployed: A'));
    expect([await p.get('deployed'), await conflictsOf(p)]).toEqual(['A', []]);
  });

  test('a copy goes when its original goes, and what is left out stays for others', async () => {
    const p = await merged({ a: `${BOARD}x: 1\n` });
    await p.save('b', p.ok('get').replace('x: 1\n', ''));
    await p.set('a', { 'tasks[id=T1].status': 'done' });
    await p.unset('a', ['tasks[id=T1]']);
    expect(await p.get()).toEqual({ tasks: [{ id: 'T2', status: 'open' }], x: 1 });
  });

  test("it does not take back the writes that the agent's other run made since", async () => {
    const p = await merged({ a: 'last_pr: 46\n' });
    const read = p.ok('get');
    await p.set('a', { last_pr: 47, seen: true });
    await p.save('a', `${read}note: hi\n`);
    expect([await p.get(), await conflictsOf(p)]).toEqual([{ last_pr: 47, seen: true, note: 'hi' }, []]);
    await p.unset('a', ['seen']);
    await p.incr('a', 'last_pr');
    expect(await p.get()).toEqual({ last_pr: 48, note: 'hi' });
  });

  test('a saved state can then be edited in place', async () => {
    const p = await merged({ a: 'status: idle\nn: 10\n' }, SUM);
    const read = p.ok('get');
    for (const [status, n] of [
      ['running', 11],
      ['idle', 12],
    ]) {
      await p.save('b', read.replace('idle', status).replace('n: 10', `n: ${n}`));
      expect([await p.get(), await conflictsOf(p)]).toEqual([{ status, n }, []]);
    }
  });

  test('what a library respells is still sent back', async () => {
    const p = await merged({ a: 'v: 2.10\nat: 2026-09-10T13:00:05Z\n' });
    const { version } = await p.open().get();
    await p.save('b', `_base: ${version}\nv: 2.1\nat: 2026-09-10 13:00:05+00:00\n`);
    expect(p.ok('get')).toMatch(/\nv: 2\.10\nat: "2026-09-10T13:00:05Z"\n$/);
  });

  test('an invented one is no field, and loses nothing', async () => {
    const p = await merged({ a: 'x: 1\n', b: '_base: ../../latest\nx: 2\n' });
    expect([await p.get(), await conflictsOf(p)]).toEqual([{ x: 2 }, ['x: newest, b over a']]);
  });

  test('under sum, patching get back three times adds nothing, and a difference counts', async () => {
    const p = await merged({ a: 'n: 10\n', b: 'n: 1\n' }, SUM);
    for (let i = 0; i < 3; i++) p.ok('set --agent b --patch -', { input: p.ok('get') });
    expect([await p.get(), await conflictsOf(p)]).toEqual([{ n: 11 }, []]);
    const read = p.ok('get');
    await p.incr('a', 'n', 5);
    await p.save('b', read.replace('n: 11', 'n: 13'));
    expect([await p.getExact('n'), p.ok('incr --agent b n'), await p.getExact('n')]).toEqual([
      '18',
      '4\n',
      '19',
    ]);
  });
});

describe('an inferred base', () => {
  const SAVES = {
    file: (p, state) => p.save('b', stringify(state)),
    '--patch': (p, state) => p.run('set --agent b --patch -', { input: JSON.stringify(state) }).stderr,
    state_set: async (p, fields) =>
      (await (await connect(p)).call('state_set', { agent: 'b', fields })).notes.join(),
  };

  async function finished(p, id) {
    const state = await p.get();
    state.tasks.find((task) => task.id === id).status = 'done';
    return state;
  }

  test.each(Object.entries(SAVES))(
    'a board saved by %s reopens nothing, and the advice keeps the newer value',
    async (how, save) => {
      const p = await merged({ a: BOARD });
      const saved = await finished(p, 'T2');
      await p.set('a', { 'tasks[id=T1].status': 'done' });
      const told = await save(p, saved);
      expect([await statuses(p), await conflictsOf(p)]).toEqual([
        ['done', 'done'],
        ['tasks[id=T1].status: stale, a over b'],
      ]);
      if (how !== 'file') expect(told).toContain('tasks[id=T1].status: your open looks like a stale copy');
      const [, advice] = /hermes-state (resolve .*--keep \w+)/.exec(p.ok('conflicts'));
      p.ok(advice.replaceAll("'", ''));
      expect([await statuses(p), await conflictsOf(p)]).toEqual([['done', 'done'], []]);
    },
  );

  test.each(Object.entries(SAVES))(
    'nor does one saved by %s where b once wrote that field itself',
    async (_, save) => {
      const p = await merged({ a: BOARD.replace('open}', 'open, title: Review the login flow}') });
      await p.set('b', { 'tasks[id=T1].status': 'doing' });
      await p.set('a', { 'tasks[id=T1].status': 'review' });
      const saved = await finished(p, 'T2');
      await p.set('a', { 'tasks[id=T1].status': 'done' });
      await save(p, saved);
      expect(await statuses(p)).toEqual(['done', 'done']);
    },
  );

  test('nor does a copy that is a week old', async () => {
    const p = agents({});
    const daysAgo = (days) => Date.now() - days * 86_400_000;
    await p.save('a', BOARD, daysAgo(8));
    const saved = await finished(p, 'T2');
    await p.save('a', BOARD.replace('open', 'done'), daysAgo(7));
    p.remove('.hermes/run');
    await p.save('b', stringify(saved));
    expect(await statuses(p)).toEqual(['done', 'done']);
  });

  test('the incident: an old inspection time is held back, and shown', async () => {
    const p = await merged({ a: 'last_inspection: 2026-09-10T13:00:00Z\n' });
    await p.save('a', 'last_inspection: 2026-09-10T14:00:00Z\n');
    await p.save('b', 'last_inspection: 2026-09-10T13:00:00Z\ndocs_version: 3\n');
    expect(await p.get()).toEqual({ last_inspection: '2026-09-10T14:00:00Z', docs_version: 3 });
    expect(await conflictsOf(p)).toEqual(['last_inspection: stale, a over b']);
  });

  test('a deliberate rollback to an earlier hash wins', async () => {
    const p = await merged({ a: 'deployed: 61e9540\n' });
    await p.save('a', 'deployed: 7fa03c2\n');
    await p.save('b', 'deployed: 61e9540\nreason: rollback\n');
    expect(await p.get('deployed')).toBe('61e9540');
  });

  test('a retest of the same commit that fails again wins, as a conflict', async () => {
    const p = await merged({ a: 'sha: 61e9540\nstatus: failed\n' });
    await p.save('a', 'sha: 61e9540\nstatus: passed\n');
    await p.save('b', 'sha: 61e9540\nstatus: failed\n');
    expect([await p.get('status'), await conflictsOf(p)]).toEqual(['failed', ['status: newest, b over a']]);
  });

  describe.each([
    [
      'all three change',
      (status) => `status: ${status}\nbusy: ${status === 'running'}\nstep: ${status}-step\n`,
    ],
    ['one changes', (status) => `status: ${status}\nmode: cron\nretries: 3\n`],
    [
      'a shared sentence stays',
      (status) => `status: ${status}\ngoal: Keep the build green all week\nretries: 3\n`,
    ],
  ])('agents that cycle through the same fields, of which %s', (_, text) => {
    test.each(['file', 'patch'])('win by %s each time from the second round on', async (how) => {
      const p = await merged({ a: text('idle') });
      const state = p.open();
      for (let round = 1; round <= 4; round++) {
        for (const [agent, status] of ['b idle', 'a running', 'a idle', 'b running', 'b idle'].map((step) =>
          step.split(' '),
        )) {
          if (how === 'file') p.edit(agent, text(status));
          else await state.set(agent, {}, { patch: parse(text(status)) });
          await state.merge();
          if (round > 1) expect((await state.get('status')).value).toBe(status);
        }
      }
    });
  });

  test('under sum, two agents that report the same commit and count both count', async () => {
    const text = 'sha: 61e9540\ntests_run: 50\n';
    const p = await merged({ a: text, b: text }, SUM);
    expect([await p.getExact('tests_run'), await conflictsOf(p)]).toEqual(['100', []]);
  });

  test('a saved total is left out of the sum, and shown', async () => {
    const p = await merged({ a: 'n: 10\nat: 2026-09-10T13:00:05Z\n', b: 'n: 1\n' }, SUM);
    await p.save('b', stringify({ ...(await p.get()), n: 12 }));
    expect([await p.getExact('n'), await conflictsOf(p)]).toEqual(['12', ['n: stale, a over b']]);
    await p.set('b', { n: 2 });
    expect([await p.getExact('n'), await conflictsOf(p)]).toEqual(['12', []]);
  });

  test('a copy stays if its original is withdrawn', async () => {
    const p = await merged({ a: BOARD });
    await p.save('b', BOARD);
    p.remove(stateFile('a'));
    expect(await statuses(p)).toEqual(['open', 'open']);
  });

  test.each([
    ['unset', (p) => p.unset('a', ['tasks[id=T1]'])],
    ['a direct edit', (p) => p.save('a', 'tasks:\n  - {id: T2, status: open}\n')],
  ])('but a task that was finished and then removed by %s does not reopen', async (_, remove) => {
    const p = await merged({ a: BOARD });
    await p.save('b', BOARD);
    await p.save('a', BOARD.replace('open', 'done'));
    await remove(p);
    expect(await p.get('tasks')).toEqual([{ id: 'T2', status: 'open' }]);
  });

  test('nor does it if the copy comes after the removal', async () => {
    const p = await merged({ a: BOARD });
    await p.save('a', BOARD.replace('open', 'done'));
    await p.unset('a', ['tasks[id=T1]']);
    await p.save('b', BOARD);
    expect([p.run('get tasks[id=T1].status').code, await conflictsOf(p)]).toEqual([
      1,
      ['tasks[id=T1].status: stale, b over b'],
    ]);
  });

  test('set PATH=VALUE is never a copy', async () => {
    const p = await merged({ a: 'at: 2026-09-10T13:00:05Z\n' });
    await p.save('a', 'at: 2026-09-10T14:00:05Z\n');
    await p.set('b', { at: '2026-09-10T13:00:05Z' });
    expect(await p.get('at')).toBe('2026-09-10T13:00:05Z');
  });
});
