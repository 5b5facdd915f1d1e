// Joins two lines of one agent's history, field by field. A command stands whatever became of the file, and so does a save with a base.
// Any other change stands unless the file shows that git, or whoever merged it, chose the other side. It is then dropped.

import { agreeAt, applyChanges, diff, pathsOf } from '../model/diff.js';
import { unsetField } from '../model/edit.js';
import { contentStep } from '../model/fingerprint.js';
import { addNote, droppedNote, type Note, notedValue, sameNote } from '../model/note.js';
import { overlap } from '../model/path.js';
import {
  cloneStamps,
  isCopy,
  later,
  listOf,
  putStamps,
  rankingStamp,
  type Stamped,
  type StampedItem,
  type Stamps,
  sameStamp,
  sameStamps,
  stampedItems,
} from '../model/stamp.js';
import { hasItem, parentToChange, putChild, spliceList, valueAt } from '../model/tree.js';
import {
  clone,
  type Fields,
  type Path,
  type Step,
  same,
  shapeOf,
  stepKey,
  type Value,
} from '../model/value.js';
import { fellowCounts, joinCounts } from '../union/counts.js';
import { changedAt, isContentStep, isId, isKeyed, itemsOf, stampedValueAt } from '../union/fields.js';
import { byAppend } from '../union/items.js';
import { byItemName, inOrderOfTime } from '../union/plain-lists.js';
import { type AgentValue, agentValueOf } from '../union/ranking.js';
import { stampedFields } from '../union/removals.js';
import type { Rules } from '../union/rules.js';
import type { AgentHistory } from './agent.js';
import { lastTwins, onlyJoins, partingOf } from './parting.js';
import { type Checkpoint, type Entry, fileOf, isUndo, type Snapshot } from './snapshot.js';

/** One line's state, with the entries that it ends in. */
export type Line = Checkpoint & { ids: string[] };

interface Side {
  state: Checkpoint;
  /** Its state where the two parted. */
  base: Checkpoint | undefined;
  /** The paths that its commands and such saves have changed since. */
  commanded: Path[];
  /** Those that an undo has changed. */
  undone: Path[];
}

/** What one side has at one path. */
interface Part {
  now: Stamped | undefined;
  was: Stamped | undefined;
  changed: boolean;
  commanded: boolean;
  /** Whether the joined file has what this side's file has. */
  chosen: boolean;
}

/** A saved state brings in other agents' values. Those are no writes, so they neither beat one nor are missed. */
function isOnlyCopy(held: Stamped | undefined): boolean {
  return held !== undefined && isCopy(rankingStamp(held));
}

function isEarlierRecord(one: Stamped | undefined, other: Stamped | undefined): boolean {
  if (!one || !other || !same(one.value, other.value) || isOnlyCopy(one) || isOnlyCopy(other)) return false;
  return rankingStamp(one).at < rankingStamp(other).at;
}

function joinLists(ours: Stamped, theirs: Stamped, base: Stamped | undefined): Stamped {
  const keyed = (list: Stamped | undefined): Map<string, StampedItem> =>
    byItemName(list && Array.isArray(list.value) ? stampedItems(list) : []);
  const [one, other, old] = [keyed(ours), keyed(theirs), keyed(base)];
  // What both have gained is as old as the first of the two.
  const timeOf = (key: string, { stamp }: StampedItem): number =>
    Math.min(stamp.at, (old.has(key) ? undefined : other.get(key))?.stamp.at ?? stamp.at);
  const run = (
    items: Map<string, StampedItem>,
    stays: (key: string) => boolean,
  ): { item: StampedItem; time: number }[] =>
    [...items].flatMap(([key, item]) => (stays(key) ? { item, time: timeOf(key, item) } : []));
  const items = inOrderOfTime([
    run(one, (key) => other.has(key) || !old.has(key)),
    run(other, (key) => !one.has(key) && !old.has(key)),
  ]);
  const stamps = [rankingStamp(ours), rankingStamp(theirs)] as const;
  const replaces = stamps.flatMap((stamp) => stamp.replaces ?? []);
  return listOf(items, { ...later(...stamps), replaces: replaces.length ? replaces : undefined });
}

