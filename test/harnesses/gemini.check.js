import { expect, test } from 'vitest';
import { startRun } from './support/model.js';
import { keepsPrompts, routine, setUp } from './support/routine.js';

// It reads no settings in a subfolder, and its hooks cannot tell a subagent from its parent.
routine('gemini', { subfolder: false, subagentNames: false });

test('what runs a command or writes any file keeps its prompt', () => keepsPrompts('gemini'));

test('in a subfolder, the model is told what to do', async () => {
  const p = await setUp('gemini');
  const { context } = await startRun('gemini', p, { cwd: p.path('sub') });
  expect(context).toContain('tell the user to start it in the folder that has hermes.config.yaml');
});

test('other commands run as they did before init', async () => {
  const p = await setUp('gemini');
  const model = await startRun('gemini', p, { mode: 'yolo' });
  await model.shell('touch made');
  expect(p.exists('made')).toBe(true);
});
