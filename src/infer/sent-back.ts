// A write that was made from a read may undo a value of its agent's which that read did not show.

import { remembered } from '../model/groups.js';
import { droppedNote, type Note } from '../model/note.js';
import { formatPath, itemPath } from '../model/path.js';
import { spelling } from '../model/respelling.js';
import { isCopy, rankingStamp, type Stamped, stampedItems } from '../model/stamp.js';
import { hasItem, reachedPath, valueAt } from '../model/tree.js';
import { type Fields, isDigits, isEmpty, isScalar, type Path, same, type Value } from '../model/value.js';
import { type Field, fieldsIn, isId, isPlainList, itemsOf, stampedValueAt } from '../union/fields.js';
import { shownPath } from '../union/per-agent.js';
import type { View } from '../union/view.js';
import { type Evidence, isShown, isSinceBase, isSuperseded, ownValue, standingValue } from './evidence.js';
import { isSetByPath } from './reused-ids.js';

function recentReads({ agent, past, version }: Evidence, path: Path): View[] {
  return past.recentReads(agent, path, version.time);
}

/** Whether a read can have shown this value: an agent has had it, or it can be made of several. That is quicker to tell than what the reads showed. */
function mayHaveBeenRead({ past }: Evidence, { path, value }: Pick<Field, 'path' | 'value'>): boolean {
  const atom = { key: formatPath(path), path, value };
  return (
    !isScalar(value) || isDigits(value) || past.held(atom).some(({ print }) => print === spelling(value))
  );
}

/** The agent's own items that none of the `lists` has, and that nobody has knowingly taken out. */
export function itemsLost(
  evidence: Evidence,
  path: Path,
  own: Stamped,
  lists: (Value | undefined)[],
): Value[] {
  return stampedItems(own)
    .filter(
      (item) =>
        !isCopy(item.stamp) &&
        !lists.some((list) => hasItem(list, item.value)) &&
        !isSuperseded(evidence, path, item),
    )
    .map(({ value }) => value);
}

/** Whether a command gives every item of a list with ids, as a read had them. */
function sendsList({ rules }: Evidence, sent: Field[], read: View, list: Path): boolean {
  const items = read.valueAt(list);
  if (!Array.isArray(items) || items.length < 2) return false;
  const given = new Set(sent.map(({ path }) => formatPath(path.slice(0, list.length + 1))));
  return itemsOf(items, rules.governing(list).rule).every(({ step }) =>
    given.has(formatPath([...list, step])),
  );
}

/** Whether a command gives every key of a state that was read. */
function sendsState({ merged }: Evidence, sent: Field[], read: View): boolean {
  const keys = new Set(sent.map(({ path }) => path[0]));
  return (
    read.states.every(({ value }) =>
      [...(value as Fields).keys()].every((key) => keys.has(key) || read.valueAt([key]) === undefined),
    ) &&
    // Only who sends everything sends what has not changed.
    sent.some(
      ({ path, value }) =>
        !isId(path) && [read.valueAt(path), merged?.valueAt(path)].every((one) => same(one, value)),
    )
  );
}

/**
 * The state that a command with no stated base may be sending back: of the reads that it has all of, or all of the `list` in,
 * the one that it agrees with most. Else the one that was inferred.
 */
function stateSentBack(evidence: Evidence, sent: Field[], list: Path): View | undefined {
  const { base } = evidence;
  const agreeing = (read: View): number =>
    sent.filter(({ path, value }) => same(read.valueAt(path), value)).length;
  const [best] = recentReads(evidence, list.length ? list : (sent[0] as Field).path)
    .filter(
      (read) =>
        sendsState(evidence, sent, read) || (list.length > 0 && sendsList(evidence, sent, read, list)),
    )
    .map((read) => ({ read, count: agreeing(read) }))
    .sort((a, b) => b.count - a.count);
  return best?.read ?? (base?.kind === 'inferred' ? base.state : undefined);
}

