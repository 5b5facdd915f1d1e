// One place in the agents' states, and what each agent holds there. It is an index, and decides nothing.

import { groupBy, remembered } from '../model/groups.js';
import { hasStamp } from '../model/stamp.js';
import { canHold, childOf, idBy } from '../model/tree.js';
import { type Fields, isScalar, type Path, type Step, stepKey, type Value } from '../model/value.js';
import { sortOf, winnerOf } from './decide.js';
import {
  type AgentValue,
  agentValueOf,
  type Candidate,
  candidateBelow,
  hasOwnContent,
  Knowledge,
} from './ranking.js';
import type { Rule } from './rule-table.js';

/** Finds the holders of a child, for steps of one kind. */
class ChildIndex {
  /** The agents whose value has no such children, since it is of another shape. */
  readonly inTheWay = new Set<string>();
  /** The agents that are still asked one by one, each with how many more questions that is worth. */
  private readonly unlisted = new Map<string, number>();
  /** By child: the agents that have it, or once had. Most children have one, and a set for each would fill the heap. */
  private readonly listed = new Map<string, string | Set<string>>();

  constructor(private readonly kind: Step) {}

  put(agent: string, value: Value | undefined): void {
    this.inTheWay.delete(agent);
    this.unlisted.delete(agent);
    if (value === undefined) return;
    if (!canHold(value, this.kind)) this.inTheWay.add(agent);
    else this.unlisted.set(agent, value instanceof Map ? value.size : (value as Value[]).length);
  }

  /** An agent's children are listed once it has been asked as often as it has children, so neither way costs much more than the other would have. */
  holdersOf(step: Step, held: ReadonlyMap<string, Candidate>): string[] {
    const listed = this.listed.get(typeof step === 'string' ? step : step.id);
    const found = new Set(typeof listed === 'string' ? [listed] : listed);
    for (const [agent, left] of this.unlisted) {
      const { value } = held.get(agent) as Candidate;
      if (childOf(value, step) !== undefined) found.add(agent);
      if (left > 0) this.unlisted.set(agent, left - 1);
      else this.list(agent, value);
    }
    return [...found];
  }

  private list(agent: string, value: Value): void {
    const { kind, listed } = this;
    const names =
      typeof kind === 'string'
        ? (value as Fields).keys()
        : (value as Value[]).map((item) => idBy(item, kind.by));
    for (const name of names) {
      if (name === undefined) continue;
      const others = listed.get(name) ?? agent;
      if (typeof others !== 'string') others.add(agent);
      else listed.set(name, others === agent ? agent : new Set([others, agent]));
    }
    this.unlisted.delete(agent);
  }
}

/** Up to this many holders are all asked, and get no index. */
export const FEW = 8;

export class Place {
  readonly held = new Map<string, Candidate>();
  /** By the key that names items. A map's keys are under `undefined`. */
  private readonly indexes = new Map<string | undefined, ChildIndex>();
  /** Those with many holders, each with how many of the `changes` it has taken in. */
  private readonly children = new Map<string, { place: Place; seen: number }>();
  /** The agent of each `put`, in order. */
  readonly changes: string[] = [];
  /** Of each sort of value, the one that `winnerOf` chose, as of so many `changes`. */
  private leaders: AgentValue[] = [];
  private ranked = 0;
  /** By agent: up to which time it knew the values that it replaced. */
  private readonly knowing = new Map<string, number>();

  put(agent: string, held: Candidate | undefined): void {
    if (held) this.held.set(agent, held);
    else if (!this.held.delete(agent)) return;
    this.changes.push(agent);
    for (const index of this.indexes.values()) index.put(agent, held?.value);
  }

  indexFor(step: Step): ChildIndex {
    const by = typeof step === 'string' ? undefined : step.by;
    return remembered(this.indexes, by, () => {
      const index = new ChildIndex(step);
      for (const { agent, value } of this.held.values()) index.put(agent, value);
      return index;
    });
  }

  /** The place one step further in, or the few agents that may have something there. */
  below(step: Step): Place | string[] {
    const { held, changes, children } = this;
    const key = typeof step === 'string' ? `.${step}` : `[${stepKey(step)}`;
    const known = children.get(key);
    const kept = known && changes.length - known.seen <= known.place.held.size ? known : undefined;
    const agents = kept ? changes.slice(kept.seen) : this.indexFor(step).holdersOf(step, held);
    if (!kept && agents.length <= FEW) return agents;
    const place = kept?.place ?? new Place();
    for (const agent of agents) {
      const above = held.get(agent);
      place.put(agent, above && candidateBelow(above, step));
    }
    children.set(key, { place, seen: changes.length });
    return place;
  }

  /** The agents that can win here, and those that may have known a value of the time `since`. */
  contenders(path: Path, rule: Rule, since: number | undefined): string[] {
    const changed = this.changes.slice(this.ranked);
    this.ranked = this.changes.length;
    const former = this.leaders.filter(({ agent }) => changed.includes(agent));
    if (changed.length) this.rank(this.leaders, changed, path, rule);
    // If a leader has lost ground, a value that it had beaten may lead now. A map or a list may have been
    // changed in place, and then nothing shows how it stood.
    if (former.some((leader) => !isScalar(leader.value) || this.leaders.includes(leader)))
      this.rank([], this.held.keys(), path, rule);
    const agents = this.leaders.map(({ agent }) => agent);
    if (since !== undefined) for (const [agent, upTo] of this.knowing) if (upTo >= since) agents.push(agent);
    return agents;
  }

  private rank(leaders: AgentValue[], agents: Iterable<string>, path: Path, rule: Rule): void {
    const values = [...leaders];
    for (const agent of agents) {
      const held = this.held.get(agent);
      if (!held || !hasOwnContent(held.value, held.stamps)) continue;
      values.push(agentValueOf(held));
      if (hasStamp(held.stamps, ({ replaces }) => replaces !== undefined))
        this.knowing.set(agent, new Knowledge([held]).latest);
    }
    this.leaders = Array.from(groupBy(values, ({ value }) => sortOf(value, rule)).values(), (alike) =>
      winnerOf(alike, path, rule),
    );
  }
}
