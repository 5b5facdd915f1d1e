// Values that agents hold but that do not count: a removal hides them, or a value of another shape has won.
// An edit beside them must not wake them.

import { baseFor, type Evidence, isShown, othersAt, ownValue, standingValue } from '../infer/evidence.js';
import { losersInSight } from '../infer/handoffs.js';
import { contentStep } from '../model/fingerprint.js';
import { groupBy } from '../model/groups.js';
import { addLoss, addNote, shownNote } from '../model/note.js';
import { formatPath, isAt, overlap, startsWith } from '../model/path.js';
import { canHold, valueAt } from '../model/tree.js';
import { isScalar, type Path, type Step, same } from '../model/value.js';
import { fieldsIn, isId, isKeyed } from '../union/fields.js';
import { takenOutBy } from '../union/plain-lists.js';
import { type AgentValue, agentValueOf, Knowledge } from '../union/ranking.js';
import { removalOf } from '../union/removals.js';
import type { View } from '../union/view.js';
import type { Draft } from './draft.js';

/** Whether the agent's value at a path is the loser of a conflict there. */
function isContested({ merged, agent }: Evidence, path: Path): boolean {
  const conflicts = merged?.part([path]).whole.conflicts ?? [];
  return conflicts.some(
    (one) =>
      one.reason !== 'dropped' && isAt(one.path, path) && one.losers.some((loser) => loser.agent === agent),
  );
}

function forget(draft: Draft, path: Path): void {
  // An earlier edit of the same version may have put something there since.
  if (draft.mirrored.some((one) => isAt(one, path))) return;
  draft.drop([path]);
  draft.mirrored.push(path);
}

/** What STATE.md shows of the agent's replaced value at a place stays there, but for the part that is now edited. */
function keepInSight(
  { agent, rules, merged, version }: Evidence,
  draft: Draft,
  place: Path,
  edited: Path,
): void {
  const handoff = (merged as View).part([place]).whole.handoffs.find(({ path }) => isAt(path, place));
  const own = handoff?.losers.find((one) => one.agent === agent && !isScalar(one.value));
  for (const { path, value } of fieldsIn(rules, own?.inSight, place))
    if (!overlap(path, edited) && !isId(path)) addLoss(draft.notes, shownNote(path, value, version));
}

/** Before the value at a place gives way: those that it had replaced stay away. */
function keepAway(
  evidence: Evidence,
  draft: Draft,
  place: Path,
  sleeping: AgentValue[],
  knowledge: Knowledge,
): void {
  const { agent, rules, merged } = evidence;
  const replaced = sleeping.filter((one) => one.agent !== agent && knowledge.covers(one));
  const basis = replaced.every((one) => knowledge.firmness(one) === 'proven') ? 'proven' : 'unseen';
  const states = (merged as View)
    .statesAt(place)
    .filter((state) => replaced.some((one) => one.agent === state.agent));
  if (replaced.length) addNote(draft.notes, removalOf(rules, states, place, evidence.stamp(place).at, basis));
}

