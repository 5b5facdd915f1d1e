import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, truncateSync } from 'node:fs';
import { marked } from 'marked';
import { describe, expect, test } from 'vitest';
import { connect } from '../support/mcp.js';
import { lacks } from '../support/programs.js';
import { agents, merged, project, STATE, stateFile } from '../support/project.js';

describe('a source that git ignores', () => {
  const ignoring = async (lines, config = '') => {
    const p = await merged({ a: 'x: 1\n' }, config);
    p.write('.gitignore', lines);
    p.commit();
    p.edit('private', 'token: s3cret\n');
    return p;
  };
  const staged = (p) => {
    p.git('add -A');
    return p.git('diff --cached');
  };

  test('reaches no file that git would commit, and both cures are named', async () => {
    const p = await ignoring('private.yml\nweekly.md\n');
    p.write('agents/a/reports/weekly.md', 's3cret\n');
    p.edit('a', 'x: 2\n');
    expect(p.run('merge')).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/history\/private.*allow_ignored/),
    });
    expect(p.run('set --agent private token=s3cret2 --no-merge').code).toBe(2);
    expect(staged(p)).not.toContain('s3cret');
    expect(p.read(STATE)).toMatch(/private[\s\S]*x: 2/);
  });

  test('is merged where its copies are ignored too, until they no longer are', async () => {
    const p = await ignoring('private.yml\nSTATE.md\nmerged/\n.hermes/history/private/\n');
    p.ok('merge');
    expect(p.read(STATE)).toContain('s3cret');
    p.write('.gitignore', 'private.yml\n.hermes/history/private/\n');
    expect(p.run('merge').code).toBe(2);
    expect(staged(p)).not.toContain('s3cret');
  });

  test('is merged if the config allows it, or git tracks it', async () => {
    expect((await ignoring('private.yml\n', 'shared_state: {allow_ignored: true}')).ok('get token')).toBe(
      's3cret\n',
    );
    const p = await ignoring('private.yml\n');
    p.git(`add -f ${stateFile('private')}`);
    expect(p.ok('get token')).toBe('s3cret\n');
  });

  test('is noticed when the rule comes after earlier merges', async () => {
    const p = await ignoring('');
    for (const _ of [1, 2]) p.ok('merge');
    p.write('.git/info/exclude', 'private.yml\n');
    expect(p.run('merge').code).toBe(2);
  });
});

describe('copies are no more readable than their source', () => {
  const readers = (p) =>
    Object.entries(p.tree()).flatMap(([file, text]) =>
      text.includes('s3cret') && file !== stateFile('a') && p.mode(file) & 0o044 ? file : [],
    );
  const otherGroup =
    process.getuid() === 0 ? 12345 : process.getgroups().find((gid) => gid !== process.getegid());

  test.each(['.hermes/state', '.hermes'])('when %s is closed, also after a merge', async (folder) => {
    const p = await merged({ a: 'token: s3cret\n' });
    p.ok('merge');
    expect(readers(p)).not.toEqual([]);
    chmodSync(p.path(folder), 0o700);
    p.ok('set --agent a other=s3cret');
    expect(readers(p)).toEqual([]);
  });

  test.skipIf(otherGroup === undefined)('when its group differs', () => {
    const p = agents({ a: 'token: s3cret\n' });
    chownSync(p.path(stateFile('a')), process.getuid(), otherGroup);
    chmodSync(p.path(stateFile('a')), 0o640);
    p.ok('set --agent a other=s3cret');
    expect(readers(p)).toEqual([]);
  });
});

