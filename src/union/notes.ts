// What agents' notes change before the union, and the conflicts that they are after it.

import { setField, unsetField } from '../model/edit.js';
import { remembered } from '../model/groups.js';
import { type Note, stampOfNote } from '../model/note.js';
import { startsWith } from '../model/path.js';
import {
  cloneStamps,
  isCopy,
  isStatedCopy,
  ownStamps,
  putStamps,
  type Stamp,
  type Stamped,
} from '../model/stamp.js';
import { canHold, hasItem, reachedPath, valueAt } from '../model/tree.js';
import { clone, type Fields, type Path, type Step, same, type Value } from '../model/value.js';
import { winnerOf } from './decide.js';
import { fieldsIn, rankingStampAt } from './fields.js';
import type { Conflict, Merged, Party } from './merged.js';
import {
  type AgentValue,
  agentValueOf,
  type Candidate,
  candidateBelow,
  hasOwnContent,
  Knowledge,
} from './ranking.js';
import { applyRemovals, removalsIn, removedPath } from './removals.js';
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

/** Whether the value in a note counts as its agent's. */
export function stands(note: Note, others: () => AgentValue[]): boolean {
  const { kind, value = null, stamps } = note;
  return kind === 'kept' || (kind === 'replacing' && isReplacing({ value, stamps }, others()));
}

/** Whether a path can be set with no other value giving way. */
function hasRoom(root: Value, path: Path): boolean {
  return reachedPath(root, path).length === path.length;
}

/** The states as the union must see them. */
export function applyNotes(states: readonly Candidate[], rules: Rules): readonly Candidate[] {
  return applyRemovals(withNotedValues(states, rules), rules);
}

/** The states that a note changes are copied first. */
export function withNotedValues(states: readonly Candidate[], rules: Rules): readonly Candidate[] {
  const changed = new Map<Candidate, Candidate>();
  const draftOf = (state: Candidate): Candidate => {
    return remembered(changed, state, () => ({
      ...state,
      value: clone(state.value),
      stamps: cloneStamps(state.stamps),
    }));
  };
  for (const state of states) {
    if (!state.notes?.size) continue;
    const others = states.filter((other) => other !== state);
    for (const note of state.notes.values()) {
      const { kind, path, value, stamps } = note;
      if (kind === 'withdrawn') {
        for (const other of others) {
          for (const field of fieldsIn(rules, valueAt(other.value, path), path)) {
            const stamp = rankingStampAt(other, field.path) as Stamp;
            if (stamp.of === state.agent)
              putStamps(draftOf(other).stamps, field.path, { stamp: { ...stamp, of: undefined } });
          }
        }
      } else if (stands(note, () => agentValuesAt(others, path)) && hasRoom(state.value, path)) {
        const draft = draftOf(state);
        if (value === undefined) unsetField(draft.value as Fields, path);
        else setField(draft.value as Fields, path, clone(value));
        putStamps(draft.stamps, path, stamps);
        // The lists on the way may hold nothing else but copies.
        for (let length = 1; length < path.length; length++) {
          const parent = ownStamps(draft.stamps, path.slice(0, length));
          if (isStatedCopy(parent.touched ?? parent.stamp)) parent.touched = stampOfNote(note);
        }
      }
    }
  }
  return changed.size ? states.map((state) => changed.get(state) ?? state) : states;
}

/** Whether the merged state has what a note misses. Of a list, a note holds only the items that were lost. */
export function isRestored({ value, stamps }: Note, merged: Value | undefined): boolean {
  if (stamps.stamp.counted) return false;
  if (!Array.isArray(value) || !Array.isArray(merged) || value.length === 0) return same(value, merged);
  return value.every((item) => hasItem(merged, item));
}

/** A conflict for each write that was taken back, and each value that was held back from an empty place. */
export function conflictsInNotes(states: readonly Candidate[], root: Merged, rules: Rules): Conflict[] {
  const removals = removalsIn(states);
  return states
    .filter(({ notes }) => notes)
    .flatMap(({ agent, notes }) =>
      [...(notes?.values() ?? [])].flatMap((note): Conflict | [] => {
        const { kind, path, value } = note;
        if (kind !== 'dropped' && kind !== 'stale') return [];
        const merged = valueAt(root.value, path);
        if (isRestored(note, merged)) return [];
        const stamp = stampOfNote(note);
        if (removals.some((one) => startsWith(path, removedPath(one)) && one.stamps.stamp.at > stamp.at))
          return [];
        const party = (name: string, held: Value | undefined, since: Stamp): Party =>
          held === undefined
            ? { agent: name, value: null, stamp: since, absent: true }
            : { agent: name, value: held, stamp: since };
        const values = merged === undefined ? [] : agentValuesAt(states, path);
        const leader = values.length ? winnerOf(values, path, rules.governing(path).rule) : undefined;
        const winner = party(
          leader?.agent ?? agent,
          merged,
          leader?.stamp ?? { at: stamp.sentAt ?? stamp.at, source: 'mtime' },
        );
        return { path, reason: kind, tie: false, winner, losers: [party(agent, value, stamp)] };
      }),
    );
}
