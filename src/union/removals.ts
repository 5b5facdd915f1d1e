// `unset --all`: what a remover could see is hidden, in every agent's state. Any other edit there stands.

import { setField } from '../model/edit.js';
import { digest } from '../model/fingerprint.js';
import { groupBy } from '../model/groups.js';
import type { Note, Notes } from '../model/note.js';
import { ALL_LOSSES, stampOfNote, withEarlier } from '../model/note.js';
import { coveredBy, formatPath, startsWith } from '../model/path.js';
import {
  type Basis,
  cloneStamps,
  isCopy,
  isStatedCopy,
  listOf,
  ownStamps,
  putStamps,
  type Stamp,
  type Stamped,
  type StampedItem,
  saidAt,
  stampedItems,
} from '../model/stamp.js';
import { parentToChange, removeChildren, valueAt } from '../model/tree.js';
import { clone, type Fields, type Item, identity, type Path, type Step } from '../model/value.js';
import { type Field, fieldsIn, isId, isPlainList, rankingStampAt, stampedValueAt } from './fields.js';
import type { Candidate } from './ranking.js';
import type { Rules } from './rules.js';

/** The last step of a `removed` note's path, so that the agent can have another note on the field itself. */
const EVERYTHING: Item = { by: '', id: '*' };

export function removedPath({ path }: Note): Path {
  return path.slice(0, -1);
}

export function printOf({ path, value }: Pick<Field, 'path' | 'value'>): string {
  return digest(`${formatPath(path)} ${identity(value)}`);
}

export function stampedFields(rules: Rules, state: Stamped, path: Path): (Field & { stamp: Stamp })[] {
  return fieldsIn(rules, valueAt(state.value, path), path).map((field) => ({
    ...field,
    stamp: rankingStampAt(state, field.path) as Stamp,
  }));
}

function printOfItem(path: Path, { name }: StampedItem): string {
  return digest(`${formatPath(path)} ${name}`);
}

/** The plain lists under a path, with their items. */
function listsAt(rules: Rules, state: Stamped, path: Path): [Path, StampedItem[]][] {
  return stampedFields(rules, state, path).flatMap((field): [Path, StampedItem[]][] =>
    isPlainList(field) ? [[field.path, stampedItems(stampedValueAt(state, field.path) as Stamped)]] : [],
  );
}

export interface ThinnedList {
  path: Path;
  left: StampedItem[];
  /** Each with how well the remover knew it. */
  gone: (StampedItem & { basis: Basis })[];
}

/** The plain lists from which a removal takes items. A list that was edited since, or on another branch, keeps the rest. */
export function thinnedBy(rules: Rules, note: Note, state: Stamped): ThinnedList[] {
  const lists = listsAt(rules, state, removedPath(note));
  const seen = new Map(lists.length ? note.stamps.stamp.replaces?.map((known) => [known[0], known]) : []);
  return lists.flatMap(([path, items]) => {
    const list: ThinnedList = { path, left: [], gone: [] };
    for (const item of items) {
      const [, upTo = -1, basis = 'proven'] = seen.get(printOfItem(path, item)) ?? [];
      // A stated copy only gives an item its place, should it come back.
      if (isStatedCopy(item.stamp) || item.stamp.at > upTo) list.left.push(item);
      else list.gone.push({ ...item, basis });
    }
    return list.gone.length ? list : [];
  });
}

/**
 * The note by which an agent removes what the `states` have at `path`, or only at some `places` in it.
 * It holds none of their values, which may be private. What is `unseen` stays in sight.
 */
