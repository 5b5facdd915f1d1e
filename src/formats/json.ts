// JSON state files. Comments and a comma at the end are allowed, as models write them.

import { type ParseErrorCode, printParseErrorCode, visit } from 'jsonc-parser';
import { brokenInput, problemAt } from '../model/errors.js';
import { type Fields, MAX_DEPTH, plainScalar, type Value } from '../model/value.js';
import { tooManyParts } from './yaml.js';

const MAX_VALUES = 2_000_000;
export const JSON_OPTIONS = { allowTrailingComma: true, allowEmptyContent: true };

function hintFor(code: ParseErrorCode, found: string): string {
  if (found.startsWith('<<<<<<<')) return "resolve git's conflict";
  if (found.startsWith('```')) return 'remove the Markdown code fence';
  if (/^\S*[\u00A0\u2000-\u200B\u202F\u3000]/.test(found))
    return 'write plain spaces, not non-breaking or wide ones';
  if (/^['\u2018\u201C]/.test(found)) return 'write text in straight double quotes';
  if (found.startsWith('\0')) return 'save it as UTF-8; if a crash filled it with zeros, write it again';
  const hints: Record<string, string> = {
    InvalidSymbol: 'put text in double quotes; the only bare words are true, false and null',
    CommaExpected: 'put a comma before this',
    EndOfFileExpected: 'keep one object in the file',
    UnexpectedEndOfString: 'close the quote, and write a line break as \\n',
    InvalidEscapeCharacter: 'write a backslash as \\\\',
  };
  return hints[printParseErrorCode(code)] ?? 'check the brackets, colons and commas here and above';
}

/** The parser takes a byte order mark for a symbol. A space keeps every offset. */
export function withoutMark(text: string): string {
  return text.replace(/^\uFEFF/, ' ');
}

/** Reads JSON that holds one object. Undefined for a blank file. */
export function parseJson(file: string, text: string): Fields | undefined {
  const open: (Fields | Value[])[] = [];
  let root: Fields | undefined;
  let [key, count] = ['', 0];
  const fail = (offset: number, message: string, hint: string): never => {
    throw brokenInput(problemAt(file, text, offset, message, hint));
  };
  const put = (value: Value, offset: number): void => {
    const parent = open.at(-1);
    if (++count > MAX_VALUES) throw tooManyParts(file, '2 million values');
    if (open.length > MAX_DEPTH)
      fail(offset, `is over the depth limit of ${MAX_DEPTH}`, 'flatten the nesting');
    if (parent instanceof Map) parent.set(key, value);
    else if (parent) parent.push(value);
    else
      root =
        value instanceof Map
          ? value
          : fail(offset, 'is not a map of fields', 'put it in an object, as in {"items": ...}');
  };
  const begin = (value: Fields | Value[], offset: number): void => {
    put(value, offset);
    open.push(value);
  };
  visit(
    withoutMark(text),
    {
      onObjectBegin: (offset) => begin(new Map(), offset),
      onArrayBegin: (offset) => begin([], offset),
      onObjectEnd: () => void open.pop(),
      onArrayEnd: () => void open.pop(),
      onObjectProperty: (name, offset) => {
        if ((open.at(-1) as Fields).has(name))
          fail(offset, 'has a duplicate key', 'keep one of the two entries with this key');
        key = name;
      },
      onLiteralValue: (value, offset, length) =>
        put(typeof value === 'number' ? plainScalar(text.slice(offset, offset + length)) : value, offset),
      onError: (code, offset) =>
        fail(offset, 'is not valid JSON', hintFor(code, text.slice(offset, offset + 40))),
    },
    JSON_OPTIONS,
  );
  return root;
}
