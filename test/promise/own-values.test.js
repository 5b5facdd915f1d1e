// A read shows only winners, and a file may lack what its agent has said. Neither loses an agent's own value.
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { onBranches, outcome, saves, shown } from '../support/cases.js';
import { agents, conflictsOf, merged } from '../support/project.js';

const losers = async (p) => (await p.conflicts()).flatMap((one) => one.losers.map(({ value }) => value));

describe('the loser of a conflict keeps its value in sight', () => {
  test.each([
    ['a patch', (p, patch) => p.set('a', {}, { patch })],
    ['a file', (p, state) => p.save('a', stringify(state))],
    ['a condition', (p, state) => p.set('a', state, { if: { blockers: ['no key'] } })],
  ])("when it adds to the winner's list, by %s", async (_, write) => {
    const p = await merged({ a: 'blockers: [db down]\n', b: 'blockers: [no key]\n' });
    await write(p, { blockers: [...(await p.get('blockers', { as: 'a' })), 'disk full'] });
    expect([await p.get('blockers'), await losers(p)]).toEqual([['no key', 'disk full'], [['db down']]]);
  });

  test("when it changes the winner's value in a save", async () => {
    const p = await merged({ a: 'reviewed: 500\n', b: 'reviewed: 3\n' });
    await saves(p, 'a', (state) => state.reviewed++);
    expect([await outcome(p, 'reviewed'), await shown(p)]).toEqual([[4, []], expect.stringContaining('500')]);
  });

  test('and a count that it has lost in that way is a conflict', async () => {
    const p = await merged({});
    await p.incr('a', 'reviewed', 500);
    await p.save('b', 'reviewed: 3\n');
    await saves(p, 'a', (state) => state.reviewed++);
    expect([await p.get('reviewed'), await losers(p)]).toEqual([4, [500]]);
  });

  test('when it saves a copy that is too small to be known for one', async () => {
    const p = await merged({ a: 'release: new\n', b: 'release: old\n' });
    await p.save('a', stringify({ ...(await p.get()), note: 'hi' }));
    expect(await losers(p)).toEqual(['new']);
  });

  test('when it sends back all that it read', async () => {
    const p = await merged({ a: 'finding: a hole in the login\n', b: 'finding: a typo in the README\n' });
    await p.set('a', {}, { patch: await p.get() });
    expect(await losers(p)).toEqual(['a hole in the login']);
  });

  test.each([
    ['empties it', false, []],
    ['replaces it', false, ['job-Z']],
    ['adds to it, after a handoff', true, ['job-B', 'job-C']],
    ['empties it, after a handoff', true, []],
  ])("when it sets the winner's list, and %s", async (_, isRead, queue) => {
    const p = await merged({});
    await p.append('a', 'queue', 'job-A');
    if (isRead) await p.get(undefined, { as: 'b' });
    await p.save('b', 'queue: [job-B]\n');
    await p.get('queue', { as: 'a' });
    await p.set('a', { queue });
    expect([await p.get('queue'), await shown(p)]).toEqual([queue, expect.stringContaining('job-A')]);
  });

  test('but not when it agrees by a plain set, or edits its own value', async () => {
    const p = await merged({ a: 'x: 1\ny: 1\n', b: 'x: 2\ny: 2\n' });
    await p.get();
    await p.save('a', 'x: 1\ny: 3\n');
    await p.set('a', { x: 2 });
    expect(await conflictsOf(p)).toEqual(['y: newest, a over b']);
  });
});

