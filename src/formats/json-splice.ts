// Gives a JSON text new values, and leaves its other bytes alone. jsonc-parser finds the places and applies
// the edits. Its `modify` is not used: it rounds long numbers, and reformats the lines around an edit.

import { applyEdits, type Edit, type Node, parseTree } from 'jsonc-parser';
import { listHunks } from '../model/diff.js';
import { toJson } from '../model/plain.js';
import { type Fields, same, type Value } from '../model/value.js';
import { JSON_OPTIONS, withoutMark } from './json.js';
import { isBlock } from './yaml-emit.js';

/** An entry of the new map or list, and the index of the old entry that it continues. */
interface Slot {
  key?: string;
  value: Value;
  from?: number;
}

function slotsOf(old: Fields | Value[], next: Fields | Value[]): Slot[] {
  if (old instanceof Map && next instanceof Map) {
    const kept = [...old.keys()].flatMap((key, from) =>
      next.has(key) ? { key, from, value: next.get(key) as Value } : [],
    );
    return [...kept, ...[...next].flatMap(([key, value]) => (old.has(key) ? [] : { key, value }))];
  }
  const slots: Slot[] = (next as Value[]).map((value) => ({ value }));
  let [from, at] = [0, 0];
  const pair = (until: number): void => {
    while (at < until) (slots[at++] as Slot).from = from++;
  };
  for (const { index, removed, added } of listHunks(old as Value[], next as Value[])) {
    pair(index);
    const after = from + removed.length;
    pair(index + Math.min(removed.length, added.length));
    [from, at] = [after, index + added.length];
  }
  pair(slots.length);
  return slots;
}

const endOf = ({ offset, length }: Node): number => offset + length;

class Splicer {
  readonly edits: Edit[] = [];
  private readonly eol: string;
  /** One level of indentation. Empty for a file on one line. */
  private readonly unit: string;

  constructor(private readonly text: string) {
    this.eol = text.includes('\r\n') ? '\r\n' : '\n';
    this.unit = /\n([ \t]+)"/.exec(text)?.[1] ?? (text.includes('"') ? '' : '  ');
  }

  private put(from: number, to: number, content: string): void {
    this.edits.push({ offset: from, length: to - from, content });
  }

  private marginAt(offset: number): string {
    const start = this.unit ? this.text.lastIndexOf('\n', offset) + 1 : offset;
    return /^[ \t]*/.exec(this.text.slice(start, offset))?.[0] ?? '';
  }

  private emit(value: Value, offset: number, inline: boolean): string {
    return toJson(value, inline ? '' : this.unit, this.marginAt(offset)).replaceAll('\n', this.eol);
  }

  value(node: Node, old: Value, next: Value, inline = false): void {
    if (same(old, next)) return;
    const alike = isBlock(old) && isBlock(next) && Array.isArray(old) === Array.isArray(next);
    if (alike) this.entries(node, old, next);
    else this.put(node.offset, endOf(node), this.emit(next, node.offset, inline));
  }

  private entries(node: Node, old: Fields | Value[], next: Fields | Value[]): void {
    const children = node.children as [Node, ...Node[]];
    const [first] = children;
    const inline = !this.text.slice(node.offset, first.offset).includes('\n');
    const tight = inline && /^[^ ]*[:,][^ ]/.test(this.text.slice(node.offset, node.offset + 200));
    const comma = inline ? (tight ? ',' : ', ') : `,${this.eol}${this.marginAt(first.offset)}`;
    const olds = [...old.values()];
    let last = -1;
    let added: string[] = [];
    for (const { key, value, from } of slotsOf(old, next)) {
      if (from === undefined) {
        const name = key === undefined ? '' : `${JSON.stringify(key)}:${tight ? '' : ' '}`;
        added.push(name + this.emit(value, first.offset, inline));
        continue;
      }
      const child = children[from] as Node;
      // What is gone since the last entry that stays makes way for what is new.
      if (added.length || from > last + 1)
        this.put(
          (children[last + 1] as Node).offset,
          child.offset,
          added.map((entry) => entry + comma).join(''),
        );
      this.value(
        child.type === 'property' ? (child.children?.[1] as Node) : child,
        olds[from] as Value,
        value,
        inline,
      );
      [last, added] = [from, []];
    }
    const end = endOf(children.at(-1) as Node);
    if (last < 0) this.put(first.offset, end, added.join(comma));
    else this.put(endOf(children[last] as Node), end, added.map((entry) => comma + entry).join(''));
  }
}

/** `old` is what `text` holds. */
export function spliceJson(text: string, old: Fields | undefined, next: Fields): string {
  const root = parseTree(withoutMark(text), [], JSON_OPTIONS);
  if (!root || !old) return `${text}${/[^\n\uFEFF]$/.test(text) ? '\n' : ''}${toJson(next, '  ')}\n`;
  const splicer = new Splicer(text);
  splicer.value(root, old, next);
  const edits = splicer.edits.filter(({ length, content }) => length || content);
  // `applyEdits` copies the text once for each edit, so it gets only a few at a time.
  let [result, done] = ['', 0];
  for (let i = 0; i < edits.length; i += 16) {
    const some = edits.slice(i, i + 16).map((edit) => ({ ...edit, offset: edit.offset - done }));
    const { offset, length } = some.at(-1) as Edit;
    result += applyEdits(text.slice(done, done + offset + length), some);
    done += offset + length;
  }
  return result + text.slice(done);
}
