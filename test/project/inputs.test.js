// State files as agents really write them.
import { cpSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import {
  agents,
  CHECKOUT,
  conflictsOf,
  merged,
  project,
  STATE,
  scratch,
  stateFile,
} from '../support/project.js';

const JSON_FILE = '.hermes/state/a.json';

test('field writes on JSON keep it valid, and keep every other byte', () => {
  const before =
    '\uFEFF{\r\n    "status" : "idle",\r\n    "big": 12345678901234567890, "v":1.10,\r\n    "seen": [1, 2],\r\n    "old": "\\u00e9"\r\n}';
  const p = project({ [JSON_FILE]: before });
  for (const line of ['set status=busy run.n=1', 'append seen 3', 'incr run.n', 'unset old'])
    p.ok(`${line} --agent a`);
  expect(p.read(JSON_FILE)).toBe(
    before
      .replace('idle', 'busy')
      .replace('2]', '2, 3]')
      .replace('"old": "\\u00e9"', '"run": {\r\n        "n": 2\r\n    }'),
  );
  expect([p.ok('get v'), p.exists('.hermes/state/a.yml')]).toEqual(['1.10\n', false]);
});

test('a file in the state folder that is not read is reported, and not written', () => {
  const p = project({
    '.hermes/state/b.json': '{"x": 1}',
    '.hermes/state/c.md': 'Y: 2',
    '.hermes/state/old/d.yml': 'z: 3',
  });
  const { code, stderr } = p.run('merge');
  expect([code, p.json('get')]).toEqual([0, { x: 1 }]);
  expect(stderr).toMatch(
    /c\.md.*no merge reads it\nhint: add \.hermes\/state\/\*\.md to shared_state\.source[\s\S]*state\/old/,
  );
  expect([
    p.run('write .hermes/state/e.md', { input: 'x' }).code,
    p.run('write .hermes/state/e.json', { input: '{' }).code,
  ]).toEqual([2, 2]);
});

test('a write for a file that no merge would read is refused', async () => {
  const p = await merged({ a: 'x: 1\n' }, 'shared_state: {source: [.hermes/state/*.yml, "!**/tmp*"]}');
  expect(['tmp1', 'a.bak'].map((agent) => p.run(`set --agent ${agent} x=2`).code)).toEqual([2, 2]);
  expect(Object.keys(p.tree('.hermes/state'))).toEqual(['.hermes/state/a.yml']);
});

test('a value that YAML cuts at a # is pointed out, and a comment is not', () => {
  const p = agents({ a: 'x: 1 # note\nlast: merged PR #41 after review\nblocked_by: #52\nq: "PR #1"\n' });
  const { code, stderr } = p.run('merge');
  expect([code, stderr.match(/a\.yml:\d+/g), p.ok('get last')]).toEqual([
    0,
    ['a.yml:2', 'a.yml:3'],
    'merged PR\n',
  ]);
  p.ok('set --agent b y=1');
  expect(p.read(STATE)).toMatch(/Needs attention[\s\S]*a\.yml:2/);
});

test('!!str makes text, and camelCase timestamp keys are no conflict', async () => {
  const p = await merged({
    a: 'n: !!str 123\ne: !!str\nlastUpdated: 2026-01-01\nupdatedAt: 1\n',
    b: 'lastUpdated: 2026-01-02\nupdatedAt: 2\n',
  });
  expect([await p.get('n'), await p.get('e'), await conflictsOf(p)]).toEqual(['123', '', []]);
});

test("a new agent's broken file stops nobody, except for a key that it mentions", async () => {
  const p = await merged({ a: 'x: 1\n' });
  p.edit('b', 'idempotency_keys: [pr-1\n');
  p.edit('a', 'x: 2\n');
  expect([p.run('merge').code, p.run('merge').code, p.ok('get x')]).toEqual([2, 2, '2\n']);
  expect(p.read(STATE)).toMatch(/b\.yml[\s\S]*x: 2/);
  expect(['pr-1', 'pr-2'].map((key) => p.run(`once ${key} --agent a -- true`).code)).toEqual([2, 0]);
});

test('a merge never drops the values that STATE.md had from a broken agent', async () => {
  const p = await merged({ a: 'x: 1\n', b: 'y: 1\n' });
  for (const folder of ['history', 'run']) p.remove(`.hermes/${folder}`);
  p.edit('b', 'y: [\n');
  expect([p.run('merge').code, p.read(STATE).includes('y: 1')]).toEqual([2, true]);
});

test("init --source adopts a team's files, and the banner's advice works for them", () => {
  const p = project(
    { 'agents/ann/memory/WORKING.md': '## Deploy ❌\n', 'agents/bo/memory/WORKING.md': 'N: 1\n' },
    scratch(),
  );
  expect([p.run('init --source none/*.md').code, p.exists('hermes.config.yaml')]).toEqual([2, false]);
  for (const _ of [1, 2])
    expect(p.json('init --source agents/*/memory/WORKING.md').agents.map(({ agent }) => agent)).toEqual([
      'ann',
      'bo',
    ]);
  p.ok('merge');
  expect(p.read(STATE)).toContain('Write to your own `agents/<agent>/memory/WORKING.md`.\n');
  p.write('agents/ann/memory/WORKING.md', '## Deploy ✅\n');
  expect(p.json('merge').changes).toMatchObject([{ path: 'deploy.mark', from: '❌', to: '✅' }]);
});

test('a dated key that was imported is done, with its date and without', () => {
  const p = project({ 'old.md': '## Idempotency Keys\n- 2026-06-29: article: u-1\n' });
  p.ok('import old.md --agent a');
  const ran = (key) => p.ok(['once', key, '--agent', 'a', '--', 'echo', 'ran']);
  expect(['article: u-1', '2026-06-29: article: u-1', 'u-2'].map(ran)).toEqual(['', '', 'ran\n']);
});

test('a blobless clone merges with its remote away', () => {
  const p = project({ 'notes.txt': 'x: 1\nmore\n' });
  p.commit();
  p.remove('notes.txt');
  p.edit('a', 'x: 1\n');
  p.commit();
  p.git('config uploadpack.allowFilter true');
  const clone = p.clone('--filter=blob:none');
  clone.git('remote set-url origin file:///nowhere');
  expect(clone.ok('get x')).toBe('1\n');
});

test('variables of git and of our own with odd values do no harm', () => {
  const p = agents({ a: 'x: 1\n' });
  p.commit();
  const env = { GIT_GLOB_PATHSPECS: '1', HERMES_STATE_LOCKS: '1', HERMES_STATE_LEASES: '{' };
  expect([p.run('set --agent a x=2', { env }).stderr, p.ok('get x', { env })]).toEqual(['', '2\n']);
});

// fixtures/markdown-format-1 was merged by release 0.1.0: a first, then b.
test.each([
  ['unchanged', (text) => text],
  ['changed elsewhere', (text) => `${text}\n## More\nx\n`],
])('on upgrade, a Markdown file that is %s gets no new times from the new reading', async (_, change) => {
  const p = project();
  cpSync(`${CHECKOUT}/fixtures/markdown-format-1`, p.root, { recursive: true });
  p.write('agents/a/STATE.md', change(p.read('agents/a/STATE.md')));
  await p.merge();
  expect(await p.get()).toMatchObject({ focus: { notes: 'New plan.' }, next: { items: ['ship'] } });
  p.remove('.hermes/run');
  expect((await p.merge()).changes).toEqual([]);
});

describe.each(
  [
    ['a.yml', 'run:\n  status: in progress\n  n: 2\nseen:\n  - a b\n'],
    ['a.json', '{\n  "run": {\n    "status": "in progress",\n    "n": 2\n  },\n  "seen": ["a b"]\n}\n'],
    ['a.md', readFileSync(`${CHECKOUT}/fixtures/handwritten/STATE.md`, 'utf8')],
  ].map(([name, text]) => ({ name, text })),
)('$name', ({ name, text }) => {
  const get = (content) =>
    project({
      [`.hermes/state/${name}`]: content,
      'hermes.config.yaml': 'shared_state: {source: .hermes/state/*}',
    }).run('get --json --agent a');
  let answer;
  const original = () => (answer ??= get(text));

  test.each([
    ['a byte order mark', `\uFEFF${text}`],
    ['CRLF', text.replaceAll('\n', '\r\n')],
    ['CR', text.replaceAll('\n', '\r')],
    ['spaces at the ends of lines', text.replaceAll('\n', '  \n')],
    ['blank lines around it', `\n\n${text}\n\n`],
    ['no last line break', text.trimEnd()],
  ])('gives the same with %s', (_, saved) => expect(get(saved)).toEqual({ ...original(), code: 0 }));

  test.each([
    [
      'non-breaking indentation',
      text.replace(/^ +|(?<=^-) /gm, (spaces) => '\u00A0'.repeat(spaces.length)),
      /non-breaking/,
    ],
    ['non-breaking spaces after colons', text.replaceAll(': ', ':\u00A0'), /non-breaking/],
    ['UTF-16', Buffer.from(`\uFEFF${text}`, 'utf16le'), /UTF-8/],
  ])('gives the same with %s, or names the cause', (_, saved, cause) => {
    const { stdout, stderr } = get(saved);
    expect(stdout === original().stdout || cause.test(stderr), stdout + stderr).toBe(true);
  });
});

test('a file that comes or goes during a read is not taken for one that no merge reads', async () => {
  const p = project({ [stateFile('a')]: 'x: 1\n' });
  const churn = p.script(`
    const { rmSync, writeFileSync } = await import('node:fs');
    for (let i = 0; ; i++) {
      writeFileSync('.hermes/state/n' + i + '.yml', '{}');
      rmSync('.hermes/state/n' + (i - 3) + '.yml', { force: true });
      if (i === 0) console.log('started');
    }`);
  await expect.poll(() => churn.stdout).toContain('started');
  const state = p.open();
  const warnings = [];
  for (let i = 0; i < 200; i++) warnings.push(...((await state.get('x')).warnings ?? []));
  expect(warnings).toEqual([]);
});

test.each([
  ['summary: Merged the fix for\n  #42 and closed it\n', ['a.yml:2']],
  ['blocked_on:\n  #44\nx: 1\n', ['a.yml:2']],
  ['m: [a, #45\n  b]\n', ['a.yml:1']],
  ['x: a\r\n  #42\r\n', ['a.yml:2']],
  ['x: a\n#1 is a heading\ny:\n  z: b\n  #old: c\n  # 2 more\nw: |\n  text\n  #3\n', null],
])('a #42 that starts a line of a value is pointed out too: %j', (text, places) => {
  const { stderr } = agents({ a: text }).run('merge');
  expect(stderr.match(/a\.yml:\d+/g)).toEqual(places);
});
