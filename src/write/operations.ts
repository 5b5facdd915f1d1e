// The field writes, each as an edit of an agent's fields.

import { cutValues } from '../formats/doubts.js';
import { parseJson } from '../formats/json.js';
import { parseYaml } from '../formats/yaml.js';
import { isBlock } from '../formats/yaml-emit.js';
import type { Action } from '../model/command.js';
import { applyChanges } from '../model/diff.js';
import { setField, unsetField } from '../model/edit.js';
import { badInput, brokenInput, HermesError } from '../model/errors.js';
import { coveredBy, formatPath, isAt, parsePath, startsWith } from '../model/path.js';
import { fromPlain, type Origins, type Plain, Verbatim } from '../model/plain.js';
import { brief } from '../model/text.js';
import { valueAt } from '../model/tree.js';
import {
  BASE_KEY,
  clone,
  type Fields,
  idOf,
  isDigits,
  isEmpty,
  isScalar,
  type Path,
  same,
  typedWord,
  type Value,
} from '../model/value.js';
import { isJson, isMarkdown } from '../project/sources.js';
import { splitBase } from '../project/state-file.js';
import { refuseItemWithoutId } from '../query/item-paths.js';
import { buildsOnMerged } from '../record/additions.js';
import { keyCutAtDots } from '../union/claim-keys.js';
import { fieldsIn, isContentStep, isId, isInFull, isKeyed, itemsOf } from '../union/fields.js';
import { perAgentRecord } from '../union/per-agent.js';
import { keyOf } from '../union/rule-table.js';
import { type Assignments, type Input, pairsOf } from './assignments.js';
import { type EditContext, type Operation, refuseKeyOnNonMap } from './context.js';
import type { WriteOptions } from './turn.js';

export type PlainFields = Record<string, Plain>;

/** A word as the command line types it: `true`, `false`, `null` and decimals are typed, the rest is text. */
export function word(text: string): Verbatim {
  return new Verbatim(typedWord(text));
}

/** What YAML would cut from a command's text is kept nowhere, so such a text is refused. */
function uncutYaml(file: string, text: string): Fields | undefined {
  const [cut] = cutValues(file, text);
  if (cut) throw brokenInput(cut);
  return parseYaml(file, text).fields;
}

/** A value written as one line of YAML or JSON. */
export function yamlValue(text: string): Verbatim {
  const fields = uncutYaml('the value', `value:\n${text.replace(/^/gm, ' ')}`);
  return new Verbatim(fields?.get('value') as Value);
}

export function yamlDocument(file: string, text: string): Verbatim {
  const { fields, base } = splitBase(isJson(file) ? parseJson(file, text) : uncutYaml(file, text), text);
  if (!fields) throw badInput(`${file} is blank`, 'give it fields, or {} for none');
  return new Verbatim(base === undefined ? fields : fields.set(BASE_KEY, base));
}

