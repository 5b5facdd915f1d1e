// Everything that a merge would do, as data. `merge`, `--check`, `--dry-run` and `watch` share it.

import { checkoutId, highest } from '../cache/high-water.js';
import type { LastMerge } from '../cache/last-merge.js';
import { type CachedLayout, layOut } from '../cache/layout.js';
import { now, TICK } from '../fs/clock.js';
import { type Agent, type CachedAgent, hasChanged, isActive, problemsOf } from '../history/agent.js';
import type { Problem } from '../model/errors.js';
import { byCodePoint } from '../model/value.js';
import { historyMode, leastReadable } from '../project/privacy.js';
import type { Project } from '../project/project.js';
import { howToWrite } from '../project/sources.js';
import { strayEdits, wasImported, writeOfEdit } from '../project/stray-edits.js';
import { current, noStateFile } from '../query/current.js';
import type { EditedLines } from '../render/advice.js';
import type { Piece } from '../render/state-block.js';
import { type AgentSummary, renderState } from '../render/state-md.js';
import { type ConflictInfo, describeConflicts } from '../report/conflicts.js';
import type { FieldEvent } from '../report/events.js';
import { type Loss, lossOf } from '../report/losses.js';
import { overdueAgents } from '../report/silence.js';
import { suggestionsFor } from '../report/suggestions.js';
import { joinUnions } from '../union/by-key.js';
import { examine, type Output, planOutput } from './outputs.js';
import { type HistoryPlan, type PlanOptions, planHistory } from './plan-history.js';
import { planWeekly } from './plan-reports.js';
import { editInCommit, linesOfLayout, strayEditIn } from './stray-edit.js';

export interface Plan {
  agents: AgentSummary[];
  conflictCount: number;
  /** Merges the keys that have conflicts, which only some callers need. */
  conflicts(): ConflictInfo[];
  losses: Loss[];
  /** The agents whose texts `undo` may have to put back. */
  edited: Agent[];
  /** The edits of STATE.md itself that nobody has dismissed. */
  edits: EditedLines[];
  /** When the files were read, and the agents whose files were left for later. */
  started: number;
  deferred: Set<string>;
  problems: Problem[];
  warnings: Problem[];
  events: FieldEvent[];
  history: HistoryPlan;
  outputs: Output[];
  /** What the cache will hold of this merge. */
  next: LastMerge;
  layout: CachedLayout;
  cacheMode: number;
  clock: { maxStamp: number; checkout: string };
  /** How many files were parsed. */
  parsed: number;
}

export async function planMerge(project: Project, options: PlanOptions = {}): Promise<Plan> {
  const [checkout, started] = [checkoutId(project.repository), now() - TICK];
  const found = await current(project, options);
  const { last, view } = found;
  const active = found.agents.filter(isActive);
  if (active.length === 0) throw noStateFile(project, found.agents);
  const { weekly, history, files, problems, warnings } = await planHistory(project, found, options);
  const { outputs: reports, events, reportCheckpoint } = await planWeekly(weekly);
  const cached = active.map(({ name }) => weekly.next.get(name) as CachedAgent);
  const agents = active.map(({ name, problem, doubts }, i): AgentSummary => {
    const { file = '', fields } = cached[i] as CachedAgent;
    return { agent: name, file, fields, problem, doubts };
  });
  const existing = examine(project, project.mergedFile, last.files.get(project.mergedFile));
  const mode = leastReadable(cached.map((agent) => agent.mode));
  const overdue = overdueAgents(project.expectEvery, found.agents);
  const stored = project.cache.lastMerge.layoutOf(last);
  const foreign = existing.mode === undefined ? editInCommit(project) : existing.foreign;
  const lastLines = foreign ? linesOfLayout(stored) : [];
  const { ordered, contested, ...layout } = layOut(
    view,
    overdue.map(({ agent }) => agent),
    last.agents,
    stored,
  );
  const writeTo = howToWrite(
    project,
    agents.map(({ file }) => file),
  );
  const edits = strayEdits(project);
  const render = (): Piece[] => {
    const inOrder = [...edits].sort(([a], [b]) => byCodePoint(a, b)).map(([, edit]) => edit);
    return renderState({ blocks: ordered, agents, overdue, writeTo, edits: inOrder });
  };
  const edit =
    foreign &&
    !wasImported(project, foreign.toString()) &&
    strayEditIn(foreign, lastLines, render(), existing.added);
  if (edit) {
    const write = writeOfEdit(project, edit, historyMode(mode & (existing.mode ?? mode)));
    edits.set(write.path, edit);
    history.writes.push(write);
  }
  const text = render();
  const outputs = [planOutput(project, existing, mode, text), ...reports];
  for (const { path, next } of outputs) if (next) files.set(path, next);
  return {
    agents,
    conflictCount: ordered.reduce((count, { conflicts }) => count + (conflicts?.length ?? 0), 0),
    conflicts: () => {
      const united = joinUnions(contested.map((key) => view.ofKey(key).whole));
      return describeConflicts(united.conflicts, suggestionsFor(united, project.rules));
    },
    losses: active
      .filter(({ name }) => weekly.newAfter.has(name))
      .flatMap((agent) => lossOf(agent, weekly.newAfter.get(agent.name) as number) ?? []),
    edited: active.filter(hasChanged),
    edits: [...edits.values()],
    started,
    deferred: new Set(found.agents.flatMap(({ name, deferred }) => (deferred ? name : []))),
    problems: [...problemsOf(weekly.agents), ...problems],
    warnings: [...found.warnings, ...warnings],
    events,
    history,
    outputs,
    next: { ...last, agents: weekly.next, files, reportCheckpoint, commit: found.recorder.commit },
    layout,
    cacheMode: weekly.mode | 0o200,
    clock: { maxStamp: highest(active), checkout },
    parsed: found.agents.filter(({ parsed, problem }) => parsed || problem).length,
  };
}
