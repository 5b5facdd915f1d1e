// Everything that a merge would do, as plain data. `merge`, `--check`, `--dry-run` and `watch` share it.
import type { Problem } from '../model/errors.js';
import type { Project } from '../project/project.js';
import { templatesOf } from '../project/sources.js';
import type { Cache, CachedAgent } from '../record/cache.js';
import { checkoutId } from '../record/high-water.js';
import { isActive, type ScanOptions } from '../record/scan.js';
import type { FieldEvent } from '../report/timeline.js';
import type { Conflict, Union } from '../union/merged.js';
import { mergedState, noStateFile } from './merged-state.js';
import { examine, type Output, planOutput } from './outputs.js';
import { type HistoryPlan, leastReadable, planHistory } from './plan-history.js';
import { planWeekly } from './plan-reports.js';
import { type AgentSummary, renderShare, renderState } from './state-md.js';

export interface Plan {
  agents: AgentSummary[];
  conflicts: Conflict[];
  problems: Problem[];
  events: FieldEvent[];
  history: HistoryPlan;
  outputs: Output[];
  cache: Cache;
  cacheMode: number;
  clock: { maxStamp: number; checkout: string };
  /** How many files were parsed. */
  parsed: number;
}

export function whereToWrite(project: Project): string {
  return templatesOf(project)[0]?.replace('*', '<agent>') ?? 'state file';
}

/** An agent's own fields read as they did, unless it changed or agents now meet at other keys. */
function renderShares({ shares, contested }: Union, cache: Cache, next: Map<string, CachedAgent>): string[] {
  const sameKeys =
    contested.length === cache.contested?.length && contested.every((key, i) => key === cache.contested?.[i]);
  return shares.map((share) => {
    const known = next.get(share.agent) as CachedAgent;
    const text = (share.alone && sameKeys ? known.share : undefined) ?? renderShare(share);
    const kept = share.alone ? text : undefined;
    if (kept !== known.share) next.set(share.agent, { ...known, share: kept });
    return text;
  });
}

export async function planMerge(project: Project, cache: Cache, options: ScanOptions = {}): Promise<Plan> {
  const checkout = checkoutId(project);
  const merged = await mergedState(project, options, cache);
  const active = merged.agents.filter(isActive);
  if (active.length === 0) throw noStateFile(project, merged.agents);
  const { weekly, history, files, problems } = await planHistory(project, cache, merged, options.newSince);
  const { outputs: reports, events, reportCheckpoint } = planWeekly(weekly);
  const known = active.map(({ name }) => weekly.next.get(name) as CachedAgent);
  const agents = active.map(({ name, problem }, i): AgentSummary => {
    const { file = '', fields } = known[i] as CachedAgent;
    return { agent: name, file, fields, problem };
  });
  const existing = examine(project, project.mergedFile, cache.files.get(project.mergedFile));
  const mode = leastReadable(known.map((agent) => agent.mode));
  const shares = renderShares(merged, cache, weekly.next);
  const outputs = [
    planOutput(project, existing, mode, renderState(shares, merged.conflicts, agents, whereToWrite(project))),
    ...reports,
  ];
  for (const { path, next } of outputs) if (next) files.set(path, next);
  return {
    agents,
    conflicts: merged.conflicts,
    problems: [...merged.problems, ...problems],
    events,
    history,
    outputs,
    cache: {
      ...cache,
      agents: weekly.next,
      files,
      reportCheckpoint,
      commit: merged.recorder.head,
      contested: merged.contested,
    },
    cacheMode: weekly.mode | 0o200,
    clock: {
      maxStamp: known.reduce((maxStamp, { head }) => Math.max(maxStamp, head?.maxStamp ?? 0), 0),
      checkout,
    },
    parsed: merged.agents.filter(({ parsed, problem }) => parsed || problem).length,
  };
}
