// The agents as the last call found them. They are checked against the files before each use.

import type { Stats } from 'node:fs';
import { statOf, statOrBroken } from '../fs/read.js';
import { isSameFile } from '../fs/signature.js';
import type { Agent, CachedAgent, SourceFile } from '../history/agent.js';

/** Whether an earlier scan of an agent stands: its file and its history folder are as they were then. */
export function isCurrent(
  known: Agent | undefined,
  source: SourceFile | undefined,
  cached: CachedAgent | undefined,
  bitsOf: (path: string, stats: Stats) => number,
): known is Agent {
  if (
    !known ||
    known.problem ||
    known.cached !== cached ||
    source?.twin ||
    known.source?.path !== source?.path
  )
    return false;
  if (!known.unchanged && (known.signature === undefined || known.historySignature === undefined))
    return false;
  const stats = source && statOrBroken(source.path);
  return (
    isSameFile(stats, known.stats) &&
    (source && stats && bitsOf(source.path, stats)) === known.mode &&
    isSameFile(statOf(known.history.folder), known.folder)
  );
}
