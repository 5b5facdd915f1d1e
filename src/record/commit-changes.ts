// What a commit changes in an agent's file, which may have changes that the commit's parents lacked.

import { fileOf, type Snapshot } from '../history/snapshot.js';
import type { Version } from '../infer/evidence.js';
import { applyChanges, type Change, diff } from '../model/diff.js';
import { setField } from '../model/edit.js';
import { SECOND, secondOf } from '../model/time.js';
import { hasItem, reachedPath, valueAt } from '../model/tree.js';
import { clone, type Fields, same } from '../model/value.js';
import { changedAt } from '../union/fields.js';
import type { PendingVersion } from './pending.js';

/** Whether a head's list has gained and lost the same items. Git may have mixed those with another branch's. */
function hasSplice(head: Snapshot, change: Change): boolean {
  const list = valueAt(fileOf(head), change.path);
  return (
    change.op === 'splice' &&
    change.added.every((item) => hasItem(list, item)) &&
    !change.removed.some((item) => hasItem(list, item))
  );
}

/**
 * A commit changes only the fields in which it differs from its parents. Gives the first head's file with those changes,
 * less any that a head has a later stamp for: the commit may come from another branch.
 */
function applyCommit(heads: readonly Snapshot[], before: Fields[], after: Fields, latest: number): Fields {
  const [first = new Map(), ...merged] = before;
  const value = clone(fileOf(heads[0]));
  const changes = diff(first, after).flatMap((change): Change | [] => {
    const { op, path } = change;
    const to = valueAt(after, path);
    const isKnown = (head: Snapshot): boolean =>
      same(valueAt(fileOf(head), path), to) ||
      changedAt(head, path) >= latest ||
      (head !== heads[0] && hasSplice(head, change));
    if (op === 'order' || merged.some((parent) => same(valueAt(parent, path), to)) || heads.some(isKnown))
      return [];
    if (to === undefined) return change;
    // The head's file may lack the map or the list around it.
    if (valueAt(value, path.slice(0, -1)) === undefined && reachedPath(value, path).length === path.length)
      setField(value, path, clone(to));
    return op === 'splice' ? { op: 'set', path, to } : change;
  });
  applyChanges(value, changes);
  return value;
}

/** What a commit makes of an agent's file. */
export function afterCommit(
  heads: readonly Snapshot[],
  { commit, before, diverged }: PendingVersion,
  version: Version,
): Version {
  const [head] = heads;
  // With several heads, a rebase may have made this commit of one that another head has recorded.
  const follows = heads.length === 1 && commit?.before().every(({ hash }) => hash === head?.hash);
  const parents = head?.hash && version.hash !== null && !follows ? before?.() : undefined;
  const isNewBase =
    version.base !== undefined &&
    ![...heads, ...(parents ?? [])].some((state) => state?.base === version.base);
  if (!head || !parents || isNewBase) return version;
  // The commit that first has the file was made from what was here.
  const isFirst =
    heads.length === 1 && !diverged && !commit?.beforeMerge && parents.every(({ fields }) => !fields);
  // After a rebase, a commit of the same second as a stamp is the one that the stamp came from.
  const value = applyCommit(
    heads,
    isFirst ? [fileOf(head)] : parents.map(({ fields }) => fields ?? new Map()),
    version.value,
    secondOf(version.time) + (diverged || heads.length > 1 ? 0 : SECOND),
  );
  if (same(value, version.value)) return version;
  return {
    ...version,
    value,
    base: head.base,
    hash: same(value, fileOf(head)) ? head.hash : `${version.hash}+`,
  };
}
