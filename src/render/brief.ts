// The text of a brief: what matters most, within a budget of bytes. A harness may cut by those.

import type { Agent } from '../history/agent.js';
import { diff } from '../model/diff.js';
import { formatPath } from '../model/path.js';
import { brief, clip, plural, printable, some } from '../model/text.js';
import { valueAt } from '../model/tree.js';
import { type Fields, isScalar, type Path, same, type Value } from '../model/value.js';
import type { View } from '../union/view.js';
import { ageOf } from './advice.js';
import { type BriefRow, rowsOf, valueLine } from './brief-rows.js';

/** For the line that says what was left out. */
const FOOTER_ROOM = 190;

const MAX_LINE = 500;

/** Its text is made only if it may fit. `path` is set if it shows all of that field. */
type Line = () => { text: string; path?: Path };

class Section {
  readonly shown: ReturnType<Line>[] = [];

  constructor(
    readonly title: string,
    readonly lines: Line[],
  ) {}

  get omitted(): number {
    return this.lines.length - this.shown.length;
  }

  /** Takes lines in order while they fit. Gives the room that they took. */
  fill(room: number): number {
    let used = 0;
    while (this.omitted > 0) {
      const { text, path } = (this.lines[this.shown.length] as Line)();
      const line = `- ${clip(printable(text), MAX_LINE)}`;
      const cost = Buffer.byteLength(line) + 1 + (this.shown.length ? 0 : this.title.length + 5);
      if (used + cost > room) break;
      this.shown.push({ text: line, path: text.length > MAX_LINE ? undefined : path });
      used += cost;
    }
    return used;
  }

  get text(): string {
    return this.shown.length
      ? `\n## ${this.title}\n${this.shown.map(({ text }) => `${text}\n`).join('')}`
      : '';
  }
}

/** The first few of each kind come before the rest of any, so that many conflicts hide no claim. */
function interleaved(kinds: string[][]): string[] {
  return [...kinds.flatMap((lines) => lines.slice(0, 3)), ...kinds.flatMap((lines) => lines.slice(3))];
}

function fieldLine(row: BriefRow, was?: Value): Line {
  return () => {
    const { text, whole } = valueLine(row);
    const before = was !== undefined && isScalar(was) ? `; was ${brief(was, 40)}` : '';
    return {
      text: `${formatPath(row.path)}: ${text} (${some(row.agents, 3)}, ${ageOf(row.at)}${before})`,
      path: whole ? row.path : undefined,
    };
  };
}

/** The rows that other agents have changed since an earlier state, and a line for what is gone. */
function changesSince(
  before: View,
  now: View,
  rows: BriefRow[],
  agent: string,
): { changed: Set<BriefRow>; lines: Line[] } {
  const old = before.whole.root.value as Fields;
  const isOthers = ({ agents }: BriefRow): boolean => agents.some((name) => name !== agent);
  const isNews = (row: BriefRow): boolean => isOthers(row) && !same(valueAt(old, row.path), row.value);
  // An item that was there before and has been finished since is news; a hundred new records are not.
  const changed = new Set(
    rows
      .flatMap((row) => row.older?.filter(({ path }) => valueAt(old, path) !== undefined) ?? row)
      .filter(isNews),
  );
  const gone = diff(old, now.whole.root.value).flatMap(({ op, path }) =>
    op === 'remove' ? formatPath(path) : [],
  );
  const lines = [...changed].map((row) => fieldLine(row, valueAt(old, row.path)));
  return { changed, lines: gone.length ? [() => ({ text: `Removed: ${some(gone, 6)}` }), ...lines] : lines };
}

function footer([attention, changes, fields]: Section[]): string {
  const parts = [
    attention?.omitted && `${attention.omitted} for attention (conflicts, status)`,
    changes?.omitted && `${plural(changes.omitted, 'change')} (log)`,
    fields?.omitted && `${plural(fields.omitted, 'field')} (get PATH)`,
  ].filter(Boolean);
  return parts.length
    ? `\nLeft out: ${parts.join(', ')}. Run those hermes-state commands, or their tools.\n`
    : '';
}

export interface BriefInput {
  agent: string | undefined;
  budget: number;
  view: View;
  agents: Agent[];
  /** The state as of the agent's last brief. */
  before: View | undefined;
  /** Each list is one kind of matter. */
  matters: string[][];
}

export interface BriefText {
  text: string;
  /** How many lines of each section did not fit. */
  omitted: { attention: number; changes: number; fields: number };
}

/** `paths` are the fields that it shows whole. */
export function renderBrief({
  agent,
  budget,
  view,
  agents,
  before,
  matters,
}: BriefInput): BriefText & { paths: Path[] } {
  const rows = rowsOf(view, agents);
  const since = before && changesSince(before, view, rows, agent as string);
  const sections = [
    new Section(
      'Needs your attention',
      interleaved(matters).map((text) => () => ({ text })),
    ),
    new Section('Changed by others since your last brief', since?.lines ?? []),
    new Section(
      since?.lines.length ? 'Other fields, newest first' : 'Fields, newest first',
      rows.flatMap((row) => (since?.changed.has(row) ? [] : fieldLine(row))),
    ),
  ];
  const head = clip(
    agent === undefined
      ? '# Shared state\nFor your own claims and news, get the brief under your agent name.'
      : `# Shared state, for ${agent}`,
    100,
  );
  let room = budget - head.length - 1 - FOOTER_ROOM;
  // Each section first gets most of what is left, so that a flood in one does not empty the next.
  for (const share of [0.7, 1])
    for (const section of sections)
      room -= section.fill(room * (section === sections[2] || budget < 2000 ? 1 : share));
  const paths = sections.flatMap(({ shown }) => shown.flatMap(({ path }) => (path ? [path] : [])));
  const [attention = 0, changes = 0, fields = 0] = sections.map(({ omitted }) => omitted);
  const body = sections.map(({ text }) => text).join('') || (rows.length ? '' : 'The state has no fields.\n');
  return { text: `${head}\n${body}${footer(sections)}`, omitted: { attention, changes, fields }, paths };
}
