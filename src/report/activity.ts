// A week's events, folded to a bounded size: all are counted, the latest are kept.

import { isReturn } from '../history/snapshot.js';
import { formatPath } from '../model/path.js';
import { brief, clip } from '../model/text.js';
import { type Item, isFinishing, type Path, STATUS_KEYS, type Value } from '../model/value.js';
import type { Week } from '../model/weeks.js';
import { isId } from '../union/fields.js';
import type { FieldEvent } from './events.js';

const MAX_AGENTS = 50;
export const MAX_ROWS = 50;
const MAX_OVERRIDES = 100;
const MAX_NAMED = 4;
const MAX_FINISHED = 20;
/** After this many new keys in one map, the rest are only counted. */
const MAX_NEW_KEYS = 6;
const VALUE_LENGTH = 60;

/** Where one field went in the week. Values are already cut to a line; undefined is no value. */
export interface Course {
  from: string | undefined;
  to: string | undefined;
  /** The first few other values that it had in between. */
  via: string[];
  count: number;
}

/** What one agent did to one field, list item or list. */
export interface Row {
  /** By field inside the item; '' for the field itself. */
  courses: Map<string, Course>;
  added: number;
  removed: number;
  /** The last few of what was added. */
  names: string[];
  count: number;
  day: number;
}

export interface Override {
  day: number;
  field: string;
  agent: string;
  /** Undefined where the agent withdrew its value, so that the other's came back. */
  value?: string;
  other: string;
  otherValue: string;
}

interface Work {
  changes: number;
  lastDay: number;
  /** From the least to the most recently changed. */
  rows: Map<string, Row>;
  /** By map: how many keys were added to it. */
  newKeys: Map<string, number>;
}

export interface Activity {
  perDay: number[];
  /** Only the first agents of a busy week have rows. */
  agents: Map<string, Work>;
  overrides: Override[];
  overrideCount: number;
  handoffs: number;
  /** The last few items that were finished, by path, and how many there were. */
  finished: Map<string, string>;
  finishedCount: number;
}

export function noActivity(): Activity {
  return {
    perDay: [0, 0, 0, 0, 0, 0, 0],
    agents: new Map(),
    overrides: [],
    overrideCount: 0,
    handoffs: 0,
    finished: new Map(),
    finishedCount: 0,
  };
}

/** A copy to which the events of some agents can be added. */
export function copyOfActivity({ agents, ...rest }: Activity, changing: string[]): Activity {
  const copy = { ...structuredClone(rest), agents: new Map(agents) };
  for (const agent of new Set(changing))
    if (agents.has(agent)) copy.agents.set(agent, structuredClone(agents.get(agent) as Work));
  return copy;
}

function touch<T>(map: Map<string, T>, key: string, value: T, limit: number): T {
  map.delete(key);
  map.set(key, value);
  if (map.size > limit) map.delete(map.keys().next().value as string);
  return value;
}

function short(value: Value | undefined): string | undefined {
  if (value === undefined) return undefined;
  return brief(
    typeof value === 'string' && value.includes('\n')
      ? value.slice(0, 200).trim().replace(/\s+/g, ' ')
      : value,
    VALUE_LENGTH,
  );
}

function rowFor({ rows }: Work, key: string, day: number): Row {
  const row = touch(
    rows,
    key,
    rows.get(key) ?? { courses: new Map(), added: 0, removed: 0, names: [], count: 0, day },
    MAX_ROWS,
  );
  row.count++;
  row.day = day;
  return row;
}

function addNames(row: Row, names: string[], count = names.length): void {
  row.added += count;
  row.names = [...row.names, ...names].slice(-MAX_NAMED);
}

function extendCourse(
  { courses }: Row,
  key: string,
  { action, from, to, replaced, overrode }: FieldEvent,
): void {
  const known = courses.get(key);
  const course = known ?? {
    from: short((replaced ?? overrode)?.value ?? (action === 'renewed' ? to : from)),
    to: undefined,
    via: [],
    count: 0,
  };
  if (
    known?.to !== undefined &&
    known.to !== known.from &&
    !known.via.includes(known.to) &&
    known.via.length < MAX_NAMED
  )
    known.via.push(known.to);
  course.to = short(to);
  course.count++;
  if (courses.size < MAX_NEW_KEYS) courses.set(key, course);
}

