// What `init` writes for each harness is run as that harness would, with a payload of its shape.
import { spawnSync } from 'node:child_process';
import { chmodSync, symlinkSync } from 'node:fs';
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
    const isBlocked = (path) => /"(deny|block)"/.test(hook(p, guard, write(path, p.root), env).stdout);
    expect([STATE, stateFile('a'), stateFile('b')].map(isBlocked)).toEqual([true, true, false]);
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
    /\/\/ ours[\s\S]*"Bash"[\s\S]*hermes-state hook claude[\s\S]*"model": "x"/,
  );
  expect(p.read('.codex/config.toml')).toMatch(/^model = "x"\n\n\[mcp_servers\.hermes-state\]\n/);
});

describe('a set-up from 0.2.0', () => {
  const entry = (command, matcher) => ({ matcher, hooks: [{ type: 'command', command, timeout: 10 }] });
  const variable = (name) => `\${${name}}`;
  const older = (start) => ({
    '.mcp.json': JSON.stringify({
      mcpServers: {
        'hermes-state': {
          command: start[0],
          args: [...start.slice(1), 'mcp', '--root', variable('CLAUDE_PROJECT_DIR:-.')],
          env: { HERMES_STATE_REDIS_URL: variable('HERMES_STATE_REDIS_URL:-') },
        },
      },
    }),
    '.claude/settings.json': JSON.stringify({
      hooks: {
        PreToolUse: [entry(`${start.join(' ')} guard`, 'Write|Edit|MultiEdit|NotebookEdit')],
        SessionStart: [entry(`${start.join(' ')} brief --hook claude`)],
      },
    }),
    '.gemini/settings.json': JSON.stringify({
      hooks: { BeforeTool: [entry(`command -v ${start[0]} >/dev/null || exit 1; ${start.join(' ')} guard`)] },
    }),
    '.codex/config.toml': `[mcp_servers.hermes-state]\ncommand = "${start[0]}"\nargs = ${JSON.stringify([...start.slice(1), 'mcp'])}\nenv_vars = ["HERMES_STATE_REDIS_URL"]\n`,
  });

  test.each([
    [['hermes-state'], {}],
    [['npx', '--no', 'hermes-state'], { 'node_modules/.bin/hermes-state': '' }],
  ])('that starts %j becomes a new one, and then stays', (start, files) => {
    const [old, fresh] = [project({ ...files, ...older(start) }), project(files)];
    for (const p of [old, old, fresh]) p.ok('init --claude --codex --gemini --cursor --opencode');
    fresh.ok('init --cursor --opencode');
    for (const file of [
      '.mcp.json',
      '.claude/settings.json',
      '.gemini/settings.json',
      '.cursor/hooks.json',
      'opencode.json',
    ])
      expect(json(old, file)).toEqual(json(fresh, file));
    for (const file of ['.codex/config.toml', 'GEMINI.md', '.gitignore'])
      expect(old.read(file)).toBe(fresh.read(file));
  });

  test('keeps what its user has changed, and says so', () => {
    const skill = '.claude/skills/hermes-state/SKILL.md';
    const toml =
      '[mcp_servers.hermes-state]\ncommand = "/opt/hs"\nargs = ["mcp"]\n\n[mcp_servers.hermes-state.tools.claim]\napproval_mode = "prompt"\n';
    const hooks = { SessionStart: [entry('hermes-state brief --hook claude --budget 900')] };
    const p = project({ '.codex/config.toml': toml, '.claude/settings.json': JSON.stringify({ hooks }) });
    p.ok('init --claude');
    p.write(skill, p.read(skill).replace('# Working', 'Our own rule.\n\n# Working'));
    const { notes } = p.json('init --claude --codex');
    expect(notes.join('\n')).toMatch(
      /your own hermes-state hook under SessionStart[\s\S]*SKILL.md has your own changes/,
    );
    expect(json(p, '.claude/settings.json').hooks.SessionStart).toEqual(hooks.SessionStart);
    expect(p.read(skill)).toContain('Our own rule.');
    expect(p.read('.codex/config.toml').match(/^command.*|tools\.claim.*\n.*/gm)).toEqual([
      'command = "/opt/hs"',
      'tools.claim]\napproval_mode = "prompt"',
    ]);
  });
});

test('init names a setting that switches it off', () => {
  const p = project({
    '.claude/settings.local.json': '{"disableAllHooks": true}',
    '.gemini/settings.json': '{"mcp": {"allowed": ["x"]}, "hooksConfig": {"enabled": false}}',
    '.codex/config.toml': '[features]\nhooks = false\n',
  });
  expect(p.json('init --claude --codex --gemini').notes.join()).toMatch(
    /has disableAllHooks.*has hooks = false.*has mcp.allowed.*has hooksConfig.enabled/,
  );
});

test('a hermes-state that is missing, or too old for the hook, blocks nothing', () => {
  const p = project();
  p.ok('init --claude');
  const bin = project({ 'hermes-state': '#!/bin/sh\nexit 2\n' }, scratch());
  chmodSync(bin.path('hermes-state'), 0o755);
  const line = commandOf(json(p, '.claude/settings.json').hooks.Stop);
  const status = (PATH) => spawnSync('/bin/sh', ['-c', line], { env: { PATH } }).status;
  expect([status(bin.root), status(scratch())]).toEqual([1, 1]);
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

  test("lets a subagent make its type's first file, also under a named parent", async () => {
    const p = await merged({ a: 'x: 1\n' });
    expect(verdict(p, 'Write', { file_path: stateFile('b') }, { agent_type: 'b' }, 'guard --agent a')).toBe(
      0,
    );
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
