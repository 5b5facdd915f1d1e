// One field of STATE.md, as lines: its value, who stands behind it, and the values that it won over.

import { literal, literalValue, proseBlock, proseLine, table } from '../formats/markdown-emit.js';
import { addTo, groupBy } from '../model/groups.js';
import { formatPath } from '../model/path.js';
import { brief, printable, printableLines, some } from '../model/text.js';
import {
  childrenOf,
  type Fields,
  identity,
  isEmpty,
  isScalar,
  kindOf,
  type Path,
  scalarText,
  stepKey,
  type Value,
} from '../model/value.js';
import type { Conflict, Merged, Party, Reason } from '../union/merged.js';

const MAX_LOSERS = 20;
const MAX_INLINE_LIST = 60;
const MAX_CELL = 70;
const MAX_COLUMNS = 7;
/** A field of more lines, or with a longer one, stands after the short ones. */
const SHORT_LINES = 8;
const SHORT_LINE = 160;

const WHY: Record<Reason, string> = {
  newest: 'over',
  kind: 'over',
  owner: 'as the owner, over',
  rule: 'by rule, without',
  stale: 'over a stale copy of',
  dropped: 'over a dropped write of',
  duplicate: 'beside another item with this id,',
  handoff: 'still',
};

function isSentence(text: string): boolean {
  return text.length > 12 && /^\S+ \S+ \S+ \S/.test(text) && printable(text) === text;
}

function isProse(value: Value): value is string {
  return (
    typeof value === 'string' &&
    value.includes('\n') &&
    value.indexOf('\n') < value.length - 1 &&
    printableLines(value) === value
  );
}

export function inline(value: Value): string {
  return typeof value === 'string' && isSentence(value)
    ? proseLine(value).replace(/^[-+]|(?<=^\d+)[.)]/, '\\$&')
    : literalValue(value);
}

export function fitsCell(value: Value): boolean {
  if (typeof value === 'string' && value.length < MAX_CELL - 1 && /^[\w ]*$/.test(value)) return true;
  const flat = isScalar(value) || (Array.isArray(value) && value.every(isScalar));
  return flat && !isProse(value) && brief(value, MAX_CELL + 1).length <= MAX_CELL;
}

/** Undefined for a value that is shown whole. */
function partsOf({ parts, value }: Pick<Merged, 'parts' | 'value'>): Merged[] | undefined {
  if (parts || isScalar(value)) return parts;
  if (isEmpty(value)) return undefined;
  if (kindOf(value) !== 'list') return childrenOf(value).map(([step, child]) => ({ step, value: child }));
  const list = value as Value[];
  const short = list.every(isScalar) && brief(list, MAX_INLINE_LIST + 1).length <= MAX_INLINE_LIST;
  return short ? undefined : list.map((item) => ({ value: item }));
}

