// Where the replay of the latest week can take up again, so that a merge does not cost by the week's length.

import { now } from '../fs/clock.js';
import type { Agent, CachedAgent } from '../history/agent.js';
import { COUNT_BYTES } from '../history/segment-text.js';
import { timeOfId } from '../history/snapshot.js';
import { digest } from '../model/fingerprint.js';
import { SECOND } from '../model/time.js';
import type { Week } from '../model/weeks.js';
import { type Activity, addEvent, copyOfActivity, noActivity } from '../report/activity.js';
import type { FieldEvent } from '../report/events.js';
import { spanOf } from '../report/span.js';
import type { AgentEntry } from '../report/timeline.js';
import type { Rules } from '../union/rules.js';

/** The agents of a merge, and what the cache will hold of each after it. */
export interface Merging {
  agents: Agent[];
  next: Map<string, CachedAgent>;
}

/** A week's activity before some time. It stands while `digestBefore` gives the same for that time. */
export interface Progress {
  until: number;
  digest: string | undefined;
  activity: Activity;
}

export interface ReportCheckpoint {
  week: string;
  /** A digest of all history before the week. */
  before: string;
  /** After the last entry; and some seconds earlier, for when writers overlap and entries come in out of order. */
  latest: Progress;
  settled?: Progress;
}

/** A write takes far less than this to get from its stamp to the disk. */
const IN_FLIGHT = 15 * SECOND;
/** Fewer entries than this are quickly played again. */
const MIN_SETTLED = 500;

/** A digest of the week's history before a time. Undefined if a later entry branches off before then, and so may have a twin there. */
function digestBefore({ agents, next }: Merging, week: Week, until: number): string | undefined {
  let text = '';
  for (const { name, history, heads, withheld } of agents) {
    const later = (heads[0]?.at ?? 0) < until ? [] : history.allBetween(until, week.end);
    const last = later.length ? history.entryBefore(until) : heads[0];
    if (withheld || later.some(({ parent = '0' }) => timeOfId(parent) < (last?.at ?? 0))) return undefined;
    const { bytes = 0, segments = 0 } = next.get(name)?.fingerprints.weeks.get(week.name) ?? {};
    const earlier = later.reduce(
      (left, entry) => left - history.bytesOf(entry),
      bytes - segments * COUNT_BYTES,
    );
    if (earlier) text += `${name}/${earlier}/${last?.id}/`;
  }
  return digest(text);
}

/** Plays a week from the latest point that stands, or else from its start. `agents` have a state file at its end. */
export function playWeek(
  merging: Merging,
  rules: Rules,
  week: Week,
  checkpoint?: ReportCheckpoint,
  onEvent?: (event: FieldEvent) => void,
): Pick<ReportCheckpoint, 'latest' | 'settled'> & { agents: string[] } {
  const start = [checkpoint?.latest, checkpoint?.settled].find(
    (point) => point?.digest !== undefined && point.digest === digestBefore(merging, week, point.until),
  ) ?? { until: Math.max(0, week.start), digest: undefined, activity: noActivity() };
  const { timeline, entries } = spanOf(rules, merging.agents, start.until, week.end);
  const playOn = (point: Progress, part: AgentEntry[], until: number): Progress => {
    const activity = copyOfActivity(
      point.activity,
      part.map(({ agent }) => agent),
    );
    for (const entry of part) {
      for (const event of timeline.play(entry)) {
        addEvent(activity, week, event);
        onEvent?.(event);
      }
    }
    return { until, digest: digestBefore(merging, week, until), activity };
  };
  const end = (entries.at(-1)?.entry.at ?? start.until - 1) + 1;
  const until = Math.min(now(), end - 1) - IN_FLIGHT;
  const count = entries.findIndex(({ entry }) => entry.at >= until);
  const settled = count < MIN_SETTLED ? undefined : playOn(start, entries.slice(0, count), until);
  const latest = playOn(settled ?? start, entries.slice(settled && count), end);
  return { latest, settled: settled ?? checkpoint?.settled, agents: timeline.agents };
}
