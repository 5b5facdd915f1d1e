import { oneLine, printable } from '../model/text.js';
import { isDigits, isScalar, type Value } from '../model/value.js';

/** Words joined by single spaces, hyphens, underscores and slashes: plain in any Markdown. */
const WORDS = /^[A-Za-z0-9]+(?:[ _/-][A-Za-z0-9]+)*$/;
// What Markdown or GitHub would act on: markup, HTML, entities, maths, links, mentions, emoji, lists.
const ACTIVE =
  /[\\`*[\]<>|~$@]|&[#\w]|^#|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:\/\/|www\.|:[a-z_+-][\w+-]*:|^[-+=](?!\d)|^\d+[.)](\s|$)|^\s|\s$|\s\s/;

function longestRun(text: string): number {
  return (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0);
}

export function code(text: string): string {
  const ticks = '`'.repeat(longestRun(text) + 1);
  const pad = /^[` ]|[` ]$/.test(text) && text.trim() ? ' ' : '';
  return `${ticks}${pad}${text}${pad}${ticks}`;
}

/** Text that reads the same raw and rendered: bare where that is safe, else in a code span. */
export function literal(text: string): string {
  if (WORDS.test(text)) return text;
  const shown = printable(text) || '""';
  return ACTIVE.test(shown) ? code(shown) : shown;
}

export function literalValue(value: Value): string {
  if (isDigits(value)) return value.digits;
  // Longer than any keyword and led by a letter, it cannot be taken for another type.
  if (typeof value === 'string' && value.length > 5 && value > 'A' && WORDS.test(value)) return value;
  return isScalar(value) ? literal(oneLine(value)) : code(oneLine(value));
}

export function table(head: string[], rows: string[][]): string {
  // A table is split at each bare pipe first, even inside a code span.
  const cell = (text: string): string =>
    !text.includes('|')
      ? text
      : text.replace(/(\\*)\|/g, (_, slashes) => `${slashes}${slashes.length % 2 ? '\\' : ''}\\|`);
  const line = (cells: string[]): string => `| ${cells.map(cell).join(' | ')} |`;
  return [line(head), `|${'---|'.repeat(head.length)}`, ...rows.map(line)].join('\n');
}

/** A short code span, a pair of `**`, or a sign that Markdown would act on. */
const IN_PROSE =
  /(?<!`)`[^`]+`(?!`)|\*\*(?=[\w"'(])[^*`<[\\&$]+(?<=\S)\*\*|[\\`*[<~$]|&(?=#?\w+;)|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])/g;

/** One line of someone's prose. Its code spans and bold words stay; nothing else in it is obeyed. */
export function proseLine(line: string): string {
  return line
    .replace(IN_PROSE, (found) => (found.length > 1 ? found : `\\${found}`))
    .replace(/^(\s*(?:(?:[-+]|\d+[.)])\s+)*)([#>|]|[-=](?=[-=\s]*$))/, '$1\\$2');
}

/** Text of several lines as a quotation, or in a fence if its layout matters. */
export function proseBlock(text: string): string[] {
  const body = text.replace(/\n$/, '');
  const fence = '`'.repeat(Math.max(3, longestRun(body) + 1));
  if (/^(```|~~~|\||\t| {4})/m.test(body)) return [fence, ...body.split('\n'), fence];
  return body.split('\n').map((line) => (line.trim() ? `> ${proseLine(line.trimEnd())}` : '>'));
}
