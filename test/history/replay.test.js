import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeEntry, encodeEntry } from '../../src/history/codec.ts';
import { History } from '../../src/history/history.ts';
import { replay } from '../../src/history/snapshot.ts';
import { applyChanges, diff } from '../../src/model/diff.ts';
import { HermesError } from '../../src/model/errors.ts';
import { toJson } from '../../src/model/plain.ts';
import { newest, stampTreeAt } from '../../src/model/stamp.ts';
import { clone, eachField, identity } from '../../src/model/value.ts';
import { Recorder } from '../../src/record/recorder.ts';
import { Rules } from '../../src/union/rules.ts';
import { awkwardFields, fields, fieldsOf } from '../support/values.js';

/** Records versions a second apart, and gives the lines and the last snapshot. */
function record(versions) {
  const agent = { name: 'a', history: new History('/nowhere', 'h') };
  const recorder = new Recorder({ rules: new Rules() }, [], { complete: false });
  const recorded = versions.map((value, i) =>
    recorder.recordNow(agent, { value, hash: `h${i}`, time: (i + 1) * 1e6, source: 'mtime' }),
  );
  return { lines: recorded.map(({ entry }) => encodeEntry(entry)), head: recorded.at(-1).snapshot };
}

function times({ value, stamps }) {
  const found = [];
  eachField(value, [], (path, part) => found.push([path, newest(part, stampTreeAt(stamps, path))]));
  return found;
}

test('a diff leads from any value to any other', () => {
  fc.assert(
    fc.property(fields, fields, (old, next) => {
      const value = clone(old);
      applyChanges(value, diff(old, next));
      expect(identity(value)).toBe(identity(next));
      expect([...value.keys()]).toEqual([...next.keys()]);
    }),
  );
});

test('replaying the stored lines gives the very values, order and times', () => {
  fc.assert(
    fc.property(
      fc.array(fc.oneof(fields, fields, awkwardFields), { minLength: 1, maxLength: 6 }),
      (versions) => {
        const { lines, head } = record(versions);
        const replayed = replay(lines.map((line) => decodeEntry('h', 1, line)));
        expect(toJson(replayed.value)).toBe(toJson(versions.at(-1)));
        expect(times(replayed)).toEqual(times(head));
      },
    ),
    { numRuns: Number(process.env.RUNS ?? 2000) },
  );
});

test('reordering the keys inside a list is no change, but is kept', () => {
  const { lines, head } = record([fieldsOf('l: [{a: 1, b: 2}]'), fieldsOf('l: [{b: 2, a: 1}]')]);
  expect(times(head)).toEqual([[['l'], { at: 1e6, source: 'mtime' }]]);
  expect(toJson(replay(lines.map((line) => decodeEntry('h', 1, line))).value)).toBe('{"l":[{"b":2,"a":1}]}');
});

test('a damaged line is read or refused by place, never a crash', () => {
  const junk = fc.constantFrom('', '"', '[]', '{}', 'null', '0', '-1', ',', '"x"', '1e999');
  fc.assert(
    fc.property(fields, fields, fc.nat(), fc.nat(12), junk, (old, next, place, cut, insert) => {
      const [first, line] = record([old, next]).lines;
      const at = place % line.length;
      try {
        const entry = decodeEntry('h.jsonl', 7, line.slice(0, at) + insert + line.slice(at + cut));
        expect(replay([decodeEntry('h', 1, first), entry]).value).toBeInstanceOf(Map);
      } catch (error) {
        expect(error).toBeInstanceOf(HermesError);
        expect(error.message).toMatch(/^h\.jsonl(:7:1 is damaged| is in history format)/);
      }
    }),
    { numRuns: Number(process.env.RUNS ?? 3000) },
  );
});
