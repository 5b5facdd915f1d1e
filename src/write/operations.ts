// The field writes, each as an edit of an agent's fields.

import { parseJson } from '../formats/json.js';
import { parseYaml } from '../formats/yaml.js';
import { isBlock } from '../formats/yaml-emit.js';
import { now } from '../fs/clock.js';
import { add, ZERO } from '../model/decimal.js';
import { applyChanges } from '../model/diff.js';
import { refuseKind, setField, unsetField } from '../model/edit.js';
import { badInput, HermesError } from '../model/errors.js';
import { formatPath, parsePath } from '../model/path.js';
import { fromPlain, type Origins, type Plain, toPlain, Verbatim } from '../model/plain.js';
import type { Stamp } from '../model/stamp.js';
import { brief, command } from '../model/text.js';
import { childOf, valueAt } from '../model/tree.js';
import {
  BASE_KEY,
  clone,
  type Digits,
  type Fields,
  isDigits,
  isScalar,
  type Path,
  same,
  stepKey,
  typedWord,
  type Value,
} from '../model/value.js';
import { isJson, isMarkdown } from '../project/sources.js';
import { splitBase } from '../project/state-file.js';
import { shareOf } from '../union/combine.js';
import { isContentStep, isId, isKeyed, itemsOf, type ListItem, rankingStampAt } from '../union/fields.js';
import { removalOf } from '../union/removals.js';
import { keyOf } from '../union/rule-table.js';
import type { Rules } from '../union/rules.js';
import type { EditContext, Edited, Operation } from './context.js';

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
  if (fields?.size !== 1) throw badInput('a YAML value must be on one line', 'use --patch for a document');
  return new Verbatim(fields.get('value') as Value);
}

export function yamlDocument(file: string, text: string): Verbatim {
  const { fields, base } = splitBase(
    isJson(file) ? parseJson(file, text) : parseYaml(file, text).fields,
    text,
  );
  if (!fields) throw badInput(`${file} is blank`, 'give it fields, or {} for none');
  return new Verbatim(base === undefined ? fields : fields.set(BASE_KEY, base));
}

function fieldsOf(input: unknown, old?: Fields, origins?: Origins): Fields {
  const fields = fromPlain(input, old, origins);
  if (fields instanceof Map) return fields;
  throw badInput("an agent's state must be a map of fields");
}

export interface SetOptions {
  /** Laid over the agent's fields first. Stale copies of others' values in it roll nobody back. */
  patch?: Input;
  /** Treat the fields like a patch's: they may be merged state that was read a while ago. */
  mayHoldCopies?: boolean;
  /** Lay a map or a keyed list over the one that is there, as `patch` does, instead of replacing it. */
  overlay?: boolean;
}

/** Lays `patch` over `root` as field_union would. Gives the fields that it named. */
function patchFields(rules: Rules, root: Fields, patch: Value, path: Path = []): Path[] {
  const old = valueAt(root, path);
  const { rule } = rules.governing(path);
  if (patch instanceof Map && old instanceof Map)
    return [...patch].flatMap(([key, child]) => patchFields(rules, root, child, [...path, key]));
  const hasIds = (list: Value | undefined): list is Value[] =>
    Array.isArray(list) && isKeyed(list, keyOf(rule) ? rule : 'newest');
  if (Array.isArray(patch) && Array.isArray(old) && hasIds(old))
    return itemsOf(patch, rule).flatMap(({ step, value }) =>
      patchFields(rules, root, value, [...path, step]),
    );
  if (patch === null && old !== undefined && !isScalar(old)) return [];
  setField(root, path, patch);
  return [path];
}

function writablePath(text: string): Path {
  const path = parsePath(text);
  if (path[0] !== BASE_KEY) return path;
  throw badInput(`${BASE_KEY} is not a field`, 'give the version with --base');
}

