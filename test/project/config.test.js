import { readFileSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parseConfig } from '../../src/project/config.ts';
import { CHECKOUT, project, scratch } from '../support/project.js';

const read = (text) => parseConfig('c.yaml', text);

test('the shipped config works as it is, and with every example switched on', () => {
  const text = readFileSync(`${CHECKOUT}/hermes.config.yaml`, 'utf8');
  expect(read(text)).toEqual({ ...read(''), timezone: 'UTC', fields: [['current_run', 'per_agent']] });
  const all = read(text.slice(text.indexOf('timezone')).replace(/^( *)# /gm, '$1'));
  expect(all).toMatchObject({
    leasing: { ttl: 300_000, wait: true },
    limits: [['github', { rate: 15, capacity: 30 }]],
    redis: { namespace: 'my-project' },
  });
});

test("another tool's keys are ignored", () => {
  expect(read('model: x\nmemory: {a: 1}\ntimezone: ""\ntimeout: 3\nmcp_servers:\nshared_state:\n')).toEqual(
    read(''),
  );
});

test.each([
  ['shared_state:\n  sorce: x\n', 'c.yaml:2:3 shared_state.sorce is not a setting', 'did you mean source?'],
  ['shared-state: {}\n', 'c.yaml:1:1 shared-state is not a section', 'did you mean shared_state?'],
  ['report: {}\n', 'is not a section', 'did you mean reports?'],
  ['rate_limits: {a: {rate: 1, capasity: 2}}\n', 'is not a setting', 'did you mean capacity?'],
  ['rate_limits: {a: {rate: 0}}\n', 'rate_limits.a.rate must be a number above zero'],
  ['path_leasing: {default_ttl: 0}\n', 'must be a duration above zero'],
  ['path_leasing: {enabled: no}\n', 'must be true or false'],
  ['shared_state: {merge_strategy: newest_file}\n', 'must be field_union'],
  ['shared_state: {fields: {a: add}}\n', 'must be newest, union'],
  ['shared_state: {fields: {"a..b": sum}}\n', 'is not a field path'],
  ['reports: {source: reports}\n', 'must hold one *'],
  ['a: {state_file: 3}\n', 'a.state_file must be a path'],
])('%j', (text, message, hint = expect.any(String)) => {
  expect(() => read(text)).toThrow(
    expect.objectContaining({ message: expect.stringContaining(message), hint }),
  );
});

test('an unknown time zone is named', () => {
  const p = project({ 'hermes.config.yaml': 'timezone: Mars/Olympus\n', '.hermes/state/a.yml': 'x: 1\n' });
  expect(p.run('merge')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"Mars/Olympus" is not known'),
  });
});

test("the root is the nearest marked folder, but not past a git root, and not Hermes's home", () => {
  const p = project({ 'hermes.config.yaml': '', 'a/b/x': '', 'repo/.git/x': '', 'repo/c/x': '' });
  expect(['a/b', 'repo/c'].map((cwd) => p.json('status', { cwd }).root)).toEqual([p.root, p.path('repo/c')]);
  const home = project({ '.hermes/config.yaml': '', 'work/x': '' }, scratch());
  expect(home.json('status', { cwd: 'work', env: { HOME: home.root } }).root).toBe(home.path('work'));
});

test('the JSON Schema is the one that the validator generates', () => {
  const { properties } = JSON.parse(readFileSync(`${CHECKOUT}/hermes.config.schema.json`, 'utf8'));
  expect(Object.keys(properties)).toEqual([
    'shared_state',
    'reports',
    'path_leasing',
    'rate_limits',
    'coordination',
    'timezone',
  ]);
  expect(properties.shared_state.anyOf[0]).toMatchObject({
    additionalProperties: false,
    properties: { merged: { description: expect.any(String) } },
  });
});

test.each(['.hermes/state/a.yml', '.hermes'])('the merged state cannot be %s', (merged) => {
  const p = project({
    'hermes.config.yaml': `shared_state: {merged: ${merged}}`,
    '.hermes/state/a.yml': 'x: 1\n',
  });
  expect([p.run('merge').code, p.read('.hermes/state/a.yml')]).toEqual([2, 'x: 1\n']);
});

test.each([
  ['is left out of the sources', '[.hermes/state/*.yml]', false, true],
  ['is excluded', '[.hermes/state/*.yml, agents/*/STATE.md, "!agents/night_ops/STATE.md"]', false, false],
  ['is deleted', '[.hermes/state/*.yml, agents/*/STATE.md]', true, false],
])('a merged file that %s', async (_, sources, isDeleted, warns) => {
  const file = 'agents/night_ops/STATE.md';
  const p = project({
    'hermes.config.yaml': 'shared_state: {source: [.hermes/state/*.yml, agents/*/STATE.md]}\n',
    '.hermes/state/a.yml': 'goal: audit\n',
    [file]: '- invoice: sent\n',
  });
  await p.merge();
  p.write('hermes.config.yaml', `shared_state: {source: ${sources}}\n`);
  if (isDeleted) rmSync(p.path(file));
  const warning = `${file}:1:1 matches no source any more, so night_ops's fields leave the state`;
  expect(p.run(['get']).stderr.includes(warning)).toBe(warns);
  expect(p.run(['set', '--agent', 'a', 'x=1']).stderr.includes(warning)).toBe(warns);
});
