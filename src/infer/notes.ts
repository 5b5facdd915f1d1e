// What becomes of an agent's own values that a version leaves out or takes back.

import { notesOfOtherHeads } from '../history/heads.js';
import { type Change, pathsOf } from '../model/diff.js';
import { groupBy } from '../model/groups.js';
import { holdsValue, type Note, type Notes } from '../model/note.js';
import { formatPath, itemPath, overlap } from '../model/path.js';
import { spelling } from '../model/respelling.js';
import { hasStamp, isCopy, rankingStamp, type Stamped, type Stamps } from '../model/stamp.js';
import { hasItem, reachedPath, valueAt } from '../model/tree.js';
import { type Path, same } from '../model/value.js';
import { type Field, fieldsUnder, isPlainList } from '../union/fields.js';
import { isReplacing, isRestored, stands } from '../union/notes.js';
import { withUnseenItems } from '../union/plain-lists.js';
import { type AgentValue, Knowledge } from '../union/ranking.js';
import { hiddenBy } from '../union/removals.js';
import { copyOf } from './copies.js';
import { baseFor, type Edit, othersAt, ownTimeIn, ownValue } from './edit.js';
import { LOOK_BACK } from './origin.js';
import { droppedWrites, writesTakenBack } from './taken-back.js';

export interface StampedField extends Field {
  stamps: Stamps;
  /** Whether the version has a word of its own here: it is not a copy, nor left as it was. */
  edited: boolean;
}

/** The copies that other agents hold of an agent's fields. */
function copiesOfOwn(edit: Edit, path: Path): AgentValue[] {
  return othersAt(edit, path).filter(({ stamps }) => hasStamp(stamps, ({ of }) => of === edit.agent));
}

/** The note for an own value that the file no longer has. `saved` is what stands in its place. */
function noteFor(edit: Edit, path: Path, own: Stamped, saved: StampedField | undefined): Note | undefined {
  const { agent, version } = edit;
  const base = baseFor(edit, path);
  const seenAt = base ? ownTimeIn(base, agent, path) : Number.POSITIVE_INFINITY;
  const unseen = rankingStamp(own).at > seenAt;
  if (isCopy(rankingStamp(own))) return undefined;
  if (saved && isPlainList(saved) && Array.isArray(own.value)) {
    const kept = base?.kind === 'stated' ? withUnseenItems(own, saved, seenAt) : undefined;
    return kept && { kind: 'kept', path, ...kept };
  }
  if (saved)
    return unseen && isCopy(rankingStamp(saved))
      ? { kind: base?.kind === 'stated' ? 'kept' : 'dropped', path, ...own }
      : undefined;
  if (unseen && base?.kind === 'stated') return { kind: 'kept', path, ...own };
  if (!version.write && isReplacing(own, othersAt(edit, path))) return { kind: 'replacing', path, ...own };
  if (!copiesOfOwn(edit, path).some(({ value }) => !same(value, own.value))) return undefined;
  // The rest of a removed item goes with its outdated field.
  const item = itemPath(path);
  const gone = item.length && valueAt(version.value, item) === undefined ? item : path;
  return { kind: 'withdrawn', path: gone, stamps: { stamp: edit.stamp(path) } };
}

/** A guessed copy of a value that had moved on, and has since been withdrawn, must not bring it back. */
function isOutdatedCopy(edit: Edit, { path, value, stamps: { stamp } }: StampedField): boolean {
  if (stamp.of === undefined || stamp.sentAt !== edit.version.time || Array.isArray(value)) return false;
  if (othersAt(edit, path).length > 0) return false;
  const last = edit.past
    .heldBy(stamp.of, { key: formatPath(path), path, value })
    .findLast(({ print }) => print);
  return last !== undefined && last.print !== spelling(value);
}

/** A removal is kept while it hides something, and for as long as a saved copy could bring that back. */
function isSpent({ version, merged, rules }: Edit, note: Note): boolean {
  if (!merged || version.time - note.stamps.stamp.at < LOOK_BACK) return false;
  return merged.statesAt(note.path).every((state) => hiddenBy(rules, note, state).length === 0);
}

