// Markdown blocks become fields.

import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked';
import { doubtsDone } from '../model/done-words.js';
import { CLAIM_KEYS, type Fields, type Scalar, typedWord, type Value } from '../model/value.js';
import {
  bareLabel,
  type Label,
  labelsOn,
  leadingLabel,
  marksIn,
  snakeCase,
  unwrap,
} from './markdown-labels.js';

const MAX_NESTING = 30;
const LIST_SECTIONS = new Set([CLAIM_KEYS, 'lessons_learned', 'alert_history']);
/** Under one of these, a two-column table is a map. */
const VALUE_HEADERS = new Set(
  'untitled value values count wert valeur valor valore waarde wartość значение 值 数值 數值 数量 値 값'.split(
    ' ',
  ),
);
/** Beside one of those, these say nothing that needs keeping. */
const KEY_HEADERS = new Set('untitled key field name item metric property attribute setting'.split(' '));

function scalar(markdown: string): Scalar {
  return markdown.trim() === '' ? null : typedWord(unwrap(markdown));
}

/** Where a line is wrapped says nothing. */
function unwrapped(text: string): string {
  return text.trim().replace(/[^\S\n]*\n\s*/g, ' ');
}

/** What stands under one heading, label or bullet. */
export class Section {
  readonly items: Value[] = [];
  readonly notes: string[] = [];
  private readonly fields = new Map<string, Value | Section>();
  private readonly uses = new Map<string, number>();

  constructor(readonly key: string) {}

  get isList(): boolean {
    return LIST_SECTIONS.has(this.key);
  }

  private freeKey(key: string): string {
    let [free, n] = [key, this.uses.get(key) ?? 1];
    while (this.fields.has(free)) free = `${key}_${++n}`;
    this.uses.set(key, n);
    return free;
  }

  /** A name that is used twice keeps both values. */
  put(key: string, value: Value | Section): void {
    this.fields.set(this.freeKey(key), value);
  }

  toFields(): Fields {
    const fields: Fields = new Map();
    for (const [key, part] of this.fields)
      fields.set(key, part instanceof Section ? part.underHeading() : part);
    if (this.items.length) fields.set(this.freeKey('items'), this.items);
    if (this.notes.length) fields.set(this.freeKey('notes'), typedWord(this.notes.join('\n\n')));
    return fields;
  }

  /** A heading has one shape, whatever stands under it: a map, or for a few names a list. */
  private underHeading(): Value {
    if (!this.isList) return this.toFields();
    // Prose and subsections must not pass for claim keys.
    const notes = this.notes.map((note) => new Map([['note', note]]));
    const parts = [...this.fields].map(
      ([key, part]) => new Map([[key, part instanceof Section ? part.underHeading() : part]]),
    );
    return [...notes, ...this.items, ...parts];
  }

  /** A label's value is the one list or text under it, else a map. */
  underLabel(): Value {
    if (this.isList) return this.underHeading();
    if (this.fields.size > 0 || (this.items.length > 0 && this.notes.length > 0)) return this.toFields();
    if (this.notes.length > 0) return typedWord(this.notes.join('\n\n'));
    return this.items.length > 0 ? this.items : null;
  }
}

function readTable(section: Section, { header, rows, raw }: Tokens.Table): void {
  // The parser drops the cells of a row that is wider than its header.
  const isWide = (line: string): boolean =>
    line
      .trim()
      .replace(/^\||\|$/g, '')
      .split(/(?<!\\)\|/).length > header.length;
  const heads = header.map(({ text }) => text).join(' | ');
  const names = new Section('');
  for (const { text } of header) names.put(snakeCase(text), null);
  const columns = [...names.toFields().keys()];
  const pairs = header.length === 2 && VALUE_HEADERS.has(columns[1] as string) && !section.isList;
  if (raw.trim().split('\n').some(isWide)) {
    section.notes.push(raw.trim());
    return;
  }
  if (rows.length === 0 || marksIn(heads) || (pairs && !KEY_HEADERS.has(columns[0] as string)))
    section.put('columns', heads);
  for (const row of rows) {
    const [name = '', value = ''] = row.map(({ text }) => text);
    if (pairs) section.put(snakeCase(name), scalar(`${marksIn(name)} ${value}`));
    else section.items.push(new Map(columns.map((key, i) => [key, scalar(row[i]?.text ?? '')])));
  }
}

