// The first direct edit after an agent's commands may come from a run that had not seen them.

import type { History } from '../history/history.js';
import { type Entry, fileOf, isUndo, parentsOf, type Snapshot } from '../history/snapshot.js';
import { compareNumbers, ZERO } from '../model/decimal.js';
import { type Change, changedPaths, diff, pathsOf, replacedBy } from '../model/diff.js';
import { fingerprint } from '../model/fingerprint.js';
import { groupBy } from '../model/groups.js';
import { droppedNote, type Note } from '../model/note.js';
import { startsWith } from '../model/path.js';
import { spelling } from '../model/respelling.js';
import {
  isCopy,
  isStatedCopy,
  rankingStamp,
  type Stamp,
  type Stamped,
  stampedItems,
} from '../model/stamp.js';
import { hasItem, valueAt } from '../model/tree.js';
import { type Fields, isDigits, type Path, same, type Value } from '../model/value.js';
import { fieldsUnder, isId, isPlainList, stampedValueAt } from '../union/fields.js';
import { removedPath } from '../union/removals.js';
import { type Evidence, isSuperseded, ownValue, type Surroundings, type Version } from './evidence.js';
import { fatesOf } from './fates.js';
import { LOOK_BACK } from './origin.js';
import { atomsOf } from './past-values.js';

/** Whether an entry is no direct edit. A commit that was laid over commands, as its hash shows, came from a branch that lacked them. */
export function keepsCommands({ source, joins, hash }: Entry): boolean {
  return source === 'write' || joins !== undefined || (hash?.endsWith('+') ?? false);
}

/** Whether an entry changes what its agent has said, and not only its file. */
export function saysSomething({ changes, stamps, touched, notes }: Entry): boolean {
  return changes.length > 0 || Boolean(stamps ?? touched ?? notes);
}

function isStatedSave(history: History, { base, guessed, parent }: Entry): boolean {
  return base !== undefined && !guessed && history.find(parent ?? '0')?.base !== base;
}

/**
 * The commands since the agent's last direct edit, on all the lines that were joined since, and the time of the first.
 * Old ones are not read. If there are any, the time is zero, so that every command's value counts as written since.
 * A file with no base at all may be a template, so for that a save from a stated base is no such edit.
 */
function lastCommands(
  history: History,
  head: Snapshot,
  version?: Version,
): { commands: Entry[]; since: number } {
  const open = new Set([head.id]);
  const isBare = version !== undefined && version.base === undefined;
  const commands: Entry[] = [];
  let since = Number.POSITIVE_INFINITY;
  for (const id of open) {
    const entry = history.find(id);
    if (!entry || !(keepsCommands(entry) || (isBare && isStatedSave(history, entry)))) continue;
    const isOld = entry.at < head.at - LOOK_BACK;
    const isCommand = entry.source === 'write' && saysSomething(entry);
    if (isCommand) commands.push(entry);
    if (isCommand || isOld) since = Math.min(since, isOld ? 0 : entry.at);
    for (const parent of isOld ? [] : parentsOf(entry)) open.add(parent);
  }
  return { commands, since };
}

/** What an entry changed in the file. */
function fileChangesOf(history: History, { id, parent, file, changes }: Entry): Change[] {
  if (file || parent === undefined || !history.find(parent)?.file) return file ?? changes;
  return diff(fileOf(history.snapshotOf(parent)), fileOf(history.snapshotOf(id)));
}

/** Whether a write took the place of this value of another agent's, or took this item out of a list. */
function hadReplaced(write: Stamped, value: Value): boolean {
  const print = fingerprint(value);
  return (
    rankingStamp(write).replaces?.some(([known]) => known === print || known.startsWith(`${print}/`)) ?? false
  );
}

/** A note for each field that the agent's last commands had removed for all, and that a direct edit has as it once was. */
export function removalsTakenBack({ history, origin, rules, past, version }: Evidence): Note[] {
  const notes = origin?.notes
    ? lastCommands(history, origin, version).commands.flatMap((entry) => entry.notes ?? [])
    : [];
  return notes.flatMap((note): Note | [] => {
    const path = removedPath(note);
    if (note.kind !== 'removed' || valueAt(fileOf(origin), path) !== undefined) return [];
    const atoms = atomsOf(fieldsUnder(rules, version.value, [path])).filter((atom) => !isId(atom.path));
    const isBack = atoms.some((atom) => past.held(atom).some(({ print }) => print === spelling(atom.value)));
    return isBack ? droppedNote(path, undefined, { at: note.stamps.stamp.at, source: 'write' }) : [];
  });
}

