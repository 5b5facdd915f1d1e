// The times that files state for themselves. Models invent them, so they only order what nothing else does.

import { addTo } from '../model/groups.js';
import { parseTime, SECOND, type Zone } from '../model/time.js';
import { valueAt } from '../model/tree.js';
import { type Fields, isScalar, scalarText } from '../model/value.js';

interface Observed {
  fields: Fields | undefined;
  time: number;
}

/** The latest time that a file declares, unless that is in the future. */
function declaredTime({ fields, time }: Observed, keys: readonly string[], zone: Zone): number | undefined {
  const times = keys
    .flatMap((key) => [valueAt(fields, [key]), valueAt(fields, ['meta', key])])
    .flatMap(
      (value) => (value !== undefined && isScalar(value) && parseTime(scalarText(value), zone)?.at) || [],
    );
  return times.length && Math.max(...times) <= time + SECOND ? Math.max(...times) : undefined;
}

/**
 * At each top-level key whose holders all declare a time, they swap the times at which they were
 * observed, so as to come in the declared order. `versions` are oldest first. Gives each one's times by key.
 */
export function declaredOrder<T extends Observed>(
  versions: T[],
  keys: readonly string[],
  zoneOf: (version: T) => Zone,
): Map<T, Map<string, number>> {
  const declared = new Map(
    versions.map((version) => [version, declaredTime(version, keys, zoneOf(version))]),
  );
  const order = new Map(versions.map((version) => [version, new Map<string, number>()]));
  if ([...declared.values()].filter(Boolean).length < 2) return order;
  const holders = new Map<string, T[]>();
  for (const version of versions)
    for (const key of version.fields?.keys() ?? []) addTo(holders, key, version);
  for (const [key, rivals] of holders) {
    if (rivals.length < 2 || !rivals.every((version) => declared.get(version))) continue;
    let time = 0;
    for (const [i, version] of rivals
      .toSorted((a, b) => (declared.get(a) ?? 0) - (declared.get(b) ?? 0))
      .entries()) {
      time = Math.max(time + 1, (rivals[i] as T).time);
      order.get(version)?.set(key, time);
    }
  }
  return order;
}
