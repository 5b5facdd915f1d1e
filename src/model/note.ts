import { fingerprint } from './fingerprint.js';
import { formatPath } from './path.js';
import {
  type Count,
  type Known,
  later,
  newest,
  type Source,
  type Stamp,
  type Stamped,
  type Stamps,
  sameStamps,
} from './stamp.js';
import { hasItem } from './tree.js';
import { type Path, same, type Value } from './value.js';

/**
 * What an agent has to say about a field, other than that it holds a value there.
 *
 * - `replacing`: a value that the file left out. It stands while a value that it replaced is there.
 * - `withdrawn`: the agent removed this, so copies of its earlier values must not stand in.
 * - `dropped`: an acknowledged write that a direct edit took back. It is a conflict. If its stamp is `of` another agent,
 *   it is a change to that agent's entry under `per_agent`.
 * - `stale`: a value that a guess held back from a sum, or from a field that nobody has any more. It is a conflict,
 *   unless it was only saved `again`.
 * - `removed`: the agent removed this for everyone. Its stamp `replaces` each field that it could see.
 */
export const NOTE_KINDS = ['replacing', 'withdrawn', 'dropped', 'stale', 'removed'] as const;

/** Among what a removal `replaces`: every write that had been dropped there. */
export const ALL_LOSSES = '*';

export interface Note {
  readonly kind: (typeof NOTE_KINDS)[number];
  readonly path: Path;
  /** Left out where the agent's word is that there is no value. */
  readonly value?: Value;
  readonly stamps: Stamps;
  /** The other writes that the field has lost, and the other values that are held back there. They end with this note. */
  readonly earlier?: readonly Note[];
}

/** By `formatPath` of each note's path. */
export type Notes = ReadonlyMap<string, Note>;

export function stampOfNote({ value = null, stamps }: Note): Stamp {
  return newest(value, stamps);
}

/** The value that a file has left out, if a note holds it. */
export function notedValue(notes: Notes | undefined, path: Path): Stamped | undefined {
  const note = notes?.get(formatPath(path));
  return note?.kind === 'replacing' ? { value: note.value ?? null, stamps: note.stamps } : undefined;
}

export function sameNote(a: Note, b: Note | undefined): boolean {
  return (
    a.kind === b?.kind &&
    same(a.value, b.value) &&
    sameStamps(a.stamps, b.stamps) &&
    a.earlier?.length === b.earlier?.length &&
    (a.earlier ?? []).every((one, i) => sameNote(one, b.earlier?.[i]))
  );
}

/** The note for a write that was lost. `back` are the items of a list that it had taken out, and that are there again. */
export function droppedNote(path: Path, value: Value | undefined, stamp: Stamp, back: Value[] = []): Note {
  const [{ at, source, counted }, step] = [stamp, path.at(-1)];
  // An item with no id is told of at its list, whose path a user can read.
  if (typeof step === 'object' && step.by === '' && value !== undefined)
    return droppedNote(path.slice(0, -1), [value], stamp);
  const replaces = back.length ? back.map((item): Known => [fingerprint(item), at, 'proven']) : undefined;
  return { kind: 'dropped', path, value, stamps: { stamp: { at, source, counted, replaces } } };
}

/** The note for a value that does not count and is no conflict, but that STATE.md shows until its agent edits the field. */
export function shownNote(
  path: Path,
  value: Value,
  { time, source }: { time: number; source: Source },
  counted?: Count,
): Note {
  return { kind: 'stale', path, value, stamps: { stamp: { at: time, source, again: time, counted } } };
}

/** The note for a value that was sent at that time, and is held back as a copy. It is a conflict. */
export function heldBackNote(path: Path, value: Value, sentAt: number, replaces?: Known[]): Note {
  return {
    kind: 'stale',
    path,
    value,
    stamps: { stamp: { at: sentAt, source: 'copied', sentAt, replaces } },
  };
}

/** A note takes the place of the one at its path. But removals add up, and so does what a field has lost. */
export function addNote(notes: Map<string, Note>, note: Note): void {
  const key = formatPath(note.path);
  const both = [notes.get(key), note];
  const [lost, held] = ['dropped', 'stale'].map((kind) => both.find((one) => one?.kind === kind));
  const old = both[0]?.kind === note.kind ? both[0] : undefined;
  const {
    kind,
    stamps: { stamp },
  } = note;
  if (old && kind === 'removed') {
    const seen = [...(old.stamps.stamp.replaces ?? []), ...(stamp.replaces ?? [])].sort(
      (a, b) => a[1] - b[1],
    );
    const replaces = [...new Map(seen.map((known) => [known[0], known])).values()];
    notes.set(key, { ...note, stamps: { stamp: { ...later(old.stamps.stamp, stamp), replaces } } });
  } else if (old && kind === 'dropped') notes.set(key, withLosses(old, note));
  else if (lost && held)
    notes.set(key, {
      ...lost,
      earlier: [
        ...(lost.earlier ?? []).filter((one) => one.kind === 'dropped'),
        ...withEarlier(held).map((one) => ({ ...one, earlier: undefined })),
      ],
    });
  else notes.set(key, note);
}

function withLosses({ earlier = [], ...old }: Note, note: Note): Note {
  const isList = Array.isArray(old.value) && Array.isArray(note.value);
  const value = isList
    ? [...(old.value as Value[]), ...(note.value as Value[]).filter((item) => !hasItem(old.value, item))]
    : note.value;
  const all = [...earlier, ...(isList ? [] : [old]), ...(note.earlier ?? [])];
  const others = all.filter(
    (one, i) => ![note, ...all.slice(i + 1)].some((later) => same(later.value, one.value)),
  );
  return { ...note, value, earlier: others.length ? others : undefined };
}

/** A note, after the losses that came before it. */
export function withEarlier(note: Note): Note[] {
  return [...(note.earlier ?? []), note];
}

/** Adds the note of a loss, unless that is told already, or the value stands anyway. */
export function addLoss(notes: Map<string, Note>, note: Note): void {
  const old = notes.get(formatPath(note.path));
  const tells = (one: Note): boolean =>
    stampOfNote(one).at >= stampOfNote(note).at &&
    (Array.isArray(note.value)
      ? note.value.every((item) => hasItem(one.value, item))
      : same(one.value, note.value));
  const isTold = old?.kind === 'dropped' && withEarlier(old).some(tells);
  const hasRoom = note.kind === 'dropped' ? old?.kind !== 'replacing' : old?.kind === 'dropped';
  if (!old || (hasRoom && !isTold)) addNote(notes, note);
  else if (old.kind === 'stale') {
    // A value that is only shown is as new as its last save, so that no earlier removal hides it.
    const others = withEarlier(old).filter((one) => !(stampOfNote(one).again && same(one.value, note.value)));
    const main = others.pop() ?? note;
    notes.set(formatPath(note.path), { ...main, earlier: main === note ? undefined : [...others, note] });
  }
}
