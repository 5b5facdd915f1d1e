import { symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { agents, STATE } from '../support/project.js';

function guarded() {
  const p = agents({ a: 'x: 1\n' });
  p.ok('lease acquire docs --agent holder');
  symlinkSync(STATE, p.path('link.md'));
  const guard = (tool, input, line = 'guard') =>
    p.run(line, {
      cwd: '..',
      input: JSON.stringify({
        hook_event_name: 'pre_tool_call',
        tool_name: tool,
        tool_input: input,
        cwd: p.root,
      }),
    });
  return { p, guard };
}

const patch = (...lines) => ({
  mode: 'patch',
  patch: ['*** Begin Patch', ...lines, '*** End Patch'].join('\r\n'),
});

test.each([
  ['write_file', { path: STATE }, '.hermes/state/<agent>.yml'],
  ['write_file', { path: 'link.md' }, 'state_set'],
  ['write_file', { path: '.hermes/history/a/x.jsonl' }, 'generated'],
  ['patch', { mode: 'replace', path: './merged/weekly/2026-W37.md' }, 'agents/<agent>/reports/'],
  ['patch', patch('*** Add File: ok.md', '+x', `*** Update File: ${STATE}`), 'generated'],
  ['patch', patch('*** Add File: docs/new.md'), 'leased by holder'],
  ['patch', patch('*** Delete File: docs/a.md'), 'leased by holder'],
  ['patch', patch('*** Move File: ok.md -> docs/a.md'), 'leased by holder'],
  ['apply_patch', { input: '*** Update File: ok.md\n*** Move to: docs/a.md\n' }, 'leased by holder'],
  ['Edit', { file_path: STATE }, 'generated'],
])('%s %j is blocked', (tool, input, reason) => {
  const { code, stdout, stderr } = guarded().guard(tool, input);
  expect([code, JSON.parse(stdout)]).toEqual([2, { decision: 'block', reason: stderr.trim() }]);
  expect(stderr).toContain(reason);
});

test.each([
  ['write_file', { path: '.hermes/state/a.yml', content: `*** Update File: ${STATE}` }],
  ['write_file', { path: 'docs2/a.md' }],
  ['patch', patch('*** Update File: ok.md', `+*** Update File: ${STATE}`)],
  ['read_file', { path: STATE }],
  ['terminal', { command: 'ls' }],
])('%s %j passes', (tool, input) =>
  expect(guarded().guard(tool, input)).toMatchObject({ code: 0, stdout: '', stderr: '' }),
);

test('a holder passes if it is known, and is told how to go on if it is not', () => {
  const { guard } = guarded();
  const write = (line) => guard('write_file', { path: 'docs/a.md' }, line);
  expect([write('guard --agent holder').code, write('guard --agent other').code]).toEqual([0, 2]);
  expect(write('guard').stderr).toMatch(/cannot tell who you are.*--token/);
});

test('our own trouble never exits 2, but a damaged lease never counts as free', () => {
  const { p, guard } = guarded();
  expect([p.run('guard', { input: 'not json' }).code, p.run('guard --oops', { input: '{}' }).code]).toEqual([
    1, 1,
  ]);
  p.write('.hermes/leases/leases.json', '{');
  expect(guard('write_file', { path: 'docs/a.md' })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('damaged'),
  });
  p.write('hermes.config.yaml', 'x: [');
  expect(guard('write_file', { path: 'hermes.config.yaml' }).code).toBe(1);
});
