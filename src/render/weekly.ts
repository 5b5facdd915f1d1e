import { literal, proseLine, table } from '../formats/markdown-emit.js';
import { groupBy } from '../model/groups.js';
import { plural, printable, printableLines, some } from '../model/text.js';
import { byCodePoint } from '../model/value.js';
import { dateOf, type Week } from '../model/weeks.js';
import { type Activity, type Course, MAX_ROWS, type Override, type Row } from '../report/activity.js';

export interface OwnReport {
  agent: string;
  texts: string[];
  /** The lines that its reports for the week have had, and have lost. */
  earlier: string[];
}

const DAYS = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'];
/** Table rows for all agents together, however busy the week was. */
const ROW_BUDGET = 300;
const MAX_OVERRIDES = 40;
const MAX_EARLIER_LINES = 100;

function courseText({ from, to, via, count }: Course): string {
  const shown = (value: string | undefined, none: string): string =>
    value === undefined ? none : proseOrLiteral(value);
  const between = via.filter((value) => value !== to);
  // A count or a time only moves on. A word may have gone somewhere and come back.
  const told =
    from === to || (via.length < 4 && between.every((value) => !/\d|.{30}/.test(value)))
      ? between.map(proseOrLiteral)
      : [];
  const steps = [
    ...(from === undefined ? [] : [shown(from, '')]),
    ...(told.length ? [told.join(', ')] : []),
    shown(to, '_removed_'),
  ];
  return `${steps.join(' → ')}${count > 1 + Math.min(1, told.length) ? ` _(${count} changes)_` : from === undefined && count === 1 ? ' _(new)_' : ''}`;
}

function proseOrLiteral(text: string): string {
  return /^\w\S* \S+ \S+ \S/.test(text) ? proseLine(printable(text)) : literal(text);
}

function changeCell({ courses, added, removed, names }: Row): string {
  const list = `${added > names.length ? '…, ' : ''}${names.map(proseOrLiteral).join(', ')}`;
  const parts = [...courses].map(([key, course]) => `${key && `${literal(key)}: `}${courseText(course)}`);
  return [...parts, added && `_${added} added:_ ${list}`, removed && `_${removed} removed_`]
    .filter(Boolean)
    .join('; ');
}

function changes({ agents }: Activity): string[] {
  const listed = [...agents].filter(([, { rows }]) => rows.size > 0).sort(([a], [b]) => byCodePoint(a, b));
  const limit = Math.floor(ROW_BUDGET / listed.length);
  const blocks = listed.flatMap(([agent, { rows, changes: total }]) => {
    const cells = [...rows]
      .slice(-limit)
      .map(([field, row]) => [
        field ? literal(field) : '_more fields_',
        changeCell(row),
        DAYS[row.day] as string,
      ]);
    return [
      `### ${literal(agent)}: ${plural(total, 'change')}`,
      table(['What', 'Change', 'Last'], cells),
      ...(rows.size > limit || rows.size === MAX_ROWS
        ? ['These are the latest: `hermes-state log` has all.']
        : []),
    ];
  });
  const others = [...agents.values()].filter(
    ({ rows, changes: total }) => total > 0 && rows.size === 0,
  ).length;
  return others ? [...blocks, `And ${plural(others, 'more agent')}: see \`hermes-state log\`.`] : blocks;
}

/** The lines that a lead reads first. `agents` are those that have a state file. */
function opening(
  { agents: working, finished, finishedCount, overrides: all, overrideCount, handoffs, perDay }: Activity,
  agents: string[],
  reports: OwnReport[],
): string {
  const lastDay = perDay.findLastIndex((count) => count > 0);
  const worked = [...working]
    .sort(([a, one], [b, other]) => other.changes - one.changes || byCodePoint(a, b))
    .map(
      ([agent, work]) =>
        `${literal(agent)}${work.lastDay < lastDay - 2 ? ` (not since ${DAYS[work.lastDay]})` : ''}`,
    );
  const reporting = new Set(reports.flatMap(({ agent }) => (working.has(agent) ? [] : agent)));
  const silent = agents.filter((agent) => !working.has(agent) && !reporting.has(agent)).sort(byCodePoint);
  const contested = [...groupBy(all, ({ field }) => field)].sort(([, a], [, b]) => b.length - a.length);
  const earlier = finishedCount > finished.size ? `, and ${finishedCount - finished.size} earlier` : '';
  const fields = some(
    contested.map(([field, { length }]) => `${literal(field)}${length > 1 ? ` (${length} times)` : ''}`),
    8,
  );
  return [
    `- **Worked:** ${some([...worked, ...[...reporting].map(literal)], 15) || 'nobody'}.`,
    `- **Silent:** ${some(silent.map(literal), 15) || 'nobody'}.`,
    `- **Finished:** ${[...finished.values()].map(proseOrLiteral).join('; ') || 'no list item'}${earlier}.`,
    `- **Contested:** ${overrideCount ? fields : 'no agent overrode another'}.${handoffs ? ` ${plural(handoffs, 'handoff')} needed no decision.` : ''}`,
  ].join('\n');
}

function overrideRow({ day, field, agent, value, other, otherValue }: Override): string[] {
  const theirs = `${literal(otherValue)} _(${literal(other)})_`;
  return value === undefined
    ? [DAYS[day] as string, literal(field), `${theirs}, back again`, `_withdrawn by ${literal(agent)}_`]
    : [DAYS[day] as string, literal(field), `${literal(value)} _(${literal(agent)})_`, theirs];
}

function overrides({ overrides: all, overrideCount }: Activity): string[] {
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
async function quoted(text: string): Promise<string> {
  const lines = printableLines(text).trimEnd().split('\n');
  const quote = lines.map((line) => (line ? `> ${line}` : '>')).join('\n');
  return quote.includes('<') ? (await import('../formats/markdown-html.js')).withoutHtml(quote) : quote;
}

async function ownReport({ agent, texts, earlier }: OwnReport): Promise<string> {
  const blocks = [`### ${literal(agent)}`, ...(await Promise.all(texts.map(quoted)))];
  const hidden = earlier.length - MAX_EARLIER_LINES;
  if (earlier.length)
    blocks.push(
      'Written earlier, and since replaced:',
      await quoted(earlier.slice(-MAX_EARLIER_LINES).join('\n')),
    );
  if (hidden > 0)
    blocks.push(`And ${plural(hidden, 'older line')}: see the \`*.report.json\` files in its history.`);
  return blocks.join('\n\n');
}

/** A weekly report, less its checksum. */
export async function renderReport(
  week: Week,
  zone: string,
  activity: Activity,
  agents: string[],
  own: OwnReport[],
): Promise<string> {
  const busy = [...activity.agents.values()].filter((work) => work.changes > 0);
  const total = activity.perDay.reduce((sum, count) => sum + count);
  const blocks = [
    `# Week ${week.name}`,
    `> Generated: do not edit. Write your own report to \`${week.name}.md\` in your reports folder.`,
    `${dateOf(week.monday)} to ${dateOf(week.monday + 6)} (${zone}): ${plural(total, 'change')} by ` +
      `${plural(busy.length, 'agent')}, ${plural(activity.overrideCount, 'override')}.`,
    opening(activity, agents, own),
    ...(activity.overrideCount ? ['## Overrides', ...overrides(activity)] : []),
    ...(total ? ['## Changes', ...changes(activity)] : []),
    ...(total ? ['## Activity', chart(activity.perDay)] : []),
    ...(own.length ? ["## Agents' reports", ...(await Promise.all(own.map(ownReport)))] : []),
  ];
  return `${blocks.join('\n\n')}\n`;
}
