// A read shows only winners. So an agent may write over a value of its own that had lost, and never see that value.

import { fileOf } from '../history/snapshot.js';
import type { Action } from '../model/command.js';
import { compareNumbers } from '../model/decimal.js';
import { contentStep } from '../model/fingerprint.js';
import type { Note } from '../model/note.js';
import { droppedNote, heldBackNote, shownNote } from '../model/note.js';
import { formatPath, startsWith } from '../model/path.js';
import { isCopy, type Known, rankingStamp } from '../model/stamp.js';
import { canHold, hasItem, reachedPath, valueAt } from '../model/tree.js';
import type { Fields, Path, Step, Value } from '../model/value.js';
import { eachField, isDigits, isEmpty, isScalar, same } from '../model/value.js';
import { fieldsIn, isId, stampedValueAt } from '../union/fields.js';
import type { Reason } from '../union/merged.js';
import type { AgentValue } from '../union/ranking.js';
import type { View } from '../union/view.js';
import {
  addsTo,
  baseFor,
  type Evidence,
  hasSavedState,
  isShown,
  isSinceBase,
  othersAt,
  ownValue,
  standingValue,
} from './evidence.js';
import { isSetByPath } from './reused-ids.js';
import { itemsLost } from './sent-back.js';

/** The items of a plain list, or the fields of a `whole` record. */
function partsOf(value: Value | undefined): [Path, Value][] {
  const parts: [Path, Value][] = [];
  if (value === undefined || isScalar(value)) return parts;
  eachField(value, [], (path, field) => {
    if (Array.isArray(field)) for (const item of field) parts.push([[...path, contentStep(item)], item]);
    else if (path.length) parts.push([path, field]);
  });
  return parts;
}

/** Whether a value was made from the winner that a read showed, and not from the agent's own. A `set` of that one field may mean to agree. */
function buildsOnWinner(evidence: Evidence, own: AgentValue, path: Path, value: Value | undefined): boolean {
  const { agent, merged, origin, past, version } = evidence;
  if (baseFor(evidence, path) || version.intent?.seen?.some((seen) => startsWith(path, seen))) return true;
  const showsOther = (read: View): boolean =>
    !same(read.valueAt(path) ?? own.value, own.value) && !isSinceBase(evidence, read, path, own);
  // Whatever such a writer sends may be made of the state.
  const isReader = (): boolean =>
    hasSavedState(origin) || past.readsOf(agent, path, version.time).some(({ state }) => showsOther(state));
  if (evidence.isSent(path) && isReader()) return true;
  const parts = partsOf(value);
  const hasPartOf = (other: Value | undefined): boolean =>
    typeof value === 'string'
      ? typeof other === 'string' && other.includes(' ') && value !== other && value.includes(other)
      : parts.some(
          ([inner, part]) => same(valueAt(other, inner), part) && !same(valueAt(own.value, inner), part),
        );
  // A read of STATE.md leaves no trace, but shows the winner too.
  const hasParts = typeof value === 'string' ? value.includes(' ') : parts.length > 0;
  const winner = hasParts && !version.intent ? merged?.valueAt(path) : undefined;
  if (!same(value, winner) && hasPartOf(winner)) return true;
  const isAlike = (other: Value | undefined): boolean =>
    ((evidence.isSent(path) || !isSetByPath(version.intent, path)) && same(value, other)) || hasPartOf(other);
  const isAnothers =
    othersAt(evidence, path).some((other) => isAlike(other.value)) ||
    (value !== undefined && past.originalOf(agent, { key: formatPath(path), path, value }) !== undefined);
  return (
    isAnothers &&
    past
      .recentReads(agent, path, version.time)
      .some((read) => showsOther(read) && isAlike(read.valueAt(path)))
  );
}

/** As much of the agent's own value as has lost and is in sight, and why. */
function lossAt(
  { agent, merged }: Evidence,
  path: Path,
  own: Value,
): { value: Value; reason: Reason; isRemoved?: true } | undefined {
  const { conflicts, handoffs } = (merged as View).ofKey(path[0] as string).whole;
  // An earlier value of the agent's may be in sight too. A list is shown only in part.
  const isOwn = (value: Value | undefined): boolean => same(value, own) || [value, own].every(Array.isArray);
  const [loss] = [...conflicts, ...handoffs].flatMap(({ reason, path: place, winner, losers }) => {
    // A map or a list that has lost as a whole has lost each of its fields.
    if (!startsWith(path, place) || reason === 'dropped' || reason === 'duplicate') return [];
    const partOf = (value: Value | undefined): Value | undefined => valueAt(value, path.slice(place.length));
    const loser = losers.find((one) => one.agent === agent && isOwn(partOf(one.value)));
    const value = partOf(reason === 'handoff' ? loser?.inSight : loser?.value);
    return value === undefined ? [] : { value, reason, isRemoved: winner.absent };
  });
  return loss;
}

/** To save the winner back does not say whether a value that was held back had been meant. Of a list, this `replaces` the items that it lacked. */
function stillHeldBack(
  { merged }: Evidence,
  path: Path,
  own: AgentValue,
  value: Value | undefined,
): Note | undefined {
  const { sentAt = own.stamp.at } = own.stamp;
  const isList = Array.isArray(own.value) && Array.isArray(value);
  if (!isList && !same(value, merged?.valueAt(path))) return undefined;
  const lacked = (isList ? (merged as View).membersAt(path) : []).filter(
    (item) => !hasItem(own.value, item.value) && item.holders.some(({ stamp }) => stamp.at < sentAt),
  );
  const replaces = lacked.length ? lacked.map(({ print }): Known => [print, sentAt, 'proven']) : undefined;
  return heldBackNote(path, own.value, sentAt, replaces);
}

