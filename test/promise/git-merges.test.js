// What git takes out of an agent's file, with nothing in its place, is a conflict.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { diverge, onBranches, outcome, saves, shown } from '../support/cases.js';
import { agents, conflictsOf, merged, project, stateFile } from '../support/project.js';

function fork(p, theirs, ours) {
  p.write('.gitignore', '.hermes/STATE.md\nmerged/\n*.lock\n');
  return diverge(p, ours, theirs);
}

const KEYED = 'x: 2\ny: 1\nidempotency_keys: [k1]\n';
const PADDING = 'k: 0\nl: 0\nm: 0\nn: 0\no: 0\nqueue:\n  - t\n';
const LOST = ['idempotency_keys: dropped, a over a', 'x: dropped, a over a'];

async function expectBothLost(p) {
  await p.merge();
  expect((await conflictsOf(p)).sort()).toEqual(LOST);
  expect(p.run('once k1 -a b -- echo again').stdout).not.toContain('again');
}

test.each([
  ['on both branches', {}],
  ['before anything has recorded it', { a: 'x: 1\ny: 1\n' }],
])('a file that was made %s', async (_, texts) => {
  const p = agents({ lead: 'z: 1\n', ...texts });
  await fork(
    p,
    () => p.edit('a', KEYED),
    () => p.edit('a', texts.a ? 'x: 1\ny: 2\n' : 'y: 1\n'),
  );
  p.git('merge -q --no-edit -s ours other');
  await expectBothLost(p);
});

test.each([
  ['command', (p) => p.set('a', { note: 'merged' })],
  ['direct edit', (p) => p.edit('a', 'x: 1\ny: 2\nnote: merged\n')],
])('a merge that takes one side, with a %s before its commit', async (_, write) => {
  const p = await merged({ a: 'x: 1\ny: 1\n' });
  await fork(
    p,
    () => p.edit('a', KEYED),
    () => p.set('a', { y: 2 }),
  );
  p.git('merge -q --no-commit -s ours other');
  await write(p);
  p.commit();
  await expectBothLost(p);
  await p.call('resolve', { path: 'idempotency_keys', keep: 'a' });
  expect(await outcome(p, 'idempotency_keys')).toEqual([['k1'], ['x: dropped, a over a']]);
});

test('a merge that takes both sides is no conflict, whatever is edited after it', async () => {
  const file = (x, y) => `x: ${x}\nk: 0\nl: 0\nm: 0\ny: ${y}\n`;
  const p = await merged({ a: file(1, 1) });
  await fork(
    p,
    () => p.edit('a', file(2, 1)),
    () => p.edit('a', file(1, 2)),
  );
  p.git('merge -q --no-edit other');
  p.edit('a', file(1, 1));
  p.commit();
  expect(await outcome(p, 'x')).toEqual([1, []]);
});

test.each([
  ['command', (p) => p.set('a', { z: 5 })],
  ['direct edit', (p) => p.edit('a', 'x: 1\nz: 5\n')],
])("a merge that takes the other side's deletion of the file, over a %s", async (_, write) => {
  const p = await merged({ a: 'x: 1\n', b: 'y: 1\n' });
  await fork(
    p,
    () => write(p),
    () => p.remove(stateFile('a')),
  );
  expect(() => p.git('merge -q --no-edit other')).toThrow();
  p.git(`rm -q ${stateFile('a')}`);
  p.commit();
  expect(await conflictsOf(p)).toEqual(['z: dropped, a over a']);
});

test('a recorded edit that `git restore` throws away', async () => {
  const p = await merged({ a: 'x: 1\n' });
  p.commit();
  await p.save('a', 'x: 1\nfinding: leak\n');
  p.git(`restore ${stateFile('a')}`);
  expect(await conflictsOf(p)).toEqual(['finding: dropped, a over a']);
});

