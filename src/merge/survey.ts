import { setTimeout as sleep } from 'node:timers/promises';
import type { Candidate } from '../core/sides.js';
import type { Snapshot } from '../core/snapshot.js';
import { byCodePoint, type Fields } from '../core/value.js';
import { namesIn, now, realPath } from '../fs/read.js';
import { isLocked } from '../project/locks.js';
import type { Project } from '../project/project.js';
import { discoverStates, readerFor, type SourceFile, type StateReader } from '../project/sources.js';
import type { Cache } from './cache.js';
import { type Agent, historyMoved, inspect } from './inspect.js';
import { Observer, type Observing } from './observe.js';

export interface SurveyOptions extends Omit<Observing, 'read' | 'mergedAt' | 'hurried'> {
  /** A text that the caller has parsed already. */
  parsed?: { text: string; fields?: Fields };
  /** Look at this agent alone. */
  only?: SourceFile;
  /** Fields to try as agents' next versions. */
  trials?: Map<string, Fields>;
  /** Lets `watch` leave a file that may be half written for a later look. */
  defer?(agent: Agent): boolean;
  /** Whether to give a field write in flight a moment to finish. It takes no lock. */
  patient?: boolean;
  /** Entries from this time on are news, even with no cache to say what the last merge saw. */
  newSince?: number;
}

/** Every agent as it stands now, with whatever is new stamped but not yet written. */
export interface Survey {
  /** By name. Agents whose files are gone are here too, for their history. */
  agents: Agent[];
  observer: Observer;
}

const MAX_LOOKS = 8;

export async function survey(
  project: Project,
  cache: Cache | undefined,
  options: SurveyOptions = {},
): Promise<Survey> {
  const { only, writer, parsed, trials, defer, patient, progress } = options;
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
    const look = (): Agent => inspect(project, name, source, known, read);
    const racing = (agent: Agent): boolean =>
      historyMoved(agent) ||
      (patient === true &&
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
  const observer = new Observer(project, agents, {
    ...options,
    read,
    mergedAt: cache?.commit,
    hurried: only !== undefined,
  });
  observer.observe();
  for (const agent of agents) {
    const value = trials?.get(agent.name);
    if (!value) continue;
    observer.stampNow(agent, {
      value,
      hash: 'trial',
      time: now(),
      source: 'mtime',
      declared: { zone: project.config.timezone },
    });
    agent.problem = undefined;
  }
  return { agents, observer };
}

/** Whether the agent has a file, or had one a moment ago. */
export function isActive({ tips, problem }: Agent): boolean {
  return problem !== undefined || (tips[0] !== undefined && tips[0].hash !== null);
}

export function hasLastGood({ tips }: Agent): boolean {
  return tips[0] !== undefined && tips[0].hash !== null;
}

export function candidatesOf(agents: Agent[]): Candidate[] {
  return agents
    .filter(({ tips }) => tips[0]?.value.size)
    .map(({ name, tips }) => {
      const { value, stamps } = tips[0] as Snapshot;
      return { agent: name, value, stamps };
    });
}