export function isLong(lines: string[]): boolean {
  const own = lines.length === 1 ? lines : lines.filter((line) => !/^ *- [\u26A0\u21B3] /.test(line));
  return own.length > SHORT_LINES || own.some((line) => line.length > SHORT_LINE || /^\s*[>|`]/.test(line));
}

function indented(lines: string[]): string[] {
  return lines.map((line) => line && `  ${line}`);
}

export class FieldWriter {
  /** By path: the conflicts that have not been given a place yet. */
  readonly unplaced: Map<string, Conflict[]>;
  /** The last credit, since an agent's fields come one after another. */
  private tagged: { by?: string[]; tag: string } = { tag: '' };

  constructor(
    conflicts: Conflict[],
    private readonly overdue: ReadonlySet<string>,
  ) {
    this.unplaced = groupBy(conflicts, ({ path }) => formatPath(path));
  }

  private names(agents: string[]): string {
    const name = (agent: string): string =>
      this.overdue.has(agent) ? `${literal(agent)}, overdue` : literal(agent);
    return agents.length === 1
      ? name(agents[0] as string)
      : some(agents.slice(0, 4).map(name).concat(agents.slice(4)), 3);
  }

  /** The agents behind a whole field, if they are the same for all of it. */
  credit({ by, parts, rule }: Merged): string | undefined {
    if (by) return rule && by.length > 1 ? `${rule} of ${this.names(by)}` : this.names(by);
    let credit: string | undefined;
    for (const part of parts ?? []) {
      const own = this.credit(part);
      if (own === undefined || (credit !== undefined && own !== credit)) return undefined;
      credit = own;
    }
    return credit;
  }

  private take(path: Path | undefined): Conflict[] {
    const key = path && this.unplaced.size ? formatPath(path) : '';
    const conflicts = this.unplaced.get(key) ?? [];
    this.unplaced.delete(key);
    return conflicts;
  }

  /** A bullet for each value that lost. */
  losers({ reason, tie, losers }: Conflict): string[] {
    const groups = new Map<string, Party[]>();
    let listed = 0;
    for (const loser of losers) {
      const key = loser.absent ? '' : identity(loser.value);
      if (groups.size === MAX_LOSERS && !groups.has(key)) break;
      addTo(groups, key, loser);
      listed++;
    }
    const mark = reason === 'handoff' ? '↳' : '⚠';
    const lead = `- ${mark} ${tie ? 'in a tie, won by name, over' : reason === 'stale' && losers.every(({ absent }) => absent) ? 'over a save that has' : WHY[reason]}`;
    const lines = [...groups.values()].flatMap((group) => {
      const [{ value, absent }] = group as [Party];
      const tag = `_(${this.names(group.map(({ agent }) => agent))})_`;
      const body = this.body({ value }, undefined, true);
      return body
        ? [`${lead} this ${tag}`, ...indented(body)]
        : [`${lead} ${absent ? 'no value' : inline(value)} ${tag}`];
    });
    return listed < losers.length
      ? [
          ...lines,
          `- ${mark} and ${losers.length - listed} more: see \`hermes-state conflicts${reason === 'handoff' ? ' --all' : ''}\``,
        ]
      : lines;
  }

  losersAt(path: Path | undefined): string[] {
    return this.take(path).flatMap((conflict) => this.losers(conflict));
  }

  /** Items that are small flat maps, a row for each. */
  private table(items: Merged[], path: Path | undefined, credited: boolean): string[] | undefined {
    if (
      items.length < 2 ||
      !items.every(({ value }) => value instanceof Map && [...value.values()].every(fitsCell))
    )
      return undefined;
    const place = (key: string): number => ['status', 'name', 'title', 'key', 'id'].indexOf(key);
    const columns = [...new Set(items.flatMap(({ value }) => [...(value as Fields).keys()]))].sort(
      (a, b) => place(b) - place(a),
    );
    if (columns.length > MAX_COLUMNS || columns.length === 0) return undefined;
    const rows = items.map((item) => {
      const cells = columns.map((key) => {
        const value = (item.value as Fields).get(key);
        const shown = value === undefined ? '' : inline(value);
        const conflicts = this.unplaced.size && path && item.step ? this.take([...path, item.step, key]) : [];
        if (!conflicts[0]) return shown;
        const losers = conflicts.flatMap(({ reason, losers: all }) =>
          all.map(
            (loser) =>
              `${WHY[reason]} ${loser.absent ? 'no value' : literalValue(loser.value)} _(${this.names([loser.agent])})_`,
          ),
        );
        return `${shown} _(${this.names([conflicts[0].winner.agent])})_ ⚠ ${some(losers, MAX_LOSERS)}`;
      });
      const agents = item.by ?? [...new Set(item.parts?.flatMap((field) => field.by ?? []))];
      return credited ? cells : [...cells, this.names(agents)];
    });
    return ['', ...table([...columns.map(literal), ...(credited ? [] : ['_by_'])], rows).split('\n'), ''];
  }

  /** Keys and other single words, many to a line. */
  private words(items: Merged[], credited: boolean): string[] | undefined {
    const isWord = ({ step, value }: Merged): boolean =>
      step === undefined && isScalar(value) && /^[^\s,]{1,50}$/.test(scalarText(value));
    if (items.length <= SHORT_LINES || !items.every(isWord)) return undefined;
    return [...groupBy(items, (item) => (credited ? undefined : this.credit(item)))].flatMap(
      ([credit, group]) =>
        Array.from({ length: Math.ceil(group.length / 10) }, (_, i) => {
          const line = group.slice(10 * i, 10 * i + 10).map(({ value }) => literalValue(value));
          return `- ${line.join(', ')}${credit ? ` _(${credit})_` : ''}`;
        }),
    );
  }

  /** What stands under a field's name. Undefined for a value that fits beside it. */
  body(part: Merged, path: Path | undefined, credited: boolean): string[] | undefined {
    if (!part.parts && isProse(part.value)) return proseBlock(part.value);
    const { step } = part;
    const all = part.parts ?? partsOf(part);
    const parts = typeof step === 'object' ? all?.filter((field) => field.step !== step.by) : all;
    if (!parts) return undefined;
    const isList = typeof parts[0]?.step !== 'string';
    const isChecklist = parts.some((item) => typeof item.step === 'object' && item.step.by === 'text');
    const compact =
      isList && !isChecklist ? (this.table(parts, path, credited) ?? this.words(parts, credited)) : undefined;
    if (compact) return compact;
    const blocks = parts.map((inner) =>
      this.bullet(inner, path && inner.step !== undefined ? [...path, inner.step] : undefined, credited),
    );
    return (isList ? blocks : blocks.sort((a, b) => Number(isLong(a)) - Number(isLong(b)))).flat();
  }

  /** A scalar with no conflict, as most fields are. Undefined if it is too long for a line. */
  line(part: Merged): string | undefined {
    const { step, value, by } = part;
    if (by !== this.tagged.by || part.rule)
      this.tagged = { by: part.rule ? undefined : by, tag: ` _(${this.credit(part)})_` };
    const line = `- ${literal(step as string)}: ${inline(value)}${this.tagged.tag}`;
    return line.length > SHORT_LINE || isProse(value) ? undefined : line;
  }

  /** `path` is undefined where no conflict can be. */
  bullet(part: Merged, path: Path | undefined, credited: boolean): string[] {
    const { step } = part;
    const credit = credited ? undefined : this.credit(part);
    const tag = credit === undefined ? '' : ` _(${credit})_`;
    const label = step === undefined ? undefined : literal(stepKey(step));
    const lead =
      step === undefined || (typeof step === 'object' && step.by === 'text')
        ? this.leadOf(part, path, tag)
        : undefined;
    const body = lead ? undefined : this.body(part, path, credited || tag !== '');
    const lines =
      lead ??
      (body
        ? [`- ${label === undefined ? 'item' : `**${label}**`}${tag}`, ...indented(body)]
        : [`- ${label === undefined ? '' : `${label}: `}${inline(part.value)}${tag}`]);
    return this.unplaced.size ? [...lines, ...indented(this.losersAt(path))] : lines;
  }

  /** An item of a Markdown list, `{text, done, details}`, as it was written. */
  private leadOf({ value }: Merged, path: Path | undefined, tag: string): string[] | undefined {
    if (!(value instanceof Map)) return undefined;
    const [text, done, details] = ['text', 'done', 'details'].map((key) => value.get(key));
    const size = 1 + Number(typeof done === 'boolean') + Number(details !== undefined);
    if (typeof text !== 'string' || isProse(text) || value.size !== size || size === 1) return undefined;
    const below =
      details === undefined
        ? []
        : (this.body({ value: details }, undefined, true) ?? [`- ${inline(details)}`]);
    const box = done === undefined ? '' : `[${done ? 'x' : ' '}] `;
    return [
      `- ${box}${inline(text)}${tag}`,
      ...indented([...this.losersAt(path && [...path, 'done']), ...below]),
    ];
  }
}
