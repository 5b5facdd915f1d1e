// Entries that no edit has made: an earlier state is back, a file lags behind, or git has lost a write.

import type { Content } from '../git/blobs.js';
import type { Trail } from '../git/file-log.js';
import type { Agent, StateFile, Unrecorded } from '../history/agent.js';
import { entryFor, finishEntry, finishReturn } from '../history/new-entry.js';
import { fileOf, type Snapshot } from '../history/snapshot.js';
import type { Version } from '../infer/evidence.js';
import type { Origin } from '../infer/origin.js';
import { writesTakenBack } from '../infer/taken-back.js';
import { writesBetween, writesLeftAside, writesNotMerged } from '../infer/thrown-away.js';
import { unsetField } from '../model/edit.js';
import { addLoss, addNote, type Note, sameNote } from '../model/note.js';
import { valueAt } from '../model/tree.js';
import { clone, type Fields } from '../model/value.js';
import type { StateReader } from '../project/state-file.js';
import { isRestored } from '../union/notes.js';
import { parseVersion } from './pending.js';
import type { Tips } from './tips.js';

/** A saved map by agent has the file's entry under its former name. The file no longer holds that entry, but the agent keeps it. */
function withoutFormerEntries(snapshot: Snapshot, { entries = [], value }: Version): Fields | undefined {
  const records = entries
    .map(([entry]) => entry.slice(0, -1))
    .filter((path) => valueAt(value, path) === undefined);
  if (records.length === 0) return snapshot.file;
  const file = clone(fileOf(snapshot));
  for (const path of records) if (valueAt(file, path) !== undefined) unsetField(file, path);
  return file;
}

/** Brings back the state that a version was edited from, unless that is the head already. */
export function restore(
  tips: Tips,
  agent: Agent,
  { snapshot, reason, guessed, stashed, isGone }: Origin,
  version: Version,
): void {
  const { time, git } = version;
  const heads = tips.of(agent);
  // A file that is as one of several heads has it comes of a git merge, and the heads are joined.
  if (!snapshot || reason === 'last-recorded' || heads.some(({ id }) => id === snapshot.id)) return;
  const entry = entryFor(
    heads[0],
    { ...snapshot, time, git, over: undefined },
    reason === 'restored-by-git' ? 'checkout' : 'restored',
  );
  if (stashed) entry.stashed = true;
  // If this may have been an agent's doing, the commands that it takes back must not go unseen. Nor must
  // an increment in any case: once the agent has counted again, git can bring it back without changing the file.
  const { rules } = tips;
  const notes = new Map(snapshot.notes);
  const evidence = {
    agent: agent.name,
    history: agent.history,
    rules,
    origin: heads[0],
    merged: undefined,
  };
  for (const note of reason === 'restored-by-git'
    ? writesTakenBack(evidence, version.value, version.value)
    : [])
    if (guessed || note.stamps.stamp.counted) addNote(notes, note);
  // Where git keeps no copy of what it has replaced, the same goes for every write.
  if (heads[0] && isGone)
    for (const note of writesBetween(rules, snapshot.value, heads[0]))
      if (!isRestored(note, valueAt(version.value, note.path))) addNote(notes, note);
  // What the replaced head had changed is not new if a later version still has it. A save is its difference from its base alone.
  const isSave = reason === 'torn' && version.base !== undefined && version.base !== snapshot.base;
  const file = reason === 'renamed' ? withoutFormerEntries(snapshot, version) : snapshot.file;
  const returned = finishReturn(heads[0], entry, { ...snapshot, notes, file }, rules, guessed);
  tips.add(agent, returned, isSave ? heads.slice(1) : heads);
}

/** What git merges have left out of an agent's file must not go unseen. */
export function noteThrownAway(
  tips: Tips,
  agent: Agent,
  { all, sides = [] }: Trail,
  read: StateReader,
): void {
  const [{ history }, { rules }] = [agent, tips];
  const parse = (content: Content): StateFile | undefined => parseVersion(agent, content, read);
  const hashes = new Set(all.flatMap(({ discarded, hash }) => (discarded ? [hash] : [])));
  noteLost(tips, agent, (head) => writesLeftAside(history, rules, head, hashes));
  noteLost(tips, agent, (head) =>
    sides.flatMap((side) => writesNotMerged(history, rules, head, side, parse)),
  );
}

export function noteLost(tips: Tips, agent: Agent, lostAt: (head: Snapshot) => Note[]): void {
  const [head, ...others] = tips.of(agent);
  if (!head) return;
  const notes = new Map(head.notes);
  for (const note of lostAt(head)) addLoss(notes, note);
  if ([...notes].every(([key, note]) => sameNote(note, head.notes?.get(key)))) return;
  const entry = entryFor(
    head,
    { ...head, over: undefined, time: head.observedAt, git: tips.commit },
    'restored',
  );
  tips.add(
    agent,
    finishEntry(head, entry, { value: head.value, file: head.file, fields: [], notes }),
    others,
  );
}

/** The agent's last writes stand, though its file lacks them, as when a command died before it had replaced the file. */
export function leaveFileBehind(
  tips: Tips,
  agent: Agent,
  { fields: file = new Map(), hash, base }: Unrecorded,
): void {
  const [head, ...others] = tips.of(agent) as [Snapshot];
  const entry = entryFor(head, { hash, base, time: head.observedAt, git: head.git }, 'restored');
  tips.add(
    agent,
    finishEntry(head, entry, { value: head.value, file, fields: [], notes: head.notes }),
    others,
  );
}
