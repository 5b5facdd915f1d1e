import { expect, test } from 'vitest';
import { startRun } from './support/model.js';
import { routine, setUp, worktreeOf } from './support/routine.js';

routine('codex');

const env = { HERMES_STATE_AGENT: 'b' };

test('file_write keeps its prompt', async () => {
  const p = await setUp('codex');
  await (await startRun('codex', p)).ours('file_write', { path: 'made', content: 'x' });
  expect(p.exists('made')).toBe(false);
});

test('in the sandbox, commands work with a cold cache and a read-only .git', async () => {
  const p = await setUp('codex');
  const model = await startRun('codex', p, { env });
  p.edit('b', 'by_git: committed\n');
  p.commit();
  const cold = (line) => {
    p.remove('.hermes/run/cache');
    return model.shell(`hermes-state ${line}`);
  };
  expect(await cold('get by_git')).toContain('committed');
  await cold('set -a b x=1');
  for (let i = 0; i < 2; i++) await cold(`once k -a b -- sh -c 'echo ran >> sub/log'`);
  await cold('claim take k2 -a b');
  expect([await p.get('x'), p.read('sub/log'), (await p.call('claims')).length]).toEqual([1, 'ran\n', 2]);
});

test.each([
  ['a subfolder', (p) => p.path('sub')],
  ['a worktree', (p) => worktreeOf(p).root],
])('in %s, the sandbox lets it read, and it is told how to write', async (_, folderIn) => {
  const p = await setUp('codex', { flags: '--worktrees' });
  const cwd = folderIn(p);
  const model = await startRun('codex', p, { cwd, env });
  p.remove('.hermes/run/cache');
  expect(await model.shell('hermes-state get ci')).toContain('red-from-a');
  for (const line of ['set -a b x=1', 'claim take k -a b'])
    expect(await model.shell(`hermes-state ${line}`)).toMatch(new RegExp(`MCP tools.*--add-dir ${p.root}`));

  const wider = await startRun('codex', p, { cwd, env, flags: ['--add-dir', p.root] });
  await wider.shell('hermes-state set -a b x=1 && hermes-state once k -a b -- true');
  expect([await p.get('x'), await p.call('claims')]).toMatchObject([1, [{ status: 'done' }]]);
});
