import { literal, table } from '../formats/markdown-emit.js';
import { plural, printableLines } from '../model/text.js';
import { byCodePoint } from '../model/value.js';
import { dateOf, type Week } from '../model/weeks.js';
import type { Activity, Override, Row } from './activity.js';

export interface OwnReport {
  agent: string;
  text: string;
}

/** Raise it when the same history gives another text, so that past weeks are written again. */
export const REPORT_LAYOUT = 2;

const DAYS = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'];
/** Table rows for all agents together, however busy the week was. */
const ROW_BUDGET = 300;
const MAX_OVERRIDES = 40;

function toCell({ to, items }: Row): string {
  if (!items) return to === undefined ? '_removed_' : literal(to);
  const counts = [items.added && `${items.added} added`, items.removed && `${items.removed} removed`];
  const summary = `${to === undefined ? '' : `${literal(to)}, then `}_${counts.filter(Boolean).join(', ')}_`;
  return items.last === undefined
    ? summary
    : `${summary}: ${items.added > 1 ? '…, ' : ''}${literal(items.last)}`;
}

function agentSection(agent: string, total: number, rows: Map<string, Row>, limit: number): string[] {
  const shown = [...rows].slice(-limit);
  const cells = shown.map(([field, row]) => [
    literal(field),
    row.from === undefined ? '_new_' : literal(row.from),
    toCell(row),
    String(row.count),
    DAYS[row.day] as string,
  ]);
  const hidden = shown.reduce((left, [, row]) => left - row.count, total);
  return [
    `### ${literal(agent)}: ${plural(total, 'change')}`,
    table(['Field', 'From', 'To', 'Changes', 'Last'], cells),
    ...(hidden ? [`And ${plural(hidden, 'earlier change')}: see \`hermes-state log\`.`] : []),
  ];
}

function changes({ rows, totals }: Activity): string[] {
  if (rows.size === 0) return ['No field changed.'];
  const limit = Math.floor(ROW_BUDGET / rows.size);
  const blocks = [...rows]
    .sort(([a], [b]) => byCodePoint(a, b))
    .flatMap(([agent, fields]) => agentSection(agent, totals.get(agent) ?? 0, fields, limit));
  const others = totals.size - rows.size;
  return others ? [...blocks, `And ${plural(others, 'agent')} that changed earlier in the week.`] : blocks;
}

function overrideRow({ day, field, agent, value, other, otherValue }: Override): string[] {
  const theirs = `${literal(otherValue)} _(${literal(other)})_`;
  return value === undefined
    ? [DAYS[day] as string, literal(field), `${theirs}, back again`, `_withdrawn by ${literal(agent)}_`]
    : [DAYS[day] as string, literal(field), `${literal(value)} _(${literal(agent)})_`, theirs];
}

function overrides({ overrides: all, overrideCount }: Activity): string[] {
  if (all.length === 0) return ["No agent overrode another's value."];
  const shown = all.slice(-MAX_OVERRIDES);
  const hidden = overrideCount - shown.length;
  return [
    table(['Day', 'Field', 'Won', 'Overrode'], shown.map(overrideRow)),
    ...(hidden ? [`And ${plural(hidden, 'earlier override')}: see \`hermes-state log\`.`] : []),
  ];
}

function chart(perDay: number[]): string {
  return [
    '```mermaid',
    '%%{init: {"xyChart": {"height": 260}, "themeVariables": {"xyChart": {"plotColorPalette": "#4c78a8"}}}}%%',
    'xychart-beta',
    `  x-axis [${DAYS.join(', ')}]`,
    `  y-axis "Changes" 0 --> ${Math.max(10, ...perDay)}`,
    `  bar [${perDay.join(', ')}]`,
    '```',
  ].join('\n');
}

/** A quotation ends whatever the report left open, such as a code fence. It does not end HTML. */
async function quoted({ agent, text }: OwnReport): Promise<string> {
  const lines = printableLines(text).trimEnd().split('\n');
  const quote = lines.map((line) => (line ? `> ${line}` : '>')).join('\n');
  const safe = quote.includes('<') ? (await import('../formats/markdown-html.js')).withoutHtml(quote) : quote;
  return `### ${literal(agent)}\n\n${safe}`;
}

/** A weekly report, less its checksum. */
export async function renderReport(
  week: Week,
  zone: string,
  activity: Activity,
  own: OwnReport[],
): Promise<string> {
  const total = activity.perDay.reduce((sum, count) => sum + count);
  const blocks = [
    `# Week ${week.name}`,
    `> Generated: do not edit. Write your own report to \`${week.name}.md\` in your reports folder.`,
    `${dateOf(week.monday)} to ${dateOf(week.monday + 6)} (${zone}): ${plural(total, 'change')} by ` +
      `${plural(activity.totals.size, 'agent')}, ${plural(activity.overrideCount, 'override')}.`,
    '## Changes',
    ...changes(activity),
    '## Overrides',
    ...overrides(activity),
    ...(total ? ['## Activity', chart(activity.perDay)] : []),
    ...(own.length ? ["## Agents' reports", ...(await Promise.all(own.map(quoted)))] : []),
  ];
  return `${blocks.join('\n\n')}\n`;
}
