// One version of a file, or one command, and all that is known about it when it is recorded.

import { TICK } from '../fs/clock.js';
import type { History } from '../history/history.js';
import type { FileVersion } from '../history/new-entry.js';
import { fileOf, type Snapshot } from '../history/snapshot.js';
import type { Intent } from '../model/command.js';
import { notedValue } from '../model/note.js';
import { isAt } from '../model/path.js';
import {
  hasStamp,
  isCopy,
  rankingStamp,
  type Stamp,
  type Stamped,
  type StampedItem,
} from '../model/stamp.js';
import { SECOND } from '../model/time.js';
import { valueAt } from '../model/tree.js';
import { type Fields, isScalar, type Path, same, type Value } from '../model/value.js';
import { type Field, stampedValueAt } from '../union/fields.js';
import { ownEntries } from '../union/per-agent.js';
import { type AgentValue, hasOwnContent, Knowledge } from '../union/ranking.js';
import type { Rules } from '../union/rules.js';
import type { View } from '../union/view.js';
import type { Past } from './past.js';

export interface Version extends FileVersion {
  source: 'write' | 'git' | 'mtime';
  /** For a direct edit. */
  text?: string;
  entries?: [Path, Value][];
  intent?: Intent;
  /** Set if it was first seen together with other versions: by top-level key, its time in their declared order. */
  declared?: Map<string, number>;
  /** The state after this version was seen half written. What it had changed by then keeps that time. */
  torn?: Snapshot;
  isMarkdown?: boolean;
  /** For a commit whose parents are known: the file in each. */
  parents?(): (Fields | undefined)[];
}

/** The merged state that a version came from. */
export interface Base {
  state: View;
  /** `likely`: there is no evidence in this version, but its agent has saved the merged state before. */
  kind: 'stated' | 'inferred' | 'likely';
}

/** What recording needs to know beyond the version itself. */
export interface Surroundings {
  agent: string;
  history: History;
  rules: Rules;
  /** The recorded state that the version was edited from. */
  origin: Snapshot | undefined;
  /** Set if the version was made from the file as it was before the origin's last commands. The origin then has that file. */
  lacksCommands?: boolean;
  /** The merged state before the version. Undefined where a write read no other agent. */
  merged: View | undefined;
  past: Past;
}

export type Standing = Pick<Surroundings, 'agent' | 'merged'>;

export interface Evidence extends Surroundings {
  version: Version;
  base: Base | undefined;
  /** Whether it repeats a copy that its file has, as a patch of the whole state does. */
  repeatsCopy: boolean;
  /** Whether a field may be a copy. `set PATH=VALUE` never is. */
  isSent(path: Path): boolean;
  /** The stamp for a field that it changes, less what it replaces. */
  stamp(path: Path): Stamp;
}

/** The base as far as it bears on a field that is not a sum. */
export function baseFor({ base, isSent }: Evidence, path: Path): Base | undefined {
  return base && base.kind !== 'likely' && isSent(path) ? base : undefined;
}

/** Whether a command adds an item or an amount to what stands at a path. */
export function addsTo({ version }: Evidence, path: Path): boolean {
  return (version.intent?.actions ?? []).some(
    (action) => (action.op === 'append' || action.op === 'incr') && isAt(action.path, path),
  );
}

/** The agent's own value before this version: the one in a note, else the one in its contribution. */
export function ownValue({ origin }: Pick<Evidence, 'origin'>, path: Path): Stamped | undefined {
  const noted = notedValue(origin?.notes, path);
  if (noted) return noted;
  const own = stampedValueAt(origin, path);
  return own && (Array.isArray(own.value) || hasOwnContent(own.value, own.stamps)) ? own : undefined;
}

/** The same as far as it counts: a removal for all may hide it. */
export function standingValue({ merged, agent }: Standing, path: Path): AgentValue | undefined {
  return merged?.agentValuesAt(path).find((one) => one.agent === agent);
}

export function othersAt({ merged, agent }: Standing, path: Path): AgentValue[] {
  return merged?.agentValuesAt(path).filter((one) => one.agent !== agent) ?? [];
}

/** Whether the agent has written a value since the base. */
export function isSinceBase(
  { agent }: Pick<Evidence, 'agent'>,
  base: View,
  path: Path,
  own: Stamped,
): boolean {
  return rankingStamp(own).at > (base.agentValuesAt(path).find((one) => one.agent === agent)?.stamp.at ?? -1);
}

/** Whether the agent's file has another agent's value there, which it saved. */
export function holdsCopy(
  origin: Snapshot | undefined,
  { path, value }: Pick<Field, 'path' | 'value'>,
): boolean {
  if (!same(valueAt(fileOf(origin), path), value)) return false;
  const own = stampedValueAt(origin, path);
  return !own || !same(own.value, value) || isCopy(rankingStamp(own));
}

/** Whether an agent's file is a merged state that it has saved. */
export function hasSavedState(origin: Snapshot | undefined): boolean {
  return origin !== undefined && (origin.file !== undefined || hasStamp(origin.stamps, isCopy));
}

/** Whether the merged value at a path has the agent's own value in it. */
export function isShown({ merged, agent }: Standing, path: Path): boolean {
  return merged?.shownAt(path).some((one) => one.agent === agent) ?? false;
}

/** The merged list at a path, by the newest of the lists that make it. */
export function shownList(state: View | undefined, path: Path): AgentValue | undefined {
  return state?.listsShownAt(path)[0];
}

/** The latest time of anything that a version can have copied. A commit's time has no fraction, and a file's lags the clock. */
export function latestBefore({ time, source }: Version): number {
  return time + (source === 'git' ? SECOND : TICK);
}

/** The base as the agent's own file would hold it: under `per_agent`, with its own entries alone. */
export function valueOfBase({ rules, agent }: Surroundings, base: View): Fields {
  return ownEntries(rules, base.valueAt([]) as Fields, agent, () => true);
}

/** Whether another agent has knowingly replaced or removed a value. It is then no loss. */
export function isSuperseded(evidence: Standing, path: Path, item?: StampedItem): boolean {
  const own = standingValue(evidence, path);
  // A null replaces no map and no list.
  const isRival = (value: Value): boolean =>
    !same(value, own?.value) && (value !== null || !own || isScalar(own.value));
  const rivals = othersAt(evidence, path).filter(({ value }) => isRival(value));
  return evidence.merged !== undefined && (!own || new Knowledge(rivals).covers(item ?? own));
}
