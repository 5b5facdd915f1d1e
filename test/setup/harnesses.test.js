// What `init` writes for each harness is run as that harness would, with a payload of its shape.
import { spawnSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { BIN, merged, project, STATE, scratch, stateFile } from '../support/project.js';

const json = (p, file) => JSON.parse(p.read(file));
const commandOf = ([entry]) => entry.command ?? entry.hooks[0].command;
const additional = (answer) => answer.hookSpecificOutput.additionalContext;

const HARNESSES = {
  claude: {
    hooks: (p) => [
      json(p, '.claude/settings.json').hooks.PreToolUse,
      json(p, '.claude/settings.json').hooks.SessionStart,
    ],
    server: (p) => p.read('.mcp.json'),
    write: (path, cwd) => ({
      hook_event_name: 'PreToolUse',
      cwd,
      tool_name: 'Edit',
      tool_input: { file_path: `${cwd}/${path}` },
    }),
    context: additional,
  },
  codex: {
    hooks: (p) => [
      json(p, '.codex/hooks.json').hooks.PreToolUse,
      json(p, '.codex/hooks.json').hooks.SessionStart,
    ],
    server: (p) => p.read('.codex/config.toml'),
    write: (path, cwd) => ({
      hook_event_name: 'PreToolUse',
      cwd,
      tool_name: 'apply_patch',
      tool_input: { command: `*** Begin Patch\n  *** Update File: ${path}\n` },
    }),
    context: additional,
  },
  gemini: {
    hooks: (p) => [
      json(p, '.gemini/settings.json').hooks.BeforeTool,
      json(p, '.gemini/settings.json').hooks.SessionStart,
    ],
    server: (p) => p.read('.gemini/settings.json'),
    write: (path, cwd) => ({
      hook_event_name: 'BeforeTool',
      cwd,
      tool_name: 'replace',
      tool_input: { file_path: path },
    }),
    context: additional,
  },
  cursor: {
    hooks: (p) => [
      json(p, '.cursor/hooks.json').hooks.preToolUse,
      json(p, '.cursor/hooks.json').hooks.sessionStart,
    ],
    server: (p) => p.read('.cursor/mcp.json'),
    write: (path, cwd) => ({
      conversation_id: 'c',
      cwd: '',
      workspace_roots: [cwd],
      tool_name: 'Write',
      tool_input: { file_path: path },
    }),
    context: (answer) => answer.additional_context,
  },
};

function hook(p, line, payload, env = {}) {
  const bin = scratch();
  symlinkSync(BIN, `${bin}/hermes-state`);
  const options = {
    cwd: p.root,
    input: JSON.stringify(payload),
    encoding: 'utf8',
    env: { ...process.env, PATH: `${bin}:${process.env.PATH}`, ...env },
  };
  return spawnSync('sh', ['-c', line], options);
}

describe.each(Object.entries(HARNESSES))('%s', (name, { hooks, server, write, context }) => {
  test('its files work in another clone, and a second init changes nothing', async () => {
    const [origin, home] = [await merged({ a: 'ci: red\n', b: 'y: 1\n' }), project({}, scratch())];
    origin.ok(`init --${name}`, { env: { HOME: home.root } });
    const kept = () =>
      Object.fromEntries(Object.entries(origin.tree()).filter(([file]) => !file.startsWith('.hermes/run/')));
    const files = kept();
    origin.ok(`init --${name}`);
    expect([kept(), home.tree()]).toEqual([files, {}]);
    expect(Object.keys(files).filter((file) => file.endsWith('skills/hermes-state/SKILL.md'))).toHaveLength(
      1,
    );
    expect(server(origin)).toContain('HERMES_STATE_REDIS_URL');
    origin.commit();
    const p = origin.clone();
    origin.remove('.');
    const [guard, brief] = hooks(p).map(commandOf);
    const env = { HERMES_STATE_AGENT: 'b' };
    expect(
      [STATE, stateFile('a'), stateFile('b')].map((path) => hook(p, guard, write(path, p.root), env).status),
    ).toEqual([2, 2, 0]);
    expect(
      context(JSON.parse(hook(p, brief, { hook_event_name: 'SessionStart', cwd: p.root }, env).stdout)),
    ).toMatch(/for b\n[\s\S]*ci: red/);
  });
});

test('init keeps what is in those files, and changes none if one is broken', () => {
  const settings =
    '{\n\t// ours\n\t"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": []}]},\n\t"model": "x"\n}\n';
  const p = project({
    '.claude/settings.json': settings,
    '.codex/config.toml': 'model = "x"',
    '.mcp.json': '{',
  });
  expect([p.run('init --claude --codex').code, p.read('.claude/settings.json')]).toEqual([2, settings]);
  p.remove('.mcp.json');
  p.ok('init --claude --codex');
  expect(p.read('.claude/settings.json')).toMatch(
    /\/\/ ours[\s\S]*"Bash"[\s\S]*hermes-state guard[\s\S]*"model": "x"/,
  );
  expect(p.read('.codex/config.toml')).toMatch(/^model = "x"\n\n\[mcp_servers\.hermes-state\]\n/);
});

test("Hermes gets its brief on the first turn, and a cron job's relative paths are seen", async () => {
  const p = await merged({ a: 'ci: red\n' });
  const printed = p.ok('init --hermes');
  expect(printed).toMatch(/not been approved[\s\S]*skills\.external_dirs/);
  const { hooks, mcp_servers: servers } = parse(printed);
  const home = project(
    { '.hermes/cron/jobs.json': JSON.stringify({ jobs: [{ id: 'j1', workdir: p.path('.hermes') }] }) },
    scratch(),
  );
  const turn = (first) =>
    hook(home, commandOf(hooks.pre_llm_call), { cwd: home.root, extra: { is_first_turn: first } }).stdout;
  expect([JSON.parse(turn(true)).context, turn(false)]).toEqual([expect.stringContaining('ci: red'), '']);
  const blocked = (job, path) =>
    hook(
      home,
      commandOf(hooks.pre_tool_call),
      {
        hook_event_name: 'pre_tool_call',
        session_id: `cron_${job}_20260910_140000`,
        cwd: home.root,
        tool_name: 'write_file',
        tool_input: { path },
      },
      { HOME: home.root },
    ).status;
  expect([blocked('j1', 'STATE.md'), blocked('j2', STATE), blocked('j2', 'STATE.md')]).toEqual([2, 2, 0]);
  // Hermes passes the variable on unexpanded if it is not set.
  expect(p.ok('once k --agent a -- echo ran', { env: servers['hermes-state'].env })).toBe('ran\n');
});

describe('the guard', () => {
  const verdict = (p, tool, input, more = {}, line = 'guard') =>
    p.run(line, { input: JSON.stringify({ cwd: p.root, tool_name: tool, tool_input: input, ...more }) }).code;

  test.each([
    ['edit', { filePath: STATE }, 2],
    ['apply_patch', { patchText: `*** Update File: ${STATE}` }, 2],
    ['search_replace', { file_path: STATE }, 2],
    ['mcp__files__write_file', { path: STATE, content: '' }, 2],
    ['mcp__files__read_text_file', { path: STATE }, 0],
    ['mcp_files_directory_tree', { path: '.hermes/history' }, 0],
    ['mcp__hermes-state__file_write', { path: STATE, content: '' }, 0],
    ['MCP:lease', { path: STATE }, 0],
  ])('%s %j exits %i', async (tool, input, code) =>
    expect(verdict(await merged({ a: 'x: 1\n' }), tool, input)).toBe(code),
  );

  test("lets a subagent use its own lease, and a general one write its parent's file", async () => {
    const p = await merged({ a: 'x: 1\n', b: 'y: 1\n' });
    p.ok('lease acquire docs --agent writer');
    const as = (type, path) => verdict(p, 'Write', { file_path: path }, { agent_type: type });
    expect([
      as('writer', 'docs/x'),
      as('b', 'docs/x'),
      as('general-purpose', stateFile('a')),
      as('b', stateFile('a')),
    ]).toEqual([0, 2, 0, 2]);
  });

  test("sees a worktree's files when given the main one as --root", async () => {
    const p = await merged({ a: 'x: 1\n' });
    p.commit();
    p.ok('lease acquire docs --agent writer');
    const tree = `${scratch()}/tree`;
    p.git(['worktree', 'add', '-q', tree]);
    const write = (path) =>
      verdict(p, 'Write', { file_path: `${tree}/${path}` }, {}, `guard --root ${p.root}`);
    expect([STATE, 'docs/x', stateFile('a')].map(write)).toEqual([2, 2, 0]);
    p.ok('init --worktrees');
    expect([STATE, 'docs/x', stateFile('a'), 'src/x'].map(write)).toEqual([2, 2, 2, 0]);
  });
});
