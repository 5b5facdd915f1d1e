// Which values of other agents an edit replaces: those that its writer knew.

import { fileOf } from '../history/snapshot.js';
import type { Action } from '../model/command.js';
import type { Change } from '../model/diff.js';
import { diff } from '../model/diff.js';
import { fingerprint } from '../model/fingerprint.js';
import { formatPath, itemPath, overlap, startsWith } from '../model/path.js';
import { spelling } from '../model/respelling.js';
import { type Basis, isCopy, type Known, rankingStamp, type Stamp, saidAt } from '../model/stamp.js';
import { canHold, reachedPath, valueAt } from '../model/tree.js';
import {
  isDigits,
  isEmpty,
  isFinishing,
  isScalar,
  NAMING_KEYS,
  type Path,
  type Step,
  same,
} from '../model/value.js';
import { type Field, isContentStep, isId, stampedValueAt } from '../union/fields.js';
import type { Party } from '../union/merged.js';
import { listsOfFamily } from '../union/plain-lists.js';
import { type AgentValue, byRank, Knowledge } from '../union/ranking.js';
import { behaviourOf, ownerOf } from '../union/rule-table.js';
import type { View } from '../union/view.js';
import { addsTo, baseFor, type Evidence, isSinceBase, othersAt, ownValue } from './evidence.js';

/** The values at and below a path that have lost, with no proof that anyone knew them. */
export function losersInSight(state: View, path: Path): Party[] {
  const { conflicts, handoffs } = state.part([path]).whole;
  return [
    ...conflicts.flatMap((one) => one.losers),
    ...handoffs.flatMap((one) => one.losers.filter(({ inSight }) => inSight !== undefined)),
  ];
}

/** What a writer knew who was shown a state. The lists of its own `family` are left out: those are known item by item. */
function knowing(state: View, path: Path, basis: Basis, family?: string): Known[] {
  const shown = state.shownAt(path);
  const relatives = new Set(family === undefined ? [] : listsOfFamily(family, shown));
  const wholes = shown.filter((one) => !relatives.has(one));
  // A map shows only the fields in which it won.
  const losers = wholes.some(({ value }) => !isScalar(value)) ? losersInSight(state, path) : [];
  return wholes.map(({ agent, value, stamp }) => [
    fingerprint(value),
    saidAt(stamp),
    losers.some((one) => one.agent === agent) ? 'presumed' : basis,
  ]);
}

/**
 * Whether a command makes a field of the agent's own value, and so replaces more than it names: it writes a part of a `whole`
 * record, or adds to a field that has an owner. Whatever its writer had read, it cannot have meant that.
 */
function replacesUnnamed(evidence: Evidence, { path, value, rule }: Field): boolean {
  if (ownerOf(rule) !== undefined) return addsTo(evidence, path);
  const { version, merged } = evidence;
  const actions = version.intent?.actions ?? [];
  const shown = rule === 'whole' && actions.length ? merged?.valueAt(path) : undefined;
  if (shown === undefined) return false;
  const isAskedFor = (change: Change, action: Action): boolean => {
    const inner = action.path.slice(path.length);
    if (!overlap(action.path, change.path)) return false;
    if (action.op === 'append')
      return same(valueAt(value, inner), [valueAt(shown, inner) ?? [], [action.item]].flat());
    // What is sent is laid over the record, and removes nothing.
    return change.op !== 'remove' || (action.op !== 'send' && startsWith(change.path, action.path));
  };
  return diff(shown, value, path).some(
    (change) => change.op !== 'order' && !actions.some((action) => isAskedFor(change, action)),
  );
}

/** Whether a command puts a map or a list in place of a value of another shape, though it only gives parts to lay over that. */
function changesShape({ version: { intent }, merged }: Evidence, path: Path): boolean {
  if (!intent || !merged || path.length < 2) return false;
  const isInTheWay = (place: Path): boolean => {
    const value = merged.valueAt(place) ?? null;
    return value !== null && !isEmpty(value) && !canHold(value, path[place.length] as Step);
  };
  const isNamed = (place: Path): boolean =>
    intent.actions.some((one) => one.op === 'set' && startsWith(place, one.path));
  return path.some((_, i) => i > 0 && isInTheWay(path.slice(0, i)) && !isNamed(path.slice(0, i)));
}

