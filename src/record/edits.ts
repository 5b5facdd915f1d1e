// Every input becomes a list of edits here: a command, a save that states its base, and any other version of a file.

import { fileOf } from '../history/snapshot.js';
import { findBase } from '../infer/base.js';
import {
  type Base,
  baseFor,
  type Evidence,
  hasSavedState,
  holdsCopy,
  isShown,
  latestBefore,
  othersAt,
  type Surroundings,
  type Version,
  valueOfBase,
} from '../infer/evidence.js';
import { isEditedInPlace } from '../infer/same-base.js';
import { type Change, diff, pathsOf, replacedBy } from '../model/diff.js';
import { setField } from '../model/edit.js';
import { coveredBy } from '../model/path.js';
import { isCopy } from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import { clone, type Fields, isScalar, type Path, same } from '../model/value.js';
import { type Field, fieldAround, fieldsIn, fieldsUnder, isInFull, partsLacking } from '../union/fields.js';
import { behaviourOf } from '../union/rule-table.js';
import type { View } from '../union/view.js';
import { type Edit, leaving, leftOut, type Reading, reorderings, withEmptied } from './edit.js';
import { differenceFrom } from './stated-base.js';

function findBaseOf(world: Surroundings, version: Version, brought: Field[]): Base | undefined {
  const { agent, rules, origin, merged, past } = world;
  const { intent, value, time } = version;
  const stated = intent ? intent.base : isEditedInPlace(world, version) ? undefined : version.base;
  const namesBase = !intent && version.base !== undefined;
  const savesAll = !namesBase && hasSavedState(origin);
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

/** A file may lose the last item of a list that other agents have too. Withdrawing the list would bring back theirs. */
function withSharedListsEmptied(
  world: Surroundings,
  before: Fields,
  { value: file, isMarkdown }: Version,
  changes: Change[],
): Fields {
  const lost = changes.filter((change) => {
    const old = replacedBy(change);
    return change.op !== 'splice' && Array.isArray(old) && old.length > 0;
  });
  const saved = lost.length && file.size ? withEmptied(before, file, isMarkdown) : undefined;
  const places = pathsOf(lost).filter(
    (path) => same(valueAt(saved, path), []) && isShown(world, path) && othersAt(world, path).length > 0,
  );
  const next = places.length ? clone(file) : file;
  for (const path of places) setField(next, path, []);
  return next;
}

/** The items with an id that an edit has deleted from a list, and that stay just as the file had them, since another agent has them too. */
function sharedItemsDeleted(
  world: Surroundings,
  before: Fields,
  { value: file, isMarkdown }: Version,
  changes: Change[],
): Path[] {
  const { rules, merged } = world;
  const isShared = (item: Path): boolean => {
    const [list, old] = [item.slice(0, -1), valueAt(before, item)];
    return (
      typeof item.at(-1) === 'object' &&
      behaviourOf(rules.governing(list).rule).picksOne === true &&
      othersAt(world, item).some(({ value, stamp }) => !isCopy(stamp) && same(value, old)) &&
      same(merged?.valueAt(item), old) &&
      isInFull(valueAt(before, list), valueAt(saved, list), list)
    );
  };
  if (!changes.some((change) => !isScalar(replacedBy(change) ?? null))) return [];
  const saved = withEmptied(before, file, isMarkdown);
  return partsLacking(rules, before, saved, []).filter(isShared);
}

/** The same for a saved copy: other agents' items that it lacks, though the state that explains it best had them. */
function copiedItemsDeleted(evidence: Evidence, before: Fields): Path[] {
  const { rules, version } = evidence;
  const state = baseFor(evidence, [])?.state;
  const read = state && valueOfBase(evidence, state);
  const saved = withEmptied(read, version.value);
  return partsLacking(rules, read, saved, []).filter((item) => {
    const list = item.slice(0, -1);
    const { rule } = rules.governing(list);
    return (
      typeof item.at(-1) === 'object' &&
      (rule === 'union' || behaviourOf(rule).picksOne === true) &&
      (valueAt(before, item) !== undefined || valueAt(before, list) === undefined) &&
      othersAt(evidence, item).some(({ stamp }) => !isCopy(stamp))
    );
  });
}

/** `stamp` dates a field that the version changes. */
export function editsOf(version: Version, world: Surroundings, stamp: Evidence['stamp']): Reading {
  const { rules, origin } = world;
  const { intent } = version;
  const before = fileOf(origin);
  const changes = diff(before, version.value);
  const value = intent ? version.value : withSharedListsEmptied(world, before, version, changes);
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
  const commands = (intent?.actions ?? []).flatMap((action): Edit | [] => {
    if (action.op === 'send' || action.op === 'update') return [];
    const stated = action.op === 'set' ? valueAt(value, action.path) : null;
    return action.op !== 'set' ? action : stated === undefined ? [] : { ...action, value: stated };
  });

  if (base?.kind === 'stated') {
    const reading = differenceFrom(evidence, base.state, fields, pathsOf(changes));
    return { evidence, changes, ...reading, edits: [...reading.edits, ...commands] };
  }
  const gone =
    version.hash === null
      ? fieldsIn(rules, origin?.value)
      : leftOut(rules, before, value, origin ? given : []).filter(({ path }) =>
          // The agent may have a map or a keyed list there of which its file had nothing.
          fieldsIn(rules, valueAt(origin?.value, path), path).every((own) => own.path.length === path.length),
        );
  // Against a base, a field that the file had already can be news too.
  const all = !intent && baseFor(evidence, []) ? fieldsIn(rules, value) : fields;
  const sent = all.map((field): Edit => ({ op: 'send', ...field }));
  return {
    evidence,
    edits: [...leaving(gone), ...sent, ...commands, ...reorderings(changes, value)],
    changes,
    unedited: () => [],
    takenOut: intent
      ? []
      : base
        ? copiedItemsDeleted(evidence, before)
        : sharedItemsDeleted(world, before, { ...version, value }, changes),
  };
}
