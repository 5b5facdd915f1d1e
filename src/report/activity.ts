import { isReturn } from '../history/snapshot.js';
import { brief } from '../model/text.js';
import type { Week } from '../model/weeks.js';
import type { FieldEvent } from './timeline.js';

const MAX_AGENTS = 50;
const MAX_ROWS = 50;
const MAX_OVERRIDES = 100;

/** All of a week's changes to one field by one agent. Values are already cut to a line. */
export interface Row {
  from?: string;
  to?: string;
  /** For a list that was edited in place. */
  items?: { added: number; removed: number; last?: string };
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

/** A week's events, folded to a bounded size: all are counted, the latest are kept. */
export interface Activity {
  perDay: number[];
  totals: Map<string, number>;
  /** Agents and their fields, each from the least to the most recently changed. */
  rows: Map<string, Map<string, Row>>;
  overrides: Override[];
  overrideCount: number;
}

export function noActivity(): Activity {
  return {
    perDay: [0, 0, 0, 0, 0, 0, 0],
    totals: new Map(),
    rows: new Map(),
    overrides: [],
    overrideCount: 0,
  };
}

function touch<T>(map: Map<string, T>, key: string, value: T, limit: number): void {
  map.delete(key);
  map.set(key, value);
  if (map.size > limit) map.delete(map.keys().next().value as string);
}

export function addEvent(activity: Activity, week: Week, event: FieldEvent): void {
  const { agent, field, action, from, to, overrode, revealed } = event;
  if ((action === 'renewed' && !overrode) || isReturn(event) || event.source === 'copied') return;
  const day = week.days.findLastIndex((start) => start <= event.at);
  activity.perDay[day] = (activity.perDay[day] ?? 0) + 1;
  activity.totals.set(agent, (activity.totals.get(agent) ?? 0) + 1);

  const rows = activity.rows.get(agent) ?? new Map<string, Row>();
  touch(activity.rows, agent, rows, MAX_AGENTS);
  const before = action === 'renewed' ? to : from;
  const row = rows.get(field) ?? { from: before === undefined ? undefined : brief(before), count: 0, day };
  touch(rows, field, row, MAX_ROWS);
  row.count++;
  row.day = day;
  if (event.added && event.removed) {
    const last = event.added.at(-1);
    row.items = {
      added: (row.items?.added ?? 0) + event.added.length,
      removed: (row.items?.removed ?? 0) + event.removed.length,
      last: last === undefined ? row.items?.last : brief(last),
    };
    if (row.count === 1) row.from = event.removed.length ? brief(event.removed) : '[…]';
  } else {
    row.to = to === undefined ? undefined : brief(to);
    row.items = undefined;
  }

  const other = overrode ?? revealed;
  if (!other) return;
  const value = overrode && (row.items ? 'an edited list' : row.to);
  activity.overrides.push({ day, field, agent, value, other: other.agent, otherValue: brief(other.value) });
  activity.overrideCount++;
  if (activity.overrides.length > MAX_OVERRIDES) activity.overrides.shift();
}
