import fc from 'fast-check';
import { expect, test } from 'vitest';
import { HermesError } from '../../src/model/errors.ts';
import { formatPath, parsePath, splitAssignment } from '../../src/model/path.ts';
import { awkwardText } from '../support/values.js';

test.each([
  ['a.b', ['a', 'b']],
  ['a["b.c"]', ['a', 'b.c']],
  ['tasks[id=2].status', ['tasks', { by: 'id', id: '2' }, 'status']],
  ['k[key="a]b"]', ['k', { by: 'key', id: 'a]b' }]],
  ['状态.a b', ['状态', 'a b']],
])('%s', (text, steps) => expect(parsePath(text)).toEqual(steps));

test.each(['', 'a.', '.a', 'a..b', 'a[0]', 'a[', 'a]', 'a[id=1]b', 'a=b'])('%j is refused', (text) => {
  expect(() => parsePath(text)).toThrow('is not a field path');
});

test('an assignment splits at the first = outside brackets', () => {
  expect(splitAssignment('t[id=2].url=http://x/?a=b')).toEqual(['t[id=2].url', 'http://x/?a=b']);
});

test('every path that we print can be typed back', () => {
  const step = fc.oneof(awkwardText, fc.record({ by: fc.constantFrom('id', 'key'), id: awkwardText }));
  fc.assert(
    fc.property(fc.array(step, { minLength: 1, maxLength: 4 }), (path) => {
      expect(parsePath(formatPath(path))).toEqual(path);
    }),
  );
});

test('any text is a path or a clear error', () => {
  const text = fc.string({ unit: fc.constantFrom(...'a.[]"\'\\=* ', 'id=', 'key=') });
  fc.assert(
    fc.property(text, (typed) => {
      let path;
      try {
        path = parsePath(typed);
      } catch (error) {
        expect(error).toBeInstanceOf(HermesError);
        return;
      }
      expect(parsePath(formatPath(path))).toEqual(path);
    }),
    { numRuns: 5000 },
  );
});
