import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { formatPath, startsWith } from '../../src/model/path.ts';
import { toJson } from '../../src/model/plain.ts';
import { hasItem, valueAt } from '../../src/model/tree.ts';
import { eachField, isScalar, itemOf, same } from '../../src/model/value.ts';
import { RULE_NAMES } from '../../src/union/rule-table.ts';
import { Rules } from '../../src/union/rules.ts';
import { View } from '../../src/union/view.ts';
import { fields, fieldsOf } from '../support/values.js';

const union = (states, rules) => new View(states, rules).whole;
const candidate = (agent, value, at) => ({ agent, value, stamps: { stamp: { at, source: 'mtime' } } });

/** Agents a, b, c, each newer than the one before. */
function merge(texts, rules = {}) {
  const { root, conflicts } = union(
    texts.map((text, i) => candidate('abc'[i], fieldsOf(text), i + 1)),
    new Rules(Object.entries(rules)),
  );
  const told = conflicts.map(
    ({ path, winner, losers }) =>
      `${formatPath(path)}: ${winner.agent} over ${losers.map(({ agent }) => agent)}`,
  );
  return [toJson(root.value), ...told];
}

test.each([
  ['maps merge by key', ['m: {x: 1}', 'm: {y: 2}'], ['{"m":{"x":1,"y":2}}']],
  ['the newest wins', ['x: 1', 'x: 2', 'x: 3'], ['{"x":3}', 'x: c over b,a']],
  ['equal values agree', ['x: abc', 'x: "abc"'], ['{"x":"abc"}']],
  ['digits count', ['x: 22.1', 'x: 22.10'], ['{"x":22.10}', 'x: b over a']],
  ['case 5: null leaves a map', ['env: {x: 1}', 'env:\n  # x: 2'], ['{"env":{"x":1}}']],
  ['null leaves a list', ['l: [1]', 'l:'], ['{"l":[1]}']],
  ['null clears a scalar', ['x: 1', 'x: null'], ['{"x":null}', 'x: b over a']],
  ['case 6: two items', ['t: [{id: 1}]', 't: [{id: 2}]'], ['{"t":[{"id":1},{"id":2}]}']],
  [
    'case 6: one item',
    ['t: [{id: 1, s: a}]', 't: [{id: "1", s: b}]'],
    ['{"t":[{"id":1,"s":"b"}]}', 't[id=1].s: b over a'],
  ],
  ['items by key', ['t: [{key: k, x: 1}]', 't: [{key: k, y: 1}]'], ['{"t":[{"key":"k","x":1,"y":1}]}']],
  ['an empty list adds nothing', ['t: [{id: 1}]', 't: []'], ['{"t":[{"id":1}]}']],
  ['another list is one value', ['l: [1, 2]', 'l: []'], ['{"l":[]}', 'l: b over a']],
  [
    'an id that is listed twice stays twice, as a conflict',
    ['t: [{id: 2}]', 't: [{id: 1}, {id: 1}]'],
    ['{"t":[{"id":2},{"id":1},{"id":1}]}', 't[id=1]: b over b'],
  ],
  ['the newest picks the kind', ['x: {p: 1}', 'x: s', 'x: {q: 2}'], ['{"x":{"p":1,"q":2}}', 'x: c over b']],
  ['a scalar may win', ['x: {p: 1}', 'x: s'], ['{"x":"s"}', 'x: b over a']],
  [
    'timestamps never conflict',
    ['updated: 1\nmeta: {_mtime: 1}', 'updated: 2\nmeta: {_mtime: 2}'],
    ['{"updated":2,"meta":{"_mtime":2}}'],
  ],
  [
    'lessons unite at any depth',
    ['m: {lessons_learned: [x, y]}', 'm: {lessons_learned: [y, z]}'],
    ['{"m":{"lessons_learned":["x","y","z"]}}'],
  ],
  [
    'a key that is done stays done',
    ['idempotency_keys: [{key: k, status: done}]', 'idempotency_keys: [{key: k, status: failed}]'],
    ['{"idempotency_keys":[{"key":"k","status":"done"}]}'],
  ],
  [
    'even as a bare item',
    ['idempotency_keys: [k]', 'idempotency_keys: [{key: k, status: failed}]'],
    ['{"idempotency_keys":["k",{"key":"k","status":"done"}]}'],
  ],
])('%s', (_, texts, expected) => expect(merge(texts)).toEqual(expected));

