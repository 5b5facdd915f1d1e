// Knowingly replacing a value is no conflict. A merge runs between steps.
import { describe, expect, test } from 'vitest';
import { connect } from '../support/mcp.js';
import { conflictsOf, stateFile, team } from '../support/project.js';

const task = (status, more = '') => `tasks: [{id: T1, status: ${status}${more}}]\n`;
const STATUS = 'tasks[id=T1].status';

describe('a writer knew a value', () => {
  test.each([
    ['a direct edit', (p, v) => p.save('a', `v: ${v}\n`)],
    ['set --no-merge', (p, v) => p.ok(`set --agent a v=${v} --no-merge`)],
  ])('that its own file held, through many changes by %s', (_, write) => {
    const p = team({ a: 'v: 0\n', b: 'v: 0\n' });
    for (let v = 1; v <= 20; v++) write(p, v);
    expect([p.ok('get v'), conflictsOf(p), conflictsOf(p, '--all')]).toEqual([
      '20\n',
      [],
      ['v: handoff, a over b'],
    ]);
    expect(p.json('log v')[2]).toMatchObject({ to: 1, replaced: { agent: 'b', value: 0 } });
  });

  test.each([
    ['get --as', (p) => p.ok('get ci --as b')],
    ['get under HERMES_STATE_AGENT', (p) => p.ok('get', { env: { HERMES_STATE_AGENT: 'b' } })],
    ['the library', (p) => p.open().get('ci', { as: 'b' })],
    ['state_get', async (p) => (await connect(p)).call('state_get', { agent: 'b' })],
    ['a server that acts as it', async (p) => (await connect(p, '--agent', 'b')).call('state_get', {})],
  ])('that it had read by %s, and every clone agrees', async (_, read) => {
    const p = team({ a: 'ci: red\n' });
    await read(p);
    expect(p.run('set --agent b ci=green --no-merge').stderr).toBe('');
    p.commit();
    expect([conflictsOf(p), conflictsOf(p.clone())]).toEqual([[], []]);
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
  ])('but not if %s', (_, read) => {
    const p = team({ a: 'ci: red\nother: 1\n', b: 'mine: 1\n' });
    read(p);
    expect(p.run('set --agent b ci=green').stderr).toContain("ci: this overrides a's red");
    expect(conflictsOf(p)).toEqual(['ci: newest, b over a']);
  });

  test("that a task's creator first gave it, and leaving the task out does not reopen it", () => {
    const p = team({ planner: task('open'), dev: task('done') });
    expect([p.ok(`get ${STATUS}`), conflictsOf(p)]).toEqual(['done\n', []]);
    for (const note of ['one', 'two']) {
      p.save('dev', `note: ${note}\n`);
      expect([p.ok(`get ${STATUS}`), conflictsOf(p)]).toEqual(['done\n', []]);
    }
    expect(p.run(`unset --agent dev ${STATUS}`).stderr).toContain(
      `${STATUS} is back to planner's older open`,
    );
    expect(p.ok(`get ${STATUS}`)).toBe('open\n');
  });

  test('a value that was left out stands only while the replaced one is there', () => {
    const p = team({ planner: task('open') });
    p.ok(`set --agent dev ${STATUS}=done`);
    p.save('dev', 'note: hi\n');
    expect([p.ok(`get ${STATUS}`), conflictsOf(p)]).toEqual(['done\n', []]);
    p.save('planner', 'tasks: []\n');
    expect(p.json('get tasks')).toEqual([]);
  });

  test('two tasks with one id and different titles are a conflict', () => {
    const p = team({ a: task('open', ', title: Login'), b: task('done', ', title: Billing') });
    expect(conflictsOf(p)).toEqual([`${STATUS}: newest, b over a`, 'tasks[id=T1].title: newest, b over a']);
  });

  test('a handoff passes down a chain, whoever withdraws in between', () => {
    const p = team({ a: 'ci: red\n' });
    for (const [agent, value] of [
      ['b', 'amber'],
      ['c', 'green'],
    ]) {
      p.ok(`get --as ${agent}`);
      p.ok(`set --agent ${agent} ci=${value}`);
    }
    p.ok('unset --agent b ci');
    expect([p.ok('get ci'), conflictsOf(p)]).toEqual(['green\n', []]);
  });

  test('a map may knowingly replace a scalar, and a scalar a map', () => {
    const p = team({ a: 'x: none\ny: {k: 1}\n' });
    p.ok('get --as b');
    p.ok('set --agent b x.k=1 y=none');
    expect([p.json('get'), conflictsOf(p)]).toEqual([{ x: { k: 1 }, y: 'none' }, []]);
  });
});

test.each([false, true])(
  'a real race is one conflict, and its writer is told (watcher: %s)',
  async (watching) => {
    const p = team({ planner: task('open') });
    const watcher = watching && (await p.open().watch());
    p.ok('get --as dev');
    p.ok(`set --agent qa ${STATUS}=blocked`);
    expect(p.run(`set --agent dev ${STATUS}=done`).stderr).toContain(
      `${STATUS}: this overrides qa's blocked`,
    );
    expect(conflictsOf(p)).toEqual([`${STATUS}: newest, dev over qa`]);
    if (watcher) await watcher.close();
  },
);

describe('a run that writes back a file that another run has since written to', () => {
  function overlapped(...lines) {
    const p = team({ a: 'status: idle\nhandled: [1]\n' });
    const read = p.read(stateFile('a'));
    for (const line of lines) p.ok(`${line} --agent a`);
    p.save('a', `${read}note: hi\n`);
    return p;
  }

  test.each([
    ['written again', 'set --agent a last_pr=47'],
    ['unset', 'unset --agent a last_pr'],
  ])('wins, and the lost write is a conflict until it is %s', (_, line) => {
    const p = overlapped('set status=busy', 'set last_pr=47', 'set status=idle');
    expect(p.json('conflicts')).toMatchObject([
      { path: 'last_pr', reason: 'dropped', winner: { absent: true }, losers: [{ agent: 'a', value: 47 }] },
    ]);
    p.ok('set --agent a other=1');
    expect(conflictsOf(p)).toHaveLength(1);
    p.ok(line);
    expect(conflictsOf(p)).toEqual([]);
  });

  test('shows each kind of write that it took back', () => {
    const p = overlapped('append handled 2', 'unset status', 'incr runs');
    const lost = Object.fromEntries(
      p.json('conflicts').map(({ path, losers: [{ value }] }) => [path, value]),
    );
    expect(lost).toEqual({ handled: [2], status: null, runs: 1 });
  });

  test('but an edit of a file that has the writes is no conflict', () => {
    const p = team({ a: 'status: idle\n' });
    for (const line of ['old=1', 'last_pr=47', 'status=busy', 'n=1']) p.ok(`set --agent a ${line}`);
    p.save('a', 'status: done\nlast_pr: 48\nn: 1\nold: 1\n');
    expect(conflictsOf(p)).toEqual([]);
  });
});
