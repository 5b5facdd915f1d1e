import { printable } from './text.js';

const WORD = /^[A-Za-z0-9]+(?:[_-][A-Za-z0-9]+)*$/;
// What Markdown or GitHub would act on: markup, HTML, entities, maths, links, mentions, emoji, lists.
const ACTIVE =
  /[\\`*[\]<>&|~$#@]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|:\/\/|www\.|:[a-z_+-][\w+-]*:|^[-+=](?!\d)|^\d+[.)](\s|$)|^\s|\s$|\s\s/u;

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
  if (WORD.test(text)) return text;
  const shown = printable(text) || '""';
  return ACTIVE.test(shown) ? code(shown) : shown;
}

export function fenced(text: string, margin: string): string {
  const fence = '`'.repeat(Math.max(3, longestRun(text) + 1));
  return [fence, ...text.split('\n'), fence].map((line) => margin + line).join('\n');
}

export function table(head: string[], rows: string[][]): string {
  // A table is split at each bare pipe first, even inside a code span.
  const cell = (text: string): string =>
    text.replace(/(\\*)\|/g, (_, slashes) => `${slashes}${slashes.length % 2 ? '\\' : ''}\\|`);
  const line = (cells: string[]): string => `| ${cells.map(cell).join(' | ')} |`;
  return [line(head), `|${'---|'.repeat(head.length)}`, ...rows.map(line)].join('\n');
}
