// The conflicts that there are, or that an edit or a git merge would make.

import { now } from '../fs/clock.js';
import { isActive } from '../history/agent.js';
import { badInput, type HermesError } from '../model/errors.js';
import { overlap, parsePath } from '../model/path.js';
import { valueAt } from '../model/tree.js';
import { agentNamed } from '../project/agents.js';
import { labelOf, type Project, resolvePath } from '../project/project.js';
import { readSource } from '../project/sources.js';
import { readerFor } from '../project/state-file.js';
import { scan } from '../record/scan.js';
import { scanAgent } from '../record/scan-agent.js';
import type { FieldChange } from '../report/changes.js';
import { type ConflictInfo, describeConflicts } from '../report/conflicts.js';
import { suggestionsFor } from '../report/suggestions.js';
import type { Conflict, Union } from '../union/merged.js';
import { type Answer, answer, noStateFile, unite } from './current.js';
import { previewInto } from './into.js';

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
  const within = parsePath(path);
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
  return badInput(
    `there is no field ${path}`,
    'see the paths with "hermes-state get" or "hermes-state conflicts"',
  );
}

export async function previewConflicts(project: Project, options: ConflictOptions): Promise<ConflictAnswer> {
  const trials = Object.entries(options.with ?? {});
  if (options.into !== undefined) {
    if (trials.length)
      throw badInput('--into and --with do not go together', 'save the file, then give --into alone');
    const { state, merged, changes } = await previewInto(project, options.into);
    const within = parsePath(options.path);
    const shown = changes.filter(({ path }) => overlap(parsePath(path), within));
    return { ...answer(listConflicts(project, merged, options), state), changes: shown };
  }
  const read = await readerFor(
    project,
    trials.map(([, file]) => file),
  );
  const found = await scan(project, { readOnly: trials.length === 0, preview: true });
  const { agents: scanned, recorder } = found;
  const agents = new Map(scanned.map((agent) => [agent.name, agent]));
  for (const [given, spelled] of trials) {
    const name = agentNamed(project.config, given);
    const path = resolvePath(project, spelled);
    const source = { agent: name, path, file: labelOf(project, path) };
    const text = readSource(project, source);
    if (text === undefined) throw badInput(`there is no file ${spelled}`, 'write --with AGENT=FILE');
    const { fields, base } = read(source, text);
    if (!fields) throw badInput(`${source.file} is blank`, 'write {} to try withdrawing all fields');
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
  return answer(listConflicts(project, state.view.whole, options), state);
}
