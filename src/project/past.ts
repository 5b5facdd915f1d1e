// Earlier merged states: by time, by version, and as an agent was shown them.

import { TICK } from '../fs/read.js';
import type { History } from '../history/history.js';

import { type Atom, type PastValue, PastValues } from '../history/past-values.js';
import { type Checkpoint, candidateOf, type Entry, type Snapshot } from '../history/snapshot.js';
import { startsWith } from '../model/path.js';
import { spelling } from '../model/respelling.js';
import { isCopy, stampIn } from '../model/stamp.js';
import type { Path } from '../model/value.js';
import { stampedAt } from '../union/fields.js';
import { MergedState, States } from '../union/merged-state.js';
import type { Project } from './project.js';
import { type Receipt, receiptsOf, standingsOf, versionsRead } from './reads.js';

const MAX_RECEIPTS = 8;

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
    return receipts
      .filter(({ at, paths }) => at <= before + TICK && paths.some((shown) => startsWith(path, shown)))
      .slice(0, MAX_RECEIPTS)
      .flatMap(({ version, at }) => {
        const state = this.noted(version);
        return state ? { state, at } : [];
      });
  }

  /** What one agent has held at an atom's place, oldest first. */
  heldBy(agent: string, atom: Atom): PastValue[] {
    const [head, history] = [this.heads.get(agent)?.[0], this.agents.get(agent)?.history];
    if (!head || !history) return [];
    // A key that has not changed since the file's first version has no history to read.
    const mayHaveChanged =
      head.at >= this.since && (head.stamps.touched || head.stamps.inner?.has(atom.path[0] as string));
    if (mayHaveChanged && !this.values.has(agent))
      this.values.set(agent, new PastValues(agent, this.project.rules, history.between(this.since)));
    const changes = mayHaveChanged ? this.values.get(agent)?.of(atom) : undefined;
    const found = changes ? undefined : stampedAt(head, atom.path);
    const stamp = found && stampIn(found);
    return (
      changes ??
      (stamp
        ? [{ agent, at: Math.min(stamp.at, head.at), print: spelling(found.value), copied: isCopy(stamp) }]
        : [])
    );
  }

  /** What all agents have held there, oldest first. */
  held(atom: Atom): PastValue[] {
    return [...this.agents.keys()].flatMap((agent) => this.heldBy(agent, atom)).sort((a, b) => a.at - b.at);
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
      return at < this.since ? at : history.between(this.since).map((entry) => entry.at);
    });
    return [...new Set(times)].sort((a, b) => b - a);
  }
}
