// Runs the files under recipes/, the README's walk-through and the demo, as a user would.
import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, copyFileSync, readFileSync, symlinkSync } from 'node:fs';
import { createLinter } from 'actionlint';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { lacks } from './support/programs.js';
import { agents, BIN, CHECKOUT, project, STATE, scratch, start } from './support/project.js';

const recipe = (name) => `${CHECKOUT}/recipes/${name}`;

function installed() {
  const folder = scratch();
  symlinkSync(BIN, `${folder}/hermes-state`);
  return { PATH: `${folder}:${process.env.PATH}`, PYTHONDONTWRITEBYTECODE: '1' };
}

const run = (p, ...command) => start(command, { cwd: p.root, env: installed() }).done;

test('the demo shows a handoff, a stale save and a race', () => {
  const output = execFileSync(process.execPath, [`${CHECKOUT}/scripts/demo.js`], {
    encoding: 'utf8',
    stdio: 'pipe',
  });
  for (const text of [
    '- last_inspection: 2026-09-10T14:00:15Z _(inspector)_',
    '- docs_version: 2.10 _(docs)_',
    'No conflicts.',
    "this overrides inspector's blocked",
    '1 conflict',
    'wins   docs',
    '# Week ',
  ]) {
    expect(output).toContain(text);
  }
});

test('a cron job acts once, and defers in silence when it is out of tokens', async () => {
  const p = project({ 'hermes.config.yaml': 'rate_limits: {github: {rate: 0.001, capacity: 2}}' });
  const results = [];
  for (const pr of ['47', '47', '48'])
    results.push(await run(p, recipe('cron-job.sh'), pr, 'echo', 'comment'));
  expect(results.map(({ code, stdout, stderr }) => code + stdout + stderr)).toEqual(['0comment\n', '0', '0']);
  expect(p.ok('get last_pr')).toBe('47\n');
  expect((await run(project(), recipe('cron-job.sh'), '47', 'true')).stderr).toContain(
    'no bucket named github',
  );
});

test('a checker never sees half of what a maker writes', async () => {
  const p = project();
  await run(p, recipe('maker-checker.sh'), 'make', 'first');
  const runs = [1, 2, 3, 4, 5].flatMap((i) => [
    run(p, recipe('maker-checker.sh'), 'make', `draft ${i}`),
    run(p, recipe('maker-checker.sh'), 'check'),
  ]);
  expect((await Promise.all(runs)).filter(({ code }) => code !== 0)).toEqual([]);
  expect(p.ok('get draft.verdict')).toBe('consistent\n');
});

test('a job resumes from its checkpoint', async () => {
  const p = project({ 'fail-3': '' });
  const job = () => run(p, recipe('resume.sh'), 'sh', '-c', '[ ! -e fail-$0 ] && echo $0');
  expect(await job()).toMatchObject({ code: 1, stdout: '1\n2\n' });
  p.remove('fail-3');
  expect([await job(), await job()]).toMatchObject([
    { code: 0, stdout: '3\n4\n5\n' },
    { code: 0, stdout: '' },
  ]);
});

test.skipIf(lacks('python3'))('Python agents share a file', async () => {
  const p = agents({ planner: 'batch_size: 5\n' });
  p.write('total.txt', '0');
  await Promise.all([1, 2, 3, 4].map(() => run(p, 'python3', recipe('agent.py'))));
  expect([p.read('total.txt'), p.json('get last_total') % 5]).toEqual(['20\n', 0]);
});

test('the pre-commit hook adds history and outputs, and refuses a broken file', () => {
  const p = agents({ a: 'x: 1\n' });
  p.git('init -q');
  copyFileSync(recipe('pre-commit'), p.path('.git/hooks/pre-commit'));
  const commit = () => {
    p.git('add .hermes/state');
    p.git('commit -qm state', installed());
  };
  commit();
  p.edit('a', 'x: 2\n');
  commit();
  expect([p.git('status --porcelain'), p.clone('--depth=1').run('merge --check').code]).toEqual(['', 0]);
  p.edit('a', 'x: [\n');
  expect(commit).toThrow('not valid YAML');
});

test('the workflow passes actionlint', async () => {
  const text = readFileSync(recipe('github-workflow.yml'), 'utf8');
  const lint = async (workflow) => (await createLinter())(workflow, 'state.yml');
  expect(await lint(text)).toEqual([]);
  expect(await lint(text.replace('github.event_name', 'github.event_nam'))).toHaveLength(1);
});

