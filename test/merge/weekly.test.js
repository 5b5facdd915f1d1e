import { expect, test } from 'vitest';
import { merged, project, stateFile } from '../support/project.js';

const report = (week) => `merged/weekly/${week}.md`;

async function play(p, steps) {
  for (const [agent, text, time] of steps) {
    p.edit(agent, text, time);
    await p.merge();
  }
  return p;
}

test('a weekly report', async () => {
  const p = await play(project({ 'agents/a/reports/2026-W37.md': '# Mine\n\n```\nleft open\n' }), [
    ['a', 'ci: red\nn: 1\nlog: [x]\n', '2026-09-04T10:00Z'],
    ['b', 'ci: green\n', '2026-09-08T10:00Z'],
    ['a', 'ci: red\nn: 2\nlog: [x, y]\n', '2026-09-09T10:00Z'],
    ['a', 'ci: red\nn: 3\nlog: [x, y]\n', '2026-09-10T10:00Z'],
    ['b', '{}\n', '2026-09-11T10:00Z'],
  ]);
  const printed = p.ok('report --week 2026-W37');
  expect(printed).toMatchSnapshot();
  expect(p.read(report('2026-W37'))).toContain(printed);
  expect(p.run('report --week 2025-W53').code).toBe(2);
});

test('case 13: every week that needs a report gets one, in the zone of the config', async () => {
  const p = await play(project(), [
    ['a', 'x: 1\n', '2025-12-28T20:00Z'],
    ['a', 'x: 2\n', '2025-12-29T10:00Z'],
    ['a', 'x: 3\n', '2027-01-01T00:10Z'],
  ]);
  expect(Object.keys(p.tree('merged'))).toEqual(['2025-W52', '2026-W01', '2026-W53'].map(report));
  p.write('hermes.config.yaml', 'timezone: Asia/Shanghai\n');
  await p.merge();
  expect(p.read(report('2026-W01'))).toContain('2 changes by 1 agent');
});

test('a change that arrives late goes into its own week', async () => {
  const p = await play(project(), [
    ['a', 'x: a\n', '2026-09-16T10:00Z'],
    ['b', 'x: b\n', '2026-09-09T10:00Z'],
  ]);
  expect(p.read(report('2026-W37'))).toContain('### b: 1 change');
  expect(p.read(report('2026-W38'))).toContain('| Wed | x | a _(a)_ | b _(b)_ |');
});

test.each(['merges', 'commits'])('weekly.md is kept for the week in which it changed, by %s', async (how) => {
  let p = project();
  p.edit('a', 'x: 1\n', '2026-09-01');
  for (const [text, time] of [
    ['draft', '2026-09-08T10:00Z'],
    ['first', '2026-09-09T10:00Z'],
    ['second', '2026-09-16T10:00Z'],
  ]) {
    p.write('agents/writer/reports/weekly.md', `The ${text} text\n`, time);
    if (how === 'merges') await p.merge();
    else p.commit(time);
  }
  p = how === 'merges' ? p : p.clone();
  p.remove('merged');
  await p.merge();
  expect(['2026-W37', '2026-W38'].map((week) => p.read(report(week)).match(/The \w+ text/g))).toEqual([
    ['The first text', 'The draft text'],
    ['The second text'],
  ]);
  expect(p.run('merge --check').code).toBe(0);
});

test('a report stays short after 10,000 changes, and counts them all', async () => {
  const p = project();
  const state = p.open();
  for (let round = 0; round < 10; round++) {
    for (const agent of 'abcde') {
      p.write(
        `.hermes/state/${agent}.yml`,
        Array.from({ length: 200 }, (_, i) => `f${i}: ${agent}${round}\n`).join(''),
      );
    }
    await state.merge();
  }
  const [text] = Object.values(p.tree('merged'));
  expect(text).toContain('10000 changes by 5 agents');
  expect(text.split('\n').length).toBeLessThan(400);
  expect(text).toContain((await state.report()).value.markdown);
});

/** Agent a changes x on a branch, and another field on main. `-X ours` drops the branch's change. */
async function mergedBranch(p, gap, ...flags) {
  const own = (x, y) => `x: ${x}\n${gap}y: ${y}\n`;
  p.write('.gitignore', 'merged\n.hermes/STATE.md\n');
  p.commit();
  for (const [move, text] of [
    ['checkout -qb side', own('side', 1)],
    ['checkout -q main', own('start', 2)],
  ]) {
    p.git(move);
    await p.merge();
    await p.save('a', text);
    p.commit();
  }
  p.git(['merge', '-q', '-m', 'side', ...flags, 'side']);
  await p.merge();
}

const overridesIn = async (p) =>
  (await p.log({ path: 'x' })).flatMap(({ agent, overrode }) =>
    overrode ? `${agent} over ${overrode.value}` : [],
  );

test("an override names the value that stood, not one from an agent's branch that git dropped", async () => {
  const p = await merged({ a: 'x: start\ny: 1\n' });
  await mergedBranch(p, '', '-X', 'ours');
  expect(await p.get('x')).toBe('start');
  await p.save('b', 'x: new\n');
  expect(await overridesIn(p)).toEqual(['b over start']);
  const reports = p.tree('merged');
  for (const path of ['merged', '.hermes/run']) p.remove(path);
  await p.merge();
  expect(p.tree('merged')).toEqual(reports);
});

test('an override on a branch is told once, though the merge of the branch brings it again', async () => {
  const gap = 'p: 1\nq: 1\n';
  const p = await merged({ a: `x: start\n${gap}y: 1\n`, b: 'x: other\n' });
  await mergedBranch(p, gap);
  expect([await p.get('x'), await overridesIn(p)]).toEqual(['side', ['b over start', 'a over other']]);
});