function isOver(edit: Edit, note: Note, isEdited: (path: Path) => boolean): boolean {
  const { kind, path, value } = note;
  const { write, value: file } = edit.version;
  if (kind === 'removed') return isSpent(edit, note);
  // Adding one more item does not bring back those that were lost.
  const restating = write && !write.appended;
  if (kind === 'dropped' && Array.isArray(value) && !restating) return isRestored(note, valueAt(file, path));
  if (isEdited(path) || write?.removed?.some((removed) => overlap(removed, path))) return true;
  if (!edit.merged) return false;
  return kind === 'withdrawn'
    ? copiesOfOwn(edit, path).length === 0
    : kind === 'replacing' && !stands(note, () => othersAt(edit, path));
}

/** The acknowledged changes that a version undoes unawares. */
function takenBack(edit: Edit, changes: Change[]): Change[] {
  const { origin, version, base, merged, history, heads } = edit;
  const { write, value } = version;
  const wasInUse = (path: Path): boolean => {
    const own = ownValue(edit, path);
    return (
      merged?.valueAt(path) !== undefined &&
      !(own && new Knowledge(othersAt(edit, path)).covers(own.value, rankingStamp(own)))
    );
  };
  // An append starts a list anew if the agent's own had lost to another.
  const losesItem = (change: Change): boolean =>
    change.op === 'splice' && change.removed.some((item) => !hasItem(valueAt(value, change.path), item));
  if (write) return write.appended && wasInUse(write.appended) ? changes.filter(losesItem) : [];
  const possible =
    origin &&
    heads.length === 1 &&
    base?.kind !== 'stated' &&
    hasStamp(origin.stamps, ({ source }) => source === 'write');
  return possible ? writesTakenBack(history, origin.id, value) : [];
}

/** The agent's notes after a version, and new stamps for the copies that a note holds back. */
export function notesAfterEdit(
  edit: Edit,
  fields: StampedField[],
  changes: Change[],
): { notes: Notes; heldBack: StampedField[] } {
  const { origin, version, rules, history, heads } = edit;
  const old = [...(origin?.notes?.values() ?? [])];
  const edits = groupBy(old.length ? fields.filter(({ edited }) => edited) : [], ({ path }) => path[0]);
  const isEdited = (path: Path): boolean =>
    edits.get(path[0])?.some((one) => overlap(one.path, path)) ?? false;
  // A stated base has shown the agent its noted values, so the file now speaks for them.
  const restated = new Set(!version.write && edit.base?.kind === 'stated' ? old.filter(holdsValue) : []);
  const absent = [...(origin ? fieldsUnder(rules, origin.value, pathsOf(changes)) : []), ...restated].filter(
    ({ path }) => valueAt(version.value, reachedPath(version.value, path)) === undefined,
  );
  const displaced = [
    ...absent.map(({ path }) => ({ path, saved: undefined })),
    ...(edit.base ? fields : []).map((saved) => ({ path: saved.path, saved })),
  ];
  const outdated = fields.filter((field) => isOutdatedCopy(edit, field));
  // Later ones take the place of earlier ones.
  const notes = [
    ...old.filter((note) => !restated.has(note) && !isOver(edit, note, isEdited)),
    ...notesOfOtherHeads(history, rules, heads),
    ...outdated.map(({ path, value, stamps }): Note => ({ kind: 'stale', path, value, stamps })),
    ...(origin ? droppedWrites(rules, origin, version.value, takenBack(edit, changes)) : []),
    ...displaced.flatMap(({ path, saved }) => {
      const own = ownValue(edit, path);
      return (own && !same(own.value, saved?.value) && noteFor(edit, path, own, saved)) || [];
    }),
    ...(version.write?.notes ?? []),
  ];
  return {
    notes: new Map(notes.map((note) => [formatPath(note.path), note])),
    heldBack: outdated.map((field) => ({ ...field, stamps: { stamp: copyOf(undefined) } })),
  };
}
