// Agents that have been silent for longer than the config expects.

import type { Agent } from '../history/agent.js';
import { isReturn } from '../history/snapshot.js';
import { highestStamp } from '../model/stamp.js';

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
export function overdueAgents(
  expected: ReadonlyMap<string, number>,
  agents: Agent[],
  time?: number,
): Overdue[] {
  if (expected.size === 0) return [];
  const times = new Map(agents.map((agent) => [agent.name, lastActive(agent)]));
  const at = time ?? [...times.values()].reduce((latest: number, one) => Math.max(latest, one ?? 0), 0);
  return [...expected].flatMap(([agent, every]) => {
    const since = times.get(agent);
    return since === undefined || at - since > every * 1000 ? { agent, every, since } : [];
  });
}
