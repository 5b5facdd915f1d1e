// The merged state as lines of a brief: one for each field, small map or list item.

import type { Agent } from '../history/agent.js';
import { contentStep } from '../model/fingerprint.js';
import { brief, oneLine, plural } from '../model/text.js';
import {
  CLAIM_KEYS,
  childrenOf,
  isFinishing,
  isScalar,
  type Path,
  STATUS_KEYS,
  type Value,
} from '../model/value.js';
import { rankingStampAt } from '../union/fields.js';
import type { Merged } from '../union/merged.js';
import type { View } from '../union/view.js';

export interface BriefRow {
  path: Path;
  value: Value;
  agents: string[];
  /** When it last changed. */
  at: number;
  /** 0 for a field or an open item; higher for what matters less. */
  rank: number;
  /** For a row that only counts a list's older records: those. */
  older?: BriefRow[];
}

const MAX_LINE = 200;
/** Beyond these, a list's open items wait until every other field is shown. */
const MAX_ITEMS = 12;
const LAST_ITEMS = 3;

function agentsOf({ by, parts }: Merged): string[] {
  return by ?? [...new Set(parts?.flatMap(agentsOf))];
}

function isFinished(value: Value): boolean {
  return value instanceof Map && [...value].some(([key, field]) => isFinishing(key, field));
}

/** Open items come first. Of finished ones, and of a long list of mere records, the last few will do. */
function rankItems(items: BriefRow[], path: Path): BriefRow[] {
  const hasStatus = ({ value }: BriefRow): boolean =>
    value instanceof Map && STATUS_KEYS.some((key) => value.has(key));
  const isOpen = (item: BriefRow): boolean =>
    item.rank === 0 && (hasStatus(item) || items.length <= MAX_ITEMS);
  const newest = items.toReversed().sort((a, b) => b.at - a.at);
  const open = newest.filter(isOpen).map((item, i) => (i < MAX_ITEMS ? item : { ...item, rank: 2 }));
  const closed = newest.flatMap((item) => (isOpen(item) ? [] : { ...item, rank: 1 }));
  const older = closed.slice(LAST_ITEMS);
  return older.length < 2
    ? [...open, ...closed]
    : [...open, ...closed.slice(0, LAST_ITEMS), { ...(older[0] as BriefRow), path, older }];
}

export function rowsOf({ whole: { root }, rules }: View, agents: Agent[]): BriefRow[] {
  const heads = new Map(agents.map(({ name, heads: [head] }) => [name, head]));
  const rows: BriefRow[] = [];
  const rowOf = (part: Merged, path: Path, own: Path, by: string[]): BriefRow => {
    const times = by.map((agent) => rankingStampAt(heads.get(agent), own)?.at ?? heads.get(agent)?.at ?? 0);
    const minor = path.includes(CLAIM_KEYS) || rules.isTimestamp(own) || isFinished(part.value);
    return {
      path,
      value: part.value,
      agents: by,
      at: times.reduce((a, b) => Math.max(a, b), 0),
      rank: Number(minor),
    };
  };
  /** `own` is the path in the agents' files, which lacks the agent's name under `per_agent`. */
  const visit = (part: Merged, path: Path, own: Path, credited: string[] | undefined): void => {
    const by = part.by ?? credited;
    const parts =
      part.parts ??
      (isScalar(part.value) ? [] : childrenOf(part.value).map(([step, value]): Merged => ({ step, value })));
    const isKeyedList = parts.some(({ step }) => typeof step === 'object') && !path.includes(CLAIM_KEYS);
    const agentsHere = path.length && !isKeyedList ? (by ?? agentsOf(part)) : [];
    const splits =
      typeof parts[0]?.step === 'string' &&
      (part.rule === 'per_agent' ||
        agentsHere.length !== 1 ||
        parts.length > 12 ||
        oneLine(part.value).length > MAX_LINE);
    if (isKeyedList) {
      const items = parts.map((item) => {
        const step = item.step ?? contentStep(item.value);
        return rowOf(item, [...path, step], [...own, step], item.by ?? by ?? agentsOf(item));
      });
      for (const row of rankItems(items, path)) rows.push(row);
    } else if (splits && !path.includes(CLAIM_KEYS)) {
      for (const inner of parts) {
        const step = inner.step as string;
        visit(inner, [...path, step], part.rule === 'per_agent' ? own : [...own, step], by);
      }
    } else if (path.length) rows.push(rowOf(part, path, own, agentsHere));
  };
  visit(root, [], [], undefined);
  return rows.sort((a, b) => a.rank - b.rank || b.at - a.at);
}

/** A row's value on one line, and whether that is all of it. */
export function valueLine({ path, value, older }: BriefRow): { text: string; whole: boolean } {
  if (older)
    return { text: `${older.length} older items are left out; get this path for them`, whole: false };
  const step = path.at(-1);
  const shown =
    value instanceof Map && typeof step === 'object'
      ? new Map([...value].filter(([key]) => key !== step.by))
      : value;
  const text = brief(shown, MAX_LINE + 1);
  if (text.length <= MAX_LINE) return { text, whole: true };
  if (!Array.isArray(value)) return { text, whole: false };
  return {
    text: `${plural(value.length, 'item')}, ending ${value
      .slice(-LAST_ITEMS)
      .map((item) => brief(item, 70))
      .join('; ')}`,
    whole: false,
  };
}
