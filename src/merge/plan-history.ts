// The history files that a merge would write, and what the cache should then hold of each agent.

import type { CachedFile } from '../cache/last-merge.js';
import type { FileWrite } from '../fs/atomic.js';
import { now } from '../fs/clock.js';
import { statOf } from '../fs/read.js';
import { type Agent, blankAgent, type CachedAgent } from '../history/agent.js';
import { audit } from '../history/fingerprints.js';
import type { History } from '../history/history.js';
import type { Problem } from '../model/errors.js';
import { groupBy } from '../model/groups.js';
import { byCodePoint, countFields } from '../model/value.js';
import type { Calendar } from '../model/weeks.js';
import { historyOf, writerId } from '../project/histories.js';
import { historyMode, leastReadable } from '../project/privacy.js';
import { labelOf, type Project } from '../project/project.js';
import { reportFolderOf } from '../project/sources.js';
import type { Scan, ScanOptions } from '../record/scan.js';
import { type ReportSource, scanReports } from './own-reports.js';
import type { WeeklyInput } from './plan-reports.js';
import { recordReport } from './report-versions.js';

export interface HistoryPlan {
  writes: FileWrite[];
  removals: string[];
  modes: [path: string, mode: number][];
}

export function historyWrites({ folder, unwritten }: History, mode: number): FileWrite[] {
  return [...unwritten].map(([name, data]) => ({ path: `${folder}/${name}`, data, mode }));
}

/** Places an agent's new entries, and says what the cache should hold of it. */
function settle(
  agent: Agent,
  calendar: Calendar,
  writer: string,
  reportMode: number | undefined,
  plan: HistoryPlan,
): CachedAgent {
  const { cached, history, source } = agent;
  const head = agent.heads[0];
  if (cached && agent.unchanged && history.unwritten.size === 0 && reportMode === undefined) return cached;
  history.flush(writer, calendar);
  const own = agent.mode ?? cached?.mode;
  const { fingerprints, modes } = audit(
    history,
    calendar,
    own === cached?.mode && reportMode === undefined ? cached?.fingerprints : undefined,
  );
  const mode = own ?? leastReadable(modes.map(([, found]) => found));
  const modeFor = (path: string): number =>
    historyMode(path.endsWith('.jsonl') ? mode : (reportMode ?? 0o444));
  for (const [path, found] of modes)
    if (found & 0o044 & ~modeFor(path)) plan.modes.push([path, found & modeFor(path)]);
  for (const write of historyWrites(history, mode)) plan.writes.push({ ...write, mode: modeFor(write.path) });
  const signatures = agent.unchanged ? cached : agent;
  return {
    file: source?.file ?? (agent.deferred ? cached?.file : undefined),
    signature: agent.problem ? undefined : signatures?.signature,
    historySignature: history.unwritten.size ? undefined : signatures?.historySignature,
    segments: signatures?.segments ?? [],
    ctime: agent.deferred ? (cached?.ctime ?? agent.ctime) : agent.ctime,
    mode,
    head,
    fields: head?.value.size ? countFields(head.value) : 0,
    doubts: agent.doubts?.length ? agent.doubts : undefined,
    fingerprints,
  };
}

/** An agent that writes a report but has no state file still has a history. */
function withReporters(project: Project, agents: Agent[], reports: ReportSource[]): Agent[] {
  const names = new Set(agents.map(({ name }) => name));
  const others = new Set(reports.flatMap(({ agent }) => (names.has(agent) ? [] : agent)));
  if (others.size === 0) return agents;
  const reporters = [...others].map((agent) => blankAgent(agent, historyOf(project, agent)));
  return [...agents, ...reporters].sort((a, b) => byCodePoint(a.name, b.name));
}

/** A `weekly.md` that has gone since the last merge, as a blank one. Commits may have texts of it that history lacks. */
function reportGone(
  project: Project,
  { name: agent, history, unchanged }: Agent,
  own: ReportSource[],
  known: Map<string, CachedFile>,
): Omit<ReportSource, 'hash' | 'mode'>[] {
  if (!project.repository || own.some(({ week }) => !week)) return [];
  const path = `${reportFolderOf(project, agent)}/weekly.md`;
  const wasThere = known.size ? known.has(path) : !unchanged && history.reportVersions.length > 0;
  return wasThere && !statOf(path)
    ? [{ agent, path, file: labelOf(project, path), week: undefined, text: '', changedAt: now() }]
    : [];
}

/** Brings history up to date in memory. The weekly reports are built from the result. */
export async function planHistory(
  project: Project,
  { agents: found, recorder, last }: Scan,
  { newSince = Number.POSITIVE_INFINITY, waitForWriter = false }: PlanOptions = {},
): Promise<{
  weekly: WeeklyInput;
  history: HistoryPlan;
  files: Map<string, CachedFile>;
  problems: Problem[];
  warnings: Problem[];
}> {
  const { calendar } = project.cache.weeks;
  const files = new Map<string, CachedFile>();
  const {
    sources: reports,
    problems,
    warnings,
  } = await scanReports(project, last.files, files, waitForWriter);
  const agents = withReporters(project, found, reports);
  const byAgent = groupBy(reports, ({ agent }) => agent);
  const writer = writerId(project, 'merge');
  const history: HistoryPlan = { writes: [], removals: [], modes: [] };
  const next = new Map<string, CachedAgent>();
  const newAfter = new Map<string, number>();
  for (const agent of agents) {
    const { name, cached, heads, unchanged } = agent;
    const pending = agent.history.pending[0];
    if (last.agents.size && cached?.head?.id !== heads[0]?.id)
      newAfter.set(name, Math.min(cached?.head?.at ?? -1, (heads[0]?.at ?? 0) - 1));
    else if (pending || (!cached && (heads[0]?.at ?? 0) >= newSince))
      newAfter.set(name, Math.min(pending?.at ?? newSince, newSince) - 1);
    const own = byAgent.get(name) ?? [];
    // A checkout may have changed history alone. The weekly report takes a named report from its file.
    const due = own.filter(({ text, week }) => text !== undefined || (!unchanged && !week));
    for (const report of [...due, ...reportGone(project, agent, own, last.files)])
      history.removals.push(
        ...recordReport(project, report, agent.history, { head: recorder.commit, writer, calendar }),
      );
    const reportMode = due.length ? leastReadable(own.map(({ mode }) => mode)) : undefined;
    next.set(name, settle(agent, calendar, writer, reportMode, history));
  }
  const mode = leastReadable([...next.values(), ...reports].map((source) => source.mode));
  return {
    weekly: { project, calendar, last, agents, next, newAfter, reports, mode },
    history,
    files,
    problems,
    warnings,
  };
}

export interface PlanOptions extends ScanOptions {
  /** Entries from this time on are new, even with no cache to say what the last merge saw. */
  newSince?: number;
}
