// What a process that stays up keeps of a project between calls. It is checked against the files before each use.

import type { Stats } from 'node:fs';
import { statOf, statOrBroken } from '../fs/read.js';
import { LastFew } from '../model/reuse.js';
import { historyOf } from '../project/histories.js';
import type { Project } from '../project/project.js';
import type { SourceFile } from '../project/sources.js';
import type { United } from '../union/reunion.js';
import { type CachedAgent, settingsOf } from './cache.js';
import type { Agent } from './scan-agent.js';

export interface Resident {
  /** Each agent as it was last scanned, before anything was recorded. */
  agents: Map<string, Agent>;
  united?: United;
}

const residents = new LastFew<string, Resident>(4);

export function residentOf(project: Project): Resident {
  const key = `${project.options.confined} ${settingsOf(project)}`;
  const resident = residents.get(key) ?? { agents: new Map() };
  residents.set(key, resident);
  return resident;
}

function isSameFile(a: Stats | undefined, b: Stats | undefined): boolean {
  return a?.ino === b?.ino && a?.ctimeMs === b?.ctimeMs && a?.mtimeMs === b?.mtimeMs && a?.size === b?.size;
}

/** An earlier scan of an agent, if its file and its history folder are as they were then. */
export function stillCurrent(
  project: Project,
  known: Agent | undefined,
  source: SourceFile | undefined,
  cached: CachedAgent | undefined,
  bitsOf: (path: string, stats: Stats) => number,
): Agent | undefined {
  if (
    !known ||
    !source ||
    source.twin ||
    known.source?.path !== source.path ||
    known.cached !== cached ||
    known.problem
  )
    return undefined;
  const settled = known.unchanged || (known.signature !== undefined && known.historySignature !== undefined);
  const stats = settled ? statOrBroken(source.path) : undefined;
  if (!stats || !isSameFile(stats, known.stats) || bitsOf(source.path, stats) !== known.mode)
    return undefined;
  return isSameFile(statOf(known.history.folder), known.folder)
    ? { ...known, history: historyOf(project, known.name), parsed: false }
    : undefined;
}
