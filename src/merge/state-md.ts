import { code, fenced, literal, literalValue, table } from '../formats/markdown-emit.js';
import { type Problem, placeOf } from '../model/errors.js';
import { formatPath } from '../model/path.js';
import { brief, plural, printable, printableLines, some } from '../model/text.js';
import { childrenOf, isScalar, kindOf, same, stepKey, type Value } from '../model/value.js';
import type { Conflict, Merged, Party, Reason } from '../union/merged.js';

export interface AgentSummary {
  agent: string;
  file: string;
  fields: number;
  problem?: Problem;
  doubts?: Problem[];
}

const MAX_LOSERS = 10;
const MAX_VALUE = 500;
const MAX_INLINE_LIST = 60;

const WHY: Record<Reason, string> = {
  newest: 'newest',
  kind: 'newest',
  owner: 'the owner',
  rule: 'by rule',
  stale: 'a stale copy was held back',
  dropped: 'an earlier write was dropped',
  duplicate: 'two items have this id',
  handoff: 'a handoff',
};

function names(agents: string[]): string {
  return agents.length === 1 ? literal(agents[0] as string) : some(agents.map(literal), 3);
}

/** The agents behind a whole section, if they are the same for all of it. */
function soleCredit({ by, parts, rule }: Merged): string | undefined {
  if (by) return rule && by.length > 1 ? `${rule} of ${names(by)}` : names(by);
  let credit: string | undefined;
  for (const part of parts ?? []) {
    const own = soleCredit(part);
    if (own === undefined || (credit !== undefined && own !== credit)) return undefined;
    credit = own;
  }
  return credit;
}

function partsOf(value: Value): Merged[] {
  if (isScalar(value)) return [];
  if (kindOf(value) !== 'list') return childrenOf(value).map(([step, child]) => ({ step, value: child }));
  const list = value as Value[];
  const short = list.every(isScalar) && brief(list, MAX_INLINE_LIST + 1).length <= MAX_INLINE_LIST;
  return short ? [] : list.map((item) => ({ value: item }));
}

/** Joined as they come: a line made of pieces is several objects, which the collector would have to keep. */
class Lines {
  private readonly joined: string[] = [];
  private recent: string[] = [];

  push(line: string): void {
    if (this.recent.push(line) < 256) return;
    this.joined.push(this.recent.join('\n'));
    this.recent = [];
  }

  get text(): string {
    return [...this.joined, ...this.recent].join('\n');
  }
}

function renderParts(out: Lines, parts: Merged[], margin: string, credited: boolean): void {
  let last: string[] | undefined;
  let tag = '';
  parts.forEach((part, i) => {
    const { step } = part;
    if (!credited && (!part.by || part.by !== last)) {
      const credit = soleCredit(part);
      tag = credit === undefined ? '' : ` _(${credit})_`;
      last = part.by;
    }
    const label = step === undefined ? undefined : literal(stepKey(step));
    const value = part.parts ? null : part.value;
    const inner = part.parts ?? (isScalar(value) ? undefined : partsOf(value));
    const block =
      typeof value === 'string' && value.slice(0, -1).includes('\n') && printableLines(value) === value;
    if (!block && !inner?.length) {
      out.push(`${margin}- ${label === undefined ? '' : `${label}: `}${literalValue(value)}${tag}`);
      return;
    }
    out.push(`${margin}- ${label === undefined ? `item ${i + 1}` : `**${label}**`}${tag}`);
    if (block) out.push(fenced(value.replace(/\n$/, ''), `${margin}  `));
    const fields = typeof step === 'object' ? inner?.filter((field) => field.step !== step.by) : inner;
    if (fields) renderParts(out, fields, `${margin}  `, credited || tag !== '');
  });
}

function renderConflict({ path, reason, tie, winner, losers }: Conflict): string {
  const shown = ({ value, absent }: Pick<Party, 'value' | 'absent'>): string =>
    absent ? 'no value' : code(brief(value, MAX_VALUE));
  const why = tie ? 'a tie, won by name' : WHY[reason];
  const groups: { value: Value; absent?: true; agents: string[] }[] = [];
  let listed = 0;
  for (const { agent, value, absent } of losers) {
    const group = groups.find((one) => same(one.value, value));
    if (!group && groups.length === MAX_LOSERS) break;
    if (group) group.agents.push(agent);
    else groups.push({ value, absent, agents: [agent] });
    listed++;
  }
  const hidden = losers.length - listed;
  return [
    `- **${literal(formatPath(path))}**: ${shown(winner)} _(${literal(winner.agent)}, ${why})_`,
    ...groups.map((group) => `  - over ${shown(group)} _(${names(group.agents)})_`),
    ...(hidden ? [`  - and ${hidden} more: see \`hermes-state conflicts\``] : []),
  ].join('\n');
}

function attention(agents: AgentSummary[], conflicts: Conflict[]): string[] {
  const lines = agents.flatMap(({ agent, problem, fields }) =>
    problem
      ? `- **${literal(agent)}** is broken, so ${fields ? 'its last good values are' : 'nothing of it is'} shown: ` +
        `${code(printable(placeOf(problem)))} ${literal(problem.message)}.`
      : [],
  );
  for (const doubt of agents.flatMap(({ doubts }) => doubts ?? []))
    lines.push(`- ${code(printable(placeOf(doubt)))} ${doubt.message}: ${doubt.hint}.`);
  if (conflicts.length) {
    const fields = some(
      conflicts.map(({ path }) => literal(formatPath(path))),
      5,
    );
    lines.push(`- ${plural(conflicts.length, 'conflict')}, [listed below](#conflicts): ${fields}.`);
  }
  return lines;
}

/** STATE.md, less its checksum. It holds no time, so equal input gives equal bytes. */
export function renderState(
  root: Merged,
  conflicts: Conflict[],
  agents: AgentSummary[],
  writeTo: string,
): string {
  const out = new Lines();
  renderParts(out, root.parts ?? [], '', false);
  const fields = [out.text].filter(Boolean);
  const section = (title: string, lines: string[]): string[] =>
    lines.length ? ['', `## ${title}`, '', ...lines] : [];
  const rows = agents.map(({ agent, file, fields, problem }) => [
    literal(agent),
    literal(file),
    problem ? `${fields} (last good)` : String(fields),
  ]);
  const lines = [
    '# State',
    '',
    `> Generated: do not edit. ${writeTo}`,
    ...section('Needs attention', attention(agents, conflicts)),
    ...section('Fields', fields.length ? fields : ['None yet.']),
    ...section('Conflicts', conflicts.map(renderConflict)),
    ...section('Agents', [table(['Agent', 'File', 'Fields'], rows)]),
    '',
  ];
  return lines.join('\n');
}
