// Knowingly replacing a value is no conflict. A merge runs between steps.
import { describe, expect, test } from 'vitest';
import { connect } from '../support/mcp.js';
import { conflictLine, conflictsOf, merged } from '../support/project.js';

const task = (status) => `tasks: [{id: T1, status: ${status}}]\n`;
const STATUS = 'tasks[id=T1].status';

describe('a writer knew a value', () => {
  test.each([
    ['a direct edit', (p, v) => p.save('a', `v: ${v}\n`)],
    ['set --no-merge', (p, v) => p.set('a', { v }, { merge: false })],
  ])('that its own file held, through many changes by %s', async (_, write) => {
    const p = await merged({ a: 'v: 0\n', b: 'v: 0\n' });
    for (let v = 1; v <= 20; v++) await write(p, v);
    expect([
      await p.getExact('v'),
      await conflictsOf(p),
      p.json('conflicts --all').map(conflictLine),
    ]).toEqual(['20', [], ['v: handoff, a over b']]);
    expect((await p.log({ path: 'v' }))[2]).toMatchObject({ to: 1, replaced: { agent: 'b', value: 0 } });
  });

  test.each([
    ['get --as', (p) => p.ok('get ci --as b')],
    ['get under HERMES_STATE_AGENT', (p) => p.ok('get', { env: { HERMES_STATE_AGENT: 'b' } })],
    ['the library', (p) => p.open().get('ci', { as: 'b' })],
    ['state_get', async (p) => (await connect(p)).call('state_get', { agent: 'b' })],
    ['a server that acts as it', async (p) => (await connect(p, '--agent', 'b')).call('state_get', {})],
  ])('that it had read by %s, and every clone agrees', async (_, read) => {
    const p = await merged({ a: 'ci: red\n' });
    await read(p);
    expect(p.run('set --agent b ci=green --no-merge').stderr).toBe('');
    p.commit();
    expect([await conflictsOf(p), await conflictsOf(p.clone())]).toEqual([[], []]);
  });

  test.each([
    ['nobody was named', (p) => p.ok('get')],
    ['it read another field', (p) => p.ok('get other --as b')],
    ['it read its own values', (p) => p.ok('get --agent b --as b')],
    [
      'the receipt is damaged',
      (p) => [p.ok('get --as b'), p.write('.hermes/run/reads/b.log', '{"format":1,"pa')],
    ],
    ['the value was written again since', (p) => [p.ok('get --as b'), p.ok('set --agent a ci=red')]],
  ])('but not if %s', async (_, read) => {
    const p = await merged({ a: 'ci: red\nother: 1\n', b: 'mine: 1\n' });
    read(p);
    expect(p.run('set --agent b ci=green').stderr).toContain("ci: this overrides a's red");
    expect(await conflictsOf(p)).toEqual(['ci: newest, b over a']);
  });

  test('a value that was left out stands only while the replaced one is there', async () => {
    const p = await merged({ planner: task('open') });
    await p.set('dev', { [STATUS]: 'done' });
    await p.save('dev', 'note: hi\n');
    // By the CLI: the library's `get` would note the version, and so give the next save a base to be found.
    expect([p.ok(`get ${STATUS}`), await conflictsOf(p)]).toEqual(['done\n', []]);
    await p.save('planner', 'tasks: []\n');
    expect(await p.get('tasks')).toEqual([]);
  });

  test('a handoff passes down a chain, whoever withdraws in between', async () => {
    const p = await merged({ a: 'ci: red\n' });
    for (const [agent, value] of [
      ['b', 'amber'],
      ['c', 'green'],
    ]) {
      await p.get(undefined, { as: agent });
      await p.set(agent, { ci: value });
    }
    await p.unset('b', ['ci']);
    expect([await p.get('ci'), await conflictsOf(p)]).toEqual(['green', []]);
  });

  test('a map may knowingly replace a scalar, and a scalar a map', async () => {
    const p = await merged({ a: 'x: none\ny: {k: 1}\n' });
    await p.get(undefined, { as: 'b' });
    await p.set('b', { 'x.k': 1, y: 'none' });
    expect([await p.get(), await conflictsOf(p)]).toEqual([{ x: { k: 1 }, y: 'none' }, []]);
  });
});

test.each([false, true])(
  'a real race is one conflict, and its writer is told (watcher: %s)',
  async (watching) => {
    const p = await merged({ planner: task('open') });
    const watcher = watching && (await p.open().watch());
    await p.get(undefined, { as: 'dev' });
    await p.set('qa', { [STATUS]: 'blocked' });
    expect(p.run(`set --agent dev ${STATUS}=done`).stderr).toContain(
      `${STATUS}: this overrides qa's blocked`,
    );
    expect(await conflictsOf(p)).toEqual([`${STATUS}: newest, dev over qa`]);
    if (watcher) await watcher.close();
  },
);
