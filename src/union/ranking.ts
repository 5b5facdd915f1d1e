// The order of the agents' values at one place, and what the losers are to the winner.

import { contentStep, fingerprint } from '../model/fingerprint.js';
import type { Notes } from '../model/note.js';
import { isRespelled } from '../model/respelling.js';
import {
  everyStamp,
  isCopy,
  isStatedCopy,
  type Known,
  newest,
  type Stamp,
  type Stamped,
  type Stamps,
  stampsOfChild,
  stampsOfPart,
} from '../model/stamp.js';
import { childOf } from '../model/tree.js';
import { byCodePoint, isScalar, itemOf, type Step, type Value } from '../model/value.js';

/** What one agent holds at one place. */
export interface Candidate extends Stamped {
  agent: string;
  /** Only for an agent's whole state. */
  notes?: Notes;
}

/** A candidate with the stamp that it ranks by. */
export interface AgentValue extends Candidate {
  stamp: Stamp;
}

export function agentValueOf({ agent, value, stamps }: Candidate): AgentValue {
  return { agent, value, stamps, stamp: newest(value, stamps) };
}

export function byStamp(a: AgentValue, b: AgentValue): number {
  return a.stamp === b.stamp
    ? 0
    : b.stamp.at - a.stamp.at || Number(isCopy(a.stamp)) - Number(isCopy(b.stamp));
}

/** Newest first. An original precedes its copies; other equal times go to the last name. */
export function byRank(a: AgentValue, b: AgentValue): number {
  return byStamp(a, b) || byCodePoint(b.agent, a.agent);
}

export function authors(values: AgentValue[]): string[] {
  const originals = values.filter(({ stamp }) => !isCopy(stamp));
  return (originals.length ? originals : values).map(({ agent }) => agent);
}

/** Whether a value is more than copies from a stated base. */
export function hasOwnContent(value: Value, stamps: Stamps): boolean {
  if (!stamps.inner || isScalar(value)) return !isStatedCopy(stamps.touched ?? stamps.stamp);
  if (value instanceof Map) {
    for (const [key, child] of value) if (hasOwnContent(child, stampsOfChild(stamps, key))) return true;
    return value.size === 0 && !isStatedCopy(stamps.touched ?? stamps.stamp);
  }
  const itself = !isStatedCopy(stamps.touched ?? stamps.stamp);
  const speaks = (item: Value): boolean => {
    const step = itemOf(item);
    return step ? hasOwnContent(item, stampsOfPart(stamps, step, item)) : itself;
  };
  return value.length ? value.some(speaks) : itself;
}

/** Tells whether a stamp is a copy's whose original's agent still holds the field. */
export function originalStillHeld(holders: { agent: string }[]): (stamp: Stamp) => boolean {
  let agents: Set<string> | undefined;
  return (stamp) => {
    if (!isCopy(stamp)) return false;
    agents ??= new Set(holders.map(({ agent }) => agent));
    return stamp.of === undefined || agents.has(stamp.of);
  };
}

/** What the writers of some values knew, and so replaced. */
export class Knowledge {
  private readonly times = new Map<string, number>();

  constructor(values: Iterable<Stamped>, more?: readonly Known[]) {
    this.learn(more);
    for (const { value, stamps } of values) {
      // A map that took the place of a scalar has that noted on one of its fields.
      for (const { replaces } of value instanceof Map ? everyStamp(stamps) : [stamps.touched ?? stamps.stamp])
        this.learn(replaces);
    }
  }

  private find(value: Value, { at }: Stamp): Known | undefined {
    if (this.times.size === 0) return undefined;
    const print = fingerprint(value);
    const upTo = this.times.get(print);
    return upTo !== undefined && upTo >= at ? [print, upTo] : undefined;
  }

  private learn(known: readonly Known[] = []): void {
    for (const [print, upTo] of known) this.times.set(print, Math.max(upTo, this.times.get(print) ?? 0));
  }

  /** The latest time up to which anything is known. Zero if nothing is. */
  get latest(): number {
    return [...this.times.values()].reduce((a, b) => Math.max(a, b), 0);
  }

  covers(value: Value, stamp: Stamp): boolean {
    return this.find(value, stamp) !== undefined;
  }

  /** What is known of a value, and of its items. */
  about({ value, stamps, stamp }: AgentValue): Known[] {
    const items = Array.isArray(value) && this.times.size ? value : [];
    const found = items.map((item) => this.find(item, stampsOfChild(stamps, contentStep(item)).stamp));
    return [this.find(value, stamp), ...found].filter((known) => known !== undefined);
  }

  touches(value: AgentValue): boolean {
    return this.about(value).length > 0;
  }
}

export interface Losers {
  /** Overridden by someone who did not know them. */
  overridden: AgentValue[];
  /** Knowingly replaced. */
  replaced: AgentValue[];
  /** Taken for no edit, by a guess. As edits they would have won, so they are conflicts too. */
  stale: AgentValue[];
}

/** Sorts out the values that lost. A copy of a value that has moved on is none of the three. */
export function sortLosers(winner: AgentValue, losers: AgentValue[], all: AgentValue[]): Losers {
  const sorted: Losers = { overridden: [], replaced: [], stale: [] };
  const knowledge = new Knowledge(losers.length ? all : []);
  const isEcho = originalStillHeld(all);
  for (const loser of losers) {
    const { value, stamp } = loser;
    // An owner's value can beat a newer one, which the owner cannot have known.
    const replaced = stamp.at < winner.stamp.at && knowledge.covers(value, stamp);
    if (!replaced && !isEcho(stamp)) sorted.overridden.push(loser);
    else if ((stamp.sentAt ?? 0) > winner.stamp.at && !isRespelled(winner.value, value))
      sorted.stale.push(loser);
    else if (!isCopy(stamp)) sorted.replaced.push(loser);
  }
  return sorted;
}

/** What an agent holds one step further in, if anything. */
export function candidateBelow({ agent, value, stamps }: Candidate, step: Step): Candidate | undefined {
  const child = childOf(value, step);
  return child === undefined ? child : { agent, value: child, stamps: stampsOfPart(stamps, step, child) };
}

export function byName(a: Candidate, b: Candidate): number {
  return byCodePoint(a.agent, b.agent);
}
