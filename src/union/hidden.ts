// The values that a note hides, though nothing proves that they should go unseen.

import { type Note, stampOfNote } from '../model/note.js';
import { coveredBy, formatPath } from '../model/path.js';
import { hasStamp, isCopy, rankingStamp, type Stamp, type Stamped, saidAt } from '../model/stamp.js';
import { hasItem, valueAt } from '../model/tree.js';
import { isScalar, type Path, same } from '../model/value.js';
import { type Field, isId, partsLacking, stampedValueAt } from './fields.js';
import type { Conflict, Merged, Party } from './merged.js';
import { agentValuesAt } from './notes.js';
import type { Candidate } from './ranking.js';
import { printOf, reachOf, removalsIn, stampedFields, thinnedBy } from './removals.js';
import type { Rules } from './rules.js';

function absence(agent: string, { stamps: { stamp } }: Note): Party {
  return { agent, value: null, stamp, absent: true };
}

/** Removed values that their agents have sent since or that the remover had not seen, and those that an edit has brought back. */
export function hiddenByRemovals(states: readonly Candidate[], root: Merged, rules: Rules): Conflict[] {
  const found = new Map<string, Conflict>();
  const removals = states.flatMap((state) =>
    removalsIn([state]).map((note) => [absence(state.agent, note), note] as const),
  );
  // Of two removals, the later settles what was said before it.
  for (const [winner, note] of removals.sort(([a], [b]) => a.stamp.at - b.stamp.at)) {
    const { at, replaces = [] } = winner.stamp;
    const bases = new Map(replaces.map(([print, , basis]) => [print, basis]));
    // A removal also hides copies that it does not list. One that was only guessed to be a copy may have been meant.
    const wasUnseen = (field: Field & { stamp: Stamp }): boolean => {
      const basis = bases.get(printOf(field));
      return basis ? basis === 'unseen' : field.stamp.sentAt !== undefined;
    };
    for (const state of states) {
      const { hidden, woken } = reachOf(rules, note, state);
      for (const path of state.agent === winner.agent ? [] : woken) {
        const held = stampedValueAt(state, path) as Stamped;
        const [value, ruling] = [valueAt(root.value, path), held.stamps.touched];
        const hasLost = isScalar(held.value) && !same(held.value, value);
        if (value === undefined || hasLost || (ruling?.taken && ruling.at > at)) continue;
        const editor = { agent: state.agent, value, stamp: rankingStamp(held) };
        const conflict: Conflict = { path, reason: 'newest', tie: false, winner: editor, losers: [winner] };
        found.set(`${state.agent} ${formatPath(path)}`, conflict);
      }
      const isHeldBack = (path: Path): boolean =>
        valueAt(root.value, path) === undefined &&
        hasStamp(
          (stampedValueAt(state, path) as Stamped).stamps,
          (one) => isCopy(one) && (one.sentAt ?? 0) > at,
        );
      // Others may have made the map or the list anew, without some of its parts.
      const lacking = hidden.flatMap((path) =>
        partsLacking(rules, valueAt(state.value, path), valueAt(root.value, path), path),
      );
      for (const path of [...hidden, ...lacking.filter(isHeldBack)]) {
        const [held, merged] = [stampedValueAt(state, path) as Stamped, valueAt(root.value, path)];
        const { value, stamps } = held;
        const isUnseen = stampedFields(rules, state, path).some(wasUnseen);
        const isStale = isHeldBack(path);
        const shows = !same(merged, value) && (isUnseen || hasStamp(stamps, (one) => saidAt(one) > at));
        const losers = shows
          ? [{ agent: state.agent, value, stamp: rankingStamp(held), inSight: isStale ? undefined : value }]
          : [];
        const conflict: Conflict = {
          path,
          reason: isStale ? 'stale' : 'handoff',
          tie: false,
          winner,
          losers,
        };
        found.set(`${state.agent} ${formatPath(path)}`, conflict);
      }
      const isHidden = coveredBy(hidden);
      for (const { path, gone } of thinnedBy(rules, note, state).filter(({ path }) => !isHidden(path))) {
        const [held, merged] = [stampedValueAt(state, path) as Stamped, valueAt(root.value, path)];
        const inSight = gone
          .filter(
            ({ value, stamp, basis }) =>
              (basis === 'unseen' || saidAt(stamp) > at) && !hasItem(merged, value),
          )
          .map(({ value }) => value);
        const loser = { agent: state.agent, value: held.value, stamp: rankingStamp(held), inSight };
        const conflict: Conflict = {
          path,
          reason: 'handoff',
          tie: false,
          winner,
          losers: inSight.length ? [loser] : [],
        };
        found.set(`${state.agent} ${formatPath(path)} ${at}`, conflict);
      }
    }
  }
  return [...found.values()].filter(({ losers }) => losers.length > 0);
}

/** Values that were taken for copies of one that its agent has since changed, and then withdrawn. */
export function hiddenByWithdrawals(states: readonly Candidate[], root: Merged, rules: Rules): Conflict[] {
  return states
    .filter(({ notes }) => notes)
    .flatMap(({ agent, notes }) =>
      [...(notes?.values() ?? [])].flatMap((note) =>
        (note.kind === 'withdrawn' ? states : []).flatMap((other) =>
          stampedFields(rules, other, note.path).flatMap(({ path, value, stamp }): Conflict | [] => {
            if (stamp.of !== agent || isId(path) || same(valueAt(root.value, path), value)) return [];
            const losers = [{ agent: other.agent, value, stamp, inSight: value }];
            return { path, reason: 'handoff', tie: false, winner: absence(agent, note), losers };
          }),
        ),
      ),
    );
}

/** Values that were taken for copies, where their agent's own earlier value stands by a note. `noted` are the `states` with such values. */
export function hiddenByLeftOut(
  states: readonly Candidate[],
  noted: readonly Candidate[],
  root: Merged,
  rules: Rules,
): Conflict[] {
  return states.flatMap((state, i) =>
    [...(state.notes?.values() ?? [])].flatMap((note) => {
      const stands = note.kind === 'replacing' && same(valueAt(noted[i]?.value, note.path), note.value);
      return (stands ? stampedFields(rules, state, note.path) : []).flatMap(
        ({ path, value, stamp }): Conflict | [] => {
          const [{ agent }, merged] = [state, valueAt(root.value, path)];
          if (stamp.sentAt === undefined || same(merged, value)) return [];
          const winner =
            merged === undefined ? absence(agent, note) : { agent, value: merged, stamp: stampOfNote(note) };
          if (same(valueAt(root.value, note.path), note.value))
            return { path, reason: 'stale', tie: false, winner, losers: [{ agent, value, stamp }] };
          const [leader = winner] = agentValuesAt(noted, path).filter((one) => same(one.value, merged));
          return {
            path,
            reason: 'handoff',
            tie: false,
            winner: leader,
            losers: [{ agent, value, stamp, inSight: value }],
          };
        },
      );
    }),
  );
}
