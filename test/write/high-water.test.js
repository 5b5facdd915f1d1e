// A write with --no-merge must beat every stamp here, and should read no other agent to know it.
import { readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { lacks } from '../support/programs.js';
import { agents, project } from '../support/project.js';
import { opensOf } from '../support/strace.js';

const SEEN = '.hermes/run/cache/folders';
const AHEAD = { under: ['faketime', '-f', '+2d'] };

/** A clone of 30 agents, in which a write has seen every history folder. */
async function cloned() {
  const origin = agents(Object.fromEntries(Array.from({ length: 30 }, (_, i) => [`a${i}`, `x: ${i}\n`])));
  await origin.merge();
  origin.commit();
  const p = origin.clone();
  await sleep(30);
  await p.set('me', { y: 1 }, { merge: false });
  return { origin, p };
}

function setAhead(origin, agent) {
  origin.ok(`set --agent ${agent} x=ahead --no-merge`, AHEAD);
  origin.commit();
}

function historiesRead(p, line) {
  const opened = opensOf(p, line).matchAll(/\/history\/(\w+)\//g);
  return [...new Set([...opened].map(([, agent]) => agent))].sort();
}

describe.skipIf(lacks('faketime'))('a write beats a stamp from a fast clock', () => {
  test.each([
    ['a pull, for a known agent', 'a7', ['pull -q']],
    ['a pull, for a new agent', 'z', ['pull -q']],
    ['a checkout of paths, which moves no ref', 'a7', ['fetch -q', 'checkout origin/main -- .hermes']],
  ])('that came by %s', async (_, agent, lines) => {
    const { origin, p } = await cloned();
    setAhead(origin, agent);
    for (const line of lines) p.git(line);
    await p.set('me', { x: 'here' }, { merge: false });
    expect(await p.get('x')).toBe('here');
  });

  test('that an earlier write, to another field, was the first to see', async () => {
    const { origin, p } = await cloned();
    setAhead(origin, 'a7');
    p.git('pull -q');
    await sleep(30);
    await p.set('me', { y: 2 }, { merge: false });
    p.commit();
    await p.set('other', { x: 'here' }, { merge: false });
    expect(await p.get('x')).toBe('here');
  });

  test.each([
    ['git had made but not yet filled', ''],
    ['was broken, and was mended in place', '<<<<<<< HEAD\n'],
  ])('in a file that %s', async (_, meanwhile) => {
    const { origin, p } = await cloned();
    setAhead(origin, 'a7');
    p.git('pull -q');
    const [file, whole] = Object.entries(p.tree('.hermes/history/a7')).at(-1);
    p.write(file, meanwhile);
    await sleep(30);
    await p.set('me', { y: 2 }, { merge: false });
    p.write(file, whole);
    p.commit();
    await p.set('me', { x: 'here' }, { merge: false });
    p.remove('.hermes/run/cache');
    expect(await p.get('x')).toBe('here');
  });

  test.each([
    ['cut short', (bytes) => bytes.subarray(0, 13)],
    ['zeros', (bytes) => Buffer.alloc(bytes.length)],
    ['shifted', (bytes) => bytes.subarray(3)],
  ])('when the list of seen folders is %s', async (_, damage) => {
    const { origin, p } = await cloned();
    setAhead(origin, 'a7');
    p.git('pull -q');
    writeFileSync(p.path(SEEN), damage(readFileSync(p.path(SEEN))));
    await p.set('me', { x: 'here' }, { merge: false });
    expect(await p.get('x')).toBe('here');
  });
});

test.skipIf(lacks('strace'))(
  'after a pull a write reads the histories that changed, and then only its own',
  async () => {
    const { origin, p } = await cloned();
    await origin.set('a7', { x: 'new' }, { merge: false });
    origin.commit();
    p.git('pull -q');
    expect(historiesRead(p, 'set --agent me x=here --no-merge')).toEqual(['a7', 'me']);
    expect(historiesRead(p, 'set --agent me x=again --no-merge')).toEqual(['me']);
    expect(await p.get('x')).toBe('again');
  },
);

test.skipIf(lacks('faketime'))("a week's end starts a new history file, by the zone that is set now", () => {
  const p = project({ 'hermes.config.yaml': 'timezone: Asia/Shanghai\n' });
  const filesAfterSetAt = (time) => {
    const under = ['env', 'TZ=UTC', 'faketime', `2099-01-04 ${time}`];
    p.ok(['set', '--agent', 'a', `at=${time}`, '--no-merge'], { under });
    return Object.keys(p.tree('.hermes/history')).length;
  };
  // It is a Sunday. The week ends at 16:00 UTC in Shanghai, and at 23:00 in Berlin.
  expect(['14:00', '15:00', '15:30', '16:30', '17:00'].map(filesAfterSetAt)).toEqual([1, 1, 1, 2, 2]);
  expect(p.exists('.hermes/run/cache/weeks')).toBe(true);
  p.write('hermes.config.yaml', 'timezone: Europe/Berlin\n');
  expect(['22:30', '23:30'].map(filesAfterSetAt)).toEqual([2, 3]);
});
