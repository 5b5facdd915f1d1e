import { deepmergeFastUnsafe } from 'deepmerge-ts';
import type { Fields } from '../model/value.js';
import type { Candidate } from './ranking.js';

/** The candidates for each child of a map or a list, by its key. */
export type Groups = Map<string, Candidate[]>;

/** Joins each holder's groups, in order of first appearance. Gathering is associative; picking winners is not. */
export function gather(groups: Groups[]): Groups {
  if (groups.length < 2) return groups[0] ?? new Map();
  // The library asks every map for every key, so many maps are joined in balanced halves.
  const half = groups.length >> 1;
  // One level of Maps and arrays of our own making, so the library's cycle checks have no work.
  return deepmergeFastUnsafe(gather(groups.slice(0, half)), gather(groups.slice(half))) as Groups;
}

/** The keys that more than one of the maps has. */
export function repeatedKeys(maps: Fields[]): Set<string> {
  const seen = new Set<string>();
  const repeated = new Set<string>();
  for (const own of maps.length > 1 ? maps : []) {
    for (const key of own.keys()) {
      const { size } = seen;
      if (seen.add(key).size === size) repeated.add(key);
    }
  }
  return repeated;
}
