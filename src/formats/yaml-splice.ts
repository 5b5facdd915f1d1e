import { isMap, isScalar, isSeq, type Pair, type ParsedNode, type YAMLMap, type YAMLSeq } from 'yaml';
import { diff, listHunks } from '../model/diff.js';
import { badInput, HermesError } from '../model/errors.js';
import { formatPath } from '../model/path.js';
import { type Fields, same, type Value } from '../model/value.js';
import { isMergeKey, type Parsed, parseYaml } from './yaml.js';
import { emitBlock, emitFlow, emitKey, isBlock } from './yaml-emit.js';

type ParsedPair = Pair<ParsedNode, ParsedNode | null>;
type Span = [start: number, end: number];

/** Works out the edits to a file's text that give it new values, and touches no other byte. */
class Splicer {
  private readonly edits: { span: Span; text: string }[] = [];
  private readonly eol: string;

  constructor(private readonly text: string) {
    this.eol = /\r\n|\n|\r/.exec(text)?.[0] ?? '\n';
  }

  result(): string {
    let out = '';
    let from = 0;
    // The sort is stable: at one place, what an inner map adds comes before what its parent adds.
    for (const { span, text } of this.edits.sort((a, b) => a.span[0] - b.span[0] || a.span[1] - b.span[1])) {
      out += this.text.slice(from, Math.max(from, span[0]));
      const unfinished =
        span[0] === this.text.length && text.endsWith(this.eol) && /[^\r\n\uFEFF]$/.test(out);
      out += (unfinished ? this.eol : '') + text;
      from = Math.max(from, span[1]);
    }
    return out + this.text.slice(from);
  }

  root(node: YAMLMap.Parsed | undefined, old: Fields, next: Fields): void {
    const lines = (): string[] => (next.size ? emitBlock(next) : ['{}']);
    if (!node) this.insertLines(this.text.length, 0, lines());
    else if (node.flow && old.size === 0) this.put(this.spanOf(node), lines().join(this.eol));
    else if (!this.inside(node, old, next, false)) this.put(this.spanOf(node), '{}');
  }

  private put(span: Span, text: string): void {
    this.edits.push({ span, text });
  }

  private insertLines(at: number, column: number, lines: string[]): void {
    this.put([at, at], lines.map((line) => ' '.repeat(column) + line + this.eol).join(''));
  }

  private lineStart(at: number): number {
    let start = at;
    while (start > 0 && !'\r\n\uFEFF'.includes(this.text[start - 1] as string)) start--;
    return start;
  }

  private column(at: number): number {
    return at - this.lineStart(at);
  }

  private nextLine(at: number): number {
    const lineEnd = /\r\n|\n|\r|$/g;
    lineEnd.lastIndex = at;
    lineEnd.exec(this.text);
    return lineEnd.lastIndex;
  }

  /** A node's own text, without the comments and line breaks that follow it. */
  private spanOf(node: ParsedNode): Span {
    let [start, end] = node.range;
    const last = (isMap(node) || isSeq(node)) && !node.flow ? node.items.at(-1) : undefined;
    if (last)
      return [start, isMap(node) ? this.pairSpan(last as ParsedPair)[1] : this.spanOf(last as ParsedNode)[1]];
    // Under "|+" the blank lines at the end are part of the value.
    if (isScalar(node) && /^[|>]\d?\+/.test(this.text.slice(start, start + 3))) {
      return [start, start + this.text.slice(start, end).replace(/(\r\n|\r|\n)[ \t]*$/, '').length];
    }
    while (end > start && /[ \t\r\n]/.test(this.text[end - 1] as string)) end--;
    return [start, end];
  }

  private pairSpan({ key, value }: ParsedPair): Span {
    return [key.range[0], this.spanOf(value ?? key)[1]];
  }

