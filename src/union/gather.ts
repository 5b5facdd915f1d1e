import { deepmergeFastUnsafeCustom } from 'deepmerge-ts';
import type { Fields } from '../model/value.js';
import type { Candidate } from './ranking.js';

/** The candidates for each child of a map or a list, by its key. */
export type Groups = Map<string, Candidate[]>;

// One level of Maps and arrays of our own making, so the library's cycle checks have no work. Its own way to
// join arrays is several times slower than `concat`.
const join = deepmergeFastUnsafeCustom({ mergeArrays: (lists) => ([] as unknown[]).concat(...lists) });

/** The library asks every map for every key, so it is given this many at a time. */
const AT_A_TIME = 8;

/** Joins each holder's groups, in order of first appearance. Gathering is associative; picking winners is not. */
export function gather(groups: Groups[]): Groups {
  if (groups.length < 2) return groups[0] ?? new Map();
  const joined = Array.from(
    { length: Math.ceil(groups.length / AT_A_TIME) },
    (_, i) => join(...groups.slice(i * AT_A_TIME, (i + 1) * AT_A_TIME)) as Groups,
  );
  return gather(joined);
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
