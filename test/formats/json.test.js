import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseJson } from '../../src/formats/json.ts';
import { spliceJson } from '../../src/formats/json-splice.ts';
import { fromPlain } from '../../src/model/plain.ts';

const { map } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(1, 2, 'a', 'x", \n', null),
    fc.array(tie('value'), { maxLength: 5 }),
    tie('map'),
  ),
  map: fc.dictionary(fc.constantFrom(...'abcde'), tie('value'), { noNullPrototype: true }),
}));

test('any edit leaves valid JSON that holds the new values', () => {
  fc.assert(
    fc.property(map, map, fc.constantFrom('', '  ', '\t'), (old, next, indent) => {
      const text = JSON.stringify(old, null, indent);
      expect(JSON.parse(spliceJson(text, parseJson('a.json', text), fromPlain(next)))).toEqual(next);
    }),
    { numRuns: Number(process.env.RUNS ?? 3000) },
  );
});

test('many edits in one list', () => {
  const tasks = (status) => ({
    t: Array.from({ length: 90 }, (_, id) => ({ id, status: id % 2 ? status : 'x' })),
  });
  const [old, next] = ['open', 'done'].map((status) => JSON.stringify(tasks(status), null, 4));
  expect(spliceJson(old, parseJson('', old), parseJson('', next))).toBe(next);
});

test.each(
  [
    ['{"a": busy}', '1:7 is not valid JSON'],
    ['{"a": 1,\n"a": 2}', '2:1 has a duplicate key'],
    ['[1]', 'is not a map'],
    ['{"a": 1', 'is not valid JSON'],
    [`{"a":${'['.repeat(50_000)}`, 'depth limit'],
  ].map(([text, message]) => ({ text, message })),
)('a file that $message', ({ text, message }) => expect(() => parseJson('a.json', text)).toThrow(message));
