// Reading the merged state, and remembering what the reader was shown.

import { now } from '../fs/clock.js';
import { hasLastGood, isActive, knownAgent, stateAt, viewAt } from '../history/agent.js';
import { type Moment, spanNamed } from '../model/duration.js';
import { brokenInput, HermesError } from '../model/errors.js';
import { formatPath, parsePath } from '../model/path.js';
import { isoTime } from '../model/time.js';
import { valueAt } from '../model/tree.js';
import type { Path, Value } from '../model/value.js';
import { agentNamed } from '../project/agents.js';
import { leastReadable } from '../project/privacy.js';
import type { Project } from '../project/project.js';
import { leaveReceipt, noteVersion, prepareReads, type Standings } from '../project/reads.js';
import { stateFileOf } from '../project/sources.js';
import { scan } from '../record/scan.js';
import { shownPath } from '../union/per-agent.js';
import { type Answer, answer, type Current, current, refuseIncomplete } from './current.js';

export interface GetOptions {
  /** Give this agent's own value, not the merged one. */
  agent?: string;
  /** The agent that is reading. Its next edits of what it is shown are handoffs. */
  as?: string;
  /** Give the value as it stood then. */
  at?: Moment;
}

export interface GetAnswer<T = Value | undefined> extends Answer<T> {
  /** The version of the merged state, to give as `base` with a write. An agent's own value has none. */
  version?: string;
}

/** Gives the state's version, and notes where to find it again. A named reader gets a receipt for `paths`. */
export function noteRead(
  project: Project,
  { agents, view }: Current,
  reader?: string,
  paths: Path[] = [],
  alsoAs?: string,
): string {
  const version = view.baseName;
  const standings: Standings = new Map();
  for (const {
    name,
    history,
    heads: [head],
  } of agents) {
    // An edit that no merge has recorded may be overwritten before one does.
    if (head) standings.set(name, history.pending.length ? head : head.id);
  }
  if (reader) prepareReads(project);
  const mode = leastReadable(agents.map(({ mode }) => mode ?? 0o444));
  noteVersion(project, version, standings, mode);
  if (alsoAs) noteVersion(project, alsoAs, standings, mode);
  if (reader && paths.length) leaveReceipt(project, reader, { at: now(), version, paths });
  return version;
}

async function getOwn(project: Project, path: Path, agent: string): Promise<GetAnswer> {
  const found = await scan(project, {
    only: await stateFileOf(project, agentNamed(project.config, agent)),
  });
  refuseIncomplete(project, found.agents);
  const unread = found.agents.find((one) => !hasLastGood(one))?.problem;
  if (unread) throw brokenInput(unread);
  return answer(valueAt(found.agents.find(isActive)?.heads[0]?.value, path), found);
}

async function getPast(
  project: Project,
  path: Path,
  at: Moment,
  agent: string | undefined,
): Promise<GetAnswer> {
  const { last } = spanNamed(at, project.config.timezone);
  const found = await scan(project);
  refuseIncomplete(project, found.agents);
  if (agent !== undefined)
    return answer(
      valueAt(stateAt(knownAgent(found.agents, agentNamed(project.config, agent)), last)?.value, path),
      found,
    );
  const view = viewAt(found.agents, project.rules, last);
  if (view.states.length === 0)
    throw new HermesError(
      'refused',
      `history has nothing from ${isoTime(last)} or before`,
      'see "hermes-state log"',
    );
  return answer(view.valueAt(path), found);
}

/** `shown` tells whether the reader will get to see the whole value. Without `versioned`, no version is worked out. */
export async function getValue(
  project: Project,
  spelled: string | undefined,
  { agent, as, at }: GetOptions,
  { versioned = true, shown }: { versioned?: boolean; shown?(value: Value): boolean } = {},
): Promise<GetAnswer> {
  const path = spelled === undefined ? [] : parsePath(spelled);
  if (at !== undefined) return getPast(project, path, at, agent);
  if (agent !== undefined) return getOwn(project, path, agent);
  const reader = as === undefined ? undefined : agentNamed(project.config, as);
  const state = await current(project, { readOnly: true });
  const value = valueAt(state.root.value, path);
  const seen = value !== undefined && (shown?.(value) ?? true);
  if (!versioned && !reader) return answer(value, state);
  // A read in a folder that is no project must not make one.
  const version = noteRead(project, state, state.agents.length ? reader : undefined, seen ? [path] : []);
  return { ...answer(value, state), version };
}

/** Where to look for a field that the merged state lacks, if it is one that each agent has for itself. */
export function hintForMissing(
  { rules }: Project,
  spelled: string | undefined,
  reader = 'AGENT',
): string | undefined {
  const path = spelled ? parsePath(spelled) : [];
  const shown = shownPath(rules, reader, path);
  return shown.length > path.length && !path.includes(reader)
    ? `each agent has its own; read ${formatPath(shown)}`
    : undefined;
}
