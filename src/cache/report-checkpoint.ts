// Where the replay of the latest week can take up again, so that a merge does not cost by the week's length.

import { now } from '../fs/clock.js';
import type { Agent, CachedAgent } from '../history/agent.js';
import { COUNT_BYTES } from '../history/segment-text.js';
import { type Snapshot, timeOfId } from '../history/snapshot.js';
import { digest } from '../model/fingerprint.js';
import { SECOND } from '../model/time.js';
import type { Week } from '../model/weeks.js';
import type { Activity } from '../report/activity.js';
import type { Span } from '../report/span.js';
import { type AgentEntry, inOrder, Timeline } from '../report/timeline.js';
import type { Rules } from '../union/rules.js';

/** The agents of a merge, and what the cache holds of each before it and after it. */
export interface Merging {
  agents: Agent[];
  last: { agents: Map<string, CachedAgent> };
  next: Map<string, CachedAgent>;
}

/** The week's activity before some time. */
export interface Settled {
  until: number;
  /** What `digestBefore` gave for that time. */
  digest: string;
  activity: Activity;
}

/** The latest week's activity, to which later entries can be added. */
export interface ReportCheckpoint {
  week: string;
  /** Digests of all history before the week, and through it. */
  before: string;
  through: string;
  lastAt: number;
  activity: Activity;
  /** For when writers overlap, so that entries come in out of order. */
  settled?: Settled;
}

/** A write takes far less than this to get from its stamp to the disk. */
const IN_FLIGHT = 15 * SECOND;
/** Fewer entries than this are quickly played again. */
const MIN_SETTLED = 500;

/** What an agent's entries of a week weigh, less the count at the end of each segment. */
function entryBytes(agent: CachedAgent | undefined, week: Week): number {
  const { bytes = 0, segments = 0 } = agent?.fingerprints.weeks.get(week.name) ?? {};
  return bytes - segments * COUNT_BYTES;
}

/** The entries that continue the checkpoint, unless anything else about the week has changed. */
export function continuation(
  { last: merged, agents, next }: Merging,
  rules: Rules,
  week: Week,
  reportCheckpoint: ReportCheckpoint,
): Span | undefined {
  const start = new Map<string, Snapshot>();
  const entries: AgentEntry[] = [];
  for (const { name, cached, history, heads, unchanged } of agents) {
    if (cached?.head) start.set(name, cached.head);
    if (unchanged && next.get(name) === cached) continue;
    let last = cached?.head?.id;
    let bytes = entryBytes(cached, week);
    for (const entry of history.between((cached?.head?.at ?? -1) + 1)) {
      if (entry.parent !== last || entry.joins || entry.at <= reportCheckpoint.lastAt || entry.at >= week.end)
        return undefined;
      last = entry.id;
      bytes += history.bytesOf(entry);
      entries.push({ agent: name, history, entry });
    }
    if (last !== heads[0]?.id || bytes !== entryBytes(next.get(name), week)) return undefined;
  }
  if (agents.some(({ withheld }) => withheld)) return undefined;
  for (const name of merged.agents.keys()) if (!next.has(name)) return undefined;
  return { timeline: new Timeline(start, rules), entries: entries.sort(inOrder) };
}

/** A digest of the week's history before a time. Undefined if a later entry branches off before then, and so may have a twin there. */
export function digestBefore({ agents, next }: Merging, week: Week, until: number): string | undefined {
  let text = '';
  for (const { name, history, heads, withheld } of agents) {
    const later = (heads[0]?.at ?? 0) < until ? [] : history.allBetween(until, week.end);
    const last = later.length ? history.snapshotBefore(until) : heads[0];
    if (withheld || later.some(({ parent = '0' }) => timeOfId(parent) < (last?.at ?? 0))) return undefined;
    const bytes = later.reduce(
      (left, entry) => left - history.bytesOf(entry),
      entryBytes(next.get(name), week),
    );
    if (bytes) text += `${name}/${bytes}/${last?.id}/`;
  }
  return digest(text);
}

/** The time before which no more entries are expected, and how many of a span's precede it. Zero if they are few. */
export function settledPart({ entries }: Span): { until: number; count: number } {
  const until = Math.min(now(), entries.at(-1)?.entry.at ?? 0) - IN_FLIGHT;
  const count = entries.findIndex(({ entry }) => entry.at >= until);
  return { until, count: count < MIN_SETTLED ? 0 : count };
}
