// Where two lines of an agent's history parted, as they do when it writes in two clones.

import type { History } from './history.js';
import { type Entry, parentsOf, timeOfId } from './snapshot.js';

export interface Parting {
  /** For each line, newest first: the entries that the other lacks. */
  sides: [Entry[], Entry[]];
  /** The newest entries that both have. There are several after each has joined an earlier state of the other. */
  common: string[];
}

const [OURS, THEIRS, BOTH, BELOW] = [1, 2, 3, 4];

export function partingOf(history: History, ours: string[], theirs: string[]): Parting {
  const parting: Parting = { sides: [[], []], common: [] };
  const open = new Map<string, number>();
  const reach = (ids: string[], from: number): void => {
    for (const id of ids) open.set(id, (open.get(id) ?? 0) | from);
  };
  reach(ours, OURS);
  reach(theirs, THEIRS);
  while ([...open.values()].some((from) => from < BELOW)) {
    const [id, from] = [...open].reduce((a, b) => (timeOfId(b[0]) > timeOfId(a[0]) ? b : a));
    const entry = history.find(id);
    open.delete(id);
    if (!entry) continue;
    if (from === BOTH) parting.common.push(id);
    else if (from < BOTH) parting.sides[from === OURS ? 0 : 1].push(entry);
    reach(parentsOf(entry), from === BOTH ? BOTH | BELOW : from);
  }
  return parting;
}

/** Whether a side has nothing but another clone's way to join the same entries. To join that again would never end. */
export function onlyJoins(side: Entry[]): boolean {
  return side.length > 0 && side.every(({ joins }) => joins);
}

/** A side less the entries that a checkout has gone back past. It no longer has those, so another side's record of them is news. */
function withoutAbandoned(side: Entry[]): Entry[] {
  const byId = new Map(side.map((entry) => [entry.id, entry]));
  const abandoned = new Set<Entry>();
  for (const { hash, parent } of side.filter(({ source }) => source === 'checkout'))
    for (
      let entry = byId.get(parent ?? '');
      entry && entry.hash !== hash;
      entry = byId.get(entry.parent ?? '')
    )
      abandoned.add(entry);
  return side.filter((entry) => !abandoned.has(entry));
}

/**
 * The latest versions of the file that each side has recorded by itself, one pair for each branch that both have
 * taken in. What precedes them is no difference between the sides.
 */
export function lastTwins(sides: Parting['sides']): [Entry, Entry][] {
  const [ours, theirs] = sides.map(withoutAbandoned) as Parting['sides'];
  const [twins, preceding]: [[Entry, Entry][], Set<string>] = [[], new Set()];
  const isPlain = (side: Entry[], entry: Entry): boolean =>
    side.every(({ at, source, joins }) => at > entry.at || (source !== 'write' && !joins));
  const byHash = new Map(
    theirs.toReversed().flatMap((entry) => (entry.joins ? [] : [[entry.hash, entry] as const])),
  );
  for (const entry of ours) {
    const twin = byHash.get(entry.hash);
    // Two saves of one text at two times are two edits.
    const isAnother =
      twin?.base &&
      [entry, twin].every(({ source }) => source === 'mtime') &&
      twin.observedAt !== entry.observedAt;
    const isNew = twin && !preceding.has(entry.id) && twins.every((pair) => pair[1] !== twin);
    const isTwin = isNew && !isAnother && !entry.joins && (isPlain(ours, entry) || isPlain(theirs, twin));
    if (isTwin) twins.push([entry, twin]);
    if (isTwin || preceding.has(entry.id)) for (const id of parentsOf(entry)) preceding.add(id);
  }
  return twins;
}
