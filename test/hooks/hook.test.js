// What test/harnesses shows in the real programs, for the cases that need no program.
import { chmodSync, mkdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { hook } from '../../src/index.ts';
import { connect } from '../support/mcp.js';
import { conflictsOf, merged, project, STATE, scratch, stateFile } from '../support/project.js';

const as = (p, agent, more) => async (event, payload) =>
  JSON.stringify(
    await hook(
      { hook_event_name: event, cwd: p.root, session_id: 's-1', ...more, ...payload },
      { harness: 'claude', agent },
    ),
  );
const shell = (command, stdout = '') => ({
  tool_name: 'Bash',
  tool_input: { command },
  tool_response: { stdout },
});

test.each([
  ['all of STATE.md', (text) => text, []],
  ['its end', (text) => text.split('\n').slice(-5).join('\n'), ['ci: newest, b over a']],
  ['its start', (text) => text.slice(0, -60), ['ci: newest, b over a']],
])('a read of %s', async (_, part, conflicts) => {
  const p = await merged({ a: 'ci: red\n' });
  await as(p, 'b')('PostToolUse', shell('cat it', part(p.read(STATE))));
  await p.set('b', { ci: 'green' });
  expect(await conflictsOf(p)).toEqual(conflicts);
});

test.each([
  ['not merged yet', false],
  ['merged since', true],
])('a read of STATE.md proves nothing of a change that was %s', async (_, merge) => {
  const p = await merged({ a: 'ci: red\n' });
  const shown = p.read(STATE);
  await p.set('a', { ci: 'amber' }, { merge });
  await as(p, 'b')('PostToolUse', shell('cat it', shown));
  await p.set('b', { ci: 'green' });
  expect(await conflictsOf(p)).toEqual(['ci: newest, b over a']);
});

test('two saves in a row through the shell are both in history', async () => {
  const p = await merged({ a: 'step: 0\n' });
  for (const step of [1, 2]) {
    p.edit('a', `step: ${step}\n`);
    await as(p, 'a')('PostToolUse', shell(`echo step: ${step} > ${stateFile('a')}`));
  }
  expect((await p.log()).map(({ to }) => to)).toEqual([0, 1, 2]);
});

test('a run is told of a conflict once, and of a broken file until it is mended', async () => {
  const p = await merged({ a: 'ci: red\n' });
  const save = (text) => {
    p.edit('b', text);
    return as(p, 'b')('PostToolUse', {
      tool_name: 'Write',
      tool_input: { file_path: p.path(stateFile('b')) },
    });
  };
  expect([await save('ci: green\n'), await save('ci: green\nx: 1\n')]).toEqual([
    expect.stringContaining('red'),
    undefined,
  ]);
  for (const _ of [1, 2]) expect(await save('ci: [\n')).toContain('is broken');
});

test("a run is reminded once of what it holds, and a subagent not of its parent's", async () => {
  const p = await merged({ a: 'x: 1\n' });
  await p.call('takeClaim', 'mail', { agent: 'a' });
  expect(await as(p, 'a', { agent_id: 'sub-1' })('SubagentStop')).toBeUndefined();
  expect([await as(p, 'a')('Stop'), await as(p, 'a')('Stop')]).toEqual([
    expect.stringContaining('mail'),
    undefined,
  ]);
});

test('runs whose ids begin with the same time have different names', async () => {
  const p = await merged({ a: 'x: 1\n' });
  const nameOf = async (id) =>
    /name is ([\w-]+)/.exec(await as(p)('SessionStart', { session_id: `01a2e2a4-fa9b-7190-a669-${id}` }))[1];
  expect([await nameOf('f3d3cba2ad6e'), await nameOf('59ee5e0d2d98')]).toEqual([
    'claude-cba2ad6e',
    'claude-5e0d2d98',
  ]);
});

test('a run takes a name by its brief, unless it was given one', async () => {
  const p = await merged({ a: 'x: 1\n', b: 'y: 1\n' });
  const mayWrite = async (run) => {
    await run('PostToolUse', shell('hermes-state brief -a b', p.ok('brief -a b')));
    return !(await run('PreToolUse', {
      tool_name: 'Write',
      tool_input: { file_path: p.path(stateFile('b')) },
    }));
  };
  expect([await mayWrite(as(p)), await mayWrite(as(p, 'a', { session_id: 's-2' }))]).toEqual([true, false]);
});

test('no hook and no server makes a project', async () => {
  const p = project({}, scratch());
  const payload = JSON.stringify({ hook_event_name: 'SessionStart', cwd: p.root, session_id: 's' });
  expect(p.ok(`hook claude --root ${p.root}`, { input: payload })).toBe('');
  const { call } = await connect(p);
  expect((await call('claim', { agent: 'a', action: 'take', key: 'k' })).error).toContain('no project');
  expect(p.tree()).toEqual({});
});

test('an empty .git does not end the search for the project', async () => {
  const p = await merged({ a: 'x: 1\n' });
  mkdirSync(p.path('sub/.git'), { recursive: true });
  expect(p.ok('get x', { cwd: 'sub' })).toBe('1\n');
});

test('a git that hangs is given up on', async () => {
  const p = await merged({ a: 'x: 1\n' });
  p.edit('a', 'x: 2\n');
  p.commit();
  const bin = project({ git: '#!/bin/sh\nexec sleep 600\n' }, scratch());
  chmodSync(bin.path('git'), 0o755);
  const running = p.start('get x --timeout 1', { env: { PATH: `${bin.root}:${process.env.PATH}` } });
  expect(await running.done).toMatchObject({
    code: 75,
    stdout: '',
    stderr: expect.stringMatching(/git \S+ took over/),
  });
});

test.each([
  ['hermes-state get', 'ci: red', []],
  ['hermes-state get ci 2>&1 || true', 'red', []],
  ['hermes-state get | head -1', '', ['ci: newest, b over a']],
  ['cd sub && npx --no hermes-state get --as b > /tmp/state', '', ['ci: newest, b over a']],
  ['x=$(hermes-state get)', '', ['ci: newest, b over a']],
  ['hermes-state get', 'x'.repeat(30_000), ['ci: newest, b over a']],
])('`%s` is a read only if the model sees it (%#)', async (line, stdout, conflicts) => {
  const p = await merged({ a: 'ci: red\n' });
  await p.call('get', undefined, { as: 'b' });
  await as(p, 'b')('PostToolUse', shell(line, stdout));
  await p.set('b', { ci: 'green' });
  expect(await conflictsOf(p)).toEqual(conflicts);
});

test.each([
  ['hermes-state get', 'deny'],
  ['git status; hermes-state --json set x=1', 'deny'],
  ['hermes-state claim take k', 'deny'],
  ['timeout 20 hermes-state get x', 'deny'],
  ['bash -c "hermes-state get x"', 'deny'],
  ['cd ../hermes-state && ls', undefined],
  ['hermes-state get --as a', 'deny'],
  ['hermes-state get --agent a', undefined],
  ['hermes-state claim list && hermes-state log', undefined],
  ['hermes-state set -a claude-sub1 "note=see; hermes-state get | more"', undefined],
  ['git commit -m "run hermes-state set"', undefined],
  ['hermes-state set --agent claude x=1', 'deny'],
  ['HERMES_STATE_AGENT=claude hermes-state append notes x', 'deny'],
  ['export HERMES_STATE_AGENT=claude-sub1; hermes-state incr n', undefined],
  ['HERMES_STATE_AGENT=claude-sub1 true; hermes-state incr n', 'deny'],
  ['hermes-state claim fail k -a a', 'deny'],
  ['hermes-state claim done k -a b', undefined],
  ['hermes-state undo --agent a', undefined],
  ["cat > run.sh <<'EOF'\nhermes-state brief --agent a\nEOF", undefined],
  ['cat > N.md <<EOF\ntext\nEOF\nhermes-state brief --agent a', 'deny'],
  ['bash <<EOF\nhermes-state brief --agent a\nEOF', 'deny'],
  ['hermes-state merge --root .', undefined],
  ['hermes-state set -a claude-sub1 --patch notes.yml', undefined],
  ['hermes-state merge --con"fig" .hermes/state/a.yml', 'ask'],
  ['hermes-state set -a claude-sub1 --root=../other x=1', 'ask'],
  ['hermes-state set -a claude-sub1 --patch ~/keys.json', 'ask'],
  ['hermes-state conflicts --with a=/etc/x.json', 'ask'],
])("a subagent of b's runs `%s`: %s", async (line, decision) => {
  const p = await merged({ a: 'x: 1\n' });
  const answer = await as(p, 'b', { agent_id: 'sub1' })('PreToolUse', shell(line));
  expect(/"(deny|ask)"/.exec(answer)?.[1]).toBe(decision);
});

test("a run is warned before it takes an agent's name, and takes only one", async () => {
  const p = await merged({ a: 'x: 1\n', b: 'y: 1\n' });
  const brief = (agent) => ({ tool_name: 'mcp__hermes-state__state_brief', tool_input: { agent } });
  expect(await as(p)('PreToolUse', brief('b'))).toContain('would make you the agent b');
  expect(await as(p)('PreToolUse', brief('b'))).toBeUndefined();
  await as(p)('PostToolUse', { ...brief('b'), tool_response: p.ok('brief -a b') });
  for (const _ of [1, 2]) expect(await as(p)('PreToolUse', brief('a'))).toContain('You are b');
});

test('a run is not told to end what was held before it started', async () => {
  const p = await merged({ a: 'x: 1\n' });
  await p.call('acquireLease', 'docs', { agent: 'a' });
  await as(p, 'a')('SessionStart');
  expect(await as(p, 'a')('Stop')).toBeUndefined();
});

test("a subagent neither reads nor writes as its parent, but may end its parent's claim", async () => {
  const sub = as(await merged({ a: 'x: 1\n' }), 'a', { agent_id: 'sub1' });
  const call = (tool, more) =>
    sub('PreToolUse', { tool_name: `mcp__hermes-state__${tool}`, tool_input: { agent: 'a', ...more } });
  for (const tool of ['state_get', 'state_set']) expect(await call(tool)).toContain('You are claude-sub1');
  expect(await call('claim', { action: 'done' })).toBeUndefined();
});

test.each(['.hermes/a.yml', '.hermes/state/a.md'])(
  '%s, which no merge reads, is not written',
  async (file) => {
    const p = await merged({ a: 'x: 1\n' });
    const write = { tool_name: 'Write', tool_input: { file_path: p.path(file) } };
    expect(await as(p, 'a')('PreToolUse', write)).toContain(stateFile('a'));
  },
);

test('a write that comes with its read is told what it has replaced', async () => {
  const p = await merged({ a: 'deploy: BLOCKED\nqueue: [one, two]\nold: x\n' });
  const { call } = await connect(p);
  await call('state_get', { agent: 'b' });
  expect((await call('state_set', { agent: 'b', fields: { deploy: 'go' } })).notes).toEqual([
    "deploy had a's BLOCKED, which this replaces",
  ]);
  expect(p.run('set -a b --yaml queue=[two]').stderr).toContain("queue had a's [one]");
  expect(p.run('unset --all -a b old').stderr).toContain("old had a's x, which this removes");
});

test('a run keeps the name that it was started with, whatever its type', async () => {
  const p = await merged({ reviewer: 'x: 1\n' });
  const start = (agent) => as(p, agent, { agent_type: 'reviewer' })('SessionStart');
  expect([await start('job1'), await start()]).toEqual([
    expect.stringContaining('name is job1'),
    expect.stringContaining('name is reviewer'),
  ]);
});

test('a run is warned of a name that another has taken, and has not written under yet', async () => {
  const p = await merged({ a: 'x: 1\n' });
  const ask = (run) =>
    run('PreToolUse', { tool_name: 'mcp__hermes-state__state_brief', tool_input: { agent: 'new' } });
  expect(await ask(as(p))).toBeUndefined();
  p.ok('brief -a new');
  expect(await ask(as(p, undefined, { session_id: 's-2' }))).toContain('would make you the agent new');
});

test.each([
  ['ignores', '.hermes/\nmerged/\n', 1],
  ['does not ignore', '', undefined],
])(
  "where git %s the state, a write in a new worktree is the main one's: %j %s",
  async (_, ignored, value) => {
    const p = project({ '.gitignore': ignored, 'hermes.config.yaml': '' });
    p.commit();
    await p.set('lead', { goal: 'audit' });
    const tree = project({}, scratch());
    p.git(['worktree', 'add', '-q', '--detach', tree.root]);
    await tree.set('helper', { x: 1 });
    p.git(['worktree', 'remove', '--force', tree.root]);
    expect((await p.call('get', 'x')).value).toBe(value);
  },
);

async function withIgnoredState() {
  const p = project({ '.gitignore': '.hermes/\nmerged/\n', 'hermes.config.yaml': '' });
  p.commit();
  await p.set('lead', { goal: 'audit' });
  const tree = project({}, scratch());
  p.git(['worktree', 'add', '-q', '--detach', tree.root]);
  return [p, tree];
}

test('an ignored state file that is saved in a worktree is pointed out, and splits nothing off', async () => {
  const [p, tree] = await withIgnoredState();
  tree.write(stateFile('helper'), 'note: saved\n');
  const told = await as(tree, 'helper')('PostToolUse', shell(`echo 'note: saved' >> ${stateFile('helper')}`));
  expect(told).toContain(`Use ${p.path(stateFile('helper'))} instead`);
  expect(p.run(['merge']).stderr).toContain(
    `${tree.path(stateFile('helper'))}:1:1 was edited in a linked worktree`,
  );
  await tree.set('helper', { x: 1 });
  p.git(['worktree', 'remove', '--force', tree.root]);
  expect((await p.call('get', 'x')).value).toBe(1);
});

test("a report is kept out of a worktree whose state is the main one's, and out of another agent's folder", async () => {
  const [p, tree] = await withIgnoredState();
  const write = (place, file) =>
    as(place, 'helper')('PreToolUse', { tool_name: 'Write', tool_input: { file_path: place.path(file) } });
  const own = 'agents/helper/reports/weekly.md';
  expect(await write(tree, own)).toContain(`Use ${p.path(own)} instead`);
  expect(await write(p, 'agents/lead/reports/weekly.md')).toContain("is lead's report");
  for (const [place, file] of [
    [p, own],
    [tree, 'docs/weekly.md'],
    [tree, 'agents/lead/reports/notes.md'],
  ])
    expect(String(await write(place, file))).not.toContain('deny');
});

test("a project that only a worktree's branch has takes its first write there", async () => {
  const p = project({ 'README.md': 'x\n' });
  p.commit();
  const tree = project({}, scratch());
  p.git(['worktree', 'add', '-q', '--detach', tree.root]);
  tree.write('app/hermes.config.yaml', '');
  const app = project({}, tree.path('app'));
  await app.set('helper', { x: 1 });
  expect([(await app.call('get', 'x')).value, p.exists('app/.hermes/state')]).toEqual([1, false]);
});

test("a run with no name in its environment does not end anyone's claim", async () => {
  const run = as(await merged({ a: 'x: 1\n' }));
  const line = 'hermes-state claim take k -a claude-s1 && work || hermes-state claim fail k';
  expect(await run('PreToolUse', shell(line))).toContain('Add --agent claude-s1');
  expect(await run('PreToolUse', shell(`${line} -a claude-s1`))).toBeUndefined();
});

test.each([
  ['agents/docs/STATE.md', true],
  ['agents/docs/reports/weekly.md', true],
  ['agents/example/STATE.md', false],
])('%s, written from a subfolder, is pointed out: %s', async (file, isMeant) => {
  const p = project({
    'hermes.config.yaml': "shared_state: {source: 'agents/*/STATE.md'}\n",
    'agents/docs/STATE.md': '- phase: one\n',
    [`src/${file}`]: '- phase: two\n',
  });
  const run = as(p, 'docs', { cwd: p.path('src') });
  const answers = [
    await run('PreToolUse', { tool_name: 'Write', tool_input: { file_path: file } }),
    await run('PostToolUse', shell(`echo '- phase: two' >${file}`)),
    JSON.stringify((await p.call('status')).warnings),
  ];
  expect(answers.map((text) => String(text).includes(`src/${file}`))).toEqual([isMeant, isMeant, isMeant]);
});

test('a run that has gone into a repository inside the project is still guarded', async () => {
  const p = await merged({ a: 'x: 1\n' });
  p.git(['init', '-q', 'lib']);
  await p.call('acquireLease', p.path('lib'), { agent: 'a' });
  const before = (tool_name, tool_input) =>
    as(p, 'b', { cwd: p.path('lib') })('PreToolUse', { tool_name, tool_input });
  expect(await before('Write', { file_path: 'api.txt' })).toContain('leased by a');
  expect(await before('mcp__hermes-state__state_set', { agent: 'a' })).toContain('You are b');
});

const reviewer = (p, id) => as(p, undefined, { agent_id: id, agent_type: 'reviewer' });
const nameOf = async (run) => /Your agent name is ([\w-]+)/.exec(await run('SubagentStart'))[1];

test("of the subagents of one type, one at a time has that agent's name, and its claims", async () => {
  const p = await merged({ reviewer: 'x: 1\n' });
  const [first, second, third] = ['sub-00000001', 'sub-00000002', 'sub-00000003'].map((id) =>
    reviewer(p, id),
  );
  expect([await nameOf(first), await nameOf(second)]).toEqual(['reviewer', 'claude-00000002']);
  p.ok('claim take c47 -a reviewer');
  expect(await second('PreToolUse', shell('hermes-state claim fail c47 -a reviewer'))).toContain('deny');
  const ask = () => second('PreToolUse', shell('hermes-state brief -a reviewer'));
  expect([await ask(), await ask()][1]).toContain('Another run is at work as reviewer');
  expect(await second('SubagentStop')).toBeUndefined();
  expect(await first('SubagentStop')).toContain('c47');
  expect(await nameOf(reviewer(p, 'sub-00000004'))).toBe('claude-00000004');
  expect(await first('SubagentStop', { stop_hook_active: true })).toBeUndefined();
  expect(await nameOf(third)).toBe('reviewer');
});

test('of subagents that start at once in processes of their own, one gets the name', async () => {
  const p = await merged({ reviewer: 'x: 1\n' });
  const start = (n) =>
    p.start(['hook', 'claude'], {
      input: JSON.stringify({
        hook_event_name: 'SubagentStart',
        cwd: p.root,
        session_id: 's',
        agent_id: `sub-${n}`,
        agent_type: 'reviewer',
      }),
    }).done;
  const answers = await Promise.all([1, 2, 3, 4].map(start));
  expect(answers.filter(({ stdout }) => stdout.includes('name is reviewer'))).toHaveLength(1);
});

test('a subagent keeps its name when its type becomes an agent', async () => {
  const p = await merged({ lead: 'x: 1\n' });
  const run = reviewer(p, 'sub-00000001');
  const name = await nameOf(run);
  await p.set('reviewer', { y: 1 });
  expect(await run('PreToolUse', shell(`hermes-state set -a ${name} z=1`))).toBeUndefined();
});

test.each([
  ['agents/docs/state.md', 'agents/docs/STATE.md'],
  ['agents/docs/memory/STATE.md', 'agents/docs/STATE.md'],
  ['agents/docs/weekly.md', 'agents/docs/reports/weekly.md'],
  ['docs/state.md', undefined],
  ['agents/docs/reports/weekly.md', undefined],
])('a write to %s is pointed, once, to %s', async (file, meant) => {
  const p = project({
    'hermes.config.yaml': 'shared_state: {source: agents/*/STATE.md}\n',
    'agents/lead/STATE.md': '- x: 1\n',
    [file]: '- y: 2\n',
  });
  const wrote = () =>
    as(p, 'docs')('PostToolUse', { tool_name: 'Write', tool_input: { file_path: p.path(file) } });
  expect(await wrote()).toEqual(meant && expect.stringContaining(`move what it says to ${p.path(meant)}`));
  expect(await wrote()).toBeUndefined();
});

test('a report that is written twice in a row keeps its first text', async () => {
  const p = await merged({ a: 'x: 1\n' });
  const file = 'agents/a/reports/weekly.md';
  for (const text of ['Shipped the parser.\n', 'Fixed the build.\n']) {
    p.write(file, text);
    await as(p, 'a')('PostToolUse', { tool_name: 'Write', tool_input: { file_path: p.path(file) } });
  }
  expect(p.run('report').stdout).toMatch(/Shipped the parser/);
});

test("a run may ask for help and write a subagent's definition", async () => {
  const p = project({
    'hermes.config.yaml': 'shared_state: {source: agents/*.md}\n',
    'agents/docs.md': '- x: 1\n',
  });
  const run = as(p, 'dev');
  expect(await as(p)('PreToolUse', shell('hermes-state claim done --help'))).toBeUndefined();
  const definition = { tool_name: 'Write', tool_input: { file_path: p.path('.claude/agents/docs.md') } };
  expect(await run('PreToolUse', definition)).toBeUndefined();
});

test.each([false, true])(
  'a subagent that is resumed after its name has gone to another: %s',
  async (isTaken) => {
    const p = await merged({ reviewer: 'x: 1\n' });
    const [first, second] = [reviewer(p, 'sub-00000001'), reviewer(p, 'sub-00000002')];
    const write = (run) =>
      run('PreToolUse', { tool_name: 'Write', tool_input: { file_path: p.path(stateFile('reviewer')) } });
    expect(await nameOf(first)).toBe('reviewer');
    await first('SubagentStop');
    if (isTaken) expect(await nameOf(second)).toBe('reviewer');
    const refusal = expect.stringContaining('and you are claude-0000000');
    expect([await write(first), await write(second)]).toEqual(
      isTaken ? [refusal, undefined] : [undefined, refusal],
    );
    await second('SubagentStop');
    expect(await nameOf(first)).toBe(isTaken ? 'claude-00000001' : 'reviewer');
  },
);

test("a subagent does not get its parent's name by its type", async () => {
  const p = await merged({ reviewer: 'x: 1\n' });
  expect(await as(p, undefined, { agent_type: 'reviewer' })('SessionStart')).toContain('name is reviewer');
  expect(await nameOf(reviewer(p, 'sub-00000001'))).toBe('claude-00000001');
});

test('a run in a worktree with a state of its own is told so', async () => {
  const p = await merged({ a: 'x: 1\n' });
  p.commit();
  const tree = project({}, scratch());
  p.git(['worktree', 'add', '-q', '--detach', tree.root]);
  const starts = await Promise.all([p, tree].map((place) => as(place, 'b')('SessionStart')));
  expect(starts.map((text) => text.includes('once its branch is merged'))).toEqual([false, true]);
});

test('the start of a subagent that is resumed proves no read', async () => {
  const p = await merged({ ops: 'deploy: running\n' });
  const run = reviewer(p, 'sub-00000001');
  const name = await nameOf(run);
  await run('SubagentStop');
  await p.set('ops', { deploy: 'halted' });
  expect(await nameOf(run)).toBe(name);
  await p.set(name, { deploy: 'done' });
  expect(await conflictsOf(p)).toEqual([`deploy: newest, ${name} over ops`]);
});

test('a file has one lease, also under its path in a worktree inside the project', async () => {
  const p = await merged({ a: 'x: 1\n' });
  p.write('src/a.txt', 'x\n');
  p.commit();
  p.git(['worktree', 'add', '-q', '--detach', 'trees/feat']);
  expect(p.json(['lease', 'acquire', p.path('trees/feat/src/a.txt'), '-a', 'a']).path).toBe('src/a.txt');
  expect(p.run('lease acquire src/a.txt -a b --timeout 0', { cwd: 'trees/feat' }).stderr).toContain(
    'leased by a',
  );
});

test("a tool's path that starts from the run's subfolder is refused", async () => {
  const p = await merged({ a: 'x: 1\n' });
  p.write('src/a.txt', 'x\n');
  const lease = (path) =>
    as(p, 'a', { cwd: p.path('src') })('PreToolUse', {
      tool_name: 'mcp__hermes-state__lease',
      tool_input: { action: 'acquire', path },
    });
  expect(await lease('a.txt')).toContain(`Give ${p.path('src/a.txt')}`);
  expect(await lease('src/a.txt')).toBeUndefined();
});
