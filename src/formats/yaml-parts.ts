// Edits a large YAML file by parsing only the entry, or the list items, that change.

import { isUnchanged } from '../model/diff.js';
import { HermesError } from '../model/errors.js';
import { type Fields, same, type Value } from '../model/value.js';
import { parseYaml } from './yaml.js';
import { spliceYaml } from './yaml-splice.js';

/** The offsets at which a pattern matches between two offsets, and then the second offset. */
function startsOf(text: string, line: RegExp, from: number, to: number): number[] {
  return [...Array.from(text.slice(from, to).matchAll(line), ({ index }) => from + index), to];
}

/** The span of the children that differ, as `[first, after the last old one, after the last new one]`. It has at least one of each. */
function changedSpan(old: Value[], next: Value[]): [number, number, number] {
  const shortest = Math.min(old.length, next.length);
  let [head, tail] = [0, 0];
  while (head < shortest - 1 && same(old[head], next[head])) head++;
  while (tail < shortest - head - 1 && same(old.at(-1 - tail), next.at(-1 - tail))) tail++;
  return [head, old.length - tail, next.length - tail];
}

/** `lead` is put in front of the part, so that it is a document. Undefined unless it holds `old` and nothing can refer to it. */
function splicePart(
  file: string,
  text: string,
  [from, to]: [number, number],
  lead: string,
  old: Fields,
  next: Fields,
): string | undefined {
  const part = lead + text.slice(from, to);
  const parsed = parseYaml(file, part);
  if (/(^|[\s[{,])&\S/.test(part) || !same(parsed.fields, old)) return undefined;
  const edited = spliceYaml(file, part, parsed, next).text;
  return edited.startsWith(lead)
    ? text.slice(0, from) + edited.slice(lead.length) + text.slice(to)
    : undefined;
}

/**
 * `old` is what `text` is known to hold. The lines of a value are indented more than its key or dash, so entries
 * and items start where their lines show. Undefined if the file is not laid out so plainly, or several keys change.
 */
export function spliceKnownYaml(file: string, text: string, old: Fields, next: Fields): string | undefined {
  if (isUnchanged(old, next)) return text;
  const keys = [...old.keys()];
  const changed = [...next.keys()].filter((key) => !same(old.get(key), next.get(key)));
  const entries = startsOf(text, /^[^\s#-]/gm, 0, text.length);
  const [key] = changed;
  if (key === undefined || changed.length > 1 || keys.some((one) => !next.has(one))) return undefined;
  if (entries.length !== keys.length + 1 || /^(\.\.\.|---|%)|\r(?!\n)|[\u2028\u2029]/m.test(text))
    return undefined;
  // A new key goes after the last.
  const index = old.has(key) ? keys.indexOf(key) : keys.length - 1;
  const [from = 0, to = 0, name = ''] = [entries[index], entries[index + 1], keys[index]];
  const [was, now] = [old.get(name) as Value, next.get(name) as Value];
  const margin = /^[^\n]*:[ \t]*\r?\n( *)- /.exec(text.slice(from, from + 300))?.[1];
  const items = margin === undefined ? [] : startsOf(text, new RegExp(`^${margin}-(?=\\s)`, 'gm'), from, to);
  const around = (value: Value): Fields =>
    new Map([[name, value], ...(name === key ? [] : [[key, next.get(key)] as [string, Value]])]);
  try {
    if (!Array.isArray(was) || !Array.isArray(now) || now.length === 0 || items.length !== was.length + 1)
      return splicePart(file, text, [from, to], '', new Map([[name, was]]), around(now));
    const [first, oldEnd, newEnd] = changedSpan(was, now);
    const span: [number, number] = [items[first] as number, items[oldEnd] as number];
    return splicePart(
      file,
      text,
      span,
      text.slice(from, items[0]),
      new Map([[name, was.slice(first, oldEnd)]]),
      around(now.slice(first, newEnd)),
    );
  } catch (error) {
    // The part may use an alias, whose anchor is elsewhere.
    if (error instanceof HermesError) return undefined;
    throw error;
  }
}
