import { chmodSync, mkdirSync, statSync, symlinkSync } from 'node:fs';
import { marked } from 'marked';
import { describe, expect, test } from 'vitest';
import { agents, CLI, project, STATE, scratch, stateFile } from '../support/project.js';

test('STATE.md', async () => {
  const p = agents({
    a: 'ci: red\nenv: {region: eu, zones: [1, 2]}\nphase: 22.10\ntasks:\n  - {id: 1, status: done}\n',
    b: 'ci: green\ntasks:\n  - {id: 2, status: open}\nnote: |\n  two\n  lines\ncount: "3"\n',
  });
  await p.merge();
  expect(p.read(STATE)).toMatchSnapshot();
});

test('an unchanged output is not rewritten, but its mode is restored', async () => {
  const p = agents({ a: 'x: 1\n' });
  await p.merge();
  const { ino, mtimeMs } = statSync(p.path(STATE));
  chmodSync(p.path(STATE), 0o666);
  expect((await p.merge()).written).toEqual([]);
  expect([statSync(p.path(STATE)), p.mode(STATE)]).toMatchObject([{ ino, mtimeMs }, 0o444]);
});

test('case 12: values, keys and names stay text', () => {
  const values = [
    'a | b',
    'two\nlines',
    '$1 $&',
    '<script>alert(1)</script>',
    '# x',
    '`tick` ```',
    '\x1b[31mred',
    '[x](y)',
    '-->',
  ];
  const state = (suffix) =>
    JSON.stringify(
      Object.fromEntries([['__proto__', { x: suffix }], ...values.map((text) => [text, text + suffix])]),
    );
  const p = agents({ '<b>|*a*': state(''), b: state('!') });
  p.ok('merge');
  const outputs = { [STATE]: p.read(STATE), ...p.tree('merged') };
  for (const text of Object.values(outputs)) {
    expect(marked.parse(text)).not.toMatch(/<script|<b>|<a href="y|<h1>x|<em>a/);
    expect(text).toContain('$1 $&!');
  }
  for (const text of [...Object.values(outputs), p.ok('conflicts'), p.ok('log'), p.ok('status'), p.ok('get')])
    expect(text).not.toContain('\x1b');
  expect(p.ok('get __proto__.x')).toBe('!\n');
  p.remove('.hermes/run');
  p.remove('merged');
  p.ok('merge');
  expect({ [STATE]: p.read(STATE), ...p.tree('merged') }).toEqual(outputs);
});

describe('an output that is not ours', () => {
  test.each([
    ['hand-written', () => '# Mine\n'],
    ['edited', (text) => text.replace('x: 1', 'x: 2')],
    ['added to', (text) => `${text}- y: 1\n`],
  ])('is rescued if it is %s', async (_, change) => {
    const p = agents({ a: 'x: 1\n' });
    await p.merge();
    const ours = p.read(STATE);
    p.remove(STATE);
    p.write(STATE, change(ours));
    expect(p.run('merge --quiet').stderr).toContain('.hermes/rescued/STATE-');
    expect(Object.values(p.tree('.hermes/rescued'))).toContain(change(ours));
    expect(p.read(STATE)).toContain('Someone edited this file');
    expect(p.run('resolve --dismiss')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('STATE.md: added'),
    });
    expect(p.read(STATE)).toBe(ours);
  });

  test("is simply replaced if it holds git's conflict markers", async () => {
    const p = agents({ a: 'x: 1\n' });
    await p.merge();
    const ours = p.read(STATE);
    p.remove(STATE);
    p.write(STATE, `<<<<<<< HEAD\n${ours}=======\n${ours}>>>>>>> other\n`);
    await p.merge();
    expect([p.read(STATE), p.exists('.hermes/rescued')]).toEqual([ours, false]);
  });

  describe.each([
    ['while git merges', () => {}],
    ['once the markers are staged', (p) => p.git('add -A')],
    ['once the markers are committed', (p) => p.commit()],
  ])('that both branches have changed, %s,', (_, then) => {
    const conflicted = async (change) => {
      const fields = Array.from({ length: 12 }, (_, i) => `f${i}: ${i}\n`).join('');
      const p = project({ [stateFile('a')]: `${fields}x: 1\n`, [stateFile('b')]: 'y: 1\n' });
      await p.merge();
      p.commit();
      p.git('checkout -qb side');
      await p.set('a', { f0: 'side', x: 2 });
      const text = p.read(STATE);
      p.remove(STATE);
      p.write(STATE, change(text));
      p.commit();
      p.git('checkout -q main');
      await p.set('b', { x: 3, y: 2 });
      p.commit();
      expect(() => p.git('-c merge.conflictStyle=diff3 merge side')).toThrow();
      expect(p.read(STATE)).toContain('<<<<<<<');
      then(p);
      await p.set('a', { x: 4 });
      await p.merge();
      return p;
    };

    test('is no edit', async () => {
      const p = await conflicted((text) => text);
      expect([(await p.call('status')).edits, p.exists('.hermes/rescued')]).toEqual([[], false]);
    });

    test.each([
      ['at the end', (text) => `${text}- mail-5: done\n`],
      ['where git merges cleanly', (text) => text.replace('- f6:', '- mail-5: done\n- f6:')],
    ])('keeps a line that was added %s', async (_, change) => {
      const p = await conflicted(change);
      const [{ added }] = (await p.call('status')).edits;
      // No unedited version has the side's `x`, so nothing proves that line ours.
      expect(added.sort()).toEqual(['- mail-5: done', '- x: 2 _(a)_']);
      await expect(p.call('once', 'mail-5', { agent: 'b' }, () => {})).rejects.toThrow('may mean done');
    });
  });

  test('shows only its new line when an earlier edit has been dismissed', async () => {
    const p = agents({ a: 'x: 1\n' });
    for (const line of ['- first\n', '- second\n']) {
      await p.merge();
      const text = p.read(STATE);
      p.remove(STATE);
      p.write(STATE, text + line);
    }
    p.ok('resolve --dismiss');
    await p.merge();
    expect((await p.call('status')).edits).toEqual([{ added: ['- second'], removed: [] }]);
  });
});

