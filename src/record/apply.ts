// What each edit does to an agent's contribution.

import { fileOf } from '../history/snapshot.js';
import { classify, copyOf, type Verdict } from '../infer/classify.js';
import { type Base, baseFor, type Evidence, isSinceBase, ownValue } from '../infer/evidence.js';
import { editStamp } from '../infer/handoffs.js';
import { mayUndoOwn } from '../infer/sent-back.js';
import { subtract, ZERO } from '../model/decimal.js';
import { addNote, type Note } from '../model/note.js';
import { coveredBy, formatPath, startsWith } from '../model/path.js';
import { isCopy, rankingStamp, type Stamped, withStamp } from '../model/stamp.js';
import { canHold, hasItem, valueAt } from '../model/tree.js';
import { isDigits, isEmpty, isScalar, type Path, type Step, same, type Value } from '../model/value.js';
import {
  type Field,
  fieldsIn,
  fieldsUnder,
  isContentStep,
  isId,
  isSharedList,
  itemsOf,
  partsLacking,
  stampedValueAt,
} from '../union/fields.js';
import { perAgentRecord, shownPath } from '../union/per-agent.js';
import type { AgentValue } from '../union/ranking.js';
import { behaviourOf } from '../union/rule-table.js';
import type { View } from '../union/view.js';
import { addAmount, addItem, shareAfter } from './additions.js';
import { clearAround, makeWayForNull } from './dormant.js';
import type { Draft } from './draft.js';
import { differsFrom, type Edit, pathsLeftOut } from './edit.js';
import { changeList, changeOwnList, setList } from './list-edits.js';
import { keptStamp, putEdit } from './put.js';
import { noteRemovedUnseen, removeForAll } from './removal.js';
import { keep } from './rulings.js';
import { sendList } from './sent-lists.js';

/** Who holds a field that a `set` gives just as it stands, if its writer has named it, read it or written it. */
function holdersOfKnown(evidence: Evidence, { path, value, rule }: Field, isNamed = false): AgentValue[] {
  const { agent, merged, past, version } = evidence;
  if (Array.isArray(value) || behaviourOf(rule).combine || !same(merged?.valueAt(path), value)) return [];
  const holders = (merged as View).shownAt(path).filter(({ stamp }) => !isCopy(stamp));
  const isKnown =
    isNamed ||
    holders.some((one) => one.agent === agent) ||
    past.readsOf(agent, path, version.time).some(({ state }) => same(state.valueAt(path), value));
  return isKnown ? holders : [];
}

function set(evidence: Evidence, draft: Draft, path: Path, value: Value): void {
  // A writer that has named all of a map or a list in its condition means to take out what it leaves out.
  const isNamed = evidence.version.intent?.seen?.some((seen) => startsWith(path, seen));
  if (isNamed) {
    for (const part of partsLacking(evidence.rules, evidence.merged?.valueAt(path), value, path))
      removeForAll(evidence, draft, part);
    if (value === null && !perAgentRecord(evidence.rules, path)) makeWayForNull(evidence, draft, path);
  }
  clearAround(evidence, draft, path, true);
  draft.place(path, value, evidence.version.value);
  for (const field of fieldsUnder(evidence.rules, draft.value, [path])) {
    const own = isNamed ? undefined : ownValue(evidence, field.path);
    if (own && !Array.isArray(own.value) && mayUndoOwn(evidence, field, own))
      draft.overwritten.push({ path: field.path, value: own.value });
    const holders = field.path.length > path.length ? holdersOfKnown(evidence, field, isNamed) : [];
    if (holders.length) {
      if (isId(field.path)) draft.hasId(field.path, undefined);
      draft.put(field.path, { value: field.value, stamps: { stamp: keptStamp(evidence, holders) } }, false);
    } else putEdit(evidence, draft, field, isSharedList(field) ? setList(evidence, field) : undefined);
  }
}

/**
 * What the agent's file held before a save that is known only from its commit, if the agent wrote that after the save's base.
 * A rebase or a squash may have mixed it into the save, which must not add it once more.
 */
