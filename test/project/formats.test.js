// fixtures/format-1 is what version 1 of each stored format looks like. It is never regenerated.
import { cpSync } from 'node:fs';
import { expect, test } from 'vitest';
import { CHECKOUT, project } from '../support/project.js';

test('history, claims and leases of format 1 open whole', () => {
  const p = project();
  cpSync(`${CHECKOUT}/fixtures/format-1`, p.root, { recursive: true });
  expect(p.json('merge').changes).toEqual([]);
  expect(p.json('conflicts')).toMatchObject([
    { path: 'ci', winner: { agent: 'b', at: '2026-09-10T11:00:00.000Z' } },
  ]);
  expect(p.ok('log')).toMatchSnapshot();
  expect(p.read('merged/weekly/2026-W37.md')).toContain('> A good week.');
  expect(p.json('claim list')).toMatchObject([
    { key: 'pr-47', status: 'done' },
    { key: 'pr-48', status: 'unknown' },
  ]);
  expect(p.json('lease list')).toMatchObject([{ path: 'docs', agent: 'b' }]);
});
