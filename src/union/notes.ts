// What agents' notes change before the union, and the conflicts that they are after it.

import { setField } from '../model/edit.js';
import { groupBy, remembered } from '../model/groups.js';
import { droppedNote, type Note, shownNote, stampOfNote, withEarlier } from '../model/note.js';
import { itemPath } from '../model/path.js';
import {
  cloneStamps,
  isCopy,
  isStatedCopy,
  ownStamps,
  putStamps,
  rankingStamp,
  type Stamp,
  type Stamped,
  stampedItems,
} from '../model/stamp.js';
import { canHold, childOf, hasItem, reachedPath, valueAt } from '../model/tree.js';
import {
  clone,
  type Fields,
  type Item,
  isScalar,
  type Path,
  type Step,
  same,
  type Value,
} from '../model/value.js';
import { winnerOf } from './decide.js';
import { isId, stampedValueAt } from './fields.js';
import type { Conflict, Merged, Party } from './merged.js';
import { shownPath } from './per-agent.js';
import {
  type AgentValue,
  agentValueOf,
  type Candidate,
  candidateBelow,
  hasOwnContent,
  Knowledge,
} from './ranking.js';
import { applyRemovals, endsNote, removalsIn, stampedFields } from './removals.js';
import type { Rules } from './rules.js';

/** What each agent holds at a path, or in the way of it. Copies from a stated base are left out. */
export function agentValuesAt(states: readonly Candidate[], path: Path): AgentValue[] {
  const values: AgentValue[] = [];
  for (const state of states) {
    let held: Candidate | undefined = state;
    for (let i = 0; held && i < path.length && canHold(held.value, path[i] as Step); i++)
      held = candidateBelow(held, path[i] as Step);
    if (held && hasOwnContent(held.value, held.stamps)) values.push(agentValueOf(held));
  }
  return values;
}

/** Whether one of `others` is a value, and no mere copy, that `own` knowingly replaced. */
export function isReplacing(own: Stamped, others: AgentValue[]): boolean {
  const knowledge = new Knowledge([own]);
  return others.some((other) => !isCopy(other.stamp) && knowledge.touches(other));
}

/** Where the list item around a field has its id, if it has one. */
export function idPathAround(path: Path): Path | undefined {
  const item = itemPath(path);
  const step = item.at(-1) as Item | undefined;
  return step?.by && !isId(path) ? [...item, step.by] : undefined;
}

/** Whether the value in a note counts as its agent's: while what it replaced is there, or the item that a command added it to. */
function stands({ path, value = null, stamps }: Note, others: readonly Candidate[]): boolean {
  if (isReplacing({ value, stamps }, agentValuesAt(others, path))) return true;
  const id = rankingStamp({ value, stamps }).source === 'write' && idPathAround(path);
  return !!id && others.some((other) => isOriginal(stampedValueAt(other, id)));
}

function isOriginal(held: Stamped | undefined): boolean {
  return held !== undefined && !isCopy(held.stamps.stamp);
}

/** Whether a path can be set with no other value giving way. */
function hasRoom(root: Value, path: Path): boolean {
  return reachedPath(root, path).length === path.length;
}

/** The states as the union must see them. */
export function applyNotes(states: readonly Candidate[], rules: Rules): readonly Candidate[] {
  return applyRemovals(withNotedValues(states, rules), rules);
}

function putNotedValue({ value: fields, stamps }: Candidate, note: Note): void {
  const { path, value = null } = note;
  const made = path.findIndex((_, i) => valueAt(fields, path.slice(0, i + 1)) === undefined);
  if (made >= 0)
    putStamps(stamps, path.slice(0, made + 1), { stamp: { ...stampOfNote(note), replaces: undefined } });
  setField(fields as Fields, path, clone(value));
  putStamps(stamps, path, note.stamps);
  // An item that is made only holds the value. Its place in the list is for those who have the item to say.
  for (const [i, step] of path.entries())
    if (made >= 0 && i >= made && typeof step === 'object' && step.by && i < path.length - 1)
      putStamps(stamps, [...path.slice(0, i + 1), step.by], {
        stamp: { at: stampOfNote(note).at, source: 'copied' },
      });
  // The lists on the way may hold nothing else but copies.
  for (let length = 1; length < path.length; length++) {
    const parent = ownStamps(stamps, path.slice(0, length));
    if (isStatedCopy(parent.touched ?? parent.stamp)) parent.touched = stampOfNote(note);
  }
}

