import { lstatSync, readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { lacks } from '../support/programs.js';
import { agents, project } from '../support/project.js';
import { strace } from '../support/strace.js';

describe.skipIf(lacks('strace'))('a signal in the middle of a write', () => {
  const atRename = (signal) =>
    strace('-e', 'trace=/^rename', '-e', `inject=/^rename:signal=${signal}:when=1`);

  test.each(['INT', 'TERM'])('SIG%s ends a program that uses the library', async (signal) => {
    const p = project();
    const code = "await state.set('a', { n: 1 }); console.log('went on');";
    expect(await p.script(code, atRename(signal)).done).toMatchObject({ signal: `SIG${signal}`, stdout: '' });
    expect([await p.get(), await p.conflicts()]).toEqual([{ n: 1 }, []]);
  });

  test('ends a merge, and the next one finishes its work', () => {
    const p = agents({ a: 'x: 1\n', b: 'x: 2\n', c: 'y: 3\n' });
    expect(p.run('merge', atRename('INT')).signal).toBe('SIGINT');
    p.ok('merge');
    expect(p.json('get')).toEqual({ x: 2, y: 3 });
    expect(p.tree('.hermes/run/holders')).toEqual({});
  });

  test("reaches the program's own handler", async () => {
    const code = `
      const waiting = setInterval(() => {}, 1000);
      process.on('SIGINT', () => { console.log('caught'); clearInterval(waiting); });
      await state.set('a', { n: 1 });`;
    expect(await project().script(code, atRename('INT')).done).toMatchObject({ code: 0, stdout: 'caught\n' });
  });
});

test("a dead writer's list of temp files is swept, but not a name that was cut short", () => {
  const p = project({ 'one.123': 'temp', 'two.45': 'temp', 'backup.2026': "a user's" });
  const names = ['one.123', 'two.45', 'backup.2026'].map(p.path);
  p.write('.hermes/run/holders/dead.0.temps', names.join('\0'));
  p.ok('set --agent a n=1');
  expect(['one.123', 'two.45', 'backup.2026'].filter(p.exists)).toEqual(['backup.2026']);
});

test('of the files that could be a temp file that was never noted, only an empty one of that moment is swept', () => {
  const p = project();
  const at = Date.parse('2026-09-10T14:00:00Z');
  p.write('.hermes/run/holders/dead.0.temps', `${p.path('log.')}\0`, at);
  const others = {
    'log.1': ['', at - 1000],
    'log.2': ['', at + 2000],
    'log.3': ["a user's", at],
    'log.x': ['', at],
    'other.4': ['', at],
  };
  for (const [name, [text, mtime]] of Object.entries(others)) p.write(name, text, mtime);
  p.write('log.5', '', at + 1);
  p.ok('set --agent a n=1');
  expect([...Object.keys(others), 'log.5'].filter(p.exists)).toEqual(Object.keys(others));
});

test.skipIf(lacks('strace'))('where the temp file was noted, nothing is guessed', () => {
  const p = project();
  p.run('write done', { ...strace('-e', 'inject=/^rename:signal=KILL:when=1'), input: 'x' });
  const intent = readdirSync(p.path('.hermes/run/holders')).find((name) => name.endsWith('.intent'));
  p.write('done.1', '', lstatSync(p.path(`.hermes/run/holders/${intent}`)).mtimeMs + 2);
  p.ok('set --agent a n=1');
  expect(Object.keys(p.tree()).filter((file) => /\.\d+$/.test(file))).toEqual(['done.1']);
});
