// The log and the reports say who overrode whom. `get` and `conflicts` must bear that out.
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { HermesError } from '../../src/index.ts';
import { project, stateFile } from '../support/project.js';

const CONFIG =
  'shared_state: {fields: {pair: whole, release: {owner: a}, total: sum, run: per_agent, jobs: {by: name}}}\n';

function start() {
  const p = project({ 'hermes.config.yaml': CONFIG });
  return [p, p.open()];
}

const told = async (state, path) =>
  (await state.log({ path })).value.flatMap(({ agent, overrode, replaced, revealed }) =>
    Object.entries({ overrode, replaced, revealed }).flatMap(([what, held]) =>
      held ? `${agent} ${what} ${held.agent}'s ${JSON.stringify(held.value)}` : [],
    ),
  );

describe('the log and the report', () => {
  test('know of a removal for all', async () => {
    const [, state] = start();
    await state.set('a', { x: 1 });
    await state.unset('b', ['x'], { all: true });
    await state.set('c', { x: 2 });
    await state.unset('c', ['x']);
    expect([(await state.get('x')).value, (await state.conflicts()).value]).toEqual([undefined, []]);
    expect(await told(state)).toEqual([]);
    expect((await state.report()).value.markdown).toContain('0 overrides');
  });

  test.each([
    ['as a record', { a: [{ key: 'k', status: 'done' }], b: [{ key: 'k', status: 'pending' }] }],
    [
      'as a bare item',
      { a: ['k'], b: [{ key: 'k', status: 'failed' }], c: [{ key: 'k', status: 'pending' }] },
    ],
  ])('know of a key that is done %s', async (_, lists) => {
    const [, state] = start();
    for (const [agent, list] of Object.entries(lists)) await state.set(agent, { idempotency_keys: list });
    expect((await state.get('idempotency_keys[key=k].status')).value).toBe('done');
    expect([await told(state), (await state.conflicts({ all: true })).value]).toEqual([[], []]);
  });

  test('tell of an override at the place of the conflict, though the edit was inside it', async () => {
    const [, state] = start();
    await state.set('a', { 'm.y': 1, 'n.x': null });
    await state.set('b', { m: 'off' });
    await state.unset('a', ['m.y']);
    await state.set('b', { 'n.x.k': 1 });
    await state.set('a', { n: 'off' });
    const { markdown } = (await state.report()).value;
    expect(markdown).not.toContain('back again');
    expect(markdown).toContain('| m | what was left _(a)_ | off _(b)_ |');
    expect((await state.log({ path: 'n' })).value.at(-1)).toMatchObject({
      path: 'n',
      overrode: { agent: 'b' },
    });
  });

  test('give a value under its own path, where the map around it overrides a scalar', async () => {
    const [, state] = start();
    await state.set('b', { x: 'flat' });
    await state.set('c', { 'x.q': 3 });
    expect((await state.report()).value.markdown).toContain('| x.q | 3 _(c)_ | flat _(b)_ |');
  });

  test('do not take two lists with an odd item for rivals', async () => {
    const [, state] = start();
    await state.set('a', { tasks: [{ id: 1 }, 'later'] });
    await state.set('b', { tasks: [{ id: 2 }, 'soon'] });
    expect([(await state.get('tasks')).value.length, await told(state)]).toEqual([4, []]);
  });

  test.each([
    [
      'a list with an odd item',
      'tasks',
      [{ id: 1, status: 'open' }],
      [{ id: 1, status: 'blocked' }, 'later'],
      '[id=1]',
    ],
    [
      'a list whose items a rule names',
      'jobs',
      [{ name: 'ci', status: 'open' }],
      [{ name: 'ci', status: 'blocked' }],
      '[name=ci]',
    ],
  ])('tell of an override inside %s', async (_, key, first, second, item) => {
    const [, state] = start();
    await state.set('a', { [key]: first });
    await state.set('a', { [`${key}${item}.status`]: 'done' });
    await state.set('b', { [key]: second });
    await state.unset('b', [key]);
    expect(await told(state, `${key}${item}.status`)).toEqual([
      `b overrode a's "done"`,
      `b revealed a's "done"`,
    ]);
    expect((await state.report()).value.markdown).toContain('2 overrides');
  });

  test.each([
    ['a', ['x'], []],
    ['c', ['x', 'z'], ['z']],
  ])("tell of the items that %s takes out of another agent's list", async (writer, queue, added) => {
    const [, state] = start();
    await state.set('a', { queue: ['x'] });
    await state.append('b', 'queue', 'y');
    await state.set(writer, { queue });
    expect((await state.log()).value.at(-1)).toMatchObject({ removed: ['y'], added });
    expect(await told(state)).toEqual([`${writer} overrode b's ["y"]`]);
  });

  test("do not put another agent's override down to the one whose withdrawal uncovers it", async () => {
    const [p, state] = start();
    await state.set('b', { queue: ['u', 'v'] });
    await state.set('d', {}, { patch: { queue: ['v', 'w'] } });
    await state.set('b', { queue: ['v'] });
    await state.set('c', {}, { patch: { queue: ['v', 'w'] } });
    p.edit('c', '{}');
    expect((await told(state)).filter((line) => line.startsWith('c overrode d'))).toEqual([]);
  });

  test('tell of a number that comes to what an increment had', async () => {
    const [, state] = start();
    await state.incr('a', 'x', 1);
    await state.set('b', { x: 1 });
    expect(await told(state)).toEqual(["b overrode a's 1"]);
  });

  test('tell of a value that the writer had alike, and has now changed', async () => {
    const [, state] = start();
    await state.set('b', { x: 'open' });
    await state.set('c', { x: 'open' });
    await state.set('c', { x: 'done' });
    expect(await told(state)).toEqual([`c replaced b's "open"`]);
  });

  test('do not call a task finished that was opened again', async () => {
    const [, state] = start();
    await state.set('a', { tasks: ['T1', 'T2'].map((id) => ({ id, status: 'open' })) });
    await state.set('b', { 'tasks[id=T1].status': 'done', 'tasks[id=T2].status': 'done' });
    await state.set('c', { 'tasks[id=T1].status': 'blocked' });
    expect((await state.report()).value.markdown).toContain('**Finished:** T2.');
  });

  test('name the list that comes back as the answer to the write does', async () => {
    const [, state] = start();
    await state.set('a', { queue: ['x'] });
    await state.append('b', 'queue', 'y');
    await state.append('c', 'queue', 'z');
    expect((await state.unset('c', ['queue'])).revealed).toEqual(["queue is back to b's older [x, y]"]);
    expect(await told(state)).toEqual([`c revealed b's ["x","y"]`]);
  });

  test('tell of a value that an undo brings back together with an older removal', async () => {
    const [p, state] = start();
    await state.set('a', { x: 1 });
    await state.unset('a', ['x'], { all: true });
    await state.set('b', { x: 2 });
    await state.set('a', { x: 3 });
    p.remove(stateFile('a'));
    await state.merge();
    await state.undo('a');
    expect((await state.get('x')).value).toBe(3);
    expect(await told(state)).toEqual(["a overrode b's 2", "a revealed b's 2", "a overrode b's 2"]);
  });

  test('tell of an override of a value that now stands only as a copy', async () => {
    const [p, state] = start();
    await state.set('a', { ci: 'old' });
    await state.get(undefined, { as: 'c' });
    await state.set('c', { ci: 'new', p: 1, q: 2 });
    p.edit('c', 'p: 1\nq: 2\n');
    await state.merge();
    p.edit('b', 'ci: new\np: 1\nq: 2\n');
    await state.merge();
    await state.set('a', { ci: 'third' });
    expect((await state.conflicts()).value[0].losers).toMatchObject([{ agent: 'b', value: 'new' }]);
    expect(await told(state)).toEqual([`c replaced a's "old"`, `a overrode b's "new"`]);
  });

  test('tell of a null that comes back from under a map', async () => {
    const [, state] = start();
    await state.set('c', { m: null });
    await state.set('a', { 'm.p': 1 });
    await state.unset('a', ['m']);
    expect([(await state.get('m')).value, await told(state)]).toEqual([null, ["a revealed c's null"]]);
  });

  test('do not take an item for new that a whole list already had', async () => {
    const [, state] = start();
    await state.set('a', { pair: [{ id: 1, status: 'open' }] });
    await state.set('b', { pair: [{ id: 1, status: 'done' }] });
    expect((await state.report()).value.markdown).toMatch(/`pair\[id=1\]` \| status: done/);
  });

  test('tell an override from a handoff, and name the value that comes back', async () => {
    const [, state] = start();
    await state.set('a', { x: 1 });
    await state.set('b', { x: 2 });
    await state.get('x', { as: 'c' });
    await state.set('c', { x: 3 });
    await state.unset('c', ['x']);
    expect(await told(state, 'x')).toEqual(["b overrode a's 1", "c replaced b's 2", "c revealed b's 2"]);
  });
});

