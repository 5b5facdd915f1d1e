import { setTimeout as sleep } from 'node:timers/promises';
import { namesIn, now, realPath } from '../fs/read.js';
import type { Snapshot } from '../history/snapshot.js';
import { byCodePoint, type Fields } from '../model/value.js';
import { isLocked } from '../project/locks.js';
import type { Project } from '../project/project.js';
import { discoverStates, readerFor, type SourceFile, type StateReader } from '../project/sources.js';
import type { Candidate } from '../union/ranking.js';
import type { Cache } from './cache.js';
import { Recorder, type Recording } from './recorder.js';
import { type Agent, historyMoved, scanAgent } from './scan-agent.js';

export interface ScanOptions extends Omit<Recording, 'read' | 'mergedAt' | 'skipGit'> {
  /** A text that the caller has parsed already. */
  parsed?: { text: string; fields?: Fields };
  /** Look at this agent alone. */
  only?: SourceFile;
  /** Fields to try as agents' next versions. */
  trials?: Map<string, Fields>;
  /** Lets `watch` leave a file that may be half written for a later look. */
  defer?(agent: Agent): boolean;
  /** Whether to give a field write in flight a moment to finish. It takes no lock. */
  waitForWriter?: boolean;
  /** Entries from this time on are news, even with no cache to say what the last merge saw. */
  newSince?: number;
}

/** Every agent as it stands now, with whatever is new stamped but not yet written. */
export interface Scan {
  /** By name. Agents whose files are gone are here too, for their history. */
  agents: Agent[];
  recorder: Recorder;
}

const MAX_LOOKS = 8;

export async function scan(
  project: Project,
  cache: Cache | undefined,
  options: ScanOptions = {},
): Promise<Scan> {
  const { only, writer, parsed, trials, defer, waitForWriter, progress } = options;
  const sources = only ? new Map([[only.agent, only]]) : await discoverStates(project);
  if (writer && !sources.has(writer.agent)) sources.set(writer.agent, writer);
  const recorded = only ? [] : namesIn(project.historyFolder).filter((name) => !name.startsWith('.'));
  const names = [...new Set([...sources.keys(), ...recorded, ...(trials?.keys() ?? [])])].sort(byCodePoint);
  const reader = await readerFor([
    ...project.config.sources,
    ...[...sources.values()].map(({ file }) => file),
  ]);
  const read: StateReader = (file, text) =>
    text === parsed?.text && file === (only ?? writer)?.file ? parsed.fields : reader(file, text);
  const agents: Agent[] = [];
  for (const name of names) {
    const source = sources.get(name);
    // A writer adds to its history, so it needs the ends of all forks, which the cache leaves out.
    const known = name === writer?.agent ? undefined : cache?.agents.get(name);
    const look = (): Agent => scanAgent(project, name, source, known, read);
    const racing = (agent: Agent): boolean =>
      historyMoved(agent) ||
      (waitForWriter === true &&
        agent.folder !== undefined &&
        source !== undefined &&
        isLocked(project, realPath(source.path)));
    let agent = look();
    for (let looks = 1; agent.unrecorded && looks < MAX_LOOKS && racing(agent); looks++) {
      await sleep(2);
      agent = look();
    }
    if (defer?.(agent))
      Object.assign(agent, {
        unrecorded: undefined,
        problem: undefined,
        signature: undefined,
        deferred: true,
      });
    agents.push(agent);
    progress?.(agents.length, names.length);
  }
  const recorder = new Recorder(project, agents, {
    ...options,
    read,
    mergedAt: cache?.commit,
    skipGit: only !== undefined,
  });
  recorder.record();
  for (const agent of agents) {
    const value = trials?.get(agent.name);
    if (!value) continue;
    recorder.stampNow(agent, {
      value,
      hash: 'trial',
      time: now(),
      source: 'mtime',
      declared: { zone: project.config.timezone },
    });
    agent.problem = undefined;
  }
  return { agents, recorder };
}

/** Whether the agent has a file, or had one a moment ago. */
export function isActive({ heads, problem }: Agent): boolean {
  return problem !== undefined || (heads[0] !== undefined && heads[0].hash !== null);
}

export function hasLastGood({ heads }: Agent): boolean {
  return heads[0] !== undefined && heads[0].hash !== null;
}

export function candidatesOf(agents: Agent[]): Candidate[] {
  return agents
    .filter(({ heads }) => heads[0]?.value.size)
    .map(({ name, heads }) => {
      const { value, stamps } = heads[0] as Snapshot;
      return { agent: name, value, stamps };
    });
}
