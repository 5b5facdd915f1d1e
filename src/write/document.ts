// A state file that is open for a field write.

import { parseJson } from '../formats/json.js';
import { spliceJson } from '../formats/json-splice.js';
import { MAX_BYTES, parseYaml } from '../formats/yaml.js';
import { spliceKnownYaml } from '../formats/yaml-parts.js';
import { spliceYaml } from '../formats/yaml-splice.js';
import { sharing } from '../model/diff.js';
import { setField, unsetField } from '../model/edit.js';
import { badInput, type HermesError, tooLarge } from '../model/errors.js';
import { reachedPath } from '../model/tree.js';
import { clone, type Fields, type Path, same, type Value } from '../model/value.js';
import { isJson, isMarkdown } from '../project/sources.js';
import { withoutBaseLine } from '../project/state-file.js';

export interface StateDocument {
  /** Undefined for a blank file. */
  fields: Fields | undefined;
  /** The file with these values, and in YAML any comment lines that it lacks at its end. */
  rewritten(fields: Fields, comments?: string[]): { text: string; fields: Fields };
}

function openJson(file: string, text: string): StateDocument {
  const old = parseJson(file, text);
  const rewritten = (next: Fields): { text: string; fields: Fields } => {
    const edited = spliceJson(text, old, next);
    const fields = parseJson(file, edited);
    if (!fields || !same(fields, next))
      throw new Error(`the edit of ${file} went wrong, and was not written`);
    return { text: edited, fields };
  };
  return { fields: old, rewritten };
}

function openYaml(file: string, text: string): StateDocument {
  const parsed = parseYaml(file, text);
  const rewritten = (next: Fields, comments: string[] = []): { text: string; fields: Fields } => {
    const spliced = spliceYaml(file, text, parsed, next);
    const eol = spliced.text.includes('\r\n') ? '\r\n' : '\n';
    const lines = comments.flatMap((line) => (spliced.text.includes(line) ? [] : line + eol)).join('');
    return {
      text: spliced.text + (lines && !spliced.text.endsWith('\n') ? eol : '') + lines,
      fields: spliced.fields,
    };
  };
  return { fields: parsed.fields, rewritten };
}

/** The same for a file whose values are `known`, which is parsed only as far as an edit needs. */
function openKnownYaml(file: string, text: string, known: Fields): StateDocument {
  const rewritten = (draft: Fields, comments?: string[]): { text: string; fields: Fields } => {
    const next = sharing(known, draft);
    const edited = comments?.length ? undefined : spliceKnownYaml(file, text, known, next);
    if (edited !== undefined) return { text: edited, fields: next };
    return openYaml(file, text).rewritten(next, comments);
  };
  return { fields: known, rewritten };
}

export function notEditable(file: string): HermesError {
  return badInput(
    `${file} is Markdown, and field writes need YAML or JSON`,
    'edit that file itself, as you would any other',
  );
}

/** It can be read, and saved as it is. */
async function openMarkdown(file: string, text: string): Promise<StateDocument> {
  const { parseMarkdownState } = await import('../formats/markdown.js');
  const fields = parseMarkdownState(file, withoutBaseLine(text)) ?? new Map();
  const rewritten = (next: Fields): { text: string; fields: Fields } => {
    if (!same(next, fields)) throw notEditable(file);
    return { text, fields };
  };
  return { fields, rewritten };
}

export async function openDocument(file: string, text: string, known?: Fields): Promise<StateDocument> {
  if (isMarkdown(file)) return openMarkdown(file, text);
  const { fields, rewritten } = isJson(file)
    ? openJson(file, text)
    : known
      ? openKnownYaml(file, text, known)
      : openYaml(file, text);
  return {
    fields,
    rewritten: (next, comments) => {
      const result = rewritten(next, comments);
      if (Buffer.byteLength(result.text) > MAX_BYTES) throw tooLarge(`the new ${file}`, MAX_BYTES);
      return result;
    },
  };
}

/** A file's fields with some of them as the contribution has them. What is in the way gives way. */
export function withValues(fields: Fields, values: [Path, Value | undefined][]): Fields {
  const next = clone(fields);
  for (const [path, value] of values) {
    const blocked = reachedPath(next, path);
    if (value !== undefined && blocked.length < path.length) unsetField(next, blocked);
    if (value === undefined) unsetField(next, path);
    else setField(next, path, clone(value));
  }
  return next;
}
