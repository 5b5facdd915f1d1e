import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { CHECKOUT, project, STATE, stateFile } from '../support/project.js';

const usual = readFileSync(`${CHECKOUT}/fixtures/handwritten/STATE.md`, 'utf8');

test('each agent imports its part of a shared file, whose keys then count as done', () => {
  const p = project({ [STATE]: usual });
  p.ok(`import ${STATE} --agent a --only current_run idempotency_keys`);
  p.ok(`import ${STATE} --agent b --only progress.pages_rebuilt`);
  expect([p.ok('get current_run.status'), p.json('get --agent b'), p.read(STATE)]).toEqual([
    'idle\n',
    { progress: { pages_rebuilt: 8 } },
    usual,
  ]);
  expect(p.ok('once comment-pr-47 --agent b -- echo ran')).toBe('');
  expect(p.run(`import ${STATE} --agent b --only nothing`).stderr).toContain('it has title, current_run');
  p.ok('merge');
  expect(p.read(STATE)).not.toContain('Someone edited');
  expect(p.run(`import ${STATE} --agent c`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('.hermes/rescued/'),
  });
});

test("it overwrites no field of the agent's, and rolls back no other agent's", () => {
  const p = project();
  p.write('STATE.md', usual, '2026-09-10');
  p.ok('set --agent a progress.pages_rebuilt=9');
  p.ok('append --agent a idempotency_keys mine');
  p.ok('set --agent b current_run.status=running');
  expect(p.run('import STATE.md --agent a').stderr).toContain(
    'a keeps its own value for progress.pages_rebuilt',
  );
  const merged = {
    progress: { pages_rebuilt: 9, pull_requests_reviewed: 47 },
    current_run: { status: 'running' },
    idempotency_keys: ['mine', 'comment-pr-46', 'comment-pr-47'],
  };
  expect(p.json('get')).toMatchObject(merged);
  expect(p.json('import STATE.md --agent a').imported).toBe(0);
});

test('YAML keeps its digits and its comments', () => {
  const p = project({ 'STATE.md': '# why\nrun:\n  phase: 22.10 # really\n  log: |\n    # no comment\n' });
  p.ok('import STATE.md --agent a');
  expect(p.read(stateFile('a'))).toBe('run:\n  phase: 22.10\n  log: "# no comment\\n"\n# why\n# really\n');
});

test('one Markdown file per agent merges as a source, with time per field', () => {
  const p = project({ 'hermes.config.yaml': 'shared_state: {source: agents/*/STATE.md}' });
  const save = (agent, ci, n, day) =>
    p.write(
      `agents/${agent}/STATE.md`,
      `# ${agent}\n## Build\n- **CI**: ${ci}\n- **N ${agent}**: ${n}\n`,
      day,
    );
  for (const step of [
    ['a', 'red', 1, '2026-09-01'],
    ['b', 'green', 1, '2026-09-02'],
    ['a', 'red', 2, '2026-09-03'],
  ]) {
    save(...step);
    p.ok('merge');
  }
  expect(p.json('get')).toEqual({ title: { a: 'a', b: 'b' }, build: { ci: 'green', n_a: 2, n_b: 1 } });
  expect(p.run('set --agent a x=1')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('is Markdown'),
  });
});

test('in a fresh clone, an old file is dated by its commit', () => {
  const p = project({ 'STATE.md': '- **CI**: red\n' });
  p.commit('2026-09-10T10:00:00Z');
  p.edit('b', 'ci: green\n');
  p.commit('2026-09-11T10:00:00Z');
  const clone = p.clone();
  clone.ok('import STATE.md --agent a');
  expect(clone.ok('get ci')).toBe('green\n');
});

test('an import of a part names the done keys that no agent has yet', () => {
  const p = project({ 'hermes.config.yaml': '', 'old.yml': 'notes: hi\nidempotency_keys: [mail-5]\n' });
  expect(p.run('import old.yml --agent a --only notes').stderr).toContain('mail-5');
  p.ok('import old.yml --agent b --only idempotency_keys');
  expect(p.run('import old.yml --agent c --only notes').stderr).not.toContain('mail-5');
});
