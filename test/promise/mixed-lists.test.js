// A plain list merges in another way once an item has an id. That must bring back nothing.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { agents, merged } from '../support/project.js';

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

const KINDS = {
  text: (name) => name,
  record: (name) => ({ title: name }),
  task: (name) => ({ id: name, title: 'todo' }),
  keyed: (name) => ({ key: name, title: 'todo' }),
  box: (name) => ({ text: name, done: false }),
};

const edit = fc.record({
  agent: fc.constantFrom('a', 'b', 'c'),
  how: fc.constantFrom('save', 'save', 'append', 'set', 'set --base', 'set --if', 'unset --all'),
  add: fc.array(fc.constantFrom(...Object.keys(KINDS)), { maxLength: 2 }),
  drop: fc.array(fc.nat(), { maxLength: 2 }),
});

/** Gives the list that was meant, and all that the writer was told. */
async function write(p, state, { agent, how }, added, drop) {
  const { value, version } = await state.get(undefined, { as: agent });
  const old = value.todo ?? [];
  const picked = how === 'append' ? [] : drop.map((i) => old[i % old.length]);
  const gone = how === 'unset --all' ? [...new Set(picked.filter((item) => item?.id))] : picked;
  const todo = [...old.filter((item) => !gone.includes(item)), ...added];
  const told = [];
  if (how === 'save') p.edit(agent, `# _base: ${version}\n${stringify({ ...value, todo })}`);
  else if (how.startsWith('set')) {
    const options = { 'set --base': { base: version }, 'set --if': { if: { todo: value.todo ?? null } } };
    told.push((await state.set(agent, { todo }, options[how])).warnings);
  } else {
    for (const { id } of gone) await state.unset(agent, [`todo[id=${id}]`], { all: true });
    for (const item of added) await state.append(agent, 'todo', item);
  }
  return { todo, told: JSON.stringify([told, (await state.merge()).conflicts]) };
}

test(
  'whichever items have ids, a write adds and deletes what it says, or the writer is told',
  { timeout: 0 },
  () =>
    fc.assert(
      fc.asyncProperty(fc.array(edit, { minLength: 2, maxLength: 6 }), async (edits) => {
        const p = agents({ a: 'goal: ship\nci: green\n', b: '{}', c: '{}' });
        const state = p.open();
        const namesIn = (list = []) => JSON.stringify(list).match(/n\d+x/g) ?? [];
        let count = 0;
        for (const one of edits) {
          const added = one.add.map((kind) => KINDS[kind](`n${count++}x`));
          const { todo, told } = await write(p, state, one, added, one.drop);
          const [meant, now] = [todo, (await state.get('todo')).value].map(namesIn);
          expect(now).toEqual([...new Set(now)]);
          const differing = [...now, ...meant].filter((name) => now.includes(name) !== meant.includes(name));
          expect(differing.filter((name) => !told.includes(name))).toEqual([]);
          if (differing.length) return;
        }
      }),
      { numRuns: Math.ceil(fc.readConfigureGlobal().numRuns / 6) },
    ),
);

test.each([
  ["beside another agent's task", [TASK], ['email'], [TASK]],
  ['with the last task', [], ['email', TASK], []],
  ['as it adds the first task', [], ['email', 'call'], ['call', TASK]],
  ['as it gives the item an id', [], ['Write docs'], [TASK]],
  ['as it deletes the last task', ['call'], ['email', 'pay', TASK], ['call', 'pay']],
])('an agent deletes its own item %s', async (_, others, own, todo) => {
  const p = agents({ a: 'goal: ship\n', b: '{}' });
  for (const item of others) await p.append('a', 'todo', item);
  for (const item of own) await p.append('b', 'todo', item);
  const { version } = await p.call('get');
  await p.save('b', `# _base: ${version}\n${stringify({ goal: 'ship', todo })}`);
  expect([await p.get('todo'), await p.conflicts()]).toEqual([todo, []]);
});

test.each([
  ['{key: P-2}', []],
  ['{id: 1, key: P-2}', ['duplicate']],
])('an item keeps its name, and what others wrote into it, when %s is added', async (item, reasons) => {
  const first = '{id: 1, key: P-1, status: open}';
  const p = await merged({ planner: `tasks: [${first}]\n` });
  await p.set('worker', { 'tasks[id=1].status': 'done' }, { if: { 'tasks[id=1].status': 'open' } });
  await p.save('planner', `tasks: [${first}, ${item}]\n`);
  expect(await p.get('tasks')).toMatchObject([{ id: 1, key: 'P-1', status: 'done' }, { key: 'P-2' }]);
  expect((await p.conflicts()).map(({ reason }) => reason)).toEqual(reasons);
});
