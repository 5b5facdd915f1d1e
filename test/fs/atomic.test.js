import { describe, expect, test } from 'vitest';
import { lacks } from '../support/programs.js';
import { agents, project, stateFile } from '../support/project.js';

function strace(...options) {
  const log = project();
  return { under: ['strace', '-f', '-o', log.path('trace'), ...options], trace: () => log.read('trace') };
}

describe.skipIf(lacks('strace'))('a signal in the middle of a write', () => {
  const atRename = (signal) =>
    strace('-e', 'trace=/^rename', '-e', `inject=/^rename:signal=${signal}:when=1`);

  test.each(['INT', 'TERM'])('SIG%s ends a program that uses the library', async (signal) => {
    const p = project();
    const code = "await state.set('a', { n: 1 }); console.log('went on');";
    expect(await p.script(code, atRename(signal)).done).toMatchObject({ signal: `SIG${signal}`, stdout: '' });
    expect(p.read(stateFile('a'))).toBe('n: 1\n');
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

test('of the files that could be a temp file that was never noted, only an empty and new one is swept', () => {
  const p = project();
  p.write('log.1', '', '2026-01-01');
  p.write('.hermes/run/holders/dead.0.temps', `${p.path('log.')}\0`);
  p.write('log.2', "a user's");
  for (const name of ['log.3', 'log.x', 'other.4']) p.write(name, '');
  p.ok('set --agent a n=1');
  const kept = ['log.1', 'log.2', 'log.x', 'other.4'];
  expect([...kept, 'log.3'].filter(p.exists)).toEqual(kept);
});
