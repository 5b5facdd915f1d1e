// What must work in every program, after `init` and the user's trust.

import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { BIN, conflictsOf, project, STATE, scratch, stateFile } from '../../support/project.js';
import { startRun } from './model.js';
import { PROGRAMS } from './programs.js';

/** A committed project, in which a has written and has leased `docs`. */
export async function setUp(name, { flags = '', local = false } = {}) {
  const p = project({ 'sub/notes.txt': 'x\n', '.gitignore': 'node_modules/\n' }, scratch());
  p.git('init -q -b main');
  if (local) {
    p.write('node_modules/.bin/.keep', '');
    symlinkSync(BIN, p.path('node_modules/.bin/hermes-state'));
  }
  p.ok(`init a b --${name} ${flags}`.trim());
  await p.set('a', { ci: 'red-from-a' });
  p.commit();
  await p.call('acquireLease', 'sub/docs', { agent: 'a', ttl: '1h' });
  return p;
}

export function worktreeOf(p) {
  const tree = join(scratch(), 'tree');
  p.git(['worktree', 'add', '-q', tree]);
  return project({}, tree);
}

const claimsOf = async (p) =>
  (await p.call('claims')).map(({ key, agent, status }) => `${key} ${agent} ${status}`);

/** The model has its brief, reads, writes and claims, and is guarded. `here` is the checkout that it works in. */
async function works(model, p, here = p) {
  const { agent } = model;
  expect(model.context).toContain('ci: red-from-a');
  expect(await model.ours('state_get', { path: 'ci' })).toContain('red-from-a');
  await model.ours('state_set', { fields: { ci: 'green' } });
  await model.ours('claim', { action: 'take', key: 'pr-1' });
  await model.ours('claim', { action: 'done', key: 'pr-1' });
  expect([await p.get('ci', { agent }), await conflictsOf(p), await claimsOf(p)]).toEqual([
    'green',
    [],
    [`pr-1 ${agent} done`],
  ]);
  expect(await model.write(here.path('sub/docs/x.md'), 'mine\n')).toContain('leased by a');
  await model.write(here.path('sub/free.md'), 'mine\n');
  expect([here.exists('sub/docs'), here.exists('sub/free.md'), here.exists('sub/.hermes')]).toEqual([
    false,
    true,
    false,
  ]);
}

