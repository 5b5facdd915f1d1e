// STATE.md, in the order of reading: what needs attention, the short fields, each agent's own, then the long ones.

import { code, literal, table } from '../formats/markdown-emit.js';
import { isBlock } from '../formats/yaml-emit.js';
import { type Problem, placeOf } from '../model/errors.js';
import { addTo, groupBy } from '../model/groups.js';
import { formatPath } from '../model/path.js';
import { reusing } from '../model/reuse.js';
import { brief, plural, printable, some } from '../model/text.js';
import { isoTime } from '../model/time.js';
import { byCodePoint, CLAIM_KEYS, isScalar, type Path, type Step, type Value } from '../model/value.js';
import { formatDuration } from '../project/duration.js';
import { Branch, type Conflict, type Merged, type Union } from '../union/merged.js';
import type { Overdue } from './silence.js';
import { FieldWriter, fitsCell, inline, isLong } from './state-fields.js';
import type { Suggestion } from './suggestions.js';

export interface AgentSummary {
  agent: string;
  file: string;
  fields: number;
  problem?: Problem;
  doubts?: Problem[];
}

export interface StateInput {
  merged: Union;
  suggestions: Map<Conflict, Suggestion>;
  agents: AgentSummary[];
  overdue: Overdue[];
  /** The advice in the banner. */
  writeTo: string;
}

const MAX_OWN_COLUMNS = 7;

/** A field under the rule `per_agent`. */
interface OwnField {
  name: string;
  values: Merged[];
}

/** What STATE.md shows of one top-level key. */
interface Block {
  /** The key, if there are conflicts under it. */
  contested?: Step;
  line?: string;
  short?: string;
  long?: string;
  own?: OwnField[];
  /** Conflicts at places that the merged state does not have. */
  unplaced?: string[];
}

/** Takes the `per_agent` fields out of a map. Undefined if nothing else is in it. */
function withoutOwn(part: Merged, path: Path, own: OwnField[]): Merged | undefined {
  const { step, parts, rule } = part;
  if (rule === 'per_agent') own.push({ name: formatPath(path), values: parts ?? [] });
  if (rule === 'per_agent' || typeof parts?.[0]?.step !== 'string')
    return rule === 'per_agent' ? undefined : part;
  const count = own.length;
  const rest = parts.flatMap((inner) => withoutOwn(inner, [...path, inner.step as string], own) ?? []);
  if (own.length === count) return part;
  return rest.length ? Object.assign(new Branch(rest, 'map'), { step }) : undefined;
}

function unplacedLines(writer: FieldWriter): string[] {
  return [...writer.unplaced].flatMap(([path, conflicts]) =>
    conflicts.flatMap((conflict) => [
      `- ${literal(path)}: ${conflict.winner.absent ? 'no value' : literal(brief(conflict.winner.value, 200))}`,
      ...writer.losers(conflict).map((line) => `  ${line}`),
    ]),
  );
}

function blockOf(whole: Merged, writer: FieldWriter): Block {
  if (!whole.parts && isScalar(whole.value) && writer.unplaced.size === 0) {
    const line = writer.line(whole);
    if (line) return { line };
  }
  const path = [whole.step as string];
  const own: OwnField[] = [];
  const part = withoutOwn(whole, path, own);
  const lines = part ? writer.bullet(part, writer.unplaced.size ? path : undefined, false) : [];
  const block: Block = {
    own: own.length ? own : undefined,
    unplaced: writer.unplaced.size ? unplacedLines(writer) : undefined,
  };
  if (!isLong(lines))
    return { ...block, [lines[0]?.startsWith('- **') ? 'short' : 'line']: lines.join('\n') };
  // Under a heading of its own, the field needs no bullet.
  const [first = '', ...rest] = lines;
  const heading = /^- \*\*(.*)\*\*( _\(.*\)_)?$/.exec(first);
  const body = heading ? rest.map((line) => line.slice(2)) : lines;
  return {
    ...block,
    long: `### ${heading ? `${heading[1]}${heading[2] ?? ''}` : literal(path[0] as string)}\n\n${body.join('\n').trim()}`,
  };
}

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

function attention({ agents, overdue, merged: { conflicts }, suggestions }: StateInput): string[] {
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
  for (const race of [true, false]) {
    const paths = conflicts
      .flatMap((one) => (suggestions.get(one)?.race === race ? formatPath(one.path) : []))
      .sort(byCodePoint);
    const what = race ? 'to decide' : 'that a rule would end (`hermes-state resolve --suggested`)';
    if (paths.length)
      lines.push(
        `- ${plural(paths.length, 'conflict')} ${what}, marked ⚠ below: ${some(paths.map(literal), 5)}.`,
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

/** A key that was not merged again has the block that it had, unless other agents are overdue by now. */
let last = { flagged: '', blocksOf: reusing<Merged, Block>() };

/** STATE.md, less its checksum. The clock has no say in it, so equal input gives equal bytes. */
export function renderState(input: StateInput): string {
  const { merged, agents, writeTo } = input;
  const overdue = new Set(input.overdue.map(({ agent }) => agent));
  const conflicts = groupBy(merged.conflicts, ({ path }) => path[0]);
  const uncontested = new FieldWriter([], overdue);
  const [lines, short, long, unplaced]: [string[], string[], string[], string[]] = [[], [], [], []];
  const own: OwnField[] = [];
  const parts = merged.root.parts ?? [];
  const flagged = [...overdue].join();
  if (flagged !== last.flagged) last = { flagged, blocksOf: reusing() };
  const blocks = last.blocksOf(parts, (part) => {
    const contested = conflicts.get(part.step);
    return contested
      ? { ...blockOf(part, new FieldWriter(contested, overdue)), contested: part.step }
      : blockOf(part, uncontested);
  });
  for (const block of blocks) {
    if (block.contested !== undefined) conflicts.delete(block.contested);
    if (block.line) lines.push(block.line);
    if (block.short) short.push(block.short);
    if (block.long) long.push(block.long);
    if (block.own) own.push(...block.own);
    if (block.unplaced) unplaced.push(block.unplaced.join('\n'));
  }
  const gone = [...conflicts.values()]
    .flat()
    .sort((a, b) => byCodePoint(formatPath(a.path), formatPath(b.path)));
  const fields = [...unplaced, ...unplacedLines(new FieldWriter(gone, overdue))].concat(lines, short);
  const each = byAgent(own, overdue);
  const rows = agents.map(({ agent, file, fields: count, problem }) => [
    literal(agent),
    literal(file),
    problem ? `${count} (last good)` : String(count),
  ]);
  const section = (title: string, blocks: string[], gap = '\n'): string[] =>
    blocks.length ? [`## ${title}`, blocks.join(gap)] : [];
  const sections = [
    '# State',
    `> Generated: do not edit. ${writeTo}`,
    ...section('Needs attention', attention(input)),
    ...section('Fields', fields.length + long.length + own.length ? fields : ['None yet.']),
    ...section('By agent', [...each.table, ...each.long], '\n\n'),
    ...section(
      'Lists and notes',
      long.sort((a, b) => bulkOf(a) - bulkOf(b)),
      '\n\n',
    ),
    ...section('Agents', [table(['Agent', 'File', 'Fields'], rows)]),
  ];
  return `${sections.join('\n\n')}\n`;
}
