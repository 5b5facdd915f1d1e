// Under a rule, a command builds on its agent's own value. Having read another's does not make that a handoff.
import { renameSync } from 'node:fs';
import { expect, test } from 'vitest';
import { onBranches, outcome, saves, shown } from '../support/cases.js';
import { conflictsOf, merged, stateFile } from '../support/project.js';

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

test("under per_agent, a save from an older base keeps its agent's later append, and shows its later count", async () => {
  const p = await ruled('run: per_agent');
  await p.set('a', { run: { done: ['x'], n: 1 } });
  const { version } = await p.call('get');
  await p.append('a', 'run.done', 'y');
  await p.incr('a', 'run.n');
  await p.save('a', `# _base: ${version}\nrun: {a: {done: [x, z], n: 2}}\n`);
  expect(await outcome(p, 'run.a.done')).toEqual([['x', 'y', 'z'], ['run.n: dropped, a over a']]);
  expect((await p.conflicts())[0].winner.value).toBe(2);
});

test('under whole, such a save is a conflict', async () => {
  const p = await ruled('run: whole');
  await p.set('a', { run: { done: ['x'] } });
  const { version } = await p.call('get');
  await p.append('a', 'run.done', 'y');
  await p.save('a', `# _base: ${version}\nrun: {done: [x, z]}\n`);
  expect(await p.conflicts()).toMatchObject([{ losers: [{ value: { done: ['x', 'y'] } }] }]);
});

test("a removal for all leaves in sight the per_agent entries that came after its writer's brief", async () => {
  const p = await ruled('run: per_agent');
  await p.set('b', { 'run.status': 'busy' });
  await p.call('brief', 'b');
  await p.set('a', { 'run.checkpoint': 41 });
  await p.unset('b', ['run'], { all: true });
  expect(await shown(p)).toContain('checkpoint: 41');
});

test('under per_agent, a set names the appended items that it takes out', async () => {
  const p = await ruled('run: per_agent');
  await p.append('a', 'run.done', 'one');
  const { warnings } = await p.set('a', { 'run.done': ['two'] });
  expect(warnings).toEqual([expect.stringContaining('run.done no longer has your own one')]);
});

test('under whole, increments on two branches are a conflict', async () => {
  const p = await ruled('build: whole');
  await p.set('a', { build: { tries: 1 } });
  const count = () => p.incr('a', 'build.tries');
  await onBranches(p, count, count);
  expect(await outcome(p, 'build.tries')).toEqual([2, ['build: dropped, a over a']]);
});

test('under sum, a patch that sends back a total from before an increment is a conflict', async () => {
  const p = await ruled('n: sum');
  await p.set('a', { n: 10, phase: 'start', repo: 'api' });
  const read = await p.get(undefined, { as: 'a' });
  await p.incr('a', 'n', 5);
  await p.set('a', {}, { patch: { ...read, phase: 'end' } });
  expect(await p.conflicts()).toMatchObject([{ path: 'n', losers: [{ value: 15 }] }]);
});

test("a number that may be a saved total or the agent's own share is a conflict", async () => {
  const p = await merged({ b: 'prs: 2\n' }, 'shared_state: {fields: {prs: sum}}');
  await p.save('c', 'prs: 3\n');
  await saves(p, 'b', (state) => state.prs++);
  await p.merge();
  await p.save('a', 'prs: 1\n');
  await p.save('c', 'prs: 4\n');
  await p.save('b', 'prs: 4\n');
  expect(await conflictsOf(p)).toEqual([expect.stringMatching(/^prs: stale, . over b$/)]);
});

test.each(['run: {a: {step: idle, next: review}, b: {step: idle}}', 'run: {a: review}'])(
  "what a file with no base has in another agent's entry is a conflict: %s",
  async (text) => {
    const p = await ruled('run: per_agent');
    for (const agent of ['a', 'b']) await p.set(agent, { 'run.step': 'idle' });
    await p.save('b', `${text}\n`);
    expect([await conflictsOf(p), await shown(p)]).toEqual([
      expect.arrayContaining([expect.stringContaining('owner, a over b')]),
      expect.stringContaining('review'),
    ]);
  },
);

test("a key that a new rule makes another agent's entry is a conflict", async () => {
  const p = await merged({ dev: 'notes: wrote parser\n' });
  await p.save('lead', 'notes: {dev: fix login, lead: plan sprint}\n');
  p.ok('resolve notes --rule per_agent');
  p.ok('merge');
  expect(p.read('.hermes/STATE.md')).toContain('fix login');
});