test.each(['open', 'running'])(
  'a recorded edit that a rebase puts an older commit over, which has %s',
  async (old) => {
    const p = await merged({});
    await p.save('a', 'deploy: open\ntest: open\n', Date.now() - 9000);
    p.write('.gitignore', '.hermes/STATE.md\nmerged/\n*.lock\n');
    p.commit();
    p.git('checkout -q -b other');
    p.edit('a', `deploy: ${old}\ntest: done\n`);
    p.commit(new Date(Date.now() - 2000).toISOString());
    p.git('checkout -q main');
    await p.save('a', 'deploy: done\ntest: open\n');
    p.commit();
    p.git('rebase -q -X theirs main other');
    expect(await conflictsOf(p)).toEqual(['deploy: dropped, a over a']);
  },
);

test.each(['merge -q --no-edit -X ours other', 'rebase -q -X theirs main other'])(
  'of two direct edits of one field, the one that is not taken: git %s',
  async (line) => {
    const p = await merged({ a: 'deploy: none\n' });
    await fork(
      p,
      () => p.save('a', 'deploy: pending\n'),
      () => p.save('a', 'deploy: shipped\n'),
    );
    p.git(line);
    const [{ winner, losers }] = await p.conflicts();
    expect([winner.value, losers[0].value].sort()).toEqual(['pending', 'shipped']);
  },
);

test('a command whose history follows one that a revert has deleted', async () => {
  const p = await merged({ planner: 'tasks: [{id: T1}]\n', dev: 'phase: one\n' });
  p.write('.gitignore', '.hermes/STATE.md\nmerged/\n*.lock\n');
  p.commit();
  // Each clone has history files of its own, so git can revert the first without the second.
  await p.set('dev', { phase: 'two' });
  p.commit();
  const clone = p.clone();
  await clone.unset('dev', ['tasks[id=T1]'], { all: true });
  clone.commit();
  clone.git('revert --no-edit HEAD~1');
  expect(await conflictsOf(clone)).toEqual(['tasks[id=T1]: dropped, planner over dev']);
  await clone.call('resolve', { path: 'tasks[id=T1]', keep: 'dev' });
  expect(await outcome(clone, 'tasks')).toEqual([[], []]);
});

test('opposite rulings on two branches are a conflict', async () => {
  const p = await merged({ a: 'release: old\n', b: 'release: new\n' });
  const rule = (keep) => () => p.call('resolve', { path: 'release', keep });
  await fork(p, rule('a'), rule('b'));
  p.git('merge -q --no-edit other');
  expect(await outcome(p, 'release')).toEqual(['new', ['release: newest, b over a']]);
});

test('an increment counts though its agent is renamed before its two lines of history are joined', async () => {
  const p = agents({ a: '{}\n', b: '{}\n' });
  await fork(
    p,
    () => p.incr('a', 'n', 2),
    () => p.incr('b', 'n', 2),
  );
  p.git('merge -q --no-edit other');
  p.git(`mv ${stateFile('a')} ${stateFile('c')}`);
  p.commit();
  expect(await outcome(p, 'n')).toEqual([4, []]);
});

test.each([
  ['an append counts once', (p) => p.append('a', 'queue', 'job'), { queue: ['t', 'job'] }, []],
  [
    "main's command is dropped",
    (p) => p.save('a', `ci: red\n${PADDING}`),
    { ci: 'red' },
    ['ci: dropped, a over a'],
  ],
])('after a rebase of two commits, %s', async (_, first, values, conflicts) => {
  const p = await merged({ a: `ci: none\n${PADDING}` });
  await fork(
    p,
    async () => {
      await first(p);
      p.commit();
      await p.set('a', { m: 1 });
    },
    () => p.set('a', { ci: 'green' }),
  );
  p.git('rebase -q -X theirs main other');
  expect([await p.get(), await conflictsOf(p)]).toMatchObject([values, conflicts]);
});

test('a command that a second squash leaves out', async () => {
  const p = await merged({ a: 'phase: start\n' });
  await fork(
    p,
    () => p.set('a', { pr: 'done' }),
    () => p.set('a', { ci: 'green' }),
  );
  const squash = async (line) => {
    p.git(`merge -q --squash ${line}`);
    await p.merge();
    p.commit();
  };
  await squash('-X theirs other');
  await p.set('a', { deploy: 'done' });
  p.commit();
  p.git('checkout -q other');
  p.git('merge -q --squash -X ours main');
  p.commit();
  expect(await shown(p)).toContain('deploy');
});

