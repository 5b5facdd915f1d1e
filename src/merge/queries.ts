// Questions about the merged state. None of them writes or locks anything.
import { createTwoFilesPatch } from 'diff';
import { locator } from '../formats/yaml-locate.js';
import { now, textOf } from '../fs/read.js';
import { HermesError, type Problem } from '../model/errors.js';
import { parsePath, startsWith } from '../model/path.js';
import { valueAt } from '../model/tree.js';
import type { Fields, Value } from '../model/value.js';
import { agentNamed } from '../project/agents.js';
import { labelOf, type Project, resolvePath } from '../project/project.js';
import { discoverStates, readerFor, readSource, stateFileOf } from '../project/sources.js';
import { loadCache } from '../record/cache.js';
import { candidatesOf, isActive, scan } from '../record/scan.js';
import { spanOf } from '../report/span.js';
import { union } from '../union/union.js';
import { mergedState, noStateFile, refuseIncomplete, refuseUndated } from './merged-state.js';
import type { Output } from './outputs.js';
import { planMerge } from './plan.js';
import { planHistory } from './plan-history.js';
import { buildReport } from './plan-reports.js';
import {
  type ChangeInfo,
  type ConflictInfo,
  describeChanges,
  describeConflicts,
  describeMerge,
  type MergeResult,
} from './results.js';

/** An answer, and the broken files for which it used last good values. */
export interface Answer<T> {
  value: T;
  broken: Problem[];
}

const MAX_DIFF_EDITS = 2000;

export async function getValue(
  project: Project,
  path: string | undefined,
  agent: string | undefined,
): Promise<Answer<Value | undefined>> {
  const steps = path === undefined ? [] : parsePath(path);
  if (agent === undefined) {
    const { root, problems } = await mergedState(project);
    return { value: valueAt(root.value, steps), broken: problems };
  }
  const { agents } = await scan(project, undefined, {
    only: await stateFileOf(project, agentNamed(project.config, agent)),
  });
  refuseIncomplete(agents);
  const [own] = agents.filter(isActive);
  return { value: valueAt(own?.heads[0]?.value, steps), broken: own?.problem ? [own.problem] : [] };
}

/** `trials` maps agents to files to try as their next versions. */
export async function previewConflicts(
  project: Project,
  trials: Record<string, string>,
): Promise<Answer<ConflictInfo[]>> {
  const read = await readerFor(Object.values(trials));
  const versions = new Map<string, Fields>();
  for (const [name, spelled] of Object.entries(trials)) {
    const agent = agentNamed(project.config, name);
    const path = resolvePath(project, spelled);
    const file = labelOf(project, path);
    const text = readSource(project, { agent, path, file });
    if (text === undefined)
      throw new HermesError('input', `there is no file ${spelled}`, 'write --with AGENT=FILE');
    const fields = read(file, text);
    if (!fields) throw new HermesError('input', `${file} is blank`, 'write {} to try withdrawing all fields');
    versions.set(agent, fields);
  }
  const { conflicts, problems, agents } = await mergedState(project, { trials: versions });
  if (!agents.some(isActive)) throw noStateFile(project, agents);
  return { value: describeConflicts(conflicts), broken: problems };
}

export interface LogFilter {
  path?: string;
  agent?: string;
  /** Only changes after this time. */
  since?: Date;
}

export async function readLog(project: Project, filter: LogFilter): Promise<Answer<ChangeInfo[]>> {
  const path = filter.path === undefined ? [] : parsePath(filter.path);
  const agent = filter.agent === undefined ? undefined : agentNamed(project.config, filter.agent);
  const { agents } = await scan(project, loadCache(project));
  const failure = agents.find((one) => one.failure)?.failure;
  if (failure) throw failure;
  if (agents.some(({ undated }) => undated))
    refuseUndated(agents, union(candidatesOf(agents), project.rules).conflicts);
  const { timeline, entries } = spanOf(
    project,
    agents,
    Math.max(0, (filter.since?.getTime() ?? 0) * 1000),
    Number.POSITIVE_INFINITY,
  );
  const events = entries.flatMap((entry) =>
    timeline
      .play(entry)
      .filter(
        (event) =>
          (agent ?? event.agent) === event.agent &&
          (startsWith(event.path, path) || startsWith(path, event.path)),
      ),
  );
  return { value: describeChanges(events), broken: agents.flatMap(({ problem }) => problem ?? []) };
}

export async function readReport(
  project: Project,
  name: string | undefined,
): Promise<Answer<{ week: string; markdown: string }>> {
  const cache = loadCache(project);
  const merged = await mergedState(project, {}, cache);
  const { weekly, problems } = await planHistory(project, cache, merged);
  const week = name === undefined ? weekly.calendar.weekOf(now()) : weekly.calendar.named(name);
  return {
    value: { week: week.name, markdown: buildReport(weekly, week) },
    broken: [...merged.problems, ...problems],
  };
}

function diffOf({ file, path, data }: Output): string {
  const text = data?.toString() ?? '';
  const old = (textOf(path) ?? '').replaceAll('\r\n', '\n');
  const patch = createTwoFilesPatch(`a/${file}`, `b/${file}`, old, text, undefined, undefined, {
    context: 2,
    maxEditLength: MAX_DIFF_EDITS,
  });
  return (
    patch?.replace(/^=+\n/, '') ?? `--- a/${file}\n+++ b/${file}\nMore than ${MAX_DIFF_EDITS} lines differ.\n`
  );
}

export async function previewMerge(project: Project): Promise<MergeResult> {
  const plan = await planMerge(project, loadCache(project));
  return {
    ...describeMerge(plan, []),
    diff: plan.outputs
      .filter(({ stale }) => stale)
      .map(diffOf)
      .join(''),
  };
}

export interface Place {
  file: string;
  line: number;
}

/** Gives a function that finds where an agent's file says a field. */
export async function fieldFinder(
  project: Project,
): Promise<(agent: string, path: string) => Place | undefined> {
  const sources = await discoverStates(project);
  const locators = new Map<string, ReturnType<typeof locator>>();
  return (agent, path) => {
    const source = sources.get(agent);
    if (!source) return undefined;
    try {
      const locate = locators.get(agent) ?? locator(readSource(project, source) ?? '');
      locators.set(agent, locate);
      return { file: source.file, line: locate(parsePath(path)) };
    } catch {
      // A broken file or a Markdown one has no line to offer.
      return { file: source.file, line: 1 };
    }
  };
}