export function removalOf(
  rules: Rules,
  states: readonly Candidate[],
  path: Path,
  at: number,
  basis: Basis = 'proven',
  places: Path[] = [path],
): Note {
  const seen = new Map<string, number>();
  const note = (print: string, stamp: Stamp): unknown =>
    seen.set(print, Math.max(stamp.at, seen.get(print) ?? 0));
  for (const state of states)
    for (const place of places) {
      for (const field of stampedFields(rules, state, place)) note(printOf(field), field.stamp);
      for (const [list, items] of listsAt(rules, state, place))
        for (const item of items) note(printOfItem(list, item), item.stamp);
      for (const lost of [...(state.notes?.values() ?? [])].flatMap(withEarlier))
        if (lost.kind === 'dropped' && startsWith(lost.path, place))
          note(printOf({ path: lost.path, value: lost.value ?? null }), stampOfNote(lost));
    }
  return {
    kind: 'removed',
    path: [...path, EVERYTHING],
    stamps: {
      stamp: { at, source: 'write', replaces: Array.from(seen, ([print, upTo]) => [print, upTo, basis]) },
    },
  };
}

/**
 * The places of one state that a removal hides, and those where what it took is back, perhaps by mistake: a list item that its
 * agent has edited since stands whole, and so does a value that a file has gained `again`.
 */
export function reachOf(rules: Rules, note: Note, state: Stamped): { hidden: Path[]; woken: Path[] } {
  const path = removedPath(note);
  const fields = stampedFields(rules, state, path);
  const seen = new Map(
    fields.length ? note.stamps.stamp.replaces?.map(([print, upTo]) => [print, upTo]) : [],
  );
  // An equal list may be made of other appends.
  const hasOtherAppend = (field: Field): boolean =>
    isPlainList(field) &&
    stampedItems(stampedValueAt(state, field.path) as Stamped).some(
      (item) =>
        item.stamp.append?.startsWith('#') === false &&
        !isCopy(item.stamp) &&
        !seen.has(printOfItem(field.path, item)),
    );
  const edits = fields.filter((field) =>
    isCopy(field.stamp)
      ? !isStatedCopy(field.stamp) && field.stamp.at > note.stamps.stamp.at
      : field.stamp.at > (seen.get(printOf(field)) ?? -1) || hasOtherAppend(field),
  );
  if (edits.length === 0) return { hidden: fields.length ? [path] : [], woken: [] };
  const unitOf = (inner: Path): Path => {
    const item = inner.findIndex((step, i) => i >= path.length - 1 && typeof step === 'object');
    return item < 0 ? inner : inner.slice(0, item + 1);
  };
  const isEdited = coveredBy(edits.map((field) => unitOf(field.path)));
  const fresh = new Set(edits);
  const woken = fields.filter(
    (field) =>
      (fresh.has(field) ? field.stamp.again === field.stamp.at : isEdited(field.path)) &&
      !isId(field.path) &&
      seen.has(printOf(field)),
  );
  return {
    hidden: fields.flatMap((field) => (isEdited(field.path) ? [] : [unitOf(field.path)])),
    woken: woken.map((field) => unitOf(field.path)),
  };
}

export function hiddenBy(rules: Rules, note: Note, state: Stamped): Path[] {
  return reachOf(rules, note, state).hidden;
}

/** Whether a removal settles a value that was held back or lost before it. A write that was lost on another branch was not there to see. */
export function endsNote(removal: Note, note: Note): boolean {
  const [{ at, replaces = [] }, { kind, path, value = null }] = [removal.stamps.stamp, note];
  const stamp = stampOfNote(note);
  if (!startsWith(path, removedPath(removal)) || at <= saidAt(stamp)) return false;
  if (kind !== 'dropped' && !stamp.again) return true;
  const prints = [printOf({ path, value }), ALL_LOSSES];
  return replaces.some(
    ([print, upTo, basis]) => basis === 'proven' && prints.includes(print) && upTo >= stamp.at,
  );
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
    const thinned = removals.flatMap((note) => thinnedBy(rules, note, state));
    if (hidden.length + thinned.length === 0) return state;
    const [value, stamps] = [clone(state.value as Fields), cloneStamps(state.stamps)];
    for (const { path, left } of thinned) {
      const list = listOf(left, rankingStampAt(state, path) as Stamp);
      setField(value, path, list.value);
      putStamps(stamps, path, list.stamps);
    }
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
