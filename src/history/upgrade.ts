// Formats 1 and 2 stored an agent's file, and noted where its contribution was something else.

import { subtract } from '../model/decimal.js';
import { setField } from '../model/edit.js';
import type { Note, Notes } from '../model/note.js';
import { ALL_LOSSES, addNote, droppedNote, stampOfNote } from '../model/note.js';
import { cloneStamps, hasStamp, putStamps, type Stamp, type Stamps, stampTreeAt } from '../model/stamp.js';
import { reachedPath } from '../model/tree.js';
import { clone, eachField, type Fields, isDigits } from '../model/value.js';

/** The kind of note that held an agent's value where a saved state lacked it. */
export const KEPT = 'kept' as Note['kind'];

/** Under `sum`, `less` was the part of a saved total that is other agents'. */
export type FormerStamp = Stamp & { less?: string };

interface State {
  value: Fields;
  stamps: Stamps;
  notes?: Notes;
}

/** In those formats, a removal ended every earlier loss under it, and a lost write could have the stamp of a copy, or be a saved total. */
export function upgradedNote(note: Note): Note {
  const { stamp } = note.stamps;
  if (note.kind === 'removed')
    return {
      ...note,
      stamps: {
        stamp: { ...stamp, replaces: [...(stamp.replaces ?? []), [ALL_LOSSES, stamp.at, 'proven']] },
      },
    };
  const { less, ...own }: FormerStamp = stamp;
  if (note.kind === 'dropped' && less !== undefined && isDigits(note.value))
    return droppedNote(note.path, subtract(note.value, { digits: less }), own);
  const { at, source, of } = stampOfNote(note);
  return note.kind === 'dropped' && of !== undefined
    ? droppedNote(note.path, note.value, { at, source })
    : note;
}

export function differsNow(stamps: Stamps[], notes: Notes | undefined): boolean {
  const all = [...(notes?.values() ?? [])];
  const isTotal = (stamp: FormerStamp): boolean => stamp.less !== undefined;
  return all.some(({ kind }) => kind === KEPT) || stamps.some((one) => hasStamp(one, isTotal));
}

/** The contribution that such a state stands for, beside its file. */
export function upgraded<T extends State>(former: T): T {
  if (!differsNow([former.stamps], former.notes)) return former;
  const [value, stamps, notes] = [clone(former.value), cloneStamps(former.stamps), new Map(former.notes)];
  for (const [key, note] of notes) {
    if (note.kind !== KEPT) continue;
    notes.delete(key);
    if (reachedPath(value, note.path).length < note.path.length) continue;
    setField(value, note.path, clone(note.value ?? null));
    putStamps(stamps, note.path, note.stamps);
  }
  eachField(value, [], (path, total) => {
    const { less, sentAt, ...stamp }: FormerStamp = stampTreeAt(stamps, path).stamp;
    if (less === undefined || !isDigits(total)) return;
    setField(value, path, subtract(total, { digits: less }));
    putStamps(stamps, path, { stamp });
    if (sentAt)
      addNote(notes, {
        kind: 'stale',
        path,
        value: total,
        stamps: { stamp: { ...stamp, sentAt } },
      });
  });
  return {
    ...former,
    value,
    stamps,
    notes: notes.size ? notes : undefined,
    file: clone(former.value),
    former,
  };
}
