import { execSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { project, STATE, scratch } from '../support/project.js';

test('init gives each agent its namespace, and overwrites nothing', () => {
  const p = project({ '.hermes/state/a.yml': 'mine: 1\n', '.hermes/.gitignore': 'theirs' });
  const { created } = p.json('init a b', { env: { TZ: 'Asia/Tokyo' } });
  expect(created).toEqual([
    'hermes.config.yaml',
    'agents/a/reports/.gitkeep',
    '.hermes/state/b.yml',
    'agents/b/reports/.gitkeep',
  ]);
  expect(parse(p.read('hermes.config.yaml'))).toMatchObject({
    timezone: 'Asia/Tokyo',
    shared_state: { fields: { current_run: 'per_agent' } },
  });
  expect([p.json('init a b').created, p.json('merge').agents, p.json('get')]).toEqual([
    [],
    ['a', 'b'],
    { mine: 1 },
  ]);
  expect(p.read('.hermes/.gitignore')).toMatch(/^theirs\n/);
});

test('init --hermes prints config that runs from anywhere, and leaves the home alone', () => {
  const [p, home] = [project({}, `${scratch()}/it's here`), scratch()];
  const config = parse(p.ok('init a --hermes', { env: { HOME: home } }));
  expect(config.mcp_servers['hermes-state'].args.slice(1)).toEqual(['mcp', '--root', p.root]);
  const input = JSON.stringify({ tool_name: 'write_file', tool_input: { path: p.path(STATE) } });
  expect(() =>
    execSync(config.hooks.pre_tool_call[0].command, { cwd: home, env: {}, input, stdio: 'pipe' }),
  ).toThrow('is generated');
  const { name, description } = parse(p.read('.hermes/skills/hermes-state/SKILL.md').split('---')[1]);
  expect([name, description.length <= 60, readdirSync(home)]).toEqual(['hermes-state', true, []]);
});

test('init says that it changed the config only when it did', () => {
  const p = project({ 'hermes.config.yaml': 'timezone: UTC\n', 'agents/a/STATE.md': 'Status: idle\n' });
  const updated = () => p.json('init --source agents/*/STATE.md').updated;
  expect([updated(), updated()]).toEqual([['hermes.config.yaml'], []]);
});
