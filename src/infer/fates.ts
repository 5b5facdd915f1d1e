// What a later version has made of an agent's changes.

import { changedPaths } from '../model/diff.js';
import { droppedNote, type Note } from '../model/note.js';
import { coveredBy, formatPath } from '../model/path.js';
import { isRespelled } from '../model/respelling.js';
import { rankingStamp } from '../model/stamp.js';
import { hasItem, valueAt } from '../model/tree.js';
import { type Fields, type Path, same, type Value } from '../model/value.js';
import { type Field, fieldsUnder, isId } from '../union/fields.js';
import { type Evidence, isSuperseded, ownValue } from './evidence.js';

export interface Fate {
  path: Path;
  /** What the change had put there. A removal has none. */
  value?: Value;
  /** The note for what is lost of the change. */
  lost?: Note;
  /** Whether the place is back as it was before the change. */
  isBack?: boolean;
}

function fateOfWrite(
  evidence: Evidence,
  { path, value, rule }: Field,
  old: Value | undefined,
  now: Value | undefined,
): Pick<Fate, 'lost' | 'isBack'> {
  const own = ownValue(evidence, path);
  if (!own || isSuperseded(evidence, path)) return {};
  if (!Array.isArray(value) || rule === 'whole' || (value.length === 0 && !Array.isArray(now))) {
    // Two runs that each add one to a total save the same number.
    const stands = same(value, now) && rule !== 'sum';
    return stands
      ? {}
      : {
          lost: droppedNote(path, own.value, rankingStamp(own)),
          isBack: same(old, now) || isRespelled(old, now ?? null),
        };
  }
  const added = value.filter((item) => !hasItem(old, item));
  const taken = (Array.isArray(old) ? old : []).filter((item) => !hasItem(value, item));
  const [gone, back] = [
    added.filter((item) => !hasItem(now, item)),
    taken.filter((item) => hasItem(now, item)),
  ];
  return gone.length + back.length === 0
    ? {}
    : {
        lost: droppedNote(path, gone, rankingStamp(own), back),
        isBack: gone.length === added.length && back.length === taken.length,
      };
}

/** An id is a write of its own only in an item that has nothing else. An empty map says nothing. */
function isWrite({ path, value }: Field, before: Fields, after: Fields): boolean {
  const old = valueAt(before, path);
  if (isId(path)) return old === undefined && (valueAt(after, path.slice(0, -1)) as Fields).size === 1;
  return !isRespelled(old, value) && !same(value, new Map());
}

/** The fate in `now` of each write and each removal by which `after` differs from `before`. */
export function fatesOf(evidence: Evidence, before: Fields, after: Fields, now: Fields): Fate[] {
  const { rules, origin } = evidence;
  const places = changedPaths(before, after);
  const written = fieldsUnder(rules, after, places).filter((field) => isWrite(field, before, after));
  const isWritten = coveredBy(written.map(({ path }) => path));
  const removed = fieldsUnder(rules, before, places).flatMap(({ path }): [string, Path][] => {
    const top = path.slice(
      0,
      path.findIndex((_, i) => valueAt(after, path.slice(0, i + 1)) === undefined) + 1,
    );
    return top.length && !isWritten(top) ? [[formatPath(top), top]] : [];
  });
  return [
    ...written.map((field) => ({
      ...field,
      ...fateOfWrite(evidence, field, valueAt(before, field.path), valueAt(now, field.path)),
    })),
    ...[...new Map(removed).values()].map((path): Fate => {
      const again = valueAt(now, path);
      if (again === undefined || !origin) return { path };
      const lost = droppedNote(path, undefined, { at: origin.at, source: origin.source });
      return { path, lost, isBack: isRespelled(valueAt(before, path), again) };
    }),
  ];
}