test('nothing made from a private file is more readable than it, even if it turned private later', async () => {
  const p = agents({ a: 'token: hunter2\n', b: 'x: 1\n' });
  await p.merge();
  chmodSync(p.path(stateFile('a')), 0o600);
  await p.set('a', { second: 'hunter2' });
  const holding = Object.entries(p.tree()).filter(([, text]) => text.includes('hunter2'));
  expect(holding.length).toBeGreaterThan(5);
  expect(holding.filter(([file]) => p.mode(file) & 0o077).map(([file]) => file)).toEqual([]);
  expect(p.mode(STATE)).toBe(0o400);
});

test('a user who is not root can replace a read-only output, but not write to it', () => {
  const p = agents({ a: 'x: 1\n' });
  // Root writes through any mode, so the process gives root up once it has loaded all that it needs.
  const script = `
    import { appendFileSync } from 'node:fs';
    await open({ root: ${JSON.stringify(agents({ a: 'x: 1\n' }).root)} }).merge();
    if (process.getuid() === 0) process.setuid(65534);
    for (const x of [2, 3]) console.log((await state.set('b', { x })).warnings.length);
    try { appendFileSync('${STATE}', 'x') } catch (error) { console.log(error.code) }`;
  for (const folder of ['.', '.hermes', '.hermes/state']) chmodSync(p.path(folder), 0o777);
  return expect(p.script(script).done).resolves.toMatchObject({ stdout: '0\n0\nEACCES\n' });
});

