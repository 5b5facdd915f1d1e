// What a process that stays up keeps of a project between calls. It is checked against the files before each use.

import type { Stats } from 'node:fs';
import { statOf, statOrBroken } from '../fs/read.js';
import { isSameFile } from '../fs/signature.js';
import { headCommit } from '../git/run.js';
import type { Agent, CachedAgent, SourceFile } from '../history/agent.js';
import { LastFew } from '../model/reuse.js';
import type { Project } from '../project/project.js';
import type { View } from '../union/view.js';
import { type Cache, settingsOf } from './cache.js';
import type { Scan } from './scan.js';

export interface Resident {
  /** Each agent as it was last scanned, before anything was recorded. */
  agents: Map<string, Agent>;
  /** The last read-only scan that had nothing to record, and what it was made of. */
  quiet?: { scan: Omit<Scan, 'warnings'>; of: (Agent | undefined)[]; mergedAt: string | undefined };
  /** The view that the last read had, and the agents that it is of. */
  shown?: { view: View; agents: Agent[] };
}

const residents = new LastFew<string, Resident>(4);

export function residentOf(project: Project): Resident {
  const key = `${project.options.confined} ${settingsOf(project)}`;
  const resident = residents.get(key) ?? { agents: new Map() };
  residents.set(key, resident);
  return resident;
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

/** That scan, if it was made of these very agents, and at this commit. */
export function lastQuietScan(
  project: Project,
  agents: (Agent | undefined)[],
  cache: Cache | undefined,
): Omit<Scan, 'warnings'> | undefined {
  const { quiet } = residentOf(project);
  const stands =
    quiet?.of.length === agents.length &&
    agents.every((agent, i) => agent && agent === quiet.of[i]) &&
    quiet.mergedAt === cache?.commit &&
    quiet.scan.recorder.commit === (project.repository && headCommit(project.repository));
  return stands ? quiet.scan : undefined;
}