/** The states that a note changes are copied first. */
export function withNotedValues(states: readonly Candidate[], rules: Rules): readonly Candidate[] {
  const changed = new Map<Candidate, Candidate>();
  const draftOf = (state: Candidate): Candidate =>
    remembered(changed, state, () => ({
      ...state,
      value: clone(state.value),
      stamps: cloneStamps(state.stamps),
    }));
  const current = (state: Candidate): Candidate => changed.get(state) ?? state;
  const waiting = new Map<Note, Candidate>();
  for (const state of states) {
    for (const note of state.notes?.values() ?? []) {
      if (note.kind === 'replacing' && hasRoom(state.value, note.path)) waiting.set(note, state);
      for (const other of note.kind === 'withdrawn' ? states : [])
        for (const { path, stamp } of other === state ? [] : stampedFields(rules, other, note.path))
          if (stamp.of === state.agent)
            putStamps(draftOf(other).stamps, path, { stamp: { ...stamp, of: undefined } });
    }
  }
  // What one note replaced may stand only by another.
  for (let before = 0; waiting.size !== before; ) {
    before = waiting.size;
    for (const [note, state] of waiting) {
      const others = states.flatMap((other) => (other === state ? [] : current(other)));
      if (!stands(note, others)) continue;
      putNotedValue(draftOf(state), note);
      waiting.delete(note);
    }
  }
  return changed.size ? states.map(current) : states;
}

/** Of a list, a note has the items that were lost, and `replaces` those that came back. Whether any of the latter is still there. */
export function hasItemsBack({ stamps: { stamp } }: Note, merged: Value | undefined): boolean {
  return stamp.replaces?.some(([id]) => childOf(merged, { by: '', id }) !== undefined) ?? false;
}

/** Whether the merged state has what a note misses. */
export function isRestored(note: Note, merged: Value | undefined): boolean {
  const { value } = note;
  if (note.stamps.stamp.counted) return false;
  if (!Array.isArray(value) || !Array.isArray(merged)) return same(value, merged);
  return !hasItemsBack(note, merged) && value.every((item) => hasItem(merged, item));
}

/** Whether someone has made a dropped write again, and that has since been replaced with proof. */
function isOvertaken({ value, stamps: { stamp } }: Note, others: AgentValue[]): boolean {
  const isPlain = value !== undefined && isScalar(value) && !stamp.counted;
  return isPlain && new Knowledge(others).firmness({ value, stamp }) === 'proven';
}

/** Whether a value that was taken for a copy needs no decision any more: its field has changed since, or its list was ruled on. */
export function isPassed({ kind, value, stamps: { stamp } }: Note, values: AgentValue[]): boolean {
  const { sentAt } = stamp;
  if (kind !== 'stale' || !isCopy(stamp) || sentAt === undefined) return false;
  return values.some(
    (one) =>
      one.stamp.at > sentAt && !isCopy(one.stamp) && (!Array.isArray(value) || one.stamp.taken === 'read'),
  );
}

/**
 * A value that a file has left out goes with the one that it had replaced. This gives the note for what is lost by that: all of
 * a command, where nothing has taken its place, or what a newer writer did not know. What that writer is only presumed to have
 * known stays in sight. `values` are those that stand there.
 */