/** Takes out of the contribution what lies dormant around a path. `making`: a value is about to be put there. */
export function clearAround(evidence: Evidence, draft: Draft, path: Path, making: boolean): void {
  const { agent, rules, merged, origin, version } = evidence;
  for (let length = 1; merged && length < path.length; length++) {
    const [place, next] = [path.slice(0, length), path[length] as Step];
    const values = merged.agentValuesAt(place);
    const [held, own] = [valueAt(origin?.value, place), values.find((one) => one.agent === agent)];
    const isBlocked =
      rules.governing(place).rule !== 'per_agent' && values.some(({ value }) => !canHold(value, next));
    if (isBlocked && !canHold(merged.valueAt(place) ?? null, next)) {
      const sleeping = values.filter(({ value }) => canHold(value, next));
      const knowledge = new Knowledge(values);
      if (making) keepAway(evidence, draft, place, sleeping, knowledge);
      // A save that still has the value does not give it up, unless it was replaced with proof.
      const isMeant =
        !version.intent &&
        own &&
        same(held, baseFor(evidence, path)?.state.valueAt(place)) &&
        knowledge.firmness(own) !== 'proven';
      if (held !== undefined && canHold(held, next) && !isMeant && !isContested(evidence, place)) {
        forget(draft, place);
        keepInSight(evidence, draft, place, path);
      }
      return;
    }
    // An edit of an item would bring back all of it that was removed or withdrawn.
    if (typeof place.at(-1) !== 'object') continue;
    const isHidden = (inner: { path: Path }): boolean =>
      valueAt(own?.value, inner.path.slice(length)) === undefined;
    for (const [key, note] of making ? draft.notes : [])
      if (
        note.kind === 'replacing' &&
        startsWith(note.path, place) &&
        isHidden(note) &&
        merged.removedAt(note.path)
      )
        draft.notes.delete(key);
    if (held === undefined) continue;
    if (!merged.hasRemovals(path) && (own || merged.valueAt(place) !== undefined)) continue;
    const hidden = own ? fieldsIn(rules, held, place).filter(isHidden) : [{ path: place }];
    for (const field of hidden) forget(draft, field.path);
  }
}

/** A null beats no map and no list, so the other agents' are removed. Those that had lost, and so were not seen, stay in sight. */
export function makeWayForNull(evidence: Evidence, draft: Draft, path: Path): void {
  const merged = evidence.merged as View;
  const shown = new Set(merged.shownAt(path).map(({ agent }) => agent));
  for (const { agent } of losersInSight(merged, path)) shown.delete(agent);
  const blocking = othersAt(evidence, path).filter(({ value }) => !isScalar(value));
  const states = merged.statesAt(path).filter(({ agent }) => blocking.some((one) => one.agent === agent));
  for (const [isSeen, some] of groupBy(states, ({ agent }) => shown.has(agent)))
    addNote(
      draft.notes,
      removalOf(evidence.rules, some, path, evidence.stamp(path).at, isSeen ? 'proven' : 'unseen'),
    );
}

/** A save has taken out a part of its base. The agent's own value goes, with what it had replaced. Another's is not its to remove. */
export function takeOut(evidence: Evidence, draft: Draft, path: Path): void {
  const [key, own] = [formatPath(path), standingValue(evidence, path)];
  const isOwn =
    own &&
    draft.notes.get(key)?.kind === 'replacing' &&
    evidence.merged?.shownAt(path).length === 1 &&
    isShown(evidence, path);
  if (isOwn) {
    draft.notes.delete(key);
    keepAway(evidence, draft, path, othersAt(evidence, path), new Knowledge([own]));
  } else if ((draft.notes.get(key)?.kind ?? 'replacing') === 'replacing')
    addNote(draft.notes, {
      kind: 'stale',
      path,
      stamps: { stamp: { ...evidence.stamp(path), sentAt: evidence.version.time } },
    });
}

/** A plain list notes what it has taken out of other agents' lists. One that gets its first item with an id cannot, so those are removed. */
export function keepItemsAway(evidence: Evidence, draft: Draft): void {
  const { rules, merged } = evidence;
  const lists = draft.edited.flatMap((path) =>
    path.flatMap((step, i) => (typeof step === 'object' ? [path.slice(0, i)] : [])),
  );
  for (const path of new Map(lists.map((one) => [formatPath(one), one])).values()) {
    const old = ownValue(evidence, path);
    if (!Array.isArray(old?.value) || isKeyed(old.value, 'newest') || rules.governing(path).rule !== 'newest')
      continue;
    const own = agentValueOf({ agent: evidence.agent, ...old });
    const inSight = losersInSight(merged as View, path).map(({ agent }) => agent);
    for (const other of othersAt(evidence, path).filter(({ value }) => Array.isArray(value))) {
      const states = (merged as View).statesAt(path).filter(({ agent }) => agent === other.agent);
      const basis = inSight.includes(other.agent) ? 'unseen' : 'proven';
      for (const item of takenOutBy([own], other))
        addNote(
          draft.notes,
          removalOf(rules, states, [...path, contentStep(item)], evidence.stamp(path).at, basis),
        );
    }
  }
}
