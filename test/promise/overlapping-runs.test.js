// Two runs of one agent start from the same read. The first makes a change, in every shape and by every means. The second
// knows nothing of that, and stores its read with a note. The change must then stand, or be a conflict.
// A seeded sample of the cases runs. RUNS=3000 runs them all.
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { merged, stateFile } from '../support/project.js';

const CONFIG = 'shared_state: {fields: {seen: union, total: sum, jobs: {by: name}, pair: whole, peak: max}}';

const START = {
  note: 'none',
  word: 'red',
  map: { x: 'one', y: 'two' },
  queue: ['p', 'q'],
  tasks: [{ id: 'T1', status: 'open' }, { id: 'T2', status: 'open' }, { id: 'T3' }],
  todo: [
    { text: 'wash', done: false },
    { text: 'dry', done: false },
  ],
  seen: ['u', 'v'],
  total: 5,
  jobs: [{ name: 'build' }, { name: 'lint', ok: true }],
  pair: { sha: 'abc', status: 'red' },
  peak: 3,
};

/** Each change is to one top-level key. Some have a command of their own. */
const CHANGES = [
  ['word', 'green'],
  ['word', null],
  ['word', undefined, ['unset', ['word']], ['unset', ['word'], { all: true }]],
  ['fresh', 'new'],
  ['fresh', null],
  ['fresh', []],
  ['fresh', [{ id: 1 }], ['append', 'fresh', { id: 1 }]],
  ['map', { x: 'one', y: 'two', z: 'three' }],
  ['map', { x: 'one' }, ['unset', ['map.y']], ['unset', ['map.y'], { all: true }]],
  ['map', {}],
  ['map', 'flat'],
  ['map', undefined, ['unset', ['map']], ['unset', ['map'], { all: true }]],
  ['queue', ['p', 'q', 'r'], ['append', 'queue', 'r']],
  ['queue', ['q']],
  ['queue', []],
  ['queue', undefined, ['unset', ['queue'], { all: true }]],
  [
    'tasks',
    [...START.tasks, { id: 'T4', status: 'open' }],
    ['append', 'tasks', { id: 'T4', status: 'open' }],
  ],
  ['tasks', [...START.tasks, { id: 'T4' }], ['append', 'tasks', { id: 'T4' }]],
  ['tasks', [...START.tasks, 'loose'], ['append', 'tasks', 'loose']],
  ['tasks', START.tasks.with(0, { id: 'T1', status: 'done' })],
  ['tasks', START.tasks.with(0, { id: 'T1' }), ['unset', ['tasks[id=T1].status'], { all: true }]],
  ['tasks', START.tasks.slice(1), ['unset', ['tasks[id=T1]']], ['unset', ['tasks[id=T1]'], { all: true }]],
  ['tasks', START.tasks.slice(0, 2), ['unset', ['tasks[id=T3]']], ['unset', ['tasks[id=T3]'], { all: true }]],
  ['tasks', []],
  ['todo', START.todo.with(0, { text: 'wash', done: true })],
  ['todo', START.todo.slice(1)],
  ['seen', ['u', 'v', 'w'], ['append', 'seen', 'w']],
  ['seen', ['v']],
  ['total', 7, ['incr', 'total', 2]],
  ['jobs', [...START.jobs, { name: 'ship' }], ['append', 'jobs', { name: 'ship' }]],
  ['jobs', START.jobs.slice(1)],
  ['pair', { sha: 'def', status: 'red' }],
  ['pair', { sha: 'abc' }],
  ['peak', 9],
];

const text = (fields, base) => `${base ? `# _base: ${base}\n` : ''}${stringify(fields)}`;
const changed = (fields, [key, value]) => JSON.parse(JSON.stringify({ ...fields, [key]: value }));

/** The ways for the first run to make a change. With no base, a whole file cannot be told from the one that follows it. */
function meansOf(change, hasBase) {
  const [key, value, ...commands] = change;
  const file = ({ fields, base }) => text(changed(fields, change), base);
  const all = {
    save: hasBase && ((p, read) => p.save('a', file(read))),
    write: hasBase && ((p, read) => p.call('write', stateFile('a'), file(read), { force: true, agent: 'a' })),
    'save and ruling':
      hasBase &&
      (async (p, read) => {
        await p.save('a', file(read));
        if ((await p.conflicts()).length) await p.call('resolve', { path: key, keep: 'a' });
      }),
    update: (p) => p.call('update', 'a', (own) => changed(own, change)),
    import:
      !(key in START) &&
      (async (p) => {
        p.write('old.yml', text({ [key]: value }));
        await p.call('import', 'old.yml', { agent: 'a' });
      }),
    set: value !== undefined && ((p) => p.set('a', { [key]: value })),
    'set --if':
      value !== undefined && ((p) => p.set('a', { [key]: value }, { if: { [key]: START[key] ?? null } })),
    patch: value !== undefined && ((p, { base }) => p.set('a', {}, { patch: { [key]: value }, base })),
    ...Object.fromEntries(
      commands.map(([name, ...args]) => [
        `${name} ${JSON.stringify(args)}`,
        (p) => p.call(name, 'a', ...args),
      ]),
    ),
    // Here the run that comes last is the one whose save was undone.
    undo: async (p, read) => {
      await p.save('a', file(read));
      await p.call('undo', 'a');
      read.fields = changed(read.fields, change);
    },
  };
  return Object.entries(all).filter(([, means]) => means);
}

const CASES = [
  ['a', true],
  ['b', true],
  ['a', false],
].flatMap(([owner, hasBase]) =>
  CHANGES.flatMap((change) =>
    meansOf(change, hasBase).map(([name, means]) => [
      `${owner}'s ${change[0]} becomes ${JSON.stringify(change[1])} by ${name}, with ${hasBase ? 'a' : 'no'} base`,
      { owner, hasBase, key: change[0], means },
    ]),
  ),
);

const size = Math.min(CASES.length, Math.ceil(fc.readConfigureGlobal().numRuns / 3));
const [SAMPLE] = fc.sample(fc.subarray(CASES, { minLength: size, maxLength: size }), 1);

test.each(SAMPLE)('%s', async (_, { owner, hasBase, key, means }) => {
  const p = await merged({ a: '{}', [owner]: text(START) }, CONFIG);
  const now = async () => ({
    value: (await p.call('get', key)).value,
    isOpen: (await p.conflicts()).some(({ path }) => path.startsWith(key)),
  });
  const { value: fields, version } = await p.call('get');
  const read = { fields, base: hasBase ? version : undefined };
  // An agent cannot withdraw what only another has.
  await means(p, read).catch((error) => expect(error.kind).toBe('refused'));
  const first = await now();
  await p.save('a', text({ ...read.fields, note: 'hi' }, read.base));
  const last = await now();
  expect(last.isOpen || isDeepStrictEqual(last, first), JSON.stringify({ first, last })).toBe(true);
});
