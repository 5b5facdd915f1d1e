// Everything that a merge would do, as plain data. `merge`, `--check`, `--dry-run` and `watch` share it.
import type { Problem } from '../core/errors.js';
import type { Conflict, Union } from '../core/merged.js';
import { type AgentSummary, renderShare, renderState } from '../core/render/state.js';
import type { FieldEvent } from '../core/timeline.js';
import { checkoutId } from '../project/clock.js';
import type { Project } from '../project/project.js';
import { templatesOf } from '../project/sources.js';
import type { Cache, KnownAgent } from './cache.js';
import { examine, type Output, planOutput } from './outputs.js';
import { type HistoryPlan, leastReadable, planHistory } from './plan-history.js';
import { isActive, type SurveyOptions } from './survey.js';
import { noStateFile, view } from './view.js';
import { planWeekly } from './weekly.js';

export interface Plan {
  agents: AgentSummary[];
  conflicts: Conflict[];
  problems: Problem[];
  events: FieldEvent[];
  history: HistoryPlan;
  outputs: Output[];
  cache: Cache;
  cacheMode: number;
  clock: { high: number; checkout: string };
  /** How many files were parsed. */
  parsed: number;
}

export function whereToWrite(project: Project): string {
  return templatesOf(project)[0]?.replace('*', '<agent>') ?? 'state file';
}

/** An agent's own fields read as they did, unless it changed or agents now meet at other keys. */
function renderShares({ shares, contested }: Union, cache: Cache, next: Map<string, KnownAgent>): string[] {
  const sameKeys =
    contested.length === cache.contested?.length && contested.every((key, i) => key === cache.contested?.[i]);
  return shares.map((share) => {
    const known = next.get(share.agent) as KnownAgent;
    const text = (share.alone && sameKeys ? known.share : undefined) ?? renderShare(share);
    const kept = share.alone ? text : undefined;
    if (kept !== known.share) next.set(share.agent, { ...known, share: kept });
    return text;
  });
}

export async function planMerge(project: Project, cache: Cache, options: SurveyOptions = {}): Promise<Plan> {
  const checkout = checkoutId(project);
  const merged = await view(project, options, cache);
  const active = merged.agents.filter(isActive);
  if (active.length === 0) throw noStateFile(project, merged.agents);
  const { weekly, history, files, problems } = await planHistory(project, cache, merged, options.newSince);
  const { outputs: reports, events, fold } = planWeekly(weekly);
  const known = active.map(({ name }) => weekly.next.get(name) as KnownAgent);
  const agents = active.map(({ name, problem }, i): AgentSummary => {
    const { file = '', fields } = known[i] as KnownAgent;
    return { agent: name, file, fields, problem };
  });
  const existing = examine(project, project.stateFile, cache.files.get(project.stateFile));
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
      fold,
      commit: merged.observer.head,
      contested: merged.contested,
    },
    cacheMode: weekly.mode | 0o200,
    clock: { high: known.reduce((high, { head }) => Math.max(high, head?.high ?? 0), 0), checkout },
    parsed: merged.agents.filter(({ parsed, problem }) => parsed || problem).length,
  };
}