describe('broken input', () => {
  test.each([
    ['invalid YAML', 'notes: use config: ports\n', 'a.yml:1:8'],
    ['a key twice', 'x: 1\nx: 2\n', 'a.yml:2:1'],
    ['nothing', '', 'a.yml:1:1 is blank'],
    ['only a comment', '# x: 1\n', 'a.yml:1:1 is blank'],
    ['UTF-16', Buffer.from('\uFEFFx: 1\n', 'utf16le'), 'a.yml:1:1 is not UTF-8'],
    ['too much', `x: ${'y'.repeat(2 ** 24)}`, 'size limit of 16 MB'],
  ])('case 9: a file of %s keeps its last good values, and nothing overwrites it', async (_, text, place) => {
    const p = agents({ a: 'x: good\n' });
    await p.merge();
    p.edit('a', text);
    p.edit('b', 'y: new\n');
    const broken = p.read(stateFile('a'));
    const { code, stderr } = p.run('merge');
    expect([code, stderr]).toEqual([2, expect.stringContaining(place)]);
    expect(stderr).toMatch(/^hint: /m);
    expect(stderr).not.toMatch(/^\s+at /m);
    expect(p.read(STATE)).toMatch(/\*\*a\*\* is broken[\s\S]*- x: good[\s\S]*- y: new/);
    expect(p.run('get x')).toMatchObject({
      code: 0,
      stdout: 'good\n',
      stderr: expect.stringContaining('warning'),
    });
    expect([p.run('set --agent a z=1').code, p.read(stateFile('a')) === broken]).toEqual([2, true]);
  });

  test('files that never had good values stop nobody else, and each is named', () => {
    const p = agents({ a: 'x: [\n', b: 'y: 1\n' });
    mkdirSync(p.path(stateFile('c')));
    symlinkSync('nowhere', p.path(stateFile('d')));
    const { code, stderr } = p.run('merge');
    expect([code, p.ok('get y'), p.run('get --agent a').code]).toEqual([2, '1\n', 2]);
    expect(p.read(STATE)).toMatch(/\*\*a\*\* is broken[\s\S]*y: 1/);
    expect(stderr).toMatch(/a\.yml:2:1[\s\S]*c\.yml:1:1[\s\S]*d\.yml:1:1/);
  });

  test('mending it keeps the times of what did not change', async () => {
    const p = agents({ a: 'x: a\n', b: 'x: b\n' });
    for (const text of ['x: a\n', 'x: a\ny: [\n', 'x: a\ny: []\n']) {
      p.edit('a', text, text === 'x: a\n' && '2026-01-01');
      await p.call('merge');
    }
    expect(await p.get('x')).toBe('b');
  });

  test('a new blank file has no fields, {} withdraws all, and no file at all is an error', async () => {
    const p = agents({ a: 'x: 1\n', b: '' });
    await p.merge();
    p.edit('a', '{}\n');
    expect(await p.get()).toEqual({});
    expect(project().run('merge')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no state file'),
    });
  });

  test('two files for one agent are refused', () => {
    const p = project({ '.hermes/state/a.yml': 'x: 1\n', '.hermes/state/a.yaml': 'x: 2\n' });
    for (const line of ['merge', 'set --agent a x=3'])
      expect(p.run(line)).toMatchObject({ code: 2, stderr: expect.stringContaining('same agent') });
  });
});

test('a root with spaces and glob characters is ordinary', () => {
  const p = project(
    { '.hermes/state/代理.yaml': '\uFEFF状态: 完成\r\n', 'agents/代理/reports/weekly.md': '周报\n' },
    `${scratch()}/a (1)[x] {b,c}*`,
  );
  p.ok('merge', { cwd: 'agents' });
  expect(p.read(STATE)).toContain('- 状态: 完成 _(代理)_');
  expect(Object.values(p.tree('merged'))[0]).toContain('> 周报');
});

test('case 15: a merge that waited for the lock shows the newest input', async () => {
  const p = agents({ a: 'x: old\n' });
  const holder = p.start([
    'lock',
    STATE,
    '--',
    'sh',
    '-c',
    'echo held; read _; echo "x: newest" > .hermes/state/a.yml',
  ]);
  await expect.poll(() => holder.stdout).toContain('held');
  const waiting = p.start('merge');
  expect(p.run('merge --timeout 300ms')).toMatchObject({
    code: 75,
    stderr: expect.stringContaining(`pid ${holder.pid}`),
  });
  holder.stdin.end('\n');
  expect((await waiting.done).code).toBe(0);
  expect(p.read(STATE)).toContain('x: newest');
});

test("a merge never waits for an agent's lock", () => {
  const p = agents({ a: 'x: 1\n' });
  p.ok(['lock', stateFile('a'), '--', 'env', '-u', 'HERMES_STATE_LOCKS', ...CLI, 'merge', '--timeout', '0']);
  expect(p.read(STATE)).toContain('x: 1');
});

test('previews and questions write nothing', () => {
  const p = agents({ a: 'x: 1\n', b: 'x: 2\n' });
  p.write('draft.yml', 'x: 3\n');
  const before = p.tree();
  for (const line of ['merge --dry-run', 'conflicts', 'get', 'log', 'report', 'status', 'stats']) p.ok(line);
  expect(p.json('conflicts --with a=draft.yml')).toMatchObject([
    { path: 'x', tie: false, winner: { agent: 'a', value: 3 } },
  ]);
  expect(p.json('conflicts --with new=draft.yml')[0].losers).toHaveLength(2);
  expect([p.run('merge --check').code, p.run('conflicts --fail-on-conflict').code]).toEqual([1, 1]);
  expect(p.tree()).toEqual(before);
  expect([p.run('merge --fail-on-conflict').code, p.exists(STATE)]).toEqual([1, true]);
});