describe("a command over another agent's value", () => {
  const handedOver = async () => {
    const p = await merged({ a: 'deploy: pending\n' });
    await p.get(undefined, { as: 'b' });
    await p.set('b', { deploy: 'done' });
    await p.save('b', 'note: hi\n');
    expect(await outcome(p, 'deploy')).toEqual(['done', []]);
    return p;
  };

  test('that a rewrite has left out is a conflict if that agent changes the field unread', async () => {
    const p = await handedOver();
    await p.set('a', { deploy: 'running' });
    await p.save('b', 'note: later\n');
    expect(await outcome(p, 'deploy')).toEqual(['running', ['deploy: dropped, a over b']]);
  });

  test('and is none if that agent has read it', async () => {
    const p = await handedOver();
    await p.get(undefined, { as: 'a' });
    for (const deploy of ['running', 'live']) await p.set('a', { deploy });
    expect(await outcome(p, 'deploy')).toEqual(['live', []]);
  });

  test('is dropped once that agent has left the field out too', async () => {
    const p = await handedOver();
    await p.save('a', 'other: 1\n');
    await p.save('b', 'note: later\n');
    expect(await losers(p)).toEqual(['done']);
    await p.call('resolve', { path: 'deploy', keep: 'b' });
    expect(await outcome(p, 'deploy')).toEqual(['done', []]);
  });

  test.each([
    ['x: pending\n', (p) => p.set('b', { x: 'done' })],
    ['x: 10\n', (p) => p.incr('b', 'x')],
    ['x: db\n', (p) => p.unset('b', ['x'], { all: true })],
    ['x: [job]\n', (p) => p.unset('b', ['x'], { all: true })],
  ])('is dropped if the next direct edit puts back %j', async (text, command) => {
    const p = await merged({ a: text });
    await p.get(undefined, { as: 'b' });
    await command(p);
    await p.save('b', text);
    expect(await conflictsOf(p)).toEqual([expect.stringMatching(/^x: dropped, . over b$/)]);
  });
});

test('a patch of an earlier read drops what a later run has written after a read of its own', async () => {
  const p = await merged({ dev: 'deploy: pending\nother: 1\n' });
  const first = await p.get(undefined, { as: 'dev' });
  await p.set('ci', { deploy: 'building' });
  await p.get(undefined, { as: 'dev' });
  await p.set('dev', { deploy: 'done' });
  await p.set('dev', {}, { patch: { ...first, note: 'hi' } });
  expect(await losers(p)).toEqual(['done']);
});

test.each([
  ['append', 'db-down', 'x: [flaky]', 'expired'],
  ['incr', 40, 'x: 0', 1],
])(
  "what was only presumed replaced stays in sight after its agent's next %s",
  async (op, first, text, next) => {
    const p = await merged({});
    await p[op]('b', 'x', first);
    await p.call('brief', 'c');
    await p.save('c', text);
    for (const _ of [1, 2]) await p[op]('b', 'x', next);
    expect([await conflictsOf(p), await shown(p)]).toEqual([[], expect.stringMatching(`still .*${first}`)]);
  },
);

test("a removal that a guess has held back stays a conflict after its agent's append", async () => {
  const p = await merged({ a: 'queue: [job1, job2]\nenv: prod\nregion: eu\nrelease: new\n' });
  await p.save('b', stringify({ ...(await p.get()), queue: ['job2'] }));
  await p.append('b', 'queue', 'job3');
  expect(await conflictsOf(p)).toEqual(['queue: stale, a over b']);
});

describe('a save from an older base drops what its agent has written since', () => {
  const append = (p) => p.append('a', 'x', 'later');
  test.each([
    ['to a list that the base lacked', 'k: 1', append, '[mine]', ['later']],
    ['to a list that it makes a text', 'x: [first]', append, 'none', ['later']],
    ['in a map that it makes a text', 'x: {k: 1}', (p) => p.set('a', { 'x.l': 'later' }), 'none', 'later'],
    ['as a text, where it has a map', 'k: 1', (p) => p.set('a', { x: 'later' }), '{k: 1}', 'later'],
  ])('%s', async (_, start, write, saved, lost) => {
    const p = await merged({ a: `${start}\n` });
    const { version } = await p.call('get');
    await write(p);
    await p.save('a', `# _base: ${version}\nk: 1\nx: ${saved}\n`);
    expect(await losers(p)).toEqual([lost]);
  });
});

test("a template that resets a counter leaves the other agents' counts in sight", async () => {
  const p = await merged({ b: 'n: 0\nrun: 1\n' });
  await p.incr('a', 'n', 40);
  await p.incr('b', 'n');
  await p.save('b', 'n: 41\nrun: 2\n');
  await p.save('b', 'n: 0\nrun: 3\n');
  expect(await shown(p)).toContain('still 40');
});

