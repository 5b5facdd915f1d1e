// The order of the agents' values at one place, and what the losers are to the winner.

import { fingerprint } from '../model/fingerprint.js';
import type { Notes } from '../model/note.js';
import { isRespelled } from '../model/respelling.js';
import {
  type Basis,
  everyStamp,
  isCopy,
  isStatedCopy,
  type Known,
  newest,
  type Stamp,
  type Stamped,
  type Stamps,
  saidAt,
  stampedItems,
  stampsOfChild,
  stampsOfPart,
} from '../model/stamp.js';
import { childOf } from '../model/tree.js';
import { byCodePoint, isScalar, itemOf, type Step, type Value } from '../model/value.js';
import type { Party } from './merged.js';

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

/** A value, or an item of a plain list. */
type Said = Pick<AgentValue, 'value' | 'stamp'> & { print?: string; name?: string };

const FIRMEST: Basis[] = ['proven', 'presumed', 'unseen'];

/** What the writers of some values replaced. */
export class Knowledge {
  /** By fingerprint: for each basis, what reaches furthest. */
  private readonly known = new Map<string, Known[]>();

  constructor(values: Iterable<Stamped>, more?: readonly Known[]) {
    this.learn(more);
    for (const { value, stamps } of values) {
      // A map that took the place of a scalar has that noted on one of its fields.
      for (const { replaces } of value instanceof Map ? everyStamp(stamps) : [stamps.touched ?? stamps.stamp])
        this.learn(replaces);
    }
  }

  private learn(known: readonly Known[] = []): void {
    for (const one of known) {
      const all = this.known.get(one[0]) ?? [];
      if (all.some(([, upTo, basis]) => basis === one[2] && upTo >= one[1])) continue;
      this.known.set(one[0], [...all.filter(([, , basis]) => basis !== one[2]), one]);
    }
  }

  private find({ value, stamp, print, name = '' }: Said): Known[] {
    const keys = this.known.size ? [print ?? fingerprint(value), name] : [];
    return keys.flatMap((key) => this.known.get(key) ?? []).filter(([, upTo]) => upTo >= stamp.at);
  }

  /** The latest time up to which anything is known. Zero if nothing is. */
  get latest(): number {
    return [...this.known.values()].flat().reduce((time, [, upTo]) => Math.max(time, upTo), 0);
  }

  /** Undefined if nobody has replaced it. Proof does not reach to what its agent has said again since. */
  firmness(said: Said): Basis | undefined {
    const found = this.find(said).map(([, upTo, basis]) =>
      basis === 'proven' && upTo < saidAt(said.stamp) ? 'presumed' : basis,
    );
    return FIRMEST.find((basis) => found.includes(basis));
  }

  /** Whether its replacer knew it, or is presumed to have. */
  covers(said: Said): boolean {
    return this.find(said).some(([, , basis]) => basis !== 'unseen');
  }

  /** What is known of a value, and of its items. */
  about(held: AgentValue): Known[] {
    const items = Array.isArray(held.value) && this.known.size ? stampedItems(held) : [];
    return [held, ...items].flatMap((one) => this.find(one));
  }

  touches(value: AgentValue): boolean {
    return this.about(value).length > 0;
  }
}

export interface Losers {
  /** Overridden by someone who did not know them. */
  overridden: AgentValue[];
  /** Knowingly replaced. */
  replaced: (AgentValue & Pick<Party, 'inSight'>)[];
  /** Taken for no edit, by a guess. As edits they would have won, so they are conflicts too. */
  stale: AgentValue[];
}

/** Sorts out the values that lost. */
export function sortLosers(winner: AgentValue, losers: AgentValue[], all: AgentValue[]): Losers {
  const sorted: Losers = { overridden: [], replaced: [], stale: [] };
  const knowledge = new Knowledge(losers.length ? all : []);
  const isEcho = originalStillHeld(all);
  for (const loser of losers) {
    const { value, stamp } = loser;
    // An owner's value can beat a newer one, which the owner cannot have known.
    const firmness = stamp.at < winner.stamp.at ? knowledge.firmness(loser) : undefined;
    if ((firmness ?? 'unseen') === 'unseen' && !isEcho(stamp)) sorted.overridden.push(loser);
    else if ((stamp.sentAt ?? 0) > winner.stamp.at && !isRespelled(winner.value, value))
      sorted.stale.push(loser);
    else if (firmness !== 'proven' && !isRespelled(winner.value, value))
      sorted.replaced.push({ ...loser, inSight: value });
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