function noteOfDisplaced(evidence: Evidence, path: Path, value: Value | undefined): Note | undefined {
  const { merged, version } = evidence;
  const held = ownValue(evidence, path);
  const goesThrough = ({ path: inner }: Action): boolean =>
    !!held &&
    inner.length > path.length &&
    startsWith(inner, path) &&
    !canHold(held.value, inner[path.length] as Step);
  const adds = addsTo(evidence, path) || (version.intent?.actions.some(goesThrough) ?? false);
  const mayBeRemoved = held && merged?.hasRemovals(path) && (adds || evidence.base?.kind === 'stated');
  const removed = mayBeRemoved ? lossAt(evidence, path, held.value) : undefined;
  if (removed?.isRemoved) return shownNote(path, removed.value, version);
  const own = held && (adds || !same(held.value, value)) ? standingValue(evidence, path) : undefined;
  if (!own) return undefined;
  const { sentAt } = own.stamp;
  const isSum = evidence.rules.governing(path).rule === 'sum';
  if (isCopy(own.stamp) && (isSum || sentAt === undefined)) {
    // To add to a sum does not say whether a number that was taken for a copy should count.
    return sentAt !== undefined && (adds || evidence.base?.kind === 'stated')
      ? { kind: 'stale', path, value: own.value, stamps: { stamp: { ...evidence.stamp(path), sentAt } } }
      : undefined;
  }
  if (othersAt(evidence, path).length === 0) return undefined;
  const isOnWinner = adds || buildsOnWinner(evidence, own, path, value);
  // Each item of a list is a write of its own. Only who has put it into the file by hand, and edits that, is sure to see it.
  const isList = Array.isArray(own.value);
  const mayBeUnseen = isList && (version.intent !== undefined || own.stamp.source === 'write');
  const loss = isOnWinner || mayBeUnseen ? lossAt(evidence, path, own.value) : undefined;
  if (loss?.reason === 'stale' && !adds)
    return isOnWinner && !isSum ? stillHeldBack(evidence, path, own, value) : undefined;
  if (!loss || isCopy(own.stamp)) return undefined;
  const winner = (merged as View).valueAt(path);
  const lost =
    Array.isArray(loss.value) && Array.isArray(value)
      ? loss.value.filter((item) => !hasItem(value, item) && !hasItem(winner, item))
      : own.value;
  if (isEmpty(lost)) return undefined;
  // A new word takes the place of the agent's earlier one, so there is nothing to decide.
  const read = (baseFor(evidence, path)?.state ?? merged)?.valueAt(path);
  const isNewWord = !adds && isScalar(own.value) && !own.stamp.counted && !same(value, read);
  return isOnWinner && loss.reason !== 'handoff' && !isNewWord
    ? droppedNote(path, lost, own.stamp)
    : shownNote(path, lost, version, own.stamp.counted);
}

/** A note for each losing value of the agent's that gives way to one of the `fields`. `left` is the contribution after them. */
export function valuesDisplaced(evidence: Evidence, fields: readonly { path: Path }[], left: Fields): Note[] {
  const { origin, merged, version } = evidence;
  const actions = version.intent?.actions ?? [];
  if (!origin || !merged || actions.some(({ op }) => op === 'keep')) return [];
  // A value of another shape gives way to any field that is put inside its place.
  const places = fields.map(({ path }) => reachedPath(origin.value, path));
  const noteAt = (path: Path): Note | undefined => noteOfDisplaced(evidence, path, valueAt(left, path));
  // Likewise a map that had lost only in some of its fields.
  const notesInside = (place: Path): Note[] =>
    fieldsIn(evidence.rules, valueAt(origin.value, place), place).flatMap(({ path }) =>
      path.length > place.length && valueAt(left, path) === undefined ? (noteAt(path) ?? []) : [],
    );
  return [...new Map(places.map((path) => [formatPath(path), path])).values()].flatMap(
    (place) => noteAt(place) ?? notesInside(place),
  );
}

/** A file may lag behind its agent's commands. This gives a note for each winning value, or item, that an edit of such a file ends unread. */
export function valuesNotInFile(evidence: Evidence, changed: Path[], left: Fields): Note[] {
  const { agent, origin, past, rules, version } = evidence;
  return (origin?.file ? changed : []).flatMap((path): Note | [] => {
    const [own, saved, now] = [
      stampedValueAt(origin, path),
      valueAt(fileOf(origin), path),
      valueAt(left, path),
    ];
    const { rule } = rules.governing(path);
    if (!own || (own.value instanceof Map && rule !== 'whole') || isId(path) || same(own.value, saved))
      return [];
    const stamp = rankingStamp(own);
    const lost = Array.isArray(own.value) ? itemsLost(evidence, path, own, [saved, now]) : own.value;
    // Under `sum`, a file may hold a total in place of its agent's share.
    const isEnded =
      rule === 'sum'
        ? isDigits(saved) && isDigits(lost) && compareNumbers(saved, lost) < 0
        : isShown(evidence, path) && (stamp.counted || !same(lost, now));
    const isRead = (): boolean =>
      past.readsOf(agent, path, version.time).some(({ state }) => !isSinceBase(evidence, state, path, own));
    return isEnded && !isEmpty(lost) && !isCopy(stamp) && !isRead() ? droppedNote(path, lost, stamp) : [];
  });
}
