import { newest, type Stamp, type Stamps, sameStamps } from './stamp.js';
import { type Path, same, type Value } from './value.js';

/**
 * What an agent has to say about a field that its file does not show.
 *
 * - `kept`: a value that a saved state did not know of, and so did not take back.
 * - `replacing`: a value that the file left out. It stands while a value that it replaced is there.
 * - `withdrawn`: the agent removed this, so copies of its earlier values must not stand in.
 * - `dropped`: an acknowledged write that a direct edit took back. It is a conflict.
 * - `stale`: a value that was held back where nobody has the field any more. It is a conflict.
 * - `removed`: the agent removed this for everyone. Its stamp `replaces` each field that it could see.
 */
export const NOTE_KINDS = ['kept', 'replacing', 'withdrawn', 'dropped', 'stale', 'removed'] as const;

export interface Note {
  readonly kind: (typeof NOTE_KINDS)[number];
  readonly path: Path;
  /** Left out where the agent's word is that there is no value. */
  readonly value?: Value;
  readonly stamps: Stamps;
}

/** By `formatPath` of each note's path. */
export type Notes = ReadonlyMap<string, Note>;

export function stampOfNote({ value = null, stamps }: Note): Stamp {
  return newest(value, stamps);
}

export function sameNote(a: Note, b: Note | undefined): boolean {
  return a.kind === b?.kind && same(a.value, b.value) && sameStamps(a.stamps, b.stamps);
}

export function holdsValue({ kind }: Note): boolean {
  return kind === 'kept' || kind === 'replacing';
}
