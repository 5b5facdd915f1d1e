// Ways in which a side effect could run twice, or a lease be lost.
import { chmodSync, cpSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { connect } from '../support/mcp.js';
import { lacks } from '../support/programs.js';
import { CHECKOUT, CLI, merged, project, scratch } from '../support/project.js';

const ONCE = 'once k --agent a -- echo ran';

function repository(config = '') {
  const p = project({ 'hermes.config.yaml': config });
  p.commit();
  p.git('branch before');
  return p;
}

const GIT_MOVES = ['clean -fd', 'clean -fdx', 'stash -u', 'stash -a'];

describe.each(['', 'path_leasing: {lease_dir: var/leases}'])('with the config "%s"', (config) => {
  test.each([...GIT_MOVES, 'clean -ffdx'])('claims, leases and tokens survive git %s', async (move) => {
    const p = repository(config);
    await p.call('once', 'k', { agent: 'a' }, () => {});
    const { token } = await p.call('acquireLease', 'docs', { agent: 'a' });
    expect(p.exists(config ? 'var/leases/leases.json' : '.hermes/leases/leases.json')).toBe(true);
    p.git(move);
    expect([p.ok(ONCE), p.run('lease acquire docs --agent b --no-wait').code]).toEqual(['', 75]);
    await p.call('releaseLease', 'docs', { token });
    if (move.startsWith('stash')) p.git('checkout stash^3 -- .');
    expect(await p.call('leases')).toEqual([]);
  });
});

test('a claim outlasts a checkout of a branch without it, also in a clone that only had it from git', () => {
  const p = repository();
  p.ok(ONCE);
  p.commit();
  const clone = p.clone();
  clone.ok('once other --agent a -- true');
  for (const place of [p, clone]) {
    place.git('checkout -q before');
    expect(place.ok(ONCE)).toBe('');
  }
});

test.each(['brief --agent a', 'claim list', 'watch'])(
  'a claim that was pulled outlasts a checkout of a branch without it, after %s',
  async (line) => {
    const p = repository();
    p.ok('init a');
    p.commit();
    const clone = p.clone();
    clone.git('branch earlier');
    const watcher = line === 'watch' ? clone.start(line) : undefined;
    if (watcher) await expect.poll(() => watcher.stdout).not.toBe('');
    p.ok(ONCE);
    p.commit();
    clone.git('pull -q');
    if (!watcher) clone.ok(line);
    await expect.poll(() => clone.exists('.git/hermes-state')).toBe(true);
    watcher?.kill('SIGTERM');
    await watcher?.done;
    clone.git('checkout -q earlier');
    expect(clone.ok(ONCE)).toBe('');
  },
);

test('claims and leases that release 0.1.0 stored are out of reach after one merge', () => {
  const p = repository();
  cpSync(`${CHECKOUT}/fixtures/format-1`, p.root, { recursive: true });
  p.ok('merge');
  p.git('clean -fdx');
  expect([p.json('claim list').length, p.json('lease list').length]).toEqual([2, 1]);
});

test('a run that is under way stays so through git clean', async () => {
  const p = repository();
  const run = p.start(['once', 'k', '--agent', 'a', '--', 'sh', '-c', 'echo in; read _']);
  await expect.poll(() => run.stdout).toContain('in');
  p.git('clean -fdx');
  expect(p.json('claim list')).toMatchObject([{ status: 'running' }]);
  run.stdin.end('\n');
  expect([(await run.done).code, p.ok(ONCE)]).toEqual([0, '']);
});

test.each([
  ['a separate git folder', (p) => p.clone(`--separate-git-dir=${scratch()}/git`)],
  [
    "a bare repository's worktree",
    (p) => {
      const tree = `${scratch()}/tree`;
      p.clone('--bare').git(['worktree', 'add', '-q', tree, 'main']);
      return project({}, tree);
    },
  ],
  [
    'a submodule',
    (p) => {
      const outer = repository();
      outer.git(['-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', p.root, 'sub']);
      return project({}, outer.path('sub'));
    },
  ],
])('committed claims count in %s, and new ones can be committed', (_, checkOut) => {
  const p = repository();
  p.ok(ONCE);
  p.commit();
  const later = checkOut(p);
  expect([later.ok(ONCE), later.ok('once new --agent a -- echo ran')]).toEqual(['', 'ran\n']);
  expect(later.git('status --porcelain')).toContain('.hermes/claims/');
});

describe.skipIf(lacks('setpriv'))('with .git read-only in a sandbox', () => {
  // Root gives up its right to write through a mode.
  const under = process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override,-fowner'] : [];
  const sandboxed = (p, line) => {
    const folders = [
      '.git',
      ...(p.exists('.git/hermes-state')
        ? [
            '.git/hermes-state/.hermes',
            '.git/hermes-state/.hermes/claims',
            '.git/hermes-state/.hermes/runners',
          ]
        : []),
    ];
    for (const folder of folders) chmodSync(p.path(folder), 0o555);
    const result = p.run(line, { under });
    for (const folder of folders) chmodSync(p.path(folder), 0o755);
    return result;
  };

  test.each(GIT_MOVES)('agents inside and outside exclude each other, also after git %s', (move) => {
    const p = repository();
    expect(sandboxed(p, ONCE)).toMatchObject({ code: 0, stdout: 'ran\n' });
    expect(sandboxed(p, 'lease acquire docs --agent a').code).toBe(0);
    expect(p.exists('.git/hermes-state')).toBe(false);
    p.git(move);
    expect([p.ok(ONCE), p.run('lease acquire docs --agent b --no-wait').code]).toEqual(['', 75]);
    p.ok('once outside --agent b -- true');
    p.ok('lease acquire src --agent b');
    p.git('clean -fdx');
    expect(sandboxed(p, 'once outside --agent a -- echo ran')).toMatchObject({ code: 0, stdout: '' });
    expect(sandboxed(p, 'lease acquire src --agent a --no-wait').code).toBe(75);
    p.commit();
    expect(p.git('ls-files')).not.toContain('keep');
  });
});

test.each([
  ['idempotency_keys: [k, j]', 'idempotency_keys: [j]', ''],
  ['job: {idempotency_keys: [k]}', 'x: 1', ''],
  ['idempotency_keys: [{key: k, status: done}]', 'idempotency_keys: [{key: k, status: pending}]', ''],
  ['idempotency_keys: {k: done, j: done}', 'idempotency_keys: {j: done}', ''],
  [
    'idempotency_keys: [{key: k, status: failed, note: x}]',
    'idempotency_keys: [{key: k, status: failed}]',
    'ran\n',
  ],
  ['idempotency_keys: [{key: k, status: pending}]', 'x: 1', 'ran\n'],
])('%s, rewritten as %s', async (before, after, output) => {
  const p = await merged({ z: `${before}\n` });
  await p.call('once', 'other', { agent: 'a' }, () => {});
  p.edit('z', `${after}\n`);
  const ask = () => p.run('once k --agent a -- sh -c echo\tran;false').stdout;
  expect(ask()).toBe(output);
  await p.merge();
  p.remove('.hermes/run');
  expect(ask()).toBe(output);
});

test.each([
  ONCE,
  'set --agent a x=1',
  'claim done k',
  'lease acquire f --agent a',
  'lock --name n -- true',
  'write f',
  'merge',
  'watch',
])('outside any project, %s is refused and creates nothing', (line) => {
  const home = project({}, scratch());
  expect(home.run(line, { input: '' })).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(/--root.*init/),
  });
  expect(home.exists('.hermes') || home.exists('shared-data')).toBe(false);
});

