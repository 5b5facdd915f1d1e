// Direct edits that look like a run with no memory: much of the file is gone, or a count starts anew.

import type { Agent } from '../history/agent.js';
import { KEPT } from '../history/upgrade.js';
import type { Change } from '../model/diff.js';
import { formatPath } from '../model/path.js';
import { command } from '../model/text.js';
import { exactTime } from '../model/time.js';
import { hasItem, valueAt } from '../model/tree.js';
import { type Fields, isDigits, isScalar, type Value } from '../model/value.js';

export interface Loss {
  agent: string;
  /** How many fields and list items are gone. */
  removed: number;
  /** The counts that fell to almost nothing. */
  reset: { path: string; from: string; to: string }[];
  /** The command that puts the version before it back. */
  undo: string;
}

const MIN_REMOVED = 10;
/** Alone, a smaller number that falls may well be a percentage or a count of retries. */
const MIN_LONE_COUNT = 101;
const MAX_ENTRIES = 20;

function sizeOf(value: Value): number {
  return isScalar(value) ? 1 : [...value.values()].reduce((sum: number, part) => sum + sizeOf(part), 0);
}

/** How much of what a change took away is still missing from `now`. */
function missingBy(change: Change, now: Fields): number {
  if (change.op === 'remove') return valueAt(now, change.path) === undefined ? sizeOf(change.from) : 0;
  if (change.op === 'set')
    return change.from === undefined
      ? 0
      : Math.max(0, sizeOf(change.from) - sizeOf(valueAt(now, change.path) ?? null));
  if (change.op !== 'splice') return 0;
  const list = valueAt(now, change.path);
  return Math.max(0, sizeOf(change.removed.filter((item) => !hasItem(list, item))) - sizeOf(change.added));
}

function resetBy(change: Change, now: Fields): Loss['reset'] {
  if (change.op !== 'set' || !isDigits(change.from) || !isDigits(change.to)) return [];
  const [from, to, later] = [change.from.digits, change.to.digits, valueAt(now, change.path)];
  const fell = /^\d+$/.test(from) && Number(from) >= MIN_REMOVED && ['0', '1'].includes(to);
  return fell && isDigits(later) && Number(later.digits) < Number(from)
    ? [{ path: formatPath(change.path), from, to }]
    : [];
}

/** The latest such edit of an agent after some time, unless it has been made good. */
export function lossOf({ name, history, heads: [head] }: Agent, after: number): Loss | undefined {
  let entries = 0;
  for (const { at, source, changes, parent, notes, joins } of history.ancestry(head?.id)) {
    if (!head || at <= after || parent === undefined || ++entries > MAX_ENTRIES) break;
    // A saved state that leaves values out takes none of them away.
    if ((source !== 'mtime' && source !== 'git') || joins || notes?.some(({ kind }) => kind === KEPT))
      continue;
    const gone = changes.reduce((sum, change) => sum + missingBy(change, head.value), 0);
    const wiped = gone >= MIN_REMOVED && gone >= sizeOf(head.value);
    const reset = changes
      .flatMap((change) => resetBy(change, head.value))
      .filter(({ from }) => wiped || Number(from) >= MIN_LONE_COUNT);
    if (wiped || reset.length)
      return {
        agent: name,
        removed: gone,
        reset,
        undo: command('undo', '--agent', name, '--to', exactTime(at - 1)),
      };
  }
  return undefined;
}