/** Whether a value is what a template has for a field that nobody has filled in. */
function isBlank(value: Value | undefined): boolean {
  return value === null || value === false || value === '' || same(value, ZERO);
}

/** A note for each write of those commands that the version leaves out, or where it puts back what stood before. `left` is the contribution after it. */
export function writesTakenBack(
  evidence: Omit<Surroundings, 'past'> & { version?: Version },
  after: Fields,
  left: Fields,
): Note[] {
  const { history, rules, origin, version } = evidence;
  if (!origin) return [];
  const { commands, since } = lastCommands(history, origin, version);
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
  const lost = fieldsUnder(rules, before, Number.isFinite(since) ? changedPaths(before, after) : []).flatMap(
    (field): Note | [] => {
      const { path } = field;
      const [own, now] = [stampedValueAt(origin, path), valueAt(after, path)];
      const isLoneId =
        isId(path) && (valueAt(origin.value, path.slice(0, -1)) as Fields | undefined)?.size === 1;
      if (!own || !isWritten(rankingStamp(own)) || same(field.value, now) || (isId(path) && !isLoneId))
        return [];
      // An `unset` may leave an empty map, which says nothing.
      if (now === undefined && same(field.value, new Map())) return [];
      if (isPlainList(field) && Array.isArray(own.value)) {
        // A `set` has written also the items that it kept.
        const isSet = (rankingStamp(own).orderedAt ?? 0) >= since;
        const items = stampedItems(own).filter(
          (item) =>
            (isWritten(item.stamp) || (isSet && !isStatedCopy(item.stamp))) &&
            !hasItem(valueAt(left, path), item.value) &&
            !isSuperseded(evidence, path, item),
        );
        const back = (Array.isArray(now) ? now : []).filter(
          (item) =>
            !hasItem(field.value, item) &&
            (earlierAt(path).some((old) => hasItem(old, item)) || hadReplaced(own, item)),
        );
        return items.length + back.length
          ? droppedNote(
              path,
              items.map(({ value }) => value),
              rankingStamp(own),
              back,
            )
          : [];
      }
      // A count that is lower again was worked out without some increment.
      const isLowered =
        rankingStamp(own).counted &&
        isDigits(now) &&
        isDigits(field.value) &&
        compareNumbers(now, field.value) < 0;
      const isTakenBack =
        isLowered ||
        (isBlank(now) && earlierAt(path).length === 0) ||
        now === undefined ||
        // A `whole` record is one field, but history has the changes of its parts.
        pathsOf(diff(field.value, now, path)).some((part) =>
          earlierAt(part).some((old) => same(old, valueAt(after, part))),
        ) ||
        hadReplaced(own, now);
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

/**
 * A note for each place that is back as it was before those commands, or before an undo among them. Not all of that
 * shows in stamps: an undo and an import give old ones, and a removal none. A save from a stated base touches only its
 * own differences, so it can take back only the undo of a save from that base.
 */
export function commandsReverted(evidence: Evidence, left: Fields): Note[] {
  const { history, origin, base, version } = evidence;
  if (!origin) return [];
  const { commands } = lastCommands(history, origin, version);
  const isStated = base?.kind === 'stated';
  return commands
    .filter((entry) => isUndo(entry) || (!isStated && entry === commands.at(-1)))
    .flatMap(({ parent }) => {
      const before = parent === undefined ? undefined : history.snapshotOf(parent);
      if ((parent !== undefined && !before) || (isStated && before?.base !== version.base)) return [];
      return fatesOf(evidence, before?.value ?? new Map(), origin.value, left);
    })
    .flatMap(({ path, lost, isBack }) => {
      const own = ownValue(evidence, path);
      return lost && isBack && !(own && isCopy(rankingStamp(own))) ? lost : [];
    });
}
