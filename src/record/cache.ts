// What the last merge knew, so that the next reads only what changed. Nothing here is the only copy
// of anything: a cache that is missing, damaged or from another release is passed over.

import { type FileWrite, replaceCached } from '../fs/atomic.js';
import type { Lock } from '../fs/lock.js';
import { nonce } from '../fs/read.js';
import type { WeekFingerprints } from '../history/fingerprints.js';
import type { Snapshot } from '../history/snapshot.js';
import type { Problem } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import type { Week } from '../model/weeks.js';
import { cachePart, configMemo, readCachePart } from '../project/memos.js';
import type { Project } from '../project/project.js';

const CACHE_FORMAT = 5;

/** An agent as of the last merge. A signature is left out where it cannot be trusted yet. */
export interface CachedAgent {
  file?: string;
  signature?: string;
  historySignature?: string;
  /** The segments that `historySignature` covers. */
  segments: string[];
  /** When the file last changed on this machine. */
  ctime: number;
  mode: number;
  head?: Snapshot;
  fields: number;
  doubts?: Problem[];
  fingerprints: WeekFingerprints;
}

/** An agent's own report, or an output. */
export interface CachedFile {
  signature?: string;
  hash: string;
  inputs?: string;
}

interface Common {
  /** A digest of the settings under which all this was worked out. */
  settings: string;
  files: Map<string, CachedFile>;
  weeks: Map<number, Week>;
  /** Kept for the weekly reports, which alone know its shape. */
  reportCheckpoint?: unknown;
  /** The commit that was checked out. */
  commit?: string;
}

export interface Cache extends Common {
  agents: Map<string, CachedAgent>;
  /** The large file on disk. A merge rewrites only a small one, of the agents that differ from it. */
  base?: { id: string; mode: number; agents: Map<string, CachedAgent> };
}

interface Recent extends Common {
  base: string;
  agents: Map<string, CachedAgent | undefined>;
}

export function settingsOf({ config, root }: Project): string {
  const { sources, fields, aliases, timestampKeys, timezone } = config;
  return digest(
    JSON.stringify([
      CACHE_FORMAT,
      process.versions.v8,
      root,
      sources,
      fields,
      aliases,
      timestampKeys,
      timezone,
    ]),
  );
}

export function emptyCache(project: Project): Cache {
  return { settings: settingsOf(project), agents: new Map(), files: new Map(), weeks: new Map() };
}

export function loadCache(project: Project): Cache {
  const settings = settingsOf(project);
  const recent = readCachePart<Recent>(project.root, 'recent');
  const base = recent?.settings === settings ? readCachePart<Cache['base']>(project.root, 'base') : undefined;
  if (!recent || base?.id !== recent.base) return emptyCache(project);
  const agents = new Map(base.agents);
  for (const [agent, known] of recent.agents) {
    if (known) agents.set(agent, known);
    else agents.delete(agent);
  }
  return { ...recent, agents, base };
}

export function saveCache(project: Project, lock: Lock, cache: Cache, mode: number): void {
  const part = (name: string, data: unknown): FileWrite => cachePart(project.root, name, data, mode);
  const agents: Recent['agents'] = new Map();
  for (const [agent, known] of cache.agents)
    if (cache.base?.agents.get(agent) !== known) agents.set(agent, known);
  for (const agent of cache.base?.agents.keys() ?? [])
    if (!cache.agents.has(agent)) agents.set(agent, undefined);
  const writes = configMemo(project.root, project.configText, project.config, mode);
  // Balances a write of the small file at every merge against a rare one of the large.
  if (cache.base?.mode !== mode || agents.size ** 2 > 2 * cache.agents.size) {
    cache.base = { id: nonce(), mode, agents: cache.agents };
    writes.push(part('base', cache.base));
    agents.clear();
  }
  const { settings, files, weeks, reportCheckpoint, commit } = cache;
  writes.push(
    part('recent', {
      settings,
      files,
      weeks,
      reportCheckpoint,
      commit,
      agents,
      base: cache.base.id,
    } satisfies Recent),
  );
  if (!replaceCached(lock, writes)) cache.base = undefined;
}
