import { type Agent, hasLastGood, problemsOf } from '../history/agent.js';
import { badInput, HermesError, type Problem } from '../model/errors.js';
import { formatPath } from '../model/path.js';
import { plural } from '../model/text.js';
import { mergedFiles } from '../project/merged-files.js';
import type { Project } from '../project/project.js';
import { type Scan, type ScanOptions, scan } from '../record/scan.js';
import type { View } from '../union/view.js';

export const STILL_WRITING = 'the only state files are still being written';

/** The merged state as it stands now. Making it writes nothing. */
export interface Current extends Scan {
  view: View;
}

/** In a shallow clone, a winner may be dated by nothing but where the clone was cut off. */
export function refuseUndated({ agents, recorder }: Scan, involving?: string): void {
  if (!agents.some(({ undated }) => undated)) return;
  const undated = new Map(agents.flatMap(({ name, undated }) => (undated ? [[name, undated]] : [])));
  const open = recorder.merged.whole.conflicts.find(({ reason, winner, losers }) => {
    const span = undated.get(winner.agent);
    const involved = involving === undefined || [winner, ...losers].some(({ agent }) => agent === involving);
    const timed = reason === 'newest' || reason === 'kind';
    return (
      involved && timed && span?.at === winner.stamp.at && losers.some(({ stamp }) => stamp.at > span.after)
    );
  });
  if (!open) return;
  throw badInput(
    `this clone is shallow, and nothing shows whether ${open.winner.agent} or ${open.losers[0]?.agent} changed ${formatPath(open.path)} last`,
    'merge in a full clone and commit .hermes/history/, or fetch the full history (git fetch --unshallow; fetch-depth: 0 in GitHub Actions)',
  );
}

/** Without values that STATE.md has had from an agent, any answer could be a rollback. */
export function refuseIncomplete(
  project: Project,
  agents: Agent[],
  consequence = 'so nothing was merged',
): void {
  const failure = agents.find((agent) => agent.failure)?.failure;
  if (failure) throw failure;
  const wasMerged = mergedFiles(project);
  const isLost = (agent: Agent): boolean =>
    !agent.withheld &&
    !hasLastGood(agent) &&
    (Boolean(agent.cached?.fields) || wasMerged(agent.source?.file ?? ''));
  const lost = agents.filter((agent) => agent.problem && isLost(agent)).map(({ name }) => name);
  if (lost.length === 0) return;
  const problems = agents.flatMap(({ problem }) => problem ?? []);
  const who = lost.length === 1 ? `${lost[0]} has` : `${plural(lost.length, 'agent')} have`;
  throw badInput(`${who} no last good values in history, ${consequence}`, undefined, problems);
}

export function noStateFile({ config, root }: Project, agents: Agent[]): HermesError {
  if (agents.some(({ deferred }) => deferred)) return new HermesError('retry', STILL_WRITING);
  const hint = 'run "hermes-state init AGENT", or check --root and shared_state.source';
  return badInput(`no state file matches ${config.sources.join(' or ')} in ${root}`, hint);
}

export function unite(project: Project, found: Scan): Current {
  refuseIncomplete(project, found.agents);
  refuseUndated(found);
  return { ...found, view: project.cache.warmed(found.recorder.merged) };
}

/** An answer, and the broken files for which it used last good values. */
export interface Answer<T> {
  value: T;
  broken: Problem[];
  /** What else is amiss, if anything is. */
  warnings?: Problem[];
}

export function answer<T>(value: T, { agents, warnings }: Pick<Scan, 'agents' | 'warnings'>): Answer<T> {
  return { value, broken: problemsOf(agents), ...(warnings.length > 0 && { warnings }) };
}

export async function current(project: Project, options?: ScanOptions): Promise<Current> {
  return unite(project, await scan(project, options));
}
