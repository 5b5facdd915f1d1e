// A view spares work by asking few agents about little. It must answer as the union of everything does.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fingerprint } from '../../src/model/fingerprint.ts';
import { formatPath, isAt, overlap, parsePath, startsWith } from '../../src/model/path.ts';
import { toJson } from '../../src/model/plain.ts';
import { spliceList, valueAt } from '../../src/model/tree.ts';
import { same } from '../../src/model/value.ts';
import { agentValuesAt } from '../../src/union/notes.ts';
import { removalOf } from '../../src/union/removals.ts';
import { Rules } from '../../src/union/rules.ts';
import { View } from '../../src/union/view.ts';
import { fieldsOf } from '../support/values.js';

const parsed = (text) => fieldsOf(`v: ${text}`).get('v');

test('merging only the keys that changed gives the union of all', () => {
  const cell = fc.tuple(
    fc.constantFrom('1', '2', 'null', '[1]', '{m: 1}', '[{id: 1, s: 1}]'),
    fc.nat(3),
    fc.constantFrom('mtime', 'mtime', 'write', 'copied'),
  );
  const change = fc.tuple(fc.nat(2), fc.constantFrom('x', 'y', 'z'), cell);
  fc.assert(
    fc.property(fc.array(change, { minLength: 20, maxLength: 40 }), (changes) => {
      const states = ['a', 'b', 'c'].map((agent) => ({
        agent,
        value: new Map(),
        stamps: { stamp: { at: 0, source: 'mtime' }, inner: new Map() },
      }));
      let last = new View([...states], new Rules());
      for (const [i, key, [text, at, source]] of changes) {
        const { agent, value, stamps } = states[i];
        states[i] = {
          agent,
          value: new Map(value).set(key, parsed(text)),
          stamps: { ...stamps, inner: new Map(stamps.inner).set(key, { stamp: { at, source } }) },
        };
        const earlier = last;
        last = new View([...states], new Rules());
        last.inherit(earlier);
        const shown = ({ whole: { root, conflicts }, baseName }) => [
          [...root.value],
          root.parts.map(({ by }) => by),
          conflicts,
          baseName,
        ];
        for (const one of ['x', 'y', 'z'])
          expect(shown(last.ofKey(one))).toEqual(shown(new View(states, new Rules()).ofKey(one)));
        expect(shown(last)).toEqual(shown(new View(states, new Rules())));
      }
    }),
    { numRuns: Number(process.env.RUNS ?? 100) },
  );
});

test('an index of holders finds what asking every agent does', () => {
  const texts = [
    '1',
    '{m: 1}',
    '{m: {n: 1}, o: 2}',
    '[1, 2]',
    '[{id: 1, s: 1}, {id: 1, s: 2}]',
    '[{id: 2}, {key: 1}]',
  ];
  const paths = ['v.m', 'v.m.n', 'v.o', 'v.p.q', 'v[id=1].s', 'v[id=2].id', 'v[key=1]', 'w'].map(parsePath);
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...texts), { minLength: 30, maxLength: 80 }), (values) => {
      const states = values.map((text, i) => ({
        agent: `a${100 + i}`,
        value: fieldsOf(`v: ${text}`),
        stamps: { stamp: { at: i, source: 'mtime' } },
      }));
      const view = new View(states, new Rules());
      for (let round = 0; round < 12; round++)
        for (const path of paths) expect(view.agentValuesAt(path)).toEqual(agentValuesAt(states, path));
      expect(view.agentsAround(['w'])).toEqual([]);
    }),
    { numRuns: 10 },
  );
});

const SCALARS = ['1', '2', 'done', 'null'];
const LISTS = ['[]', '[1]', '[1, 2]', '[3]'];
const MAPS = ['{}', '{m: 1}', '{m: 2, n: 1}', '{m: done}', '{m: {o: 1}}'];
const BOARDS = [
  '[{id: 1, status: 1}]',
  '[{id: 1, status: 2}, {id: 2, status: 1}]',
  '[{id: 1, status: done}]',
  '["1"]',
];

/** A team too large to be asked one by one, whose values at one key change in any order of time. */
const largeTeam = fc
  .record({
    key: fc.constantFrom('v', 'v', 'v', 'idempotency_keys'),
    rule: fc.constantFrom('newest', 'newest', 'newest', 'whole', { owner: 'a13' }),
    texts: fc.subarray([SCALARS, LISTS, MAPS, BOARDS], { minLength: 1 }),
  })
  .chain(({ key, rule, texts }) => {
    const text = fc.constantFrom(...texts.flat());
    const change = fc.record({
      agent: fc.oneof(fc.nat(14), fc.nat(24)),
      text: fc.option(text, { freq: 12 }),
      lag: fc.constantFrom(0, 0, 0, 1, 20),
      more: fc.constantFrom('', '', '', '', '', 'copy', 'guess', 'family', 'knows', 'knows'),
      known: text,
      inPlace: fc.boolean(),
      removes: fc.nat(150).map((n) => n === 77),
    });
    return fc.record({
      key: fc.constant(key),
      rules: fc.constant(new Rules([['v', rule]])),
      changes: fc.array(change, { minLength: 60, maxLength: 90 }),
    });
  });