export function setting(
  assignments: Assignments,
  { patch, overlay, mayHoldCopies = false, base: stated }: SetOptions & { base?: string },
): Operation {
  const all = Array.isArray(assignments) ? assignments : Object.entries(assignments);
  const given = splitBase(
    new Map(all.flatMap(([path, value]) => (path === BASE_KEY ? [[path, fromPlain(value)]] : []))),
  );
  const pairs = all.flatMap(([path, value]) =>
    path === BASE_KEY ? [] : [[writablePath(path), fromPlain(value)] as const],
  );
  const patching = splitBase(patch === undefined ? undefined : fieldsOf(patch));
  const base = stated ?? given.base ?? patching.base;
  if (pairs.length === 0 && !patching.fields)
    throw badInput('nothing to set', 'give PATH=VALUE, or --patch FILE');
  return {
    edit: async (fields, context) => {
      const document = patching.fields && clone(patching.fields);
      if (document) await context.dropOthersEntries(fields, document, true);
      const patched = document && patchFields(context.rules, fields, document);
      const assigned: Path[] = [];
      for (const [shown, value] of pairs) {
        const path = context.ownPath(fields, shown);
        await context.prepareFor(fields, path);
        if (typeof path.at(-1) === 'object' && !(value instanceof Map))
          throw badInput(
            `${formatPath(path)} is a list item, and ${brief(value)} is not a map`,
            `give a map, or set one field, as in ${formatPath([...path, 'status'])}`,
          );
        const one: Fields = new Map();
        setField(one, path, clone(value));
        await context.dropOthersEntries(fields, one, mayHoldCopies || base !== undefined);
        const own = valueAt(one, path);
        if (own === undefined) continue;
        const given = typeof path.at(-1) === 'string' ? own : value;
        if (overlay && isBlock(given)) assigned.push(...patchFields(context.rules, fields, given, path));
        else {
          setField(fields, path, given);
          assigned.push(path);
        }
      }
      const named = [...(patched ?? []), ...assigned];
      // A patch's own base says nothing about the assignments beside it.
      return { named, base, sent: mayHoldCopies || (stated ?? given.base) !== undefined ? named : patched };
    },
  };
}

export function unsetting(paths: string[]): Operation {
  const parsed = paths.map(parsePath);
  return {
    edit: async (fields, context) => {
      const removed = parsed.map((path) => context.ownPath(fields, path));
      for (const path of removed) {
        if (valueAt(fields, path) === undefined && (await context.notesAt(path)).length === 0) {
          const hint = 'to remove what other agents hold too, unset it for all';
          throw new HermesError(
            'refused',
            `there is no field ${formatPath(path)} in this agent's file`,
            hint,
          );
        }
        unsetField(fields, path);
      }
      return { removed };
    },
  };
}

export function unsettingForAll(paths: string[]): Operation {
  const parsed = paths.map(parsePath);
  return {
    historyOnly: true,
    edit: async (fields, context) => {
      const merged = await context.merged();
      const notes = parsed.map((path) => {
        const [value, { rule, final, path: record }] = [merged.valueAt(path), context.rules.governing(path)];
        if (value === undefined) throw new HermesError('refused', `there is no field ${formatPath(path)}`);
        if (isId(path) || (final && record.length < path.length))
          throw badInput(
            `${formatPath(path)} ${isId(path) ? 'names its item' : `lies inside a field with the rule ${rule}`}`,
            `remove ${formatPath(isId(path) ? path.slice(0, -1) : record)} for all, or unset your own value`,
          );
        return removalOf(context.rules, merged.statesAt(path), path, now());
      });
      if (!isMarkdown(context.source.file))
        applyChanges(
          fields,
          parsed.map((path) => ({ op: 'remove', path, from: null })),
        );
      return { removed: parsed, notes };
    },
  };
}

/** Whether `append` and `incr` build on the merged value. Under a rule, they build on the agent's own. */
function isShared(rules: Rules, path: Path): boolean {
  const { rule } = rules.governing(path);
  return rule === 'newest' || keyOf(rule) !== undefined;
}

