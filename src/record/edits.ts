// Every input becomes a list of edits here: a command, a save that states its base, and any other version of a file.

import { fileOf } from '../history/snapshot.js';
import { findBase } from '../infer/base.js';
import {
  type Base,
  baseFor,
  type Evidence,
  holdsCopy,
  isSinceBase,
  latestBefore,
  ownValue,
  type Surroundings,
  type Version,
} from '../infer/evidence.js';
import { isEditedInPlace } from '../infer/same-base.js';
import type { Action } from '../model/command.js';
import { type Change, diff, pathsOf } from '../model/diff.js';
import { coveredBy } from '../model/path.js';
import { isRespelled } from '../model/respelling.js';
import { hasStamp, isCopy } from '../model/stamp.js';
import { reachedPath, valueAt } from '../model/tree.js';
import {
  childrenOf,
  type Fields,
  isEmpty,
  type Path,
  type Step,
  same,
  shapeOf,
  type Value,
} from '../model/value.js';
import {
  type Field,
  fieldAround,
  fieldsIn,
  fieldsUnder,
  isId,
  isKeyed,
  partsLacking,
} from '../union/fields.js';
import { ownEntries } from '../union/per-agent.js';
import type { Rules } from '../union/rules.js';
import type { View } from '../union/view.js';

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
  /** The keys and items that a save has taken out of a map or a keyed list of its stated base. */
  takenOut?: Path[];
}

/** The base as the agent's own file would hold it: under `per_agent`, with its own entries alone. */
function valueOfBase({ rules, agent }: Surroundings, base: View): Fields {
  return ownEntries(rules, base.valueAt([]) as Fields, agent, () => true);
}

/** The fields under some paths of `from` that `to` lacks. */
function leftOut(rules: Rules, from: Fields, to: Fields, paths: Path[]): Field[] {
  return fieldsUnder(rules, from, paths).filter(
    ({ path }) => valueAt(to, reachedPath(to, path)) === undefined,
  );
}

function reorderings(changes: Change[], document: Fields): Edit[] {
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

function findBaseOf(world: Surroundings, version: Version, brought: Field[]): Base | undefined {
  const { agent, rules, origin, merged, past } = world;
  const { intent, value, time } = version;
  const stated = intent ? intent.base : isEditedInPlace(world, version) ? undefined : version.base;
  const namesBase = !intent && version.base !== undefined;
  const savesAll =
    !namesBase && origin !== undefined && (origin.file !== undefined || hasStamp(origin.stamps, isCopy));
  const document = (): Field[] => (intent ? brought : fieldsIn(rules, value));
  const together = version.declared !== undefined;
  return (
    merged &&
    findBase(past, {
      agent,
      origin,
      time,
      latest: latestBefore(version),
      stated,
      brought,
      document,
      savesAll,
      together,
    })
  );
}

/** An edit is later than the values that it was made from, whatever the clocks say. */
function after(base: View, stamp: Evidence['stamp']): Evidence['stamp'] {
  return (path) => {
    const own = stamp(path);
    const at = base.agentValuesAt(path).reduce((time, one) => Math.max(time, one.stamp.at + 1), own.at);
    return at === own.at ? own : { ...own, at };
  };
}

/** `stamp` dates a field that the version changes. */
export function editsOf(version: Version, world: Surroundings, stamp: Evidence['stamp']): Reading {
  const { rules, origin } = world;
  const { intent, value } = version;
  const before = fileOf(origin);
  const changes = diff(before, value);
  const pathsWith = (...ops: string[]): Path[] =>
    intent?.actions.flatMap(({ op, path }) => (ops.includes(op) ? [path] : [])) ?? [];
  const given = intent ? pathsWith('send', 'update') : origin ? pathsOf(changes) : [[]];
  const isSent = intent ? coveredBy(pathsWith('send').map((path) => fieldAround(rules, path))) : () => true;
  const fields = fieldsUnder(rules, value, given);
  const brought = fields.filter((field) =>
    intent ? isSent(field.path) : !same(valueAt(before, field.path), field.value),
  );
  const base = findBaseOf(world, version, brought);
  const repeatsCopy = brought.some((field) => holdsCopy(origin, field));
  const evidence: Evidence = {
    ...world,
    version,
    base,
    repeatsCopy,
    isSent,
    stamp: base?.kind === 'stated' ? after(base.state, stamp) : stamp,
  };
  // Against a base, a field that the file had already can be news too.
  const all = !intent && baseFor(evidence, []) ? fieldsIn(rules, value) : fields;
  const commands = (intent?.actions ?? []).flatMap((action): Edit | [] => {
    if (action.op === 'send' || action.op === 'update') return [];
    const stated = action.op === 'set' ? valueAt(value, action.path) : null;
    return action.op !== 'set' ? action : stated === undefined ? [] : { ...action, value: stated };
  });
  const leaving = (gone: Field[]): Edit[] => gone.map(({ path }) => ({ op: 'leave-out', path }));

  if (base?.kind === 'stated') {
    const read = valueOfBase(world, base.state);
    const isSeen = ({ path }: Field): boolean => {
      const own = ownValue(evidence, path);
      return (
        own !== undefined &&
        (!intent || valueAt(before, path) !== undefined) &&
        valueAt(read, path) !== undefined &&
        !isSinceBase(world, base.state, path, own)
      );
    };
    const gone = leftOut(rules, origin?.value ?? new Map(), value, intent ? pathsOf(changes) : [[]]).filter(
      isSeen,
    );
    const edits = [
      ...leaving(gone),
      ...all
        .filter((field) => differsFrom(valueAt(read, field.path), field))
        .map((field): Edit => ({ op: 'change', ...field })),
      ...commands,
      ...(intent ? [] : reorderings(diff(read, value), value)),
    ];
    const unedited = (): Path[] =>
      all.flatMap((field) => (isRespelled(valueAt(read, field.path), field.value) ? [field.path] : []));
    // A map that has only its changed keys may be all that its writer meant to send.
    const isWhole = (parent: Path): boolean => {
      const parts = childrenOf(valueAt(value, parent) as Value);
      return (
        parts.length === 0 ||
        parts.some(
          ([step, part]) => !isId([...parent, step]) && isRespelled(valueAt(read, [...parent, step]), part),
        )
      );
    };
    const takenOut = intent
      ? []
      : partsLacking(rules, read, value, []).filter((path) => path.length > 1 && isWhole(path.slice(0, -1)));
    return { evidence, edits, changes, unedited, takenOut };
  }
  const gone =
    version.hash === null
      ? fieldsIn(rules, origin?.value)
      : leftOut(rules, before, value, origin ? given : []).filter(({ path }) =>
          // The agent may have a map or a keyed list there of which its file had nothing.
          fieldsIn(rules, valueAt(origin?.value, path), path).every((own) => own.path.length === path.length),
        );
  const sent = all.map((field): Edit => ({ op: 'send', ...field }));
  return {
    evidence,
    edits: [...leaving(gone), ...sent, ...commands, ...reorderings(changes, value)],
    changes,
    unedited: () => [],
  };
}
