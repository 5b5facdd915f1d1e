// A run with no memory numbers its tasks from 1 again. A new task would then take over what others did for the old one.

import type { Change } from '../model/diff.js';
import { droppedNote, type Note } from '../model/note.js';
import { isAt } from '../model/path.js';
import { isCopy, rankingStamp } from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import { NAMING_KEYS, same } from '../model/value.js';
import { type Evidence, isShown, ownValue } from './evidence.js';

/** A note for each item that another agent has changed, and that gets another title from a writer who may not know that. */
export function itemsRenamed(evidence: Evidence, changes: Change[]): Note[] {
  const { version, base, merged } = evidence;
  return changes.flatMap((change): Note | [] => {
    const { path } = change;
    const item = path.slice(0, -1);
    if (change.op !== 'set' || change.from === undefined || typeof item.at(-1) !== 'object') return [];
    if (
      base?.kind === 'stated' ||
      version.intent?.actions.some((action) => action.op === 'set' && isAt(action.path, path))
    )
      return [];
    const fields = NAMING_KEYS.includes(path.at(-1) as string) ? merged?.valueAt(item) : undefined;
    if (!(fields instanceof Map) || NAMING_KEYS.find((key) => fields.has(key)) !== path.at(-1)) return [];
    const own = ownValue(evidence, path);
    const isTaken = [...fields].some(
      ([key, value]) =>
        !same(value, valueAt(version.value, [...item, key])) &&
        key !== path.at(-1) &&
        !isShown(evidence, [...item, key]),
    );
    return own && isTaken && !isCopy(rankingStamp(own))
      ? droppedNote(path, own.value, rankingStamp(own))
      : [];
  });
}
