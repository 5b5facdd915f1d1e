// A plain list merges in another way once an item has an id. That must bring back nothing.
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { agents } from '../support/project.js';

const TASK = { id: 'T1', title: 'Write docs' };

test.each(['a', 'b', 'c'])(
  'an item that was taken out stays out when %s appends one with an id',
  async (agent) => {
    const p = agents({ a: '{}', b: '{}', c: '{}' });
    await p.call('append', 'a', 'queue', 'send-invoice');
    await p.call('append', 'a', 'queue', 'call');
    await p.call('set', 'b', { queue: ['call'] }, { if: { queue: ['send-invoice', 'call'] } });
    await p.call('append', agent, 'queue', TASK);
    await p.call('append', agent, 'queue', 'later');
    expect((await p.call('get', 'queue')).value).toEqual(['call', TASK, 'later']);
    expect((await p.call('conflicts')).value).toEqual([]);
  },
);

test.each(['b', 'c'])(
  'an item that was taken out unseen stays in sight when %s appends one with an id',
  async (agent) => {
    const p = agents({ a: '{}', b: '{}', c: '{}' });
    await p.call('append', 'a', 'queue', 'send-invoice');
    await p.call('set', 'b', { queue: [] });
    await p.call('append', agent, 'queue', TASK);
    expect((await p.call('get', 'queue')).value).toEqual([TASK]);
    expect(p.read('.hermes/STATE.md')).toContain('send-invoice');
  },
);

test('a save that gives ids to the items of another agent is a conflict over each old one', async () => {
  const p = agents({ a: 'goal: ship\ntasks: [Write docs]\n', b: '{}' });
  await p.call('merge');
  const { version } = await p.call('get');
  p.write('.hermes/state/b.yml', `# _base: ${version}\n${stringify({ goal: 'ship', tasks: [TASK] })}`);
  const [conflict] = (await p.call('conflicts')).value;
  await p.call('resolve', { path: conflict.path, keep: 'b' });
  expect((await p.call('get', 'tasks')).value).toEqual([TASK]);
});

test('an agent can append to its scalar under union', async () => {
  const p = agents({ a: 'lessons_learned: one\n' });
  await p.call('append', 'a', 'lessons_learned', 'two');
  expect((await p.call('get', 'lessons_learned')).value).toEqual(['one', 'two']);
});

test('equal items that two agents append to a list with ids both count', async () => {
  const p = agents({ a: '{}', b: '{}' });
  await p.append('a', 'events', TASK);
  for (const agent of ['a', 'b']) await p.append(agent, 'events', { type: 'retry' });
  expect(await p.get('events')).toEqual([TASK, { type: 'retry' }, { type: 'retry' }]);
});