test('HERMES_STATE_ROOT names the project', () => {
  const [p, home] = [project(), project({}, scratch())];
  p.ok(ONCE);
  expect(home.ok(ONCE, { env: { HERMES_STATE_ROOT: p.root } })).toBe('');
});

test.each([
  ['timeout', ['timeout', '0.05', 'sleep', '5']],
  [
    'a lease that was lost',
    [...CLI, 'lease', 'run', 'f', '--agent', 'a', '--', ...CLI, 'lease', 'release', 'f', '--force'],
  ],
])('after %s the outcome is unknown', (_, command) => {
  const p = project();
  p.run(['once', 'k', '--agent', 'a', '--', ...command]);
  expect(p.run(ONCE)).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('unknown') });
});

test('on a runner that is thrown away, a claim needs git, Redis or the word of the config', () => {
  const env = { RUNNER_ENVIRONMENT: 'github-hosted' };
  const p = repository();
  expect(p.run(ONCE, { env })).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining('local_claims'),
  });
  expect(repository('coordination: {local_claims: true}').ok(ONCE, { env })).toBe('ran\n');
  p.ok('claim done first');
  p.commit();
  expect(p.clone().ok(ONCE, { env })).toBe('ran\n');
});

test('an MCP write that is cancelled while it waits is not applied', async () => {
  const p = await merged({ a: 'n: 0\n' });
  const { client, call } = await connect(p);
  const holder = p.start(['lock', '.hermes/state/a.yml', '--', 'sh', '-c', 'echo held; read _']);
  await expect.poll(() => holder.stdout).toContain('held');
  const incr = { agent: 'a', action: 'incr', path: 'n' };
  await expect(client.callTool({ name: 'state_edit', arguments: incr }, { timeout: 500 })).rejects.toThrow();
  await call('state_get');
  holder.stdin.end('\n');
  await call('state_edit', incr);
  await call('state_edit', incr);
  expect(p.json('get n')).toBe(2);
});