test("beside a dropped write, the owner's value is given as the owner's", async () => {
  const [p, state] = start();
  await state.set('a', { release: 'first' });
  await state.set('c', { release: 'later' });
  await state.set('b', { x: 1 });
  await state.set('b', { release: 'lost' });
  p.edit('b', 'x: 1\ny: 2\n');
  expect((await state.conflicts()).value.find(({ reason }) => reason === 'dropped').winner).toMatchObject({
    agent: 'a',
    value: 'first',
  });
});

const agent = fc.constantFrom('a', 'b', 'c', 'd');
const word = fc.constantFrom(1, 2, 'open', 'done', null);
const anything = fc.oneof(word, word, fc.constantFrom([], [1], [1, 2], {}, { p: 1 }, { p: 2, q: 1 }));
const status = fc.constantFrom('open', 'failed', 'done');
const VALUES = {
  x: anything,
  m: anything,
  pair: anything,
  release: word,
  total: fc.nat(3),
  run: word,
  queue: fc.subarray(['u', 'v', 'w']),
  tasks: fc.oneof(
    status.map((one) => [{ id: 1, status: one }]),
    fc.constantFrom([], [{ id: 1, status: 'open' }, 'later']),
  ),
  jobs: status.map((one) => [{ name: 'ci', status: one }]),
  idempotency_keys: fc.oneof(
    status.map((one) => [{ key: 'k', status: one }]),
    fc.constant(['k']),
  ),
};
const FIELDS = { ...VALUES, 'm.p': word, 'pair.p': word, 'tasks[id=1].status': status };
const field = fc.constantFrom(...Object.keys(FIELDS), 'x', 'x', 'm.p', 'tasks[id=1].status');
const assignment = field.chain((path) => fc.record({ path: fc.constant(path), value: FIELDS[path] }));
const document = fc.record(VALUES, { requiredKeys: [] });