export function lapsed(note: Note, values: AgentValue[], merged: Value | undefined): Note | undefined {
  const { path, value = null, stamps } = note;
  const stamp = stampOfNote(note);
  if (note.kind !== 'replacing' || values.some((one) => one.stamp.at === stamp.at && !isCopy(one.stamp)))
    return undefined;
  const newer = values.filter((one) => one.stamp.at > stamp.at && !isCopy(one.stamp));
  const isCommand = stamp.source === 'write' && itemPath(path).length === 0;
  if ((!isCommand && newer.length === 0) || (same(value, merged) && !stamp.counted)) return undefined;
  const knowledge = new Knowledge(newer);
  const lost: Pick<AgentValue, 'value' | 'stamp'>[] = Array.isArray(value)
    ? stampedItems({ value, stamps }).filter((item) => !isCopy(item.stamp) && !hasItem(merged, item.value))
    : [{ value, stamp }];
  const ofWhole = knowledge.firmness({ value, stamp });
  const byFirmness = groupBy(lost, (one) => {
    const known = [knowledge.firmness(one), ofWhole];
    return known.includes('proven') ? 'proven' : known.includes('presumed') ? 'presumed' : 'unseen';
  });
  const [unseen, presumed] = [byFirmness.get('unseen'), byFirmness.get('presumed')];
  const part = Array.isArray(value) ? (unseen ?? presumed ?? []).map((item) => item.value) : value;
  if (unseen) return droppedNote(path, part, stamp);
  return presumed && shownNote(path, part, { time: stamp.at, source: stamp.source });
}

/** A conflict for each write that was taken back, and each value that was held back from an empty place. */
export function conflictsInNotes(states: readonly Candidate[], root: Merged, rules: Rules): Conflict[] {
  const removals = removalsIn(states);
  return states
    .filter(({ notes }) => notes)
    .flatMap(({ agent, notes }) =>
      [...(notes?.values() ?? [])].flatMap(withEarlier).flatMap((stored): Conflict | [] => {
        const { path } = stored;
        // A note on another agent's entry has the path that it is shown at already.
        const shown = stored.stamps.stamp.of === undefined ? shownPath(rules, agent, path) : path;
        const merged = valueAt(root.value, shown);
        const note =
          (stored.kind === 'replacing' && lapsed(stored, agentValuesAt(states, path), merged)) || stored;
        const { kind, value } = note;
        if (kind !== 'dropped' && kind !== 'stale') return [];
        const { rule } = rules.governing(path);
        // A share that was lost, or a number that was taken for a saved total, may equal the sum by chance.
        if (isRestored(note, merged) && (rule !== 'sum' || value === undefined)) return [];
        const stamp = stampOfNote(note);
        if (removals.some((one) => endsNote(one, note))) return [];
        const party = (name: string, held: Value | undefined, since: Stamp): Party =>
          held === undefined
            ? { agent: name, value: null, stamp: since, absent: true }
            : { agent: name, value: held, stamp: since };
        if (kind === 'dropped' && stamp.of !== undefined)
          return {
            path,
            reason: 'owner',
            tie: false,
            winner: party(stamp.of, merged, stamp),
            losers: [party(agent, value, stamp)],
          };
        const holders = shown.length > path.length ? states.filter((state) => state.agent === agent) : states;
        const values = merged === undefined ? [] : agentValuesAt(holders, path);
        if (
          kind === 'dropped' &&
          isOvertaken(
            note,
            values.filter((one) => one.agent !== agent),
          )
        )
          return [];
        // A copy that names its original is still in its agent's file.
        const isDecided = isPassed(note, agentValuesAt(holders, path));
        if (isDecided && stamp.of === undefined) return [];
        const rivals =
          kind === 'stale' && (rule === 'sum' || (Array.isArray(value) && !stamp.again)) && values.length > 1
            ? values.filter((one) => one.agent !== agent)
            : values;
        const leader = rivals.length ? winnerOf(rivals, path, rule) : undefined;
        const winner = party(
          leader?.agent ?? agent,
          merged,
          leader?.stamp ?? { at: stamp.sentAt ?? stamp.at, source: 'mtime' },
        );
        const loser = party(agent, value, stamp);
        const isRepeat = isDecided || (kind === 'stale' && stamp.again !== undefined);
        return {
          path,
          reason: isRepeat ? 'handoff' : kind,
          tie: false,
          winner,
          losers: [isRepeat ? { ...loser, inSight: value } : loser],
        };
      }),
    );
}
