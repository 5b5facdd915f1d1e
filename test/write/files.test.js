import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { agents, project, STATE } from '../support/project.js';

test('a stale or blind overwrite is refused, with the next step', () => {
  const p = project();
  p.ok('write new/plan.md', { input: 'one' });
  const { content, version } = p.json('read new/plan.md');
  expect(p.run('write new/plan.md', { input: 'blind' })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--if-version'),
  });
  p.ok(`write new/plan.md --if-version ${version}`, { input: `${content} two` });
  expect(p.run(`write new/plan.md --if-version ${version}`, { input: 'stale' })).toMatchObject({
    code: 75,
    stderr: expect.stringContaining('read it again'),
  });
  expect([p.ok('read new/plan.md'), p.run('read nothing').code]).toEqual(['one two', 1]);
});

test('optimistic writers in many processes lose nothing', async () => {
  const p = project({ counter: '0' });
  const code = `for (let done = 0; done < 40; ) {
    const { content, version } = await state.read('counter');
    await state.write('counter', String(Number(content) + 1), { ifVersion: version }).then(() => done++, (error) => { if (error.kind !== 'retry') throw error });
  }`;
  await Promise.all([1, 2, 3, 4].map(() => p.script(code).done));
  expect(p.read('counter')).toBe('160');
});

test('bytes stay bytes', () => {
  const p = project();
  const input = Buffer.from([0, 255, 13, 10]);
  p.ok('write blob', { input });
  expect([readFileSync(p.path('blob')), p.run('read blob --json').code]).toEqual([input, 2]);
});

test('it replaces no output, and a broken state file only for someone who has read it', () => {
  const p = agents({ a: 'x: [\n' });
  for (const file of [STATE, 'merged/weekly/2026-W37.md', '.hermes/state/a.yml'])
    expect(p.run(`write ${file} --force`, { input: 'x: 1\n' }).code).toBe(2);
  expect(p.run('write .hermes/state/b.yml', { input: 'y: [' }).stderr).toContain(
    'the new .hermes/state/b.yml:1:',
  );
  p.ok(`write .hermes/state/a.yml --if-version ${p.json('read .hermes/state/a.yml').version}`, {
    input: 'x: []\n',
  });
});
