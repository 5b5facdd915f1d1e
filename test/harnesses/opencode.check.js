import { expect, test } from 'vitest';
import { startRun } from './support/model.js';
import { routine, setUp } from './support/routine.js';

// `opencode run` exits as soon as its model stops.
routine('opencode', { stopReminder: false });

test('a session that outlives its turn is reminded of its claim', async () => {
  const model = await (await startRun('opencode', await setUp('opencode'))).spawn();
  await model.ours('claim', { action: 'take', key: 'mail-1' });
  expect(await model.stop()).toContain('You claimed mail-1');
});

test('our tools cost under two thirds of the 8,555 characters that they did in 0.2.0', async () => {
  const { request } = await startRun('opencode', await setUp('opencode'));
  const ours = request.tools.filter(({ name }) => name.startsWith('hermes-state_'));
  expect(ours).toHaveLength(12);
  expect(JSON.stringify(ours).length).toBeLessThan((8555 * 2) / 3);
});

test('a subagent that is resumed after a restart keeps its own name', async () => {
  const [p, env] = [await setUp('opencode'), { HERMES_STATE_AGENT: 'b' }];
  const parent = await startRun('opencode', p, { env });
  const first = await parent.spawn();
  first.send({ say: 'Done.' });
  const [task_id] = /ses_\w+/.exec(await parent.next());
  await parent.stop();
  const again = await startRun('opencode', p, { env, home: parent.home, flags: ['--continue'] });
  expect((await again.spawn(undefined, { task_id })).agent).toBe(first.agent);
});
