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
