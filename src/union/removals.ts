// `unset --all`: what a remover could see is hidden, in every agent's state. Any other edit there stands.

import { digest } from '../model/fingerprint.js';
import { groupBy } from '../model/groups.js';
import type { Note, Notes } from '../model/note.js';
import { coveredBy, formatPath } from '../model/path.js';
import { type Basis, cloneStamps, isCopy, ownStamps, type Stamp, type Stamped } from '../model/stamp.js';
import { parentToChange, removeChildren, valueAt } from '../model/tree.js';
import { clone, type Fields, type Item, identity, type Path, type Step } from '../model/value.js';
import { type Field, fieldsIn, rankingStampAt } from './fields.js';
import type { Candidate } from './ranking.js';
import type { Rules } from './rules.js';

/** The last step of a `removed` note's path, so that the agent can have another note on the field itself. */
const EVERYTHING: Item = { by: '', id: '*' };

export function removedPath({ path }: Note): Path {
  return path.slice(0, -1);
}

export function printOf({ path, value }: Field): string {
  return digest(`${formatPath(path)} ${identity(value)}`);
}

export function stampedFields(rules: Rules, state: Stamped, path: Path): (Field & { stamp: Stamp })[] {
  return fieldsIn(rules, valueAt(state.value, path), path).map((field) => ({
    ...field,
    stamp: rankingStampAt(state, field.path) as Stamp,
  }));
}

/** The note by which an agent removes what the `states` have at `path`. It holds none of their values, which may be private. What is `unseen` stays in sight. */
export function removalOf(
  rules: Rules,
  states: readonly Candidate[],
  path: Path,
  at: number,
  basis: Basis = 'proven',
): Note {
  const seen = new Map<string, number>();
  for (const field of states.flatMap((state) => stampedFields(rules, state, path)))
    seen.set(printOf(field), Math.max(field.stamp.at, seen.get(printOf(field)) ?? 0));
  return {
    kind: 'removed',
    path: [...path, EVERYTHING],
    stamps: {
      stamp: { at, source: 'write', replaces: Array.from(seen, ([print, upTo]) => [print, upTo, basis]) },
    },
  };
}

/** What a removal hides of one state. A list item that its agent has edited since stands whole. */
export function hiddenBy(rules: Rules, note: Note, state: Stamped): Path[] {
  const path = removedPath(note);
  const fields = stampedFields(rules, state, path);
  const seen = new Map(
    fields.length ? note.stamps.stamp.replaces?.map(([print, upTo]) => [print, upTo]) : [],
  );
  const edits = fields.filter(
    (field) => !isCopy(field.stamp) && field.stamp.at > (seen.get(printOf(field)) ?? -1),
  );
  if (edits.length === 0) return fields.length ? [path] : [];
  const unitOf = (inner: Path): Path => {
    const item = inner.findIndex((step, i) => i >= path.length - 1 && typeof step === 'object');
    return item < 0 ? inner : inner.slice(0, item + 1);
  };
  const isEdited = coveredBy(edits.map((field) => unitOf(field.path)));
  return fields.flatMap((field) => (isEdited(field.path) ? [] : [unitOf(field.path)]));
}

export function removalsIn(states: readonly Pick<Candidate, 'notes'>[]): Note[] {
  return states
    .filter(({ notes }) => notes)
    .flatMap(({ notes }) => [...(notes as Notes).values()].filter(({ kind }) => kind === 'removed'));
}

export function applyRemovals(states: readonly Candidate[], rules: Rules): readonly Candidate[] {
  const removals = removalsIn(states);
  if (removals.length === 0) return states;
  return states.map((state) => {
    const hidden = removals.flatMap((note) => hiddenBy(rules, note, state));
    if (hidden.length === 0) return state;
    const [value, stamps] = [clone(state.value as Fields), cloneStamps(state.stamps)];
    for (const siblings of groupBy(hidden, (path) => formatPath(path.slice(0, -1))).values()) {
      const [path] = siblings as [Path];
      // What is left keeps its rank among values of another shape.
      const rank = path.length > 1 && rankingStampAt(state, path.slice(0, -1));
      if (rank) ownStamps(stamps, path.slice(0, -1)).touched = rank;
      removeChildren(
        parentToChange(value, path),
        siblings.map((one) => one.at(-1) as Step),
      );
    }
    return { ...state, value, stamps };
  });
}
