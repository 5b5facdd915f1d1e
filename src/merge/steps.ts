import { SECOND, type Snapshot } from '../core/snapshot.js';
import { micros } from '../fs/read.js';
import type { Project } from '../project/project.js';
import type { SourceFile } from '../project/sources.js';
import { type CommittedVersion, commitsAfter } from './commits.js';
import type { Agent } from './inspect.js';
import { checkedOut, unstashed } from './returns.js';

/** One version to stamp. Without `commit`, it is the file on disk. */
export interface Step {
  agent: Agent;
  time: number;
  commit?: CommittedVersion;
  /** The recorded state that git has put back. */
  back?: Snapshot;
}

interface Moment {
  now: number;
  /** The commit that is checked out, and the one that was at the last merge. */
  head: string | undefined;
  mergedAt?: string;
  writer?: SourceFile;
}

export function secondOf(time: number): number {
  return time - (time % SECOND);
}

/** No edit is later than its file's arrival here, whatever its mtime says. */
export function editTime({ stats, arrived }: Agent): number {
  return stats ? Math.min(micros(stats.mtimeMs), arrived) : arrived;
}

/** Every version that history lacks, oldest first, so that an original precedes its copies. */
export function newVersions(project: Project, agents: Agent[], moment: Moment): Step[] {
  const { repository } = project;
  const changed = agents.filter(({ unrecorded, problem }) => unrecorded || problem);
  const tracked = changed.flatMap((agent) => {
    const path = agent.source?.path ?? (agent.known?.file && `${project.root}/${agent.known.file}`);
    // If nothing was committed since a merge found this agent in order, git has no news of it.
    const { known, tips } = agent;
    const current = moment.mergedAt === moment.head && known?.signature && known.head?.id === tips[0]?.id;
    return path && !current ? { path, text: agent.unrecorded?.text, recorded: agent.tips, agent } : [];
  });
  const commits =
    repository && tracked.length ? commitsAfter(repository, moment.head ?? '', tracked) : undefined;
  const commitsOf = new Map(tracked.map((file) => [file.agent, commits?.get(file) ?? []]));
  const perSecond = new Map<number, number>();
  for (const { time } of [...commitsOf.values()].flat()) {
    perSecond.set(secondOf(time), (perSecond.get(secondOf(time)) ?? 0) + 1);
  }
  const steps = changed.flatMap((agent) => {
    const edited = editTime(agent);
    const found = commitsOf.get(agent) ?? [];
    const back = checkedOut(agent, found) ?? unstashed(project, agent);
    const own: Step[] = (back ? [] : found).map((commit) => ({
      agent,
      commit,
      time: Math.min(commit.time, agent.arrived),
    }));
    const last = own.at(-1);
    if (last?.commit && last.commit.hash === agent.unrecorded?.hash) {
      // A commit time has no fraction. The mtime supplies it, unless commit order must decide.
      const refines = secondOf(edited) === secondOf(last.time) && perSecond.get(secondOf(last.time)) === 1;
      if (edited < last.time || refines) last.time = edited;
    }
    if (agent.unrecorded) own.push({ agent, time: edited, back });
    // An agent's versions stay in their order, whatever their times.
    let order = 0;
    return own.map((step) => {
      order = Math.max(order, step.time);
      return { step, order };
    });
  });
  steps.sort((a, b) => a.order - b.order);
  // After the clock stepped back, edits lie in the future. They are brought to now, in their order.
  const future = [...new Set(steps.map(({ step }) => step.time).filter((time) => time > moment.now))].sort(
    (a, b) => b - a,
  );
  const rank = new Map(future.map((time, i) => [time, i]));
  for (const { step } of steps) {
    const kept = moment.writer === undefined || moment.writer.agent === step.agent.name;
    if (kept && step.time > moment.now) step.time = moment.now - (rank.get(step.time) ?? 0);
  }
  return steps.map(({ step }) => step);
}