const PLAN = 'plan: [{id: 1, status: open}, {id: 2, status: shipped}]\n';

test.each([
  ['a field of an item', PLAN, (p) => p.set('b', { 'plan[id=1].status': 'done' })],
  ['an append', PLAN, (p) => p.append('b', 'plan', { id: 3 })],
  ['an append to a plain list', 'plan: [shipped]\n', (p) => p.append('b', 'plan', 'announce')],
  ['a patch of an item', PLAN, (p) => p.set('b', {}, { patch: { plan: [{ id: 1, status: 'done' }] } })],
  ['a patch', 'plan: {x: shipped, y: 1}\n', (p) => p.set('b', {}, { patch: { plan: { y: 2 } } })],
  [
    'a patch with a base',
    'plan: {x: shipped, y: 1}\n',
    (p, base) => p.set('b', {}, { patch: { plan: { y: 2 } }, base }),
  ],
])('what %s takes from a whole value is a conflict, also after a read', async (_, text, write) => {
  const p = await ruled('plan: whole');
  await p.save('a', text);
  await write(p, (await p.call('get', undefined, { as: 'b' })).version);
  expect([await conflictsOf(p), await shown(p)]).toEqual([
    ['plan: newest, b over a'],
    expect.stringContaining('shipped'),
  ]);
});

test("a change of another agent's entry stays a conflict through the next save, until a ruling", async () => {
  const p = await ruled('run: per_agent');
  await p.set('a', { 'run.step': 'busy' });
  await saves(p, 'b', (state) => Object.assign(state.run.a, { step: 'crashed' }));
  await saves(p, 'b');
  expect(await conflictsOf(p)).toEqual(['run.a.step: owner, a over b']);
  await p.call('resolve', { path: 'run', keep: 'a' });
  expect(await outcome(p, 'run')).toEqual([{ a: { step: 'busy' } }, []]);
});

test("a first field beside the others' entries makes the saver's entry", async () => {
  const p = await ruled('run: per_agent');
  await p.set('a', { 'run.step': 'busy' });
  await saves(p, 'b', (state) => Object.assign(state.run, { step: 'idle' }));
  expect(await outcome(p, 'run')).toEqual([{ a: { step: 'busy' }, b: { step: 'idle' } }, []]);
});

test.each([
  ['incr', (p) => p.incr('b', 'reviewed')],
  ['a save', (p) => saves(p, 'b', (state) => state.reviewed++)],
])(
  'a count that was taken for a copy stays a conflict when its agent adds to the sum by %s',
  async (_, add) => {
    const template = 'goal: Review every open pull request today\nreviewed: 3\n';
    const p = await ruled('reviewed: sum');
    for (const agent of ['a', 'b']) await p.save(agent, template);
    await add(p);
    expect(await outcome(p, 'reviewed')).toEqual([4, ['reviewed: stale, a over b']]);
  },
);

test.each([
  ['a share', (own) => void own.n++],
  ['a list', (own) => void Object.assign(own, { findings: ['from-a'] })],
])("an update of %s of the agent's own is not held against a base", async (_, change) => {
  const p = await ruled('n: sum');
  await p.incr('a', 'n', 5);
  await p.incr('b', 'n', 30);
  await p.append('b', 'findings', 'from-b');
  const { value, version: base } = await p.call('get');
  await expect(p.call('update', 'a', change, { base })).rejects.toThrow('nothing was written');
  await p.call('update', 'a', () => ({ ...value, n: value.n + 1 }), { base });
  expect(await outcome(p)).toEqual([{ n: 36, findings: ['from-b'] }, []]);
});

test('a library that stays open goes by a rule that another process has added', async () => {
  const p = await merged({ a: 'runs: 2\n', b: 'runs: 3\n' });
  const state = p.open();
  expect((await state.get('runs')).value).toBe(3);
  p.ok('resolve runs --rule sum');
  await state.incr('a', 'runs', 1);
  expect(p.read('.hermes/STATE.md')).toContain('runs: 6');
});