test('a merge warns of a save whose base was read on another branch', async () => {
  const p = await merged({ a: 'x: 1\n', b: 'y: 1\n' });
  await p.call('init', [], { branches: true });
  p.commit();
  p.git('branch other');
  await p.set('a', { x: 2 });
  p.commit();
  const { version } = await p.call('get');
  p.git('checkout -q other');
  p.edit('b', `# _base: ${version}\nx: 2\ny: 2\n`);
  expect(p.run('merge').stderr).toContain('names a _base that is not known here');
});

describe.each(['this checkout', 'a clone'])('a save on a branch that lacks its base, seen in %s', (where) => {
  async function afterMeeting(more) {
    const p = await merged({ a: 'x: 1\n', b: 'y: 1\n' }, 'shared_state: {fields: {sent: sum}}\n');
    await p.call('init', [], { branches: true });
    p.commit();
    p.git('branch other');
    await p.incr('a', 'sent', 7);
    await p.append('a', 'queue', 'one');
    await p.append('a', 'queue', 'two');
    p.commit();
    const { value, version } = await p.call('get');
    await p.set('a', { queue: ['two'] });
    p.commit();
    p.git('checkout -q other');
    await p.save('b', `# _base: ${version}\n${stringify({ ...value, sent: 8, note: 'hi' })}`);
    await more(p);
    p.commit();
    p.git('checkout -q main');
    await p.merge();
    p.git('merge -q --no-edit other');
    return where === 'a clone' ? p.clone() : p;
  }

  test.each([
    ['nothing', () => {}, {}],
    ['a set', (p) => p.set('b', { y: 2 }), { y: 2 }],
    ['an edit in place', (p) => p.save('b', p.read(stateFile('b')).replace('hi', 'bye')), { note: 'bye' }],
  ])('counts as its difference once the branches meet, after %s', async (_, more, changed) => {
    const p = await afterMeeting(more);
    const expected = [{ x: 1, y: 1, sent: 8, queue: ['two'], note: 'hi', ...changed }, []];
    expect(await outcome(p)).toEqual(expected);
    await p.merge();
    p.commit();
    expect([await outcome(p), await outcome(p.clone())]).toEqual([expected, expected]);
  });

  test.each([
    ['sent', (p) => p.incr('b', 'sent', 100)],
    ['queue', (p) => p.append('b', 'queue', 'three')],
  ])('is a conflict where its agent has added to the guess, as in %s', async (path, more) => {
    expect(await conflictsOf(await afterMeeting(more))).toContain(`${path}: dropped, b over b`);
  });
});

describe.each([
  ['older', -3000],
  ['newer', 0],
])('a command, and a branch with an %s edit of its field that nothing has recorded', (_, shift) => {
  async function branches(isMergedAfterCommit) {
    const p = await merged({});
    p.write('.gitignore', '.hermes/STATE.md\nmerged/\n*.lock\n');
    await p.save('a', 'deploy: pending\n', Date.now() - 9000);
    p.commit(new Date(Date.now() - 8000).toISOString());
    p.git('branch other');
    await p.set('a', { deploy: 'done', note: 'shipped' });
    p.commit();
    if (isMergedAfterCommit) await p.merge();
    p.git('checkout -q other');
    if (!shift) await sleep(1100);
    p.edit('a', 'deploy: running\n');
    p.commit(new Date(Date.now() + shift).toISOString());
    p.git('checkout -q main');
    return p;
  }

  test.each([false, true])(
    'are a conflict when git takes the edit (merged after the commit: %s)',
    async (isMerged) => {
      const p = await branches(isMerged);
      p.git('merge -q --no-edit -X theirs other');
      for (const checkout of [p.clone(), p]) {
        await checkout.merge();
        expect(await outcome(checkout)).toEqual([
          { deploy: 'running', note: 'shipped' },
          ['deploy: dropped, a over a'],
        ]);
      }
    },
  );
});

