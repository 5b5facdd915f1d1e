import { cpSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { BUILD } from '../../src/cache/build.ts';
import { agents, CHECKOUT, project, STATE, start } from '../support/project.js';

test('what another build has cached or reported is worked out again', async () => {
  const other = project({ 'package.json': '{}' });
  cpSync(`${CHECKOUT}/bin`, other.path('bin'), { recursive: true });
  const bundle = readFileSync(`${CHECKOUT}/dist/cli.cjs`, 'utf8');
  other.write(
    'dist/cli.cjs',
    bundle
      .replaceAll('\\\n', '')
      .replace(BUILD, '0'.repeat(BUILD.length))
      .replace('newest:"over"', 'newest:"past"')
      .replaceAll('## Overrides', '## Overruled'),
  );
  const p = agents({ a: 'x: 1\n', b: 'x: 2\n' });
  const env = { NODE_PATH: `${CHECKOUT}/node_modules` };
  const outputs = () => [p.read(STATE), ...Object.values(p.tree('merged'))].join();
  for (let i = 0; i < 2; i++)
    expect(
      (
        await start([process.execPath, other.path('bin/hermes-state.cjs'), 'merge'], { cwd: p.root, env })
          .done
      ).code,
    ).toBe(0);
  expect(outputs()).toMatch(/⚠ past 1.*## Overruled/s);
  p.ok('merge');
  expect(outputs()).toMatch(/⚠ over 1.*## Overrides/s);
});