test('a rewrite drops a command of long ago too, if no direct edit has come between', async () => {
  const p = await merged({});
  onTestFinished(() => vi.useRealTimers());
  for (const days of [90, 60, 1]) {
    vi.useRealTimers();
    vi.useFakeTimers({ now: Date.now() - days * 86_400_000, toFake: ['Date'] });
    await p.set('a', { [`day${days}`]: days });
  }
  vi.useRealTimers();
  await p.save('a', 'day60: 60\nday1: 1\n');
  expect(await p.conflicts()).toMatchObject([{ path: 'day90' }]);
  expect(Date.now() - Date.parse((await p.conflicts())[0].losers[0].at)).toBeGreaterThan(80 * 86_400_000);
});

test('an update that sends back an earlier read leaves in sight what others have written since', async () => {
  const p = await merged({ a: 'deploy: pending\nn: 41\nqueue: [first]\n' });
  const read = await p.get(undefined, { as: 'a' });
  await p.get(undefined, { as: 'b' });
  await p.set('b', { deploy: 'live' });
  await p.incr('b', 'n');
  await p.append('b', 'queue', 'second');
  await p.call('update', 'a', (own) => ({ ...own, ...read, note: 'hi' }));
  const text = await shown(p);
  for (const word of ['live', '42', 'second']) expect(text).toContain(word);
});

test.each([
  ['a save with no base', (p, state) => p.save('a', stringify(state))],
  ['a set of the list', (p, { reviews }) => p.set('a', { reviews: [...reviews, { id: 48 }] })],
])(
  'a value that was presumed to be known stays in sight when its agent sends back the winner by %s',
  async (_, write) => {
    const p = await merged({});
    await p.append('a', 'reviews', { id: 47, verdict: 'reject' });
    await p.save('b', 'reviews: [{id: 47, verdict: approve}]\n');
    await write(p, await p.get(undefined, { as: 'a' }));
    expect([await outcome(p, 'reviews[id=47].verdict'), await shown(p)]).toEqual([
      ['approve', []],
      expect.stringContaining('reject'),
    ]);
  },
);

test('a value that has lost a conflict is dropped when its agent sets the map that it has read', async () => {
  const p = await merged({ a: 'm: {x: mine}\n' });
  await p.save('b', 'm: {x: theirs}\n');
  await p.set('a', { m: { ...(await p.get('m', { as: 'a' })), y: 1 } });
  expect(await losers(p)).toEqual(['mine']);
});

test.each([
  ['owner: null', (p) => p.set('a', { owner: 'a' }, { if: { owner: null } }), 'a'],
  ['sent: false', (p) => p.set('a', { sent: true }), true],
  ['cursor: 0', (p) => p.set('a', { cursor: 50 }), 50],
  ['n: 11', (p) => p.incr('a', 'n', 3), 13],
])('a rewrite with %s drops the command before it', async (line, command, lost) => {
  const p = await merged({ a: 'n: 10\n' });
  await command(p);
  await p.save('a', line.startsWith('n:') ? `${line}\n` : `n: 10\n${line}\n`);
  expect(await losers(p)).toEqual([lost]);
});

describe('a template that has replaced a value after a read', () => {
  test.each([
    ['incr', (p) => p.incr('b', 'reviewed')],
    ['set', (p) => p.set('b', { reviewed: 1 })],
    ['set --if', (p) => p.set('b', { reviewed: 1 }, { if: { reviewed: 0 } })],
  ])('does not hide it by a later %s', async (_, command) => {
    const p = await merged({});
    await p.incr('a', 'reviewed', 15);
    await p.get(undefined, { as: 'b' });
    p.edit('b', 'reviewed: 0\n');
    await command(p);
    await p.incr('b', 'reviewed');
    expect(await shown(p)).toContain('still 15');
  });

  test('is told to the agent that had finished the task, whose next save leaves that in sight', async () => {
    const p = await merged({ planner: 'tasks: [{id: T1, status: open}]\n' });
    await p.set('a', { 'tasks[id=T1].status': 'done' });
    await p.get(undefined, { as: 'b' });
    p.edit('b', 'tasks: [{id: T1, status: todo}]\n');
    expect((await p.call('brief', 'a')).text).toContain('You wrote tasks[id=T1].status: done');
    await saves(p, 'a', (state) => (state.tasks[0].status = 'doing'));
    expect(await shown(p)).toMatch(/status.*\bdone\b/);
  });
});

