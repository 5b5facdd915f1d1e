import { isDigits, plainScalar, type Value } from './value.js';

// Controls, line separators, direction overrides and lone surrogates. Joiners stay: scripts need them.
// Spelled out, because a Unicode class such as \p{Cc} takes a millisecond to compile at each start.
const UNPRINTABLE =
  /[^ -~\u00A0-\u2027\u202F-\u2065\u206A-\uD7FF\uE000-\uFEFE\uFF00-\uFFFD\u{10000}-\u{10FFFF}]/gu;

/** Text that cannot move the cursor, change a colour or break the line. */
export function printable(text: string): string {
  if (!/[^ -~]/.test(text)) return text;
  return text.replace(UNPRINTABLE, (character) =>
    character === '\n' ? '\\n' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** The same for text whose lines and tabs are meant. */
export function printableLines(text: string): string {
  return text.replace(/\r\n/g, '\n').replace(/[^\n\t]+/g, printable);
}

/** A value on one line. Text is quoted only where it could be taken for something else. */
export function oneLine(value: Value, nested = false): string {
  if (typeof value === 'string') {
    const unclear = (nested ? /^[\s"]|\s$|[,[\]{}]|: / : /^[\s"[{]|\s$/).test(value);
    const bare = !unclear && plainScalar(value) === value && printable(value) === value;
    return bare ? value : printable(JSON.stringify(value));
  }
  if (value instanceof Map) {
    return `{${[...value].map(([key, child]) => `${oneLine(key, true)}: ${oneLine(child, true)}`).join(', ')}}`;
  }
  if (Array.isArray(value)) return `[${value.map((item) => oneLine(item, true)).join(', ')}]`;
  return isDigits(value) ? value.digits : String(value);
}

export function clip(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, length - 1).replace(/[\uD800-\uDBFF]$/, '')}…`;
}

export function brief(value: Value, length = 80): string {
  return clip(oneLine(Array.isArray(value) ? value.slice(0, length) : value), length);
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** The first few of a list, and how many more there are. */
export function some(items: string[], limit: number): string {
  const shown = items.slice(0, limit).join(', ');
  return items.length > limit ? `${shown} and ${items.length - limit} more` : shown;
}

export function someValues(values: Value[]): string {
  return some(
    values.map((value) => brief(value)),
    3,
  );
}

export function shellWord(word: string): string {
  // The first test spares most runs the compiling of the second.
  const bare =
    /^[\w./@:+-][\w./@:+=-]*$/.test(word) || /^[\p{L}\p{N}_./@:+-][\p{L}\p{N}_./@:+=-]*$/u.test(word);
  return bare ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** A hermes-state command to suggest. It is safe to paste, whatever its words hold. */
export function command(...words: string[]): string {
  return ['hermes-state', ...words.map(shellWord)].join(' ');
}

/** A file's path as a word that no command takes for an option. */
export function pathWord(path: string): string {
  return path.startsWith('-') ? `./${path}` : path;
}
