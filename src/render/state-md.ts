// STATE.md, in the order of reading: what needs attention, the short fields, each agent's own, then the long ones.

import { code, literal, table } from '../formats/markdown-emit.js';
import { isBlock } from '../formats/yaml-emit.js';
import { formatDuration } from '../model/duration.js';
import { type Problem, placeOf } from '../model/errors.js';
import { addTo } from '../model/groups.js';
import { plural, printable, some } from '../model/text.js';
import { isoTime } from '../model/time.js';
import { byCodePoint, CLAIM_KEYS, type Value } from '../model/value.js';
import type { Overdue } from '../report/silence.js';
import { DISMISSING, type EditedLines } from './advice.js';
import type { Block, OwnField, Piece } from './state-block.js';
import { FieldWriter, fitsCell, inline } from './state-fields.js';

export interface AgentSummary {
  agent: string;
  file: string;
  fields: number;
  problem?: Problem;
  doubts?: Problem[];
}

export interface StateInput {
  /** In the order of the keys. */
  blocks: Block[];
  agents: AgentSummary[];
  overdue: Overdue[];
  /** The advice in the banner. */
  writeTo: string;
  edits: EditedLines[];
}

const MAX_OWN_COLUMNS = 7;

/** The columns that a field gives the table of agents. Undefined if some value is too long for that. */
function columnsOf({ name, values }: OwnField): Map<string, Map<string, Value>> | undefined {
  const columns = new Map<string, Map<string, Value>>();
  for (const { step, value } of values) {
    const cells: [string, Value][] =
      isBlock(value) && value instanceof Map
        ? [...value].map(([key, cell]) => [`${name}.${key}`, cell])
        : [[name, value]];
    if (!cells.every(([, cell]) => fitsCell(cell))) return undefined;
    for (const [column, cell] of cells)
      columns.set(column, (columns.get(column) ?? new Map()).set(step as string, cell));
  }
  return columns;
}

/** A table of the short `per_agent` fields, and each agent's long ones. */
function byAgent(fields: OwnField[], overdue: ReadonlySet<string>): { table: string[]; long: string[] } {
  const columns = new Map<string, Map<string, Value>>();
  const long = new Map<string, string[]>();
  const writer = new FieldWriter([], overdue);
  for (const field of fields) {
    const more = columnsOf(field);
    if (more && columns.size + more.size <= MAX_OWN_COLUMNS)
      for (const [name, cells] of more) columns.set(name, cells);
    else
      for (const { step, value } of field.values)
        addTo(long, step as string, writer.bullet({ step: field.name, value }, undefined, true).join('\n'));
  }
  const named = (agent: string): string => `${literal(agent)}${overdue.has(agent) ? ' ⚠ overdue' : ''}`;
  const agents = [...new Set([...columns.values()].flatMap((cells) => [...cells.keys()]))].sort(byCodePoint);
  const rows = agents.map((agent) => [
    named(agent),
    ...[...columns.values()].map((cells) => (cells.has(agent) ? inline(cells.get(agent) as Value) : '')),
  ]);
  return {
    table: rows.length ? [table(['Agent', ...[...columns.keys()].map(literal)], rows)] : [],
    long: [...long]
      .sort(([a], [b]) => byCodePoint(a, b))
      .map(([agent, lines]) => `### ${named(agent)}\n\n${lines.join('\n').trim()}`),
  };
}

function attention({ agents, overdue, blocks, edits }: StateInput): string[] {
  const lines = agents.flatMap(({ agent, problem, fields }) =>
    problem
      ? `- **${literal(agent)}** is broken, so ${fields ? 'its last good values are' : 'nothing of it is'} shown: ${code(printable(placeOf(problem)))} ${literal(problem.message)}.`
      : [],
  );
  for (const { agent, every, since } of overdue) {
    const silence =
      since === undefined
        ? 'has written nothing yet'
        : `has been silent since ${isoTime(since).slice(0, 16).replace('T', ' ')} UTC`;
    lines.push(
      `- **${literal(agent)}** is overdue: it ${silence}, and is expected every ${formatDuration(every)}.`,
    );
  }
  for (const doubt of agents.flatMap(({ doubts }) => doubts ?? []))
    lines.push(`- ${code(printable(placeOf(doubt)))} ${doubt.message}: ${doubt.hint}.`);
  for (const { added, removed } of edits) {
    const shown = [
      ...added.map((line) => `added ${code(printable(line))}`),
      ...removed.map((line) => `removed ${code(printable(line))}`),
    ];
    lines.push(
      `- Someone edited this file, which changes no field. ${DISMISSING}`,
      ...shown.map((line) => `  - ${line}`),
    );
  }
  const conflicts = blocks.filter((block) => block.conflicts).flatMap((block) => block.conflicts ?? []);
  for (const race of [true, false]) {
    const paths = conflicts.flatMap((one) => (one.race === race ? one.path : [])).sort(byCodePoint);
    const what = race ? 'to decide' : 'that a rule would end (`hermes-state resolve --suggested`)';
    if (paths.length)
      lines.push(
        `- ${plural(paths.length, 'conflict')} ${what}, marked ⚠ below: ${some([...new Set(paths)].map(literal), 5)}.`,
      );
  }
  return lines;
}

/** Long fields stand by their rough size, so that they seldom change places. Nobody reads the done keys. */
function bulkOf(block: string): number {
  return block.startsWith(`### ${CLAIM_KEYS}`)
    ? Number.MAX_SAFE_INTEGER
    : Math.floor(Math.log10(Math.max(1000, block.length)) * 2);
}

function section(title: string, blocks: Piece[], gap = '\n'): Piece[] {
  const pieces: Piece[] = [];
  for (const block of blocks) pieces.push(pieces.length ? gap : `\n\n## ${title}\n\n`, block);
  return pieces;
}

/** STATE.md in pieces, less its checksum. The clock has no say in it, so equal input gives equal bytes. */
export function renderState(input: StateInput): Piece[] {
  const { blocks, agents, writeTo } = input;
  const [lines, short, long, unplaced]: [Piece[], string[], string[], Piece[]] = [[], [], [], []];
  const own: OwnField[] = [];
  for (const block of blocks) {
    if (block.line) lines.push(block.line);
    if (block.short) short.push(block.short);
    if (block.long) long.push(block.long);
    if (block.own) own.push(...block.own);
    if (block.unplaced) unplaced.push(block.unplaced);
  }
  const fields = unplaced.concat(lines, short);
  const each = byAgent(own, new Set(input.overdue.map(({ agent }) => agent)));
  const rows = agents.map(({ agent, file, fields: count, problem }) => [
    literal(agent),
    literal(file),
    problem ? `${count} (last good)` : String(count),
  ]);
  return [
    `# State\n\n> Generated: do not edit. ${writeTo}`,
    ...section('Needs attention', attention(input)),
    ...section('Fields', fields.length + long.length + own.length ? fields : ['None yet.']),
    ...section('By agent', [...each.table, ...each.long], '\n\n'),
    ...section(
      'Lists and notes',
      long.sort((a, b) => bulkOf(a) - bulkOf(b)),
      '\n\n',
    ),
    ...section(
      'Replaced, but still in a file',
      blocks.flatMap(({ replaced }) => replaced ?? []),
    ),
    ...section('Agents', [table(['Agent', 'File', 'Fields'], rows)]),
    '\n',
  ];
}
