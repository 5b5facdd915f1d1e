import { expect, test } from 'vitest';
import { entryFor, finishEntry, finishReturn } from '../../src/history/new-entry.ts';
import { Rules } from '../../src/union/rules.ts';

test('a return repeats no note that stands, though one state came from the cache and one from history', () => {
  const version = (time) => ({ value: new Map(), hash: 'h', time });
  const note = { kind: 'removed', path: ['n'], stamps: { stamp: { at: 1, source: 'write' } } };
  const first = entryFor(undefined, version(1), 'write');
  const { snapshot } = finishEntry(undefined, first, {
    value: new Map(),
    fields: [],
    notes: new Map([['n', note]]),
  });
  const notesOnReturnTo = (back) =>
    finishReturn(snapshot, entryFor(snapshot, version(2), 'checkout'), back, new Rules()).entry.notes;
  const reread = structuredClone(snapshot);
  expect(notesOnReturnTo(reread)).toBeUndefined();
  reread.notes.get('n').stamps.stamp.at = 0;
  expect(notesOnReturnTo(reread)).toHaveLength(1);
});
