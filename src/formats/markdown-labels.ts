// What counts as a label in Markdown, and the key that it gives.

import { Lexer } from 'marked';

/** Emoji, ticks, crosses and `[x]`: they say how a thing stands, and are no part of its name. */
const MARKS =
  /(?:(?![\u00A9\u00AE\u00B0\u2122])[\p{So}\p{Extended_Pictographic}](?:\p{Emoji_Modifier}|\uFE0F|\u200D)*)+|\[[ xX]\](?!\()/gu;
/** Words, with the signs that change their meaning: `C++`, `C#`, `%`, and the `~~` of what is struck out. */
const WORDS = /(?:[\p{L}\p{N}\p{Sm}\p{Sc}%^][\p{M}]*|(?<=\p{L})#)+/gu;
const BOLD =
  /^([^\p{L}\p{N}*_~`]*?)(\*\*|__)(?=\S)([^\n]{1,120}?)(?:\s*[:\uFF1A]\2|\2([^\p{L}\p{N}\n:\uFF1A]{0,8})[:\uFF1A])\s*(.*)$/su;
const PLAIN = /^([^\n:\uFF1A]{1,60}?)\s*(?::\s+|:$|\uFF1A\s*)(.*)$/su;
const NAME = /^[\p{L}_][\p{L}\p{M}\p{N}_ /&'()#+%-]*$/u;
const SENTENCE = /(^| )(the|is|are|was|were|i|we|it|this|that|you)( |$)/i;

export interface Label {
  key: string;
  /** The status marks that stood in or before it. */
  mark: string;
  /** The text after its colon. */
  rest: string;
}

/** Letters of every script stay. A name with none stays as it is. */
export function snakeCase(name: string): string {
  const words = name
    .normalize('NFC')
    .replace(MARKS, ' ')
    .replace(/(\p{Ll})(\p{Lu}\p{Ll})/gu, '$1 $2')
    .toLowerCase()
    .match(WORDS);
  return words?.join('_') ?? (name.trim() || 'untitled');
}

export function marksIn(name: string): string {
  return name.match(MARKS)?.join(' ') ?? '';
}

/** A value wholly in a code span or in bold is that value; any other markup is part of it. */
export function unwrap(markdown: string): string {
  const text = markdown.trim();
  const [only, more] = /^[`*]/.test(text) && text.length < 2000 ? Lexer.lexInline(text) : [];
  return only && !more && (only.type === 'codespan' || only.type === 'strong') ? only.text : text;
}

/** Whether a name is short enough to be one. Chinese and Japanese put no spaces between words. */
function isShort(name: string, words: number): boolean {
  const dense = name.match(/[\u3040-\u9FFF]/g)?.length ?? 0;
  return (
    /\p{L}/u.test(name) &&
    name.split(/\s+/).length <= words &&
    dense <= 3 * words &&
    !/[,;!\u3002\uFF0C]|\.(\s|$)/.test(name)
  );
}

function asLabel(name: string, rest: string, bold: boolean): Label | undefined {
  const bare = name.replace(MARKS, ' ').trim();
  const fits = bold ? isShort(bare, 6) : isShort(bare, 4) && NAME.test(bare) && !SENTENCE.test(bare);
  return fits ? { key: snakeCase(name), mark: marksIn(name), rest } : undefined;
}

/** The label that a text starts with. With `boldOnly`, `Key: value` is none. */
export function leadingLabel(text: string, boldOnly = false): Label | undefined {
  const [, before = '', , name, after = '', rest = ''] = BOLD.exec(text) ?? [];
  if (name !== undefined) return asLabel(`${before}${name}${after}`, rest, true);
  const plain = boldOnly ? null : PLAIN.exec(text);
  return plain ? asLabel(plain[1] as string, plain[2] as string, false) : undefined;
}

/** A line with no colon that can name the block under it. */
export function bareLabel(line: string): Label | undefined {
  const bold = /^(\*\*|__)([^*]+)\1$/.exec(line);
  return asLabel(bold?.[2] ?? line, '', bold !== null);
}

/** The fields of one line: none, one, or several with bars between them. */
export function labelsOn(line: string): Label[] {
  const text = line
    .trim()
    .replace(/^([_*])([^_*].*[^_*])\1$/, '$2')
    .replace(/^\*\*([^*:]+: [^*]+)\*\*$/, '$1');
  const parts = text.split(/\s+[|\u00B7\u2022]\s+/).map((part) => leadingLabel(part));
  const labels = parts.every((part) => part !== undefined) ? parts : [leadingLabel(text)];
  return labels.filter((label) => label !== undefined);
}
