// Which of an agent's notes end with a version, and which begin.

import { fileOf } from '../history/snapshot.js';
import { copyOf } from '../infer/classify.js';
import { baseFor, type Evidence, isSinceBase, othersAt, ownValue, standingValue } from '../infer/evidence.js';
import { LOOK_BACK } from '../infer/origin.js';
import { groupBy } from '../model/groups.js';
import { addLoss, addNote, droppedNote, type Note, stampOfNote } from '../model/note.js';
import { formatPath, isAt, itemPath, overlap, startsWith } from '../model/path.js';
import { isRespelled } from '../model/respelling.js';
import { hasStamp, isCopy, isStatedCopy, rankingStamp, type Stamped, stampedItems } from '../model/stamp.js';
import { hasItem, reachedPath, valueAt } from '../model/tree.js';
import { type Fields, isScalar, type Path, same, type Value } from '../model/value.js';
import { fieldsIn, fieldsUnder, isId, isPlainList, stampedValueAt } from '../union/fields.js';
import { hasItemsBack, idPathAround, isPassed, isReplacing, isRestored, lapsed } from '../union/notes.js';
import { shownPath } from '../union/per-agent.js';
import { hiddenBy, thinnedBy } from '../union/removals.js';
import type { View } from '../union/view.js';
import type { Draft } from './draft.js';
import { differsFrom, type Edit } from './edit.js';

/** The copies that other agents hold of an agent's fields, those that its own note hides too. */
function copiesOfOwn({ agent, merged }: Evidence, path: Path): Stamped[] {
  const held = merged?.ofKey(path[0] as string).states.flatMap((state) => stampedValueAt(state, path) ?? []);
  return held?.filter(({ stamps }) => hasStamp(stamps, ({ of }) => of === agent)) ?? [];
}

/** Whether a command has written a field of another agent's item, and a file now lacks all of that item. */
function isPartOfItem(evidence: Evidence, path: Path, own: Stamped): boolean {
  const id = idPathAround(path);
  if (!id || rankingStamp(own).source !== 'write' || valueAt(evidence.version.value, id) !== undefined)
    return false;
  const since = standingValue(evidence, id)?.stamp.at ?? 0;
  return othersAt(evidence, id).some(
    ({ value, stamp }) => isScalar(value) && !isCopy(stamp) && stamp.at < since,
  );
}

/** The note for an own value that the contribution no longer has. */
function noteOfGone(evidence: Evidence, draft: Draft, path: Path): Note | undefined {
  const own = ownValue(evidence, path);
  if (!own || isCopy(rankingStamp(own))) return undefined;
  if (
    !evidence.version.intent &&
    (isReplacing(own, othersAt(evidence, path)) || isPartOfItem(evidence, path, own))
  )
    return { kind: 'replacing', path, ...own };
  const { rule } = evidence.rules.governing(path);
  if (!copiesOfOwn(evidence, path).some(({ value }) => differsFrom(value, { ...own, path, rule })))
    return undefined;
  // The rest of a removed item goes with its outdated field.
  const item = itemPath(path);
  const gone = item.length && valueAt(draft.value, item) === undefined ? item : path;
  return { kind: 'withdrawn', path: gone, stamps: { stamp: evidence.stamp(path) } };
}

/** A guessed copy may have taken the place of a value that the agent wrote after the base, or be outdated itself. */
function noteCopies(evidence: Evidence, draft: Draft): void {
  const stamped = new Map(draft.copies.length ? draft.fields.map((one) => [one.path, one]) : []);
  for (const field of draft.copies) {
    const { path, value } = field;
    const [own, base, { stamps }] = [
      ownValue(evidence, path),
      baseFor(evidence, path),
      stamped.get(path) as Stamped,
    ];
    const isOwnWord =
      own &&
      !isCopy(rankingStamp(own)) &&
      !same(own.value, value) &&
      !(isPlainList(field) && Array.isArray(own.value));
    // A field has one note. Where that is for the agent's own value, the copy stands.
    if (isOwnWord && base && isSinceBase(evidence, base.state, path, own) && standingValue(evidence, path))
      addNote(draft.notes, droppedNote(path, own.value, rankingStamp(own)));
    else if (rankingStamp({ value, stamps }).of !== undefined && othersAt(evidence, path).length === 0) {
      // Its original has been withdrawn since the read, and must not come back unseen.
      if (!isId(path)) addNote(draft.notes, { kind: 'stale', path, value, stamps });
      draft.put(path, { value, stamps: { stamp: copyOf(undefined) } }, false);
    }
  }
}

