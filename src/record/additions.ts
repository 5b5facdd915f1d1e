// `append` and `incr`: edits that add to what is there.

import { nonce } from '../fs/nonce.js';
import { type Evidence, othersAt, ownValue, standingValue } from '../infer/evidence.js';
import { editStamp } from '../infer/handoffs.js';
import { add, subtract, ZERO } from '../model/decimal.js';
import { refuseKind, setField } from '../model/edit.js';
import { badInput } from '../model/errors.js';
import { addNote, stampOfNote } from '../model/note.js';
import { formatPath, startsWith } from '../model/path.js';
import { isCopy, itemNamer, listOf, type Stamped, stampedItems } from '../model/stamp.js';
import { command } from '../model/text.js';
import { childOf, hasItem, valueAt } from '../model/tree.js';
import { type Digits, isDigits, isScalar, type Path, stepKey, type Value } from '../model/value.js';
import { countUp } from '../union/counts.js';
import { fieldsIn, isContentStep, isId, isKeyed, itemsOf, type ListItem } from '../union/fields.js';
import { type AgentValue, originalStillHeld } from '../union/ranking.js';
import { removalOf } from '../union/removals.js';
import { keyOf } from '../union/rule-table.js';
import type { Rules } from '../union/rules.js';
import { clearAround } from './dormant.js';
import type { Draft } from './draft.js';
import { appendToList } from './list-edits.js';
import { mergedWith, putEdit } from './put.js';

/** Whether `append` and `incr` build on the merged value. Under a rule, they build on the agent's own. */
export function buildsOnMerged(rules: Rules, path: Path): boolean {
  const { rule } = rules.governing(path);
  return rule === 'newest' || keyOf(rule) !== undefined;
}

/** The agent's own value, for an edit to build on. A guessed copy is one only where it stands in for its original. */
function ownToBuildOn(evidence: Evidence, path: Path): AgentValue | undefined {
  const own = ownValue(evidence, path) && standingValue(evidence, path);
  return own && isScalar(own.value) && originalStillHeld(othersAt(evidence, path))(own.stamp)
    ? undefined
    : own;
}

/** What commands had added to an earlier item with this id would come back with the id. It is no part of a new item. */
function removeLeftovers({ agent, rules, merged, stamp }: Evidence, draft: Draft, place: Path): void {
  for (const state of merged?.ofKey(place[0] as string).states ?? [])
    for (const note of state.notes?.values() ?? []) {
      if (note.kind !== 'replacing' || !startsWith(note.path, place)) continue;
      if (state.agent === agent) {
        draft.notes.delete(formatPath(note.path));
        continue;
      }
      const left = { agent: state.agent, value: new Map(), stamps: { stamp: stampOfNote(note) } };
      setField(left.value, note.path, note.value ?? null);
      addNote(draft.notes, removalOf(rules, [left], note.path, stamp(note.path).at - 1));
    }
}

export function addItem(evidence: Evidence, draft: Draft, path: Path, item: Value): void {
  const { rules } = evidence;
  const { rule } = rules.governing(path);
  const [shared, own] = [buildsOnMerged(rules, path), ownToBuildOn(evidence, path)];
  const [{ step }] = itemsOf([item], rule) as [ListItem];
  const held = (shared ? evidence.merged?.valueAt(path) : own?.value) ?? [];
  // Under `union`, a scalar is one item.
  const list = rule === 'union' && isScalar(held) ? [held] : held;
  if (!Array.isArray(list)) refuseKind(path, list, 'a list');
  if (!isContentStep(step) && childOf(list, step) !== undefined) {
    const hint = `change it with: ${command('set', `${formatPath([...path, step])}.FIELD=VALUE`)}`;
    throw badInput(`${formatPath(path)} already has an item with ${stepKey(step)}`, hint);
  }
  const name = nonce().slice(0, 8);
  const { final } = rules.governing(path);
  if (!isKeyed([...list, item], rule) || (final && rule === 'whole')) {
    clearAround(evidence, draft, path, true);
    const items = [
      ...(own && Array.isArray(own.value) ? stampedItems(own) : []),
      itemNamer()(item, { ...evidence.stamp(path), append: name }),
    ];
    const field = { path, value: [...list, item], rule };
    const next = shared
      ? appendToList(evidence, path, item, name)
      : listOf(items, editStamp(evidence, field));
    putEdit(evidence, draft, field, next);
    draft.mirrored.push(path);
    return;
  }
  const place = [...path, step];
  clearAround(evidence, draft, place, true);
  removeLeftovers(evidence, draft, place);
  const isAgain = isContentStep(step) && rule !== 'union' && hasItem(own?.value, item);
  if (isAgain) draft.place(path, [...(valueAt(draft.value, path) as Value[]), item]);
  else {
    draft.drop([place]);
    draft.place(place, item);
  }
  for (const field of fieldsIn(rules, item, place)) {
    const isName = isContentStep(step) || (isId(field.path) && field.path.length === place.length + 1);
    const stamp = isName && shared ? { ...evidence.stamp(path), append: name } : evidence.stamp(field.path);
    draft.put(field.path, { value: field.value, stamps: { stamp } }, true);
  }
  draft.mirrored.push(isAgain ? path : place);
}

/** Under `sum`: the agent's share once the total has grown by an amount. It takes in what stood only as copies. */
export function shareAfter(evidence: Evidence, path: Path, amount: Digits): Stamped {
  const [stamp, total, own] = [
    evidence.stamp(path),
    evidence.merged?.valueAt(path),
    ownToBuildOn(evidence, path),
  ];
  const isGuessed = evidence.merged?.agentValuesAt(path).some((one) => isCopy(one.stamp));
  const others = isGuessed ? mergedWith(evidence, path, { value: ZERO, stamps: { stamp } }) : undefined;
  const share = isDigits(total) && isDigits(others) ? subtract(total, others) : own?.value;
  const counted = countUp(
    own ? [own] : [],
    evidence.agent,
    stamp.at,
    amount,
    evidence.merged?.removedAt(path),
  );
  return { value: add(isDigits(share) ? share : ZERO, amount), stamps: { stamp: { ...stamp, counted } } };
}

export function addAmount(evidence: Evidence, draft: Draft, path: Path, amount: Digits): void {
  const { agent, rules, merged } = evidence;
  const shared = buildsOnMerged(rules, path);
  const shown = shared ? (merged?.shownAt(path) ?? []) : [ownToBuildOn(evidence, path) ?? []].flat();
  const old = (shared ? merged?.valueAt(path) : shown[0]?.value) ?? ZERO;
  if (!isDigits(old)) refuseKind(path, old, 'a number');
  clearAround(evidence, draft, path, true);
  const field = { path, value: add(old, amount), rule: rules.governing(path).rule };
  const stamp = editStamp(evidence, field);
  const next =
    field.rule === 'sum'
      ? shareAfter(evidence, path, amount)
      : {
          value: field.value,
          stamps: {
            stamp: { ...stamp, counted: countUp(shown, agent, stamp.at, amount, merged?.removedAt(path)) },
          },
        };
  putEdit(evidence, draft, field, next);
  const saved = valueAt(evidence.version.value, path);
  if (field.rule === 'sum' && isDigits(saved) && isDigits(merged?.valueAt(path)))
    draft.totals.push([path, add(saved, amount)]);
  else draft.mirrored.push(path);
}