/** A clone with the command where the workflow looks for it. */
function runnerFor(origin, ...flags) {
  const runner = origin.clone(...flags);
  runner.write('.git/info/exclude', 'node_modules\n');
  runner.write('node_modules/.bin/.keep', '');
  symlinkSync(BIN, runner.path('node_modules/.bin/hermes-state'));
  return runner;
}

const lastStep = (job) => parse(readFileSync(recipe('github-workflow.yml'), 'utf8')).jobs[job].steps.at(-1);

test.each([false, true])('the workflow publishes the newest main (protected: %s)', async (isProtected) => {
  const origin = project();
  origin.ok('init a --branches');
  origin.edit('a', 'x: 1\n');
  origin.commit();
  const runner = runnerFor(origin, '-b', 'main');
  origin.edit('a', 'x: 2\n');
  origin.commit();
  origin.git('checkout -q --detach');
  origin.write('.git/hooks/update', `#!/bin/sh\n[ "$1" != refs/heads/main ] || ${!isProtected}\n`);
  chmodSync(origin.path('.git/hooks/update'), 0o755);
  expect((await run(runner, 'bash', '-e', '-c', lastStep('publish').run)).code).toBe(0);
  expect(origin.git(`show state:${STATE}`)).toContain('x: 2');
  const onMain = origin.git('ls-tree -r --name-only main');
  expect([onMain.includes('STATE.md'), onMain.includes('.hermes/history/a/')]).toEqual([false, !isProtected]);
});

test.skipIf(lacks('systemd-analyze'))('the systemd unit is valid', () => {
  const { status, stderr } = spawnSync(
    'systemd-analyze',
    ['verify', '--man=no', recipe('hermes-state.service')],
    { encoding: 'utf8' },
  );
  expect([status, stderr.includes('hermes-state.service')]).toEqual([0, false]);
});

function codeBlock(file, language, containing) {
  const blocks = readFileSync(`${CHECKOUT}/${file}`, 'utf8').matchAll(
    new RegExp(`\`\`\`${language}\\n([^\`]*)\`\`\``, 'g'),
  );
  return [...blocks].map(([, code]) => code).find((code) => code.includes(containing));
}

test("the README's way from a hand-written STATE.md to two agents under watch", async () => {
  const p = project({ 'STATE.md': readFileSync(`${CHECKOUT}/fixtures/handwritten/STATE.md`, 'utf8') });
  const shell = start(['sh', '-e', '-c', codeBlock('README.md', 'sh', 'hermes-state import')], {
    cwd: p.root,
    env: installed(),
  });
  await expect.poll(() => shell.stdout).toContain('merged 2 agents');
  expect((await run(p, 'sh', '-e', '-c', codeBlock('README.md', 'sh', 'hermes-state once'))).code).toBe(0);
  await expect.poll(() => p.read(STATE)).toMatch(/ci: green[\s\S]*over red/);
  expect(p.read(STATE)).toContain('pull_requests_reviewed: 48');
});

test("the library's example in the docs", async () => {
  const p = project({ 'hermes.config.yaml': 'rate_limits: {github: {rate: 15, capacity: 30}}' });
  const code = codeBlock('docs/library.md', 'js', 'open(').replace(
    "'hermes-state'",
    JSON.stringify(`${CHECKOUT}/dist/lib/index.js`),
  );
  expect(await run(p, process.execPath, '--input-type=module', '-e', code)).toMatchObject({
    code: 0,
    stderr: '',
    stdout: 'green\ncommenting\n',
  });
});

test('a secret can be scrubbed as the docs say, and no winner changes', async () => {
  const p = project();
  for (const line of ['a ci=red token=p@ss/$w0rd', 'b ci=green', 'a token=revoked'])
    p.ok(`set --agent ${line}`);
  const script = codeBlock('docs/formats.md', 'sh', 'REDACTED').replace('s3cr3t', () => 'p@ss/$w0rd');
  expect((await run(p, 'sh', '-e', '-c', script)).code).toBe(0);
  expect(Object.values(p.tree()).join()).not.toContain('w0rd');
  expect([p.json('get'), p.json('log token')[0].to]).toEqual([{ ci: 'green', token: 'revoked' }, 'REDACTED']);
});
