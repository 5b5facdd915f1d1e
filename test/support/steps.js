// Every kind of step that a team can take.
import fc from 'fast-check';
import { LIST_CHANGES } from './one-document.js';

const oneOf = fc.constantFrom;
const record = (fields) =>
  fc.record(
    Object.fromEntries(
      Object.entries(fields).map(([key, one]) => [key, one instanceof fc.Arbitrary ? one : fc.constant(one)]),
    ),
    { noNullPrototype: true },
  );
/** Few enough that agents often say the same, and one sentence, which a guess takes for a sign of a copy. */
const word = (name) => oneOf('red', 'green', 'blue', 'is what it was').map((one) => `${name}-${one}`);
const id = oneOf('T1', 'T2', 'T3');
const words = (name) => fc.array(word(name), { maxLength: 3 });

const scalar = fc.oneof(
  ...['ci', 'm.x', 'm.y', 'any.k', 'any.l'].map((path) => record({ path, value: word(path) })),
  record({ path: 'any', value: fc.oneof(word('any'), words('any'), oneOf(null)) }),
  record({ path: 'n', value: fc.nat(3) }),
  fc
    .tuple(id, oneOf('s', 't'))
    .chain(([one, key]) => record({ path: `tasks[id=${one}].${key}`, value: word(one + key) })),
);
const list = record({ path: 'queue', value: words('queue') });
const change = fc.oneof(
  { weight: 3, arbitrary: scalar },
  {
    weight: 3,
    arbitrary: record({ path: 'queue', how: oneOf(...Object.keys(LIST_CHANGES)), value: word('queue') }),
  },
  record({ path: oneOf('n', 'total'), by: oneOf(1, 2) }),
  record({ path: oneOf('ci', 'm.x', 'any', 'queue', 'tasks[id=T2]'), drop: true }),
);
const changes = fc.array(change, { maxLength: 2 });
const agent = oneOf('a', 'b', 'c');
const merge = fc.boolean();
const age = fc.oneof(oneOf(0), fc.nat(5));

const setting = (fields) =>
  fc
    .tuple(fields, record({ kind: 'set', agent, merge, checked: fc.boolean() }))
    .map(([a, b]) => ({ ...b, ...a }));
const append = record({ kind: 'append', agent, merge, path: 'queue', value: word('queue') });
const incr = record({ kind: 'incr', agent, merge, path: oneOf('n', 'total'), by: oneOf(1, 3) });
const removable = oneOf(
  'ci',
  'm',
  'm.x',
  'any',
  'any.k',
  'n',
  'total',
  'queue',
  'tasks[id=T1]',
  'tasks[id=T2].s',
);
const counting = fc.array(fc.oneof(append, incr), { minLength: 1, maxLength: 2 });

const WEIGHTED = [
  [6, setting(scalar)],
  [3, setting(list)],
  [1, record({ kind: 'wrongCondition', agent })],
  [4, append],
  [
    2,
    id.chain((one) =>
      record({ kind: 'append', agent, merge, path: 'tasks', value: record({ id: one, s: word(`${one}s`) }) }),
    ),
  ],
  [4, incr],
  [4, record({ kind: 'unset', agent, merge, path: removable, all: fc.boolean() })],
  [2, record({ kind: 'resolve', which: fc.nat(5), side: fc.nat(2) })],
  [2, record({ kind: 'undo', agent })],
  [7, record({ kind: 'save', agent, age, changes })],
  [3, record({ kind: 'patch', agent, merge, age, changes, stated: fc.boolean() })],
  [3, record({ kind: 'edit', agent, changes })],
  [1, record({ kind: 'startOver', agent, changes })],
  [1, record({ kind: 'saveWithoutBase', agent, age, changes })],
  [1, record({ kind: 'deleteFile', agent })],
  [3, record({ kind: 'read', agent, named: fc.boolean() })],
  [3, record({ kind: 'merge' })],
  [1, record({ kind: 'deleteCache' })],
  [1, record({ kind: 'commit' })],
  [1, fc.oneof(record({ kind: 'clone' }), record({ kind: 'branch', ours: counting, theirs: counting }))],
];
export const step = fc.oneof(...WEIGHTED.map(([weight, arbitrary]) => ({ weight, arbitrary })));

// The steps of `Ledger`.

const at = (op, ...paths) => record({ op, path: oneOf(...paths) });
const puts = at(
  'put',
  'status',
  'plan.x',
  'plan.y',
  'release',
  'build',
  'run.step',
  'tasks[id=T1].note',
  'jobs[name=lint].note',
);
const adds = at('add', 'queue', 'lessons', 'run.notes', 'tasks', 'jobs');
const writing = (kind, counters, fields) =>
  fc
    .tuple(
      record({ kind, agent, place: fc.nat(2), merge, named: fc.boolean(), long: fc.boolean(), ...fields }),
      fc.oneof(puts, puts, adds, adds, at('take', 'queue', 'run.notes'), at('count', ...counters)),
    )
    .map(([a, b]) => ({ ...a, ...b }));
const [yes, place] = [fc.boolean(), fc.nat(2)];

// Only `incr` is promised to count a number that has no rule.
export const ledgerStep = fc.oneof(
  { weight: 5, arbitrary: writing('command', ['runs', 'total', 'run.count']) },
  { weight: 4, arbitrary: writing('patch', ['total'], { age, stated: yes, all: yes, overlay: yes }) },
  { weight: 4, arbitrary: writing('save', ['total'], { age, stated: yes }) },
  { weight: 3, arbitrary: writing('edit', ['total'], { updating: yes }) },
  { weight: 1, arbitrary: record({ kind: 'read', agent, place, named: yes }) },
  {
    weight: 2,
    arbitrary: record({
      kind: 'remove',
      agent,
      place,
      merge,
      age,
      path: oneOf('tasks', 'jobs', 'status', 'plan'),
    }),
  },
  { weight: 1, arbitrary: record({ kind: 'resolve', agent, place, which: fc.nat(5), side: fc.nat(2) }) },
  { weight: 2, arbitrary: record({ kind: 'pause', agent, place }) },
  { weight: 2, arbitrary: record({ kind: 'check', agent, place }) },
  {
    weight: 3,
    arbitrary: record({
      kind: 'sync',
      agent,
      place,
      merge,
      how: oneOf('merge', 'rebase', 'squash'),
      side: oneOf('ours', 'theirs'),
    }),
  },
);
