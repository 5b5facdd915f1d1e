// The writes that git has taken out of an agent's file.

import { statOf } from '../fs/read.js';
import { signatureOf } from '../fs/signature.js';
import type { Content } from '../git/blobs.js';
import type { Side } from '../git/sides.js';
import type { Agent, StateFile } from '../history/agent.js';
import type { History } from '../history/history.js';
import { type Checkpoint, fileOf, type Snapshot } from '../history/snapshot.js';
import { changedPaths } from '../model/diff.js';
import { addNote, droppedNote, type Note } from '../model/note.js';
import { isCopy, type Stamp, type Stamped, type Stamps } from '../model/stamp.js';
import { SECOND, secondOf } from '../model/time.js';
import { hasItem, valueAt } from '../model/tree.js';
import { type Fields, isEmpty, type Path, same, type Value } from '../model/value.js';
import { fieldsIn, fieldsUnder, isId, rankingStampAt } from '../union/fields.js';
import { isRestored } from '../union/notes.js';
import { removedPath } from '../union/removals.js';
import type { Rules } from '../union/rules.js';
import type { Evidence } from './evidence.js';
import { LOOK_BACK } from './origin.js';

/** A note for each write between two states of an agent. Of a list, it has the items that were added. */
export function writesBetween(rules: Rules, before: Fields, after: Stamped & { value: Fields }): Note[] {
  return fieldsUnder(rules, after.value, changedPaths(before, after.value)).flatMap(({ path, value }) => {
    const [stamp, was] = [rankingStampAt(after, path) as Stamp, valueAt(before, path)];
    const added = Array.isArray(value) ? value.filter((item) => !hasItem(was, item)) : value;
    const isWrite = !isCopy(stamp) && !isId(path) && !same(was, value) && !isEmpty(added);
    return isWrite ? droppedNote(path, added, stamp) : [];
  });
}

/**
 * A checkout puts edits aside if their history was not committed with their file. Once a git merge has
 * `discarded` the version that holds them, this gives a note for each that the agent's `head` still lacks.
 */
export function writesLeftAside(
  history: History,
  rules: Rules,
  head: Snapshot,
  discarded: Set<string | null>,
): Note[] {
  const [notes, open]: [Note[][], Set<string | null>] = [[], new Set(discarded)];
  for (const { id, at, source, hash, parent = '0' } of history.ancestry(head.id)) {
    // A version that the file has had since was not left aside.
    open.delete(hash);
    if (open.size === 0 || at < head.at - LOOK_BACK) break;
    if (source !== 'checkout' || !open.has(history.find(parent)?.hash ?? '')) continue;
    const [aside, back] = [history.snapshotOf(parent), history.snapshotOf(id)] as [Snapshot, Snapshot];
    notes.push(writesBetween(rules, back.value, aside));
  }
  return notes.flat().filter((note) => !isRestored(note, valueAt(head.value, note.path)));
}

/** The states with which a branch began and ended, as far as history has them on one line. */
function recordedEnds(history: History, { from, to }: Side): Checkpoint[] {
  const end = history.snapshotWith(to.hash, to.time - LOOK_BACK);
  if (end && from.hash === null) return [{ ...end, value: new Map() }, end];
  for (const { id, hash } of history.ancestry(end?.id))
    if (hash === from.hash) return [history.snapshotOf(id), end].flatMap((state) => state ?? []);
  return [];
}

/** A note for each write of a merged branch where the merge and the agent's `head` have what stood before, or what another branch had. */
export function writesNotMerged(
  history: History,
  rules: Rules,
  head: Snapshot,
  side: Side,
  parse: (content: Content) => StateFile | undefined,
): Note[] {
  const { from, to, merge } = side;
  const [start, end] = [parse(from), parse(to)];
  const stamps: Stamps = { stamp: { at: to.time, source: 'git' } };
  const asFile = (file: StateFile | undefined): Checkpoint | undefined =>
    file && { value: file.fields ?? new Map(), stamps };
  // Only history can tell which fields of a saved state are the agent's own.
  const recorded = recordedEnds(history, side);
  const [before, after] =
    recorded.length || (start?.base ?? end?.base) ? recorded : [asFile(start), asFile(end)];
  const results = [head.value, ...(merge ? [parse(merge)?.fields] : [])];
  const others = merge?.before().map((parent) => parse(parent)?.fields) ?? [];
  if (!before || !after) return [];
  return writesBetween(rules, before.value, after).flatMap((note) => {
    const { path, value } = note;
    const kept = results.map((result) => valueAt(result, path));
    const rivals = [before.value, ...others].map((state) => valueAt(state, path));
    const isPassedOver = rivals.some((rival) => !same(rival, value) && kept.every((one) => same(one, rival)));
    if (!Array.isArray(value)) return head.hash === null || isPassedOver ? note : [];
    const lost = value.filter((item) => !kept.some((list) => hasItem(list, item)));
    return lost.length ? { ...note, value: lost } : [];
  });
}

/** A commit that a rebase or a cherry-pick has laid over later writes cannot mean to undo them. This gives a note for each that it does. */
export function writesAfterCommit({ origin, rules, version }: Evidence): Note[] {
  const after = secondOf(version.time) + SECOND;
  if (!origin || origin.maxStamp < after || version.base !== undefined) return [];
  return writesBetween(rules, version.value, origin).filter(
    ({ path, stamps }) => stamps.stamp.at >= after && valueAt(fileOf(origin), path) !== undefined,
  );
}

/** Whether history ends in entries that it cannot replay, as after a revert of the commit that held an earlier one. */
export function hasOrphans({ unchanged, heads, history, folder }: Agent): boolean {
  if (unchanged || heads.length === 0 || !history.orphan()) return false;
  // It looks the same where a writer has come between the reading of two segments.
  return signatureOf(statOf(history.folder)) === signatureOf(folder);
}

/** A note for each write of the commands among those entries. */
export function writesOrphaned({ history, heads: [head] }: Agent, rules: Rules): Note[] {
  const orphans = history.allBetween((head?.at ?? 0) + 1);
  const notes = new Map<string, Note>();
  for (const { at, source, changes, notes: given = [] } of orphans.sort((a, b) => a.at - b.at)) {
    const lose = (path: Path, value?: Value): void =>
      addNote(notes, droppedNote(path, value, { at, source }));
    for (const change of source === 'write' ? changes : []) {
      if (change.op === 'remove') lose(change.path);
      if (change.op === 'splice' && change.added.length) lose(change.path, change.added);
      if (change.op === 'set')
        for (const { path, value } of fieldsIn(rules, change.to, change.path))
          if (!isId(path)) lose(path, value);
    }
    for (const note of given) if (note.kind === 'removed') lose(removedPath(note));
  }
  return [...notes.values()];
}
