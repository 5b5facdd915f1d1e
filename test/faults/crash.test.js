// Kills or fails the nth fsync and rename of each write, for every n.
import { describe, expect, test } from 'vitest';
import { copyOf, crashes, traced } from '../support/crash.js';
import { lacks } from '../support/programs.js';
import { agents, CLI, project, STATE, stateFile } from '../support/project.js';

const OLD = { ci: 'green', n: 1, late: 'b' };

/** b's ci beats a's by history, and b's `late` beats a's by edits that no merge has seen. */
async function startingPoint() {
  const p = agents({ a: 'ci: red\nn: 1\n', b: 'ci: green\n' });
  p.write('shared.txt', 'old');
  await p.call('acquireLease', 'held', { agent: 'b' });
  await p.call('endClaim', 'before', 'done');
  await p.merge();
  p.edit('a', 'ci: red\nn: 1\nlate: a\n');
  p.edit('b', 'ci: green\nlate: b\n');
  return p;
}

const either = (value, old, next, acknowledged) =>
  expect(acknowledged ? [next] : [old, next]).toContainEqual(value);

const WRITES = {
  merge: (p, acknowledged) => either(p.read(STATE).includes('late: b'), false, true, acknowledged),
  'set --agent a n=2': async (p, acknowledged, result) => {
    const n = await p.get('n');
    either(n, 1, 2, acknowledged);
    // The file never runs ahead of the history, and lags only where the writer has said so.
    const isWhole = acknowledged && !result.stderr.includes('may lack it');
    either(p.read(stateFile('a')), 'ci: red\nn: 1\nlate: a\n', `ci: red\nn: ${n}\nlate: a\n`, isWhole);
    if (result.code === 74) expect(n === 2).toBe(result.stderr.includes('was applied'));
    return { n };
  },
  'write shared.txt --force': (p, acknowledged, result) => {
    either(p.read('shared.txt'), 'old', 'new', acknowledged);
    if (result.code === 74)
      expect(p.read('shared.txt') === 'new').toBe(result.stderr.includes('was applied'));
  },
  'lease acquire docs --agent a': async (p, acknowledged) =>
    either(
      (await p.call('leases')).map(({ path }) => path),
      ['held'],
      ['docs', 'held'],
      acknowledged,
    ),
  'once k --agent a -- touch ran': async (p, acknowledged) => {
    const [before, claim] = await p.call('claims');
    expect(before.status).toBe('done');
    either(claim?.status, p.exists('ran') || claim ? 'unknown' : undefined, 'done', acknowledged);
    if (claim?.status === 'done') expect(p.exists('ran')).toBe(true);
  },
};

async function checkRecovery(p, line, result) {
  expect(result.stderr).not.toMatch(/^\s+at |fault in hermes-state/m);
  expect(p.read(STATE)).toMatch(/-->\n$/);
  const changed = await WRITES[line](p, result.code === 0, result);
  const expected = { ...OLD, ...(line.startsWith('set') ? changed : {}) };
  await p.merge();
  expect(await p.get()).toEqual(expected);
  expect([(await p.merge({ dryRun: true })).written, p.exists('.hermes/rescued')]).toEqual([[], false]);
  expect(Object.keys(p.tree()).filter((file) => /\.\d+$/.test(file))).toEqual([]);
}

describe.skipIf(lacks('strace')).each(Object.keys(WRITES))('%s', (line) => {
  describe.each(['fsync', '/^rename'])('at every %s', (call) => {
    test.each(['signal=KILL', 'error=EIO'])('%s', async (fault) => {
      for (const [p, result] of crashes(await startingPoint(), line, call, fault))
        await checkRecovery(p, line, result);
    });
  });

  // These fall between the making of a temp file and its note, or before it is full.
  test.each(['write', '/^symlink'])('killed at every %s', async (call) => {
    const original = await startingPoint();
    for (let n = 1, killed = true; killed; n++) {
      const p = copyOf(original);
      const result = traced(p, line, call, '-e', `inject=${call}:signal=KILL:when=${n}`);
      killed = result.trace.includes('killed by SIGKILL');
      if (n === 1 && call === 'write') expect(killed).toBe(true);
      await checkRecovery(p, line, result);
    }
  });

  test('syncs each file before its rename, and its folder after', async () => {
    const { trace } = traced(await startingPoint(), line, 'fsync,/^rename');
    const renames = [...trace.matchAll(/rename\w*\([^"]*"([^"]+)"[^"]*"([^"]+)\/[^"/]+"/g)].filter(
      ([, temp]) => !temp.includes('/run/cache/'),
    );
    expect(renames.length).toBeGreaterThan(0);
    for (const { 1: temp, 2: folder, index } of renames) {
      expect(trace.slice(0, index)).toContain(`<${temp}>`);
      expect(trace.slice(index)).toMatch(new RegExp(`fsync\\(\\d+<${folder}>`));
    }
  });

  test.skipIf(lacks('prlimit')).each([0, 2, 30, 60, 150, 400])(
    'with files cut off at %i bytes',
    async (bytes) => {
      const p = await startingPoint();
      const result = p.run(line, { under: ['prlimit', `--fsize=${bytes}`], input: 'new' });
      expect(bytes <= 2 ? [74] : [0, 74]).toContain(result.code);
      await checkRecovery(p, line, result);
    },
  );

  test('on a full disk', async () => {
    const p = await startingPoint();
    const result = traced(p, line, 'fsync', '-e', 'inject=fsync:error=ENOSPC:when=1');
    expect(result).toMatchObject({ code: 74, stderr: expect.stringContaining('ENOSPC') });
    await checkRecovery(p, line, result);
  });
});

test.skipIf(lacks('prlimit'))('case 22: the disk fills halfway through a write', () => {
  const p = project({ 'big.txt': 'old', 'big.txt.20260101': "a user's backup" });
  const result = p.run('write big.txt --force', {
    under: ['prlimit', '--fsize=61440'],
    input: 'x'.repeat(200_000),
  });
  expect(result).toMatchObject({ code: 74, stderr: expect.stringContaining('the file is as it was') });
  p.ok(['lock', 'big.txt', '--', ...CLI, '--version']);
  expect(Object.entries(p.tree()).filter(([file]) => file.startsWith('big'))).toEqual([
    ['big.txt', 'old'],
    ['big.txt.20260101', "a user's backup"],
    ['big.txt.lock', ''],
  ]);
});