describe('text stays text', () => {
  test('a suggested command is safe to paste', () => {
    const p = agents({ a: 't: [{id: "$(touch p)"}]\n' });
    p.ok(['lease', 'acquire', '$(touch p)', '--agent', 'a']);
    const input = JSON.stringify({ tool_name: 'Write', tool_input: { file_path: p.path('$(touch p)') } });
    const hints = [
      p.run(['append', 't', '--yaml', '{id: "$(touch p)"}', '--agent', 'a']),
      p.run('guard --agent b', { input }),
    ].map(({ stderr }) => /hermes-state (.*)/.exec(stderr)[1]);
    for (const hint of hints)
      expect(execFileSync('sh', ['-c', `echo ${hint}`], { cwd: p.root, encoding: 'utf8' })).toContain(
        '$(touch p)',
      );
    expect(p.exists('p')).toBe(false);
  });

  test("HTML in an agent's report is shown, not obeyed, and code stays as it is", () => {
    const p = agents({ a: 'x: 1\n' });
    p.write(
      'agents/a/reports/weekly.md',
      '**Done** `Vec<T>` <img src=x>\n\n```\n<div>\n```\n\n<details>\n\n<!-- open\n',
    );
    p.write('agents/b/reports/weekly.md', 'Still here.\n');
    const html = marked.parse(p.ok('report'));
    expect(html).not.toMatch(/<(img|details|div|!--)/);
    for (const part of [
      '<strong>Done',
      '<code>Vec&lt;T&gt;',
      '<code>&lt;div&gt;',
      '&lt;!-- open',
      'Still here.',
    ])
      expect(html).toContain(part);
  });

  test('the runner of GitHub Actions gets no command from a value, and a script gets the very value', async () => {
    const env = { GITHUB_ACTIONS: 'true' };
    const p = await merged({ a: 'x: "##[error]a"\n', b: 'x: "##[error]b"\ny: "::error::b"\n' });
    for (const line of ['get', 'conflicts', 'log', 'report', 'get --json', 'set --agent c x=1']) {
      const { stdout, stderr } = p.run(line, { env });
      expect(stdout + stderr).not.toMatch(/##\[|^\s*::error::/m);
    }
    expect(p.json('get x --agent b', { env })).toBe('##[error]b');
    expect(p.run('get y', { env })).toMatchObject({
      stdout: '::error::b\n',
      stderr: expect.stringMatching(/^::stop-commands::(.+)\n::\1::\n$/),
    });
  });
});

describe.skipIf(lacks('prlimit'))('excess is refused within 1 GB', () => {
  const LIMITS = ['prlimit', '--data=1000000000', '--cpu=30'];
  const refusal = (code) => ({ code, stderr: expect.stringMatching(/over the (size )?limit/) });

  test.each([
    ['write f', 2],
    ['set --agent a --patch -', 2],
    ['set --agent a --patch /dev/zero', 2],
    ['guard', 1],
  ])('endless input to %s', (line, code) => {
    const under = [...LIMITS, 'sh', '-c', '"$@" </dev/zero', '-'];
    expect(project().run(line, { under })).toMatchObject(refusal(code));
  });

  test.each(
    [
      ['a.yml', `x: [${'1,'.repeat(7e6)}1]`],
      ['a.json', `{"x": [${'1,'.repeat(7e6)}1]}`],
      ['a.md', '- 1\n'.repeat(3.5e6)],
      ['a.yml', `x:\n${'- 1\n'.repeat(3.5e6)}`],
    ].map(([name, text]) => ({ name, text })),
  )('millions of values in $name', ({ name, text }) => {
    const p = project({
      [`.hermes/state/${name}`]: text,
      'hermes.config.yaml': 'shared_state: {source: .hermes/state/*}',
    });
    expect(p.run('merge', { under: LIMITS })).toMatchObject(refusal(2));
  });

  test('a huge history file, shared file, config or output', async () => {
    for (const [find, line] of [
      [(p) => Object.keys(p.tree('.hermes/history'))[0], 'merge'],
      [() => stateFile('a'), `read ${stateFile('a')}`],
      [() => 'hermes.config.yaml', 'get'],
      [() => STATE, 'merge'],
    ]) {
      const p = await merged({ a: 'x: 1\n' });
      const path = p.path(find(p));
      chmodSync(path, 0o644);
      truncateSync(path, 3e9);
      expect(p.run(line, { under: LIMITS })).toMatchObject(refusal(2));
    }
  });
});

test('an MCP message that is too long is answered, and the server goes on', async () => {
  const { call } = await connect(await merged({ a: 'x: 1\n' }));
  await expect(call('state_set', { agent: 'a', fields: { x: 'y'.repeat(11e6) } })).rejects.toThrow('10 MB');
  expect((await call('state_get', { path: 'x' })).value).toBe(1);
});
