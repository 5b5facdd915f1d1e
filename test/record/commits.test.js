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
  const merge = (p) => {
    forget(p);
    p.ok('merge');
  };
  const get = (p) => {
    forget(p);
    return p.json('get');
  };

  /** a said red, b said green, and a merge recorded both. */
  function recorded() {
    const p = project();
    commitOn(p, 0, 'a', 'ci: red\n');
    commitOn(p, 1, 'b', 'ci: green\n');
    p.ok('merge');
    p.commit(day(1));
    p.ok('merge');
    return p;
  }

  describe('a file that a commit took from its recorded version, and that is back at it', () => {
    function returned() {
      const p = recorded();
      commitOn(p, 2, 'a', 'ci: blue\n');
      p.edit('a', 'ci: red\n', day(3));
      return p;
    }

    test('has changed', () => {
      expect(get(returned())).toEqual({ ci: 'red' });
    });

    test('has changed for a write too', () => {
      const p = returned();
      p.ok('set --agent a n=1 --no-merge');
      expect(get(p)).toEqual({ ci: 'red', n: 1 });
    });

    test('is not renewed by a later edit of another field', () => {
      const p = returned();
      merge(p);
      p.edit('b', 'ci: amber\n', day(4));
      p.commit(day(5));
      p.edit('a', 'ci: red\nn: 1\n');
      expect(get(p)).toEqual({ ci: 'amber', n: 1 });
    });

    test('keeps its last good values when it breaks', () => {
      const p = returned();
      merge(p);
      p.edit('a', 'x: a: b\n');
      expect(get(p)).toEqual({ ci: 'red' });
    });

    test('is dated by its commits if they were pulled, which never touches it', () => {
      const p = recorded();
      const other = p.clone();
      for (const text of ['ci: blue\n', 'ci: red\n']) {
        p.ok('set --agent b ci=green --no-merge');
        other.edit('a', text);
        other.commit(new Date(Date.now() + 1000).toISOString());
      }
      p.git(['pull', '-q', other.root, 'main']);
      expect(get(p)).toEqual({ ci: 'red' });
    });
  });

  test('recorded versions need no git, even after a commit', () => {
    const p = recorded();
    p.commit(day(2));
    forget(p);
    expect(p.ok('get ci', { env: { PATH: '' } })).toBe('green\n');
  });

  describe.each(['commit -q --amend --allow-empty -m again', 'reset -q HEAD~'])('git %s', (line) => {
    function rewritten() {
      const p = recorded();
      p.commit(day(2));
      for (const words of ['a ci=blue', 'b ci=amber']) p.ok(`set --agent ${words}`);
      p.git(line);
      return p;
    }

    test('does not make an uncommitted field new again', () => {
      const p = rewritten();
      p.edit('a', 'ci: blue\nn: 1\n');
      expect(get(p)).toEqual({ ci: 'amber', n: 1 });
    });

    test.each(['x: a: b\n', ''])('does not put an old commit behind the broken file %j', (text) => {
      const p = rewritten();
      p.edit('b', text);
      expect(get(p)).toEqual({ ci: 'amber' });
    });
  });

  test('commits of one second keep their order, though the two histories end at different commits', () => {
    const p = recorded();
    commitOn(p, 2, 'b', 'ci: amber\n');
    p.ok('merge');
    for (const agent of ['b', 'a']) {
      p.edit(agent, `ci: ${agent}\n`);
      p.commit(day(3));
    }
    expect(get(p)).toEqual({ ci: 'a' });
  });

  test('a change and its revert count on the far side of a git merge', () => {
    const p = recorded();
    p.git('checkout -q -b side');
    commitOn(p, 2, 'a', 'ci: blue\n');
    commitOn(p, 3, 'a', 'ci: red\n');
    p.git('checkout -q main');
    p.commit(day(4));
    p.git('merge -q --no-edit side');
    expect(get(p)).toEqual({ ci: 'red' });
  });

  test('a version that a git merge threw away is no edit', () => {
    const p = recorded();
    p.git('checkout -q -b side');
    p.edit('b', 'ci: green\nn: 1\n');
    commitOn(p, 2, 'a', 'ci: blue\n');
    p.git('checkout -q main');
    commitOn(p, 3, 'd', 'm: 1\n');
    p.git('merge -q --no-commit side');
    p.git(`checkout -q main -- ${stateFile('a')}`);
    p.commit(day(4));
    expect(get(p)).toEqual({ ci: 'green', n: 1, m: 1 });
    p.edit('a', 'ci: red\nk: 1\n');
    expect(get(p).ci).toBe('green');
  });
});

test('a merge after a commit that brings no news writes nothing', () => {
  const p = agents({ a: 'ci: red\n', b: 'ci: green\n' });
  p.commit();
  for (const n of [1, 2]) {
    p.ok(`set --agent a n=${n}`);
    p.commit();
  }
  for (const place of [p, p.clone()]) {
    place.ok('merge');
    expect(place.git('status --porcelain')).toBe('');
  }
});