test.each([
  [{ 'p.*': 'sum' }, ['p: {n: 0.1}', 'p: {n: 0.2}'], ['{"p":{"n":0.3}}']],
  [{ p: 'sum' }, ['p: {n: 12345678901234567890}', 'p: {n: 1}'], ['{"p":{"n":12345678901234567891}}']],
  [{ n: 'sum' }, ['n: 2', 'n: 2', 'n: many'], ['{"n":4}', 'n: b over c']],
  [{ 't.**': 'sum' }, ['t: [{id: 1, n: 1}]', 't: [{id: 1, n: 2}]'], ['{"t":[{"id":1,"n":3}]}']],
  [{ n: 'max' }, ['n: 10', 'n: 9'], ['{"n":10}']],
  [{ n: 'min' }, ['n: -1', 'n: 9'], ['{"n":-1}']],
  [{ t: 'max' }, ['t: 2026-01-01T03:00Z', 't: 2026-01-01T10:00+08:00'], ['{"t":"2026-01-01T03:00Z"}']],
  [{ '**.tags': 'union' }, ['tags: [x]', 'tags: y'], ['{"tags":["x","y"]}']],
  [{ run: 'per_agent' }, ['run: {s: 1}', 'run: 2'], ['{"run":{"a":{"s":1},"b":2}}']],
  [{ r: 'whole' }, ['r: {sha: x, ok: true}', 'r: {sha: y}'], ['{"r":{"sha":"y"}}', 'r: b over a']],
  [{ r: 'whole' }, ['r: {sha: x}', 'r: 1', 'r: null'], ['{"r":null}', 'r: c over b,a']],
  [{ r: 'whole' }, ['r: 1', 'r: {sha: x}', 'r: null'], ['{"r":{"sha":"x"}}', 'r: b over a']],
  [{ v: { owner: 'a' } }, ['v: 1', 'v: 2'], ['{"v":1}', 'v: a over b']],
  [{ v: { owner: 'c' } }, ['v: 1', 'v: 2'], ['{"v":2}', 'v: b over a']],
  [
    { 'p.x': 'newest', 'p.*': 'sum' },
    ['p: {x: 1, y: 1}', 'p: {x: 2, y: 2}'],
    ['{"p":{"x":2,"y":3}}', 'p.x: b over a'],
  ],
  [
    { lessons_learned: 'newest' },
    ['lessons_learned: [x]', 'lessons_learned: [y]'],
    ['{"lessons_learned":["y"]}', 'lessons_learned: b over a'],
  ],
])('the rule %j', (rules, texts, expected) => expect(merge(texts, rules)).toEqual(expected));

test('a tie goes to the last name by code point', () => {
  const tied = ['\uFF5E', '\u{1F600}', 'z'].map((agent) => candidate(agent, new Map([['x', agent]]), 5));
  expect(union(tied, new Rules()).conflicts).toMatchObject([{ tie: true, winner: { agent: '\u{1F600}' } }]);
});

describe('the merge laws', () => {
  const team = fc
    .array(fc.tuple(fields, fc.integer({ min: 1, max: 3 })), { minLength: 1, maxLength: 4 })
    .map((all) => all.map(([value, at], i) => candidate(`agent${i}`, value, at)));
  const rules = fc
    .dictionary(fc.constantFrom('a', 'b.*', '**.c'), fc.constantFrom(...RULE_NAMES, { owner: 'agent1' }))
    .map((chosen) => new Rules(Object.entries(chosen)));
  const outcome = ({ root, conflicts }) => toJson([root.value, conflicts]);

  test('order never matters', () => {
    const shuffled = team.chain((all) =>
      fc.tuple(fc.constant(all), fc.shuffledSubarray(all, { minLength: all.length })),
    );
    fc.assert(
      fc.property(shuffled, rules, ([one, other], chosen) => {
        expect(outcome(union(other, chosen))).toBe(outcome(union(one, chosen)));
      }),
    );
  });

  test('one file merges to itself', () => {
    fc.assert(
      fc.property(fields, (value) => {
        expect(outcome(union([candidate('a', value, 1)], new Rules()))).toBe(toJson([value, []]));
      }),
    );
  });

  test('merging the result in again changes nothing', () => {
    fc.assert(
      fc.property(team, (all) => {
        const { value } = union(all, new Rules()).root;
        expect(toJson(union([...all, candidate('z', value, 9)], new Rules()).root.value)).toBe(toJson(value));
      }),
    );
  });

  test('every value is in the result or in a conflict, unless it says nothing', () => {
    fc.assert(
      fc.property(team, (all) => {
        const { root, conflicts } = union(all, new Rules());
        const missing = [];
        for (const { agent, value: own } of all) {
          eachField(own, [], (path, value) => {
            const merged = valueAt(root.value, path);
            const lost = conflicts.some(
              (one) => startsWith(path, one.path) && one.losers.some((side) => side.agent === agent),
            );
            const empty = value === null || value.size === 0 || value.length === 0;
            const absorbed = empty && merged !== undefined && !isScalar(merged);
            const listed =
              Array.isArray(value) && value.every((item) => hasItem(merged, item) || itemOf(item));
            if (!same(merged, value) && !lost && !absorbed && !listed)
              missing.push(`${agent} ${formatPath(path)}`);
          });
        }
        expect(missing).toEqual([]);
      }),
    );
  });
});
