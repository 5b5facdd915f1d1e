// Which values of other agents an edit replaces: those that its writer knew.

import { fingerprint } from '../model/fingerprint.js';
import { formatPath, itemPath, startsWith } from '../model/path.js';
import { isCopy, type Known, rankingStamp, type Stamp } from '../model/stamp.js';
import { reachedPath, valueAt } from '../model/tree.js';
import { type Path, same } from '../model/value.js';
import { type Field, isContentStep, isId, stampedValueAt } from '../union/fields.js';
import { type AgentValue, byRank, Knowledge } from '../union/ranking.js';
import { behaviourOf } from '../union/rule-table.js';
import { baseFor, type Edit, othersAt, ownValue } from './edit.js';

const NAMING_KEYS = ['title', 'name', 'text', 'description', 'summary'];

function knowing(values: AgentValue[], upTo: number): Known[] {
  return values.map(({ value, stamp }) => [fingerprint(value), Math.max(upTo, stamp.at)]);
}

/** The value that a list item's creator first gave a field, unless two items share the id. */
function creatorsValue(edit: Edit, path: Path, others: AgentValue[]): AgentValue[] {
  const item = itemPath(path);
  const step = item.at(-1);
  if (typeof step !== 'object' || !edit.merged) return [];
  const ids = edit.merged.agentValuesAt([...item, step.by]).filter(({ stamp }) => !isCopy(stamp));
  const creator = ids.sort(byRank).at(-1);
  const first = others.filter(
    ({ agent, stamp }) => agent === creator?.agent && stamp.at === creator.stamp.at && !stamp.replaces,
  );
  const disagrees = (key: string): boolean => {
    const own = valueAt(edit.version.value, [...item, key]);
    const theirs = othersAt(edit, [...item, key]).find(({ agent }) => agent === creator?.agent);
    return own !== undefined && theirs !== undefined && !same(own, theirs.value);
  };
  return first.length && NAMING_KEYS.some(disagrees) ? [] : first;
}

/**
 * The value that the agent's own file held. That says nothing where another agent has since come
 * back to it, and this version may be a stale copy of what stood in between.
 */
function heldValue(edit: Edit, field: Field, others: AgentValue[], at: number): Known[] {
  const { path, value } = field;
  const old = edit.origin && stampedValueAt(edit.origin, reachedPath(edit.origin.value, path));
  if (!old || same(old.value, value)) return [];
  const since = rankingStamp(old).at;
  const cameBack = others.some((other) => other.stamp.at > since && same(other.value, old.value));
  const suspect = cameBack && edit.isSent(path) && edit.base?.kind !== 'stated' && !Array.isArray(value);
  const stale = suspect && edit.past.originalOf(edit.agent, { key: formatPath(path), path, value });
  return [[fingerprint(old.value), stale ? since : at]];
}

/** Of what a writer knew, the part that another agent still holds, with all that this had replaced in turn. */
export function stillHeld(edit: Edit, path: Path, known: Known[]): Known[] | undefined {
  if (known.length === 0 || !edit.merged) return known.length ? known : undefined;
  const others = othersAt(edit, path);
  const knowledge = new Knowledge([], known);
  const inherited = others.flatMap(
    ({ value, stamp }) => (knowledge.covers(value, stamp) && stamp.replaces) || [],
  );
  const all = new Knowledge([], [...known, ...inherited]);
  const kept = new Map(others.flatMap((other) => all.about(other)).map((one) => [one.join(), one]));
  return kept.size ? [...kept.values()] : undefined;
}

/** All that the writer of a field knew to stand there. */
export function knownValues(edit: Edit, field: Field, at: number): Known[] {
  const { agent, version, merged, past } = edit;
  const { path } = field;
  const own = ownValue(edit, path);
  const before = own ? (rankingStamp(own).replaces ?? []) : [];
  const base = baseFor(edit, path);
  const sawNow = version.write?.seen?.some((seen) => startsWith(path, seen));
  const reads = merged ? past.readsOf(agent, path, version.time) : [];
  const inItem = path.some((step) => typeof step === 'object' && !isContentStep(step));
  // Asking the other agents costs by their number, and the writer of most new fields can have known nothing.
  const mayKnow =
    own ||
    base ||
    sawNow ||
    reads.length > 0 ||
    inItem ||
    reachedPath(edit.origin?.value ?? new Map(), path).length < path.length;
  const others = mayKnow ? othersAt(edit, path) : [];
  if ((merged && others.length === 0) || version.write?.dated !== undefined) return [];
  return [
    ...before,
    ...heldValue(edit, field, others, at),
    ...(base?.kind === 'stated' ? knowing(base.state.shownAt(path), at) : []),
    ...(merged && sawNow ? knowing(merged.shownAt(path), at) : []),
    ...reads.flatMap((read) => knowing(read.state.shownAt(path), read.at)),
    ...knowing(creatorsValue(edit, path, others), 0),
  ];
}

function howTaken(edit: Edit, path: Path, replaces: Known[] | undefined): Stamp['taken'] {
  const own = ownValue(edit, path);
  const old = own && rankingStamp(own);
  const inherited = new Set([
    own && fingerprint(own.value),
    ...(old?.replaces ?? []).map(([print]) => print),
  ]);
  const checked = edit.version.write?.seen?.some((seen) => startsWith(path, seen));
  if (checked || old?.taken === 'read' || replaces?.some(([print]) => !inherited.has(print))) return 'read';
  // A write that read no other agent notes its old value, whether or not anyone shares it.
  return old?.taken || old?.sentAt || (replaces && edit.merged) ? 'alike' : undefined;
}

/** The stamp of a field that a version edits. */
export function editStamp(edit: Edit, field: Field): Stamp {
  const stamp = edit.stamp(field.path);
  const decided = behaviourOf(field.rule).picksOne;
  const replaces =
    decided && !isId(field.path)
      ? stillHeld(edit, field.path, knownValues(edit, field, stamp.at))
      : undefined;
  const taken = decided ? howTaken(edit, field.path, replaces) : undefined;
  return replaces || taken ? { ...stamp, replaces, taken } : stamp;
}