test('saves that two clones commit with no merge count exactly in a third', async () => {
  const p = await merged({ planner: 'count: 10\n' }, 'shared_state: {fields: {count: sum}}');
  p.write('.gitignore', '.hermes/STATE.md\nmerged/\n*.lock\n');
  p.commit();
  const other = p.clone();
  for (const [here, agent] of [
    [p, 'a'],
    [other, 'b'],
    [p, 'a'],
    [other, 'b'],
  ]) {
    await saves(here, agent, (state) =>
      Object.assign(state, { count: state.count + (agent === 'a' ? 1 : 5) }),
    );
    here.commit();
  }
  p.git(['pull', '-q', '--no-rebase', '--no-edit', other.root, 'main']);
  for (const here of [p.clone(), p]) expect(await outcome(here, 'count')).toEqual([22, []]);
});

test('a file that a clone has read in the second of its commit is no copy of a later save', async () => {
  const p = agents(
    { planner: 'count: 10\ngoal: ship the release by Friday\n' },
    'shared_state: {fields: {count: sum}}',
  );
  const second = new Date(Math.floor(Date.now() / 1000 - 5) * 1000);
  p.commit(second.toISOString());
  const clone = p.clone();
  clone.write(stateFile('planner'), clone.read(stateFile('planner')), second.getTime() + 500);
  await saves(clone, 'b');
  await clone.get();
  await saves(p, 'a', (state) => state.count++);
  p.commit(second.toISOString());
  clone.git('pull -q');
  expect(await outcome(clone, 'count')).toEqual([11, []]);
});

test.each(['rebase -q -X theirs main other', 'cherry-pick -X theirs other'])(
  'a newer commit that `%s` lays over a command and an edit of the same agent ends neither unseen',
  async (replay) => {
    const p = await merged({ a: 'x: 0\n' });
    p.write('.gitignore', '.hermes/STATE.md\nmerged/\n*.lock\n');
    p.commit();
    p.git('branch other');
    await p.set('a', { deploy: 'done' });
    p.commit();
    await p.save('a', 'x: 0\ndeploy: done\nnote: one\n');
    await p.merge();
    p.commit();
    p.git('checkout -q other');
    await p.save('a', 'x: 0\nother: two\n');
    p.commit();
    p.git('checkout -q main');
    p.git(replay);
    const text = await shown(p);
    for (const word of ['done', 'one', 'two']) expect(text).toMatch(new RegExp(`\\b${word}\\b`));
  },
);

test.each([
  ['rebase', [['rebase', '-q', 'side']]],
  [
    'squash',
    [
      ['checkout', '-q', 'side'],
      ['merge', '--squash', '-q', 'main'],
      ['commit', '-qm', 'all'],
    ],
  ],
])('a %s that mixes commands into an unrecorded save counts them once', async (_, steps) => {
  const p = project({
    'hermes.config.yaml': 'shared_state: {fields: {spent: sum}}\n',
    '.gitignore': '.hermes/STATE.md\nmerged/\n',
    [stateFile('a')]: 'status: idle\nk1: 1\nspent: 5\nk2: 2\nqueue:\n  - p\n  - q\n',
  });
  await p.merge();
  p.commit();
  p.git(['checkout', '-qb', 'side']);
  p.ok('incr -a a spent 2');
  p.ok('append -a a queue invoices');
  p.commit();
  p.git(['checkout', '-q', 'main']);
  p.write(
    stateFile('a'),
    p.run('get --as a').stdout.replace('idle', 'busy').replace('  - p', '  - first\n  - p'),
  );
  p.commit();
  for (const step of steps) p.git(step);
  await p.merge();
  expect((await p.call('get')).value).toMatchObject({
    status: 'busy',
    spent: 7,
    queue: ['first', 'p', 'q', 'invoices'],
  });
  // The save may just as well have added 2 itself.
  expect(await conflictsOf(p)).toEqual([expect.stringContaining('spent: stale')]);
});