/** A save cannot change another agent's entry under `per_agent`. What it has there that the other never wrote is a conflict. */
export function entriesChanged({
  rules,
  merged,
  past,
  base,
  version,
}: Omit<Evidence, 'repeatsCopy' | 'isSent' | 'stamp'>): Note[] {
  const { entries = [], time: at, source } = version;
  const read = base?.state ?? (entries.length && version.base ? past.noted(version.base) : undefined);
  return (merged ? entries : []).flatMap(([entry, saved]) => {
    const owner = entry.at(-1) as string;
    return fieldsIn(rules, saved, entry.slice(0, -1)).flatMap((field): Note | [] => {
      const [path, { value }] = [shownPath(rules, owner, field.path), field];
      const isCopied =
        [read, merged].some((state) => isRespelled(state?.valueAt(path), value)) ||
        (base?.kind !== 'stated' && past.hasHeld(owner, field));
      return isCopied ? [] : { kind: 'dropped', path, value, stamps: { stamp: { at, source, of: owner } } };
    });
  });
}

/** A removal is kept while it hides something, and for as long as a saved copy could bring that back. */
function isSpent({ version, merged, rules }: Evidence, note: Note): boolean {
  if (!merged || version.time - note.stamps.stamp.at < LOOK_BACK) return false;
  return merged
    .statesAt(note.path)
    .every((state) => hiddenBy(rules, note, state).length + thinnedBy(rules, note, state).length === 0);
}

/** The agent's value at a path. Of a list, it leaves out the items that only hold a place, and that nobody has. */
function withoutEmptyPlaces({ merged }: Evidence, draft: Draft, path: Path): Value | undefined {
  const list = draft.fields.findLast((one) => isAt(one.path, path) && Array.isArray(one.value));
  if (!list) return valueAt(draft.value, path);
  return stampedItems(list).flatMap(({ value, stamp }) =>
    isStatedCopy(stamp) && !hasItem(merged?.valueAt(path), value) ? [] : [value],
  );
}

