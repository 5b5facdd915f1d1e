// One agent writes in two clones. Git then takes one side's file, and the other side's writes must stay in sight.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { diverge, onBranches, outcome, saves, shown } from '../support/cases.js';
import { merged, stateFile } from '../support/project.js';

const PLAN = 'goal: ship the importer by Friday\nci: green\ndeploy: pending\nqueue: [one]\n';

const adds = (p, line) => p.edit('c', `${p.read(stateFile('c'))}${line}\n`);

async function savesWithNoBase(p, change) {
  p.edit('c', stringify({ ...(await p.get()), ...change }));
}

describe.each([
  ['no merge', false],
  ['a merge', true],
])('with %s before each commit', (_, isMerged) => {
  async function commit(p) {
    if (isMerged) await p.merge();
    p.commit();
  }

  async function clones() {
    const p = await merged({ a: PLAN, c: 'mine: 1\n' });
    p.write('.gitignore', '.hermes/STATE.md\nmerged/\n*.lock\n');
    p.commit();
    return [p, p.clone()];
  }

  /** Merges the other clone's work, and takes one clone's file for c whole. */
  async function pull(p, other, taken) {
    for (const one of [p, other]) await commit(one);
    const text = taken.read(stateFile('c'));
    p.git(['pull', '-q', '--no-rebase', '--no-commit', '-X', 'ours', other.root, 'main']);
    p.write(stateFile('c'), text);
    p.commit();
  }

  test('a save is a conflict, though a command and an edit have followed it', async () => {
    const [p, other] = await clones();
    await saves(other, 'c', (state) => Object.assign(state, { deploy: 'done' }));
    await commit(other);
    await other.append('c', 'log', 'started');
    adds(other, 'note: hi');
    adds(p, 'deploy: failed');
    await pull(p, other, p);
    const [state, conflicts] = await outcome(p);
    expect(state).toMatchObject({ deploy: 'failed', log: ['started'] });
    expect(conflicts).toContain('deploy: dropped, c over c');
    expect(await shown(p)).toContain('a dropped write of done');
  });

  test('a command stands, though a reader has seen a copy that followed it', async () => {
    const [p, other] = await clones();
    await p.set('c', { deploy: 'done' });
    const { value, version } = await other.call('get');
    await other.call('set', 'c', {}, { patch: { ...value, owner: 'c' }, base: version });
    await savesWithNoBase(p, { note: 'hi' });
    await p.get();
    await pull(p, other, other);
    expect(await p.get()).toMatchObject({ deploy: 'done', owner: 'c' });
  });

  test.each([
    ['a copy', (p) => savesWithNoBase(p, { ci: 'red' })],
    ['a save', (p) => saves(p, 'c', (state) => Object.assign(state, { ci: 'red' }))],
  ])('a save that only a reader has seen stands against %s in the other clone', async (_, write) => {
    const [p, other] = await clones();
    await write(other);
    await saves(p, 'c', (state) => state.queue.push('two'));
    await saves(p, 'c', (state) => Object.assign(state, { deploy: 'done' }));
    await pull(p, other, other);
    expect(await p.get()).toMatchObject({ ci: 'red', deploy: 'done', queue: ['one', 'two'] });
  });

  test('an edit that follows a commit of a broken file is a conflict', async () => {
    const [p, other] = await clones();
    adds(other, 'mine: 2');
    other.commit();
    other.edit('c', 'mine: 3\n');
    p.edit('c', 'mine: 4\n');
    await pull(p, other, p);
    expect(await outcome(p, 'mine')).toEqual([4, ['mine: dropped, c over c']]);
  });

  test('a field that one clone has changed twice is no conflict', async () => {
    const [p, other] = await clones();
    await p.set('c', { mine: 2 });
    p.edit('c', 'mine: 3\n');
    await other.set('c', { theirs: 1 });
    await pull(p, other, p);
    expect(await outcome(p)).toEqual([expect.objectContaining({ mine: 3, theirs: 1 }), []]);
  });
});

test('a save keeps an edit in its base, though another clone has recorded the save first', async () => {
  const p = await merged({ a: PLAN, c: 'mine: 1\n' });
  p.write('.gitignore', '.hermes/STATE.md\nmerged/\n*.lock\n');
  p.commit();
  await saves(p, 'c', (state) => Object.assign(state, { deploy: 'done' }));
  await saves(p, 'c', (state) => Object.assign(state, { ci: 'red' }));
  await sleep(20);
  p.commit();
  const other = p.clone();
  await other.set('c', { note: 'hi' });
  other.commit();
  p.git(['pull', '-q', other.root, 'main']);
  await p.merge();
  expect(await p.get()).toMatchObject({ deploy: 'done', ci: 'red', note: 'hi' });
});

