// npm run bench [-- SECTION...]: prints the table of docs/performance.md.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { open } from '../dist/lib/index.js';
import { connect, timeCalls } from './running.js';
import { cli, measure, script, sideBySide } from './timing.js';
import { watchIdle, watchLatency, watchMemory } from './watching.js';
import {
  agedProject,
  commitAll,
  emptyProject,
  manyAgents,
  oneLargeFile,
  stateFile,
  stateText,
  taskList,
} from './workloads.js';

const RUNS = 15;
const cell = ({ ms, mb }) => `${ms.toFixed(ms < 20 ? 1 : 0)} ms${mb ? `, ${mb.toFixed(0)} MB` : ''}`;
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
  async running() {
    for (const agents of [1000, 10]) {
      const root = merged(manyAgents(agents));
      const [theirs] = sideBySide(5, () => script(root));
      const [state, server] = [open({ root }), await connect(root)];
      const agent = 'agent-1';
      const calls = {
        '`get`': [() => state.get('shared_1'), () => server.call('state_get', { path: 'shared_1' })],
        '`once`': [
          (run) => state.once(`a${run}`, { agent }, () => {}),
          (run) => server.call('claim', { agent, action: 'take', key: `b${run}` }),
        ],
        '`conflicts`': [() => state.conflicts(), () => server.call('state_conflicts')],
        '`set` with its merge': [
          (run) => state.set(agent, { shared_1: `a${run}` }),
          (run) => server.call('state_set', { agent, fields: { shared_1: `b${run}` } }),
        ],
      };
      for (const [name, both] of Object.entries(calls).slice(agents === 10 ? -1 : 0)) {
        const target = agents === 10 ? 0.25 : name.startsWith('`set') ? 0.1 : 0.03;
        for (const [i, call] of both.entries())
          row(
            `${name}, ${['library', 'MCP'][i]}, ${agents} agents`,
            await timeCalls(RUNS, call),
            theirs,
            'script',
            target,
          );
      }
      await server.close();
    }
  },
  cli() {
    const setting = (root, agent, field) => (run) =>
      cli(root, 'set', '--agent', agent, `${field}=set-${run}`);
    const few = merged(manyAgents(10));
    row(
      '`set` with its merge, 10 agents',
      ...sideBySide(RUNS, setting(few, 'agent-1', 'shared_1'), () => [process.execPath, '-e', '0']),
      '`node -e 0`',
      3.5,
    );
    const withTasks = (count) => {
      const root = emptyProject();
      writeFileSync(stateFile(root, 0), taskList(count));
      return merged(root);
    };
    const board = withTasks(10_000);
    row(
      '`set` with its merge, in a file of 10000 tasks',
      ...sideBySide(7, setting(board, 'agent-0', 'tasks[id=T5000].status'), () => script(board)),
      'script',
      0.75,
    );
    const halved = (count) => () => {
      const root = withTasks(count);
      writeFileSync(
        stateFile(root, 0),
        taskList(count, (id) => id % 2),
      );
      return cli(root, 'merge');
    };
    row(
      '`merge` after removing half of 20000 items',
      ...sideBySide(3, halved(20_000), halved(2000)),
      'a tenth',
      12,
    );
    const many = merged(manyAgents(1000));
    row(
      '`log PATH`, 1000 agents',
      ...sideBySide(
        7,
        () => cli(many, 'log', 'shared_1'),
        () => script(many),
      ),
      'script',
      0.35,
    );
  },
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
      row(`first \`merge\`, 1000 agents${place(git)}`, ours, theirs, 'script', 2.5);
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
        0.1,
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
