// Commands that take several writes, and the first commands on data of format 1, killed or failed at every
// fsync and rename. What agents then read must be as before the command or as after it, with no conflict left behind.
import { cpSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { crashes } from '../support/crash.js';
import { lacks } from '../support/programs.js';
import { CHECKOUT, merged, project } from '../support/project.js';

function fixture(name) {
  const p = project();
  cpSync(`${CHECKOUT}/fixtures/${name}`, p.root, { recursive: true });
  return p;
}

const race = () => merged({ a: 'ci: red\n', b: 'ci: green\n' }, '# Our rules\n');
const RACE = ['ci: green', 'ci: b over a'];
const board = () => merged({ a: 't: [{id: 1, s: open}]\n', b: 'x: 1\n' });

async function lists() {
  const p = await merged({ a: 'l: [x]\nn: 1\n' });
  await p.append('b', 'l', 'y');
  return p;
}

async function raceAndWrite() {
  const p = await race();
  await p.set('a', { ci: 'blue' });
  return p;
}

async function jsonAgent() {
  const p = project({ '.hermes/state/j.json': '{"n": 1, "v": 1}\n' });
  await p.merge();
  return p;
}

/** Each with its project, the fields to look at, and their values and conflicts before and after. */
const CASES = [
  ['resolve ci --keep a', race, ['ci'], RACE, ['ci: red']],
  ['resolve ci --rule per_agent', race, ['ci.a', 'ci.b'], ['ci: b over a'], ['ci.a: red', 'ci.b: green']],
  ['undo --agent a', raceAndWrite, ['ci'], ['ci: blue', 'ci: a over b'], RACE],
  ['set --agent a --if ci=green ci=blue', race, ['ci'], RACE, ['ci: blue']],
  ['unset --all --agent b t[id=1]', board, ['t[id=1].s'], ['t[id=1].s: open'], []],
  ['append --agent c l z', lists, ['l'], ['l: x,y'], ['l: x,y,z']],
  ['incr --agent b n 2', lists, ['n'], ['n: 1'], ['n: 3']],
  ['set --agent b --yaml --if l=[x,y] l=[] m=5', lists, ['l', 'm'], ['l: x,y'], ['l: ', 'm: 5']],
  ['unset --agent b ci', race, ['ci'], RACE, ['ci: red']],
  ['set --agent j n=2', jsonAgent, ['n', 'v'], ['n: 1', 'v: 1'], ['n: 2', 'v: 1']],
  [
    'set --agent a fresh=1',
    () => fixture('format-1'),
    ['ci', 'fresh'],
    ['ci: green', 'ci: b over a'],
    ['ci: green', 'fresh: 1', 'ci: b over a'],
  ],
];

async function view(p, paths) {
  const state = p.open();
  const { conflicts, broken, warnings, rescued } = await state.merge();
  expect([broken, warnings, rescued]).toEqual([[], [], []]);
  const lines = [];
  for (const path of paths) {
    const { value } = await state.get(path);
    if (value !== undefined) lines.push(`${path}: ${value}`);
  }
  const sides = ({ path, winner, losers }) =>
    `${path}: ${winner.agent} over ${losers.map(({ agent }) => agent)}`;
  return [...lines, ...conflicts.map(sides)];
}

function expectNoTemps(p) {
  expect(Object.keys(p.tree()).filter((file) => /\.\d+$/.test(file))).toEqual([]);
}

describe.skipIf(lacks('strace')).each([
  ['fsync', 'signal=KILL'],
  ['/^rename', 'signal=KILL'],
  ['/^rename', 'error=EIO'],
])('at every %s, %s', (call, fault) => {
  test.each(CASES)('%s', async (line, start, paths, before, done) => {
    for (const [p, { code }, n] of crashes(await start(), line, call, fault)) {
      expect(code === 0 ? [done] : [before, done], `call ${n}`).toContainEqual(await view(p, paths));
      expectNoTemps(p);
    }
  });

  test('the first merge of Markdown that format 1 recorded gives no field a new time', async () => {
    const answers = async (p) => [await p.get(), await p.conflicts(), await p.log()];
    const expected = await answers(fixture('markdown-format-1'));
    for (const [p] of crashes(fixture('markdown-format-1'), 'merge', call, fault)) {
      await p.merge();
      expect(await answers(p)).toEqual(expected);
      expectNoTemps(p);
    }
  });

  test('claims and leases of format 1 get into the keep', async () => {
    const original = fixture('format-1');
    original.git('init -q');
    for (const [p] of crashes(original, 'lease acquire src --agent a', call, fault)) {
      await p.merge();
      p.git('clean -fdxq -e .hermes/state');
      expect((await p.call('claims')).map(({ key, status }) => `${key} ${status}`)).toEqual([
        'pr-47 done',
        'pr-48 unknown',
      ]);
      expect(await p.call('leases')).toContainEqual(expect.objectContaining({ path: 'docs', agent: 'b' }));
    }
  });
});