test.skipIf(lacks('ps'))('without /proc, as on macOS, descendants are found too', async () => {
  const { stdout } = await project().script(`
    const { spawn } = await import('node:child_process');
    const { withDescendants } = await import('${CHECKOUT}/dist/lib/cli/processes.js');
    Object.defineProperty(process, 'platform', { value: 'darwin' });
    const child = spawn('sh', ['-c', 'sleep 60 & echo $!; wait']);
    child.stdout.once('data', (pid) => {
      console.log(withDescendants([child.pid]).includes(Number(pid)));
      process.kill(Number(pid));
    });
  `).done;
  expect(stdout).toBe('true\n');
});

test('a once that has waited skips a key that was listed as done meanwhile', async () => {
  const p = await merged({ c: 'idempotency_keys: []\n' });
  p.ok('claim take k --agent a');
  let hasRun = false;
  const waiting = p.open().once('k', { agent: 'b' }, () => {
    hasRun = true;
  });
  await p.start('append idempotency_keys k --agent c').done;
  await p.start('claim fail k --agent a').done;
  expect([(await waiting).claim.agent, hasRun]).toEqual(['c', false]);
});

describe('a project in a subfolder', () => {
  function withWorktree() {
    const p = project({ 'bot/hermes.config.yaml': '', 'other/hermes.config.yaml': '' });
    p.commit();
    const linked = project({}, `${scratch()}/linked`);
    p.git(`worktree add -q ${linked.root} -b feature`);
    return [p, linked];
  }

  test.each(['main', 'linked'])('that is renamed in the %s worktree runs no key twice', (where) => {
    const [renamed, old] = where === 'main' ? withWorktree() : withWorktree().reverse();
    renamed.git('mv bot agent');
    const places = [
      [renamed, { cwd: 'agent' }],
      [old, { cwd: 'bot' }],
    ];
    for (const [i, [first, here]] of places.entries()) {
      const [[second, there], once] = [places[1 - i], `once k${i} --agent a -- echo ran`];
      expect(first.ok(once, here)).toBe('ran\n');
      const { code, stdout, stderr } = second.run(once, there);
      expect([code, stdout]).toEqual([2, '']);
      expect(stderr).toContain(`folder ${here.cwd}/`);
      second.ok(`claim fail k${i}`, there);
      expect(second.ok(once, there)).toBe('ran\n');
    }
  });

  test('whose rename comes by git runs no uncommitted claim twice', () => {
    const [p, linked] = withWorktree();
    p.ok('set x=1 --agent a', { cwd: 'bot' });
    p.git('add bot/.hermes/state');
    p.git('commit -qm state');
    p.ok(ONCE, { cwd: 'bot' });
    linked.git('merge -q main');
    linked.git('mv bot agent');
    linked.commit();
    p.git('merge -q feature');
    expect(p.run(ONCE, { cwd: 'agent' })).toMatchObject({ code: 2, stdout: '' });
  });

  test('has other claims than the project beside it', () => {
    const [p, linked] = withWorktree();
    expect([p.ok(ONCE, { cwd: 'bot' }), linked.ok(ONCE, { cwd: 'other' })]).toEqual(['ran\n', 'ran\n']);
  });
});