  /** Edits within a map or a list. False if the node has to be replaced whole. */
  private inside(node: ParsedNode, old: Value, next: Value, flow: boolean): boolean {
    if (!isBlock(old) || (!isBlock(next) && !(isMap(node) || isSeq(node) ? node.flow : false))) return false;
    if (isMap(node) && old instanceof Map && next instanceof Map)
      this.map(node, old, next, flow || !!node.flow);
    else if (isSeq(node) && Array.isArray(old) && Array.isArray(next))
      this.list(node, old, next, flow || !!node.flow);
    else return false;
    return true;
  }

  /** `owner` is where the key or the dash stands, and `after` is the end of it. */
  private value(
    node: ParsedNode,
    old: Value,
    next: Value,
    flow: boolean,
    owner: number,
    after: number,
  ): void {
    if (same(old, next) || this.inside(node, old, next, flow)) return;
    let [start, end] = this.spanOf(node);
    const block = (isMap(node) || isSeq(node)) && !node.flow;
    const gap = this.text.slice(after, start);
    if (block && /[\r\n]/.test(gap)) {
      // The new value goes on the line of its key, in front of any comment there.
      const properties = /^([ \t]+[&!]\S*)*/.exec(gap)?.[0] ?? '';
      this.put(
        [after, after + properties.length],
        `${/ &\S+/.exec(properties)?.[0] ?? ''} ${emitFlow(next)}`,
      );
      this.put([this.lineStart(start), this.nextLine(end)], '');
      return;
    }
    if (start === end && !/[&!]/.test(gap)) [start, end] = [after, after];
    // A tag would make other readers retype the new value.
    const tag = node.tag ? gap.search(/!\S*\s+$/) : -1;
    if (tag >= 0) start = after + tag;
    if (flow || !isBlock(next)) {
      const header = isScalar(node) && /^[|>]\S*([ \t]+#[^\r\n]*)/.exec(this.text.slice(start, end));
      this.put([start, end], (start === end ? ' ' : '') + emitFlow(next) + (header ? header[1] : ''));
      return;
    }
    this.put([/^[ \t]*$/.test(gap) ? after : start, end], '');
    this.insertLines(this.nextLine(end), this.column(owner) + 2, emitBlock(next));
  }

  /** Removes some entries of a collection, and adds others after the entry at an index, or first (-1). */
  private entries(
    node: ParsedNode,
    spans: Span[],
    gone: Set<number>,
    added: Map<number, Fields | Value[]>,
    flow: boolean,
  ): void {
    const span = (i: number): Span => spans[i] as Span;
    if (flow) {
      const lastKept = spans.findLastIndex((_, i) => !gone.has(i));
      const inner = (part: Fields | Value[]): string => emitFlow(part).slice(1, -1);
      if (lastKept < 0) {
        const [start, end] = this.spanOf(node);
        this.put([start + 1, end - 1], [...added.values()].map(inner).join(', '));
        return;
      }
      for (const [i, part] of added) {
        if (i < lastKept) this.put([span(i + 1)[0], span(i + 1)[0]], `${inner(part)}, `);
        else this.put([span(lastKept)[1], span(lastKept)[1]], `, ${inner(part)}`);
      }
      for (const i of gone)
        this.put(i < lastKept ? [span(i)[0], span(i + 1)[0]] : [span(i - 1)[1], span(i)[1]], '');
      return;
    }
    const first = span(0)[0];
    // After "- ", the first entry shares its line with the dash.
    const shared = /[-?:]\s+$/.test(this.text.slice(this.lineStart(first), first));
    const column = shared ? this.column(first) : this.text.slice(this.lineStart(first)).search(/\S/);
    const margin = ' '.repeat(column);
    const lead = (i: number): number => (i === 0 && shared ? first : this.lineStart(span(i)[0]));
    let bare = shared && gone.has(0);
    const insert = (i: number): void => {
      const part = added.get(i);
      if (!part) return;
      if (shared && (i < 0 || bare)) {
        const lines = emitBlock(part).join(this.eol + margin) + this.eol;
        this.put([first, first], gone.has(0) ? lines : lines + margin);
        bare = false;
      } else this.insertLines(i < 0 ? lead(0) : this.nextLine(span(i)[1]), column, emitBlock(part));
    };
    insert(-1);
    spans.forEach(([, end], i) => {
      if (gone.has(i)) this.put([lead(i), this.nextLine(end)], '');
      else if (bare) {
        const from = this.nextLine(span(i - 1)[1]);
        if (from === lead(i)) this.put([from, from + column], '');
        else this.put([first, first], this.eol);
        bare = false;
      }
      insert(i);
    });
  }

  private map(node: YAMLMap.Parsed, old: Fields, next: Fields, flow: boolean): void {
    const own = new Set<string>();
    const gone = new Set<number>();
    node.items.forEach(({ key, value }, i) => {
      if (!isScalar(key) || isMergeKey(key)) return;
      const [was, now] = [old.get(key.source) as Value, next.get(key.source)];
      own.add(key.source);
      if (now === undefined) gone.add(i);
      else if (value) {
        const colon = this.text.indexOf(':', key.range[1]) + 1;
        this.value(value, was, now, flow, key.range[0], colon);
      } else if (now !== null) this.put(this.spanOf(key), `${emitKey(key.source)}: ${emitFlow(now)}`);
    });
    // A key that came in through "<<" is overridden here, so that its anchor stays as it is.
    const fresh = new Map([...next].filter(([key, value]) => !own.has(key) && !same(old.get(key), value)));
    const added = new Map(fresh.size ? [[node.items.length - 1, fresh]] : []);
    if (gone.size || added.size)
      this.entries(
        node,
        node.items.map((pair) => this.pairSpan(pair)),
        gone,
        added,
        flow,
      );
  }

  private list(node: YAMLSeq.Parsed, old: Value[], next: Value[], flow: boolean): void {
    const items = node.items as ParsedNode[];
    const dash = /^[ \t]*-(?=\s|$)/gm;
    const spans = items.map((item, i): Span => {
      const [start, end] = this.spanOf(item);
      if (flow) return [start, end];
      if (i === 0) return [node.range[0], end];
      dash.lastIndex = this.spanOf(items[i - 1] as ParsedNode)[1];
      dash.exec(this.text);
      return [dash.lastIndex - 1, end];
    });
    const gone = new Set<number>();
    const added = new Map<number, Value[]>();
    let shift = 0;
    for (const hunk of listHunks(old, next)) {
      const from = hunk.index - shift;
      hunk.removed.forEach((was, k) => {
        const [owner] = spans[from + k] as Span;
        const now = hunk.added[k];
        if (now === undefined) gone.add(from + k);
        else this.value(items[from + k] as ParsedNode, was, now, flow, owner, flow ? owner : owner + 1);
      });
      const extra = hunk.added.slice(hunk.removed.length);
      if (extra.length) added.set(from + hunk.removed.length - 1, extra);
      shift += hunk.added.length - hunk.removed.length;
    }
    this.entries(node, spans, gone, added, flow);
  }
}

/**
 * Gives a file's text the values `next`. The result is read back, and refused unless it holds
 * exactly those values: an edit to an anchor would change its aliases too.
 */
export function spliceYaml(
  file: string,
  text: string,
  parsed: Parsed,
  next: Fields,
): { text: string; fields: Fields } {
  const old = parsed.fields ?? new Map();
  if (parsed.fields && same(old, next)) return { text, fields: old };
  const splicer = new Splicer(text);
  splicer.root(parsed.root, old, next);
  const edited = splicer.result();
  let fields: Fields | undefined;
  let reason = 'would break it';
  try {
    fields = parseYaml(file, edited).fields;
  } catch (error) {
    if (!(error instanceof HermesError)) throw error;
    reason = `would leave a file that ${error.problems[0]?.message}`;
  }
  if (fields && same(fields, next)) return { text: edited, fields };
  const stray = fields && diff(next, fields).find(({ op }) => op !== 'order');
  if (stray) reason = `would leave ${formatPath(stray.path)} with a value that was not asked for`;
  throw badInput(
    `${file} was not changed: this write ${reason}`,
    'if an anchor, an alias or "<<" ties these fields together, write them out in the file first',
  );
}