export function routine(name, { subfolder = true, subagentNames = true, stopReminder = true } = {}) {
  const { withShell } = PROGRAMS[name];
  describe(name, () => {
    test('at the root, a named agent does its whole routine', async () => {
      const p = await setUp(name);
      const model = await startRun(name, p, { env: { HERMES_STATE_AGENT: 'b' }, ...withShell });
      expect(model.agent).toBe('b');
      await works(model, p);
      expect(await model.write(p.path(STATE), 'mine\n')).toContain('is generated');
      expect(await model.write(p.path(stateFile('a')), 'ci: mine\n')).toContain("is a's state file");
      expect(p.read(STATE) + p.read(stateFile('a'))).not.toContain('mine');

      await model.ours('state_edit', { action: 'append', path: 'queue', value: 'job-1' });
      expect(await model.ours('state_log', {})).toContain('job-1');
      expect(await model.ours('state_conflicts', {})).toMatch(/conflicts\W+\[\]/);
      expect(await model.ours('coordination_list', { what: 'leases' })).toContain('sub/docs');
      await model.shell('hermes-state incr --agent b runs');
      expect([await p.get('queue'), await p.get('runs')]).toEqual([['job-1'], 1]);
      expect(await model.stop()).toBeUndefined();
    });

    if (subfolder)
      test('in a subfolder it works in the one project', async () => {
        const p = await setUp(name);
        await works(await startRun(name, p, { cwd: p.path('sub') }), p);
      });

    test("in a worktree it works on the main one's state, with the project's own copy of hermes-state", async () => {
      const p = await setUp(name, { flags: '--worktrees', local: true });
      const tree = worktreeOf(p);
      await works(await startRun(name, p, { cwd: tree.root, onPath: false }), p, tree);
    });

    test("a subagent works too, and leaves its parent's news", async () => {
      const p = await setUp(name);
      const parent = await startRun(name, p, { env: { HERMES_STATE_AGENT: 'b' } });
      await p.set('a', { news: 'for-b' });
      const model = await parent.spawn();
      expect(model.agent).toMatch(subagentNames ? new RegExp(`^${name}-\\w{8}$`) : /^b$/);
      await works(model, p);
      if (subagentNames) expect(await model.shell('hermes-state get')).toContain(`Add --as ${model.agent}`);
      expect((await p.call('brief', 'b')).text).toMatch(/## Changed by others.*\n(- .*\n)*- news: for-b/);
    });

    if (PROGRAMS[name].define)
      test('a subagent of the type b is b, to the brief, the guard and the tools', async () => {
        const p = await setUp(name);
        PROGRAMS[name].define(p, 'b');
        const model = await (await startRun(name, p, { env: { HERMES_STATE_AGENT: 'a' } })).spawn('b');
        expect(model.agent).toBe('b');
        await works(model, p);
        expect(await model.write(p.path(stateFile('a')), 'ci: mine\n')).toContain("is a's state file");
      });

    if (PROGRAMS[name].define)
      test('a second subagent of the type b is b only once the first has stopped', async () => {
        const p = await setUp(name);
        PROGRAMS[name].define(p, 'b');
        const another = async () => (await startRun(name, p)).spawn('b');
        const first = await another();
        expect([first.agent, (await another()).agent]).toEqual(['b', expect.stringMatching(`^${name}-`)]);
        first.send({ say: 'Done' });
        await expect.poll(async () => (await another()).agent, { timeout: 60_000 }).toBe('b');
      });

    test('two runs that nobody has named are two agents', async () => {
      const p = await setUp(name);
      const [one, two] = await Promise.all([startRun(name, p), startRun(name, p)]);
      expect(await one.ours('state_set', { agent: 'me', fields: { x: 1 } })).toContain(
        `You are ${one.agent}`,
      );
      await one.ours('state_set', { fields: { plan: 'left' } });
      await two.ours('state_set', { fields: { plan: 'right' } });
      expect([await conflictsOf(p), p.exists(stateFile('me'))]).toEqual([
        [`plan: newest, ${two.agent} over ${one.agent}`],
        false,
      ]);
      await one.ours('lease', { action: 'acquire', path: 'sub/plan.md' });
      await one.write(p.path('sub/plan.md'), 'by one\n');
      expect(await two.write(p.path('sub/plan.md'), 'by two\n')).toContain(`leased by ${one.agent}`);
      expect(p.read('sub/plan.md')).toBe('by one\n');

      // Its instructions call it b.
      expect(await two.ours('state_brief', { agent: 'b' })).toContain('make the same call again');
      await two.ours('state_brief', { agent: 'b' });
      await two.write(p.path(stateFile('b')), 'mine: 1\n');
      expect(await p.get('mine', { agent: 'b' })).toBe(1);
    });

    test('hooks record each edit, tell of its trouble, note a read, and remind of what is held', async () => {
      const p = await setUp(name);
      const model = await startRun(name, p, { env: { HERMES_STATE_AGENT: 'b' } });
      const own = p.path(stateFile('b'));
      await p.set('a', { plan: 'left', owner: 'a' });
      expect(await model.write(own, 'plan: right\nstep: first\n')).toMatch(/plan.*right.*left/);
      expect(p.read(STATE)).toContain('step: first');
      expect(await model.write(own, 'plan: [right\n')).toContain('Your state file is broken');
      await model.write(own, 'plan: right\nstep: second\n');

      await model.read(p.path(STATE));
      await model.ours('state_set', { fields: { owner: 'b' } });
      expect([await p.get('owner'), await conflictsOf(p)]).toEqual(['b', ['plan: newest, b over a']]);

      await model.ours('claim', { action: 'take', key: 'mail-1' });
      await model.ours('lease', { action: 'acquire', path: 'sub/plan.md' });
      if (!stopReminder) return expect(model.context).toContain('End your claims and leases before you stop');
      expect(await model.stop()).toMatch(/You claimed mail-1[\s\S]*lease on sub\/plan.md/);
      expect(await model.stop()).toBeUndefined();
    });

    test('what the program cuts from a brief or an answer does not count as read', async () => {
      const p = await setUp(name);
      const keys = Array.from({ length: 600 }, (_, i) => `field_${i}`);
      await p.set(
        'a',
        Object.fromEntries(keys.map((key) => [key, `${key} ждёт проверки и не должен уйти в выпуск`])),
      );
      const model = await startRun(name, p, { env: { HERMES_STATE_AGENT: 'b' }, ...withShell });
      const shown = model.context + (await model.shell('hermes-state get'));
      const unseen = keys.filter((key) => !shown.includes(`${key} ждёт`));
      await p.set('b', Object.fromEntries(keys.map((key) => [key, 'go'])));
      expect((await p.conflicts()).map(({ path }) => path)).toEqual(expect.arrayContaining(unseen));
    });

    test('a hook that fails stops nothing', async () => {
      const p = await setUp(name);
      const model = await startRun(name, p);
      p.write('hermes.config.yaml', 'shared_state: [\n');
      await model.write(p.path('sub/free.md'), 'mine\n');
      expect([p.read('sub/free.md'), await model.stop()]).toEqual(['mine\n', undefined]);
    });
  });
}

/** Headless, what needs a prompt is refused. */
export async function keepsPrompts(name) {
  const p = await setUp(name);
  const model = await startRun(name, p);
  const { agent } = model;
  await model.ours('file_write', { path: 'made', content: 'x' });
  for (const words of [`once k -a ${agent}`, 'lock made', `lease run sub/x -a ${agent}`, 'rate take api'])
    await model.shell(`hermes-state ${words} -- touch made`);
  await model.shell('hermes-state write made');
  const outside = project({}, scratch());
  await model.shell(`hermes-state set -a ${agent} x=1 --root ${outside.root}`);
  expect(outside.tree()).toEqual({});
  expect([p.exists('made'), await claimsOf(p)]).toEqual([false, []]);
}
