// A save may name a base that was read on another branch, and so is recorded by a guess. Once the branches meet, it can be recorded exactly.

import type { Agent } from '../history/agent.js';
import { type Entry, fileOf, type Snapshot } from '../history/snapshot.js';
import { statedBase } from '../infer/base.js';
import type { Version } from '../infer/evidence.js';
import type { Past } from '../infer/past.js';
import { highestStamp } from '../model/stamp.js';
import type { Fields } from '../model/value.js';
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
    const state = guess && statedBase(past, base as string, clues);
    if (!state) return [];
    // The base may have had an edit of this agent's that only a reader in another clone has seen.
    const read = state.states.find((one) => one.agent === agent.name);
    const isAhead = origin && read && highestStamp(read.stamps) > origin.maxStamp;
    return {
      origin: isAhead
        ? { ...origin, value: read.value as Fields, stamps: read.stamps, notes: read.notes }
        : origin,
      guess,
      version: { value, hash, base, git, time: observedAt, source: source as Version['source'] },
    };
  });
}
