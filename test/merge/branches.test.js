import fc from 'fast-check';
import { expect, test } from 'vitest';
import { conflictsOf, merged, project, scratch, stateFile } from '../support/project.js';

test('conflicts --into agrees with a real git merge and merge, and writes nothing', async () => {
  const step = fc.record({
    onBranch: fc.boolean(),
    agent: fc.constantFrom(0, 1),
    key: fc.constantFrom('x', 'y'),
    direct: fc.boolean(),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 2, maxLength: 6 }), async (steps) => {
      const p = project();
      const state = p.open();
      await state.init([], { branches: true });
      await state.set('old', { x: 0, y: 0 });
      let second = Math.ceil(Date.now() / 1000) - 100;
      p.commit();
      p.git('branch topic');
      for (const [i, { onBranch, agent, key, direct }] of steps.entries()) {
        const name = `${onBranch ? 'topic' : 'main'}${agent}`;
        p.git(`checkout -q ${onBranch ? 'topic' : 'main'}`);
        if (direct) p.edit(name, `${key}: v${i}\n`);
        else await p.open().set(name, { [key]: `v${i}` });
        p.commit(new Date(second++ * 1000).toISOString());
      }
      p.git('checkout -q topic');
      const files = [p.tree(), p.git('count-objects')];
      const preview = await p.open().conflicts({ into: 'main' });
      expect([p.tree(), p.git('count-objects')]).toEqual(files);

      const real = p.clone('-b', 'main');
      const losses = async () =>
        (await real.open().conflicts()).value.flatMap(({ path, losers }) =>
          losers.map(({ agent, value }) => [path, agent, value].join()),
        );
      const [before, old] = [(await real.open().get()).value, await losses()];
      real.git('merge -q --no-edit origin/topic');
      await real.open().merge();
      const fresh = (await losses()).filter((loss) => !old.includes(loss)).map((loss) => loss.split(',')[0]);
      expect({ ...before, ...Object.fromEntries(preview.changes.map(({ path, to }) => [path, to])) }).toEqual(
        (await real.open().get()).value,
      );
      expect(preview.value.map(({ path }) => path).sort()).toEqual([...new Set(fresh)].sort());
    }),
    { numRuns: Number(process.env.RUNS ?? 15) },
  );
});

test("a branch is not blamed for main's conflicts, and its uncommitted edits count", async () => {
  const p = await merged({ a: 'ci: red\n', b: 'ci: green\n' });
  p.write('code.txt', '1');
  p.commit();
  p.git('branch topic');
  p.write('code.txt', '2');
  await p.set('a', { on_main: 1 });
  p.commit();
  p.git('checkout -q topic');
  p.write('code.txt', '3');
  await p.set('c', { n: 1 });
  p.commit();
  expect(p.json('conflicts --into main --fail-on-conflict')).toEqual({
    changes: [{ path: 'n', to: 1 }],
    conflicts: [],
  });
  await p.set('c', { on_main: 2 });
  expect(p.run('conflicts --into main --fail-on-conflict')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('on_main: 1 → 2'),
  });
  p.edit('a', 'ci: red\non_main: 3\n');
  expect(p.run('conflicts --into main')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('conflict markers'),
  });
});

test('annotations keep to ten, and the summary has the rest', async () => {
  const text = (value) => Array.from({ length: 14 }, (_, i) => `k${i}: ${value}\n`).join('');
  const p = await merged({ a: text(1), b: text(2) });
  const stdout = p.ok('conflicts', {
    env: { GITHUB_ACTIONS: 'true', GITHUB_STEP_SUMMARY: p.path('summary') },
  });
  expect([stdout.match(/^::warning/gm).length, p.read('summary').match(/^\| k\d/gm).length]).toEqual([
    10, 14,
  ]);
});

test("after init --worktrees, every worktree uses the main one's state, and an edit in the wrong one is reported", async () => {
  const p = await merged({ lead: 'tasks: [{id: T1, status: open}]\n' });
  p.commit();
  const [early, late] = [`${scratch()}/early`, p.path('trees/late')].map((folder, i) => {
    if (i) p.ok('init --worktrees');
    p.git(['worktree', 'add', '-q', '-b', `b${i}`, folder]);
    return project({}, folder);
  });
  early.ok('set --agent dev tasks[id=T1].status=done');
  p.ok('set --agent lead n=1');
  expect([
    late.ok('get tasks[id=T1].status'),
    early.git('status --porcelain'),
    await conflictsOf(late),
  ]).toEqual(['done\n', '', []]);
  expect(p.run('merge').stderr).not.toContain('warning');
  late.ok('lease acquire docs --agent a');
  expect([early, p].map((place) => place.run('lease acquire docs/x --agent b --no-wait').code)).toEqual([
    75, 75,
  ]);
  early.edit('lead', 'n: 2\n');
  expect(p.run('merge').stderr).toContain(
    `${early.path(stateFile('lead'))}:1:1 was edited in a linked worktree`,
  );
});

test('a STATE.md that a linked worktree has checked out is warned of, and init has git ignore it', async () => {
  const p = await merged({ a: 'invoice: unsent\n' });
  p.commit();
  p.ok('init --worktrees');
  const folder = `${scratch()}/linked`;
  p.git(['worktree', 'add', '-q', '-b', 'linked', folder]);
  expect(project({}, folder).run('merge').stderr).toContain('is a copy that no merge keeps current');
  expect(p.git('check-ignore --no-index .hermes/STATE.md')).toContain('STATE.md');
});