const set = ({ state }, { agent, path, value }) => state.set(agent, { [path]: value }, { merge: false });
const STEPS = {
  set,
  'read and set': async (team, step) => {
    await team.state.get(undefined, { as: step.agent });
    await set(team, step);
  },
  unset: ({ state }, { agent, path }) => state.unset(agent, [path], { merge: false }),
  'unset for all': ({ state }, { agent, path }) => state.unset(agent, [path], { all: true, merge: false }),
  append: ({ state }, { agent }) => state.append(agent, 'queue', agent, { merge: false }),
  incr: ({ state }, { agent }) => state.incr(agent, 'x', 1, { merge: false }),
  keep: ({ state }, { agent, path }) => state.resolve({ path, keep: agent }),
  undo: ({ state }, { agent }) => state.undo(agent, { merge: false }),
  edit: ({ p }, { agent, fields }) => p.edit(agent, `${JSON.stringify(fields)}\n`),
  save: async ({ p, state }, { agent, fields }) => {
    const { value, version } = await state.get();
    p.edit(agent, `${JSON.stringify({ _base: version, ...value, x: fields.x })}\n`);
  },
  'save with no base': async ({ p, state }, { agent, fields }) =>
    p.edit(agent, `${JSON.stringify({ ...(await state.get()).value, x: fields.x })}\n`),
  patch: ({ state }, { agent, fields }) => state.set(agent, {}, { patch: fields, merge: false }),
  leave: ({ p }, { agent }) => p.remove(stateFile(agent)),
};
const step = fc
  .tuple(
    fc.constantFrom(...Object.keys(STEPS), 'set', 'set', 'read and set', 'unset'),
    agent,
    assignment,
    document,
  )
  .map(([kind, agent, assigned, fields]) => ({ kind, agent, ...assigned, fields }));

const PLACES = [
  ...Object.keys(FIELDS),
  'x.p',
  'x.q',
  'm.q',
  'jobs[name=ci].status',
  'idempotency_keys[key=k].status',
];

/** By place: what `get` gives there, of the merged state or of one agent's. */
async function valuesOf(state, agent) {
  const { value: all } = await state.get(undefined, { agent });
  const child = (value, step) => {
    const [by, id] = step.split('=');
    if (id) return Array.isArray(value) ? value.find((item) => String(item?.[by]) === id) : undefined;
    return value?.constructor === Object ? value[step] : undefined;
  };
  return new Map(PLACES.map((place) => [place, place.match(/[^.[\]]+/g).reduce(child, all)]));
}

async function look(state) {
  return { values: await valuesOf(state), conflicts: (await state.conflicts({ all: true })).value };
}

