// Who holds what at one place, and in which order they rank.
import { newest, type Stamp, type Stamped } from '../model/stamp.js';
import { byCodePoint, type Value } from '../model/value.js';

/** What one agent holds at one place. */
export interface Candidate extends Stamped {
  agent: string;
}

export interface AgentValue {
  agent: string;
  value: Value;
  stamp: Stamp;
}

export function agentValueOf({ agent, value, stamps }: Candidate): AgentValue {
  return { agent, value, stamp: newest(value, stamps) };
}

function isCopy({ stamp }: AgentValue): boolean {
  return stamp.source === 'copied';
}

export function byStamp(a: AgentValue, b: AgentValue): number {
  return a.stamp === b.stamp ? 0 : b.stamp.at - a.stamp.at || Number(isCopy(a)) - Number(isCopy(b));
}

/** Newest first. An original precedes its copies; other equal times go to the last name. */
export function byRank(a: AgentValue, b: AgentValue): number {
  return byStamp(a, b) || byCodePoint(b.agent, a.agent);
}

export function authors(sides: AgentValue[]): string[] {
  const originals = sides.filter((side) => !isCopy(side));
  return (originals.length ? originals : sides).map(({ agent }) => agent);
}

/** A copy says nothing of its own while the agent it was taken from still holds the field. */
export function withoutEchoes(sides: AgentValue[], all: { agent: string }[]): AgentValue[] {
  if (!sides.some(isCopy)) return sides;
  const agents = new Set(all.map(({ agent }) => agent));
  return sides.filter(({ stamp }) => stamp.of === undefined || !agents.has(stamp.of));
}