function stateAfter({ agent, text, lag, more, known, removes, inPlace }, time, key, view) {
  const at = 100 + time - lag;
  const stamp = {
    at,
    source: 'mtime',
    ...(more === 'copy' && { source: 'copied' }),
    ...(more === 'guess' && { source: 'copied', of: 'a10', sentAt: at + 3 }),
    ...(more === 'family' && { family: fingerprint(parsed('[1]')) }),
    ...(more === 'knows' && { replaces: [[fingerprint(parsed(known)), at + 2]] }),
  };
  const note = removes && removalOf(view.rules, view.states, [key], at);
  const last = view.states.find((state) => state.agent === `a${10 + agent}`);
  const [old, next] = [last?.value.get(key), parsed(text)];
  // A replay of history changes lists in place.
  const reused = inPlace && Array.isArray(old) && Array.isArray(next);
  if (reused) spliceList(old, 0, old.length, next);
  return {
    agent: `a${10 + agent}`,
    value: new Map(text === null ? [] : [[key, reused ? old : next]]),
    stamps: { stamp },
    notes: note ? new Map([[formatPath(note.path), note]]) : inPlace ? last?.notes : undefined,
  };
}

const pathsUnder = (key) => ['', '.m', '.m.o', '[id=1].status'].map((rest) => parsePath(key + rest));

test('a part has the values and the conflicts of the whole', () => {
  fc.assert(
    fc.property(largeTeam, ({ key, rules, changes }) => {
      const view = new View([], rules);
      for (const [time, change] of changes.entries()) {
        view.set(stateAfter(change, time, key, view));
        for (const path of time % 10 ? [] : pathsUnder(key)) {
          const seen = ({ whole: { root, conflicts, handoffs } }) =>
            toJson([
              valueAt(root.value, path),
              [...conflicts, ...handoffs]
                .filter(
                  (one) => startsWith(one.path, path) || (one.reason === 'kind' && overlap(one.path, path)),
                )
                .map(({ reason, winner, losers }) => [
                  reason,
                  ...[winner, ...losers].map(({ agent }) => agent),
                ]),
            ]);
          expect(seen(view.part([path]))).toBe(seen(view));
        }
      }
    }),
    { numRuns: Number(process.env.RUNS ?? 100) },
  );
});

test('a shortlist of a large team gives the winner, and the fate of the last one, that all agents do', () => {
  const fates = { overrode: 0, replaced: 0 };
  fc.assert(
    fc.property(largeTeam, ({ key, rules, changes }) => {
      const view = new View([], rules);
      const paths = pathsUnder(key);
      const faults = [];
      for (const [time, change] of changes.entries()) {
        const before = paths.map((path) => view.leads.at(path));
        view.set(stateAfter(change, time, key, view));
        const { root, conflicts, handoffs } = view.whole;
        for (const was of before.filter(Boolean)) {
          const leads = view.leads;
          const now = leads.at(was.path, was.winner);
          if (!now) continue;
          const fault = (text) => faults.push(`${time} ${formatPath(now.path)}: ${text}`);
          if (toJson(leads.valueOf(now)) !== toJson(valueAt(root.value, now.path))) fault('another value');
          const listed = [...conflicts, ...handoffs].filter(
            ({ path, reason, winner }) => isAt(path, now.path) && reason !== 'stale' && !winner.absent,
          );
          if (listed.some(({ winner }) => winner.agent !== now.winner.agent)) fault('another winner');
          const former = was.winner.agent;
          if (former === `a${10 + change.agent}` || now.kin.some(({ agent }) => agent === former)) continue;
          const reasonOf = (isIt) => listed.find(({ losers }) => losers.some(isIt))?.reason;
          const reason =
            reasonOf(({ agent }) => agent === former) ??
            reasonOf(({ value }) => same(value, was.winner.value));
          const [fate] = leads.fateOf(was.winner, now) ?? [];
          if (fate !== (reason && (reason === 'handoff' ? 'replaced' : 'overrode')))
            fault(`${fate}, not ${reason}`);
          if (fate) fates[fate]++;
        }
      }
      expect(faults).toEqual([]);
    }),
    { numRuns: Number(process.env.RUNS ?? 100) },
  );
  expect(Math.min(fates.overrode, fates.replaced)).toBeGreaterThan(20);
});

test('a list whose items are all copies leads with no value, as in the whole', () => {
  const copied = { stamp: { at: 0, source: 'copied' } };
  const inner = new Map([
    ['id=1', copied],
    [`=${fingerprint('later')}`, copied],
  ]);
  const stamp = { at: 1, source: 'mtime' };
  const stamps = { stamp, inner: new Map([['v', { stamp, inner }]]) };
  const view = new View([{ agent: 'a', value: fieldsOf('v: [{id: 1}, later]'), stamps }], new Rules());
  const leads = view.leads;
  expect([leads.valueOf(leads.at(['v'])), view.valueAt(['v'])]).toEqual([undefined, undefined]);
});
