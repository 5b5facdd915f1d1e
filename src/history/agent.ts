// An agent as a scan finds it: its history, and how its file differs from that.

import type { Stats } from 'node:fs';
import { statOf } from '../fs/read.js';
import { signatureOf } from '../fs/signature.js';
import { badInput, type HermesError, type Problem } from '../model/errors.js';
import { some } from '../model/text.js';
import type { Fields, Path, Value } from '../model/value.js';
import type { Candidate } from '../union/ranking.js';
import type { Rules } from '../union/rules.js';
import { View } from '../union/view.js';
import type { WeekFingerprints } from './fingerprints.js';
import type { History } from './history.js';
import { candidateOf, type Snapshot } from './snapshot.js';

export interface SourceFile {
  agent: string;
  path: string;
  /** Relative to the root, where it is inside. */
  file: string;
  /** A second file with the same agent's name. */
  twin?: string;
}

export interface StateFile {
  /** Undefined for a blank file. */
  fields: Fields | undefined;
  /** The version of the merged state that it says it was edited from. */
  base: string | undefined;
  /** What it has in other agents' entries under `per_agent`, by the path of each entry. They are not among its `fields`. */
  entries?: [Path, Value][];
}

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

/** A version of a file that history does not have. */
export interface Unrecorded extends StateFile {
  /** Undefined if the file is gone, or was not read. */
  text: string | undefined;
  hash: string | null;
}

export interface Agent {
  readonly name: string;
  readonly source: SourceFile | undefined;
  readonly cached: CachedAgent | undefined;
  readonly history: History;
  /** Whether `cached` still says all that there is to say. */
  readonly unchanged: boolean;
  /** The ends of its history, newest first. */
  readonly heads: readonly Snapshot[];
  readonly stats?: Stats;
  /** The read bits that a copy of its values may have. */
  readonly mode?: number;
  readonly folder?: Stats;
  /** Signatures to cache. One is left out where it cannot be trusted yet. */
  readonly signature?: string;
  readonly historySignature?: string;
  /** The segments that `historySignature` covers. */
  readonly segments?: string[];
  /** When the file last changed on this machine. */
  readonly ctime: number;
  readonly unrecorded?: Unrecorded;
  /** What its file holds, if that is still the one that its last command was about to replace. */
  readonly behind?: Unrecorded;
  /** The last commit of its file that history lacked. */
  readonly lastCommit?: string;
  readonly parsed?: boolean;
  /** Left for a later scan, so it stands as history has it. */
  readonly deferred?: boolean;
  /** What its file may not say as it was meant. */
  readonly doubts?: Problem[];
  /** Why its file cannot be used. */
  readonly problem?: Problem;
  /** Set if its values must stay out of the outputs, the recorded ones too. */
  readonly withheld?: boolean;
  /** Why its history cannot be read at all. */
  readonly failure?: HermesError;
  /** Its newest version came with no evidence of when, between these two times. */
  readonly undated?: { after: number; at: number };
}

export function hasChanged({ unrecorded, problem }: Agent): boolean {
  return unrecorded !== undefined || problem !== undefined;
}

/** Whether the agent has a file, or had one a moment ago. */
export function isActive(agent: Agent): boolean {
  return agent.problem !== undefined || hasLastGood(agent);
}

export function hasLastGood({ heads }: Agent): boolean {
  return typeof heads[0]?.hash === 'string';
}

/** Changes with the folder's list of files, and with the content of the named segments. */
export function historySignatureOf(path: string, segments: readonly string[], folder = statOf(path)): string {
  return segments.reduce(
    (all, name) => `${all} ${signatureOf(statOf(`${path}/${name}`))}`,
    signatureOf(folder),
  );
}

/** Broken files, and the damaged history that has been read so far. */
export function problemsOf(agents: readonly Agent[]): Problem[] {
  return agents
    .filter(({ problem, history }) => problem || history.damage.length)
    .flatMap(({ problem, history }) => (problem ? [problem, ...history.damage] : history.damage));
}

export function knownAgent(agents: Agent[], name: string): Agent {
  const agent = agents.find((one) => one.name === name);
  if (agent) return agent;
  throw badInput(
    `there is no agent ${name}`,
    `the agents are ${
      some(
        agents.map((one) => one.name),
        20,
      ) || 'none yet'
    }`,
  );
}

/** An agent, as far as its past goes. */
export type AgentHistory = Pick<Agent, 'name' | 'history' | 'heads'>;

/** An agent's state as it stood at a time. Undefined before its first entry. */
export function stateAt({ history, heads: [head] }: AgentHistory, time: number): Snapshot | undefined {
  return head && head.at > time ? history.snapshotBefore(time + 1) : head;
}

/** The merged state as it stood at a time, by default now. */
export function viewAt(agents: readonly AgentHistory[], rules: Rules, time = Number.POSITIVE_INFINITY): View {
  const states: Candidate[] = [];
  for (const agent of agents) {
    const state = stateAt(agent, time);
    if (state) states.push(candidateOf(agent.name, state));
  }
  return new View(states, rules);
}

/** All of an agent's segments, if it has so few that the cache names each. */
export function allSegments({ segments, fingerprints }: CachedAgent): string[] | undefined {
  const count = [...fingerprints.weeks.values()].reduce((sum, week) => sum + week.segments, 0);
  return count === segments.length ? segments : undefined;
}

export function blankAgent(name: string, history: History): Agent {
  return { name, source: undefined, cached: undefined, history, unchanged: false, heads: [], ctime: 0 };
}
