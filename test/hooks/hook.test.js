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

test("an agent's own file cannot serve as a config, with which it could write any file", async () => {
  const p = await merged({ a: 'shared_state: {merged: notes.txt}\n' });
  expect([p.run(`merge --config ${stateFile('a')}`).code, p.exists('notes.txt')]).toEqual([2, false]);
});
