// The agents' states, and which few of them bear on a path. It only shortlists: the union decides.

import { byCodePoint, type Path, type Step } from '../model/value.js';
import { FEW, Place } from './place.js';
import { byName, type Candidate } from './ranking.js';
import { behaviourOf } from './rule-table.js';
import type { Rules } from './rules.js';

export class States {
  private readonly root = new Place();
  private sorted: Candidate[] | undefined;
  private questions = 0;

  constructor(states: Iterable<Candidate>) {
    for (const state of states) this.set(state);
  }

  /** Call it also for a state that was changed in place. */
  set(state: Candidate): void {
    this.root.put(state.agent, state);
    this.sorted = undefined;
  }

  /** The agent of each `set`, in order. */
  get changes(): readonly string[] {
    return this.root.changes;
  }

  /** In order of name, as every list of states is. */
  get all(): readonly Candidate[] {
    this.sorted ??= [...this.root.held.values()].sort(byName);
    return this.sorted;
  }

  /** The states of some agents, as far as they have one. */
  named(agents: string[]): Candidate[] {
    const names = agents.length > 1 ? [...new Set(agents)].sort(byCodePoint) : agents;
    return names.map((agent) => this.root.held.get(agent)).filter((state) => state !== undefined);
  }

  /** The agents that have a value at a path or in the way of it, and maybe others. */
  agentsAround(path: Path): string[] {
    return this.along(path, (place, depth) => [
      ...(depth < path.length ? place.indexFor(path[depth] as Step).inTheWay : place.held.keys()),
    ]);
  }

  /** Their states. For the first few questions, asking everyone costs less than an index. */
  around(path: Path): readonly Candidate[] {
    return ++this.questions < FEW ? this.all : this.named(this.agentsAround(path));
  }

  /** Of those, enough to tell who wins, and whether a value of the time `since` was known. Only for a rule that picks one. */
  contenders(path: Path, rules: Rules, since?: number): string[] {
    return this.along(path, (place, depth) => {
      const step = path[depth];
      const isNull = (agent: string): boolean => place.held.get(agent)?.value === null;
      if (step !== undefined && [...place.indexFor(step).inTheWay].every(isNull)) return [];
      const here = path.slice(0, depth);
      const { rule } = rules.governing(here);
      return behaviourOf(rule).picksOne ? place.contenders(here, rule, since) : [...place.held.keys()];
    });
  }

  /** Joins what `pick` gives for each place on a path that has many holders. Where they get few, all count. */
  private along(path: Path, pick: (place: Place, depth: number) => string[]): string[] {
    let agents: string[] = [];
    let place = this.root;
    for (const [depth, step] of path.entries()) {
      if (place.held.size <= FEW) return [...agents, ...place.held.keys()];
      if (depth > 0) agents = agents.concat(pick(place, depth));
      const next = place.below(step);
      if (Array.isArray(next)) return agents.concat(next);
      place = next;
    }
    return agents.concat(pick(place, path.length));
  }
}
