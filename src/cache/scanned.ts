// The agents as the last call found them. They are checked against the files before each use.

import type { Stats } from 'node:fs';
import { statOf, statOrBroken } from '../fs/read.js';
import { isSameFile } from '../fs/signature.js';
import type { Agent, CachedAgent, SourceFile } from '../history/agent.js';

/** A read-only scan that had nothing to record. It stands while all that it was made of does. */
export interface QuietScan {
  agents: Agent[];
  /** The agents as `scanned` had them, the commit that was checked out, and the one of the last merge. */
  of: (Agent | undefined)[];
  commit: string | undefined;
  mergedAt: string | undefined;
}

export function isQuiet(
  quiet: QuietScan | undefined,
  current: (Agent | undefined)[],
  mergedAt: string | undefined,
): quiet is QuietScan {
  return (
    quiet?.of.length === current.length &&
    quiet.mergedAt === mergedAt &&
    current.every((agent, i) => agent && agent === quiet.of[i])
  );
}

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
