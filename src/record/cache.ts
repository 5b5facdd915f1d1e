// What the last merge knew, so that the next reads only what changed. Nothing here is the only copy
// of anything: a cache that is missing, damaged or from another release is passed over.

import { type FileWrite, replaceCached } from '../fs/atomic.js';
import type { Lock } from '../fs/lock.js';
import { nonce } from '../fs/nonce.js';
import type { CachedAgent } from '../history/agent.js';
import { digest } from '../model/fingerprint.js';
import type { Week } from '../model/weeks.js';
import { cachePart, configMemo, readCachePart } from '../project/memos.js';
import type { Project } from '../project/project.js';
import { type Packed, PackedFields, pack } from './packed.js';

/** Raise it when anything that is cached would now be worked out otherwise. */
const CACHE_FORMAT = 7;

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

interface Base {
  id: string;
  mode: number;
  agents: Map<string, CachedAgent>;
}

/** What STATE.md was made of. Only `merge/layout.ts` knows the shape of the rows. */
export interface CachedLayout<Block = unknown, Outline = unknown> {
  /** The agents that it showed as overdue. */
  overdue: string;
  blocks: Map<string, Block>;
  outlines: Map<string, Outline>;
}

export interface Cache extends Common {
  agents: Map<string, CachedAgent>;
  /** The large file on disk. A merge rewrites only a small one, of the rows that differ from it. */
  base?: Base;
  /** The rows that differ from the layout's large file, which only a merge reads. */
  layoutDelta?: CachedLayout;
}

/** The rows that differ. One that is gone is undefined. */
type Delta<T> = Map<string, T | undefined>;

interface Recent extends Common {
  base: string;
  agents: Delta<CachedAgent>;
  layoutDelta: CachedLayout;
}

function deltaOf<T>(base: Map<string, T> | undefined, rows: Map<string, T>): Delta<T> {
  const delta: Delta<T> = new Map();
  for (const key of rows.keys()) if (base?.get(key) !== rows.get(key)) delta.set(key, rows.get(key));
  for (const key of base?.keys() ?? []) if (!rows.has(key)) delta.set(key, undefined);
  return delta;
}

function withDelta<T>(base: Map<string, T>, delta: Delta<T>): Map<string, T> {
  const rows = new Map(base);
  for (const [key, row] of delta) {
    if (row) rows.set(key, row);
    else rows.delete(key);
  }
  return rows;
}

function packAgents(agents: Delta<CachedAgent>): Delta<unknown> {
  const stored: Delta<unknown> = new Map(agents);
  for (const [name, agent] of agents)
    if (agent?.head) stored.set(name, { ...agent, head: { ...agent.head, value: pack(agent.head.value) } });
  return stored;
}

function unpackAgents({ agents }: { agents: Delta<CachedAgent> }): void {
  for (const agent of agents.values())
    if (agent?.head) agent.head.value = new PackedFields(agent.head.value as unknown as Packed);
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
  const recent = readCachePart<Recent>(project.root, 'recent', unpackAgents);
  const base =
    recent?.settings === settings ? readCachePart<Base>(project.root, 'base', unpackAgents) : undefined;
  if (!recent || base?.id !== recent.base) return emptyCache(project);
  return { ...recent, agents: withDelta(base.agents, recent.agents), base };
}

function baseLayout({ root }: Project, { base }: Cache): CachedLayout | undefined {
  const layout = base && readCachePart<CachedLayout & { id: string }>(root, 'layout');
  return layout?.id === base?.id ? layout : undefined;
}

/** The layout of the very agents that `cache` holds. */
export function loadLayout(project: Project, cache: Cache): CachedLayout | undefined {
  const [base, delta] = [baseLayout(project, cache), cache.layoutDelta];
  if (!base || !delta) return undefined;
  return {
    ...delta,
    blocks: withDelta(base.blocks, delta.blocks),
    outlines: withDelta(base.outlines, delta.outlines),
  };
}

export function saveCache(
  project: Project,
  lock: Lock,
  cache: Cache,
  layout: CachedLayout,
  mode: number,
): void {
  const part = (name: string, data: Base | Recent): FileWrite =>
    cachePart(project.root, name, data, mode, { ...data, agents: packAgents(data.agents) });
  const writes = configMemo(project.root, project.configText, project.config, mode);
  const agents = deltaOf(cache.base?.agents, cache.agents);
  let laidOut = baseLayout(project, cache);
  // Balances a write of the small file at every merge against a rare one of the large ones.
  if (!laidOut || cache.base?.mode !== mode || agents.size ** 2 > 2 * cache.agents.size) {
    cache.base = { id: nonce(), mode, agents: cache.agents };
    laidOut = layout;
    writes.push(
      part('base', cache.base),
      cachePart(project.root, 'layout', { ...layout, id: cache.base.id }, mode),
    );
    agents.clear();
  }
  const { settings, files, weeks, reportCheckpoint, commit } = cache;
  const layoutDelta = {
    overdue: layout.overdue,
    blocks: deltaOf(laidOut.blocks, layout.blocks),
    outlines: deltaOf(laidOut.outlines, layout.outlines),
  };
  writes.push(
    part('recent', {
      settings,
      files,
      weeks,
      reportCheckpoint,
      commit,
      agents,
      layoutDelta,
      base: cache.base.id,
    }),
  );
  if (!replaceCached(lock, writes)) cache.base = undefined;
}

/** All of an agent's segments, if it has so few that the cache names each. */
export function allSegments({ segments, fingerprints }: CachedAgent): string[] | undefined {
  const count = [...fingerprints.weeks.values()].reduce((sum, week) => sum + week.segments, 0);
  return count === segments.length ? segments : undefined;
}
