// `resolve --keep`: the agent's side of each conflict at a path becomes the value, as one that knowingly replaces the others.

import { type Evidence, othersAt, standingValue } from '../infer/evidence.js';
import { add } from '../model/decimal.js';
import { fingerprint } from '../model/fingerprint.js';
import { addNote } from '../model/note.js';
import { isAt } from '../model/path.js';
import {
  isCopy,
  type Known,
  listOf,
  rankingStamp,
  type Stamped,
  type StampedItem,
  type Stamps,
  saidAt,
  stampedItems,
  withStamp,
} from '../model/stamp.js';
import { hasItem } from '../model/tree.js';
import { isDigits, type Path, same, type Value } from '../model/value.js';
import { countedSince } from '../union/counts.js';
import { fieldsIn, isKeyed, isSharedList } from '../union/fields.js';
import type { Conflict, Party } from '../union/merged.js';
import { familyOf, listsOfFamily, mergeRelatives } from '../union/plain-lists.js';
import { type AgentValue, agentValueOf, Knowledge } from '../union/ranking.js';
import { removalOf } from '../union/removals.js';
import { behaviourOf } from '../union/rule-table.js';
import type { View } from '../union/view.js';
import type { Draft } from './draft.js';
import { setList } from './list-edits.js';
import { mergedWith, putEdit } from './put.js';

/** Proof of every value at a path, and of the items that they have and the merged list lacks. */
function proofOf(others: AgentValue[], kept: Value): Known[] {
  return others.flatMap((other): Known[] => {
    const items = Array.isArray(other.value) && Array.isArray(kept) ? stampedItems(other) : [];
    const lost = items.filter(({ value }) => !hasItem(kept, value));
    const whole = same(other.value, kept) && !isDigits(kept) ? [] : [fingerprint(other.value)];
    return [...whole, ...lost.map(({ print }) => print)].map((print) => [
      print,
      saidAt(other.stamp),
      'proven',
    ]);
  });
}

/**
 * A list or a count that was dropped comes back with what has been added since. Of a list, the write has the items that
 * were lost, and names those that came back.
 */
function valueToKeep({ reason, winner }: Conflict, { value, stamp }: Party, shown: AgentValue[]): Value {
  if (reason === 'dropped' && stamp.counted && isDigits(value))
    return add(value, countedSince(shown, stamp.at));
  if (reason !== 'dropped' || !Array.isArray(value) || !Array.isArray(winner.value)) return value;
  const back = new Set(stamp.replaces?.map(([print]) => print));
  return [
    ...winner.value.filter((item) => !back.has(fingerprint(item))),
    ...value.filter((item) => !hasItem(winner.value, item)),
  ];
}

/** A list that has lost may hold only its agent's own items. Gives it with the others' that stood beside those. */
function listAsItStood(own: AgentValue, shown: Value, values: AgentValue[]): Value {
  const [{ family }, mine] = [own.stamp, stampedItems(own).filter(({ value }) => hasItem(shown, value))];
  const lists = (family === undefined ? [own] : listsOfFamily(family, values)).map((list) => {
    const knowledge = new Knowledge([list]);
    if (list.agent === own.agent || ![own, ...mine].some((one) => knowledge.firmness(one))) return list;
    // A list that overrode only an order or a removal keeps the items that it has added.
    const isUndone = mine.some((item) => knowledge.firmness(item))
      ? ({ stamp }: StampedItem): boolean => stamp.at > own.stamp.at
      : ({ name }: StampedItem): boolean => own.stamp.replaces?.some(([known]) => known === name) ?? false;
    const left = stampedItems(list).filter((item) => !isUndone(item));
    return agentValueOf({ agent: list.agent, ...listOf(left, { at: 0, source: 'write', family }) });
  });
  const stood = mergeRelatives(lists, lists).map(({ value }) => value);
  const items = shown as Value[];
  return items.every((item) => hasItem(stood, item))
    ? stood
    : [...stood.filter((item) => !hasItem(items, item)), ...items];
}

export function keep(evidence: Evidence, draft: Draft, path: Path): void {
  const { agent, rules } = evidence;
  const merged = evidence.merged as View;
  const conflicts = merged.part([path]).whole.conflicts.filter((one) => isAt(one.path, path));
  const conflict = conflicts.findLast(
    ({ reason, winner, losers }) =>
      losers.some((loser) => loser.agent === agent) && (reason !== 'newest' || winner.agent !== agent),
  );
  const lost = conflict?.losers.find((loser) => loser.agent === agent);
  const [own, others] = [standingValue(evidence, path), othersAt(evidence, path)];
  const at = Math.max(evidence.stamp(path).at, ...others.map(({ stamp }) => saidAt(stamp) + 1));
  if (conflict?.reason === 'dropped') draft.mirrored.push(path);
  if (lost?.absent) {
    if (conflict?.reason === 'stale' || !own)
      addNote(draft.notes, removalOf(rules, merged.statesAt(path), path, at));
    draft.drop([path]);
    draft.edited.push(path);
    return;
  }
  const { rule } = rules.governing(path);
  // A list that merges by item only gets back those that it has lost.
  if (conflict?.reason === 'dropped' && Array.isArray(lost?.value) && rule === 'union') {
    for (const field of fieldsIn(rules, lost.value, path)) putEdit(evidence, draft, field);
    return;
  }
  const isPart =
    lost &&
    own &&
    ['newest', 'kind'].includes(conflict?.reason ?? '') &&
    Array.isArray(own.value) &&
    !isKeyed(own.value, rule);
  const value = isPart
    ? listAsItStood(own, lost.value, merged.agentValuesAt(path))
    : conflict && lost
      ? valueToKeep(conflict, lost, rule === 'sum' ? [own ?? []].flat() : merged.shownAt(path))
      : (merged.valueAt(path) ?? null);
  const renewed = (stamped: Stamped): Stamps => {
    const { replaces = [] } = rankingStamp(stamped);
    const all = new Knowledge([], [...replaces, ...proofOf(others, value)]);
    const rivals = behaviourOf(rule).picksOne ? others : [];
    const known = [...new Set(rivals.flatMap((other) => all.about(other)))];
    return withStamp(stamped, {
      at,
      source: 'write',
      taken: 'read',
      of: undefined,
      sentAt: undefined,
      replaces: known.length ? known : undefined,
    });
  };
  // A winning list or count is made of other agents' parts too, and stays so. So does a map.
  const stays = own && !isCopy(own.stamp) && (!lost || (own.value instanceof Map && same(own.value, value)));
  const fields = fieldsIn(rules, value, path);
  const [field] = fields;
  const isList = field && isAt(field.path, path) && isSharedList(field);
  const isMerged = isList && own && !same(own.value, value);
  const asIs = stays && {
    value: own.value,
    stamps: isMerged ? withStamp(own, { family: familyOf(own) }) : own.stamps,
  };
  // The newest list decides the order, so a ruling alone could move an item.
  const kept =
    asIs && (!isList || same(mergedWith(evidence, path, { ...asIs, stamps: renewed(asIs) }), value))
      ? asIs
      : isList
        ? setList({ ...evidence, stamp: () => ({ at, source: 'write' }) }, field)
        : { value, stamps: { stamp: { at, source: 'write' as const } } };
  putEdit(evidence, draft, { path, value, rule }, { value: kept.value, stamps: renewed(kept) });
}
