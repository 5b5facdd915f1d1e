// Steps and questions that the tests of the promise share.
import { stringify } from 'yaml';
import { conflictsOf, STATE } from './project.js';

/** The agent stores the merged state as its own file, with its `_base`. No merge follows. */
export async function saves(p, agent, change = () => {}) {
  const { value, version } = await p.call('get');
  change(value);
  p.edit(agent, `# _base: ${version}\n${stringify(value)}`);
}

/** Commits `theirs` on the branch `other`, and then `ours` on main. */
export async function diverge(p, ours, theirs) {
  p.commit();
  for (const [branch, work] of [
    ['-b other', theirs],
    ['main', ours],
  ]) {
    p.git(`checkout -q ${branch}`);
    await work();
    p.commit();
  }
}

/** Gives commands on two branches, and has git merge them. */
export async function onBranches(p, ours, theirs, strategy = '') {
  await p.call('init', [], { branches: true });
  await diverge(p, ours, theirs);
  p.git(`merge -q --no-edit ${strategy}other`);
}

export const outcome = async (p, path) => [await p.get(path), await conflictsOf(p)];
export const shown = async (p) => (await p.merge()) && p.read(STATE);
export const TASK = 'tasks: [{id: T1, status: open}]\n';
