import { micros } from '../fs/read.js';
import type { Snapshot } from '../history/snapshot.js';
import { secondOf } from '../model/time.js';
import type { Project } from '../project/project.js';
import type { SourceFile } from '../project/sources.js';
import type { CommittedVersion } from './commits.js';
import { type Checkout, newCommits } from './news.js';
import { putBack } from './put-back.js';
import { checkedOut } from './returns.js';
import { type Agent, hasChanged } from './scan-agent.js';

/** One version to stamp. Without `commit` or `back`, it is the file on disk. */
export interface Step {
  agent: Agent;
  time: number;
  commit?: CommittedVersion;
  /** The recorded state that git has put back. */
  back?: Snapshot;
}

interface Moment extends Checkout {
  now: number;
  writer?: SourceFile;
}

/** No edit is later than its file's arrival here, whatever its mtime says. */
export function editTime({ stats, ctime }: Agent): number {
  return stats ? Math.min(micros(stats.mtimeMs), ctime) : ctime;
}

/** A pull of a change and its revert never touches the file, whose times then say nothing of either. */
function passedBy({ unrecorded, ctime }: Agent, commits: CommittedVersion[]): boolean {
  const first = commits.find(({ anchor }) => !anchor);
  return (
    unrecorded?.returned === true && commits.at(-1)?.hash === unrecorded.hash && ctime < (first?.time ?? 0)
  );
}

/** `perSecond` counts the new commits of all agents. */
function stepsOf(
  agent: Agent,
  commits: CommittedVersion[],
  start: Snapshot | undefined,
  perSecond: Map<number, number>,
): Step[] {
  const untouched = passedBy(agent, commits);
  const edited = untouched ? (commits.at(-1) as CommittedVersion).time : editTime(agent);
  const back = checkedOut(agent, commits);
  if (back) return [{ agent, time: edited, back }];
  const steps: Step[] = commits
    .filter(({ stale }) => !(stale && start))
    .map((commit) => ({
      agent,
      commit,
      time: untouched ? commit.time : Math.min(commit.time, agent.ctime),
    }));
  const last = steps.at(-1);
  if (last?.commit && last.commit.hash === agent.unrecorded?.hash) {
    // A commit time has no fraction. The mtime supplies it, unless commit order must decide.
    const refines = secondOf(edited) === secondOf(last.time) && perSecond.get(secondOf(last.time)) === 1;
    if (edited < last.time || refines) last.time = edited;
  }
  if (agent.unrecorded) steps.push({ agent, time: edited });
  // Git put it there after the commits that history has, and before any other version.
  const next = steps.findIndex(({ commit }) => !commit?.anchor);
  return start
    ? steps.toSpliced(next, 0, { agent, time: (steps[next] as Step).time - 1, back: start })
    : steps;
}

/** Every version that history lacks, oldest first, so that an original precedes its copies. */
export function newVersions(project: Project, agents: Agent[], moment: Moment): Step[] {
  const commitsOf = newCommits(project, agents, moment);
  const startOf = project.repository && putBack(project.repository, agents, commitsOf);
  const perSecond = new Map<number, number>();
  for (const { time } of [...commitsOf.values()].flat()) {
    perSecond.set(secondOf(time), (perSecond.get(secondOf(time)) ?? 0) + 1);
  }
  const steps = agents.filter(hasChanged).flatMap((agent) => {
    // An agent's versions stay in their order, whatever their times.
    let order = 0;
    return stepsOf(agent, commitsOf.get(agent) ?? [], startOf?.get(agent), perSecond).map((step) => {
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