/** A note for each write that the agent has made since that state, and that the command undoes. `left` is the contribution after it. */
export function writesSentOver(evidence: Evidence, sent: Field[], left: Fields): Note[] {
  const changing = sent.filter((field) => {
    const own = ownValue(evidence, field.path);
    return (
      own &&
      !isCopy(rankingStamp(own)) &&
      !same(own.value, valueAt(left, field.path)) &&
      mayHaveBeenRead(evidence, field)
    );
  });
  const reads = new Map<string, View | undefined>();
  return changing.flatMap((field): Note | [] => {
    const list = itemPath(field.path).slice(0, -1);
    const read = remembered(reads, formatPath(list), () => stateSentBack(evidence, sent, list));
    const { path, value } = field;
    const shown = shownPath(evidence.rules, evidence.agent, path);
    const old = read?.valueAt(shown);
    const own = ownValue(evidence, path) as Stamped;
    if (!read || !isSinceBase(evidence, read, path, own)) return [];
    if (!isPlainList(field) || !Array.isArray(own.value))
      return same(old, value) && !isSuperseded(evidence, path)
        ? droppedNote(path, own.value, rankingStamp(own))
        : [];
    const lost = itemsLost(evidence, path, own, [old, valueAt(left, path)]);
    const back = field.value.filter(
      (item) => hasItem(old, item) && !hasItem(evidence.merged?.valueAt(shown), item),
    );
    return lost.length + back.length ? droppedNote(path, lost, rankingStamp(own), back) : [];
  });
}

/** Whether a command with no base gives a field a value that it was read with, though its agent has changed it since. */
export function mayUndoOwn(evidence: Evidence, { path, value }: Field, own: Stamped): boolean {
  const { agent, version } = evidence;
  if (
    !version.intent ||
    (!evidence.isSent(path) && isSetByPath(version.intent, path)) ||
    isCopy(rankingStamp(own))
  )
    return false;
  const shown = shownPath(evidence.rules, agent, path);
  return (
    !same(own.value, value) &&
    mayHaveBeenRead(evidence, { path, value }) &&
    recentReads(evidence, path).some(
      (read) => isSinceBase(evidence, read, path, own) && same(read.valueAt(shown), value),
    )
  );
}

/** A note for each write of the agent's that a stated base did not show, and that a change of a field undoes. `left` is the contribution after it. */
export function writesSinceBase(
  evidence: Evidence,
  base: View,
  { path, value, rule }: Field,
  left: Fields,
): Note[] {
  const { agent, merged, origin, rules } = evidence;
  const place = reachedPath(origin?.value ?? new Map(), path);
  const own = rule === 'sum' ? undefined : standingValue(evidence, place);
  if (!own) return [];
  const [shown, now] =
    rule === 'per_agent' ? [own, own.value] : [merged?.shownAt(path)[0], merged?.valueAt(path)];
  // An increment and a change have come to one number.
  if (shown?.agent === agent && shown.stamp.counted && same(now, value))
    return [droppedNote(path, value, shown.stamp)];
  return fieldsIn(rules, own.value, place).flatMap((field): Note | [] => {
    const [held, kept] = [
      stampedValueAt(own, field.path.slice(place.length)) ?? own,
      valueAt(left, field.path),
    ];
    const stamp = rankingStamp(held);
    if (isCopy(stamp) || isId(field.path) || isEmpty(field.value) || same(field.value, kept)) return [];
    // A value that had lost at the time of the read may have come to stand since.
    const hasSurfaced = isShown(evidence, field.path) && !isShown({ agent, merged: base }, field.path);
    if (!isSinceBase(evidence, base, field.path, held) && (rule === 'per_agent' || !hasSurfaced)) return [];
    if (!Array.isArray(field.value))
      return isSuperseded(evidence, field.path) ? [] : droppedNote(field.path, field.value, stamp);
    const read = base.valueAt(shownPath(rules, agent, field.path));
    const lost = itemsLost(evidence, field.path, held, [read, kept]);
    return lost.length ? droppedNote(field.path, lost, stamp) : [];
  });
}