class Joiner {
  readonly value: Fields;
  readonly stamps: Stamps;
  readonly notes: Map<string, Note>;

  constructor(
    private readonly agent: string,
    private readonly rules: Rules,
    private readonly sides: [Side, Side],
    private readonly file: Fields | undefined,
  ) {
    const [{ state: ours, base }, theirs] = sides;
    [this.value, this.stamps, this.notes] = [
      clone(ours.value),
      cloneStamps(ours.stamps),
      new Map(ours.notes),
    ];
    for (const [key, note] of theirs.base?.notes ?? [])
      if (!theirs.state.notes?.has(key) && sameNote(note, base?.notes?.get(key))) this.notes.delete(key);
    for (const [key, note] of theirs.state.notes ?? [])
      if (!sameNote(note, theirs.base?.notes?.get(key))) addNote(this.notes, note);
    this.joinChildren([], ours, theirs.state);
  }

  private partOf({ state, base, commanded }: Side, path: Path): Part {
    const [now, was] = [stampedValueAt(state, path), stampedValueAt(base, path)];
    return {
      now,
      was,
      changed: !same(now?.value, was?.value) || (now !== undefined && !sameStamps(now.stamps, was?.stamps)),
      commanded: commanded.some((one) => overlap(one, path)),
      chosen: this.file !== undefined && same(valueAt(fileOf(state), path), valueAt(this.file, path)),
    };
  }

  /** Undefined for a value that is one field. */
  private stepsOf({ value }: Stamped, path: Path): Step[] | undefined {
    const { rule, final } = this.rules.governing(path);
    if ((rule === 'whole' && final) || isContentStep(path.at(-1))) return undefined;
    if (value instanceof Map) return [...value.keys()];
    return Array.isArray(value) && isKeyed(value, rule)
      ? itemsOf(value, rule).map(({ step }) => step)
      : undefined;
  }

  private joinChildren(path: Path, ours: Stamped, theirs: Stamped): void {
    const steps = [ours, theirs].flatMap((one) => this.stepsOf(one, path) ?? []);
    for (const step of new Map(steps.map((one) => [stepKey(one), one])).values()) this.join([...path, step]);
  }

  private take(path: Path, stamped: Stamped | undefined): void {
    if (!stamped) unsetField(this.value, path);
    else {
      putChild(parentToChange(this.value, path), path.at(-1) as Step, clone(stamped.value));
      putStamps(this.stamps, path, stamped.stamps);
    }
  }

  private join(path: Path): void {
    const [ours, theirs] = this.sides.map((side) => this.partOf(side, path)) as [Part, Part];
    const isAlike =
      ours.now && same(ours.now.value, theirs.now?.value) && sameStamps(ours.now.stamps, theirs.now?.stamps);
    if (isAlike) return;
    if (!ours.changed && !theirs.changed) {
      // Two clones have dated one version. Whoever has read it in either must know it at the time that holds.
      if (isEarlierRecord(theirs.now, ours.now)) this.take(path, theirs.now);
      return;
    }
    if (ours.now && theirs.now && this.joinBoth(path, ours, theirs)) return;
    const isPassedOver = (one: Part, other: Part): boolean =>
      other.chosen &&
      !isOnlyCopy(other.now) &&
      !one.chosen &&
      (!one.commanded || (other.changed && !same(one.now?.value, one.was?.value)));
    const timeOf = ({ changed, now }: Part, { state }: Side): number =>
      !changed ? -1 : isOnlyCopy(now) ? 0 : changedAt(state, path);
    const isTheirs =
      isPassedOver(ours, theirs) ||
      (!isPassedOver(theirs, ours) && timeOf(theirs, this.sides[1]) > timeOf(ours, this.sides[0]));
    const [winner, loser] = isTheirs ? [theirs, ours] : [ours, theirs];
    if (isTheirs) this.take(path, theirs.now);
    this.noteLoser(path, loser, winner, this.sides[isTheirs ? 0 : 1]);
  }