const leadsTo = (place, path) =>
  path === place || path.startsWith(`${place}.`) || path.startsWith(`${place}[`);
const isScalar = (value) => value !== undefined && (value === null || typeof value !== 'object');
const loserIn = ({ losers }, name) => losers.find((side) => side.agent === name);

/** What is wrong with one line of the log, given the merged state before and after it. */
function faultsOf({ agent, path, overrode, replaced, revealed }, before, after) {
  const places = [...after.values.keys()].filter((place) => leadsTo(place, path));
  if (revealed) {
    const cameBack = (place) =>
      isDeepStrictEqual(after.values.get(place), revealed.value) &&
      !isDeepStrictEqual(before.values.get(place), revealed.value);
    return places.some(cameBack) ? [] : ['get does not show that value coming back'];
  }
  const held = overrode ?? replaced;
  if (!held) return [];
  const listed = after.conflicts.find(
    (one) =>
      leadsTo(one.path, path) &&
      one.winner.agent === agent &&
      !['dropped', 'stale'].includes(one.reason) &&
      isDeepStrictEqual(loserIn(one, held.agent)?.value, held.value),
  );
  if (!listed) return ['conflicts does not list it'];
  const hadLost = before.conflicts.some(
    (one) =>
      one.path === listed.path &&
      one.winner.agent !== held.agent &&
      loserIn(one, held.agent) &&
      isScalar(held.value),
  );
  return [
    ...((listed.reason === 'handoff') === Boolean(replaced) ? [] : [`conflicts calls it ${listed.reason}`]),
    ...(hadLost && before.values.get(listed.path) !== held.value ? ['that value had lost already'] : []),
    ...(before.values.get(listed.path) === undefined ? ['get showed no value before'] : []),
  ];
}

/** The places at which one agent's scalar gave way to the writer's, though the log does not say so. */
function untold(changes, before, after, writer) {
  return after.conflicts.flatMap(({ path, reason, winner, losers }) => {
    const was = before.values.get(path);
    const wasWriters = before.own.get(path) === was;
    const displaced =
      isScalar(was) &&
      !wasWriters &&
      winner.agent === writer &&
      !winner.absent &&
      isScalar(winner.value) &&
      losers.some(({ value }) => value === was);
    const written = changes.filter((change) => leadsTo(change.path, path));
    const isTold = written.some((change) => change.overrode ?? change.replaced);
    return displaced && ['newest', 'owner', 'handoff'].includes(reason) && written.length && !isTold
      ? path
      : [];
  });
}

test('every override, handoff and returning value in the log agrees with get and conflicts', async () => {
  const counts = { overrode: 0, replaced: 0, revealed: 0 };
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 30, maxLength: 40 }), async (steps) => {
      const [p, state] = start();
      await state.set('z', { first: 1 });
      let [before, log] = [await look(state), (await state.log()).value];
      for (const one of steps) {
        before.own = await valuesOf(state, one.agent);
        // A command that is refused is a step too: it must change nothing.
        await Promise.resolve(STEPS[one.kind]({ p, state }, one)).catch((error) => {
          if (!(error instanceof HermesError) || error.kind === 'io') throw error;
        });
        await state.merge();
        const [after, longer] = [await look(state), (await state.log()).value];
        const known = new Set(log.map((change) => JSON.stringify(change)));
        const changes = longer.filter((change) => !known.has(JSON.stringify(change)));
        expect(longer.length).toBeGreaterThanOrEqual(log.length);
        for (const change of changes) {
          expect({ change, faults: faultsOf(change, before, after) }).toEqual({ change, faults: [] });
          for (const what of Object.keys(counts)) if (change[what]) counts[what]++;
        }
        // An increment adds to the number that stood, and takes over from nobody.
        if (one.kind !== 'incr') expect(untold(changes, before, after, one.agent)).toEqual([]);
        [before, log] = [after, longer];
      }
      const fresh = p.open();
      for (const key of Object.keys(VALUES))
        expect((await fresh.log({ path: key })).value).toEqual(log.filter(({ path }) => leadsTo(key, path)));
      const inReport = log.filter(
        ({ overrode, revealed, source }) =>
          (overrode ?? revealed) && source !== 'copied' && source !== 'restored',
      );
      expect((await fresh.report()).value.markdown).toMatch(new RegExp(`, ${inReport.length} overrides?\\.`));
    }),
    { numRuns: Number(process.env.RUNS ?? 12) },
  );
  expect(Math.min(...Object.values(counts))).toBeGreaterThan(3);
});
