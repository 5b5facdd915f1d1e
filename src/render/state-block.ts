// What STATE.md shows of one top-level key.

import { literal } from '../formats/markdown-emit.js';
import { formatPath } from '../model/path.js';
import { brief } from '../model/text.js';
import type { Path } from '../model/value.js';
import { isRace } from '../report/suggestions.js';
import { Branch, type Conflict, type Merged } from '../union/merged.js';
import type { Rules } from '../union/rules.js';
import { FieldWriter, isLong } from './state-fields.js';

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

/** Without `part`, the merged state lacks the key. */
export function blockOf(
  part: Merged | undefined,
  conflicts: Conflict[],
  rules: Rules,
  overdue: ReadonlySet<string>,
): Block {
  const writer = new FieldWriter(conflicts, overdue);
  const block = part ? fieldBlock(part, writer) : {};
  if (conflicts.length === 0) return block;
  return {
    ...block,
    unplaced: unplacedLines(writer),
    conflicts: conflicts.map((one) => ({ path: formatPath(one.path), race: isRace(one, rules) })),
  };
}