test('an update that returns an old read is told which of its own writes that undoes', async () => {
  const p = await merged({});
  await p.set('a', { deploy: 'pending', n: 1, log: ['one'] });
  const read = await p.get(undefined, { as: 'a' });
  await p.set('a', { deploy: 'done' });
  await p.incr('a', 'n', 5);
  await p.append('a', 'log', 'two');
  await p.append('a', 'sent', 'mail-1');
  const { warnings } = await p.call('update', 'a', () => ({ ...read, note: 'y' }));
  for (const lost of ['your own done', 'your own 6', 'your own [one, two]', 'sent=[mail-1]'])
    expect(warnings.join('\n')).toContain(lost);
});

test("an edit in place that comes to the number of another agent's incr is a conflict", async () => {
  const p = await merged({ a: 'count: 1\ns: x\n' });
  await saves(p, 'b', (state) => Object.assign(state, { s: 'z' }));
  await p.incr('a', 'count', 1);
  await p.save('b', p.read('.hermes/state/b.yml').replace('count: 1', 'count: 2'));
  expect(await conflictsOf(p)).toEqual(['count: newest, b over a']);
});

test('an edit of a file that lacks a command of its agent drops the value that it never showed', async () => {
  const p = await merged({ a: 'note: old\ns: x\n' });
  const { version } = await p.call('get', undefined, { as: 'a' });
  await p.set('a', { note: 'commanded' });
  for (const note of ['old', 'edited']) await p.save('a', `# _base: ${version}\nnote: ${note}\ns: z\n`);
  expect(await p.conflicts()).toMatchObject([
    { path: 'note', reason: 'dropped', losers: [{ value: 'commanded' }] },
  ]);
});

test.each(['newest', 'sum'])(
  'so does an edit of a count that lags after a git merge, under %s',
  async (rule) => {
    const p = await merged({ a: 'count: 1\n' }, `shared_state: {fields: {count: ${rule}}}`);
    const count = () => p.incr('a', 'count', 1);
    await onBranches(p, count, count);
    await p.merge();
    await p.save('a', 'count: 3\n');
    expect(await conflictsOf(p)).toEqual(['count: dropped, a over a']);
  },
);

test('a count that was rolled back stays in sight when an incr comes to it again', async () => {
  const p = await merged({ a: 'count: 5\n' });
  await p.incr('b', 'count', 2);
  await p.get(undefined, { as: 'a' });
  await p.save('a', 'count: 6\n');
  await p.incr('b', 'count', 1);
  expect(await shown(p)).toContain('still 7 _(b)_');
});

test('a short save after a whole one drops the count that the whole one had added', async () => {
  const p = await merged({ a: 'count: 10\ngoal: ship\n' }, 'shared_state: {fields: {count: sum}}');
  await saves(p, 'b', (state) => Object.assign(state, { count: 13 }));
  await p.save('b', `# _base: ${(await p.call('get')).version}\nnote: hi\n`);
  expect(await p.conflicts()).toMatchObject([{ path: 'count', reason: 'dropped', losers: [{ value: 3 }] }]);
});