/** Puts values that stand only in the agent's notes into its fields, for an edit to build on. */
async function bringIn(fields: Fields, context: EditContext, path: Path): Promise<void> {
  for (const { kind, path: noted, value } of await context.notesAt(path))
    if (kind === 'kept' && value !== undefined) setField(fields, noted, clone(value));
}

/** The agent's part of a plain list, ready for one more `item`. */
function partOfList(own: Value[], merged: Value[], related: boolean, item: Value): Value[] {
  const others = (list: Value[]): Value[] => list.filter((one) => !same(one, item));
  const part = related ? own : [];
  // A list has an item as often as the agent that has it most often.
  const times = merged.length - others(merged).length;
  return part.length - others(part).length === times ? part : [...others(part), ...Array(times).fill(item)];
}

export function appending(spelled: string, input: Input): Operation {
  const [shown, item] = [writablePath(spelled), fromPlain(input)];
  return {
    buildsOnMerged: (rules) => isShared(rules, shown),
    edit: async (fields, context) => {
      const path = context.ownPath(fields, shown);
      const { rule } = context.rules.governing(path);
      const merged = isShared(context.rules, path) ? await context.merged() : undefined;
      await bringIn(fields, context, path);
      const own = valueAt(fields, path) ?? [];
      const list = (merged ? merged.valueAt(path) : own) ?? [];
      if (!Array.isArray(list)) refuseKind(path, list, 'a list');
      const [{ step }] = itemsOf([item], rule) as [ListItem];
      if (!isContentStep(step) && childOf(list, step) !== undefined) {
        const hint = `change it with: ${command('set', `${formatPath([...path, step])}.FIELD=VALUE`)}`;
        throw badInput(`${formatPath(path)} already has an item with ${stepKey(step)}`, hint);
      }
      // The agent's file may still have an item with this id that was removed for all.
      const removed = isContentStep(step) ? undefined : childOf(own, step);
      const part = Array.isArray(own) ? own.filter((one) => one !== removed) : [];
      const plain = merged && !isKeyed([...list, item], rule);
      const related = merged?.shownAt(path).some(({ agent }) => agent === context.agent) ?? false;
      setField(fields, path, [...(plain ? partOfList(part, list, related, item) : part), item]);
      return merged ? { appended: path, named: plain ? [path] : removed ? [[...path, step]] : [] } : {};
    },
  };
}

/** `onSum` gets the merged number, or under a rule the agent's own. */
export function incrementing(spelled: string, amount: Input, onSum: (sum: Value) => void): Operation {
  const [shown, by] = [writablePath(spelled), fromPlain(amount)];
  if (!isDigits(by)) throw badInput('the amount must be a decimal number', 'write it as 1, -3 or 0.5');
  let path = shown;
  return {
    buildsOnMerged: (rules) => isShared(rules, shown),
    edit: async (fields, context) => {
      path = context.ownPath(fields, shown);
      const shared = isShared(context.rules, path);
      if (!shared && valueAt(fields, path) === undefined) await bringIn(fields, context, path);
      const old = (shared ? (await context.merged()).valueAt(path) : valueAt(fields, path)) ?? ZERO;
      if (!isDigits(old)) refuseKind(path, old, 'a number');
      setField(fields, path, add(old, by));
      return { named: [path], counted: { path, amount: by }, seen: shared ? [path] : undefined };
    },
    onRecorded: (snapshot) =>
      onSum(shareOf(valueAt(snapshot.value, path) as Digits, rankingStampAt(snapshot, path) as Stamp)),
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

export function updating<T>(update: Updater<T>): Operation {
  const edit = async (fields: Fields): Promise<Edited> => {
    const origins: Origins = new Map();
    const state = toPlain(fields, origins) as T;
    const returned = await update(state);
    // `(s) => (s.run = {})` and `(s) => s.queue.shift()` return a part of the state, not a new state.
    const isPart = origins.has(returned as object) || objectsIn(state).has(returned);
    const replaces = typeof returned === 'object' && returned !== null && !Array.isArray(returned) && !isPart;
    return { fields: fieldsOf(replaces ? returned : state, fields, origins) };
  };
  return { edit };
}
