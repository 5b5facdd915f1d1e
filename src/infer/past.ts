// Earlier merged states: by time, by version, and as an agent was shown them.

import { TICK } from '../fs/clock.js';
import type { History } from '../history/history.js';
import { type Checkpoint, candidateOf, type Entry, type Snapshot } from '../history/snapshot.js';
import { addTo } from '../model/groups.js';
import { startsWith } from '../model/path.js';
import { spelling } from '../model/respelling.js';
import { isCopy, rankingStamp } from '../model/stamp.js';
import { byCodePoint, type Path } from '../model/value.js';
import type { Project } from '../project/project.js';
import { type Receipt, receiptsOf, standingsOf, versionsRead } from '../project/reads.js';
import { stampedValueAt } from '../union/fields.js';
import { Holders } from '../union/holders.js';
import { MergedState, States } from '../union/merged-state.js';
import { type Atom, type PastValue, PastValues } from './past-values.js';

const MAX_RECEIPTS = 8;
/** How far back one agent's history is read, however short the time. */
const MAX_ENTRIES = 1000;
/** After this many questions about atoms, an index costs less than asking every agent again. */
const MAX_PROBES = 64;

/** Which agents to ask about an atom. */
interface AtomIndex {
  holding: Holders<{ agent: string }>;
  /** By atom: the agents that changed it. */
  changing: Map<string, string[]>;
  /** The agents that have had an entry since the index was made. */
  newer: Set<string>;
}

/** An agent, as far as its past goes. */
export interface AgentHistory {
  name: string;
  history: History;
}

export class Past {
  private readonly agents: Map<string, AgentHistory>;
  private readonly values = new Map<string, PastValues>();
  private readonly versions = new Map<string, MergedState | undefined>();
  private readonly receipts = new Map<string, Receipt[]>();
  private probes = 0;
  private index: AtomIndex | undefined;

  /** `heads` is kept current by the caller, who also tells `add` of each new entry. */
  constructor(
    private readonly project: Project,
    agents: readonly AgentHistory[],
    private readonly heads: Map<string, readonly Snapshot[]>,
    private readonly since: number,
  ) {
    this.agents = new Map(agents.map((agent) => [agent.name, agent]));
  }

  add(agent: string, entry: Entry): void {
    this.values.get(agent)?.add(entry);
    this.index?.newer.add(agent);
  }

  private stateOf(states: [string, Checkpoint | undefined][]): MergedState {
    const candidates = states.flatMap(([agent, state]) => (state ? candidateOf(agent, state) : []));
    return new MergedState(new States(candidates), this.project.rules);
  }

  stateAt(moment: number): MergedState {
    const time = Math.max(moment, this.since);
    return this.stateOf(
      [...this.agents.values()].map(({ name, history }) => {
        const head = this.heads.get(name)?.[0];
        return [name, head && head.at > time ? history.snapshotBefore(time + 1) : head];
      }),
    );
  }

  /** The state that a read on this checkout gave under this version. */
  noted(version: string): MergedState | undefined {
    if (!this.versions.has(version)) {
      const states = [...(standingsOf(this.project, version) ?? [])].map(
        ([agent, standing]): [string, Checkpoint | undefined] => {
          const head = this.heads.get(agent)?.[0];
          if (typeof standing !== 'string') return [agent, standing];
          return [agent, head?.id === standing ? head : this.agents.get(agent)?.history.snapshotOf(standing)];
        },
      );
      this.versions.set(
        version,
        states.length && states.every(([, state]) => state) ? this.stateOf(states) : undefined,
      );
    }
    return this.versions.get(version);
  }

  /** The states that were last read on this checkout. Once branches are merged, history alone no longer shows them. */
  lastRead(before: number, count: number): MergedState[] {
    return versionsRead(this.project, before + TICK)
      .slice(0, count)
      .flatMap((version) => this.noted(version) ?? []);
  }

  /** The states in which an agent was shown a field before some time, newest first. */
  readsOf(agent: string, path: Path, before: number): { state: MergedState; at: number }[] {
    const receipts = this.receipts.get(agent) ?? receiptsOf(this.project, agent);
    this.receipts.set(agent, receipts);
    if (receipts.length === 0) return [];
    return receipts
      .filter(({ at, paths }) => at <= before + TICK && paths.some((shown) => startsWith(path, shown)))
      .slice(0, MAX_RECEIPTS)
      .flatMap(({ version, at }) => {
        const state = this.noted(version);
        return state ? { state, at } : [];
      });
  }

  private valuesOf(agent: string): PastValues {
    const values =
      this.values.get(agent) ??
      new PastValues(
        agent,
        this.project.rules,
        this.agents.get(agent)?.history.latest(this.since, MAX_ENTRIES) ?? [],
      );
    this.values.set(agent, values);
    return values;
  }

  private indexAtoms(): AtomIndex {
    const heads = [...this.heads].flatMap(([agent, [head]]) => (head ? { agent, ...head } : []));
    const changing = new Map<string, string[]>();
    for (const { agent, at, stamps } of heads)
      if (at >= this.since && (stamps.touched || stamps.inner))
        for (const key of this.valuesOf(agent).keys) addTo(changing, key, agent);
    const holding = new Holders(heads, ({ value }) => value);
    return { holding, changing, newer: new Set() };
  }

  /** The agents that have held something at an atom's place, and maybe others. */
  private agentsAround({ key, path }: Atom): string[] {
    if (++this.probes < MAX_PROBES) return [...this.agents.keys()];
    this.index ??= this.indexAtoms();
    const { holding, changing, newer } = this.index;
    const agents = [...holding.at(path).map(({ agent }) => agent), ...(changing.get(key) ?? []), ...newer];
    return [...new Set(agents)].sort(byCodePoint);
  }

  /** What one agent has held at an atom's place, oldest first. */
  heldBy(agent: string, atom: Atom): PastValue[] {
    const head = this.heads.get(agent)?.[0];
    if (!head) return [];
    // A key that has not changed since the file's first version has no history to read.
    const mayHaveChanged =
      head.at >= this.since && (head.stamps.touched || head.stamps.inner?.has(atom.path[0] as string));
    const changes = mayHaveChanged ? this.valuesOf(agent).of(atom) : undefined;
    const found = changes ? undefined : stampedValueAt(head, atom.path);
    const stamp = found && rankingStamp(found);
    return (
      changes ??
      (stamp
        ? [{ agent, at: Math.min(stamp.at, head.at), print: spelling(found.value), copied: isCopy(stamp) }]
        : [])
    );
  }

  /** What all agents have held there, oldest first. */
  held(atom: Atom): PastValue[] {
    return this.agentsAround(atom)
      .flatMap((agent) => this.heldBy(agent, atom))
      .sort((a, b) => a.at - b.at);
  }

  /** The last time that another agent wrote this very value there. */
  originalOf(agent: string, atom: Atom): PastValue | undefined {
    const print = spelling(atom.value);
    return this.held(atom).findLast((one) => one.agent !== agent && one.print === print && !one.copied);
  }

  /** The times of all entries, newest first. */
  moments(): number[] {
    const times = [...this.agents.values()].flatMap(({ name, history }) => {
      const at = this.heads.get(name)?.[0]?.at ?? 0;
      return at < this.since ? at : history.latest(this.since, MAX_ENTRIES).map((entry) => entry.at);
    });
    return [...new Set(times)].sort((a, b) => b - a);
  }
}
