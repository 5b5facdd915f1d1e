// A file that names the same base again may have been edited in place, or saved once more from the same read.

import { fileOf } from '../history/snapshot.js';
import { agreeAt, type Change, changedPaths, diff } from '../model/diff.js';
import { type Note, shownNote } from '../model/note.js';
import { formatPath, overlap } from '../model/path.js';
import { hasItem, valueAt } from '../model/tree.js';
import { type Fields, isScalar, type Path, same, type Value } from '../model/value.js';
import { fieldsUnder, isId } from '../union/fields.js';
import { type Evidence, type Surroundings, type Version, valueOfBase } from './evidence.js';
import { fatesOf } from './fates.js';
import { keepsCommands, saysSomething } from './taken-back.js';

/** Whether the agent has made an edit since its file first named this base. Until it has, the file is still a save of that state. */
export function isEditedInPlace(
  { history, origin, lacksCommands }: Surroundings,
  { base }: Version,
): boolean {
  let skipping = lacksCommands;
  for (const entry of history.ancestry(base === undefined ? undefined : origin?.id)) {
    // Commands that the version was not made from are no edits of it.
    if (skipping && keepsCommands(entry)) continue;
    if (entry.base !== base) break;
    skipping = false;
    if (saysSomething(entry) || (entry.source === 'write' && entry.file?.length)) return true;
  }
  return false;
}

/**
 * The file as it was before the agent's last commands, if a version names the base that this one did and has nothing of
 * those commands. It was then made from that file, and takes none of them back.
 */
export function fileBeforeCommands(
  { history, origin }: Surroundings,
  { intent, base, value }: Version,
): Fields | undefined {
  if (intent || base === undefined || origin?.base !== base) return undefined;
  for (const entry of history.ancestry(origin.id)) {
    if (keepsCommands(entry)) continue;
    if (entry.id === origin.id) break;
    const earlier = history.snapshotOf(entry.id);
    const [then, now] = [fileOf(earlier), fileOf(origin)];
    const countIn = (file: Fields, path: Path, item: Value): number =>
      [valueAt(file, path)].flat().filter((one) => same(one, item)).length;
    const isTouched = (change: Change): boolean =>
      change.op === 'splice'
        ? agreeAt(now, value)(change.path) ||
          change.added.some((item) => countIn(value, change.path, item) > countIn(then, change.path, item)) ||
          change.removed.some((item) => countIn(value, change.path, item) < countIn(then, change.path, item))
        : change.op !== 'order' && !agreeAt(then, value)(change.path);
    return earlier?.base === base && !same(now, value) && !diff(then, now).some(isTouched) ? then : undefined;
  }
  return undefined;
}

/** Such a version may yet have put a value back on purpose, so that stays in sight. */
export function valuesPutBack({ origin, rules, version }: Evidence, latest: Fields): Note[] {
  return fieldsUnder(rules, version.value, changedPaths(latest, version.value)).flatMap(
    ({ path, value, rule }): Note | [] => {
      const [then, now] = [valueAt(fileOf(origin), path), valueAt(latest, path)];
      const isBack =
        same(then, value) ||
        (Array.isArray(value) && value.some((item) => hasItem(then, item) && !hasItem(now, item)));
      return isBack && !same(now, value) && rule !== 'sum' && !isId(path)
        ? shownNote(path, value, version)
        : [];
    },
  );
}

/** Whether the agent's last direct edit was the first to name its base. */
function isFirstSave({ history, origin }: Surroundings): boolean {
  for (const entry of history.ancestry(origin?.id))
    if (!keepsCommands(entry)) return history.find(entry.parent ?? '0')?.base !== entry.base;
  return false;
}

/**
 * A file that names the same base again is taken as edited in place, but may be another save from the same read. Fields
 * that are back as they were read are the sign of that. This then gives a note for each change that the file `had`, and has lost.
 */
export function savesTakenBack(evidence: Evidence, had: Fields): Note[] {
  const { merged, past, origin, version } = evidence;
  const base =
    version.base === undefined || version.base !== origin?.base ? undefined : past.noted(version.base);
  if (!base) return [];
  const read = valueOfBase(evidence, base);
  // A file that lacks another agent's field has not removed it, and may not have been meant to.
  const isRemoval = (path: Path): boolean =>
    merged?.valueAt(path) === undefined || origin?.notes?.get(formatPath(path))?.kind === 'stale';
  const fates = fatesOf(evidence, read, had, version.value).filter(
    ({ path, value }) => value !== undefined || isRemoval(path),
  );
  const kept = fates.filter(({ path, value }) => same(valueAt(version.value, path), value));
  // A status that returns to the base's value is the usual edit in place, unless other fields have changed with it.
  const isCycle = changedPaths(read, version.value).every((path) =>
    fates.some((field) => overlap(field.path, path)),
  );
  const signs = fates.filter(
    ({ path, value, lost, isBack }) =>
      isBack &&
      !(
        isCycle &&
        valueAt(read, path) !== undefined &&
        isScalar(value ?? null) &&
        lost?.stamps.stamp.source !== 'write'
      ),
  );
  // The second save of all may keep much by chance, as when every run sets the same status.
  const needed = isFirstSave(evidence) ? 1 : Math.max(1, kept.length);
  return signs.length < needed ? [] : fates.flatMap(({ lost }) => lost ?? []);
}
