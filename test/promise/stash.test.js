// Git can bring a stashed or uncommitted command back without changing the file.
import { expect, test } from 'vitest';
import { outcome } from '../support/cases.js';
import { merged } from '../support/project.js';

async function counted() {
  const p = await merged({});
  await p.call('init', [], { branches: true });
  await p.set('a', { n: 1 });
  p.commit();
  await p.incr('a', 'n');
  return p;
}

test('an increment that is stashed and popped counts, with no conflict', async () => {
  const p = await counted();
  p.git('stash -q');
  await p.merge();
  p.git('stash pop -q');
  expect(await outcome(p, 'n')).toEqual([2, []]);
});

test('if the agent has counted again meanwhile, it is a conflict', async () => {
  const p = await counted();
  p.git('stash -q');
  await p.incr('a', 'n');
  p.commit();
  p.git('stash pop -q');
  expect(await outcome(p, 'n')).toEqual([2, ['n: dropped, a over a']]);
});

test('so are increments on two branches whose history was not committed', async () => {
  const p = await counted();
  p.git('checkout -q -b other');
  p.git('commit -qam other');
  p.git('checkout -q main');
  await p.incr('a', 'n');
  p.git('commit -qam main');
  p.git('merge -q --no-edit other');
  expect(await outcome(p, 'n')).toEqual([2, ['n: dropped, a over a']]);
});

test('what a stash has put back on another branch is no dropped write', async () => {
  const p = await counted();
  await p.call('undo', 'a');
  p.commit();
  await p.set('a', { n: 5 });
  p.git('stash -q');
  p.git('checkout -q -b other');
  await p.set('a', { q: 1 });
  p.commit();
  p.git('checkout -q main');
  p.git('stash pop -q');
  await p.merge();
  p.commit();
  p.git('merge -q --no-edit -X ours other');
  expect(await outcome(p)).toEqual([{ n: 5, q: 1 }, []]);
});

test.each([
  [['clean -fdq'], 1],
  [['add -A', 'commit -qm state', 'revert --no-edit HEAD'], 1],
  [['checkout -qb other', 'add -A', 'commit -qm state', 'checkout -q main'], 0],
  [['stash -uq'], 0],
])('a command that changed history alone, and then git %j: %i warnings', async (steps, warned) => {
  const p = await merged({ a: 'ci: red\n', b: 'ci: green\n' });
  await p.call('init');
  p.commit();
  await p.set('a', { ci: 'red' });
  for (const step of steps) p.git(step);
  const missing = expect.objectContaining({
    message: expect.stringContaining("missing history of a's last commands"),
  });
  expect((await p.call('merge')).warnings).toEqual(Array(warned).fill(missing));
});
