import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked';
import { brokenInput, problemAt } from '../model/errors.js';
import { CLAIM_KEYS, type Fields, type Scalar, typedWord, type Value } from '../model/value.js';
import { parseYaml } from './yaml.js';

/** The key for text that fits no field. */
const NOTES = 'notes';
const MAX_NESTING = 40;
const LIST_SECTIONS = new Set([CLAIM_KEYS, 'lessons_learned', 'alert_history']);
/** Under one of these, a two-column table is a map, and its header says nothing more. */
const VALUE_HEADERS = new Set(
  'untitled value values count wert valeur valor valore waarde wartość значение 值 数值 數值 数量 値 값'.split(
    ' ',
  ),
);
const BOLD_KEY = /^(\*\*|__)(?=\S)(.+?)(?:\s*[:\uFF1A]\1|\1\s*[:\uFF1A])\s*([\s\S]*)$/;
const PLAIN_KEY = /^([\p{L}_][\p{L}\p{M}\p{N}_ -]{0,39})(?::\s+|:$|\uFF1A\s*)([\s\S]*)$/u;

/** Letters of every script stay. A name with none stays as it is. */
export function snakeCase(name: string): string {
  const words = name
    .normalize('NFC')
    .replace(/(\p{Ll})(\p{Lu}\p{Ll})/gu, '$1 $2')
    .toLowerCase()
    .match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}]*/gu);
  return words?.join('_') ?? (name.trim() || 'untitled');
}

