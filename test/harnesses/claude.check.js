import { expect, test } from 'vitest';
import { startRun } from './support/model.js';
import { keepsPrompts, routine, setUp } from './support/routine.js';

routine('claude');

test('what runs a command or writes any file keeps its prompt', () => keepsPrompts('claude'));

test("in a subfolder, 0.2.0's set-up makes no second project", async () => {
  const p = await setUp('claude');
  const server = {
    command: 'hermes-state',
    args: ['mcp', '--root', `\${${'CLAUDE_PROJECT_DIR:-.'}}`],
    alwaysLoad: true,
  };
  p.write('.mcp.json', JSON.stringify({ mcpServers: { 'hermes-state': server } }));
  const model = await startRun('claude', p, { cwd: p.path('sub') });
  await model.ours('state_set', { fields: { x: 1 } });
  expect([await p.get('x'), p.exists('sub/.hermes')]).toEqual([1, false]);
});

test('the brief comes once, though two files have its hook', async () => {
  const { context } = await startRun('claude', await setUp('claude'));
  expect(context.match(/ci: red-from-a/g)).toHaveLength(1);
});

test('a subagent in a worktree cannot write to the main checkout through the server', async () => {
  const p = await setUp('claude');
  p.write(
    '.claude/agents/apart.md',
    '---\nname: apart\ndescription: Helps\nisolation: worktree\n---\nHelp.\n',
  );
  const flags = ['--allowedTools', 'mcp__hermes-state__file_write'];
  const model = await (await startRun('claude', p, { flags })).spawn('apart');
  expect(await model.ours('file_write', { path: 'made', content: 'x' })).toContain('Use your own tools');
  expect(await model.ours('state_set', { fields: { x: 1 } })).toContain('Use the hermes-state commands');
  expect(await model.ours('claim', { action: 'take', key: 'k' })).toContain('Use the hermes-state commands');
  await model.shell(`hermes-state claim take k --agent ${model.agent}`);
  expect([p.exists('made'), await p.call('claims')]).toMatchObject([false, [{ key: 'k' }]]);
});

test('a run that starts in a worktree has all its tools', async () => {
  const p = await setUp('claude');
  const model = await startRun('claude', p, { flags: ['--worktree', 'w'] });
  await model.ours('state_set', { fields: { x: 1 } });
  expect(p.ok('get x', { cwd: '.claude/worktrees/w' })).toBe('1\n');
});

test('a shell line that writes the state file and fails is recorded too', async () => {
  const p = await setUp('claude');
  const model = await startRun('claude', p, {
    env: { HERMES_STATE_AGENT: 'b' },
    flags: ['--allowedTools', 'Bash'],
  });
  await model.shell('echo "step: first" > .hermes/state/b.yml; exit 3');
  expect(p.read('.hermes/STATE.md')).toContain('step: first');
});
