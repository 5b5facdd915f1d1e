// npm run bench:features [-- TEAM...]: times each feature through each interface that has it, on teams of
// a shape that the main benchmark does not have.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { guard, open } from '../dist/lib/index.js';
import { connect, timeCalls } from './running.js';
import { BIN, env } from './timing.js';
import { agedProject, commitAll, mixedTeam } from './workloads.js';

const TEAMS = {
  6: () => mixedTeam(6),
  60: () => mixedTeam(60),
  600: () => mixedTeam(600),
  year: () => mixedTeam(6, agedProject(365 * 24)),
};

function featuresOf(root, state) {
  let n = 0;
  const file = (name) => join(root, '.hermes/state', name);
  const rewrite = (name, change) => () => writeFileSync(file(name), change(readFileSync(file(name), 'utf8')));
  const save = (flags) => async () => {
    const text = execFileSync(process.execPath, [BIN, 'get', '--root', root], {
      encoding: 'utf8',
      maxBuffer: 2 ** 28,
    });
    await state.set('planner', { release: `v${n++}` });
    writeFileSync(
      file(`saver-${flags}.yml`),
      `${flags === 'base' ? text : text.replace(/^#.*\n/, '')}saved_${n}: 1\n`,
    );
  };
  const race = async () => {
    for (const agent of ['planner', 'worker-0']) await state.set(agent, { 'tasks[id=T1].status': `s${n++}` });
  };
  const merge = { cli: () => ['merge'], library: () => state.merge() };
  const payload = { cwd: root, tool_name: 'Write', tool_input: { file_path: 'src/a.ts' } };
  const day = new Date(Date.now() + 60_000).toISOString();
  writeFileSync(join(root, 'old.md'), '## Run\n- **Status**: idle\n');
  return {
    '`get PATH`': {
      cli: () => ['get', 'release'],
      library: () => state.get('release'),
      mcp: ['state_get', () => ({ path: 'release' })],
    },
    '`get --at`': {
      cli: () => ['get', 'release', '--at', day],
      library: () => state.get('release', { at: day }),
    },
    '`brief`': {
      prepare: () => state.set('planner', { release: `v${n++}` }),
      cli: () => ['brief', '-a', 'worker-0'],
      library: () => state.brief('worker-0'),
      mcp: ['state_brief', () => ({ agent: 'worker-0' })],
    },
    '`log PATH --since`': {
      cli: () => ['log', 'release', '--since', '1h'],
      library: () => state.log({ path: 'release', since: '1h' }),
      mcp: ['state_log', () => ({ path: 'release', since: '1h' })],
    },
    '`conflicts`': {
      cli: () => ['conflicts'],
      library: () => state.conflicts(),
      mcp: ['state_conflicts', () => ({})],
    },
    '`conflicts --into`': {
      cli: () => ['conflicts', '--into', 'HEAD'],
      library: () => state.conflicts({ into: 'HEAD' }),
    },
    'a claim': {
      cli: () => ['claim', 'take', `k${n++}`, '-a', 'planner'],
      library: () => state.takeClaim(`k${n++}`, { agent: 'planner' }),
      mcp: ['claim', () => ({ agent: 'planner', action: 'take', key: `k${n++}` })],
    },
    '`set`, YAML': {
      cli: () => ['set', '-a', 'worker-0', `x=${n++}`],
      library: () => state.set('worker-0', { x: n++ }),
      mcp: ['state_set', () => ({ agent: 'worker-0', fields: { x: n++ } })],
    },
    '`set --if`, JSON': {
      cli: () => ['set', '-a', 'worker-1', '--if', 'none=null', `y=${n++}`],
      library: () => state.set('worker-1', { y: n++ }, { if: { none: null } }),
      mcp: ['state_set', () => ({ agent: 'worker-1', fields: { y: n++ }, if: { none: null } })],
    },
    '`unset --all`': {
      prepare: () => state.set('worker-0', { gone: n++ }),
      cli: () => ['unset', '--all', '-a', 'planner', 'gone'],
      library: () => state.unset('planner', ['gone'], { all: true }),
      mcp: ['state_edit', () => ({ agent: 'planner', action: 'unset_all', path: 'gone' })],
    },
    '`resolve --keep`': {
      prepare: race,
      cli: () => ['resolve', 'tasks[id=T1]', '--keep', 'planner'],
      library: () => state.resolve({ path: 'tasks[id=T1]', keep: 'planner' }),
    },
    '`undo`': {
      prepare: () => state.set('worker-0', { x: n++ }),
      cli: () => ['undo', '-a', 'worker-0'],
      library: () => state.undo('worker-0'),
    },
    '`import`': {
      cli: () => ['import', join(root, 'old.md'), '-a', 'planner'],
      library: () => state.import(join(root, 'old.md'), { agent: 'planner' }),
    },
    '`guard`': {
      cli: () => ['guard', '-a', 'planner'],
      input: JSON.stringify(payload),
      library: () => guard(payload, { root, agent: 'planner' }),
    },
    '`merge`, a Markdown edit': {
      prepare: rewrite('worker-2.md', (text) => `${text}- step ${n++}\n`),
      ...merge,
    },
    '`merge`, a saved copy with `_base`': { prepare: save('base'), ...merge },
    '`merge`, a saved copy without': { prepare: save('none'), ...merge },
  };
}

const wanted = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(TEAMS);
const rows = new Map();
for (const team of wanted) {
  const root = TEAMS[team]();
  const state = open({ root, cwd: root });
  await state.merge();
  commitAll(root);
  await state.merge();
  const server = await connect(root);
  for (const [name, { cli, library, mcp, prepare, input }] of Object.entries(featuresOf(root, state))) {
    const calls = [
      () =>
        execFileSync(process.execPath, [BIN, ...cli(), '--root', root], {
          env,
          input,
          stdio: 'pipe',
          maxBuffer: 2 ** 28,
        }),
      library,
      mcp && (() => server.call(mcp[0], mcp[1]())),
    ];
    const times = [];
    for (const call of calls.filter(Boolean)) times.push((await timeCalls(3, call, prepare)).ms.toFixed(0));
    rows.set(name, [...(rows.get(name) ?? []), times.join(' / ')]);
  }
  await server.close();
}
console.log(
  `| Feature | ${wanted.map((team) => (team === 'year' ? 'After a year' : `${team} agents`)).join(' | ')} |\n|---|${'---|'.repeat(wanted.length)}`,
);
for (const [name, cells] of rows) console.log(`| ${name} | ${cells.join(' | ')} |`);
