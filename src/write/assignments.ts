// The values that a caller gives a write, by path.

import type { Plain, Verbatim } from '../model/plain.js';

export type Input = Plain | Verbatim | Date | Input[] | { [key: string]: Input | undefined };

export type Assignments = Record<string, Input> | [path: string, value: Input][];
export function pairsOf(assignments: Assignments): [path: string, value: Input][] {
  return Array.isArray(assignments) ? assignments : Object.entries(assignments);
}
