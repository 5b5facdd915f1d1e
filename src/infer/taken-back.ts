// The first direct edit after an agent's commands may come from a run that had not seen them.

import type { History } from '../history/history.js';
import { type Entry, fileOf, parentsOf } from '../history/snapshot.js';
import { type Change, changedPaths, diff, replacedBy } from '../model/diff.js';
import { groupBy, remembered } from '../model/groups.js';
import { droppedNote, type Note } from '../model/note.js';
import { formatPath, itemPath, startsWith } from '../model/path.js';
import {
  isCopy,
  isStatedCopy,
  rankingStamp,
  type Stamp,
  type Stamped,
  type StampedItem,
  stampedItems,
} from '../model/stamp.js';
import { hasItem, reachedPath, valueAt } from '../model/tree.js';
import { type Fields, type Path, same, type Value } from '../model/value.js';
import { type Field, fieldsUnder, isId, isPlainList, itemsOf, stampedValueAt } from '../union/fields.js';
import { shownPath } from '../union/per-agent.js';
import { Knowledge } from '../union/ranking.js';
import type { View } from '../union/view.js';
import {
  type Evidence,
  isSinceBase,
  othersAt,
  ownValue,
  type Standing,
  type Surroundings,
  standingValue,
} from './evidence.js';

/** Whether an entry is no direct edit. A commit that was laid over commands, as its hash shows, came from a branch that lacked them. */
export function keepsCommands({ source, joins, hash }: Entry): boolean {
  return source === 'write' || joins !== undefined || (hash?.endsWith('+') ?? false);
}

/** Whether an entry changes what its agent has said, and not only its file. */
export function saysSomething({ changes, stamps, touched, notes }: Entry): boolean {
  return changes.length > 0 || Boolean(stamps ?? touched ?? notes);
}

/** The commands since the agent's last direct edit, on all the lines that were joined since. */
function lastCommands(history: History, head: string): Entry[] {
  const open = new Set([head]);
  const commands: Entry[] = [];
  for (const id of open) {
    const entry = history.find(id);
    if (!entry || !keepsCommands(entry)) continue;
    if (entry.source === 'write' && saysSomething(entry)) commands.push(entry);
    for (const parent of parentsOf(entry)) open.add(parent);
  }
  return commands;
}

/** What an entry changed in the file. */
function fileChangesOf(history: History, { id, parent, file, changes }: Entry): Change[] {
  if (file || parent === undefined || !history.find(parent)?.file) return file ?? changes;
  return diff(fileOf(history.snapshotOf(parent)), fileOf(history.snapshotOf(id)));
}

/** Whether another agent has knowingly replaced or removed a value. It is then no loss. */
export function isSuperseded(evidence: Standing, path: Path, item?: StampedItem): boolean {
  const own = standingValue(evidence, path);
  const rivals = othersAt(evidence, path).filter(({ value }) => !same(value, own?.value));
  return evidence.merged !== undefined && (!own || new Knowledge(rivals).covers(item ?? own));
}

