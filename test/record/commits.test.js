// Commits between two merges. Each case must come out the same with the cache and without it.
import { describe, expect, test } from 'vitest';
import { agents, project, stateFile } from '../support/project.js';

const day = (n) => `2026-09-${10 + n}T10:00:00Z`;

/** Commits a version that was written on that day, and nothing else. */
function commitOn(p, n, agent, text) {
  p.edit(agent, text, day(n));
  p.commit(day(n));
}

describe.each([
  ['with the cache', () => {}],
  ['with none', (p) => p.remove('.hermes/run')],
])('%s', (_, forget) => {
  const merge = async (p) => {
    forget(p);
    await p.merge();
  };
  const get = (p) => {
    forget(p);
    return p.get();
  };

  /** a said red, b said green, and a merge recorded both. */
  async function recorded() {
    const p = project();
    commitOn(p, 0, 'a', 'ci: red\n');
    commitOn(p, 1, 'b', 'ci: green\n');
    await p.merge();
    p.commit(day(1));
    await p.merge();
    return p;
  }

  describe('a file that a commit took from its recorded version, and that is back at it', () => {
    async function returned() {
      const p = await recorded();
      commitOn(p, 2, 'a', 'ci: blue\n');
      p.edit('a', 'ci: red\n', day(3));
      return p;
    }

    test('has changed', async () => {
      expect(await get(await returned())).toEqual({ ci: 'red' });
    });

    test('has changed for a write too', async () => {
      const p = await returned();
      await p.set('a', { n: 1 }, { merge: false });
      expect(await get(p)).toEqual({ ci: 'red', n: 1 });
    });

    test('is not renewed by a later edit of another field', async () => {
      const p = await returned();
      await merge(p);
      p.edit('b', 'ci: amber\n', day(4));
      p.commit(day(5));
      p.edit('a', 'ci: red\nn: 1\n');
      expect(await get(p)).toEqual({ ci: 'amber', n: 1 });
    });

    test('keeps its last good values when it breaks', async () => {
      const p = await returned();
      await merge(p);
      p.edit('a', 'x: a: b\n');
      expect(await get(p)).toEqual({ ci: 'red' });
    });

    test('is dated by its commits if they were pulled, which never touches it', async () => {
      const p = await recorded();
      const other = p.clone();
      for (const text of ['ci: blue\n', 'ci: red\n']) {
        await p.set('b', { ci: 'green' }, { merge: false });
        other.edit('a', text);
        other.commit(new Date(Date.now() + 1000).toISOString());
      }
      p.git(['pull', '-q', other.root, 'main']);
      expect(await get(p)).toEqual({ ci: 'red' });
    });
  });

  test('recorded versions need no git, even after a commit', async () => {
    const p = await recorded();
    p.commit(day(2));
    forget(p);
    expect(p.ok('get ci', { env: { PATH: '' } })).toBe('green\n');
  });

  describe.each(['commit -q --amend --allow-empty -m again', 'reset -q HEAD~'])('git %s', (line) => {
    async function rewritten() {
      const p = await recorded();
      p.commit(day(2));
      await p.set('a', { ci: 'blue' });
      await p.set('b', { ci: 'amber' });
      p.git(line);
      return p;
    }

    test('does not make an uncommitted field new again', async () => {
      const p = await rewritten();
      p.edit('a', 'ci: blue\nn: 1\n');
      expect(await get(p)).toEqual({ ci: 'amber', n: 1 });
    });

    test.each(['x: a: b\n', ''])('does not put an old commit behind the broken file %j', async (text) => {
      const p = await rewritten();
      p.edit('b', text);
      expect(await get(p)).toEqual({ ci: 'amber' });
    });
  });

  test('commits of one second keep their order, though the two histories end at different commits', async () => {
    const p = await recorded();
    commitOn(p, 2, 'b', 'ci: amber\n');
    await p.merge();
    for (const agent of ['b', 'a']) {
      p.edit(agent, `ci: ${agent}\n`);
      p.commit(day(3));
    }
    expect(await get(p)).toEqual({ ci: 'a' });
  });

  test('a change and its revert count on the far side of a git merge', async () => {
    const p = await recorded();
    p.git('checkout -q -b side');
    commitOn(p, 2, 'a', 'ci: blue\n');
    commitOn(p, 3, 'a', 'ci: red\n');
    p.git('checkout -q main');
    p.commit(day(4));
    p.git('merge -q --no-edit side');
    expect(await get(p)).toEqual({ ci: 'red' });
  });

  test('a version that a git merge threw away is no edit', async () => {
    const p = await recorded();
    p.git('checkout -q -b side');
    p.edit('b', 'ci: green\nn: 1\n');
    commitOn(p, 2, 'a', 'ci: blue\n');
    p.git('checkout -q main');
    commitOn(p, 3, 'd', 'm: 1\n');
    p.git('merge -q --no-commit side');
    p.git(`checkout -q main -- ${stateFile('a')}`);
    p.commit(day(4));
    expect(await get(p)).toEqual({ ci: 'green', n: 1, m: 1 });
    p.edit('a', 'ci: red\nk: 1\n');
    expect((await get(p)).ci).toBe('green');
  });
});

test('a merge after a commit that brings no news writes nothing', async () => {
  const p = agents({ a: 'ci: red\n', b: 'ci: green\n' });
  p.commit();
  for (const n of [1, 2]) {
    await p.set('a', { n });
    p.commit();
  }
  for (const place of [p, p.clone()]) {
    await place.merge();
    expect(place.git('status --porcelain')).toBe('');
  }
});