/** A value wholly in a code span or in bold is that value; any other markup is part of it. */
function unwrap(markdown: string): string {
  const text = markdown.trim();
  const [only, more] = /^[`*]/.test(text) ? Lexer.lexInline(text) : [];
  return only && !more && (only.type === 'codespan' || only.type === 'strong') ? only.text : text;
}

function scalar(markdown: string): Scalar {
  return markdown.trim() === '' ? null : typedWord(unwrap(markdown));
}

function freeKey(taken: { has(key: string): boolean }, key: string): string {
  let free = key;
  for (let n = 2; taken.has(free); n++) free = `${key}_${n}`;
  return free;
}

/** What stands under one heading, or under one bullet. */
class Section {
  readonly fields = new Map<string, Value | Section>();
  readonly items: Value[] = [];
  readonly notes: string[] = [];

  constructor(readonly key: string) {}

  /** A name that is used twice keeps both values. */
  put(key: string, value: Value | Section): void {
    this.fields.set(freeKey(this.fields, key), value);
  }

  toFields(): Fields {
    const fields: Fields = new Map();
    for (const [key, part] of this.fields) fields.set(key, part instanceof Section ? part.toValue() : part);
    if (this.items.length) fields.set(freeKey(fields, 'items'), this.items);
    if (this.notes.length) fields.set(freeKey(fields, NOTES), this.notes.join('\n\n'));
    return fields;
  }

  toValue(): Value {
    if (this.fields.size === 0) {
      if (this.notes.length === 0) return this.items.length ? this.items : null;
      if (this.items.length === 0 && !LIST_SECTIONS.has(this.key)) return typedWord(this.notes.join('\n\n'));
      // Such a section has to stay a list. Its prose must not pass for a claim key.
      if (LIST_SECTIONS.has(this.key))
        return [...this.notes.map((note) => new Map([['note', note]])), ...this.items];
    }
    return this.toFields();
  }
}

function readTable(section: Section, { header, rows, raw }: Tokens.Table): void {
  // The parser drops the cells of a row that is wider than its header.
  const widest = Math.max(
    ...raw
      .trim()
      .split('\n')
      .map(
        (line) =>
          line
            .trim()
            .replace(/^\||\|$/g, '')
            .split(/(?<!\\)\|/).length,
      ),
  );
  const names = rows.map(([first]) => snakeCase(unwrap(first?.text ?? '')));
  const columns: string[] = [];
  for (const { text } of header) columns.push(freeKey(new Set(columns), snakeCase(text)));
  const pairs = header.length === 2 && VALUE_HEADERS.has(columns[1] as string);
  if (widest > header.length) section.notes.push(raw.trim());
  else if (pairs && !LIST_SECTIONS.has(section.key)) {
    rows.forEach((row, i) => {
      section.put(names[i] as string, scalar(row[1]?.text ?? ''));
    });
  } else {
    for (const row of rows)
      section.items.push(new Map(columns.map((key, i) => [key, scalar(row[i]?.text ?? '')])));
  }
}

function splitKey(text: string, plain: boolean): [key: string, rest: string] | undefined {
  const bold = BOLD_KEY.exec(text);
  if (bold) return [snakeCase(bold[2] as string), bold[3] as string];
  const match = plain ? PLAIN_KEY.exec(text) : null;
  return match && (match[1] as string).split(' ').length <= 4
    ? [snakeCase(match[1] as string), match[2] as string]
    : undefined;
}

/** `pr-12: done` and `**pr-12** (failed)` are about the key pr-12. */
function claimItem(text: string): Value {
  const [, marked, bare, note = ''] =
    /^(?:(`[^`]+`|\*\*[^*]+\*\*)|(\S+?)(?=[:\uFF1A]\s|\s[-(\u2013\u2014]))(.+)$/s.exec(text) ?? [];
  const said = note.replace(/^[\s:(\uFF1A\u2013\u2014-]+/, '');
  const status = /^(done|failed|pending|running)\b/i.exec(said)?.[0].toLowerCase();
  // With no status, a key must be marked up or look like one, to be told from a line of prose.
  if (!said || (!marked && !status && !/^[a-z].*[\d_:/-]/i.test(bare ?? ''))) return scalar(text);
  const claim: Fields = new Map([
    ['key', scalar((marked ?? bare ?? '').replace(/:\*\*$/, '**'))],
    ['status', status ?? 'done'],
  ]);
  return said.replace(/\)$/, '').toLowerCase() === status
    ? claim
    : claim.set('note', note.replace(/^[\s:]+/, ''));
}

function readList(section: Section, list: Tokens.List, depth: number): void {
  const parts = list.items.map((item) => {
    const [lead, ...rest] = item.tokens.filter(({ type }) => type !== 'checkbox' && type !== 'space');
    const titled = lead?.type === 'text' || lead?.type === 'paragraph';
    return {
      item,
      text: titled ? (lead.text as string).trim() : '',
      rest: titled || !lead ? rest : [lead, ...rest],
    };
  });
  const keyable = !LIST_SECTIONS.has(section.key);
  for (const { item, text, rest } of parts) {
    const pair = keyable && !item.task ? splitKey(text, !list.ordered) : undefined;
    const below = new Section(pair?.[0] ?? '');
    if (depth > MAX_NESTING) below.notes.push(rest.map(({ raw }) => raw).join(''));
    else readBlocks(below, rest, depth + 1);
    const own = pair ? pair[1] : item.task ? text.replace(/^\[[ xX]\] +/, '') : text;
    let value: Value = section.key === CLAIM_KEYS && !item.task ? claimItem(own) : scalar(own);
    if (item.task) {
      const task: Fields =
        section.key === CLAIM_KEYS
          ? new Map([
              ['key', value],
              ['status', item.checked ? 'done' : 'pending'],
            ])
          : new Map<string, Value>([
              ['text', value],
              ['done', item.checked === true],
            ]);
      value = rest.length ? task.set('details', below.toValue()) : task;
    } else if (rest.length) {
      value =
        value === null
          ? below.toValue()
          : new Map([
              [pair ? 'value' : 'text', value],
              ['details', below.toValue()],
            ]);
    }
    if (pair) section.put(pair[0], value);
    else section.items.push(value);
  }
}

function readParagraph(section: Section, text: string): void {
  const prose: string[] = [];
  const lines = text.trim().split('\n');
  for (const line of lines) {
    // A line that ends in its colon leads into what follows.
    const pair = LIST_SECTIONS.has(section.key)
      ? undefined
      : splitKey(line.trim().replace(/^([_*])([^_*].*[^_*])\1$/, '$2'), !/[:\uFF1A]\s*$/.test(line));
    if (pair) section.put(pair[0], scalar(pair[1]));
    else prose.push(line);
  }
  if (prose.length) section.notes.push(prose.join('\n'));
}

function readBlocks(top: Section, tokens: Token[], depth: number): void {
  const open: [level: number, section: Section][] = [[0, top]];
  for (const token of tokens as MarkedToken[]) {
    if (token.type === 'heading') {
      while ((open.at(-1)?.[0] ?? 0) >= token.depth) open.pop();
      // "Idempotency Keys (do not repeat)" is still the section that claims look in.
      const [, name = '', aside] = /^(.*?)\s*(\(.*\))?$/s.exec(token.text) ?? [];
      const known = aside !== undefined && LIST_SECTIONS.has(snakeCase(name));
      const section = new Section(snakeCase(known ? name : token.text));
      if (known) section.notes.push(aside);
      (open.at(-1)?.[1] ?? top).put(section.key, section);
      open.push([token.depth, section]);
      continue;
    }
    const section = open.at(-1)?.[1] ?? top;
    if (token.type === 'list') readList(section, token, depth);
    else if (token.type === 'table') readTable(section, token);
    else if (token.type === 'paragraph' || token.type === 'text') readParagraph(section, token.raw);
    else if (token.type !== 'space' && token.type !== 'hr') section.notes.push(token.raw.trim());
  }
}

/** Whether a `.md` file is YAML under another name: it parses as YAML, and has no mark of Markdown. */
function isYaml(file: string, text: string): boolean {
  if (/^#{2,6} |^(- )?\*\*|^\||^(```|>)/m.test(text)) return false;
  try {
    const keys = [...(parseYaml(file, text).fields?.keys() ?? [' '])];
    return !keys.some((key) => /\s|^\p{Lu}/u.test(key));
  } catch (error) {
    // Nothing but keys and what stands under them is YAML with a fault, which must not pass for prose.
    const lines = text.split('\n').filter((line) => /^[^\s#]/.test(line));
    if (/^[a-z_]/.test(lines[0] ?? '') && lines.every((line) => /^([a-z_][\w.-]*:(\s|$)|- )/.test(line)))
      throw error;
    return false;
  }
}

function normalized(source: string): string {
  return (
    source
      .replace(/^\uFEFF/, '')
      .replace(/\r\n?/g, '\n')
      // Text pasted from a web page has non-breaking spaces after its markers.
      .replace(/^[ \u00A0]*(?:[-*+]|#+|\d+\.)\u00A0/gm, (marker) => marker.replaceAll('\u00A0', ' '))
  );
}

/** A file's YAML, which is its front matter or all of it, and the Markdown that follows. */
export function splitMarkdown(file: string, source: string): { yaml: string; body: string } {
  const text = normalized(source);
  const front = /^(---[ \t]*\n[\s\S]*?\n)(?:---|\.\.\.)[ \t]*(?:\n|$)/.exec(text);
  if (front) return { yaml: front[1] as string, body: text.slice(front[0].length) };
  return isYaml(file, text) ? { yaml: text, body: '' } : { yaml: '', body: text };
}

/** Reads a hand-written STATE.md. Undefined for a blank file. */
export function parseMarkdownState(file: string, source: string): Fields | undefined {
  const text = normalized(source);
  const marker = text.search(/^<{7} |\0/m);
  if (marker >= 0) {
    throw brokenInput(
      problemAt(file, text, marker, 'has conflict markers or NUL bytes', 'mend the file by hand'),
    );
  }
  if (text.trim() === '') return undefined;
  const top = new Section('');
  const { yaml, body } = splitMarkdown(file, text);
  for (const [key, value] of parseYaml(file, yaml).fields ?? []) top.put(key, value);
  let tokens: Token[];
  try {
    tokens = new Lexer({ gfm: true }).blockTokens(body, []);
  } catch {
    throw brokenInput(problemAt(file, text, 0, 'is nested too deeply', 'flatten its lists and quotations'));
  }
  // A lone first-level heading at the top names the document; it is no section.
  const headings = tokens.filter((token): token is Tokens.Heading => token.type === 'heading');
  const [title] = headings;
  if (title?.depth === 1 && headings.every((other) => other === title || other.depth > 1)) {
    top.put('title', title.text);
    tokens = tokens.filter((token) => token !== title);
  }
  // A fenced block that is all the file holds is the state itself.
  const blocks = tokens.filter(({ type }) => type !== 'space');
  const [only] = blocks;
  if (blocks.length === 1 && only?.type === 'code' && /^ya?ml$/i.test(only.lang ?? '')) {
    const above = text.slice(0, text.indexOf(only.raw)).split('\n').length;
    for (const [key, value] of parseYaml(file, '\n'.repeat(above) + only.text).fields ?? [])
      top.put(key, value);
  } else readBlocks(top, tokens, 0);
  return top.toFields();
}
