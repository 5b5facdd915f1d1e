import { type Agent, stateAt } from '../history/agent.js';
import type { Snapshot } from '../history/snapshot.js';
import type { Rules } from '../union/rules.js';
import { type AgentEntry, inOrder, Timeline } from './timeline.js';

export interface Span {
  timeline: Timeline;
  entries: AgentEntry[];
}

/** All agents' entries of a span of time, and a timeline that stands at its start. */
export function spanOf(rules: Rules, agents: Agent[], from: number, to: number): Span {
  const start = new Map<string, Snapshot>();
  const entries: AgentEntry[] = [];
  for (const agent of agents) {
    const {
      name,
      history,
      heads: [head],
    } = agent;
    const state = from > 0 ? stateAt(agent, from - 1) : undefined;
    if (state) start.set(name, state);
    if (head && head.at >= from)
      for (const entry of history.between(from, to)) entries.push({ agent: name, history, entry });
  }
  return { timeline: new Timeline(start, rules), entries: entries.sort(inOrder) };
}
