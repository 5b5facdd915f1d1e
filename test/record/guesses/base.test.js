// With no `_base`, the merge guesses whether a file is a saved copy, and of what. These tests pin the guesses
// as they stand; a better guess may change them. A merge runs between steps.
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { connect } from '../../support/mcp.js';
import { agents, conflictsOf, merged, stateFile } from '../../support/project.js';

const BOARD = 'tasks:\n  - {id: T1, status: open}\n  - {id: T2, status: open}\n';
const SUM = 'shared_state: {fields: {n: sum, tests_run: sum}}';
const ago = (minutes) => new Date(Math.floor(Date.now() / 1000 - minutes * 60) * 1000).toISOString();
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
});

describe('copies', () => {
  test('are found in a fresh clone with no history', async () => {
    const p = agents({ a: 'at: 2026-09-10T13:00:05Z\n' });
    p.commit(ago(30));
    p.edit('a', 'at: 2026-09-10T14:00:05Z\n');
    p.commit(ago(20));
    p.edit('b', 'at: 2026-09-10T13:00:05Z\nmine: 1\n');
    p.commit(ago(10));
    expect(await p.clone().get()).toEqual({ at: '2026-09-10T14:00:05Z', mine: 1 });
  });

  test.each([
    ['over a placeholder', 'last: null\n', '2026-09-10T13:00:05Z'],
    ['as PyYAML respells it', '{}\n', '2026-09-10 13:00:05+00:00'],
  ])('a copy is one %s', async (_, before, copy) => {
    const p = agents({ b: before, a: 'last: 2026-09-10T13:00:05Z\n' });
    for (const [agent, text] of [
      ['a', '2026-09-10T14:00:05Z'],
      ['b', copy],
    ]) {
      await p.merge();
      p.edit(agent, `last: ${text}\n`);
    }
    expect(await p.get('last')).toBe('2026-09-10T14:00:05Z');
  });

  test('a lone common value is no copy', async () => {
    const p = agents({ a: 'status: running\n' });
    await p.merge();
    p.edit('a', 'status: idle\n');
    await p.merge();
    p.edit('b', 'status: running\n');
    expect((await p.conflicts()).find(({ path }) => path === 'status')?.winner).toMatchObject({
      agent: 'b',
      source: 'mtime',
    });
  });

  test('a copied count is not added twice, and a copied declared time is not believed', async () => {
    const text = `n: 5\nupdated_at: ${ago(30)}\n`;
    const p = agents({ a: text }, 'shared_state: {fields: {n: sum}}');
    await p.set('c', { x: 'c' });
    p.edit('b', `${text}x: b\n`);
    expect(await p.get()).toMatchObject({ n: 5, x: 'b' });
  });
});

describe('plain lists', () => {
  test('two copies of one template merge by item', async () => {
    const p = await merged({ a: 'l: [x, y]\n', b: 'l: [x, y]\n' });
    await p.save('a', 'l: [y, a]\n');
    await p.save('b', 'l: [x, y, b]\n');
    expect([await p.get('l'), await conflictsOf(p)]).toEqual([['y', 'a', 'b'], []]);
  });

  test('with no common base they stay one value', async () => {
    const p = await merged({ a: 'l: [x, y]\n', b: 'l: [y, z]\n' });
    await p.save('a', 'l: [x]\n');
    expect([await p.get('l'), await conflictsOf(p)]).toEqual([['x'], ['l: newest, a over b']]);
  });
});