test('updates of two agents that overlap each count, and each take another job', async () => {
  const p = await merged({});
  for (const agent of ['a', 'b']) {
    await p.incr(agent, 'count', 1);
    for (const job of [1, 2, 3]) await p.append(agent, 'queue', agent + job);
  }
  const work = (agent) => `
    for (let i = 0; i < 3; i++) {
      let job;
      await state.update('${agent}', async (own) => {
        await new Promise((done) => setTimeout(done, 100));
        own.count++;
        job = own.queue.shift();
      });
      console.log(job);
    }`;
  const runs = await Promise.all(['a', 'b'].map((agent) => p.script(work(agent)).done));
  expect(runs.flatMap(({ stdout }) => stdout.trim().split('\n')).sort()).toEqual([
    'a1',
    'a2',
    'a3',
    'b1',
    'b2',
    'b3',
  ]);
  expect(await outcome(p)).toEqual([{ count: 8, queue: [] }, []]);
});

test('an update is told of a value that another agent wrote while it ran', async () => {
  const p = await merged({ a: 'owner: nobody\n' });
  const { overrode } = await p.call('update', 'a', async (own) => {
    await p.set('b', { owner: 'b' });
    own.owner = 'a';
  });
  expect(overrode).toEqual(['owner']);
});

test('who takes a task is told of a dropped write that had taken it', async () => {
  const p = await merged({ planner: 'tasks: [{id: T1}]\n' });
  const take = (agent) =>
    p.set(agent, { 'tasks[id=T1].owner': agent }, { if: { 'tasks[id=T1].owner': null } });
  await take('b');
  await p.save('b', 'tasks: [{id: T1, status: doing}]\n');
  expect((await take('c')).warnings.join()).toContain('b had set tasks[id=T1].owner to b');
});

test.each([
  ['', (p) => p.append('a', 'todo', 'unseen')],
  ['todo: none\n', (p) => p.append('a', 'todo', 'unseen')],
  ['', (p) => p.set('a', { todo: 'unseen' })],
])('a file that lacks a command drops it by putting %j in place of its field', async (text, command) => {
  const p = await merged({ a: 'k: 1\ntodo: [seen]\n' });
  const { version } = await p.call('get', undefined, { as: 'a' });
  await command(p);
  for (const todo of ['todo: [seen]\n', text]) await p.save('a', `# _base: ${version}\nk: 2\n${todo}`);
  expect((await losers(p)).flat()).toContain('unseen');
});

describe('a save with no base keeps its own value that had lost in sight', () => {
  const savesAll = async (p, agent, read, change) => p.edit(agent, JSON.stringify({ ...read, ...change }));

  test.each([
    ['a state that tells that it is a copy', 'goal: ship the release by Friday\nver: 2\n', {}],
    ['a read under its name', 'ver: 2\n', { as: 'a' }],
  ])('when it changes the winner, after %s', async (_, start, reading) => {
    const p = await merged({ lead: start });
    const first = await p.get();
    await savesAll(p, 'a', first, { finding: 'leak' });
    await savesAll(p, 'b', first, { finding: 'slow' });
    const { value } = await p.call('get', undefined, reading);
    await savesAll(p, 'a', value, { finding: 'slow, and a typo' });
    expect(await shown(p)).toContain('still leak');
  });

  test('when it sends back an earlier winner', async () => {
    const p = await merged({ a: '{}', b: '{}' });
    await p.set('a', { x: 'first' });
    await p.set('b', { x: 'second' });
    const { value } = await p.call('get');
    await p.set('b', { x: 'third' });
    await savesAll(p, 'a', value, { note: 'hi' });
    expect(await shown(p)).toContain('still first');
  });
});

test('an item that was only presumed to be replaced stays in sight through a patch and then a save', async () => {
  const p = await merged({ a: 'state: open\nround: 1\nteam: red\n' });
  await p.append('c', 'found', 'leak');
  await p.call('get', undefined, { as: 'b' });
  await p.save('b', 'found: [typo]\n');
  const { value } = await p.call('get', undefined, { as: 'c' });
  await p.call('set', 'c', { note: 'hi' }, { patch: value });
  await saves(p, 'c', (state) => state.found.push('crash'));
  expect(await shown(p)).toContain('still `[leak]`');
});

test('an increment that its file has left out is dropped when a save comes to the same number', async () => {
  const p = await merged({ a: 'n: 10\n' });
  const { version } = await p.call('get');
  await p.incr('b', 'n');
  await p.save('b', 'note: hi\n');
  await p.save('a', `# _base: ${version}\nn: 11\n`);
  expect(await outcome(p, 'n')).toEqual([11, ['n: dropped, a over b']]);
});

