import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { lacks } from '../support/programs.js';
import { agents, CLI, HURRIED, project } from '../support/project.js';

function disagreeing() {
  const p = project({ 'hermes.config.yaml': 'rate_limits: {api: {rate: 1, capacity: 2}}\n' });
  p.edit('docs', 'n: 1\nci: red\n', '2026-09-10T14:00:15Z');
  p.edit('inspector', 'ci: green\n', '2026-09-10T14:00:18Z');
  return p;
}

test('what commands print, and their exit codes', () => {
  const p = disagreeing();
  const transcript = (lines) =>
    lines.map((line) => {
      const { code, stdout, stderr } = p.run(line);
      return `$ ${line}\n${stdout.replace(/(?<=_base: \w{16})\w+/, '…')}${stderr.replace(/^(?=.)/gm, '! ')}[${code}]\n`;
    });
  const healthy = transcript([
    'merge',
    'merge --quiet',
    'conflicts',
    'conflicts --json',
    'get',
    'get nothing',
    'log',
    'marge',
    'merge --check --dry-run',
    'rate take nothing',
    'rate take api --tokens 3',
    'lease acquire f --agent a --ttl 0',
    'lease release f',
    'lock f',
    'merge --timeout soon',
    'merge --config none.yaml',
  ]);
  p.edit('docs', 'n: 1\nnotes: fix config: ports\n');
  expect([...healthy, ...transcript(['merge'])].join('\n')).toMatchSnapshot();
});

test('--help leads with the three uses, and every command has an example', () => {
  const p = project();
  const commandsIn = (help) =>
    [...help.matchAll(/^ {2}(?!hermes-state|help)([a-z]+) /gm)].map(([, name]) => name);
  const names = commandsIn(p.ok('--help'));
  expect(names.slice(0, 3)).toEqual(['merge', 'watch', 'conflicts']);
  const nested = ['lease', 'claim', 'rate'].flatMap((name) =>
    commandsIn(p.ok(`${name} --help`)).map((inner) => `${name} ${inner}`),
  );
  expect([names.length, nested.length]).toEqual([27, 11]);
  for (const name of [...names, ...nested])
    expect(p.ok(`${name} --help`)).toContain(`Example:\n  hermes-state ${name}`);
  expect(p.ok('--version')).toMatch(/^\d+\.\d+\.\d+\n$/);
});

test.skipIf(lacks('script'))('colour only on a terminal, and not under NO_COLOR', () => {
  const p = disagreeing();
  const onTerminal = (env) =>
    execFileSync('script', ['-qec', `${CLI.join(' ')} conflicts`, '/dev/null'], {
      cwd: p.root,
      env: { PATH: process.env.PATH, TERM: 'xterm-256color', ...env },
    });
  expect(
    [onTerminal({}), onTerminal({ NO_COLOR: '1' }), p.ok('conflicts')].map((text) => text.includes('\x1b[')),
  ).toEqual([true, false, false]);
});

test('a closed pipe is quiet', () => {
  const p = agents({ a: Array.from({ length: 20_000 }, (_, i) => `key${i}: value\n`).join('') });
  const under = ['bash', '-c', 'set -o pipefail; "$@" | head -n 1', '-'];
  expect(p.run('get', { under })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^# _base: \w+\n$/),
    stderr: '',
  });
});

test('a merge that takes seconds shows progress', () => {
  const p = project(
    Object.fromEntries(Array.from({ length: 200 }, (_, i) => [`.hermes/state/a${i}.yml`, 'x: 1\n'])),
  );
  expect(p.run('merge', { env: HURRIED }).stderr).toMatch(/^merging: \d+ of 200/);
});

test('under GitHub Actions, conflicts and broken files are annotations and a summary', () => {
  const p = disagreeing();
  const env = {
    GITHUB_ACTIONS: 'true',
    GITHUB_WORKSPACE: p.path('..'),
    GITHUB_STEP_SUMMARY: p.path('summary.md'),
  };
  const file = `${p.root.split('/').at(-1)}/.hermes/state`;
  expect(p.ok('merge', { env })).toContain(
    `::warning file=${file}/docs.yml,line=2,title=Conflict::ci: docs's red loses to inspector's green`,
  );
  expect(p.json('conflicts', { env })).toHaveLength(1);
  p.edit('a,b', 'x: 1\nx: 100%\n');
  expect(p.run('merge', { env }).stdout).toContain(
    `::error file=${file}/a%2Cb.yml,line=2,col=1,title=Broken file::`,
  );
  expect(p.read('summary.md')).toMatch(
    /\| ci \| green _\(inspector\)_ \| red _\(docs\)_ \|[\s\S]*duplicate key/,
  );
});

test('a team with no Markdown does not wait for its parser to load', () => {
  const loaded = (p) => p.run('claim take k -a a', { env: { NODE_DEBUG: 'module' } }).stderr;
  const markdown = { 'hermes.config.yaml': 'shared_state: {source: "s/*.md"}', 's/a.md': 'X: 1\n' };
  expect(loaded(project(markdown))).toContain('marked');
  expect(loaded(project({ '.hermes/state/a.yml': 'x: 1\n' }))).not.toContain('marked');
});
