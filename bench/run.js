// npm run bench [-- SECTION...]: prints the table of docs/performance.md.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cli, measure, script, sideBySide } from './timing.js';
import { watchIdle, watchLatency, watchMemory } from './watching.js';
import { agedProject, commitAll, manyAgents, oneLargeFile, stateFile, stateText } from './workloads.js';

const RUNS = 15;
const cell = ({ ms, mb }) => `${ms.toFixed(0)} ms, ${mb.toFixed(0)} MB`;
const print = (...cells) => console.log(`| ${cells.join(' | ')} |`);
const place = (git) => (git ? ', in git' : '');

function row(work, ours, other, otherName, target) {
  const ratio = ours.ms / other.ms;
  const verdict = target ? `${target}${ratio <= target ? '' : ', **missed**'}` : 'none';
  print(work, cell(ours), `${cell(other)} (${otherName})`, ratio.toFixed(2), verdict);
}

/** A project that has been merged, with a settled cache. */
function merged(root, git) {
  measure(cli(root, 'merge'));
  if (git) commitAll(root);
  for (let i = 0; i < 2; i++) measure(cli(root, 'merge'));
  return root;
}

const oneChange = (root) => (run) => {
  writeFileSync(stateFile(root, run % 10), stateText(run % 10, 100_000 + run));
  return cli(root, 'merge');
};
const oneCommit = (root) => (run) => {
  const command = oneChange(root)(run + RUNS);
  commitAll(root);
  return command;
};
const oneSet = (root) => (run) => cli(root, 'set', '--agent', 'agent-1', `shared_1=set-${run}`, '--no-merge');

const sections = {
  merge() {
    for (const [agents, target] of [
      [1000, 0.35],
      [100, 1],
    ]) {
      for (const git of [false, true]) {
        const root = merged(manyAgents(agents, git), git);
        const [ours, theirs] = sideBySide(RUNS, oneChange(root), () => script(root));
        row(`\`merge\` after one change, ${agents} agents${place(git)}`, ours, theirs, 'script', target);
        if (!git) continue;
        const committed = sideBySide(RUNS, oneCommit(root), () => script(root));
        row(`\`merge\` after one commit, ${agents} agents`, ...committed, 'script', target);
      }
    }
  },
  first() {
    for (const git of [false, true]) {
      const root = manyAgents(1000);
      const [ours, theirs] = sideBySide(
        5,
        () => cli(manyAgents(1000, git), 'merge'),
        () => script(root),
      );
      row(`first \`merge\`, 1000 agents${place(git)}`, ours, theirs, 'script', 3.5);
    }
  },
  async watch() {
    for (const git of [false, true]) {
      const root = merged(manyAgents(1000, git), git);
      const [theirs] = sideBySide(5, () => script(root));
      row(
        `\`watch\`, write to STATE.md, 1000 agents${place(git)}`,
        await watchLatency(root, RUNS),
        theirs,
        'script',
        0.2,
      );
    }
  },
  set() {
    for (const [agents, git] of [
      [10, false],
      [1000, false],
      [1000, true],
      [10_000, false],
    ]) {
      const root = merged(manyAgents(agents, git), git);
      const [ours, node] = sideBySide(RUNS, oneSet(root), () => [process.execPath, '-e', '0']);
      row(`\`set --no-merge\`, ${agents} agents${place(git)}`, ours, node, '`node -e 0`', 3);
    }
    for (const agents of [100, 1000, 10_000]) {
      const root = merged(manyAgents(agents, true), true);
      const afterCommit = (run) => {
        writeFileSync(join(root, 'other'), String(run));
        commitAll(root);
        return oneSet(root)(run);
      };
      const [ours, node] = sideBySide(RUNS, afterCommit, () => [process.execPath, '-e', '0']);
      row(`the first \`set --no-merge\` after a commit, ${agents} agents`, ours, node, '`node -e 0`', 3);
    }
  },
  scale() {
    const first = (make) => () => cli(make(), 'merge');
    row(
      'first `merge`, 10000 agents',
      ...sideBySide(
        3,
        first(() => manyAgents(10_000)),
        first(() => manyAgents(1000)),
      ),
      'a tenth',
      12,
    );
    const [large, small] = [10_000, 1000].map((agents) => merged(manyAgents(agents)));
    row(
      '`merge` after one change, 10000 agents',
      ...sideBySide(5, oneChange(large), oneChange(small)),
      'a tenth',
      12,
    );
    row(
      'first `merge`, one 10 MB file',
      ...sideBySide(
        3,
        first(() => oneLargeFile(1e7)),
        first(() => oneLargeFile(1e6)),
      ),
      'a tenth',
      12,
    );
  },
  age() {
    const aged = (git) => {
      const roots = [365 * 24, 7 * 24].map((hours) => merged(agedProject(hours, git), git));
      const year = `after a year${git ? ' of hourly commits' : ''}`;
      row(`\`merge\` ${year}`, ...sideBySide(RUNS, ...roots.map(oneChange)), 'a week', 1.2);
      row(`\`set --no-merge\` ${year}`, ...sideBySide(RUNS, ...roots.map(oneSet)), 'a week', 1.2);
      return roots;
    };
    aged(true);
    const roots = aged(false);
    const cold = (root) => (run) => {
      rmSync(join(root, '.hermes/run'), { recursive: true });
      return oneChange(root)(run + RUNS);
    };
    row('`merge` after a year, with no cache', ...sideBySide(RUNS, ...roots.map(cold)), 'a week');
  },
  async idle() {
    const share = await watchIdle(merged(manyAgents(1000)), 60);
    print(
      '`watch` idle, 1000 agents',
      `${(share * 100).toFixed(2)}% of a core`,
      '',
      '',
      `1%${share < 0.01 ? '' : ', **missed**'}`,
    );
  },
  async memory() {
    const quarters = await watchMemory(merged(manyAgents(10)), 20_000);
    print(
      '`watch` through 20000 changes, by quarter',
      `${quarters.map((mb) => mb.toFixed(0)).join(', ')} MB`,
      '',
      '',
      'flat',
    );
  },
};

const wanted = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(sections);
print('Work', 'hermes-state', 'Compared with', 'Ratio', 'Target');
console.log('|---|---|---|---|---|');
for (const name of wanted) await sections[name]();
