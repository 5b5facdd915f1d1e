// What an agent sends back is no edit. A merge runs between steps.
import { describe, expect, test } from 'vitest';
import { connect } from '../support/mcp.js';
import { conflictsOf, merged } from '../support/project.js';

const BOARD = 'tasks:\n  - {id: T1, status: open}\n  - {id: T2, status: open}\n';
const SUM = 'shared_state: {fields: {n: sum, tests_run: sum}}';

describe('a stated base', () => {
  test('get starts with it, and --with-base makes it a key', async () => {
    const p = await merged({ a: 'x: 1\n' });
    const { version } = await p.open().get();
    expect(p.ok('get')).toBe(`# _base: ${version}\nx: 1\n`);
    expect([p.json('get'), p.json('get --with-base')]).toEqual([{ x: 1 }, { _base: version, x: 1 }]);
    expect([p.ok('get --with-base'), p.ok('get --agent a')]).toEqual([`_base: ${version}\nx: 1\n`, 'x: 1\n']);
    await p.set('a', { x: 1 });
    expect((await p.open().get('x')).version).not.toBe(version);
  });

  const SAVES = {
    'a file with the comment': (p, read) => p.save('b', `${read.yaml}note: hi\n`),
    'a file with the key': (p, read) => p.save('b', JSON.stringify({ ...read.json, note: 'hi' })),
    'a patch': (p, read) => p.ok('set --agent b --patch -', { input: `${read.yaml}note: hi\n` }),
    'set --base': (p, read) => p.ok(`set --agent b deploy=pending note=hi --base ${read.json._base}`),
    'state_set with base': async (p, { json: { _base: base, ...fields } }) =>
      (await connect(p)).call('state_set', { agent: 'b', base, fields: { ...fields, note: 'hi' } }),
  };

  describe.each([
    ['with the note of the read', () => {}],
    ['from history alone', (p) => p.remove('.hermes/run')],
  ])('%s', (_, forget) => {
    test.each(Object.entries(SAVES))('a deploy that moved on is not rolled back by %s', async (_, save) => {
      const p = await merged({ a: 'deploy: pending\n' });
      const read = { yaml: p.ok('get'), json: p.json('get --with-base') };
      await p.save('a', 'deploy: done\n');
      forget(p);
      await save(p, read);
      expect([await p.get(), await conflictsOf(p)]).toEqual([{ deploy: 'done', note: 'hi' }, []]);
    });
  });

  test('a JSON file may state it in a comment', async () => {
    const p = await merged({ a: 'x: 1\n' });
    const { version } = await p.call('get');
    await p.save('a', 'x: 2\n');
    p.write('.hermes/state/b.json', `// _base: ${version}\n{"x": 1, "y": 1}\n`);
    expect([await p.get(), await conflictsOf(p)]).toEqual([{ x: 2, y: 1 }, []]);
  });

  test('it is found though no merge recorded the version that was read', async () => {
    const p = await merged({ a: 'deploy: new\n' });
    p.edit('a', 'deploy: pending\n');
    const read = p.ok('get');
    p.edit('a', 'deploy: done\n');
    p.edit('b', `${read}note: hi\n`);
    expect([await p.get('deploy'), await conflictsOf(p)]).toEqual(['done', []]);
  });

  test('a clone that never saw the read agrees', async () => {
    const p = await merged({ a: 'deploy: pending\n' });
    const read = p.ok('get');
    await p.save('a', 'deploy: done\n');
    p.edit('b', `${read}note: hi\n`);
    p.commit();
    const clone = p.clone();
    expect([await clone.get('deploy'), await conflictsOf(clone)]).toEqual(['done', []]);
  });

  test("a field that differs is an edit, even if the agent's file held that value before", async () => {
    const p = await merged({ b: 'deployed: A\n', a: 'deployed: B\n' });
    await p.save('b', p.ok('get').replace('deployed: B', 'deployed: A'));
    expect([await p.get('deployed'), await conflictsOf(p)]).toEqual(['A', []]);
  });

  test('a copy goes when its original goes, and what is left out stays for others', async () => {
    const p = await merged({ a: `${BOARD}x: 1\n` });
    await p.save('b', p.ok('get').replace('x: 1\n', ''));
    await p.set('a', { 'tasks[id=T1].status': 'done' });
    await p.unset('a', ['tasks[id=T1]']);
    expect(await p.get()).toEqual({ tasks: [{ id: 'T2', status: 'open' }], x: 1 });
  });

  test("it does not take back the writes that the agent's other run made since", async () => {
    const p = await merged({ a: 'last_pr: 46\n' });
    const read = p.ok('get');
    await p.set('a', { last_pr: 47, seen: true });
    await p.save('a', `${read}note: hi\n`);
    expect([await p.get(), await conflictsOf(p)]).toEqual([{ last_pr: 47, seen: true, note: 'hi' }, []]);
    await p.unset('a', ['seen']);
    await p.incr('a', 'last_pr');
    expect(await p.get()).toEqual({ last_pr: 48, note: 'hi' });
  });

  test('a saved state can then be edited in place', async () => {
    const p = await merged({ a: 'status: idle\nn: 10\n' }, SUM);
    const read = p.ok('get');
    for (const [status, n] of [
      ['running', 11],
      ['idle', 12],
    ]) {
      await p.save('b', read.replace('idle', status).replace('n: 10', `n: ${n}`));
      expect([await p.get(), await conflictsOf(p)]).toEqual([{ status, n }, []]);
    }
  });

  test('what a library respells is still sent back', async () => {
    const p = await merged({ a: 'v: 2.10\nat: 2026-09-10T13:00:05Z\n' });
    const { version } = await p.open().get();
    await p.save('b', `_base: ${version}\nv: 2.1\nat: 2026-09-10 13:00:05+00:00\n`);
    expect(p.ok('get')).toMatch(/\nv: 2\.10\nat: "2026-09-10T13:00:05Z"\n$/);
  });

  test('an invented one is no field, and loses nothing', async () => {
    const p = await merged({ a: 'x: 1\n', b: '_base: ../../latest\nx: 2\n' });
    expect([await p.get(), await conflictsOf(p)]).toEqual([{ x: 2 }, ['x: newest, b over a']]);
  });

  test('under sum, patching get back three times adds nothing, and a difference counts', async () => {
    const p = await merged({ a: 'n: 10\n', b: 'n: 1\n' }, SUM);
    for (let i = 0; i < 3; i++) p.ok('set --agent b --patch -', { input: p.ok('get') });
    expect([await p.get(), await conflictsOf(p)]).toEqual([{ n: 11 }, []]);
    const read = p.ok('get');
    await p.incr('a', 'n', 5);
    await p.save('b', read.replace('n: 11', 'n: 13'));
    expect([await p.getExact('n'), p.ok('incr --agent b n'), await p.getExact('n')]).toEqual([
      '18',
      '4\n',
      '19',
    ]);
  });
});

test('set PATH=VALUE is never a copy', async () => {
  const p = await merged({ a: 'at: 2026-09-10T13:00:05Z\n' });
  await p.save('a', 'at: 2026-09-10T14:00:05Z\n');
  await p.set('b', { at: '2026-09-10T13:00:05Z' });
  expect(await p.get('at')).toBe('2026-09-10T13:00:05Z');
});
