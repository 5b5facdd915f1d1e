// fixtures/three-weeks is what a team's outputs look like. `vitest -u` writes it anew.
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { CHECKOUT, project, STATE } from '../support/project.js';
import { CONFIG, playThreeWeeks } from '../support/three-weeks.js';

test('three weeks of six agents', async () => {
  onTestFinished(() => vi.useRealTimers());
  const p = project({ 'hermes.config.yaml': CONFIG });
  const state = await playThreeWeeks(p);
  const fixture = (name) => `${CHECKOUT}/fixtures/three-weeks/${name}`;
  await expect(p.read(STATE)).toMatchFileSnapshot(fixture('STATE.md'));
  await expect((await state.brief('reviewer')).text).toMatchFileSnapshot(fixture('brief.md'));
  for (const week of ['2026-W38', '2026-W39'])
    await expect((await state.report(week)).value.markdown).toMatchFileSnapshot(fixture(`${week}.md`));

  const outputs = [p.read(STATE), p.tree('merged')];
  for (const path of ['.hermes/run', STATE, 'merged']) p.remove(path);
  vi.useRealTimers();
  p.ok('merge');
  expect([p.read(STATE), p.tree('merged')]).toEqual(outputs);
  const excerpt =
    /```markdown\n([^`]+)```/.exec(readFileSync(`${CHECKOUT}/README.md`, 'utf8'))?.[1] ?? 'none';
  for (const line of excerpt.split('\n')) expect(p.read(STATE)).toContain(line);
});