/** A note for each write of those commands that the version leaves out, or where it puts back what stood before. `left` is the contribution after it. */
export function writesTakenBack(evidence: Omit<Surroundings, 'past'>, after: Fields, left: Fields): Note[] {
  const { history, rules, origin } = evidence;
  if (!origin) return [];
  const commands = lastCommands(history, origin.id);
  const since = commands.reduce((time, { at }) => Math.min(time, at), Number.POSITIVE_INFINITY);
  const changes = groupBy(
    commands.flatMap((entry) => fileChangesOf(history, entry)),
    ({ path }) => path[0],
  );
  const before = fileOf(origin);
  const earlierAt = (path: Path): Value[] =>
    (changes.get(path[0]) ?? []).flatMap((change) => {
      const old = startsWith(path, change.path)
        ? valueAt(replacedBy(change), path.slice(change.path.length))
        : undefined;
      return old === undefined ? [] : [old];
    });
  const isWritten = ({ source, at }: Stamp): boolean => source === 'write' && at >= since;
  const lost = fieldsUnder(rules, before, commands.length ? changedPaths(before, after) : []).flatMap(
    (field): Note | [] => {
      const { path } = field;
      const [own, now] = [stampedValueAt(origin, path), valueAt(after, path)];
      const isLoneId =
        isId(path) && (valueAt(origin.value, path.slice(0, -1)) as Fields | undefined)?.size === 1;
      if (!own || !isWritten(rankingStamp(own)) || same(field.value, now) || (isId(path) && !isLoneId))
        return [];
      if (isPlainList(field) && Array.isArray(own.value)) {
        // A `set` has written also the items that it kept.
        const isSet = (rankingStamp(own).orderedAt ?? 0) >= since;
        const items = stampedItems(own).filter(
          (item) =>
            (isWritten(item.stamp) || (isSet && !isStatedCopy(item.stamp))) &&
            !hasItem(valueAt(left, path), item.value) &&
            !isSuperseded(evidence, path, item),
        );
        const back = earlierAt(path)
          .flat()
          .filter((item) => hasItem(now, item) && !hasItem(field.value, item));
        return items.length + back.length
          ? droppedNote(
              path,
              items.map(({ value }) => value),
              rankingStamp(own),
              back,
            )
          : [];
      }
      const isTakenBack =
        valueAt(after, reachedPath(after, path)) === undefined ||
        earlierAt(path).some((old) => same(old, now));
      return isTakenBack && !isSuperseded(evidence, path)
        ? droppedNote(path, own.value, rankingStamp(own))
        : [];
    },
  );
  const back = [...changes.values()].flat().flatMap(({ op, path, ...change }): Note | [] => {
    const isBack =
      op === 'remove' &&
      valueAt(before, path) === undefined &&
      'from' in change &&
      same(change.from, valueAt(after, path));
    return isBack ? droppedNote(path, undefined, { at: origin.at, source: 'write' }) : [];
  });
  return [...lost, ...back];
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

/** The state in which the agent last read a field, else the last that anyone read on this checkout. */
function lastRead({ agent, past, version }: Evidence, path: Path): View | undefined {
  return past.readsOf(agent, path, version.time)[0]?.state ?? past.lastRead(agent, version.time, 1)[0];
}

/**
 * The state that a command with no stated base may be sending back: the last read, if the command has all of that or of
 * the `list` in it, and else the one that was inferred.
 */
function stateSentBack(evidence: Evidence, sent: Field[], list: Path): View | undefined {
  const { base } = evidence;
  const read = lastRead(evidence, list.length ? list : (sent[0] as Field).path);
  if (
    read &&
    (sendsState(evidence, sent, read) || (list.length > 0 && sendsList(evidence, sent, read, list)))
  )
    return read;
  return base?.kind === 'inferred' ? base.state : undefined;
}

/** A note for each write that the agent has made since that state, and that the command undoes. `left` is the contribution after it. */
export function writesSentOver(evidence: Evidence, sent: Field[], left: Fields): Note[] {
  const changing = sent.filter(({ path }) => {
    const own = ownValue(evidence, path);
    return own && !isCopy(rankingStamp(own)) && !same(own.value, valueAt(left, path));
  });
  const reads = new Map<string, View | undefined>();
  return changing.flatMap((field): Note | [] => {
    const list = itemPath(field.path).slice(0, -1);
    const read = remembered(reads, formatPath(list), () => stateSentBack(evidence, sent, list));
    const [{ path, value, rule }, old] = [field, read?.valueAt(field.path)];
    const own = ownValue(evidence, path) as Stamped;
    if (!read || rule === 'sum' || !isSinceBase(evidence, read, path, own)) return [];
    if (!isPlainList(field) || !Array.isArray(own.value))
      return same(old, value) && !isSuperseded(evidence, path)
        ? droppedNote(path, own.value, rankingStamp(own))
        : [];
    const lost = stampedItems(own).filter(
      (item) =>
        !isCopy(item.stamp) &&
        ![old, valueAt(left, path)].some((list) => hasItem(list, item.value)) &&
        !isSuperseded(evidence, path, item),
    );
    const back = field.value.filter(
      (item) => hasItem(old, item) && !hasItem(evidence.merged?.valueAt(path), item),
    );
    return lost.length + back.length
      ? droppedNote(
          path,
          lost.map((item) => item.value),
          rankingStamp(own),
          back,
        )
      : [];
  });
}

/** Whether a command with no base gives a field the value that it was last read with, though its agent has changed it since. */
export function mayUndoOwn(evidence: Evidence, { path, value, rule }: Field, own: Stamped): boolean {
  const { agent, version } = evidence;
  if (!version.intent || !evidence.isSent(path) || rule === 'sum' || isCopy(rankingStamp(own))) return false;
  const read = same(own.value, value) ? undefined : lastRead(evidence, path);
  return (
    read !== undefined &&
    isSinceBase(evidence, read, path, own) &&
    same(read.valueAt(shownPath(evidence.rules, agent, path)), value)
  );
}
