import fc from 'fast-check';
import { expect, test } from 'vitest';
import { book, fullBucket, pause, refill } from '../../src/model/bucket.ts';

const limit = { rate: 10, capacity: 5 };

test('case 20: never more than capacity + rate x time, however the clock moves', () => {
  const step = fc.record({
    gap: fc.constantFrom(0, 0, 0, 30, 250, 3_600_000, -3_600_000),
    tokens: fc.integer({ min: 1, max: 5 }),
  });
  fc.assert(
    fc.property(fc.array(step, { minLength: 1, maxLength: 60 }), (steps) => {
      let [bucket, clock, passed] = [fullBucket(limit, 0), 0, 0];
      const slots = steps.map(({ gap, tokens }) => {
        clock += gap;
        passed += Math.max(0, gap);
        const [next, { wait }] = book(refill(bucket, limit, clock), limit, tokens, Number.POSITIVE_INFINITY);
        bucket = next;
        return { at: passed + Math.max(0, wait), tokens };
      });
      slots.forEach((first, i) => {
        let spent = 0;
        for (const { at, tokens } of slots.slice(i)) {
          spent += tokens;
          expect(spent).toBeLessThanOrEqual(limit.capacity + (limit.rate * (at - first.at)) / 1000 + 1e-6);
        }
      });
    }),
  );
});

test('case 20: a clock that steps back leaves no debt', () => {
  const stepped = refill({ tokens: 0, at: 3_600_000, paused: 0, delayed: 0 }, limit, 0);
  expect(refill(stepped, limit, 100).tokens).toBe(1);
});

test('a refusal costs nothing', () => {
  const empty = { tokens: 0, at: 0, paused: 0, delayed: 0 };
  expect(book(empty, limit, 1, 99)).toEqual([empty, { granted: false, wait: 100, full: false, delayed: 0 }]);
});

test('pauses overlap, and no tokens come during one', () => {
  const paused = pause(pause({ tokens: 0, at: 0, paused: 0, delayed: 0 }, 1000), 400);
  expect(refill(paused, limit, 1200)).toEqual({ tokens: 2, at: 1200, paused: 0, delayed: 1000 });
});