function addToRows(work: Work, day: number, event: FieldEvent): void {
  const { path, field, action, added, removed, inNewItem } = event;
  const depth = path.findIndex((step) => typeof step === 'object');
  const item = path[depth] as Item | undefined;
  if (
    item &&
    (inNewItem || action === 'removed') &&
    path.length <= depth + 2 &&
    (isId(path) || event.forAll)
  ) {
    const row = rowFor(work, formatPath(path.slice(0, depth)), day);
    if (inNewItem) addNames(row, [clip(item.id, VALUE_LENGTH)]);
    else row.removed++;
  } else if (item && (inNewItem || isId(path) || action === 'removed')) {
    // The fields of an item that comes or goes need no rows of their own.
    const row = work.rows.get(formatPath(path.slice(0, depth)));
    if (row) row.count++;
  } else if (item)
    extendCourse(
      rowFor(work, formatPath(path.slice(0, depth + 1)), day),
      formatPath(path.slice(depth + 1)),
      event,
    );
  else if (added && removed) {
    const row = rowFor(work, field, day);
    addNames(
      row,
      added.slice(-MAX_NAMED).map((one) => brief(one, VALUE_LENGTH)),
      added.length,
    );
    row.removed += removed.length;
  } else if (action === 'added' && !event.overrode && isBulk(work, path))
    addNames(rowFor(work, formatPath(path.slice(0, -1)), day), [String(path.at(-1))]);
  else extendCourse(rowFor(work, field, day), '', event);
}

function isBulk({ newKeys }: Work, path: Path): boolean {
  const parent = path.length > 1 ? formatPath(path.slice(0, -1)) : '';
  return touch(newKeys, parent, (newKeys.get(parent) ?? 0) + 1, MAX_ROWS) > MAX_NEW_KEYS;
}

/** A list item whose status became done, and has not changed again. One that was done when it was added is only a record. */
function noteFinished(activity: Activity, { path, to, inNewItem, title }: FieldEvent): void {
  const [item, field] = [path.at(-2), path.at(-1)];
  if (typeof item !== 'object' || inNewItem || to === undefined || !STATUS_KEYS.includes(field as string))
    return;
  const key = formatPath(path.slice(0, -1));
  if (activity.finished.delete(key)) activity.finishedCount--;
  if (!isFinishing(field, to)) return;
  activity.finishedCount++;
  touch(activity.finished, key, clip(title ? `${item.id} ${title}` : item.id, VALUE_LENGTH), MAX_FINISHED);
}

export function addEvent(activity: Activity, week: Week, event: FieldEvent): void {
  const { agent, field, action, overrode, revealed, replaced } = event;
  if (isReturn(event) || event.source === 'copied') return;
  const day = week.days.findLastIndex((start) => start <= event.at);
  const work = activity.agents.get(agent) ?? {
    changes: 0,
    lastDay: day,
    rows: new Map(),
    newKeys: new Map(),
  };
  work.lastDay = day;
  activity.agents.set(agent, work);
  if (action === 'renewed' && !overrode && !replaced) return;
  activity.perDay[day] = (activity.perDay[day] ?? 0) + 1;
  work.changes++;
  if (work.rows.size > 0 || activity.agents.size <= MAX_AGENTS) addToRows(work, day, event);
  noteFinished(activity, event);
  if (replaced) activity.handoffs++;
  const other = overrode ?? revealed;
  if (!other) return;
  const value = overrode && (event.added ? 'an edited list' : (short(event.to) ?? 'what was left'));
  activity.overrides.push({
    day,
    // A removal has no value of its own, so its row is about the map that was left.
    field: action === 'removed' ? (event.contested ?? field) : field,
    agent,
    value,
    other: other.agent,
    otherValue: brief(other.value, VALUE_LENGTH),
  });
  activity.overrideCount++;
  if (activity.overrides.length > MAX_OVERRIDES) activity.overrides.shift();
}
