// An agent that rewrites its file says again all that is in it. Where another agent has replaced or
// removed a value, that does not win; but since it may have been meant, it comes into sight again.

import { coveredBy } from '../model/path.js';
import {
  hasStamp,
  isCopy,
  listOf,
  rankingStamp,
  type Stamp,
  type Stamped,
  type StampedItem,
  saidAt,
  stampedItems,
  withStamp,
} from '../model/stamp.js';
import { hasItem, valueAt } from '../model/tree.js';
import { type Fields, type Path, same } from '../model/value.js';
import { cutTo, notedKeys } from '../union/by-key.js';
import { fieldsUnder, isPlainList, stampedValueAt } from '../union/fields.js';
import type { Candidate } from '../union/ranking.js';
import { hiddenBy, removalsIn } from '../union/removals.js';
import type { View } from '../union/view.js';
import { type Evidence, isShown } from './evidence.js';

/** The top-level keys under which another agent may be hiding a value. */
function hidingKeys({ agent, merged, version }: Evidence): string[] {
  const keys = new Set<string>();
  const proves = ({ replaces }: Stamp): boolean =>
    replaces?.some(([, , basis]) => basis === 'proven') ?? false;
  for (const state of merged?.states ?? []) {
    if (state.agent === agent) continue;
    for (const key of notedKeys(state)) keys.add(key);
    for (const [key, stamps] of state.stamps.inner ?? [])
      if (version.value.has(key) && !keys.has(key) && hasStamp(stamps, proves)) keys.add(key);
  }
  return [...keys].filter((key) => version.value.has(key));
}

/** The agent's fields that are out of sight and that a version has again, with stamps that say so. */
export function repeatedFields(evidence: Evidence, contribution: Candidate): (Stamped & { path: Path })[] {
  const { agent, rules, merged, version } = evidence;
  const again = version.time;
  return hidingKeys(evidence).flatMap((key) => {
    const view = (merged as View).ofKeys([key]);
    view.set(
      cutTo(new Set([key]), [contribution])[0] ?? { ...contribution, value: new Map(), notes: undefined },
    );
    const replaced = view.whole.handoffs.flatMap(({ path, losers }) =>
      losers.some(
        (loser) => loser.agent === agent && (loser.inSight === undefined || Array.isArray(loser.value)),
      )
        ? [path]
        : [],
    );
    const removed = removalsIn(view.states).flatMap((note) =>
      hiddenBy(rules, note, contribution).filter(
        (path) =>
          !hasStamp(
            (stampedValueAt(contribution, path) as Stamped).stamps,
            (one) => saidAt(one) > note.stamps.stamp.at,
          ),
      ),
    );
    const isRemoved = coveredBy(removed);
    const lists = fieldsUnder(rules, contribution.value as Fields, [[key]]).flatMap((field) =>
      isPlainList(field) && isShown({ merged: view, agent }, field.path) ? [field.path] : [],
    );
    return fieldsUnder(rules, contribution.value as Fields, [...replaced, ...removed, ...lists]).flatMap(
      (field) => {
        const { path, value } = field;
        const [own, saved] = [stampedValueAt(contribution, path) as Stamped, valueAt(version.value, path)];
        if (isCopy(rankingStamp(own))) return [];
        const list = view.valueAt(path);
        const isRelative = isPlainList(field) && !isRemoved(path) && isShown({ merged: view, agent }, path);
        if (!isRelative) return same(saved, value) ? { path, value, stamps: withStamp(own, { again }) } : [];
        const removedAt = view.removedAt(path);
        const isHidden = ({ value: item, stamp }: StampedItem): boolean =>
          !isCopy(stamp) && (stamp.again ?? 0) <= removedAt && hasItem(saved, item) && !hasItem(list, item);
        const items = stampedItems(own);
        const marked = items.map((item) =>
          isHidden(item) ? { ...item, stamp: { ...item.stamp, again } } : item,
        );
        return items.some(isHidden) ? { path, ...listOf(marked, rankingStamp(own), own.stamps.stamp) } : [];
      },
    );
  });
}
