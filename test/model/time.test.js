import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isoTime, parseTime } from '../../src/model/time.ts';
import { Calendar } from '../../src/model/weeks.ts';

const micros = (iso) => Date.parse(iso) * 1000;

test.each([
  ['2026-09-10T10:00+08:00', 'UTC', '2026-09-10T02:00:00.000Z'],
  ['2026-09-10 10:00:01.5', 'Asia/Shanghai', '2026-09-10T02:00:01.500Z'],
  ['2026-09-10T10:00:00-0330', 'UTC', '2026-09-10T13:30:00.000Z'],
  ['2026-09-10 10:00 UTC', 'Asia/Shanghai', '2026-09-10T10:00:00.000Z'],
  ['2026-09-10T10:00', 345, '2026-09-10T04:15:00.000Z'],
  ['2026-03-08T02:30', 'America/New_York', '2026-03-08T07:30:00.000Z'],
  ['2026-11-01T01:30', 'America/New_York', '2026-11-01T05:30:00.000Z'],
  ['1789034400', 'UTC', '2026-09-10T10:00:00.000Z'],
  ['1789034400500', 'UTC', '2026-09-10T10:00:00.500Z'],
])('%s in %s', (text, zone, iso) => expect(isoTime(parseTime(text, zone).at)).toBe(iso));

test.each(['2026-02-30T10:00Z', '2026-13-01', '10/09/2026', 'yesterday', '42', '2026-09-10T25:00Z'])(
  '%s is no time',
  (text) => {
    expect(parseTime(text, 'UTC')).toBeUndefined();
  },
);

test('any near miss of a time is a time or nothing', () => {
  const moment = fc.date({ min: new Date(0), max: new Date('2100-01-01'), noInvalidDate: true });
  fc.assert(
    fc.property(
      moment,
      fc.nat(24),
      fc.nat(3),
      fc.string({ unit: fc.constantFrom(...'09:-+TZ .'), maxLength: 3 }),
      (date, at, cut, junk) => {
        const iso = date.toISOString();
        expect(parseTime(iso, 'Asia/Tokyo').at).toBe(date.getTime() * 1000);
        expect(parseTime(iso.slice(0, at) + junk + iso.slice(at + cut), 'Asia/Tokyo')?.at ?? 0).not.toBeNaN();
      },
    ),
    { numRuns: 3000 },
  );
});

test.each([
  ['2025-12-29T00:00:00Z', 'UTC', '2026-W01'],
  ['2025-12-28T23:59:59Z', 'UTC', '2025-W52'],
  ['2025-12-28T16:00:00Z', 'Asia/Shanghai', '2026-W01'],
  ['2027-01-01T12:00:00Z', 'UTC', '2026-W53'],
  ['2027-01-04T07:59:00Z', 'America/Los_Angeles', '2026-W53'],
])('case 13: %s in %s is in %s', (iso, zone, week) =>
  expect(new Calendar(zone).weekOf(micros(iso)).name).toBe(week),
);

test('a week holds its moments, and two moments are together only within one', () => {
  const zone = fc.constantFrom(
    'UTC',
    'Pacific/Kiritimati',
    'Pacific/Pago_Pago',
    'Asia/Kathmandu',
    'America/Santiago',
  );
  const moment = fc.integer({ min: 1.6e9, max: 1.9e9 }).map((seconds) => seconds * 1e6);
  fc.assert(
    fc.property(zone, moment, fc.nat(86_400), (name, at, gap) => {
      const calendar = new Calendar(name);
      const week = calendar.weekOf(at);
      expect([week.start <= at, at < week.end, calendar.named(week.name) === week]).toEqual([
        true,
        true,
        true,
      ]);
      if (calendar.together(at, at + gap * 1e6)) expect(at + gap * 1e6).toBeLessThan(week.end);
    }),
  );
});
