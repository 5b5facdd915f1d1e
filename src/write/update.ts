// `update`: a function of the caller's edits the agent's fields.

import { changedPaths } from '../model/diff.js';
import { badInput } from '../model/errors.js';
import { formatPath, overlap } from '../model/path.js';
import { type Origins, toPlain } from '../model/plain.js';
import { brief, some } from '../model/text.js';
import { hasItem, valueAt } from '../model/tree.js';
import { BASE_KEY, clone, type Fields, isDigits, type Path, same, type Value } from '../model/value.js';
import { splitBase } from '../project/state-file.js';
import { partRead } from '../project/versions.js';
import { fieldsUnder, isId } from '../union/fields.js';
import { shownPath } from '../union/per-agent.js';
import type { EditContext, Edited, Operation } from './context.js';
import { withValues } from './document.js';
import { actionsOn, fieldsOf } from './operations.js';

// biome-ignore lint/suspicious/noConfusingVoidType: a function that changes its argument returns nothing
export type Updater<T> = (state: T) => T | void | Promise<T | void>;

function objectsIn(data: unknown, found = new Set<unknown>()): Set<unknown> {
  if (typeof data === 'object' && data !== null && !found.has(data)) {
    found.add(data);
    for (const child of Object.values(data)) objectsIn(child, found);
  }
  return found;
}

/**
 * The function is given the agent's own fields, but under a base its result is held against the merged state. Where the two differ
 * in a number or a list, it must show that it has the latter, by bringing in some other value of it.
 */
async function refuseOwnForBase(
  context: EditContext,
  base: string,
  given: Fields,
  next: Fields,
  paths: Path[],
): Promise<void> {
  const { project, agent, rules } = context;
  const { past, merged } = (await context.scan()).recorder;
  const read = past.noted(partRead(project, agent, base)?.baseName ?? base) ?? merged;
  const differing = fieldsUnder(rules, next, paths).flatMap(({ path, value }) => {
    const [own, shown] = [valueAt(given, path), read.valueAt(shownPath(rules, agent, path))];
    const isBroughtIn = Array.isArray(shown)
      ? shown.some((item) => hasItem(value, item) && !hasItem(own, item))
      : same(value, shown);
    return shown === undefined || same(own, shown) || isId(path) ? [] : { path, shown, isBroughtIn };
  });
  const unclear = differing.find(
    ({ shown }) => isDigits(shown) || (Array.isArray(shown) && shown.length > 0),
  );
  if (unclear && !differing.some(({ isBroughtIn }) => isBroughtIn))
    throw badInput(
      `update was given your own ${formatPath(unclear.path)}, and not the base's ${brief(unclear.shown)}, so nothing was written`,
      'give no base to change your own fields; use incr or append to add; or set what you have made of the read, with its base',
    );
}

async function resultOf<T>(update: Updater<T>, fields: Fields): Promise<{ made: Fields; leftOut: string[] }> {
  const origins: Origins = new Map();
  const state = toPlain(fields, origins) as T;
  const returned = await update(state);
  // `(s) => (s.run = {})` and `(s) => s.queue.shift()` return a part of the state, not a new state.
  const isPart = origins.has(returned as object) || objectsIn(state).has(returned);
  const replaces = typeof returned === 'object' && returned !== null && !Array.isArray(returned) && !isPart;
  const made = fieldsOf(replaces ? returned : state, fields, origins);
  const leftOut = replaces
    ? Object.keys(state as object).filter((key) => !made.has(key) && key !== BASE_KEY)
    : [];
  return { made, leftOut };
}

/** The function is called again only if it would be given other values. With a `base`, what it changes may be that state sent back. */
export function updating<T>(update: Updater<T>, stated?: string): Operation {
  let last: { given: Fields; made: Fields; leftOut: string[] } | undefined;
  const edit = async (saved: Fields, context: EditContext): Promise<Edited> => {
    context.keepOwnEntries(saved);
    const newer = await context.newerValues(saved);
    const fields = newer.length ? withValues(saved, newer) : saved;
    if (!last || !same(last.given, fields))
      last = { given: clone(fields), ...(await resultOf(update, fields)) };
    if (last.leftOut.length)
      context.warnings.push(
        `the function returned a new state, so your ${some(last.leftOut, 5)} went. To keep fields, change its argument instead`,
      );
    const { fields: next = new Map(), base: returnedBase } = splitBase(clone(last.made));
    await context.dropOthersEntries(fields, next, true);
    // A file's own `_base` says nothing about what the function did, and stays in the file.
    const [old, base] = [
      splitBase(fields),
      stated ?? (returnedBase === splitBase(saved).base ? undefined : returnedBase),
    ];
    const paths = changedPaths(old.fields ?? fields, next);
    if (stated !== undefined) await refuseOwnForBase(context, stated, old.fields ?? fields, next, paths);
    // Where the function has changed nothing, the file stays as it was.
    const untouched = newer.flatMap(([path]): [Path, Value | undefined][] =>
      paths.some((one) => overlap(one, path)) || valueAt(saved, path) === undefined
        ? []
        : [[path, valueAt(saved, path)]],
    );
    const written = untouched.length ? withValues(next, untouched) : next;
    return {
      fields: returnedBase === undefined ? written : new Map([[BASE_KEY, returnedBase], ...written]),
      from: newer.length && old.fields ? withValues(old.fields, untouched) : undefined,
      base,
      seen: newer.flatMap(([path]) => (paths.some((one) => overlap(one, path)) ? [path] : [])),
      actions: actionsOn(base === undefined ? 'update' : 'send', paths),
    };
  };
  return { edit, isSlow: true };
}
