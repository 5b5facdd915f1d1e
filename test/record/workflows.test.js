// Everyday git, in which files move though no agent edits them. a and b compete for `ci`.
import { symlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { agents, stateFile } from '../support/project.js';

// Far enough apart for git to merge changes of two of them.
const FIELDS = 'ci: red\np: 0\nq: 0\nn: 1\nr: 0\ns: 0\nk: 1\n';
const A = stateFile('a');

function editA(p, changes) {
  const text = Object.entries(changes).reduce(
    (old, [key, value]) => old.replace(new RegExp(`^${key}: .*`, 'm'), `${key}: ${value}`),
    p.read(A),
  );
  p.edit('a', text);
}

/** Commits count in seconds. */
const tick = () => sleep(1010 - (Date.now() % 1000));

/** In a step, `a k=v` is a direct edit, `b k=v` a write, and `there` leads a step in a clone. */
async function follow(p, steps) {
  let clone;
  for (const step of steps) {
    const elsewhere = step.startsWith('there ');
    if (elsewhere) clone ??= p.clone();
    const place = elsewhere ? clone : p;
    const [verb, ...rest] = step.replace(/^there /, '').split(' ');
    const fields = Object.fromEntries(
      rest.filter((word) => word.includes('=')).map((pair) => pair.split('=')),
    );
    const actions = {
      a: () => editA(place, fields),
      b: () => place.set('b', fields, { merge: !rest.includes('--no-merge') }),
      break: () => place.edit('a', `${place.read(A)}x: [\n`),
      touch: () => place.write('.gitignore', `${place.read('.gitignore')}other\n`),
      merge: () => place.merge(),
      commit: () => place.commit(),
      git: () => place.git(rest),
      pull: () => place.git(['pull', '-q', '--no-edit', ...rest, clone.root, 'main']),
      clash: () => expect(() => place.git(['pull', '--rebase', clone.root, 'main'])).toThrow(),
      tick,
    };
    await actions[verb]();
  }
}

const WORKFLOWS = {
  'an edit that is merged, then amended into an older commit, is new': [
    'a n=2, merge, commit, tick, b ci=green, a ci=blue, merge, git commit -qa --amend --no-edit',
    'blue',
  ],
  'an amend of other files leaves an edit at its time': [
    'a ci=blue, commit, tick, b ci=green --no-merge, git commit -qa --amend -m again, a n=2',
    'green',
  ],
  'an older commit from a branch is merged': [
    'git switch -qc side, a ci=blue, commit, tick, git switch -q main, b ci=green, a k=2, merge, commit, git merge -q --no-edit side',
    'green',
  ],
  'a newer commit from a branch is merged': [
    'git branch side, a ci=blue, merge, b ci=green, commit, tick, git switch -q side, a k=2, commit, git switch -q main, git merge -q --no-edit side',
    'green',
  ],
  'an older commit comes in by a rebase': [
    'there a ci=blue, there commit, tick, b ci=green, a k=2, merge, commit, pull --rebase',
    'green',
  ],
  'a pull changes another field under an uncommitted one': [
    'there tick, a ci=blue, merge, b ci=green, tick, there a k=2, there commit, pull --rebase --autostash',
    'green',
  ],
  'a version that was only staged is committed, and another field is edited': [
    'a n=2, git add -A, a ci=blue, merge, b ci=green, tick, git commit -qm staged, a k=2',
    'green',
  ],
  'a version that was only staged is committed, and the file breaks': [
    'a n=2, git add -A, a ci=blue, merge, tick, git commit -qm staged, break',
    'blue',
  ],
  'a rebase leaves conflict markers': [
    'there a n=2, there commit, tick, a n=3 ci=blue, merge, commit, clash',
    'blue',
  ],
  'a field is edited after a stash': ['b ci=green, commit, a ci=blue, merge, git stash -q, a n=2', 'green'],
  'a field is edited after a pop': [
    'a ci=blue, merge, b ci=green, git stash -q -- .hermes/state/a.yml, merge, git stash pop -q, a n=2',
    'green',
  ],
  'a second stash follows the first': [
    'b ci=green, commit, a ci=blue, merge, tick, git stash -q, tick, tick, touch, git stash -q',
    'green',
  ],
  'a hard reset throws an edit away': ['b ci=green, commit, a ci=blue, merge, git reset -q --hard', 'green'],
  'a branch is left after a merge and a commit': [
    'b ci=green, commit, git switch -qc side, a ci=blue, merge, commit, git switch -q main',
    'green',
  ],
  'a field is edited and committed after that': [
    'b ci=green, commit, git switch -qc side, a ci=blue, merge, commit, tick, git switch -q main, a n=2, commit',
    'green',
  ],
  'an old commit is visited': [
    'a ci=blue, merge, commit, b ci=green, commit, git checkout -q HEAD~2, merge, git checkout -q main',
    'green',
  ],
  'an amend of one field leaves the others of its commit at their time': [
    'a ci=blue, commit, tick, b ci=green --no-merge, a n=2, git commit -qa --amend --no-edit',
    'green',
  ],
  'work that was thrown away and is done again is new': [
    'a ci=blue, merge, git reset -q --hard, merge, b ci=green, a ci=blue n=2',
    'blue',
  ],
  'so is work that was stashed and dropped': [
    'a ci=blue, merge, git stash -q, git stash drop -q, merge, b ci=green, a ci=blue n=2',
    'blue',
  ],
  'so is an edit back after a checkout that a git merge has undone': [
    'git switch -qc side, a ci=blue, merge, b ci=green, commit, tick, git switch -q main, git merge -q side, a ci=red',
    'red',
  ],
  'so is an edit back after a stash that was applied': [
    'b ci=green, commit, a ci=blue, merge, git stash -q, git stash apply -q, tick, tick, tick, a ci=red',
    'red',
  ],
  'so is an edit back after a soft reset': [
    'b ci=green, commit, a ci=blue, merge, commit, git reset -q --soft HEAD~, a ci=red',
    'red',
  ],
  'so is an edit back just before a reset that leaves it': [
    'a ci=blue, merge, commit, b ci=green, a ci=red, git add -A, git reset -q',
    'red',
  ],
  'an edit back to the committed value is new, on a new branch too': [
    'b ci=green, commit, a ci=blue, merge, git switch -qc side, a ci=red',
    'red',
  ],
  'so is a committed one that a checkout brings': [
    'a ci=blue, merge, b ci=green, commit, tick, git switch -qc side, a ci=red, commit, git switch -q main, git switch -q side',
    'red',
  ],
};

describe.each([
  ['committed', ''],
  ['ignored', '.hermes/history/\n'],
])('with history %s', (_, ignored) => {
  test.each(Object.entries(WORKFLOWS))('%s', async (_, [steps, winner]) => {
    const p = agents({ a: FIELDS, b: 'z: 1\n' });
    p.write('.gitignore', `.hermes/STATE.md\nmerged/\n${ignored}`);
    await follow(p, ['merge', 'commit', ...steps.split(', ')]);
    const cached = await p.get('ci');
    p.remove('.hermes/run/cache');
    const uncached = await p.get('ci');
    await p.call('merge');
    expect([cached, uncached, await p.get('ci')]).toEqual(Array(3).fill(winner));
    expect((await p.call('merge', { dryRun: true })).diff).toBe('');
  });
});

test('a change and its revert count behind a link too', async () => {
  const p = agents({ b: 'z: 1\n' });
  p.write('kept/a.yml', FIELDS);
  symlinkSync('../../kept/a.yml', p.path(A));
  await follow(p, ['commit', 'b ci=green', 'commit', 'merge', 'a ci=blue', 'commit', 'a ci=red', 'commit']);
  expect(await p.get('ci')).toBe('red');
});