/** The merged states that the writer of a field was shown, and whether that proves that it knew them. */
export function statesSeen(evidence: Evidence, field: Field): [View, Basis][] {
  if (replacesUnnamed(evidence, field)) return [];
  const { path, value } = field;
  const {
    agent,
    version: { intent, time },
    merged,
    past,
  } = evidence;
  const base = baseFor(evidence, path);
  const sawNow = intent?.seen?.some((seen) => startsWith(path, seen) && merged?.valueAt(seen) !== undefined);
  const reads = merged ? past.readsOf(agent, path, time) : [];
  const isUpdate = intent?.actions.some(({ op }) => op === 'update');
  const isPart =
    !Array.isArray(value) &&
    intent?.actions.some((one) => one.op === 'set' && startsWith(path.slice(0, -1), one.path)) === true;
  // A value that stood there before, or a list that the reads differ in, may come from an older read than the last.
  const mayBeOld = (): boolean =>
    (isUpdate || isPart || (evidence.isSent(path) && base?.kind !== 'stated')) &&
    (Array.isArray(value)
      ? !isUpdate &&
        past
          .recentReads(agent, path, time)
          .some((read) => !same(read.valueAt(path), reads[0]?.state.valueAt(path)))
      : value === null ||
        past.held({ key: formatPath(path), path, value }).some(({ print }) => print === spelling(value)));
  const seen: [View, Basis][] = base?.kind === 'stated' ? [[base.state, 'proven']] : [];
  if (sawNow) seen.push([merged as View, isUpdate && mayBeOld() ? 'presumed' : 'proven']);
  // The function of an `update` is given the agent's own fields, not what was read.
  const basis = intent && !isUpdate && reads.length > 0 && !mayBeOld() ? 'proven' : 'presumed';
  // A read from before the agent's last write there proves no more now than it did for that write, unless this confirms it.
  const own = reads.length ? ownValue(evidence, path) : undefined;
  const hasPresumed =
    own && !same(own.value, value) && rankingStamp(own).replaces?.some((known) => known[2] === 'presumed');
  const isSpent = (read: View): boolean => !!hasPresumed && isSinceBase(evidence, read, path, own);
  // A command on a part of a `whole` record goes on from the agent's own, which has made of such a read all that it could.
  const isPiece =
    field.rule === 'whole' && intent?.actions.every((one) => one.op !== 'set' || !startsWith(path, one.path));
  const fresh = reads.filter(({ state }) => !(isPiece && own && isSinceBase(evidence, state, path, own)));
  const all = [
    ...seen,
    ...fresh.map(({ state }): [View, Basis] => [state, isSpent(state) ? 'presumed' : basis]),
  ];
  return all.length && changesShape(evidence, path) ? all.map(([state]) => [state, 'presumed']) : all;
}

/** The value that a list item's creator first gave a field, unless two items share the id, or that value says that the work is done. */
function creatorsValue(evidence: Evidence, path: Path, others: AgentValue[]): AgentValue[] {
  const item = itemPath(path);
  const step = item.at(-1);
  const base = baseFor(evidence, path);
  const isUnseen = base?.kind === 'stated' && base.state.valueAt(item) === undefined;
  if (typeof step !== 'object' || !evidence.merged || isUnseen) return [];
  const ids = evidence.merged.agentValuesAt([...item, step.by]).filter(({ stamp }) => !isCopy(stamp));
  const creator = ids.sort(byRank).at(-1);
  const first = others.filter(
    ({ agent, value, stamp }) =>
      agent === creator?.agent &&
      stamp.at <= creator.stamp.at &&
      !stamp.replaces &&
      !isFinishing(path.at(-1), value),
  );
  const disagrees = (key: string): boolean => {
    const own = valueAt(evidence.version.value, [...item, key]);
    const theirs = othersAt(evidence, [...item, key]).find(({ agent }) => agent === creator?.agent);
    return own !== undefined && theirs !== undefined && !same(own, theirs.value);
  };
  return first.length && NAMING_KEYS.some(disagrees) ? [] : first;
}

/**
 * The value that the agent's own file held. That says nothing where another agent has since come
 * back to it, and this version may be a stale copy of what stood in between.
 */
function heldValue(evidence: Evidence, { path, value }: Field, others: AgentValue[], at: number): Known[] {
  const { agent, origin, past, base } = evidence;
  const place = reachedPath(fileOf(origin), path);
  const old = valueAt(fileOf(origin), place);
  if (old === undefined || same(old, value)) return [];
  const own = stampedValueAt(origin, place);
  const since = own && same(own.value, old) ? rankingStamp(own).at : (origin?.at ?? 0);
  // Against a stated base, what the file had before says nothing of values that came later.
  if (base?.kind === 'stated' && evidence.isSent(path)) return [[fingerprint(old), since, 'presumed']];
  const cameBack = others.some((other) => other.stamp.at > since && same(other.value, old));
  const suspect = cameBack && evidence.isSent(path) && !Array.isArray(value);
  const stale = suspect && past.originalOf(agent, { key: formatPath(path), path, value });
  return [[fingerprint(old), stale ? since : at, 'presumed']];
}