  private noteLoser(path: Path, loser: Part, winner: Part, { state, base }: Side): void {
    if (!loser.changed) return;
    if (!loser.now) {
      if (winner.now && !isOnlyCopy(loser.was))
        addNote(this.notes, droppedNote(path, undefined, { at: changedAt(state, path), source: 'write' }));
      return;
    }
    for (const { path: field, value, stamp } of stampedFields(this.rules, state, path)) {
      const [was, kept] = [stampedValueAt(base, field), stampedValueAt(this, field)];
      const added = Array.isArray(value) && !loser.commanded ? value : [];
      const lost = added.filter((item) => ![was, kept].some((list) => hasItem(list?.value, item)));
      const count = stamp.counted ?? (winner.changed && kept ? rankingStamp(kept).counted : undefined);
      // What git had put back on one side is no write.
      const isOld =
        was && (stamp.at < rankingStamp(was).at ? !loser.commanded : sameStamp(stamp, rankingStamp(was)));
      if (isCopy(stamp) || isId(field)) continue;
      if (lost.length) addNote(this.notes, droppedNote(field, lost, stamp));
      else if (!isOld && (count || !same(kept?.value, value)))
        // An edit that has come to the same number as an increment is another change.
        addNote(
          this.notes,
          droppedNote(field, value, same(kept?.value, value) ? { ...stamp, counted: count } : stamp),
        );
    }
  }

  /** Joins two values of which neither has to give way. False if one has to. */
  private joinBoth(path: Path, ours: Part, theirs: Part): boolean {
    const [one, other] = [ours, theirs].map(({ now }) =>
      agentValueOf({ agent: this.agent, ...(now as Stamped) }),
    ) as [AgentValue, AgentValue];
    const step = path.at(-1);
    if (
      typeof step === 'object' &&
      this.rules.governing(path.slice(0, -1)).rule !== 'union' &&
      byAppend([one, other], step).length > 1
    ) {
      if (ours.was) return false;
      const list = valueAt(this.value, path.slice(0, -1)) as Value[];
      spliceList(list, list.length, 0, [clone(other.value)]);
      putStamps(this.stamps, [...path.slice(0, -1), contentStep(other.value)], { stamp: other.stamp });
      return true;
    }
    const isDivided = [one, other].some((held) => this.stepsOf(held, path));
    if (isDivided && shapeOf(one.value) === shapeOf(other.value)) {
      this.joinChildren(path, one, other);
      return true;
    }
    if (!ours.changed || !theirs.changed) return false;
    const start = ours.was ?? notedValue(this.sides[0].base?.notes, path);
    if (fellowCounts(one, [one, other]).length === 2) {
      // Both may have undone the same increment, which must not be taken off twice.
      if (this.sides.every(({ undone }) => undone.some((place) => overlap(place, path)))) return false;
      const { value, stamp } = joinCounts(one, other, start?.stamps.stamp);
      this.take(path, { value, stamps: { stamp } });
      return true;
    }
    const areLists =
      Array.isArray(one.value) && Array.isArray(other.value) && one.stamp.family === other.stamp.family;
    if (!areLists || (ours.chosen !== theirs.chosen && !ours.commanded && !theirs.commanded)) return false;
    this.take(path, joinLists(one, other, start));
    return true;
  }
}

/** Whether git's merge by lines can have made a list of two others: it has no item of its own, and all that both have in one order. */
function isMixOf(list: Value | undefined, ours: Value | undefined, theirs: Value | undefined): boolean {
  if (!Array.isArray(list) || !Array.isArray(ours) || !Array.isArray(theirs) || same(ours, theirs))
    return false;
  const [common, theirCommon] = [
    ours.filter((item) => hasItem(theirs, item)),
    theirs.filter((item) => hasItem(ours, item)),
  ];
  return (
    list.every((item) => hasItem(ours, item) || hasItem(theirs, item)) &&
    (!same(common, theirCommon) || common.every((item) => hasItem(list, item)))
  );
}

