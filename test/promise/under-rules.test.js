// Under a rule, a command builds on its agent's own value. Having read another's does not make that a handoff.
import { expect, test } from 'vitest';
import { outcome, saves } from '../support/cases.js';
import { conflictsOf, merged } from '../support/project.js';

const ruled = (fields) => merged({}, `shared_state: {fields: {${fields}}}`);

test.each([{}, { if: { 'build.sha': 'def' } }])(
  'a part of a whole record that brings back the rest is a conflict: %j',
  async (options) => {
    const p = await ruled('build: whole');
    await p.set('ci', { 'build.sha': 'abc', 'build.status': 'running' });
    await p.call('get', 'build', { as: 'dev' });
    await p.set('dev', { 'build.sha': 'def', 'build.status': 'running' });
    expect(await conflictsOf(p)).toEqual([]);
    await p.call('get', 'build', { as: 'ci' });
    const { overrode } = await p.set('ci', { 'build.status': 'green' }, options);
    expect([overrode, await conflictsOf(p)]).toEqual([['build'], ['build: newest, ci over dev']]);
  },
);

test('a count in a whole record is no conflict of its agent with itself', async () => {
  const p = await ruled('build: whole');
  await p.set('a', { 'build.sha': 'abc', 'build.n': 1 });
  await p.incr('a', 'build.n');
  expect(await outcome(p, 'build')).toEqual([{ sha: 'abc', n: 2 }, []]);
});

test.each(['b', 'lead'])('what %s adds under an owner does not hide what it has read', async (agent) => {
  const p = await ruled('release: {owner: lead}');
  await p.append('a', 'release.blockers', 'bug-1');
  await p.set('a', { 'release.attempts': 10 });
  await p.call('brief', agent);
  await p.append(agent, 'release.blockers', 'bug-2');
  await p.incr(agent, 'release.attempts');
  expect((await p.conflicts()).map(({ losers }) => losers[0].value)).toEqual([['bug-1'], 10]);
});

test('an increment that max leaves without effect says so', async () => {
  const p = await ruled('n: max');
  await p.set('a', { n: 10 });
  expect((await p.call('incr', 'b', 'n')).warnings).toEqual([expect.stringContaining('n is still 10')]);
});

test("a field that is saved beside the agents' entries under per_agent joins the saver's own", async () => {
  const p = await ruled('run: per_agent');
  await p.set('a', { 'run.status': 'busy' });
  await p.set('b', { 'run.checkpoint': 500 });
  await saves(p, 'b', (state) => Object.assign(state.run, { status: 'working' }));
  const run = { a: { status: 'busy' }, b: { checkpoint: 500, status: 'working' } };
  expect(await outcome(p, 'run')).toEqual([run, []]);
  await p.set('b', { 'run.checkpoint': 600 });
  expect(await outcome(p, 'run.b')).toEqual([{ checkpoint: 600, status: 'working' }, []]);
});

test("with no base, a per_agent record that has its own agent's name as a key is read as it is", async () => {
  const p = await ruled('run: per_agent');
  await p.save('qa', 'run: {qa: {status: a}, status: b}\n');
  expect(await outcome(p, 'run')).toEqual([{ qa: { qa: { status: 'a' }, status: 'b' } }, []]);
});
