// Turns one command, or one version of a file, into an entry.

import { entryFor, finishEntry, type Recorded, type Recording } from '../history/new-entry.js';
import { candidateOf, type Entry, fileOf } from '../history/snapshot.js';
import { type Base, type Evidence, ownValue, type Surroundings, type Version } from '../infer/evidence.js';
import { repeatedFields } from '../infer/repeats.js';
import { fileBeforeCommands } from '../infer/same-base.js';
import { replacedBy } from '../model/diff.js';
import { highestStamp, type Stamp } from '../model/stamp.js';
import { secondOf } from '../model/time.js';
import { valueAt } from '../model/tree.js';
import { type Path, same, type Value } from '../model/value.js';
import { changedAt, isContentStep, isId } from '../union/fields.js';
import { shownPath } from '../union/per-agent.js';
import { applyEdits } from './apply.js';
import { type Earlier, fieldClock } from './clock.js';
import { keepItemsAway, takeOut } from './dormant.js';
import { Draft } from './draft.js';
import { editsOf } from './edits.js';
import { noteLosses } from './losses.js';
import { updateNotes } from './notes.js';

/** Gives the stamp of a field that the version changes, less what that replaces. */
function stamper(
  { intent, source, time, declared, torn, value }: Version,
  entry: Entry,
  { origin }: Surroundings,
  earlier: Earlier[],
): Evidence['stamp'] {
  // A commit keeps its own time, even where its entry has to follow a later one.
  const clock = fieldClock(
    source === 'git' ? time : entry.at,
    origin ? [...earlier, { snapshot: origin }] : earlier,
  );
  const usual: Stamp = { at: entry.at, source };
  return (path) => {
    if (intent?.dated !== undefined) return { at: intent.dated, source: 'mtime' };
    const first = torn && same(valueAt(torn.value, path), valueAt(value, path)) ? changedAt(torn, path) : 0;
    if (first > (origin ? changedAt(origin, path) : 0)) return { at: first, source };
    const ordered = declared?.get(path[0] as string);
    if (ordered)
      return { at: Math.max(ordered, origin ? changedAt(origin, path) + 1 : 0), source: 'declared' };
    const at = clock(path);
    return at === usual.at ? usual : { at, source };
  };
}

/** Writes what a command has worked out into its file's text. With no `values`, the file stays as it was. */
export type Finish = (
  values: [Path, Value | undefined][] | undefined,
) => Pick<Version, 'value' | 'hash' | 'base' | 'over'>;

export interface Stamping extends Recorded {
  /** The fields that only sent back other agents' values. */
  copies(): Path[];
  edited: Path[];
  overwritten: Draft['overwritten'];
  /** Set if the version names a base that is not known here. */
  unknownBase?: string;
}

/** `earlier` are the other agents' states that came before the version. */
export function stampVersion(
  version: Version,
  world: Surroundings,
  earlier: Earlier[],
  finish?: Finish,
): Stamping {
  const { agent, history, rules, origin } = world;
  const { intent, source, text } = version;
  let entry = entryFor(origin, version, source);
  const earlierFile = intent?.from ?? fileBeforeCommands(world, version);
  const from = origin && earlierFile ? { ...origin, file: earlierFile } : origin;
  const reading = editsOf(
    version,
    { ...world, origin: from, lacksCommands: from !== origin },
    stamper(version, entry, world, earlier),
  );
  const { evidence, edits, changes, unedited, takenOut = [] } = reading;
  const isStated = evidence.base?.kind === 'stated';
  // A commit time has no fraction. If that put a save before its base, history would no longer show that base.
  if (isStated && source === 'git') {
    const read = (evidence.base as Base).state.states.reduce(
      (time, { stamps }) => Math.max(time, highestStamp(stamps)),
      0,
    );
    if (secondOf(read) === secondOf(version.time) && read >= entry.at)
      entry = entryFor(origin, { ...version, time: read + 1 }, source);
  }
  if (!intent && !isStated && version.base !== undefined && version.base !== origin?.base)
    entry.guessed = true;
  // Where the file holds just the contribution, it has the edits in it already.
  const start = from?.file || isStated ? (origin?.value ?? new Map()) : version.value;
  const draft = new Draft(start, origin?.notes, rules);
  applyEdits(evidence, draft, edits);
  updateNotes(evidence, draft, edits);
  if (world.merged) keepItemsAway(evidence, draft);
  for (const path of takenOut) takeOut(evidence, draft, path);
  noteLosses(reading, draft, earlierFile && !intent ? fileOf(origin) : undefined);

  const values = [
    ...draft.mirrored.map((path): [Path, Value | undefined] => [path, valueAt(draft.value, path)]),
    ...draft.totals,
  ];
  // A patch that changes nothing must not make a saved state differ from the base that it names.
  const isIdle = isStated && edits.length === 0 && origin?.base !== undefined;
  const { value: file, ...written } = finish?.(isIdle ? undefined : values) ?? { value: version.value };
  // Only a version that lost something, or that follows one, can be half written.
  const loses = changes.some((change) => replacedBy(change) !== undefined);
  if (source === 'mtime' && (loses || (origin && history.find(origin.id)?.length !== undefined)))
    entry.length = text?.length;
  const isRenewed = (path: Path): boolean =>
    !isId(path) &&
    !isContentStep(path.at(-1)) &&
    valueAt(draft.value, path) !== undefined &&
    same(valueAt(origin?.value, path), valueAt(draft.value, path));
  const outcome: Recording = {
    value: draft.value,
    file,
    fields: draft.fields,
    notes: draft.notes.size ? draft.notes : undefined,
    renewed: origin && draft.edited.filter(isRenewed),
    fileChanges: finish || earlierFile ? undefined : changes,
  };
  let recorded = finishEntry(origin, { ...entry, ...written }, outcome);
  const isRewritten = origin && !isStated && (!intent || intent.actions.some(({ op }) => op === 'send'));
  const repeated = isRewritten
    ? repeatedFields(evidence, candidateOf(agent, recorded.snapshot)).filter(({ path }) =>
        evidence.isSent(path),
      )
    : [];
  if (repeated.length)
    recorded = finishEntry(
      origin,
      { ...entry, ...written },
      { ...outcome, fields: [...draft.fields, ...repeated] },
    );
  const copies = (): Path[] => [
    ...unedited().filter((path) =>
      [ownValue(evidence, path)?.value, world.merged?.valueAt(shownPath(rules, agent, path))].some(
        (held) => !same(held, valueAt(version.value, path)),
      ),
    ),
    ...draft.copies.map(({ path }) => path),
  ];
  return {
    ...recorded,
    copies,
    edited: draft.edited,
    overwritten: draft.overwritten,
    unknownBase: isStated ? undefined : intent?.base,
  };
}
