// With no `_base` and no receipt, the merge guesses what the writer of a direct edit knew. These tests pin the
// guesses as they stand; a better guess may change them. A merge runs between steps.
import { describe, expect, test } from 'vitest';
import { conflictsOf, merged, stateFile } from '../../support/project.js';

const task = (status, more = '') => `tasks: [{id: T1, status: ${status}${more}}]\n`;
const STATUS = 'tasks[id=T1].status';

describe('a writer knew a value', () => {
  test("that a task's creator first gave it, and leaving the task out does not reopen it", async () => {
    const p = await merged({ planner: task('open'), dev: task('done') });
    // By the CLI: the library's `get` would note the version, and so give the next save a base to be found.
    expect([p.ok(`get ${STATUS}`), await conflictsOf(p)]).toEqual(['done\n', []]);
    for (const note of ['one', 'two']) {
      await p.save('dev', `note: ${note}\n`);
      expect([p.ok(`get ${STATUS}`), await conflictsOf(p)]).toEqual(['done\n', []]);
    }
    expect(p.run(`unset --agent dev ${STATUS}`).stderr).toContain(
      `${STATUS} is back to planner's older open`,
    );
    expect(await p.get(STATUS)).toBe('open');
  });

  test('two tasks with one id and different titles are a conflict', async () => {
    const p = await merged({ a: task('open', ', title: Login'), b: task('done', ', title: Billing') });
    expect(await conflictsOf(p)).toEqual([
      `${STATUS}: newest, b over a`,
      'tasks[id=T1].title: newest, b over a',
    ]);
  });
});

describe('a run that writes back a file that another run has since written to', () => {
  async function overlapped(write) {
    const p = await merged({ a: 'status: idle\nhandled: [1]\n' });
    const read = p.read(stateFile('a'));
    await write(p);
    await p.save('a', `${read}note: hi\n`);
    return p;
  }

  test.each([
    ['written again', (p) => p.set('a', { last_pr: 47 })],
    ['unset', (p) => p.unset('a', ['last_pr'])],
  ])('wins, and the lost write is a conflict until it is %s', async (_, settle) => {
    const p = await overlapped(async (run) => {
      for (const fields of [{ status: 'busy' }, { last_pr: 47 }, { status: 'idle' }])
        await run.set('a', fields);
    });
    expect(await p.conflicts()).toMatchObject([
      { path: 'last_pr', reason: 'dropped', winner: { absent: true }, losers: [{ agent: 'a', value: 47 }] },
    ]);
    await p.set('a', { other: 1 });
    expect(await conflictsOf(p)).toHaveLength(1);
    await settle(p);
    expect(await conflictsOf(p)).toEqual([]);
  });

  test('shows each kind of write that it took back', async () => {
    const p = await overlapped(async (run) => {
      await run.append('a', 'handled', 2);
      await run.unset('a', ['status']);
      await run.incr('a', 'runs');
    });
    const lost = Object.fromEntries(
      (await p.conflicts()).map(({ path, losers: [{ value }] }) => [path, value]),
    );
    expect(lost).toEqual({ handled: [2], status: null, runs: 1 });
  });

  test('but an edit of a file that has the writes is no conflict', async () => {
    const p = await merged({ a: 'status: idle\n' });
    for (const fields of [{ old: 1 }, { last_pr: 47 }, { status: 'busy' }, { n: 1 }])
      await p.set('a', fields);
    await p.save('a', 'status: done\nlast_pr: 48\nn: 1\nold: 1\n');
    expect(await conflictsOf(p)).toEqual([]);
  });
});
