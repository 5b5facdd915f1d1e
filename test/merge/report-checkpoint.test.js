import { expect, test } from 'vitest';
import { textDigest } from '../../src/fs/read.ts';
import { Calendar } from '../../src/model/weeks.ts';
import { historyOf } from '../../src/project/histories.ts';
import { openProject } from '../../src/project/project.ts';
import { Recorder } from '../../src/record/recorder.ts';
import { project } from '../support/project.js';
import { fieldsOf } from '../support/values.js';

const START = Date.parse('2026-09-09T10:00:00Z');
const second = (n) => new Date(START + n * 1000);

/** Two agents that take turns at one field, each second for ten minutes. */
function busyTeam() {
  const p = project();
  const opened = openProject({ root: p.root });
  for (const [turn, name] of ['a', 'b'].entries()) {
    const history = historyOf(opened, name);
    const recorder = new Recorder(opened, [], { complete: true });
    for (let n = turn; n < 600; n += 2) {
      const text = `x: ${n}\n`;
      const version = { value: fieldsOf(text), hash: textDigest(text), time: second(n) * 1000 };
      recorder.recordNow(
        { name, history },
        { ...version, source: 'write', intent: { actions: [{ op: 'set', path: ['x'] }] } },
      );
      if (n >= 598) p.edit(name, text, second(n));
    }
    history.flush('00000000', new Calendar('UTC'));
    for (const [file, text] of history.unwritten) p.write(`.hermes/history/${name}/${file}`, text);
  }
  return p;
}

test('an edit that is recorded after later ones takes its place in the report of a busy week', () => {
  const p = busyTeam();
  p.ok('merge');
  expect(openProject({ root: p.root }).cache.lastMerge.load().reportCheckpoint.settled.until).toBe(
    second(584) * 1000,
  );
  for (const [i, at] of [700, 590.5, 650, 100.5, 595.5].entries()) {
    p.edit(`late-${i}`, `x: late-${i}\n`, second(at));
    expect(p.json('merge').changes).toMatchObject([{ agent: `late-${i}`, path: 'x' }]);
    const report = p.read('merged/weekly/2026-W37.md');
    expect(report).toContain(`${601 + i} changes by ${3 + i} agents`);
    expect(report).toContain(p.ok('report --week 2026-W37').trim());
  }
});
