import { deepmergeFastUnsafe } from 'deepmerge-ts';
import { stampsOfChild } from '../model/stamp.js';
import type { Value } from '../model/value.js';
import type { Candidate } from './ranking.js';

function repeatedKeys(maps: Map<string, Value>[]): Set<string> {
  const seen = new Set<string>();
  const repeated = new Set<string>();
  for (const own of maps.length > 1 ? maps : []) {
    own.forEach((_, key) => {
      const { size } = seen;
      if (seen.add(key).size === size) repeated.add(key);
    });
  }
  return repeated;
}

/**
 * Groups by key the children that several holders have. Gathering is associative; picking winners is
 * not. A key that is in no group belongs to one holder alone. `contested` must name every key that
 * several holders have, and may name more.
 */
export function gather(
  holders: Candidate[],
  children: Map<string, Value>[],
  contested: Set<string> = repeatedKeys(children),
): Map<string, Candidate[]> {
  const shared = children.map((own, i) => {
    const groups = new Map<string, Candidate[]>();
    for (const key of contested.size < own.size ? contested : own.keys()) {
      const value = own.get(key);
      if (value !== undefined && contested.has(key))
        groups.set(key, [childCandidate(holders[i] as Candidate, key, value)]);
    }
    return groups;
  });
  return mergeGroups(shared.filter((groups) => groups.size > 0));
}

export function childCandidate({ agent, stamps }: Candidate, key: string, value: Value): Candidate {
  return { agent, value, stamps: stampsOfChild(stamps, key) };
}

export function mergeGroups(maps: Map<string, Candidate[]>[]): Map<string, Candidate[]> {
  if (maps.length < 2) return maps[0] ?? new Map();
  // One level of Maps and arrays of our own making, so the library's cycle checks have no work.
  return deepmergeFastUnsafe(...maps) as Map<string, Candidate[]>;
}