test('a condition on one item does not hide that a set takes out another', async () => {
  const p = await merged({ a: 'tasks: [{id: T1, status: open}]\n' });
  await p.append('a', 'tasks', { id: 'T2', status: 'open' });
  const condition = { if: { 'tasks[id=T1].status': 'open' } };
  const { warnings } = await p.call('set', 'a', { tasks: [{ id: 'T1', status: 'done' }] }, condition);
  expect(warnings).toEqual([expect.stringContaining('no longer has your own {id: T2')]);
});

test.each([
  ['a map', '{m: {x: 1}}', '{m: {x: 1, y: kept}}', { m: { x: 1, z: 3 } }],
  ['a list', '{m: [x]}', '{m: [x, kept]}', { m: ['x', 'z'] }],
])(
  "another agent's read does not show a writer what it leaves out of %s",
  async (_, first, second, given) => {
    const p = agents({ a: '{}', b: first });
    await p.merge();
    await p.get();
    await p.save('b', second);
    await p.get(undefined, { as: 'a' });
    expect((await p.set('b', given)).warnings.join()).toContain('kept');
  },
);

test.each([
  ['[login, auth]', '[api, cli]', '[api, cli, db]'],
  ['Read login', 'Read api', 'Read api and db'],
])('a loser %s that adds to the winner in STATE.md stays in sight', async (own, winner, longer) => {
  const p = agents({ a: `reviewed: ${own}\n`, b: '{}' });
  await p.merge();
  await p.save('b', `reviewed: ${winner}\n`);
  await p.merge();
  await p.save('a', `reviewed: ${longer}\n`);
  expect(await shown(p)).toContain('login');
});

test.each([
  ['a shared count', '', 'b'],
  ['a shared count', '', 'a'],
  ['a sum', 'shared_state: {fields: {n: sum}}', 'b'],
  ['a sum', 'shared_state: {fields: {n: sum}}', 'a'],
])('keeping a lost increment of %s (%s) keeps what %s has added since', async (_, config, adder) => {
  const p = await merged({ a: 'n: 10\n' }, config);
  await p.incr('a', 'n');
  await p.save('a', 'n: 10\nz: 1\n');
  await p.incr(adder, 'n', 5);
  const [{ suggestion }] = await p.conflicts();
  await p.call('resolve', { path: 'n', keep: suggestion.keep });
  expect([await p.get('n'), await p.conflicts()]).toEqual([16, []]);
});

test("an item that only its writer had added is not called another agent's", async () => {
  const p = await merged({ a: 'q: [j1]\n' });
  p.ok('brief -a b');
  p.ok('append -a b q j2');
  const { stderr } = p.run(['set', '-a', 'b', '--yaml', 'q=[j1, j3]']);
  expect([stderr.includes('your own j2'), stderr.includes("a's")]).toEqual([true, false]);
});

test.each([
  ['set', { 'build.step': 'two' }],
  ['unset', ['build.note']],
])('a %s inside a map that was replaced leaves the rest of that map in sight', async (name, what) => {
  const p = await merged({ a: 'build: {sha: abc1, note: hi}\n', c: 'build: {sha: def2}\n' });
  await saves(p, 'c', (state) => Object.assign(state, { build: 'off' }));
  await p.call(name, 'a', what);
  expect(await shown(p)).toContain('abc1');
});

test.each([
  ['its last line', (p) => p.save('a', 'x: 1\n')],
  ['its file', async (p) => p.remove('.hermes/state/a.yml') ?? p.merge()],
])('a replaced value is in sight when its agent deletes %s, and writes the same again', async (_, remove) => {
  const text = 'x: 1\ndeploy: requested\n';
  const p = await merged({ a: text });
  await p.set('b', { deploy: 'done' }, { if: { deploy: 'requested' } });
  await remove(p);
  expect(await shown(p)).not.toContain('requested');
  await p.save('a', text);
  expect(await shown(p)).toContain('requested');
});
