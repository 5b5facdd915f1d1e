// Questions about the merged state. None of them writes or locks anything.

import { createTwoFilesPatch } from 'diff';
import { locator } from '../formats/yaml-locate.js';
import { now, textOf } from '../fs/read.js';
import { HermesError } from '../model/errors.js';
import { overlap, parsePath } from '../model/path.js';
import { valueAt } from '../model/tree.js';
import { agentNamed } from '../project/agents.js';
import { type Moment, spanNamed } from '../project/duration.js';
import { labelOf, type Project, resolvePath } from '../project/project.js';
import { discoverStates, readSource } from '../project/sources.js';
import { readerFor } from '../project/state-file.js';
import { allSegments, loadCache } from '../record/cache.js';
import { scan } from '../record/scan.js';
import { isActive, scanAgent } from '../record/scan-agent.js';
import { cutEntry, spanOf } from '../report/span.js';
import type { Conflict, Union } from '../union/merged.js';
import { entryAt } from '../union/per-agent.js';
import { current, knownAgent, noStateFile, refuseUndated, unite } from './current.js';
import { type Answer, answer } from './get.js';
import { type FieldChange, previewInto } from './into.js';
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
import { suggestionsFor } from './suggestions.js';

const MAX_DIFF_EDITS = 2000;

export interface ConflictOptions {
  /** Only conflicts at or under this field. */
  path?: string;
  /** Only the conflicts that merging this checkout into this git ref would add. */
  into?: string;
  /** Maps agents to files to try as their next versions. */
  with?: Record<string, string>;
  /** Also list handoffs, which need no decision. */
  all?: boolean;
}

export interface ConflictAnswer extends Answer<ConflictInfo[]> {
  /** With `into`: the merged fields that would change. */
  changes?: FieldChange[];
}

/** Real races come first. */
function listConflicts(project: Project, state: Union, { path, all }: ConflictOptions): ConflictInfo[] {
  const within = path === undefined ? [] : parsePath(path);
  const suggestions = suggestionsFor(state, project.rules);
  const rank = (conflict: Conflict): number => Number(!suggestions.get(conflict)?.race);
  const listed = [
    ...state.conflicts.toSorted((a, b) => rank(a) - rank(b)),
    ...(all ? state.handoffs : []),
  ].filter((conflict) => overlap(conflict.path, within));
  if (listed.length === 0 && path !== undefined && valueAt(state.root.value, within) === undefined)
    throw noSuchField(path);
  return describeConflicts(listed, suggestions);
}

export function noSuchField(path: string): HermesError {
  return new HermesError(
    'input',
    `there is no field ${path}`,
    'see the paths with "hermes-state get" or "hermes-state conflicts"',
  );
}

export async function previewConflicts(project: Project, options: ConflictOptions): Promise<ConflictAnswer> {
  const trials = Object.entries(options.with ?? {});
  if (options.into !== undefined) {
    if (trials.length)
      throw new HermesError(
        'input',
        '--into and --with do not go together',
        'save the file, then give --into alone',
      );
    const { state, changes } = await previewInto(project, options.into);
    const within = options.path === undefined ? [] : parsePath(options.path);
    const shown = changes.filter(({ path }) => overlap(parsePath(path), within));
    return { ...answer(listConflicts(project, state, options), state), changes: shown };
  }
  const read = await readerFor(
    project,
    trials.map(([, file]) => file),
  );
  const found = await scan(project, loadCache(project), { readOnly: trials.length === 0 });
  const { agents: scanned, recorder } = found;
  const agents = new Map(scanned.map((agent) => [agent.name, agent]));
  for (const [given, spelled] of trials) {
    const name = agentNamed(project.config, given);
    const path = resolvePath(project, spelled);
    const source = { agent: name, path, file: labelOf(project, path) };
    const text = readSource(project, source);
    if (text === undefined)
      throw new HermesError('input', `there is no file ${spelled}`, 'write --with AGENT=FILE');
    const { fields, base } = read(source, text);
    if (!fields)
      throw new HermesError('input', `${source.file} is blank`, 'write {} to try withdrawing all fields');
    const agent = agents.get(name) ?? scanAgent(project, name, undefined, undefined, read);
    const { snapshot } = recorder.recordNow(agent, {
      value: fields,
      base,
      hash: 'trial',
      time: now(),
      source: 'mtime',
    });
    agents.set(name, { ...agent, heads: [snapshot], problem: undefined });
  }
  const state = unite(project, trials.length ? { ...found, agents: [...agents.values()] } : found);
  if (!state.agents.some(isActive)) throw noStateFile(project, state.agents);
  return answer(listConflicts(project, state, options), state);
}

export interface LogFilter {
  path?: string;
  agent?: string;
  since?: Moment;
  until?: Moment;
}

export async function readLog(project: Project, filter: LogFilter): Promise<Answer<ChangeInfo[]>> {
  const given = filter.path === undefined ? [] : parsePath(filter.path);
  const agent = filter.agent === undefined ? undefined : agentNamed(project.config, filter.agent);
  const found = await scan(project, loadCache(project));
  const { agents } = found;
  if (agent !== undefined) knownAgent(agents, agent);
  const { timezone } = project.config;
  const failure = agents.find((one) => one.failure)?.failure;
  if (failure) throw failure;
  refuseUndated(project, agents);
  const own = entryAt(project.rules, given, (name) => agents.some((one) => one.name === name));
  const path = own?.path ?? given;
  const key = path[0] as string | undefined;
  // The history of an unchanged agent has not been read yet, and only one key of it is needed.
  const read = agents.map((one) => {
    const { unchanged, cached, history } = one;
    return key !== undefined && unchanged && cached
      ? { ...one, history: history.about(key, allSegments(cached)) }
      : one;
  });
  const { timeline, entries } = spanOf(
    project,
    read,
    filter.since === undefined ? 0 : spanNamed(filter.since, timezone).first,
    filter.until === undefined ? Number.POSITIVE_INFINITY : spanNamed(filter.until, timezone).last + 1,
  );
  const events = entries.flatMap((entry) =>
    timeline
      .play(key === undefined ? entry : cutEntry(entry, key))
      .filter(
        (event) =>
          [agent, own?.agent].every((name) => (name ?? event.agent) === event.agent) &&
          overlap(event.path, path),
      ),
  );
  return answer(describeChanges(events), { ...found, agents: read });
}

export async function readReport(
  project: Project,
  name: string | undefined,
): Promise<Answer<{ week: string; markdown: string }>> {
  const cache = loadCache(project);
  const merged = await current(project, {}, cache);
  const { weekly, problems } = await planHistory(project, cache, merged);
  const week = name === undefined ? weekly.calendar.weekOf(now()) : weekly.calendar.named(name);
  const report = answer({ week: week.name, markdown: await buildReport(weekly, week) }, merged);
  return { ...report, broken: [...report.broken, ...problems] };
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
  const plan = await planMerge(project, loadCache(project), { thorough: true });
  return {
    ...describeMerge({ plan, rescued: [] }),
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
  const { sources } = await discoverStates(project);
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
