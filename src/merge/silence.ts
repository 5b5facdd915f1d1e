// Agents that have been silent for longer than the config expects.

import { now } from '../fs/read.js';
import { isReturn } from '../history/snapshot.js';
import { highestStamp } from '../model/stamp.js';
import { aliasedAgent } from '../project/agents.js';
import { formatDuration } from '../project/duration.js';
import type { Project } from '../project/project.js';
import type { Agent } from '../record/scan-agent.js';

export interface Overdue {
  agent: string;
  /** In milliseconds. */
  every: number;
  /** Undefined if it has never written. */
  since: number | undefined;
}

/** When an agent last wrote. What git puts back is no sign of life. */
export function lastActive({ heads: [head] }: Agent): number | undefined {
  return head && (isReturn(head) ? highestStamp(head.stamps) : head.observedAt);
}

/** With no `time`, it is that of the newest recorded change, so that the clock has no say. */
export function overdueAgents({ config }: Project, agents: Agent[], time?: number): Overdue[] {
  if (config.expectEvery.length === 0) return [];
  const times = new Map(agents.map((agent) => [agent.name, lastActive(agent)]));
  const at = time ?? [...times.values()].reduce((latest: number, one) => Math.max(latest, one ?? 0), 0);
  return config.expectEvery.flatMap(([name, every]) => {
    const agent = aliasedAgent(config, name);
    const since = times.get(agent);
    return since === undefined || at - since > every * 1000 ? { agent, every, since } : [];
  });
}

export function ageOf(at: number): string {
  const millis = (now() - at) / 1000;
  return millis < 1000 ? 'just now' : `${formatDuration(millis)} ago`;
}
