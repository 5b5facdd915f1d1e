// When each kind of note ends.

import { fileOf } from '../history/snapshot.js';
import { type Evidence, ownValue } from '../infer/evidence.js';
import { LOOK_BACK } from '../infer/origin.js';
import { type Note, stampOfNote } from '../model/note.js';
import { formatPath, isAt, overlap, startsWith } from '../model/path.js';
import { hasStamp, isCopy, isStatedCopy, rankingStamp, type Stamped, stampedItems } from '../model/stamp.js';
import { hasItem, valueAt } from '../model/tree.js';
import { type Path, same, type Value } from '../model/value.js';
import { stampedValueAt } from '../union/fields.js';
import { hasItemsBack, isPassed, isRestored, lapsed } from '../union/notes.js';
import { hiddenBy, thinnedBy } from '../union/removals.js';
import type { View } from '../union/view.js';
import type { Draft } from './draft.js';
import type { Edit } from './edit.js';

/** The copies that other agents hold of an agent's fields, those that its own note hides too. */
export function copiesOfOwn({ agent, merged }: Evidence, path: Path): Stamped[] {
  const held = merged?.ofKey(path[0] as string).states.flatMap((state) => stampedValueAt(state, path) ?? []);
  return held?.filter(({ stamps }) => hasStamp(stamps, ({ of }) => of === agent)) ?? [];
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

/** A note, and the version that may end it. */
interface Occasion {
  evidence: Evidence;
  draft: Draft;
  note: Note;
  /** The edits at the note's path. */
  at: Edit['op'][];
  /** Those, and the edits around it. */
  over: Edit['op'][];
  /** Those, and the edits inside it. */
  near: Edit['op'][];
}

function hasAny(ops: Edit['op'][], ...wanted: Edit['op'][]): boolean {
  return wanted.some((op) => ops.includes(op));
}

function isEdited({ draft, note }: Occasion): boolean {
  return draft.edited.some((path) => overlap(path, note.path));
}

/** To add to a list or a number says nothing about what is missing from it. */
function onlyAdds({ evidence, note, near }: Occasion): boolean {
  const isSum = evidence.rules.governing(note.path).rule === 'sum';
  return hasAny(near, 'append', 'incr') || (isSum && hasAny(near, 'change'));
}

function endsReplacing(occasion: Occasion): boolean {
  const { evidence, draft, note, near } = occasion;
  const [{ agent, merged }, { path }] = [evidence, note];
  if (hasAny(near, 'unset', 'keep', 'set')) return true;
  // A removal hides a value that stands by a note. The note goes on keeping away what that had replaced.
  if (hasAny(near, 'remove-for-all')) return false;
  if (isEdited(occasion) || draft.fields.some((one) => isAt(one.path, path) && !isCopy(rankingStamp(one))))
    return true;
  if (!merged || lapsed(note, merged.agentValuesAt(path), merged.valueAt(path))?.kind === 'dropped')
    return false;
  return !merged.statesAt(path).some((state) => state.agent === agent && stampedValueAt(state, path));
}

function endsWithdrawn(occasion: Occasion): boolean {
  const { evidence, draft, note, over, near } = occasion;
  const now = valueAt(draft.value, note.path);
  const isBack = now !== undefined && isEdited(occasion) && !onlyAdds(occasion);
  const isGivenAgain = isBack || hasAny(near, 'unset', 'keep', 'remove-for-all', 'set');
  // An edit of one field of an item does not bring back copies of its others. A new list would merge with copies of the old one.
  if (over.length > 0 && isGivenAgain && !Array.isArray(now)) return true;
  return evidence.merged !== undefined && copiesOfOwn(evidence, note.path).length === 0;
}

/** An edit of a part of what stands there is no decision about a write that was lost. */
function endsDropped(occasion: Occasion): boolean {
  const { evidence, draft, note, at, over, near } = occasion;
  const [{ agent, base, merged, origin, version }, { path, value }] = [evidence, note];
  const now = valueAt(draft.value, path);
  if (version.hash === null || hasAny(over, 'let-go', 'unset', 'keep', 'remove-for-all')) return true;
  // A later list or number was worked out without the items or increments that were lost.
  if (Array.isArray(value) || note.stamps.stamp.counted) {
    const isBack = near.length > 0 && isRestored(note, withoutEmptyPlaces(evidence, draft, path));
    return isBack || (hasAny(near, 'set') && same(now, value));
  }
  // A map or a list that is set around the field may only give it back as it was read.
  if (hasAny(at, 'set')) return true;
  // A save from before the loss cannot have taken it into account.
  const isKnownTo = ({ states }: View): boolean =>
    states.some((state) => state.agent === agent && state.notes?.has(formatPath(path)));
  if (base?.kind === 'stated' && !isKnownTo(base.state)) return false;
  // To send the winner back with the rest of a state is no decision.
  if ([valueAt(origin?.value, path), merged?.valueAt(path)].some((old) => same(old, now))) return false;
  return over.length > 0 && isEdited(occasion) && !onlyAdds(occasion);
}

function endsStale(occasion: Occasion): boolean {
  const { evidence, note, near } = occasion;
  const [{ base, merged, origin, version }, { path, value }] = [evidence, note];
  const { again, of } = stampOfNote(note);
  const isDecided = isPassed(note, merged?.agentValuesAt(path) ?? []);
  if (version.hash === null || (isDecided && of === undefined)) return true;
  const isLeftOut = same(valueAt(fileOf(origin), path), value) && !same(valueAt(version.value, path), value);
  if (isLeftOut && (again || (isDecided && base?.kind !== 'stated'))) return true;
  if (hasAny(near, 'let-go', 'unset', 'keep', 'remove-for-all', 'set')) return true;
  if (hasItemsBack(note, merged?.valueAt(path))) return false;
  // A value that gave way to a mere copy stays in sight through the edit that builds on that copy.
  const own = again ? ownValue(evidence, path) : undefined;
  return !(own && isCopy(rankingStamp(own))) && isEdited(occasion) && !onlyAdds(occasion);
}

const ENDS: Record<Note['kind'], (occasion: Occasion) => boolean> = {
  removed: ({ evidence, note }) => isSpent(evidence, note),
  replacing: endsReplacing,
  withdrawn: endsWithdrawn,
  dropped: endsDropped,
  stale: endsStale,
};

export function isOver(evidence: Evidence, draft: Draft, note: Note, edits: Edit[]): boolean {
  const opsWhere = (bears: (noted: Path, edited: Path) => boolean): Edit['op'][] =>
    edits.flatMap(({ op, path }) => (bears(note.path, path) ? op : []));
  const [at, over, near] = [opsWhere(isAt), opsWhere(startsWith), opsWhere(overlap)];
  return ENDS[note.kind]({ evidence, draft, note, at, over, near });
}