function mayBeMixedIn(evidence: Evidence, base: View, path: Path): Value | undefined {
  const own = evidence.version.source === 'git' ? ownValue(evidence, path) : undefined;
  if (!own || !isSinceBase(evidence, base, path, own)) return undefined;
  // Git can mix in only what had been committed.
  const parents = evidence.version.parents?.();
  return valueAt(parents && parents.length < 2 ? parents[0] : fileOf(evidence.origin), path);
}

function change(evidence: Evidence, draft: Draft, field: Field): void {
  const { path, value, rule } = field;
  const { state } = baseFor(evidence, path) as Base;
  const mixedIn = mayBeMixedIn(evidence, state, path);
  const record = evidence.merged?.removedRecord(isContentStep(path.at(-1)) ? path : path.slice(0, -1));
  // One field would bring back a stump of its record, as if it were new work.
  const isStump = record && state.valueAt(record) !== undefined;
  if (isStump || (rule === 'sum' && same(mixedIn, value))) {
    addNote(draft.notes, {
      kind: 'stale',
      path,
      value,
      stamps: { stamp: { ...evidence.stamp(path), sentAt: evidence.version.time } },
    });
    return;
  }
  clearAround(evidence, draft, path, true);
  if (isSharedList(field)) {
    const isThere = (item: Value): boolean =>
      hasItem(mixedIn, item) &&
      !hasItem(state.valueAt(path), item) &&
      hasItem(evidence.merged?.valueAt(path), item);
    const list = { ...field, value: (value as Value[]).filter((item) => !isThere(item)) };
    putEdit(evidence, draft, list, changeList(evidence, list, state));
  } else if (rule === 'sum' && isDigits(value)) {
    const read = state.valueAt(path);
    putEdit(
      evidence,
      draft,
      field,
      shareAfter(evidence, path, subtract(value, isDigits(read) ? read : ZERO)),
    );
  } else {
    const read = state.valueAt(shownPath(evidence.rules, evidence.agent, path));
    putEdit(evidence, draft, { ...field, value: changeOwnList(evidence, field, read) });
  }
}

function send(evidence: Evidence, draft: Draft, field: Field): void {
  const { path, value } = field;
  const { time, intent } = evidence.version;
  const isList = isSharedList(field);
  // With no sign of a saved copy, a command's list is meant as it is given.
  if (isList && intent && evidence.isSent(path) && !evidence.base && !evidence.repeatsCopy) {
    putEdit(evidence, draft, field, setList(evidence, field));
    return;
  }
  const [verdict, own] = [classify(field, evidence), ownValue(evidence, path)];
  switch (verdict.kind) {
    case 'unchanged': {
      const held = stampedValueAt(evidence.origin, path);
      if (held) draft.put(path, held, false);
      return;
    }
    case 'sent-back':
      draft.put(
        path,
        { value: verdict.part ?? value, stamps: withStamp(own as Stamped, { sentAt: time }) },
        false,
        evidence.version.value,
      );
      return;
    case 'guessed-copy': {
      const copy = isList
        ? sendList(evidence, field, verdict)
        : { value, stamps: { stamp: copyOf(verdict.original, time) } };
      draft.put(path, copy, false, evidence.version.value);
      draft.copies.push(field);
      return;
    }
    case 'held-back': {
      const isSame = own && same(own.value, verdict.share);
      draft.put(
        path,
        isSame ? own : { value: verdict.share, stamps: { stamp: evidence.stamp(path) } },
        false,
      );
      addNote(draft.notes, {
        kind: 'stale',
        path,
        value,
        stamps: { stamp: { ...evidence.stamp(path), sentAt: time } },
      });
      return;
    }
    case 'edit':
      if (own && mayUndoOwn(evidence, field, own)) draft.overwritten.push({ path, value: own.value });
      putSent(evidence, draft, field, verdict);
  }
}

