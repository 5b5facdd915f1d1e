// Puts an edited field into a contribution, with the ids of the list items around it.

import { copyOf, type Original } from '../infer/classify.js';
import { type Evidence, othersAt, ownValue, standingValue } from '../infer/evidence.js';
import { editStamp } from '../infer/handoffs.js';
import { formatPath, isAt } from '../model/path.js';
import {
  cloneStamps,
  isCopy,
  putStamps,
  rankingStamp,
  type Stamp,
  type Stamped,
  type Stamps,
} from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import { type Fields, type Item, type Path, same, typedWord, type Value } from '../model/value.js';
import { type Field, isContentStep, isId } from '../union/fields.js';
import { byAppend, idStampOf } from '../union/items.js';
import { View } from '../union/view.js';
import { Draft } from './draft.js';

/** An id keeps its stamp, which says when its item was made, and by which append. */
function idStamps(evidence: Evidence, { path, value }: Field): Stamps {
  const [item, step] = [path.slice(0, -1), path.at(-2) as Item];
  const own = ownValue(evidence, path);
  const stands = !evidence.merged?.hasRemovals(path) || standingValue(evidence, path);
  if (own && stands && same(own.value, value) && !isCopy(own.stamps.stamp)) return own.stamps;
  const [first] = evidence.origin || evidence.version.intent ? byAppend(othersAt(evidence, item), step) : [];
  const append = first?.map((one) => idStampOf(one, step).append).find(Boolean);
  // An item is made after all that its list has, whatever the clocks say.
  const stamp = evidence.stamp(item.slice(0, -1));
  return { stamp: append ? { ...stamp, append } : stamp };
}

/** Puts an edited field. An item that the agent lacked gets its id with it. */
export function putEdit(evidence: Evidence, draft: Draft, field: Field, stamped?: Stamped): void {
  const { path, value } = field;
  const document = evidence.version.value;
  for (const [i, step] of path.entries()) {
    const idPath =
      typeof step === 'object' && !isContentStep(step) && i < path.length - 1
        ? [...path.slice(0, i + 1), step.by]
        : [];
    if (idPath.length === 0 || isAt(idPath, path) || draft.hasId(idPath, evidence.origin)) continue;
    const id = valueAt(document, idPath) ?? typedWord((step as Item).id);
    draft.put(
      idPath,
      { value: id, stamps: idStamps(evidence, { ...field, path: idPath, value: id }) },
      false,
      document,
    );
  }
  const stamps =
    stamped?.stamps ?? (isId(path) ? idStamps(evidence, field) : { stamp: editStamp(evidence, field) });
  draft.put(path, { value: stamped?.value ?? value, stamps }, true, document);
}

/** What the merged state would have at a path, if the agent held this there. */
export function mergedWith(
  { agent, rules, merged, version }: Evidence,
  path: Path,
  held: Stamped,
): Value | undefined {
  const view = merged?.ofKeys([path[0] as string]) ?? new View([], rules);
  const own = view.states.find((state) => state.agent === agent);
  const draft = new Draft((own?.value as Fields | undefined) ?? new Map(), own?.notes, rules);
  const stamps = cloneStamps(own?.stamps ?? { stamp: rankingStamp(held) });
  draft.place(path, held.value, version.value);
  draft.notes.delete(formatPath(path));
  putStamps(stamps, path, held.stamps);
  view.set({ agent, value: draft.value, stamps, notes: draft.notes });
  return view.valueAt(path);
}

/**
 * The stamp of a value that a command has read and gives again. It keeps its time, so that it cannot undo a change on
 * another branch, and it stays if its original is withdrawn.
 */
export function keptStamp({ agent }: Evidence, holders: Original[]): Stamp {
  const [first] = holders as [Original];
  return (
    holders.find((one) => one.agent === agent)?.stamp ?? {
      ...copyOf(first),
      of: first.stamp.of ?? first.agent,
    }
  );
}