/** `pr-12: done` and `**pr-12** (failed)` are about the key pr-12. */
function claimItem(text: string): Value {
  const [, marked, bare, note = ''] =
    /^(?:(`[^`]+`|\*\*[^*]+\*\*)|(\S+?)(?=[:\uFF1A]\s|\s[-(\u2013\u2014]))(.+)$/s.exec(text) ?? [];
  const said = note.replace(/^[\s:(\uFF1A\u2013\u2014-]+/, '');
  // `failed builds digest` may describe work that is done.
  const status =
    /^(done|(failed|pending|running)(?! +(?!(to|at|on|with|since|after|once|twice|again)\b)[a-z]))(?![\w-])/i
      .exec(said)?.[0]
      .toLowerCase();
  // With no status, a key must be marked up or look like one, to be told from a line of prose.
  if (!said || (!marked && !status && !/^[a-z].*[\d_:/-]/i.test(bare ?? ''))) return scalar(text);
  const remark = said.replace(/\)$/, '');
  const claim: Fields = new Map([
    ['key', scalar((marked ?? bare ?? '').replace(/:\*\*$/, '**'))],
    ['status', status ?? (doubtsDone(remark) ? remark : 'done')],
  ]);
  return (status ? remark.toLowerCase() === status : doubtsDone(remark))
    ? claim
    : claim.set('note', note.replace(/^[\s:]+/, ''));
}

/** Keys stay keys under a subheading or a label, such as a month's, but not under one such as "Failed". */
function setsKeysApart({ key }: Section, label: string): boolean {
  return key === CLAIM_KEYS && doubtsDone(label);
}

function readBelow(key: string, tokens: Token[], depth: number): Section {
  const below = new Section(key);
  if (depth > MAX_NESTING) below.notes.push(tokens.map(({ raw }) => raw).join(''));
  else readBlocks(below, tokens, depth + 1);
  return below;
}

/** A field, with the blocks that stand under its label. */
function putLabelled(section: Section, { key, mark, rest }: Label, blocks: Token[], depth: number): void {
  const value = scalar(`${mark} ${unwrapped(rest)}`);
  const details = blocks.length ? readBelow(key, blocks, depth).underLabel() : undefined;
  if (details === undefined) section.put(key, value);
  else if (value === null) section.put(key, details);
  else
    section.put(
      key,
      new Map<string, Value>([
        ['value', value],
        ['details', details],
      ]),
    );
}

function itemFor(
  section: Section,
  text: string,
  done: boolean | undefined,
  blocks: Token[],
  depth: number,
): Value {
  const claims = section.key === CLAIM_KEYS;
  const own = claims && done === undefined ? claimItem(text) : scalar(text);
  const details = blocks.length ? readBelow('', blocks, depth).underLabel() : undefined;
  if (done === undefined && (details === undefined || own === null)) return details ?? own;
  const item: Fields = claims && own instanceof Map ? own : new Map([[claims ? 'key' : 'text', own]]);
  if (done !== undefined) item.set(claims ? 'status' : 'done', claims ? (done ? 'done' : 'pending') : done);
  return details === undefined ? item : item.set('details', details);
}

function readList(section: Section, list: Tokens.List, depth: number): void {
  for (const item of list.items) {
    const blocks = item.tokens.filter(({ type }) => type !== 'checkbox' && type !== 'space');
    const [lead] = blocks;
    const titled = lead?.type === 'text' || lead?.type === 'paragraph';
    const [text, rest] = titled ? [(lead.text as string).trim(), blocks.slice(1)] : ['', blocks];
    if (blocks.length === 0 && !item.task) continue;
    if (section.isList || item.task || !leadingLabel(text, list.ordered)) {
      const own = unwrapped(item.task ? text.replace(/^\[[ xX]\] +/, '') : text);
      section.items.push(itemFor(section, own, item.task ? item.checked === true : undefined, rest, depth));
      continue;
    }
    const labels = text.includes('\n') ? [leadingLabel(text) as Label] : labelsOn(text);
    for (const label of labels) putLabelled(section, label, label === labels.at(-1) ? rest : [], depth);
  }
}

/** A field with the lines that continue it, or prose. */
interface Run {
  label?: Label;
  lines: string[];
}

function runsOf(section: Section, text: string): Run[] {
  const runs: Run[] = [];
  for (const line of text.trimEnd().split('\n')) {
    const last = runs.at(-1);
    const indented = last?.label?.rest === '' && /^\s/.test(line);
    const labels = section.isList || indented ? [] : labelsOn(line);
    const heads =
      !section.isList && !indented && /^\*\*[^*]+\*\*\s*$/.test(line) ? bareLabel(line.trim()) : undefined;
    if (labels.length) for (const label of labels) runs.push({ label, lines: [] });
    else if (heads) runs.push({ label: heads, lines: [] });
    else if (last && !(last.label && line.startsWith('|'))) last.lines.push(line);
    else runs.push({ lines: [line] });
  }
  return runs;
}

export function blocksOf(markdown: string): MarkedToken[] {
  return new Lexer({ gfm: true }).blockTokens(markdown, []) as MarkedToken[];
}

export function hasField(text: string): boolean {
  return text.split('\n').some((line) => labelsOn(line).some(({ rest }) => rest !== ''));
}

function canBeLabelled(block: MarkedToken | undefined): block is MarkedToken {
  if (block?.type === 'paragraph') return runsOf(new Section(''), block.raw)[0]?.label === undefined;
  return ['list', 'table', 'code', 'blockquote'].includes(block?.type ?? '');
}

/** Gives whether the paragraph's last line introduced `next`, which has then been read. `close`: no blank line is between. */
function readParagraph(
  section: Section,
  text: string,
  next: MarkedToken | undefined,
  close: boolean,
  depth: number,
): boolean {
  const runs = runsOf(section, text);
  let taken: MarkedToken | undefined;
  for (const run of runs) {
    const { label, lines } = run;
    const follower = run === runs.at(-1) && canBeLabelled(next) ? next : undefined;
    const lastLine = (lines.at(-1) ?? label?.rest ?? '').trim();
    const introduces = follower && follower.type !== 'paragraph' && /[:\uFF1A](\*\*)?$/.test(lastLine);
    if (label?.rest === '' && lines.length) {
      const margin = /^\s*/.exec(lines[0] as string)?.[0] ?? '';
      taken = introduces ? follower : undefined;
      const own = blocksOf(
        lines.map((line) => (line.startsWith(margin) ? line.slice(margin.length) : line)).join('\n'),
      );
      putLabelled(section, label, taken ? [...own, taken] : own, depth);
    } else if (label) {
      taken = label.rest === '' || introduces ? follower : undefined;
      putLabelled(
        section,
        { ...label, rest: [label.rest, ...lines].join('\n') },
        taken ? [taken] : [],
        depth,
      );
    } else {
      const isLabel = section.isList ? setsKeysApart(section, lastLine) : close;
      const bare = section.isList ? lastLine.replace(/:(\*\*)?$/, '$1') : lastLine;
      const names = isLabel && follower?.type === 'list' && lines.length === 1 ? bareLabel(bare) : undefined;
      taken = names || (introduces && !section.isList) ? follower : undefined;
      const prose = lines
        .map((line) => line.trimEnd())
        .join('\n')
        .trim();
      if (names) putLabelled(section, names, [follower as Token], depth);
      else if (taken) section.items.push(itemFor(section, unwrapped(prose), undefined, [taken], depth));
      else section.notes.push(prose);
    }
  }
  return taken !== undefined;
}

function openSection(parent: Section, heading: string): Section {
  // "Idempotency Keys (do not repeat)" is still the section that claims look in.
  const [, name = '', aside] = /^([^(]*)(\(.*\))?$/s.exec(heading) ?? [];
  const known = aside !== undefined && LIST_SECTIONS.has(snakeCase(name));
  const section = new Section(snakeCase(known ? name : heading));
  if (known) section.notes.push(aside);
  if (marksIn(heading)) section.put('mark', marksIn(heading));
  parent.put(section.key, section);
  return section;
}

export function readBlocks(top: Section, tokens: Token[], depth = 0): void {
  const open: [level: number, section: Section][] = [[0, top]];
  const blocks = (tokens as MarkedToken[]).flatMap((token, i) =>
    token.type === 'space' ? [] : { token, close: tokens[i + 1]?.type !== 'space' },
  );
  for (let i = 0; i < blocks.length; i++) {
    const { token, close } = blocks[i] as (typeof blocks)[number];
    while (token.type === 'heading' && (open.at(-1)?.[0] ?? 0) >= token.depth) open.pop();
    const section = open.at(-1)?.[1] ?? top;
    if (token.type === 'heading' && (section.key !== CLAIM_KEYS || setsKeysApart(section, token.text)))
      open.push([token.depth, openSection(section, token.text)]);
    else if (token.type === 'list') readList(section, token, depth);
    else if (token.type === 'table') readTable(section, token);
    else if (token.type === 'paragraph' || token.type === 'text') {
      if (readParagraph(section, token.raw, blocks[i + 1]?.token, close, depth)) i++;
    } else if (token.type === 'blockquote' && depth < MAX_NESTING && hasField(token.text))
      readBlocks(section, token.tokens, depth + 1);
    else if (token.type !== 'hr') section.notes.push(token.raw.trim().replace(/[^\S\n]+$/gm, ''));
  }
}
