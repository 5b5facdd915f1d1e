import fc from 'fast-check';
import { expect, test } from 'vitest';
import { connect } from '../support/mcp.js';
import { conflictsOf, merged, project, STATE } from '../support/project.js';

test('a brief keeps to any budget, puts attention first, and says what it left out', async () => {
  const many = Array.from({ length: 300 }, (_, i) => `field_${i}: some words about ${i}\n`).join('');
  const p = await merged({ a: 't: [{id: 1, status: red}]\n', b: `t: [{id: 1, status: green}]\n${many}` });
  await p.set('a', { 't[id=1].status': 'amber' });
  const state = p.open();
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 300, max: 9000 }), async (budget) => {
      const { text, omitted } = await state.brief('a', { budget });
      expect(text.length).toBeLessThanOrEqual(budget);
      expect(text).toContain(`${omitted.fields} fields (get PATH)`);
      expect((text.match(/^- (field_|t\[)/gm)?.length ?? 0) + omitted.fields).toBe(301);
      if (budget > 500) expect(text.split('\n')[3]).toContain('Conflict at t[id=1].status');
    }),
    { numRuns: 40 },
  );
});

test('it leaves a receipt for what it showed, and for nothing else', async () => {
  const p = await merged({ b: Array.from({ length: 100 }, (_, i) => `old_${i}: 1\n`).join('') });
  await p.set('b', { recent: 1 });
  expect(p.ok('brief --agent a --budget 400')).not.toContain('old_99');
  await p.set('a', { recent: 2, old_99: 2 });
  expect(await conflictsOf(p)).toEqual(['old_99: newest, a over b']);
});

test('it tells what others changed since the last one, also by a pull of older edits', async () => {
  const p = await merged({ a: 'mine: 1\n', b: 'ci: red\ngone: 1\nsame: 1\n' });
  p.ok('brief --agent a');
  await p.save('b', 'ci: green\nsame: 1\n');
  await p.save('c', 'late: 1\n', '2026-01-01');
  await p.set('a', { mine: 2 });
  const news = () => /since your last brief\n([^#]*)/.exec(p.ok('brief --agent a'))?.[1];
  expect(news()).toMatch(/^- Removed: gone\n- ci: green .*was red.*\n- late: 1 .*\n\n$/);
  expect(news()).toBeUndefined();
});

test('a restarted agent is told how to go on with its own claim and lease', async () => {
  const p = await merged({ a: 'x: 1\n' });
  p.ok('claim take mail --agent a');
  p.ok('lease acquire docs --agent a');
  expect(p.run('claim take mail --agent a').stderr).toContain('that is you');
  expect(p.run('claim take mail --agent b').stderr).toContain('leave it to that agent');
  for (const [, line] of p.ok('brief --agent a').matchAll(/: hermes-state ([\w -]+\w)/g)) p.ok(line);
  expect([p.json('claim list')[0].status, p.json('lease list')]).toEqual(['done', []]);
});

test('silence shows in status and the brief by the clock, and in STATE.md by the newest change', async () => {
  const p = project({ 'hermes.config.yaml': 'shared_state: {expect_every: {docs: 2h}}' });
  await p.save('docs', 'run: running\n', '2026-09-01T10:00Z');
  await p.save('ci', 'n: 1\n', '2026-09-01T11:00Z');
  expect([p.run('status --check').code, p.json('status').overdue, p.read(STATE).includes('overdue')]).toEqual(
    [1, ['docs'], false],
  );
  expect(p.ok('brief --agent ci')).toContain('docs is overdue');
  await p.save('ci', 'n: 2\n', '2026-09-01T13:00Z');
  expect(p.read(STATE)).toContain('- run: running _(docs, overdue)_');
  await p.set('docs', { run: 'running' });
  expect([p.run('status --check').code, p.read(STATE).includes('overdue')]).toEqual([0, false]);
});

test('status shows a claim whose outcome is unknown', async () => {
  const p = await merged({ a: 'x: 1\n' });
  p.run(['once', 'mail', '--agent', 'a', '--', 'sh', '-c', 'kill -9 $$']);
  expect(p.ok('status')).toMatch(/unknown outcome: 1\n {2}mail: a/);
});

test("over MCP, `agent` says who reads, and Gemini's extra argument is taken", async () => {
  const p = await merged({ a: 'ci: red\n', b: 'own: 1\n' });
  const { call } = await connect(p);
  expect((await call('state_brief', { agent: 'b', wait_for_previous: true })).value).toContain('- ci: red');
  expect((await call('state_get', { agent: 'b' })).value).toEqual({ ci: 'red', own: 1 });
  expect((await call('state_get', { pth: 'ci' })).error).toContain('no argument "pth"');
});