export function fieldsOf(input: unknown, old?: Fields, origins?: Origins): Fields {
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
function patchFields(
  context: EditContext,
  hasBase: boolean,
  root: Fields,
  patch: Value,
  path: Path = [],
): Path[] {
  const { rules } = context;
  const old = valueAt(root, path);
  const { rule } = rules.governing(path);
  if (patch instanceof Map && old instanceof Map)
    return [...patch].flatMap(([key, child]) => patchFields(context, hasBase, root, child, [...path, key]));
  const hasIds = (list: Value | undefined): list is Value[] =>
    Array.isArray(list) && isKeyed(list, keyOf(rule) ? rule : 'newest');
  if (Array.isArray(patch) && Array.isArray(old) && hasIds(old))
    return itemsOf(patch, rule).flatMap(({ step, value }) =>
      patchFields(context, hasBase, root, value, [...path, step]),
    );
  // Whether a null has emptied a plain list shows against the base.
  const mayEmpty = hasBase && Array.isArray(old) && !isKeyed(old, rule);
  if (patch === null && old !== undefined && !isScalar(old) && !mayEmpty) {
    if (!isEmpty(old))
      context.warnings.push(
        `null does not clear your ${brief(old)} at ${formatPath(path)}. If you meant that, unset it`,
      );
    return [];
  }
  setField(root, path, patch);
  return [path];
}

export function actionsOn(op: Exclude<Action['op'], 'append' | 'incr'>, paths: Path[]): Action[] {
  return paths.map((path) => ({ op, path }));
}

function writablePath(text: string): Path {
  const path = parsePath(text);
  if (path.some(isContentStep))
    throw badInput(`${text} names an item with no id`, 'set the whole list, or append to it');
  if (path[0] !== BASE_KEY) return path;
  throw badInput(`${BASE_KEY} is not a field`, 'give the version with --base');
}

/** The list item to which an assignment gives another id, if it does. */
function renamedItem(path: Path, value: Value): Path | undefined {
  const [item, given] = isId(path)
    ? [path.slice(0, -1), new Map([[path.at(-1) as string, value]])]
    : [path, value];
  const step = item.at(-1);
  const isGiven = typeof step === 'object' && given instanceof Map && given.has(step.by);
  return isGiven && idOf(given, step.by) !== step.id ? item : undefined;
}

/** An assignment to a map would undo an earlier one to a field in it, as when a key has a dot. */
function refuseOverlaps(paths: Path[]): void {
  const inner = new Map<string, Path>();
  for (const path of paths) {
    const undone = inner.get(formatPath(path));
    if (undone)
      throw badInput(
        `${formatPath(path)} would undo ${formatPath(undone)} in the same write`,
        'give the field inside the map, or after it; or write a["b.c"] for a key with a dot',
      );
    for (let length = 1; length < path.length; length++) inner.set(formatPath(path.slice(0, length)), path);
  }
}

export function setting(
  assignments: Assignments,
  {
    patch,
    overlay,
    mayHoldCopies = false,
    base: stated,
    if: conditions = [],
  }: SetOptions & Pick<WriteOptions, 'base' | 'if'>,
): Operation {
  const all = pairsOf(assignments);
  const given = splitBase(
    new Map(all.flatMap(([path, value]) => (path === BASE_KEY ? [[path, fromPlain(value)]] : []))),
  );
  const pairs = all.flatMap(([path, value]) =>
    path === BASE_KEY ? [] : [[writablePath(path), fromPlain(value)] as const],
  );
  for (const [path, value] of pairs) {
    const cut = keyCutAtDots(path, value);
    if (cut)
      throw badInput(
        `${formatPath(path)} cuts the key ${cut.key} at its dots`,
        `write ${formatPath([...cut.list, cut.key])}`,
      );
  }
  refuseOverlaps(pairs.map(([path]) => path));
  const patching = splitBase(patch === undefined ? undefined : fieldsOf(patch));
  const base = stated ?? given.base ?? patching.base;
  if (pairs.length === 0 && !patching.fields)
    throw badInput('nothing to set', 'give PATH=VALUE, or --patch FILE');
  const named = pairsOf(conditions).map(([path]) => parsePath(path));
  const isNamed = coveredBy(named);
  return {
    edit: async (fields, context) => {
      // What is laid over a value that a condition names takes its place, if it is that value in full.
      const replaces = async (path: Path, given: Value | undefined): Promise<boolean> =>
        isNamed(path) && isInFull((await context.merged()).valueAt(path), given, path);
      const document = patching.fields && clone(patching.fields);
      if (document) await context.dropOthersEntries(fields, document, true);
      const patched = document && patchFields(context, base !== undefined, fields, document);
      const [assigned, seen, renamed]: [Path[], Path[], Path[]] = [[], [], []];
      for (const path of document ? named : []) {
        const given = valueAt(patching.fields, path);
        if (perAgentRecord(context.rules, path) || !(await replaces(path, given))) continue;
        setField(fields, path, clone(given as Value));
        assigned.push(path);
      }
      const sent = patched?.filter((path) => !assigned.some((one) => startsWith(path, one))) ?? [];
      for (const [shown, value] of pairs) {
        const path = context.ownPath(fields, shown);
        await context.refuseKeyForItem(fields, path);
        const entry =
          shown.length > path.length &&
          isAt(perAgentRecord(context.rules, path), path) &&
          valueAt(fields, path);
        if (entry instanceof Map && isScalar(value))
          context.warnings.push(
            `${formatPath(shown)} is all of your entry, so this replaces your ${brief(entry)}`,
          );
        const list = await context.checkItems(fields, path);
        if (list) {
          setField(fields, path, value);
          assigned.push(list);
          seen.push(list);
          continue;
        }
        if (typeof path.at(-1) === 'object' && !(value instanceof Map))
          throw badInput(
            `${formatPath(path)} is a list item, and ${brief(value)} is not a map`,
            `give a map, or set one field, as in ${formatPath([...path, 'status'])}`,
          );
        const item = renamedItem(path, value);
        if (item) {
          await context.refuseRenaming(fields, item);
          setField(fields, path, value);
          renamed.push(item.slice(0, -1));
          continue;
        }
        const one: Fields = new Map();
        setField(one, path, clone(value));
        if (!context.isInEntry(fields, path))
          await context.dropOthersEntries(fields, one, mayHoldCopies || base !== undefined);
        const own = valueAt(one, path);
        if (own === undefined) continue;
        const given = typeof path.at(-1) === 'string' ? own : value;
        if (overlay && isBlock(given) && !(await replaces(path, given))) {
          context.warnings.push(...(await context.partsKept(path, given)));
          const laid = patchFields(context, base !== undefined, fields, given, path);
          assigned.push(
            ...(isNamed(path) ? fieldsIn(context.rules, given, path).map((field) => field.path) : laid),
          );
        } else {
          const old = valueAt(fields, path);
          if (overlay && old instanceof Map && old.size > 0 && same(given, new Map()))
            context.warnings.push(`{} replaces your own ${brief(old)} at ${formatPath(shown)}`);
          setField(fields, path, given);
          assigned.push(path);
        }
      }
      // A patch's own base says nothing about the assignments beside it.
      const op = mayHoldCopies || (stated ?? given.base) !== undefined ? 'send' : 'set';
      // A field whose present value the writer has named is no copy.
      const actions = assigned.map((path): Action => ({ op: isNamed(path) ? 'set' : op, path }));
      return {
        base,
        seen,
        actions: [...actionsOn('send', sent), ...actionsOn('update', renamed), ...actions],
      };
    },
  };
}

export function unsetting(paths: string[], base?: string): Operation {
  const parsed = paths.map(parsePath);
  return {
    edit: async (fields, context) => {
      const removed = parsed.map((path) => context.ownPath(fields, path));
      for (const path of removed) {
        const held = valueAt(fields, path) ?? (await context.ownValueAt(path));
        if (
          valueAt(fields, path) === undefined &&
          held === undefined &&
          (await context.notesAt(path)).length === 0
        ) {
          const hint = 'to remove what other agents hold too, unset it for all';
          throw new HermesError(
            'refused',
            `there is no field ${formatPath(path)} in this agent's file`,
            hint,
          );
        }
        unsetField(fields, path);
      }
      return { base, actions: actionsOn('unset', removed) };
    },
  };
}

export function unsettingForAll(paths: string[], base?: string): Operation {
  const parsed = paths.map(parsePath);
  return {
    historyOnly: true,
    edit: async (fields, context) => {
      const merged = await context.merged();
      for (const path of parsed) {
        const [value, { rule, final, path: record }] = [merged.valueAt(path), context.rules.governing(path)];
        if (value === undefined) throw new HermesError('refused', `there is no field ${formatPath(path)}`);
        if (isId(path) || (final && record.length < path.length))
          throw badInput(
            `${formatPath(path)} ${isId(path) ? 'names its item' : `lies inside a field with the rule ${rule}`}`,
            `remove ${formatPath(isId(path) ? path.slice(0, -1) : record)} for all, or unset your own value`,
          );
      }
      if (!isMarkdown(context.source.file))
        applyChanges(
          fields,
          parsed.map((path) => ({ op: 'remove', path, from: null })),
        );
      return { base, actions: actionsOn('remove-for-all', parsed) };
    },
  };
}

export function appending(spelled: string, input: Input): Operation {
  const [shown, item] = [writablePath(spelled), fromPlain(input)];
  return {
    buildsOnMerged: (rules) => buildsOnMerged(rules, shown),
    edit: async (fields, context) => {
      const [merged, path] = [await context.merged(), context.ownPath(fields, shown)];
      refuseItemWithoutId(merged, context.mergedPath(path));
      refuseKeyOnNonMap(context.agent, merged, context.mergedPath(path));
      const list =
        Array.isArray(item) || (typeof item === 'string' && /^ *[{].*:/s.test(item))
          ? merged.valueAt(context.mergedPath(path))
          : undefined;
      if (Array.isArray(list) && list.length > 0 && list.every((one) => one instanceof Map))
        throw badInput(
          `${formatPath(path)} is a list of maps, and ${brief(item)} is ${Array.isArray(item) ? 'a list' : 'text'}`,
          'give one map: on the command line, add --yaml',
        );
      return { actions: [{ op: 'append', path, item }] };
    },
  };
}

/** `onSum` gets the merged number, or under a rule the agent's own. */
export function incrementing(spelled: string, input: Input, onSum: (sum: Value) => void): Operation {
  const [shown, amount] = [writablePath(spelled), fromPlain(input)];
  if (!isDigits(amount)) throw badInput('the amount must be a decimal number', 'write it as 1, -3 or 0.5');
  let path = shown;
  return {
    buildsOnMerged: (rules) => buildsOnMerged(rules, shown),
    edit: async (fields, context) => {
      path = context.ownPath(fields, shown);
      const merged = await context.merged();
      refuseItemWithoutId(merged, context.mergedPath(path));
      refuseKeyOnNonMap(context.agent, merged, context.mergedPath(path));
      return {
        actions: [{ op: 'incr', path, amount }],
        seen: buildsOnMerged(context.rules, path) ? [path] : undefined,
      };
    },
    onRecorded: ({ value }) => onSum(valueAt(value, path) as Value),
  };
}