/** The other agents' values, with those that their files have left out. */
function replaceableAt(evidence: Evidence, path: Path): AgentValue[] {
  const leftOut = evidence.merged?.leftOutAt(path).filter(({ agent }) => agent !== evidence.agent) ?? [];
  return [...othersAt(evidence, path), ...leftOut];
}

/** Of what a writer knew, the part that another agent still holds, with all that this had replaced in turn. */
export function stillHeld(evidence: Evidence, path: Path, known: Known[]): Known[] | undefined {
  if (known.length === 0 || !evidence.merged) return known.length ? known : undefined;
  const others = replaceableAt(evidence, path);
  const knowledge = new Knowledge([], known);
  const inherited = others.flatMap(
    ({ value, stamp }) => (knowledge.covers({ value, stamp }) && stamp.replaces) || [],
  );
  const all = new Knowledge([], [...known, ...inherited]);
  const kept = new Map(others.flatMap((other) => all.about(other)).map((one) => [one.join(), one]));
  return kept.size ? [...kept.values()] : undefined;
}

/** All that the writer of a field knew to stand there. For a plain list, give its `family`. */
export function knownValues(evidence: Evidence, field: Field, at: number, family?: string): Known[] {
  const { version, merged, origin } = evidence;
  const { path } = field;
  const own = ownValue(evidence, path) ?? (origin && ownValue(evidence, reachedPath(origin.value, path)));
  const seen = statesSeen(evidence, field);
  const inItem = path.some((step) => typeof step === 'object' && !isContentStep(step));
  const wasInFile = valueAt(fileOf(origin), reachedPath(fileOf(origin), path)) !== undefined;
  // Asking the other agents costs by their number, and the writer of most new fields can have known nothing.
  const others = own || seen.length > 0 || inItem || wasInFile ? replaceableAt(evidence, path) : [];
  if ((merged && others.length === 0) || version.intent?.dated !== undefined) return [];
  const { replaces = [], counted } = own ? rankingStamp(own) : {};
  // An increment took the others' numbers in. That is no proof that whoever rewrites the file knows them.
  const isGuess = counted && !version.intent && evidence.base?.kind !== 'stated';
  return [
    ...(isGuess ? replaces.map(([print, upTo]): Known => [print, upTo, 'presumed']) : replaces),
    ...heldValue(evidence, field, others, at),
    ...seen.flatMap(([state, basis]) => knowing(state, path, basis, family)),
    ...creatorsValue(evidence, path, others).map(
      ({ value, stamp }): Known => [fingerprint(value), stamp.at, 'presumed'],
    ),
  ];
}

function howTaken(evidence: Evidence, path: Path, replaces: Known[] | undefined): Stamp['taken'] {
  const own = ownValue(evidence, path);
  const old = own && rankingStamp(own);
  const inherited = new Set([
    fingerprint(valueAt(fileOf(evidence.origin), path) ?? null),
    ...(old?.replaces ?? []).map(([print]) => print),
  ]);
  const checked = evidence.version.intent?.seen?.some((seen) => startsWith(path, seen));
  const base = baseFor(evidence, path);
  const isWorkedOut = base?.kind === 'stated' && isDigits(base.state.valueAt(path));
  if (checked || isWorkedOut || old?.taken === 'read' || replaces?.some(([print]) => !inherited.has(print)))
    return 'read';
  // A write that read no other agent notes its old value, whether or not anyone shares it.
  return old?.taken || old?.sentAt || (replaces && evidence.merged) ? 'alike' : undefined;
}

/** The stamp of a field that a version edits. */
export function editStamp(evidence: Evidence, field: Field): Stamp {
  const stamp = evidence.stamp(field.path);
  const decided = behaviourOf(field.rule).picksOne;
  const replaces =
    decided && !isId(field.path)
      ? stillHeld(evidence, field.path, knownValues(evidence, field, stamp.at))
      : undefined;
  const taken = decided ? howTaken(evidence, field.path, replaces) : undefined;
  return replaces || taken ? { ...stamp, replaces, taken } : stamp;
}
