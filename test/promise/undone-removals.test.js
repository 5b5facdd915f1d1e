import { expect, test } from 'vitest';
import { conflictsOf, merged, stateFile } from '../support/project.js';

const DONE = { id: 'T1', title: 'Send invoices', status: 'done', owner: 'dev' };

async function withDoneTask() {
  const p = await merged({
    planner: 'tasks: [{id: T1, title: Send invoices, status: open}]\n',
    lead: 'x: 1\n',
  });
  p.ok('brief -a dev');
  p.ok('set -a dev --if tasks[id=T1].owner=null tasks[id=T1].owner=dev tasks[id=T1].status=done');
  p.ok('brief -a lead');
  return p;
}

const idle = (p) => p.write(stateFile('dev'), 'run: idle\n');

test.each([
  ['edits the item', (p) => p.ok('set -a dev tasks[id=T1].pr=47'), { ...DONE, pr: 47 }],
  ['rewrites its file', idle, DONE],
  ['reopens the item', (p) => p.ok('set -a dev tasks[id=T1].status=again'), { ...DONE, status: 'again' }],
])('a removal is undone after its worker %s', async (_, meanwhile, task) => {
  for (const remover of ['planner', 'lead']) {
    const p = await withDoneTask();
    p.ok(`brief -a ${remover}`);
    p.ok(`unset --all -a ${remover} tasks[id=T1]`);
    meanwhile(p);
    await p.merge();
    p.ok(`undo -a ${remover}`);
    expect((await p.call('get', 'tasks')).value).toEqual([task]);
    expect((await conflictsOf(p)).filter((one) => one.includes('owner'))).toEqual([]);
    expect(p.run('set -a other --if tasks[id=T1].owner=null tasks[id=T1].owner=other').status).not.toBe(0);
  }
});

test('a second undo takes the item out again', async () => {
  const p = await withDoneTask();
  p.ok('unset --all -a lead tasks[id=T1]');
  idle(p);
  p.ok('undo -a lead');
  p.ok('undo -a lead');
  expect((await p.call('get', 'tasks')).value ?? []).toEqual([]);
});

test('an undo names a list that cannot come back as it was', async () => {
  const p = await merged({ lead: 'x: 1\n', dev: 'sent: [mail-1]\n' });
  p.ok('unset --all -a lead sent');
  idle(p);
  expect(p.run('undo -a lead').stderr).toContain('sent was [mail-1] before the removal');
});

test('after a list was removed, only an id that it had is said to be back', async () => {
  const p = await merged({ a: 'tasks: [{id: 1, title: one}]\n', b: 'x: 1\n' });
  p.ok('unset --all -a b tasks');
  const add = (id) => p.run(['append', '-a', 'c', 'tasks', '--yaml', `{id: ${id}, title: one}`]).stderr;
  expect(add(2)).not.toContain('brings back');
  expect(add(1)).toContain('brings back tasks[id=1]');
});

test('a removal names an item of a union by its list', async () => {
  const p = await merged({ a: 'seen: [p]\n' });
  p.write('hermes.config.yaml', 'shared_state: {fields: {seen: union}}\n');
  p.ok('brief -a b');
  expect(p.run('unset --all -a b seen').stderr).toContain("seen had a's p, which this removes");
});

test.each([
  ['appends', (p) => p.ok('append -a b q j5'), ['j2', 'j3', 'j4', 'j5']],
  ['takes another', (p) => p.ok(['set', '-a', 'b', '--yaml', '--if', 'q=[j3, j4]', 'q=[j4]']), ['j2', 'j4']],
])('an undo brings back no item that another agent had finished, and then %s', async (_, next, left) => {
  const p = await merged({ a: 'q: [j1, j2, j3, j4]\n', b: 'x: 1\n' });
  p.ok(['set', '-a', 'b', '--yaml', '--if', 'q=[j1, j2, j3, j4]', 'q=[j2, j3, j4]']);
  p.ok(['set', '-a', 'a', '--yaml', '--if', 'q=[j2, j3, j4]', 'q=[j3, j4]']);
  next(p);
  p.ok('undo -a a');
  expect((await p.get('q')).toSorted()).toEqual(left);
});

test('an undo of a value that was only given again names its effect, and can be undone', async () => {
  const p = await merged({ a: 's: done\n', b: 'x: 1\n' });
  p.ok('set -a b --if s=done s=reopened');
  p.ok('set -a a --if s=reopened s=done');
  expect(p.json('undo -a a').changes).toEqual([{ path: 's', from: 'done', to: 'reopened' }]);
  expect(p.json('undo -a a').changes).toEqual([{ path: 's', from: 'reopened', to: 'done' }]);
  expect(await p.get('s')).toBe('done');
  expect((await p.call('log')).value.slice(-2).map(({ to }) => to)).toEqual(['reopened', 'done']);
});

test.each([
  ['incident.status', 'incident', ['incident.host=db1']],
  ['incident.status', 'incident', []],
  ['phase', 'phase', []],
])('an undo of %s does not take back a later removal of %s, beside %j', async (path, top, more) => {
  const p = await merged({ a: 'x: 1\n', b: 'y: 1\n' });
  p.ok(['set', '-a', 'a', `${path}=open`, ...more]);
  p.ok(`set -a a ${path}=fixing`);
  p.ok(`unset --all -a b ${top}`);
  p.ok('undo -a a');
  expect(await p.get()).toEqual({ x: 1, y: 1 });
  expect(await p.conflicts()).toMatchObject([{ path, losers: [{ agent: 'a', value: 'open' }] }]);
  await p.set('a', { x: 2 });
  expect(await p.get()).toEqual({ x: 2, y: 1 });
  p.ok(`resolve ${path} --keep a`);
  expect([await p.get(path), await p.conflicts()]).toEqual(['open', []]);
});

test.each([
  ['queue', ['append -a a queue a1', 'append -a b queue b1'], 'append -a b queue b2', '[a1, b1]'],
  ['n', ['incr -a a n 5', 'incr -a b n 7'], 'incr -a b n', '12'],
])(
  'an undone removal of %s names what is missing, if its holder has added since',
  async (path, first, next, was) => {
    for (const adder of ['b', 'c']) {
      const p = await merged({ a: 'x: 1\n' });
      p.write('hermes.config.yaml', 'shared_state: {fields: {n: sum}}\n');
      for (const line of [...first, `unset --all -a a ${path}`, next.replace('-a b', `-a ${adder}`)])
        p.ok(line);
      const { stderr } = p.run('undo -a a');
      expect(stderr.includes(`${path} was ${was} before the removal`)).toBe(adder === 'b');
    }
  },
);
