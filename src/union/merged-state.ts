// The merged state of one moment, for questions about single fields. Only the keys asked about are merged.

import { digest } from '../model/fingerprint.js';
import { groupBy } from '../model/groups.js';
import { startsWith } from '../model/path.js';
import { reusing } from '../model/reuse.js';
import { reachedPath, valueAt } from '../model/tree.js';
import { type Fields, type Item, identity, idOf, type Path, same, type Value } from '../model/value.js';
import { cutAll, topKeys } from './by-key.js';
import { fellowCounts } from './counts.js';
import { isKeyed } from './fields.js';
import { Holders } from './holders.js';
import type { Conflict, Merged } from './merged.js';
import { agentValuesAt, applyNotes, withNotedValues } from './notes.js';
import { relativesOf } from './plain-lists.js';
import { type AgentValue, byRank, type Candidate } from './ranking.js';
import { removalsIn, removedPath } from './removals.js';
import type { Rules } from './rules.js';
import { union } from './union.js';

/** A state that is cut to a key, with only some items of its list there. The first stays, so that the list is of the same kind. */
function cutToItems(state: Candidate, key: string, items: Item[]): Candidate {
  const list = (state.value as Fields).get(key);
  if (!Array.isArray(list)) return state;
  const kept = list.filter((item, i) => i === 0 || items.some(({ by, id }) => idOf(item, by) === id));
  return { ...state, value: new Map([[key, kept]]) };
}

/** Beyond this many items, picking them out of a list saves nothing. */
const MAX_ITEMS = 8;

/** After this many questions, an index of keys costs less than asking every agent again. */
const MAX_PROBES = 32;

/** Each agent's state. It finds the agents that have a key. */
export class States {
  private readonly byAgent = new Map<string, Candidate>();
  private byKey: Map<string, Set<string>> | undefined;
  private probes = 0;

  constructor(states: Iterable<Candidate> = []) {
    for (const state of states) this.set(state);
  }

  get all(): Candidate[] {
    return [...this.byAgent.values()];
  }

  set(state: Candidate): void {
    this.byAgent.set(state.agent, state);
    this.index(state);
  }

  private index(state: Candidate): void {
    const { byKey } = this;
    if (byKey)
      for (const key of topKeys(state)) byKey.set(key, (byKey.get(key) ?? new Set()).add(state.agent));
  }

  /** The states that have a key, or may have a note on it. */
  holding(key: string): Candidate[] {
    if (++this.probes === MAX_PROBES) {
      this.byKey = new Map();
      for (const state of this.byAgent.values()) this.index(state);
    }
    const agents = this.byKey ? (this.byKey.get(key) ?? []) : this.byAgent.keys();
    return [...agents]
      .map((agent) => this.byAgent.get(agent) as Candidate)
      .filter(({ value, notes }) => notes || (value as Fields).has(key));
  }
}

function remembered<T>(work: (key: string) => T): (path: Path) => T {
  const results = new Map<string, T>();
  return (path) => {
    const key = path[0] as string;
    if (!results.has(key)) results.set(key, work(key));
    return results.get(key) as T;
  };
}

export class MergedState {
  private readonly holders = remembered((key) => cutAll(new Set([key]), this.states.holding(key)));
  private readonly noted = remembered((key) => {
    const states = this.states.holding(key);
    const noted = states.some(({ notes }) => notes) ? applyNotes(this.holders([key]), this.rules) : states;
    return new Holders(noted, ({ value }) => (value as Fields).get(key) ?? null);
  });
  /** The union of the top-level key that a path starts with. */
  readonly unionAt = remembered((key) => union(this.holders([key]), this.rules));

  constructor(
    private readonly states: States,
    readonly rules: Rules,
  ) {}

  valueAt(path: Path): Value | undefined {
    return valueAt(this.unionAt(path).root.value, path);
  }

  /** The conflicts at, above and below some paths, and maybe others. A long list is not merged for a few of its items. */
  conflictsAround(paths: Path[]): Conflict[] {
    return [...groupBy(paths, ([key]) => key as string)].flatMap(([key, under]) => {
      const items = under
        .map(([, step]) => step)
        .filter((step) => typeof step === 'object' && step.by !== '') as Item[];
      const holders = this.holders([key]);
      const few =
        items.length === under.length &&
        items.length <= MAX_ITEMS &&
        this.rules.governing([key]).rule === 'newest';
      if (!few || holders.some(({ notes }) => notes?.size)) return this.unionAt([key]).conflicts;
      return union(
        holders.map((state) => cutToItems(state, key, items)),
        this.rules,
      ).conflicts;
    });
  }

  /** The agents' states at the key that a path starts with, with what was removed for all still in them. */
  readonly statesAt = remembered((key) => withNotedValues(this.holders([key]), this.rules));

  /** Whether someone has removed this, or something around it, for all. */
  wasRemoved(path: Path): boolean {
    return removalsIn(this.states.holding(path[0] as string)).some((note) =>
      startsWith(path, removedPath(note)),
    );
  }

  /** What each agent holds at a path, or in the way of it. */
  agentValuesAt(path: Path): AgentValue[] {
    return agentValuesAt(this.noted(path).at(path.slice(1)), path);
  }

  /** The agent values that the merged value at a path shows, newest first. */
  shownAt(path: Path): AgentValue[] {
    const { value: root } = this.unionAt(path).root;
    const merged = valueAt(root, reachedPath(root, path));
    const values = merged === undefined ? [] : this.agentValuesAt(path).sort(byRank);
    const [newest] = values;
    const relatives = new Set(newest && [...relativesOf(newest, values), ...fellowCounts(newest, values)]);
    const isPart = ({ value }: AgentValue): boolean =>
      merged instanceof Map
        ? value instanceof Map
        : Array.isArray(merged) && Array.isArray(value) && isKeyed(merged, 'newest');
    return values.filter((one) => relatives.has(one) || isPart(one) || same(one.value, merged));
  }

  get whole(): Merged {
    return union(this.states.all, this.rules).root;
  }

  get version(): string {
    return versionOf(this.whole);
  }
}

const versions = new WeakMap<Merged, string>();
const identitiesOf = reusing<Merged, string>();

function identityOf({ step, value }: Merged): string {
  return `${JSON.stringify(step)}:${identity(value)}`;
}

/** A hash of the merged values. It starts with a letter, so that no YAML reader takes it for a number. */
export function versionOf(root: Merged): string {
  const version =
    versions.get(root) ?? `a${digest(identitiesOf(root.parts ?? [], identityOf).join()).slice(1)}`;
  versions.set(root, version);
  return version;
}