test("merge lists a new agent's write that did not merge", async () => {
  const p = await merged({ a: 'x: 1\n' });
  await p.set('b', { y: 2 }, { merge: false });
  expect((await p.merge()).changes).toMatchObject([{ agent: 'b', path: 'y' }]);
});

test('an agent that has only written its own report has worked', async () => {
  const p = project({ [stateFile('a')]: '{}', 'agents/a/reports/weekly.md': 'Read the logs.\n' });
  expect(p.ok('report')).toMatch(/Worked:\*\* a\.\n.*Silent:\*\* nobody/);
});

const ownReports = (p, week = '2026-W37') =>
  p.read(report(week)).split("## Agents' reports")[1].split('<!--')[0].trim();

test.each(['weekly.md', '2026-W37.md'].flatMap((name) => ['merges', 'commits'].map((how) => [name, how])))(
  'runs that each write %s anew lose no line, by %s',
  async (name, how) => {
    let p = project();
    p.edit('a', 'x: 1\n', '2026-09-01');
    for (const [day, work] of ['login', 'logout', 'search'].entries()) {
      const time = `2026-09-1${day}T10:00Z`;
      p.write(`agents/a/reports/${name}`, `# Done\n- fixed ${work}\n`, time);
      if (how === 'merges') await p.merge();
      else p.commit(time);
    }
    p = how === 'merges' ? p : p.clone();
    await p.merge();
    const expected =
      '### a\n\n> # Done\n> - fixed search\n\nWritten earlier, and since replaced:\n\n> - fixed login\n> - fixed logout';
    expect(ownReports(p)).toBe(expected);
    p.remove(`agents/a/reports/${name}`);
    await p.merge();
    expect(ownReports(p)).toBe(expected);
    expect(p.run('merge --check').code).toBe(0);
  },
);

test.each(['here', 'in a clone'])(
  'a report that is committed and then archived keeps its lines, %s',
  async (where) => {
    const [first, file] = [project(), 'agents/a/reports/weekly.md'];
    first.edit('a', 'x: 1\n', '2026-09-01');
    first.write(file, 'Triage\n', '2026-09-10T10:00Z');
    await first.merge();
    first.commit('2026-09-10T11:00Z');
    first.write(file, 'Triage\nFound the leak\n', '2026-09-11T10:00Z');
    first.commit('2026-09-11T11:00Z');
    first.git(['mv', file, 'agents/a/old.md']);
    first.commit('2026-09-12T11:00Z');
    const p = where === 'here' ? first : first.clone();
    await p.merge();
    expect(ownReports(p)).toBe('### a\n\n> Triage\n> Found the leak');
    p.remove('.hermes/run/cache');
    expect(p.run('merge --check').code).toBe(0);
  },
);

test.each(['ours', 'theirs'])('a report keeps the lines of both branches when git takes %s', async (side) => {
  const [p, file] = [project({ '.gitignore': 'merged/\n.hermes/STATE.md\n' }), 'agents/a/reports/weekly.md'];
  p.edit('a', 'x: 1\n', '2026-09-01');
  p.write(file, 'Base\n', '2026-09-09T10:00Z');
  await p.merge();
  p.commit('2026-09-09T11:00Z');
  p.git(['branch', 'theirs']);
  for (const [branch, text, time] of [
    ['theirs', 'theirs', '2026-09-10T10:00Z'],
    ['main', 'ours', '2026-09-11T10:00Z'],
  ]) {
    p.git(['checkout', '-q', branch]);
    p.write(file, `By ${text}\n`, time);
    p.commit(time);
  }
  p.git(['merge', '-q', '--no-edit', '-X', side, 'theirs']);
  await p.merge();
  const [last, earlier] = ownReports(p).split('since replaced');
  expect([last, earlier]).toEqual([
    expect.stringContaining(`By ${side}`),
    expect.stringContaining(side === 'ours' ? 'By theirs' : 'By ours'),
  ]);
});

test('a report that only grows is stored once, and both kinds of report stand under one heading', async () => {
  const p = project();
  p.edit('a', 'x: 1\n', '2026-09-01');
  for (const text of ['one\n', 'one\ntwo\n']) {
    p.write('agents/a/reports/2026-W37.md', text, '2026-09-20');
    p.write('agents/a/reports/weekly.md', text.toUpperCase(), '2026-09-09');
    await p.merge();
  }
  expect(ownReports(p)).toBe('### a\n\n> one\n> two\n\n> ONE\n> TWO');
  expect(Object.keys(p.tree('.hermes/history')).filter((file) => file.endsWith('.report.json'))).toHaveLength(
    2,
  );
});

test('a report shows the last 100 lines that were replaced, and says where the others are', async () => {
  const p = project();
  p.edit('a', 'x: 1\n', '2026-09-01');
  for (const text of [Array.from({ length: 103 }, (_, i) => `line ${i}`).join('\n'), 'new']) {
    p.write('agents/a/reports/2026-W37.md', text);
    await p.merge();
  }
  expect(ownReports(p)).toMatch(/replaced:\n\n> line 3\n.*> line 102\n\nAnd 3 older lines: see/s);
  expect(Object.values(p.tree('.hermes/history')).join()).toContain('line 0');
});

test('a report that write replaces before any merge stays in the weekly report', async () => {
  const p = project({ [stateFile('a')]: '{}' });
  for (const text of ['Fixed the login.\n', 'Wrote the docs.\n'])
    await p.call('write', 'agents/a/reports/weekly.md', text, { force: true });
  const { markdown } = (await p.call('report')).value;
  for (const line of ['Fixed the login', 'Wrote the docs']) expect(markdown).toContain(line);
});
