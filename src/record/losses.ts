// Which of an agent's earlier writes a version undoes, though its writer may not have known them.

import { fileOf } from '../history/snapshot.js';
import { valuesDisplaced, valuesNotInFile } from '../infer/displaced.js';
import { type Evidence, isSuperseded } from '../infer/evidence.js';
import { itemsRenamed, itemsRenamedSinceRead } from '../infer/reused-ids.js';
import { savesTakenBack, valuesPutBack } from '../infer/same-base.js';
import { writesSentOver, writesSinceBase } from '../infer/sent-back.js';
import { commandsReverted, removalsTakenBack, writesTakenBack } from '../infer/taken-back.js';
import { writesAfterCommit } from '../infer/thrown-away.js';
import type { Note } from '../model/note.js';
import { addLoss, droppedNote } from '../model/note.js';
import { isCopy } from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import { type Fields, isEmpty, type Path, same } from '../model/value.js';
import { isId } from '../union/fields.js';
import { stampedFields } from '../union/removals.js';
import type { Draft } from './draft.js';
import { pathsLeftOut, type Reading } from './edit.js';

/** One run may well give the same base to all its commands. So a command is only told of what it replaces, but for lists and counts. */
function lostSinceBase({ evidence, edits }: Reading, draft: Draft): Note[] {
  const { base, version } = evidence;
  const notes = edits.flatMap((edit) =>
    edit.op === 'change' && base ? writesSinceBase(evidence, base.state, edit, draft.value) : [],
  );
  return notes.filter(({ path, value = null }) => {
    const now = valueAt(draft.value, path);
    const isTold = version.intent && ![value, now].some(Array.isArray) && !same(value, now);
    if (isTold) draft.overwritten.push({ path, value });
    return !isTold;
  });
}

function lostToCommand({ evidence, edits }: Reading, draft: Draft): Note[] {
  const sent = edits.flatMap((edit) => (edit.op === 'send' && evidence.isSent(edit.path) ? edit : []));
  return evidence.base?.kind === 'stated' ? [] : writesSentOver(evidence, sent, draft.value);
}

/** A file that held a saved state, and now has only a part of one, may not mean to withdraw what its agent had written into that. */
function savesLeftOut(evidence: Evidence, leftOut: Path[]): Note[] {
  const { origin, rules } = evidence;
  return (origin?.file ? leftOut.flatMap((path) => stampedFields(rules, origin, path)) : [])
    .filter(
      ({ path, value, stamp }) =>
        !isCopy(stamp) && !isId(path) && !isEmpty(value) && !isSuperseded(evidence, path),
    )
    .map(({ path, value, stamp }) => droppedNote(path, value, stamp));
}

function lostToFile(
  { evidence, edits, isPartial }: Reading,
  draft: Draft,
  latest: Fields | undefined,
): Note[] {
  const { origin, version, base } = evidence;
  const isEdit = version.hash !== null && base?.kind !== 'stated';
  const leftOut = pathsLeftOut(edits);
  const takenBack = (): Note[] => writesTakenBack(evidence, version.value, draft.value);
  const isLeftOut = ({ path }: Note): boolean =>
    valueAt(origin?.value, path) !== undefined && valueAt(draft.value, path) === undefined;
  return [
    ...(version.source === 'git' ? writesAfterCommit(evidence) : []),
    ...(isPartial || latest ? takenBack().filter(isLeftOut) : []),
    ...(isPartial ? savesLeftOut(evidence, leftOut) : []),
    ...(isEdit && origin?.base !== undefined ? savesTakenBack(evidence, fileOf(origin)) : []),
    ...(latest ? valuesPutBack(evidence, latest) : []),
    ...(isEdit && !latest ? [...takenBack(), ...removalsTakenBack(evidence)] : []),
    ...(version.hash !== null && !latest ? commandsReverted(evidence, draft.value) : []),
    ...(isEdit ? valuesNotInFile(evidence, [...draft.edited, ...leftOut], draft.value) : []),
  ];
}

/** `latest` is the file after the agent's last commands, if the version was made from the one before them. */
export function noteLosses(reading: Reading, draft: Draft, latest: Fields | undefined): void {
  const { evidence, edits } = reading;
  // A save leaves out what its base showed, which need not be the agent's own value.
  const leftOut = evidence.base?.kind === 'stated' ? edits.filter(({ op }) => op === 'leave-out') : [];
  const lost = [
    ...lostSinceBase(reading, draft),
    ...valuesDisplaced(evidence, [...draft.fields, ...leftOut], draft.value),
    ...itemsRenamed(evidence, draft.edited),
    ...itemsRenamedSinceRead(evidence, draft.edited),
    ...(evidence.version.intent ? lostToCommand(reading, draft) : lostToFile(reading, draft, latest)),
  ];
  for (const note of lost) addLoss(draft.notes, note);
}