function isOver(evidence: Evidence, draft: Draft, note: Note, edits: Edit[]): boolean {
  const { kind, path, value } = note;
  if (kind === 'removed') return isSpent(evidence, note);
  const isIn = (file: Fields): boolean => same(valueAt(file, path), value);
  const { again, of } = stampOfNote(note);
  const isDecided = kind === 'stale' && isPassed(note, evidence.merged?.agentValuesAt(path) ?? []);
  if (isDecided && of === undefined) return true;
  const isLeftOut = kind === 'stale' && isIn(fileOf(evidence.origin)) && !isIn(evidence.version.value);
  if (isLeftOut && (again || (isDecided && evidence.base?.kind !== 'stated'))) return true;
  const ops = edits.flatMap((edit) => (overlap(edit.path, path) ? edit.op : []));
  if (ops.includes('let-go') && (kind === 'dropped' || kind === 'stale')) return true;
  // An edit of one field of an item does not bring back copies of its others.
  if (kind === 'withdrawn' && edits.every((edit) => !startsWith(path, edit.path)))
    return evidence.merged !== undefined && copiesOfOwn(evidence, path).length === 0;
  if (ops.includes('unset') || ops.includes('keep')) return true;
  // A removal hides a value that stands by a note. The note goes on keeping away what that had replaced.
  if (ops.includes('remove-for-all') && !ops.includes('set')) return kind !== 'replacing';
  // A later list or number was worked out without the items or increments that were lost.
  if (kind === 'dropped' && (Array.isArray(value) || note.stamps.stamp.counted)) {
    const now = valueAt(draft.value, path);
    return (
      ops.length > 0 &&
      (isRestored(note, withoutEmptyPlaces(evidence, draft, path)) ||
        (ops.includes('set') && same(now, value)))
    );
  }
  // A map or a list that is set may only give the field back as it was read.
  const isNamed = edits.some((edit) => edit.op === 'set' && startsWith(edit.path, path));
  if (kind === 'dropped' ? isNamed : ops.includes('set')) return true;
  if (kind === 'stale' && hasItemsBack(note, evidence.merged?.valueAt(path))) return false;
  // A value that gave way to a mere copy stays in sight through the edit that builds on that copy.
  const own = kind === 'stale' && again ? ownValue(evidence, path) : undefined;
  if (own && isCopy(rankingStamp(own))) return false;
  if (kind === 'replacing' && draft.fields.some((one) => isAt(one.path, path) && !isCopy(rankingStamp(one))))
    return true;
  // A save from before the loss cannot have taken it into account.
  const isKnownTo = ({ states }: View): boolean =>
    states.some(({ agent, notes }) => agent === evidence.agent && notes?.has(formatPath(path)));
  if (kind === 'dropped' && evidence.base?.kind === 'stated' && !isKnownTo(evidence.base.state)) return false;
  // To send the winner back with the rest of a state is no decision.
  const isAsItWas = (): boolean =>
    [valueAt(evidence.origin?.value, path), evidence.merged?.valueAt(path)].some((old) =>
      same(old, valueAt(draft.value, path)),
    );
  if (kind === 'dropped' && isAsItWas()) return false;
  const isSum = evidence.rules.governing(path).rule === 'sum';
  const adds = ops.includes('append') || ops.includes('incr') || (isSum && ops.includes('change'));
  if (draft.edited.some((edited) => overlap(edited, path)) && (kind === 'replacing' || !adds)) return true;
  if (!evidence.merged) return false;
  return kind === 'withdrawn'
    ? copiesOfOwn(evidence, path).length === 0
    : kind === 'replacing' &&
        lapsed(note, evidence.merged.agentValuesAt(path), evidence.merged.valueAt(path))?.kind !==
          'dropped' &&
        !evidence.merged
          .statesAt(path)
          .some((state) => state.agent === evidence.agent && stampedValueAt(state, path));
}

/** Brings the notes up to date once the edits are made. */
export function updateNotes(evidence: Evidence, draft: Draft, edits: Edit[]): void {
  const { origin, version, rules } = evidence;
  const byKey = groupBy(origin?.notes ? edits : [], ({ path }) => path[0]);
  for (const [key, note] of origin?.notes ?? []) {
    const isMoot = version.hash === null && (note.kind === 'dropped' || note.kind === 'stale');
    const isOld = draft.notes.get(key) === note;
    if (isOld && (isMoot || isOver(evidence, draft, note, byKey.get(note.path[0]) ?? [])))
      draft.notes.delete(key);
  }
  const places = [
    ...edits.flatMap(({ op, path }) => (['send', 'order', 'change'].includes(op) ? [] : [path])),
    ...draft.mirrored,
  ];
  for (const { path } of fieldsUnder(rules, origin?.value, places)) {
    const isGone = valueAt(draft.value, reachedPath(draft.value, path)) === undefined;
    const note = isGone && noteOfGone(evidence, draft, path);
    // A write that was dropped earlier stays a conflict.
    if (note && !(note.kind === 'withdrawn' && draft.notes.get(formatPath(note.path))?.kind === 'dropped'))
      addNote(draft.notes, note);
  }
  noteCopies(evidence, draft);
  for (const note of entriesChanged(evidence)) addLoss(draft.notes, note);
}
