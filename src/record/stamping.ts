// Turns one version of a file into an entry: which fields it edited, and which stamp each gets.

import { fromOtherHead } from '../history/heads.js';
import type { History } from '../history/history.js';
import { entryFor, finishEntry, type Recorded } from '../history/new-entry.js';
import type { Entry, Snapshot } from '../history/snapshot.js';
import { pathsOf } from '../model/diff.js';
import { coveredBy, isAt } from '../model/path.js';
import { hasStamp, isCopy, newest, type Stamp, type Stamped, type Stamps } from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import { isDigits, same } from '../model/value.js';
import type { Past } from '../project/past.js';
import { countUp } from '../union/counts.js';
import {
  changedAt,
  type Field,
  fieldsIn,
  fieldsUnder,
  isContentStep,
  isPlainList,
  stampedAt,
  stampOf,
} from '../union/fields.js';
import type { MergedState } from '../union/merged-state.js';
import type { Rules } from '../union/rules.js';
import { findBase } from './base.js';
import { type Earlier, fieldClock } from './clock.js';
import { leftAlone, sentBack, sumStamp } from './copies.js';
import { baseFor, type Edit, type Version } from './edit.js';
import { editStamp } from './handoffs.js';
import { listStamps } from './lists.js';
import { notesAfterEdit, type StampedField } from './notes.js';

/** What stamping needs to know beyond the version itself. */
export interface Surroundings {
  agent: string;
  history: History;
  rules: Rules;
  /** The state that the version was edited from, then the other heads that it takes in. */
  heads: readonly Snapshot[];
  merged: MergedState | undefined;
  past: Past;
  /** The other agents' states that came before it. */
  earlier: Earlier[];
}

/** The first that fits: a sum, a field left alone, a plain list, a copy of the base, a field left alone despite a base, an edit. */
function stampsFor(edit: Edit, field: Field): Stamps {
  const { path, value, rule } = field;
  const old = stampedAt(edit.origin, path);
  const unchanged = old !== undefined && same(old.value, value);
  const untouched = unchanged && !edit.isNamed(path) && edit.base?.kind !== 'stated';
  if (rule === 'sum' && isDigits(value))
    return untouched ? old.stamps : { stamp: sumStamp(edit, path, value) };
  const kept = unchanged && (untouched || !baseFor(edit, path)) ? leftAlone(edit, field, old) : undefined;
  if (kept) return kept;
  if (isPlainList(field)) return listStamps(edit, field);
  return (
    sentBack(edit, field) ??
    (unchanged ? leftAlone(edit, field, old) : undefined) ?? { stamp: editStamp(edit, field) }
  );
}

/** Gives the stamp of a field that the version changes, less what that replaces. */
function stamper(
  version: Version,
  entry: Entry,
  { agent, heads: [origin], merged, earlier }: Surroundings,
): Edit['stamp'] {
  const { write, source, time, declared } = version;
  // A commit keeps its own time, even where its entry has to follow a later one.
  const clock = fieldClock(
    source === 'git' ? time : entry.at,
    origin ? [...earlier, { snapshot: origin }] : earlier,
  );
  const usual: Stamp = { at: entry.at, source };
  return (path) => {
    if (write?.dated !== undefined) return { at: write.dated, source: 'mtime' };
    const ordered = declared?.get(path[0] as string);
    if (ordered)
      return { at: Math.max(ordered, origin ? changedAt(origin, path) + 1 : 0), source: 'declared' };
    const at = clock(path);
    if (!write?.counted || !isAt(write.counted.path, path)) return at === usual.at ? usual : { at, source };
    return {
      at,
      source,
      counted: countUp((write.seen && merged?.shownAt(path)) ?? [], agent, at, write.counted.amount),
    };
  };
}

/** `touched` are the fields that the version changed or named. */
function describeEdit(version: Version, entry: Entry, touched: Field[], world: Surroundings): Edit {
  const { agent, rules, heads, merged, past } = world;
  const together = version.declared !== undefined;
  const { write, value, time } = version;
  const [origin] = heads;
  const isSent = write ? coveredBy(write.sent ?? (write.base ? pathsOf(entry.changes) : [])) : () => true;
  const isNew = (field: Field): boolean => !same(valueAt(origin?.value, field.path), field.value);
  const brought = touched.filter(
    (field) => isSent(field.path) && (write || (isNew(field) && !fromOtherHead(heads, field))),
  );
  const stated = write
    ? write.base
    : heads.some((head) => head.base === version.base)
      ? undefined
      : version.base;
  const namesBase = !write && version.base !== undefined;
  const savesAll =
    !namesBase &&
    origin !== undefined &&
    hasStamp(origin.stamps, (one) => isCopy(one) || one.less !== undefined);
  const document = (): Field[] => (write ? brought : fieldsIn(rules, value));
  const base =
    merged && findBase(past, { agent, origin, time, stated, brought, document, savesAll, together });
  const repeatsCopy = brought.some((field) => !isNew(field) && isCopy(stampOf(origin, field.path) as Stamp));
  const stamp = stamper(version, entry, world);
  return {
    agent,
    version,
    origin,
    rules,
    merged,
    base,
    repeatsCopy,
    past,
    isNamed: coveredBy(write?.named ?? []),
    isSent,
    stamp,
  };
}

export function stampVersion(version: Version, world: Surroundings): Recorded {
  const { history, rules, heads } = world;
  const { value, write, source, text } = version;
  const [origin] = heads;
  const entry = entryFor(heads, version, source);
  const touched = fieldsUnder(
    rules,
    value,
    origin ? [...pathsOf(entry.changes), ...(write?.named ?? [])] : [[]],
  );
  const edit = describeEdit(version, entry, touched, world);
  // Against a base or another head, a field that the file had already can be news too.
  const all = heads.length > 1 || (!write && baseFor(edit, []) !== undefined);
  const fields = (all ? fieldsIn(rules, value) : touched).map((field): StampedField => {
    const stamps =
      (edit.isNamed(field.path) ? undefined : fromOtherHead(heads, field)) ?? stampsFor(edit, field);
    const [stamp, old] = [newest(field.value, stamps), stampedAt(origin, field.path)];
    const changed = !same(old?.value, field.value);
    const edited =
      !isCopy(stamp) && (changed || stamp.at !== newest(field.value, (old as Stamped).stamps).at);
    if (write && edited && !changed && !isContentStep(field.path.at(-1)))
      entry.changes.push({ op: 'renew', path: field.path });
    return { path: field.path, value: field.value, rule: field.rule, stamps, edited };
  });
  const restamped = write?.restamped ?? [];
  for (const { path } of restamped) entry.changes.push({ op: 'renew', path });
  const { notes, heldBack } = notesAfterEdit(edit, fields, entry.changes, history, heads);
  // Only a version that lost something, or that follows one, can be half written.
  const loses = entry.changes.some(
    (change) => change.op === 'splice' || ('from' in change && change.from !== undefined),
  );
  if (source === 'mtime' && (loses || (origin && history.find(origin.id)?.length !== undefined)))
    entry.length = text?.length;
  return finishEntry(
    origin,
    entry,
    value,
    [...fields, ...heldBack, ...restamped],
    version.hash === null ? undefined : notes,
  );
}