/** For a file that one side has deleted or renamed: what the other side wrote meanwhile is no part of that, and must not go unseen. */
export function withAllDropped(rules: Rules, joined: Line): Line {
  const notes = new Map(joined.notes);
  for (const { path, value, stamp } of stampedFields(rules, joined, []))
    if (!isCopy(stamp) && !isId(path)) addNote(notes, droppedNote(path, value, stamp));
  return { ...joined, value: new Map(), file: undefined, notes: notes.size ? notes : undefined };
}

export function lineOf(snapshot: Snapshot): Line {
  return { ...snapshot, ids: [snapshot.id] };
}

/** `file` is what the agent's file has come to, if that tells anything. */
export function joinLines(agent: AgentHistory, rules: Rules, ours: Line, theirs: Line, file?: Fields): Line {
  const { history, name } = agent;
  const { sides, common } = partingOf(history, ours.ids, theirs.ids);
  const pairs = lastTwins(sides);
  const [twins] = pairs;
  // Where neither has changed a field since, it stands as `ours` has it. So that must be the one that had less to guess.
  const guesses = (i: 0 | 1): number =>
    sides[i].filter(({ guessed, at }) => guessed && at <= (twins?.[i].at ?? 0)).length;
  if (guesses(0) > guesses(1)) return joinLines(agent, rules, theirs, ours, file);
  const joined = (ids: string[]): Line | undefined => {
    const [first, ...more] = ids.flatMap((id) => history.snapshotOf(id) ?? []).map(lineOf);
    return first && more.reduce((all, one) => joinLines(agent, rules, all, one), first);
  };
  // Twins are more entries that both sides have.
  const withTwins = (i: number): string[] => {
    const ids = pairs.map((pair) => (pair[i] as Entry).id);
    return [...ids, ...common.filter((one) => partingOf(history, ids, [one]).sides[1].length > 0)];
  };
  // A saved state shows nothing of the commands before it. So what only one twin has of those is still news.
  const baseAtTwin = (i: 0 | 1, both: [Entry, Entry]): Line | undefined => {
    const own = joined(withTwins(i));
    const hasCommands = sides[i].some(({ source, at }) => source === 'write' && at < both[i].at);
    const other = hasCommands && both[i].base && !both[1 - i]?.guessed && joined(withTwins(1 - i));
    return own && other ? { ...own, value: other.value } : own;
  };
  // An entry that git put aside is no side of its own. What it had is not new if the file still has it.
  const base = sides[1].length === 0 ? ours : twins ? undefined : joined(common);
  const isStated = ({ source, base: named, parent, joins }: Entry): boolean =>
    source === 'write' || (named !== undefined && !joins && named !== history.find(parent ?? '0')?.base);
  const sideOf = (state: Line, i: 0 | 1): Side => {
    const commands = sides[i].filter(
      (entry) => isStated(entry) && (entry.at > (twins?.[i].at ?? 0) || entry.source === 'write'),
    );
    return {
      state,
      base: twins ? baseAtTwin(i, twins) : base,
      commanded: commands.flatMap(({ changes }) => pathsOf(changes)),
      undone: commands.filter(isUndo).flatMap(({ changes }) => pathsOf(changes)),
    };
  };
  const { value, stamps, notes } = onlyJoins(sides[1])
    ? ours
    : onlyJoins(sides[0])
      ? theirs
      : new Joiner(name, rules, [sideOf(ours, 0), sideOf(theirs, 1)], file);
  // The file's changes that came from the other side are no edits.
  const joinedFile = clone(fileOf(ours));
  if (file)
    applyChanges(
      joinedFile,
      diff(joinedFile, file).filter(
        ({ path }) =>
          [fileOf(theirs), value].some((other) => agreeAt(file, other)(path)) ||
          isMixOf(valueAt(file, path), valueAt(fileOf(ours), path), valueAt(fileOf(theirs), path)),
      ),
    );
  return {
    value,
    stamps,
    notes: notes?.size ? notes : undefined,
    file: joinedFile,
    ids: [...ours.ids, ...theirs.ids],
  };
}
