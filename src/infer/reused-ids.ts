// A run with no memory numbers its tasks from 1 again. A new task would then take over what others did for the old one.

import type { Intent } from '../model/command.js';
import { droppedNote, type Note } from '../model/note.js';
import { formatPath, isAt, itemPath } from '../model/path.js';
import { isCopy, rankingStamp } from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import { type Fields, NAMING_KEYS, type Path, same } from '../model/value.js';
import type { View } from '../union/view.js';
import { type Evidence, isShown, ownValue } from './evidence.js';

/** Whether a path leads to the field that says which piece of work a list item is. */
export function isTitle(state: View | undefined, path: Path): boolean {
  const isInItem = typeof path.at(-2) === 'object' && NAMING_KEYS.includes(path.at(-1) as string);
  const item = isInItem ? state?.valueAt(path.slice(0, -1)) : undefined;
  return item instanceof Map && NAMING_KEYS.find((key) => item.has(key)) === path.at(-1);
}

/** Whether a command names this very field, and so cannot have taken its item for a new one. */
export function isSetByPath(intent: Intent | undefined, path: Path): boolean {
  return intent?.actions.some((action) => action.op === 'set' && isAt(action.path, path)) ?? false;
}

/** A note for each item that another agent has changed, and that gets another title from a writer who may not know that. */
export function itemsRenamed(evidence: Evidence, edited: Path[]): Note[] {
  const { version, merged } = evidence;
  return edited.flatMap((path): Note | [] => {
    if (!isTitle(merged, path) || isSetByPath(version.intent, path)) return [];
    const [item, own] = [path.slice(0, -1), ownValue(evidence, path)];
    const isTaken = [...((merged as View).valueAt(item) as Fields)].some(
      ([key, value]) =>
        !same(value, valueAt(version.value, [...item, key])) &&
        key !== path.at(-1) &&
        !isShown(evidence, [...item, key]),
    );
    return own && isTaken && !isCopy(rankingStamp(own)) && !same(own.value, valueAt(version.value, path))
      ? droppedNote(path, own.value, rankingStamp(own))
      : [];
  });
}

/** A note for each item that a writer changes, though another agent has given its id another title since the writer read it. */
export function itemsRenamedSinceRead(evidence: Evidence, edited: Path[]): Note[] {
  const { agent, base, merged, past, version } = evidence;
  const items = new Map(edited.map(itemPath).map((item) => [formatPath(item), item]));
  return [...items.values()].flatMap((item): Note | [] => {
    if (item.length === 0 || !merged) return [];
    const read =
      base?.kind === 'stated'
        ? base.state
        : version.intent && past.readsOf(agent, item, version.time)[0]?.state;
    const path = read && NAMING_KEYS.map((key) => [...item, key]).find((one) => isTitle(read, one));
    if (!path || edited.some((one) => isAt(one, path)) || isShown(evidence, path)) return [];
    const [title, now] = [read.valueAt(path), merged.valueAt(path)];
    return now === undefined || same(title, now) ? [] : droppedNote(path, title, evidence.stamp(path));
  });
}
