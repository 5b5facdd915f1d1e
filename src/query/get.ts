// Reading the merged state, and remembering what the reader was shown.

import { now } from '../fs/clock.js';
import { hasLastGood, isActive, knownAgent, stateAt, viewAt } from '../history/agent.js';
import { fileOf } from '../history/snapshot.js';
import { saysSomething } from '../infer/taken-back.js';
import { type Moment, spanNamed } from '../model/duration.js';
import { brokenInput, HermesError, quietly } from '../model/errors.js';
import { formatPath, parsePath } from '../model/path.js';
import { isoTime } from '../model/time.js';
import { valueAt } from '../model/tree.js';
import type { Path, Value } from '../model/value.js';
import { agentIfNamed } from '../project/agents.js';
import { prepareRun } from '../project/locks.js';
import { leastReadable } from '../project/privacy.js';
import type { Project } from '../project/project.js';
import { leaveReceipt, noteBase, type Standings } from '../project/reads.js';
import { stateFileOf } from '../project/sources.js';
import { versionOfPart } from '../project/versions.js';
import { scan } from '../record/scan.js';
import { keepSeen } from '../record/seen.js';
import { shownPath } from '../union/per-agent.js';
import type { Rules } from '../union/rules.js';
import { type Answer, answer, type Current, current, refuseIncomplete } from './current.js';
import { goesById, refuseSeveral } from './item-paths.js';

export interface GetOptions {
  /** Give this agent's own value, not the merged one. */
  agent?: string;
  /** The agent that is reading. Its next edits of what it is shown are handoffs. */
  as?: string;
  /** Give the value as it stood then. */
  at?: Moment;
  /** @internal False if the answer needs no `version`, so that only the path's key is merged. */
  versioned?: boolean;
  /** @internal Whether the reader will get to see this whole value. */
  shown?(value: Value): boolean;
}

export interface GetAnswer<T = Value | undefined> extends Answer<T> {
  /** The version of what was read, to give as `base` with a write. An agent's own value has none. */
  version?: string;
  /** Where to look instead, for a missing field that each agent has for itself. */
  hint?: string;
}

/** Gives the state's `baseName`, and notes where to find it again. A named reader gets a receipt for `paths`, even for none. */
export function noteRead(
  project: Project,
  { agents, view }: Current,
  reader?: string,
  paths: Path[] = [],
  alsoAs?: string,
): string {
  const { baseName } = view;
  const standings: Standings = new Map();
  for (const {
    name,
    history,
    heads: [head],
  } of agents) {
    // An edit that no merge has recorded may be overwritten before one does.
    const [[first], last] = [history.pending, history.pending.findLast(saysSomething)];
    const edit =
      last?.hash && history.pending.every(({ joins }) => !joins)
        ? { hash: last.hash, time: last.observedAt, parent: first?.parent }
        : undefined;
    if (head) standings.set(name, first ? { ...head, edit } : head.id);
  }
  if (reader) {
    // In a folder where nothing had run, the scan has kept nothing.
    quietly(() => prepareRun(project));
    keepSeen(project, agents);
  }
  const mode = leastReadable(agents.map(({ mode }) => mode ?? 0o444));
  noteBase(project, baseName, standings, mode);
  if (alsoAs) noteBase(project, alsoAs, standings, mode);
  if (reader) leaveReceipt(project, reader, { at: now(), baseName, paths });
  return baseName;
}

async function getOwn(project: Project, path: Path, holder: string): Promise<GetAnswer> {
  const found = await scan(project, { only: await stateFileOf(project, holder) });
  refuseIncomplete(project, found.agents);
  const unread = found.agents.find((one) => !hasLastGood(one))?.problem;
  if (unread) throw brokenInput(unread);
  const own = found.agents.find(isActive)?.heads[0];
  return answer(valueAt(own && fileOf(own), path), found);
}

async function getPast(
  project: Project,
  path: Path,
  time: number,
  holder: string | undefined,
): Promise<GetAnswer> {
  const found = await scan(project);
  refuseIncomplete(project, found.agents);
  if (holder !== undefined) {
    const own = stateAt(knownAgent(found.agents, holder), time);
    return answer(valueAt(own && fileOf(own), path), found);
  }
  const view = viewAt(found.agents, project.rules, time);
  if (view.states.length > 0) return answer(view.valueAt(path), found);
  throw new HermesError(
    'refused',
    `history has nothing from ${isoTime(time)} or before`,
    'see "hermes-state log"',
  );
}

function hintForMissing(rules: Rules, path: Path, reader = 'AGENT'): Pick<GetAnswer, 'hint'> {
  const shown = shownPath(rules, reader, path);
  return shown.length > path.length && !path.includes(reader)
    ? { hint: `each agent has its own; read ${formatPath(shown)}` }
    : {};
}

export async function getValue(
  project: Project,
  spelled: string | undefined,
  options: GetOptions,
): Promise<GetAnswer> {
  const { config, rules } = project;
  const { at, versioned = true, shown } = options;
  const path = parsePath(spelled);
  const holder = agentIfNamed(config, options.agent);
  if (at !== undefined) return getPast(project, path, spanNamed(at, config.timezone).last, holder);
  if (holder !== undefined) return getOwn(project, path, holder);
  const reader = agentIfNamed(config, options.as);
  const state = await current(project, { readOnly: true });
  if (!goesById(rules, path)) refuseSeveral(state.view, path);
  const noting = versioned || reader !== undefined;
  const value = noting ? valueAt(state.view.whole.root.value, path) : state.view.valueAt(path);
  const found = { ...answer(value, state), ...(value === undefined && hintForMissing(rules, path, reader)) };
  if (!noting) return found;
  const seen = value !== undefined && (shown?.(value) ?? true);
  // A read in a folder that is no project must not make one.
  const baseName = noteRead(project, state, state.agents.length ? reader : undefined, seen ? [path] : []);
  return { ...found, version: versionOfPart(baseName, seen || value === undefined ? path : undefined) };
}
