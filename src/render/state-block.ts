// What STATE.md shows of one top-level key.

import { literal } from '../formats/markdown-emit.js';
import { groupBy } from '../model/groups.js';
import { formatPath, itemPath } from '../model/path.js';
import { brief, some } from '../model/text.js';
import type { Item, Path } from '../model/value.js';
import { isRace } from '../report/suggestions.js';
import { Branch, type Conflict, type Merged, type Union } from '../union/merged.js';
import type { Rules } from '../union/rules.js';
import { FieldWriter, inline, isLong } from './state-fields.js';

/** A field under the rule `per_agent`. */
export interface OwnField {
  name: string;
  values: Merged[];
}

/** A part of a file. Bytes pass through the cache with no decoding. */
export type Piece = string | Buffer;

export interface Block {
  /** Its text, in the one of these that says where it goes. */
  line?: Piece;
  short?: string;
  long?: string;
  own?: OwnField[];
  /** The lines of conflicts at places that the merged state does not have. */
  unplaced?: string;
  /** The lines for fields of list items that agents still have, though others have replaced or removed them. */
  replaced?: string;
  conflicts?: { path: string; race: boolean }[];
}

/** Takes the `per_agent` fields out of a map. Undefined if nothing else is in it. */
function withoutOwn(part: Merged, path: Path, own: OwnField[]): Merged | undefined {
  const { step, parts, rule } = part;
  if (rule === 'per_agent') {
    own.push({ name: formatPath(path), values: parts ?? [] });
    return undefined;
  }
  if (typeof parts?.[0]?.step !== 'string') return part;
  const count = own.length;
  const rest = parts.flatMap((inner) => withoutOwn(inner, [...path, inner.step as string], own) ?? []);
  if (own.length === count) return part;
  return rest.length ? Object.assign(new Branch(rest, 'map'), { step }) : undefined;
}

function unplacedLines(writer: FieldWriter): string {
  return [...writer.unplaced]
    .flatMap(([path, conflicts]) =>
      conflicts.flatMap((conflict) => [
        `- ${literal(path)}: ${conflict.winner.absent ? 'no value' : literal(brief(conflict.winner.value, 200))}`,
        ...writer.losers(conflict).map((line) => `  ${line}`),
      ]),
    )
    .join('\n');
}

function fieldBlock(whole: Merged, writer: FieldWriter): Block {
  const path = [whole.step as string];
  const own: OwnField[] = [];
  const part = withoutOwn(whole, path, own);
  const lines = part ? writer.bullet(part, writer.unplaced.size ? path : undefined, false) : [];
  const block: Block = own.length ? { own } : {};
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

/** The handoffs that nothing proves, each with as much of its losers as must stay in sight. */
function inSight(handoffs: Conflict[]): Conflict[] {
  return handoffs.flatMap((handoff) => {
    const losers = handoff.losers.flatMap((loser) =>
      loser.inSight === undefined ? [] : { ...loser, value: loser.inSight },
    );
    return losers.length ? { ...handoff, losers } : [];
  });
}

/** A line for each value of one field in the items of one list, with the items that have it. */
function itemLines(handoffs: Conflict[]): string {
  const rows = handoffs.flatMap(({ path, losers }) => {
    const item = itemPath(path);
    const [list, field] = [formatPath(item.slice(0, -1)), formatPath(path.slice(item.length))];
    const { id } = item.at(-1) as Item;
    return losers.map(({ agent, value }) => {
      const what = field ? `${literal(field)}: ${inline(value)}` : 'items that were removed';
      return {
        lead: `- ${literal(list)}, ${what} _(${literal(agent)})_`,
        id: field ? id : brief(value, 200),
      };
    });
  });
  return Array.from(
    groupBy(rows, ({ lead }) => lead),
    ([lead, group]) =>
      `${lead}: ${some(
        group.map(({ id }) => literal(id)),
        5,
      )}`,
  ).join('\n');
}

/** `union` is that of one key. */
export function blockOf(
  { root, conflicts, handoffs }: Union,
  rules: Rules,
  overdue: ReadonlySet<string>,
): Block {
  const shown = groupBy(inSight(handoffs), ({ path }) => itemPath(path).length > 0);
  const writer = new FieldWriter([...conflicts, ...(shown.get(false) ?? [])], overdue);
  const [part] = root.parts ?? [];
  const block = part ? fieldBlock(part, writer) : {};
  if (writer.unplaced.size) block.unplaced = unplacedLines(writer);
  if (shown.has(true)) block.replaced = itemLines(shown.get(true) ?? []);
  if (conflicts.length)
    block.conflicts = conflicts.map((one) => ({ path: formatPath(one.path), race: isRace(one, rules) }));
  return block;
}