/** A file with no base may be a template, or older than a removal for all. What it has gained in a place that one has emptied is marked. */
function putSent(evidence: Evidence, draft: Draft, field: Field, verdict: Verdict & { kind: 'edit' }): void {
  const { merged, origin, version } = evidence;
  const { path } = field;
  const value = verdict.share ?? changeOwnList(evidence, field, valueAt(fileOf(origin), path));
  const list = isSharedList(field) ? sendList(evidence, field, verdict) : undefined;
  const isRemoved = merged?.removedAt(path) && merged.valueAt(path) === undefined;
  if (!isRemoved || version.base !== undefined || version.intent || isId(path)) {
    putEdit(evidence, draft, { ...field, value }, list);
    return;
  }
  const edit = list ?? { value, stamps: { stamp: editStamp(evidence, { ...field, value }) } };
  putEdit(evidence, draft, field, { ...edit, stamps: withStamp(edit, { again: rankingStamp(edit).at }) });
}

/** Drops fields, and the maps and items around them that the file lacks too, once nothing else is in those. */
function leaveOut({ version, rules }: Evidence, draft: Draft, paths: Path[]): void {
  const held = paths.filter((path) => valueAt(draft.value, path) !== undefined);
  const isGone = coveredBy(held);
  const topOf = (path: Path): Path =>
    path.slice(0, path.findIndex((_, i) => valueAt(version.value, path.slice(0, i + 1)) === undefined) + 1);
  const going = (path: Path): Path[] => {
    const value = valueAt(draft.value, path) as Value;
    if (fieldsIn(rules, value, path).every((field) => isGone(field.path) || isId(field.path))) return [path];
    if (isScalar(value)) return [];
    const steps =
      value instanceof Map
        ? [...value.keys()]
        : itemsOf(value, rules.governing(path).rule).map(({ step }) => step);
    return steps.flatMap((step) =>
      isId([...path, step]) || !held.some((one) => startsWith(one, [...path, step]))
        ? []
        : going([...path, step]),
    );
  };
  draft.drop([...new Map(held.map(topOf).map((top) => [formatPath(top), top])).values()].flatMap(going));
}

/** An empty map or keyed list takes nothing from what the agent has there beside its file. */
function isMereShell(draft: Draft, field: Field): boolean {
  const { path, value } = field;
  if (!isEmpty(value)) return false;
  const own = valueAt(draft.value, path);
  const isInside = (note: Note): boolean =>
    note.kind === 'replacing' &&
    note.path.length > path.length &&
    startsWith(note.path, path) &&
    canHold(value, note.path[path.length] as Step);
  return own === undefined || isEmpty(own)
    ? [...draft.notes.values()].some(isInside)
    : !differsFrom(own, field);
}

export function applyEdits(evidence: Evidence, draft: Draft, edits: Edit[]): void {
  leaveOut(evidence, draft, pathsLeftOut(edits));
  for (const edit of edits) {
    const { op, path } = edit;
    if ((op === 'send' || op === 'change') && isMereShell(draft, edit)) continue;
    switch (op) {
      case 'set':
        set(evidence, draft, path, edit.value);
        break;
      case 'change':
        change(evidence, draft, edit);
        break;
      case 'send':
        send(evidence, draft, edit);
        break;
      case 'append':
        addItem(evidence, draft, path, edit.item);
        break;
      case 'incr':
        addAmount(evidence, draft, path, edit.amount);
        break;
      case 'order':
        draft.reorder(path, edit.steps);
        break;
      case 'remove-for-all':
        removeForAll(evidence, draft, path);
        clearAround(evidence, draft, path, false);
        draft.drop([path]);
        break;
      case 'unset':
        noteRemovedUnseen(evidence, draft, path);
        clearAround(evidence, draft, path, false);
        draft.drop([path]);
        break;
      case 'keep':
        keep(evidence, draft, path);
        break;
      case 'let-go': {
        const own = ownValue(evidence, path);
        if (own && isCopy(rankingStamp(own))) draft.drop([path]);
      }
    }
  }
}
