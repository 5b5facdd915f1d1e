// The edits that any input comes to.

import type { Evidence } from '../infer/evidence.js';
import type { Action } from '../model/command.js';
import type { Change } from '../model/diff.js';
import { isRespelled } from '../model/respelling.js';
import { childOf, reachedPath, valueAt } from '../model/tree.js';
import {
  childrenOf,
  type Fields,
  isEmpty,
  isScalar,
  type Path,
  type Step,
  shapeOf,
  type Value,
} from '../model/value.js';
import { type Field, fieldsUnder, isKeyed } from '../union/fields.js';
import type { Rules } from '../union/rules.js';

export type Edit =
  | Exclude<Action, { op: 'set' | 'send' | 'update' }>
  /** A command states all that the agent has at a path. */
  | { op: 'set'; path: Path; value: Value }
  /** A field differs from a stated base. */
  | ({ op: 'change' } & Field)
  /** A field comes with no such base. Whether it is an edit is for `classify` to say. */
  | ({ op: 'send' } & Field)
  /** A map or a keyed list has its parts in another order. */
  | { op: 'order'; path: Path; steps: Step[] }
  | { op: 'leave-out'; path: Path };

export interface Reading {
  evidence: Evidence;
  edits: Edit[];
  /** How the version differs from the file before it. */
  changes: Change[];
  /** The fields that equal the stated base. */
  unedited(): Path[];
  /** The keys and items that a save has taken out of a map or a keyed list of its stated base, or an edit out of a list that others have too. */
  takenOut?: Path[];
  /** Set for a save that has only a part of its stated base. */
  isPartial?: boolean;
}

/** The fields under some paths of `from` that `to` lacks. */
export function leftOut(rules: Rules, from: Fields, to: Fields, paths: Path[]): Field[] {
  return fieldsUnder(rules, from, paths).filter(
    ({ path }) => valueAt(to, reachedPath(to, path)) === undefined,
  );
}

export function reorderings(changes: Change[], document: Fields): Edit[] {
  const parents = changes.flatMap((change) =>
    change.op === 'order'
      ? [change.path]
      : change.op === 'set' && change.before
        ? [change.path.slice(0, -1)]
        : [],
  );
  return parents.map((path) => ({
    op: 'order',
    path,
    steps: childrenOf(valueAt(document, path) as Value).map(([step]) => step),
  }));
}

/** An emptied map or keyed list only leaves its parts out. */
export function differsFrom(read: Value | undefined, { value, rule }: Field): boolean {
  const isDivided = read instanceof Map ? rule !== 'whole' : Array.isArray(read) && isKeyed(read, rule);
  return (
    !isRespelled(read, value) && !(isDivided && isEmpty(value) && shapeOf(value) === shapeOf(read as Value))
  );
}

export function leaving(gone: Field[]): Edit[] {
  return gone.map(({ path }) => ({ op: 'leave-out', path }));
}

export function pathsLeftOut(edits: Edit[]): Path[] {
  return edits.flatMap(({ op, path }) => (op === 'leave-out' ? [path] : []));
}

/**
 * YAML reads a list or a map whose last line was deleted as null, and a Markdown section then lacks `items`.
 * Gives the document with those empty instead.
 */
export function withEmptied(read: Value | undefined, saved: Value, isMarkdown = false): Value {
  if (saved === null && read !== undefined && !isScalar(read) && !isEmpty(read))
    return Array.isArray(read) ? [] : new Map();
  if (!(saved instanceof Map)) return saved;
  const parts: Fields = new Map(
    [...saved].map(([key, child]) => [key, withEmptied(childOf(read, key), child, isMarkdown)]),
  );
  const isEmptied = (isMarkdown || saved.size === 0) && Array.isArray(childOf(read, 'items'));
  return isEmptied && !saved.has('items') ? parts.set('items', []) : parts;
}