test.each([
  ['a squash', (p) => [p.git('merge -q --squash other'), p.commit()], {}],
  ['a cherry-pick', (p) => p.git('cherry-pick other'), {}],
  ['a squash over a command', (p) => [p.git('merge -q --squash -X theirs other'), p.commit()], { mine: 2 }],
])('two saves in one commit both stand after %s', async (_, take, fields) => {
  const p = await merged({ a: `${PLAN}n: 5\n`, c: 'mine: 1\n' }, 'shared_state: {fields: {n: sum}}');
  p.write('.gitignore', '.hermes/STATE.md\nmerged/\n*.lock\n');
  await diverge(
    p,
    () => p.set(fields.mine ? 'c' : 'a', { note: 'hi', ...fields }),
    async () => {
      await saves(p, 'c', (state) => Object.assign(state, { deploy: 'done', n: 6 }));
      await saves(p, 'c', (state) => Object.assign(state, { ci: 'red', n: 7 }));
    },
  );
  take(p);
  await p.merge();
  expect(await outcome(p)).toEqual([
    expect.objectContaining({ deploy: 'done', ci: 'red', n: 7, note: 'hi', ...fields }),
    [],
  ]);
});

describe.each(['planner', 'triage'])('a list that %s has read and gives again with a new item', (agent) => {
  const TASKS = ['T1', 'T2', 'T3'].map((id) => ({ id, status: 'open' }));

  test.each([
    ['done', (p) => p.set('dev', { 'tasks[id=T1].status': 'done' }), [{ id: 'T1', status: 'done' }]],
    ['removed', (p) => p.unset('dev', ['tasks[id=T1]'], { all: true }), []],
  ])('reopens no task that another branch has %s', async (_, work, first) => {
    const p = await merged({ planner: stringify({ tasks: TASKS.slice(0, 2) }) });
    const adding = async () => [
      await p.call('get', undefined, { as: agent }),
      await p.set(agent, { tasks: TASKS }),
    ];
    await onBranches(p, adding, () => work(p));
    expect(await outcome(p, 'tasks')).toEqual([[...first, ...TASKS.slice(1)], []]);
  });

  test('brings back no item that another branch has taken', async () => {
    const p = await merged({ planner: 'queue: [one]\n' });
    await p.call('brief', 'planner');
    await p.append('planner', 'queue', 'two');
    const [taking, adding] = [
      () => p.call('set', 'dev', { queue: ['two'] }, { if: { queue: ['one', 'two'] } }),
      async () => {
        await p.call('get', undefined, { as: agent });
        await p.call('set', agent, {}, { patch: { queue: ['one', 'two', 'three'] } });
      },
    ];
    await onBranches(p, adding, taking);
    expect(await p.get('queue')).toEqual(['two', 'three']);
  });
});

test.each([
  ['a file', (p, change) => savesWithNoBase(p, change)],
  ['a patch', async (p, change) => p.call('set', 'c', {}, { patch: { ...(await p.get()), ...change } })],
])('increments from two branches all count after their sum is sent back in %s', async (_, send) => {
  const p = await merged({ a: `${PLAN}n: 0\n` });
  await onBranches(
    p,
    () => p.incr('b', 'n', 2),
    () => p.incr('c', 'n', 3),
  );
  for (const ci of ['amber', 'red']) {
    await p.call('get', undefined, { as: 'c' });
    await send(p, { ci });
    expect(await outcome(p, 'n')).toEqual([5, []]);
  }
  await p.incr('c', 'n', 1);
  await p.incr('b', 'n', 1);
  expect(await outcome(p, 'n')).toEqual([7, []]);
});

test('the sum of increments from two branches is no stale copy to an agent that has added nothing', async () => {
  const p = await merged({ a: `${PLAN}n: 0\n` });
  await onBranches(
    p,
    () => p.incr('b', 'n', 2),
    () => p.incr('d', 'n', 3),
  );
  await p.call('get', undefined, { as: 'c' });
  await savesWithNoBase(p, { ci: 'red' });
  expect(await outcome(p, 'n')).toEqual([5, []]);
});
