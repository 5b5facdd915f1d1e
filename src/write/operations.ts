// The field writes, each as an edit of an agent's fields.

import { parseYaml } from '../formats/yaml.js';
import { appendItem, increment, patchFields, setField, unsetField } from '../model/edit.js';
import { HermesError } from '../model/errors.js';
import { parsePath } from '../model/path.js';
import { fromPlain, type Origins, type Plain, toPlain, Verbatim } from '../model/plain.js';
import { type Fields, isDigits, typedWord, type Value } from '../model/value.js';
import type { Edit } from './fields.js';

export type Input = Plain | Verbatim | Date | Input[] | { [key: string]: Input | undefined };
export type Assignments = Record<string, Input> | [path: string, value: Input][];
export type PlainFields = Record<string, Plain>;

/** A word as the command line types it: `true`, `false`, `null` and decimals are typed, the rest is text. */
export function word(text: string): Verbatim {
  return new Verbatim(typedWord(text));
}

/** A value written as one line of YAML or JSON. */
export function yamlValue(text: string): Verbatim {
  const { fields } = parseYaml('the value', `value: ${text}`);
  if (fields?.size !== 1)
    throw new HermesError('input', 'a YAML value must be on one line', 'use --patch for a document');
  return new Verbatim(fields.get('value') as Value);
}

export function yamlDocument(file: string, text: string): Verbatim {
  const { fields } = parseYaml(file, text);
  if (!fields) throw new HermesError('input', `${file} is blank`, 'give it fields, or {} for none');
  return new Verbatim(fields);
}

function fieldsOf(input: unknown, old?: Fields, origins?: Origins): Fields {
  const fields = fromPlain(input, old, origins);
  if (fields instanceof Map) return fields;
  throw new HermesError('input', "an agent's state must be a map of fields");
}

export interface SetOptions {
  /** Laid over the agent's fields first. Stale copies of others' values in it roll nobody back. */
  patch?: Input;
  /** Treat the fields like a patch's: they may be merged state that was read a while ago. */
  mayHoldCopies?: boolean;
}

export function setting(assignments: Assignments, { patch, mayHoldCopies }: SetOptions): Edit {
  const pairs = (Array.isArray(assignments) ? assignments : Object.entries(assignments)).map(
    ([path, value]) => [parsePath(path), fromPlain(value)] as const,
  );
  const patching = patch === undefined ? undefined : fieldsOf(patch);
  if (pairs.length === 0 && !patching)
    throw new HermesError('input', 'nothing to set', 'give PATH=VALUE, or --patch FILE');
  return (fields) => {
    const patched = patching && patchFields(fields, patching);
    for (const [path, value] of pairs) setField(fields, path, value);
    const named = [...(patched ?? []), ...pairs.map(([path]) => path)];
    return { named, patched: mayHoldCopies ? named : patched };
  };
}

export function unsetting(paths: string[]): Edit {
  const parsed = paths.map(parsePath);
  return (fields) => {
    for (const path of parsed) unsetField(fields, path);
    return {};
  };
}

export function appending(path: string, input: Input): Edit {
  const [parsed, value] = [parsePath(path), fromPlain(input)];
  return (fields) => {
    appendItem(fields, parsed, value);
    return {};
  };
}

export function incrementing(path: string, amount: Input, onSum: (sum: Value) => void): Edit {
  const [parsed, by] = [parsePath(path), fromPlain(amount)];
  if (!isDigits(by))
    throw new HermesError('input', 'the amount must be a decimal number', 'write it as 1, -3 or 0.5');
  return (fields) => {
    onSum(increment(fields, parsed, by));
    return { named: [parsed] };
  };
}

// biome-ignore lint/suspicious/noConfusingVoidType: a function that changes its argument returns nothing
export type Updater<T> = (state: T) => T | void | Promise<T | void>;

function objectsIn(data: unknown, found = new Set<unknown>()): Set<unknown> {
  if (typeof data === 'object' && data !== null && !found.has(data)) {
    found.add(data);
    for (const child of Object.values(data)) objectsIn(child, found);
  }
  return found;
}

export function updating<T>(update: Updater<T>): Edit {
  return async (fields) => {
    const origins: Origins = new Map();
    const state = toPlain(fields, origins) as T;
    const returned = await update(state);
    // `(s) => (s.run = {})` and `(s) => s.queue.shift()` return a part of the state, not a new state.
    const isPart = origins.has(returned as object) || objectsIn(state).has(returned);
    const replaces = typeof returned === 'object' && returned !== null && !Array.isArray(returned) && !isPart;
    return { fields: fieldsOf(replaces ? returned : state, fields, origins) };
  };
}
