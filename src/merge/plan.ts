// Everything that a merge would do, as plain data. `merge`, `--check`, `--dry-run` and `watch` share it.

import type { Problem } from '../model/errors.js';
import type { Project } from '../project/project.js';
import type { Cache, CachedAgent } from '../record/cache.js';
import { checkoutId } from '../record/clock.js';
import { problemsOf, type ScanOptions } from '../record/scan.js';
import { isActive } from '../record/scan-agent.js';
import { type KeptText, textToKeep } from '../record/texts.js';
import type { FieldEvent } from '../report/timeline.js';
import type { Conflict } from '../union/merged.js';
import { howToWrite } from './advice.js';
import { current, noStateFile } from './current.js';
import { type Loss, lossOf } from './losses.js';
import { examine, type Output, planOutput } from './outputs.js';
import { type HistoryPlan, leastReadable, planHistory } from './plan-history.js';
import { planWeekly } from './plan-reports.js';
import { overdueAgents } from './silence.js';
import { type AgentSummary, renderState } from './state-md.js';
import { type Suggestion, suggestionsFor } from './suggestions.js';

export interface Plan {
  agents: AgentSummary[];
  conflicts: Conflict[];
  suggestions: Map<Conflict, Suggestion>;
  losses: Loss[];
  /** Texts for `undo` to put back. */
  texts: KeptText[];
  problems: Problem[];
  warnings: Problem[];
  events: FieldEvent[];
  history: HistoryPlan;
  outputs: Output[];
  cache: Cache;
  cacheMode: number;
  clock: { maxStamp: number; checkout: string };
  /** How many files were parsed. */
  parsed: number;
}

export interface PlanOptions extends ScanOptions {
  /** Entries from this time on are new, even with no cache to say what the last merge saw. */
  newSince?: number;
}

export async function planMerge(project: Project, cache: Cache, options: PlanOptions = {}): Promise<Plan> {
  const checkout = checkoutId(project);
  const merged = await current(project, options, cache);
  const active = merged.agents.filter(isActive);
  if (active.length === 0) throw noStateFile(project, merged.agents);
  const { weekly, history, files, problems } = await planHistory(project, cache, merged, options);
  const { outputs: reports, events, reportCheckpoint } = await planWeekly(weekly);
  const cached = active.map(({ name }) => weekly.next.get(name) as CachedAgent);
  const agents = active.map(({ name, problem, doubts }, i): AgentSummary => {
    const { file = '', fields } = cached[i] as CachedAgent;
    return { agent: name, file, fields, problem, doubts };
  });
  const existing = examine(project, project.mergedFile, cache.files.get(project.mergedFile));
  const mode = leastReadable(cached.map((agent) => agent.mode));
  const suggestions = suggestionsFor(merged, project.rules);
  const writeTo = howToWrite(
    project,
    agents.map(({ file }) => file),
  );
  const text = renderState({
    merged,
    suggestions,
    agents,
    overdue: overdueAgents(project, merged.agents),
    writeTo,
  });
  const outputs = [planOutput(project, existing, mode, text), ...reports];
  for (const { path, next } of outputs) if (next) files.set(path, next);
  return {
    agents,
    conflicts: merged.conflicts,
    suggestions,
    losses: active.flatMap(
      (agent) =>
        (weekly.newAfter.has(agent.name) && lossOf(agent, weekly.newAfter.get(agent.name) as number)) || [],
    ),
    texts: active.flatMap(textToKeep),
    problems: [...problemsOf(weekly.agents), ...problems],
    warnings: merged.warnings,
    events,
    history,
    outputs,
    cache: {
      ...cache,
      agents: weekly.next,
      files,
      reportCheckpoint,
      commit: merged.recorder.commit,
    },
    cacheMode: weekly.mode | 0o200,
    clock: {
      maxStamp: cached.reduce((maxStamp, { head }) => Math.max(maxStamp, head?.maxStamp ?? 0), 0),
      checkout,
    },
    parsed: merged.agents.filter(({ parsed, problem }) => parsed || problem).length,
  };
}
