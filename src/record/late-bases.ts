// A save may name a base that was read on another branch, which history does not hold whole. If the save is recorded by a
// guess, it can be recorded exactly once the branches meet.

import type { Agent } from '../history/agent.js';
import { entryFor, finishReturn, type Recorded } from '../history/new-entry.js';
import { type Entry, fileOf, type Snapshot } from '../history/snapshot.js';
import { statedBase } from '../infer/base.js';
import { latestBefore, type Version } from '../infer/evidence.js';
import type { Past } from '../infer/past.js';
import { isOfPart } from '../project/versions.js';
import { fieldsIn } from '../union/fields.js';
import type { Rules } from '../union/rules.js';

/** How many of an agent's last entries are looked through. */
const MAX_ENTRIES = 50;

export interface LateSave {
  /** The states before it, and after it as it was guessed. */
  origin: Snapshot | undefined;
  guess: Snapshot;
  version: Version;
}

/**
 * An agent's base may hold its own direct edits that history lacks, as when they were read on a branch that was then
 * squashed. A save from that base does not make them again, so this gives an entry for them.
 */
export function editInBase(
  { name, history }: Agent,
  save: Version,
  past: Past,
  rules: Rules,
): Recorded | undefined {
  const standing = save.base === undefined ? undefined : past.standingsIn(save.base).get(name);
  if (typeof standing !== 'object' || !standing.edit) return undefined;
  const { hash, time, parent } = standing.edit;
  // A save that changes nothing leaves the base its name, so a later read may have noted that save in it.
  if (hash === save.hash || time > latestBefore(save)) return undefined;
  const origin = parent === undefined ? undefined : history.snapshotOf(parent);
  if (origin?.id !== parent || history.allBetween(origin?.at ?? 0).some((one) => one.hash?.startsWith(hash)))
    return undefined;
  return finishReturn(origin, entryFor(origin, standing.edit, 'mtime'), standing, rules);
}

/** Whether history may have come from elsewhere since the last merge. Only that can bring a base. */
export function hasArrivals(agents: readonly Agent[]): boolean {
  return agents.some(({ cached, heads }) => heads[0]?.id !== cached?.head?.id);
}

function guessedEntries({ history, heads: [head] }: Agent): Entry[] {
  const found: Entry[] = [];
  let count = 0;
  for (const entry of history.ancestry(head?.base === undefined ? undefined : head.id)) {
    if (entry.base === undefined || ++count > MAX_ENTRIES) break;
    if (entry.guessed && !isOfPart(entry.base)) found.unshift(entry);
  }
  const isMended = ({ id, at }: Entry): boolean =>
    history.allBetween(at + 1, at + 2).some(({ parent, source }) => parent === id && source === 'restored');
  return found.filter((entry) => !isMended(entry));
}

/** The agent's saves that stand as guesses, though their bases are known by now. Oldest first. */
export function lateSaves(agent: Agent, past: Past, rules: Rules): LateSave[] {
  const { history } = agent;
  return guessedEntries(agent).flatMap(({ id, parent, hash, base, observedAt, source, git }) => {
    const guess = history.snapshotOf(id);
    const value = fileOf(guess);
    const origin = parent === undefined ? undefined : history.snapshotOf(parent);
    const clues = { agent: agent.name, origin, document: () => fieldsIn(rules, value) };
    if (!guess || !statedBase(past, base as string, clues)) return [];
    const version = { value, hash, base, git, time: observedAt, source: source as Version['source'] };
    return { origin: editInBase(agent, version, past, rules)?.snapshot ?? origin, guess, version };
  });
}