test.each(['ours', 'theirs'])(
  'an incr and an edit that come to one number on two branches are a conflict, with -X %s',
  async (side) => {
    const p = project({ '.gitignore': '.hermes/STATE.md\nmerged/\n' });
    await p.set('a', { sent: 10 });
    const saved = p.ok('get').replace('sent: 10', 'sent: 11');
    await p.save('b', saved);
    p.commit();
    p.git('checkout -qb side');
    await p.save('b', `${saved.replace('sent: 11', 'sent: 12')}note: hi\n`);
    p.commit();
    p.git('checkout -q main');
    await p.incr('b', 'sent');
    p.commit();
    p.git(`merge -q --no-edit -X ${side} side`);
    expect(await p.conflicts()).toContainEqual(expect.objectContaining({ path: 'sent', reason: 'dropped' }));
  },
);

test.each([true, false])(
  "an undone incr stays undone beside another agent's, on branches: %s",
  async (isBranched) => {
    const p = project();
    await p.incr('a', 'n', 1);
    await p.incr('a', 'n', 10);
    const [undo, add] = [() => p.call('undo', 'a'), () => p.incr('b', 'n', 100)];
    if (isBranched) await onBranches(p, undo, add);
    else await add().then(undo);
    expect([await p.get('n'), await p.conflicts()]).toEqual([101, []]);
    await p.incr('b', 'n', 1000);
    await p.incr('a', 'n', 5);
    expect(await p.get('n')).toBe(1106);
    await p.call('undo', 'a');
    expect(await p.get('n')).toBe(1101);
  },
);

test.each([
  ['another agent writes', (p) => p.set('b', { note: 'hi' })],
  ['the agent writes on', (p) => p.set('a', { note: 'hi' })],
])(
  'commands stand when their history is committed on a branch that lacks their file, where %s',
  async (_, write) => {
    const p = project({ '.gitignore': '.hermes/STATE.md\nmerged/\n' });
    await p.set('a', { deploy: 'pending', log: ['one'], x: 1, y: 2 });
    p.commit();
    p.git('branch side');
    await sleep(1100);
    await p.set('a', { deploy: 'done' });
    await p.append('a', 'log', 'two');
    await sleep(1100);
    p.git('commit -qam state');
    p.git('checkout -q side');
    await write(p);
    p.commit();
    p.git('checkout -q main');
    await p.merge();
    p.git('merge -q --no-edit side');
    expect(await outcome(p)).toEqual([{ deploy: 'done', log: ['one', 'two'], x: 1, y: 2, note: 'hi' }, []]);
  },
);

test.each([
  ['a command', (p) => p.set('a', { migration: 'done' }), () => {}],
  ['a save', (p) => saves(p, 'a', (state) => Object.assign(state, { migration: 'done' })), () => {}],
  [
    'a command and an edit',
    (p) => p.set('a', { migration: 'done' }),
    (p) => p.save('a', `${p.read(stateFile('a'))}note: hi\n`),
  ],
])(
  "%s is not lost when its branch merges main, and is then rebased with main's side",
  async (_, write, later) => {
    const p = project({ '.gitignore': '.hermes/STATE.md\nmerged/\n' });
    const commit = () => p.merge().then(() => p.commit());
    await p.set('a', { name: 'a' });
    await commit();
    p.git('checkout -qb side');
    await write(p);
    await commit();
    p.git('checkout -q main');
    await p.set('a', { ci: 'green' });
    await commit();
    p.git('checkout -q side');
    p.git('merge -q --no-edit -X ours main');
    await commit();
    await later(p);
    await commit();
    p.git('rebase -q -X ours main');
    expect(await shown(p)).toMatch(/migration.*(\n.*)?done/);
  },
);

test.each(['newest', 'sum'])(
  'under %s, an incr that two branches have undone is not taken off twice',
  async (rule) => {
    const p = await merged({}, `shared_state: {fields: {n: ${rule}}}`);
    await p.incr('a', 'n', 5);
    await p.incr('a', 'n', 3);
    const undo = () => p.call('undo', 'a');
    await onBranches(p, () => undo().then(() => p.incr('a', 'n')), undo, '-X ours ');
    expect(await p.get('n')).toBe(6);
  },
);