test.each([
  [{ sha: 'AAA', status: 'red' }, 'build: {sha: BBB, status: green}\n'],
  [[{ id: 'AAA', status: 'red' }], 'build: [{id: BBB, status: green}]\n'],
])(
  'a whole value that has lost stays a conflict when its agent saves the winner with a change: %j',
  async (build, text) => {
    const p = await merged({}, 'shared_state: {fields: {build: whole}}');
    await p.set('a', { build });
    await p.save('b', text);
    await p.get(undefined, { as: 'a' });
    await p.save('a', text.replace('green', 'shipped'));
    expect(JSON.stringify(await p.conflicts())).toContain('AAA');
  },
);

test.each([
  ['set', { sha: 'AAA', status: 'red' }, (p, word) => p.set('b', { [`build.${word}`]: 'yes' })],
  ['append', ['AAA'], (p, word) => p.append('b', 'build', word)],
])(
  'a second %s on a part of a whole value leaves the conflict that the first has made',
  async (_, build, write) => {
    const p = await merged({}, 'shared_state: {fields: {build: whole}}');
    await p.set('a', { build });
    await p.get('build', { as: 'b' });
    for (const word of ['checked', 'signed']) await write(p, word);
    expect(await conflictsOf(p)).toEqual(['build: newest, b over a']);
  },
);

test("an edit of a whole record that lacks its agent's command is a conflict", async () => {
  const p = await merged({ b: 'build: {sha: aaa, status: red}\n' }, 'shared_state: {fields: {build: whole}}');
  const { version } = await p.call('get');
  await p.set('b', { 'build.sha': 'bbb' });
  for (const status of ['red', 'green'])
    await p.save('b', `# _base: ${version}\nbuild: {sha: aaa, status: ${status}}\nnote: hi\n`);
  expect(await outcome(p, 'build')).toEqual([{ sha: 'aaa', status: 'green' }, ['build: dropped, b over b']]);
});

test("a key in an agent's own entry may be an agent's name, unless it would be the only one", async () => {
  const p = await merged({ review: 'x: 1\n', docs: 'y: 1\n' });
  p.write('hermes.config.yaml', 'shared_state: {fields: {run: per_agent}}\n');
  expect(p.run('set -a review run.review.review=approved').stderr).toContain('cannot be the only key');
  for (const pair of ['status=busy', 'review=approved', 'docs=updated'])
    p.ok(`set -a review run.review.${pair}`);
  expect(await p.get('run')).toEqual({ review: { status: 'busy', review: 'approved', docs: 'updated' } });
});

test.each(['newest', 'union', 'per_agent'])(
  'under %s, nothing is added inside an item that has no id',
  async (rule) => {
    const p = await ruled(`jobs: ${rule}`);
    await p.set('a', { jobs: [{ name: 'build', runs: 0, results: [] }] });
    await expect(p.incr('a', 'jobs[name=build].runs')).rejects.toThrow('have no id');
    await expect(p.append('a', 'jobs[name=build].results', 'ok')).rejects.toThrow('have no id');
    await expect(p.incr('a', 'new[name=build].runs')).rejects.toThrow('have no id');
    await p.incr('a', 'keyed[key=build].runs');
    await p.call('resolve', { path: 'jobs', rule: 'by=name' });
    await p.incr('a', 'jobs[name=build].runs');
    expect(await p.get('jobs')).toEqual([{ name: 'build', runs: 1, results: [] }]);
  },
);

test('a patch is told when max keeps a higher number', async () => {
  const p = await ruled('peak: max');
  await p.set('a', { peak: 9 });
  const { warnings } = await p.set('b', {}, { patch: { peak: 3, note: 'hi' } });
  expect(warnings).toEqual([expect.stringContaining('peak is now 9, not 3')]);
});

test.each(['', 'note: hi\n'])(
  'a saved state that is renamed keeps its entry under per_agent, with %j added',
  async (more) => {
    const p = await ruled('run: per_agent');
    await p.set('dev', { 'run.step': 'build', release: 1 });
    await p.set('docs', { 'run.step': 'idle' });
    await p.save('dev', p.ok('get').replace('build', 'deployed').replace('release: 1', 'release: 2'));
    renameSync(p.path(stateFile('dev')), p.path(stateFile('backend')));
    if (more) p.edit('backend', p.read(stateFile('backend')) + more);
    await p.merge();
    await p.set('backend', { 'run.since': 'noon' });
    expect(await outcome(p, 'run')).toEqual([
      { backend: { step: 'deployed', since: 'noon' }, docs: { step: 'idle' } },
      [],
    ]);
  },
);
