import { renameSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { lacks } from '../support/programs.js';
import { agents, project, STATE, scratch } from '../support/project.js';

function threeCommits() {
  const p = project();
  [
    ['a', 'ci: red\n'],
    ['b', 'ci: green\n'],
    ['a', 'ci: red\nn: 2\n'],
  ].forEach(([agent, text], i) => {
    p.edit(agent, text);
    p.commit(`2026-09-1${i}T10:00:00Z`);
  });
  return p;
}

describe('case 14: merge, commit, clone, --check', () => {
  test.skipIf(lacks('faketime'))('a week later, in another zone and locale, with CRLF', async () => {
    const p = threeCommits();
    p.write('agents/a/reports/weekly.md', 'Went well.\n');
    p.write('agents/b/reports/2026-W37.md', 'Also.\n');
    await p.set('b', { note: '日本語' });
    p.commit();
    const options = {
      under: ['faketime', '-f', '+8d'],
      env: { TZ: 'Pacific/Auckland', LC_ALL: 'tr_TR.UTF-8' },
    };
    for (const clone of [p.clone(), p.clone('--depth=1'), p.clone('-c', 'core.autocrlf=true')]) {
      const before = clone.tree();
      expect(clone.run('merge --check', options)).toMatchObject({ code: 0, stdout: '' });
      expect(clone.tree()).toEqual(before);
    }
  });

  test('a merge in the clone leaves it clean', async () => {
    const p = threeCommits();
    await p.merge();
    expect(p.git('status --porcelain -uall')).not.toMatch(/lock|run\/|gitignore/);
    p.commit();
    const clone = p.clone();
    await clone.merge();
    expect([clone.git('status --porcelain'), clone.mode(STATE)]).toEqual(['', 0o444]);
  });

  test('drift is exit 1, with the diff', async () => {
    const p = threeCommits();
    await p.merge();
    p.edit('b', 'ci: blue\n');
    p.commit();
    const { code, stdout } = p.clone().run('merge --check');
    expect([code, stdout]).toEqual([1, expect.stringContaining('+- ci: blue _(b)_')]);
  });
});

describe('a shallow clone', () => {
  test('refuses a conflict that it cannot order, names both cures, and takes one', () => {
    const clone = threeCommits().clone('--depth=1');
    const { code, stderr } = clone.run('merge');
    expect([code, clone.exists(STATE), clone.exists('.hermes/history')]).toEqual([2, false, false]);
    expect(stderr).toMatch(/commit \.hermes\/history\/, or fetch the full history/);
    expect([clone.run('set --agent a n=3').code, clone.run('log').code]).toEqual([2, 2]);
    clone.git('fetch -q --unshallow');
    expect(clone.ok('get ci')).toBe('green\n');
  });

  test('merges where nothing conflicts', async () => {
    const p = agents({ a: 'x: 1\n', b: 'y: 1\n' });
    p.commit();
    p.commit();
    expect(await p.clone('--depth=1').get()).toEqual({ x: 1, y: 1 });
  });
});

test('a broken commit is no edit, and the last good commit stands in for a broken file', () => {
  const p = threeCommits();
  p.edit('b', 'ci: [\n');
  p.commit();
  const clone = p.clone();
  expect(clone.run('merge').code).toBe(2);
  expect(clone.read(STATE)).toContain('- ci: green _(b)_');
});

test('a root below the top of the repository, with awkward characters, is dated by git', () => {
  const p = project();
  [
    ['z', 'x: z\n'],
    ['a 日本', 'x: a\n'],
  ].forEach(([agent, text], i) => {
    p.write(`a (1)[x]/.hermes/state/${agent}.yml`, text);
    p.commit(`2026-09-1${i}T10:00:00Z`);
  });
  expect(p.clone().json('conflicts', { cwd: 'a (1)[x]' })[0].winner).toMatchObject({
    agent: 'a 日本',
    source: 'git',
  });
});

const LANDINGS = {
  merge: (p, branch) => p.git(`merge -q --no-edit ${branch}`),
  rebase: (p, branch) => {
    p.git(`rebase -q main ${branch}`);
    p.git('checkout -q main');
    p.git(`merge -q --ff-only ${branch}`);
  },
  squash: (p, branch) => {
    p.git(`merge -q --squash ${branch}`);
    p.commit();
  },
};

describe.each(Object.entries(LANDINGS))('branches that land by %s', (_, land) => {
  async function onBranches(work) {
    const p = project();
    await p.call('init', ['a', 'b'], { branches: true });
    p.edit('c', 'unrecorded: 1\n');
    p.edit('a', 'x: 0\n\n\n\n\ny: 0\n');
    p.commit();
    for (const [branch, agent, ...writes] of work) {
      p.git(`checkout -q -b ${branch} main`);
      for (const fields of writes) {
        await p.set(agent, fields);
        p.commit();
      }
    }
    p.git('checkout -q main');
    await p.merge();
    p.commit();
    for (const [branch] of work.toReversed()) {
      land(p, branch);
      await p.merge();
      p.commit();
    }
    expect(p.git('ls-files')).not.toContain('STATE.md');
    expect(p.git('log --diff-filter=MDR --name-only --format= -- .hermes/history')).toBe('');
    return p;
  }

  test('never conflict in history, and keep their winner', async () => {
    const p = await onBranches([
      ['one', 'a', { ci: 'red' }, { n: 1 }],
      ['two', 'b', { ci: 'green' }],
    ]);
    for (const place of [p, p.clone(), p.clone('--depth=1')]) expect(await place.get('ci')).toBe('green');
    expect(await p.log({ path: 'unrecorded' })).toHaveLength(1);
  });

  test('even when one agent works on two of them', async () => {
    const p = await onBranches([
      ['one', 'a', { x: 'a' }],
      ['two', 'b', { x: 'b' }],
      ['three', 'a', { y: 'a' }],
    ]);
    for (const place of [p, p.clone()]) expect(await place.get()).toMatchObject({ x: 'b', y: 'a' });
  });
});

test("with no history, a field keeps its commit's time through a merge commit", async () => {
  const p = agents({ a: 'x: 0\n\n\n\n\ny: 0\n' });
  p.commit('2026-09-10T10:00:00Z');
  p.git('checkout -q -b side');
  p.edit('a', 'x: a\n\n\n\n\ny: 0\n');
  p.commit('2026-09-11T10:00:00Z');
  p.git('checkout -q main');
  p.edit('b', 'x: b\n');
  p.commit('2026-09-12T10:00:00Z');
  p.edit('a', 'x: 0\n\n\n\n\ny: a\n');
  p.commit('2026-09-13T10:00:00Z');
  p.git('merge -q --no-edit side');
  expect(await p.clone().get()).toEqual({ x: 'b', y: 'a' });
});

describe('what git puts back is not new', () => {
  test.each([
    ['a', 'b'],
    ['b', 'a'],
  ])('after a visit to an old branch, %s still loses to %s', async (loser, winner) => {
    const p = agents({ [loser]: 'ci: x\n', [winner]: 'n: x\n' });
    await p.call('init', [], { branches: true });
    await p.merge();
    p.commit();
    p.git('branch old');
    for (const [agent, text] of [
      [loser, 'ci: red\n'],
      [winner, 'ci: green\n'],
    ]) {
      p.edit(agent, text);
      p.git('commit -qam state');
    }
    await p.merge();
    const report = Object.values(p.tree('merged'))[0].split('<!--')[0];
    for (const [branch, value] of [
      ['old', 'x'],
      ['main', 'green'],
      ['old', 'x'],
      ['main', 'green'],
    ]) {
      p.git(`checkout -q ${branch}`);
      await p.merge();
      expect(await p.get('ci')).toBe(value);
    }
    expect(Object.values(p.tree('merged'))[0]).toContain(report);
  });

  test('nor is a stash that is popped', async () => {
    const p = agents({ a: 'ci: x\n', b: 'ci: x\n' });
    await p.call('init', [], { branches: true });
    await p.merge();
    p.commit();
    await p.set('b', { ci: 'red' });
    await p.set('a', { ci: 'green' });
    for (const line of ['stash -q', 'stash pop -q']) {
      p.git(line);
      await p.merge();
    }
    expect(await p.get('ci')).toBe('green');
  });
});

describe('a renamed file keeps its times', () => {
  test.each([
    ['history', true],
    ['git alone', false],
  ])('by %s', async (_, merging) => {
    const p = threeCommits();
    if (merging) await p.merge();
    for (const [from, to] of [
      ['a.yml', 'c.yml'],
      ['c.yml', 'c.yaml'],
    ]) {
      p.git(`mv .hermes/state/${from} .hermes/state/${to}`);
      p.commit();
    }
    expect(await p.clone().get()).toEqual({ ci: 'green', n: 2 });
  });

  test('with no git', async () => {
    const p = project();
    await p.set('a', { ci: 'red' });
    await p.set('b', { ci: 'green' });
    await p.set('a', { n: 1 });
    renameSync(p.path('.hermes/state/a.yml'), p.path('.hermes/state/c.yml'));
    expect(await p.conflicts()).toMatchObject([
      { winner: { agent: 'b' }, losers: [{ agent: 'c', source: 'write' }] },
    ]);
  });
});

test('state files in a submodule are dated by its commits', async () => {
  const states = project();
  ['z', 'b'].forEach((agent, i) => {
    states.write(`${agent}.yml`, `x: ${agent}\n`);
    states.commit(`2026-09-1${i}T10:00:00Z`);
  });
  const p = project({}, scratch());
  p.commit();
  p.git(['-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', states.root, '.hermes/state']);
  expect(await p.get('x')).toBe('b');
});

test('a version that was staged, then superseded, then committed is no return to it', async () => {
  const p = agents({ a: 'ci: queued\n' });
  p.commit();
  await p.set('a', { ci: 'staged' });
  p.git('add -A');
  await p.set('a', { ci: 'red' });
  await p.set('b', { ci: 'green' });
  p.git('commit -qm staged');
  p.edit('a', 'ci: red\nn: 1\n');
  expect(await p.get()).toEqual({ ci: 'green', n: 1 });
});
