// Gathers what an agent reads at the start of a run, and notes what it was shown.

import { listClaims } from '../coordination/claims.js';
import { listLeases } from '../coordination/leases.js';
import type { Session } from '../coordination/session.js';
import { now } from '../fs/clock.js';
import { openEdits } from '../merge/open-edits.js';
import { badInput } from '../model/errors.js';
import { coveredBy } from '../model/path.js';
import { agentIfNamed } from '../project/agents.js';
import { type Project, requireProject } from '../project/project.js';
import { briefBase } from '../project/reads.js';
import { versionOfPart } from '../project/versions.js';
import { current } from '../query/current.js';
import { noteRead } from '../query/get.js';
import { type BriefText, renderBrief } from '../render/brief.js';
import { afterEdit, attentionFor, type Holdings } from '../render/brief-attention.js';
import { overdueAgents } from '../report/silence.js';
import { fieldsIn, isId } from '../union/fields.js';

export interface BriefOptions {
  /** The most bytes. The default is 8,000. */
  budget?: number;
}

export interface Brief extends BriefText {
  /** The version of the merged state, to give as `base` with a write. */
  version: string;
}

const MIN_BUDGET = 300;

async function heldIn(session: Session): Promise<Holdings | Error> {
  try {
    return { claims: await listClaims(session, true), leases: await listLeases(session) };
  } catch (error) {
    return error as Error;
  }
}

/** What some agents must know of their own files. It leaves no receipt. */
export async function troubleOf(
  project: Project,
  agents: string[],
): Promise<{ broken: string[]; other: string[] }> {
  const state = await current(project);
  const all = agents.map((agent) =>
    afterEdit({ ...state, before: state.recorder.past.noted(briefBase(agent)) }, agent),
  );
  return { broken: all.flatMap(({ broken }) => broken), other: all.flatMap(({ other }) => other) };
}

/** With no agent, it is a brief for anyone, and leaves no receipt. */
export async function briefFor(
  session: Session,
  name: string | undefined,
  { budget = 8000 }: BriefOptions,
): Promise<Brief> {
  const { project } = session;
  if (!(Number.isInteger(budget) && budget >= MIN_BUDGET))
    throw badInput(
      `the budget must be a whole number of bytes, from ${MIN_BUDGET} up`,
      'leave it out for 8000',
    );
  requireProject(project);
  const agent = agentIfNamed(project.config, name);
  const state = await current(project);
  const lastBrief = agent && briefBase(agent);
  const before = lastBrief ? state.recorder.past.noted(lastBrief) : undefined;
  const overdue = overdueAgents(project.expectEvery, state.agents, now());
  const matters = attentionFor(
    { ...state, overdue, before, edits: await openEdits(project), held: await heldIn(session) },
    agent,
  );
  const { text, omitted, paths } = renderBrief({ ...state, agent, budget, before, matters });
  const [baseName, isShown] = [noteRead(project, state, agent, paths, lastBrief), coveredBy(paths)];
  const isWhole =
    omitted.fields + omitted.changes === 0 &&
    fieldsIn(project.rules, state.view.valueAt([])).every(({ path }) => isId(path) || isShown(path));
  return { text, version: isWhole ? baseName : versionOfPart(baseName), omitted };
}
