import { type Problem, placeOf } from '../errors.js';
import { formatPath } from '../path.js';
import type { Conflict, Merged, Union } from '../union.js';
import { childrenOf, isScalar, kindOf, type Step, stepKey, type Value } from '../value.js';
import { code, fenced, literal, table } from './markdown.js';
import { brief, oneLine, plural, printable, printableLines, some } from './text.js';

export interface AgentSummary {
  agent: string;
  file: string;
  fields: number;
  problem?: Problem;
}

const MAX_LOSERS = 10;
const MAX_VALUE = 500;
const MAX_INLINE_LIST = 60;

function names(agents: string[]): string {
  return agents.length === 1 ? literal(agents[0] as string) : some(agents.map(literal), 3);
}

/** The agents behind a whole section, if they are the same for all of it. */
function soleCredit({ by, parts, rule }: Merged): string | undefined {
  if (by) return rule && by.length > 1 ? `${rule} of ${names(by)}` : names(by);
  let credit: string | undefined;
  for (const [, part] of parts ?? []) {
    const own = soleCredit(part);
    if (own === undefined || (credit !== undefined && own !== credit)) return undefined;
    credit = own;
  }
  return credit;
}

function partsOf(value: Value): [Step | undefined, Merged][] {
  if (isScalar(value)) return [];
  if (kindOf(value) !== 'list') return childrenOf(value).map(([step, child]) => [step, { value: child }]);
  const list = value as Value[];
  const short = list.every(isScalar) && brief(list, MAX_INLINE_LIST + 1).length <= MAX_INLINE_LIST;
  return short ? [] : list.map((item) => [undefined, { value: item }]);
}

function renderParts(
  out: string[],
  parts: [Step | undefined, Merged][],
  margin: string,
  credited: boolean,
): void {
  parts.forEach(([step, part], i) => {
    const { value } = part;
    const credit = credited ? undefined : soleCredit(part);
    const tag = credit === undefined ? '' : ` _(${credit})_`;
    const label = step === undefined ? undefined : literal(stepKey(step));
    let inner = part.parts ?? partsOf(value);
    if (typeof step === 'object') inner = inner.filter(([key]) => key !== step.by);
    const block = typeof value === 'string' && /\n./.test(value) && printableLines(value) === value;
    if (block || inner.length || typeof step === 'object') {
      out.push(`${margin}- ${label === undefined ? `item ${i + 1}` : `**${label}**`}${tag}`);
      if (block) out.push(fenced(value.replace(/\n$/, ''), `${margin}  `));
      else renderParts(out, inner, `${margin}  `, credited || credit !== undefined);
    } else {
      const text = oneLine(value);
      const shown = Array.isArray(value) ? code(text) : literal(text);
      out.push(`${margin}- ${label === undefined ? '' : `${label}: `}${shown}${tag}`);
    }
  });
}

function renderConflict({ path, reason, tie, winner, losers }: Conflict): string {
  const shown = (value: Value): string => code(brief(value, MAX_VALUE));
  const why = { newest: 'newest', kind: 'newest', owner: 'the owner', rule: 'by rule' }[reason];
  const groups = new Map<string, string[]>();
  let hidden = 0;
  for (const { agent, value } of losers) {
    const text = shown(value);
    if (groups.has(text)) groups.get(text)?.push(agent);
    else if (groups.size < MAX_LOSERS) groups.set(text, [agent]);
    else hidden++;
  }
  return [
    `- **${literal(formatPath(path))}**: ${shown(winner.value)} _(${literal(winner.agent)}, ${tie ? 'a tie, won by name' : why})_`,
    ...[...groups].map(([text, agents]) => `  - over ${text} _(${names(agents)})_`),
    ...(hidden ? [`  - and ${hidden} more: see \`hermes-state conflicts\``] : []),
  ].join('\n');
}

function attention(agents: AgentSummary[], conflicts: Conflict[]): string[] {
  const lines = agents.flatMap(({ agent, problem }) =>
    problem
      ? `- **${literal(agent)}** is broken, so its last good values are shown: ` +
        `${code(printable(placeOf(problem)))} ${literal(problem.message)}.`
      : [],
  );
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
export function renderState({ root, conflicts }: Union, agents: AgentSummary[], writeTo: string): string {
  const fields: string[] = [];
  renderParts(fields, root.parts ?? [], '', false);
  const section = (title: string, lines: string[]): string[] =>
    lines.length ? [`## ${title}`, lines.join('\n')] : [];
  const rows = agents.map(({ agent, file, fields, problem }) => [
    literal(agent),
    literal(file),
    problem ? `${fields} (last good)` : String(fields),
  ]);
  const blocks = [
    '# State',
    `> Generated: do not edit. Write to your own ${code(printable(writeTo))}, or run \`hermes-state set --agent NAME PATH=VALUE\`.`,
    ...section('Needs attention', attention(agents, conflicts)),
    ...section('Fields', fields.length ? fields : ['None yet.']),
    ...section('Conflicts', conflicts.map(renderConflict)),
    ...section('Agents', [table(['Agent', 'File', 'Fields'], rows)]),
  ];
  return `${blocks.join('\n\n')}\n`;
}
