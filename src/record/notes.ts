// An agent's notes after a version: which of them go on, and which begin.

import { copyOf } from '../infer/classify.js';
import { baseFor, type Evidence, isSinceBase, othersAt, ownValue, standingValue } from '../infer/evidence.js';
import { groupBy } from '../model/groups.js';
import { addLoss, addNote, droppedNote, type Note } from '../model/note.js';
import { formatPath, itemPath, startsWith } from '../model/path.js';
import { isRespelled } from '../model/respelling.js';
import { isCopy, rankingStamp, type Stamped } from '../model/stamp.js';
import { reachedPath, valueAt } from '../model/tree.js';
import { isScalar, type Path, same } from '../model/value.js';
import { fieldsIn, fieldsUnder, isId, isPlainList } from '../union/fields.js';
import { idPathAround, isReplacing } from '../union/notes.js';
import { shownPath } from '../union/per-agent.js';
import type { Draft } from './draft.js';
import { differsFrom, type Edit } from './edit.js';
import { copiesOfOwn, isOver } from './note-ends.js';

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
    // An item that is edited stands, and its id says how old it is.
    if (isId(path) && draft.edited.some((one) => startsWith(one, path.slice(0, -1)))) continue;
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
    else if (
      (evidence.version.intent || rankingStamp({ value, stamps }).of !== undefined) &&
      othersAt(evidence, path).length === 0
    ) {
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

/** Brings the notes up to date once the edits are made. */
export function updateNotes(evidence: Evidence, draft: Draft, edits: Edit[]): void {
  const { origin, rules } = evidence;
  const byKey = groupBy(origin?.notes ? edits : [], ({ path }) => path[0]);
  for (const [key, note] of origin?.notes ?? []) {
    const isOld = draft.notes.get(key) === note;
    if (isOld && isOver(evidence, draft, note, byKey.get(note.path[0]) ?? [])) draft.notes.delete(key);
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
