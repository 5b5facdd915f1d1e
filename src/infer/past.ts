// Earlier merged states: by time, by their `_base`, and as an agent was shown them.

import { TICK } from '../fs/clock.js';
import { type AgentHistory, viewAt } from '../history/agent.js';
import { candidateOf, type Entry } from '../history/snapshot.js';
import { addTo, remembered } from '../model/groups.js';
import { startsWith } from '../model/path.js';
import { spelling } from '../model/respelling.js';
import { hasStamp, isCopy, rankingStamp, saidAt } from '../model/stamp.js';
import { byCodePoint, type Path } from '../model/value.js';
import type { Project } from '../project/project.js';
import { basesRead, type Receipt, receiptsOf, type Standings, standingsOf } from '../project/reads.js';
import { type Field, stampedValueAt } from '../union/fields.js';
import { View } from '../union/view.js';
import { type Atom, atomsOf, type PastValue, PastValues } from './past-values.js';

const MAX_RECEIPTS = 8;
/** How far back one agent's history is read, however short the time. */
const MAX_ENTRIES = 1000;
/** After this many questions about atoms, an index costs less than asking every agent again. */
const MAX_PROBES = 64;

/** Which agents to ask about an atom. */
interface AtomIndex {
  /** By atom: the agents that changed it. */
  changing: Map<string, string[]>;
  /** The agents that have had an entry since the index was made. */
  newer: Set<string>;
}

export class Past {
  private readonly values = new Map<string, PastValues>();
  private readonly saved = new Map<string, PastValues>();
  private readonly bases = new Map<string, View | undefined>();
  private readonly standings = new Map<string, Standings>();
  private readonly receipts = new Map<string, Receipt[]>();
  private readonly read = new Map<number, string[]>();
  private probes = 0;
  private index: AtomIndex | undefined;

  /** The caller keeps `agents` and the `present` current, and tells `add` of each new entry. */
  constructor(
    private readonly project: Project,
    private readonly agents: ReadonlyMap<string, AgentHistory>,
    private readonly present: () => View,
    private readonly since: number,
  ) {}

  add(agent: string, entry: Entry): void {
    this.values.get(agent)?.add(entry);
    this.saved.delete(agent);
    this.index?.newer.add(agent);
  }

  viewAt(time: number): View {
    return viewAt([...this.agents.values()], this.project.rules, Math.max(time, this.since));
  }

  standingsIn(baseName: string): Standings {
    return remembered(this.standings, baseName, () => standingsOf(this.project, baseName) ?? new Map());
  }

  /** The state that a read on this checkout gave under this name. */
  noted(baseName: string): View | undefined {
    if (!this.bases.has(baseName)) {
      const standings = [...this.standingsIn(baseName)];
      const states = standings.flatMap(([name, standing]) => {
        const { history, heads: [head] = [] } = this.agents.get(name) ?? {};
        const state =
          typeof standing !== 'string'
            ? standing
            : head?.id === standing
              ? head
              : history?.snapshotOf(standing);
        return state ? candidateOf(name, state) : [];
      });
      const whole = states.length > 0 && states.length === standings.length;
      this.bases.set(baseName, whole ? new View(states, this.project.rules) : undefined);
    }
    return this.bases.get(baseName);
  }

  /** The same, unless it has the very edit that the agent made at this time. The clocks alone cannot tell which came first. */
  private readBefore(baseName: string, agent: string, time: number): View | undefined {
    const state = this.noted(baseName);
    const own = state?.states.find((one) => one.agent === agent);
    return own && hasStamp(own.stamps, (stamp) => saidAt(stamp) === time) ? undefined : state;
  }

  /** The states that were last read on this checkout. Once branches are merged, history alone no longer shows them. */
  lastRead(agent: string, before: number, count: number): View[] {
    return remembered(this.read, before, () => basesRead(this.project, before + TICK))
      .slice(0, count)
      .flatMap((baseName) => this.readBefore(baseName, agent, before) ?? []);
  }

  private receiptsOf(agent: string): Receipt[] {
    return remembered(this.receipts, agent, () => receiptsOf(this.project, agent));
  }

  /** The states in which an agent was shown a field before some time, newest first. Give `overlap` if a part of the field will do. */
  readsOf(agent: string, path: Path, before: number, shows = startsWith): { state: View; paths: Path[] }[] {
    return this.receiptsOf(agent)
      .filter(({ at, paths }) => at <= before + TICK && paths.some((shown) => shows(path, shown)))
      .slice(0, MAX_RECEIPTS)
      .flatMap(({ baseName, paths }) => {
        const state = this.readBefore(baseName, agent, before);
        return state ? { state, paths } : [];
      });
  }

  /**
   * Whether an agent may have read without being shown a value, given a test for the states that have it. Its last read of
   * the field decides. If it has never read under its name, any read on this checkout may be its own.
   */
  mayHaveMissed(agent: string, path: Path, before: number, has: (read: View) => boolean): boolean {
    const [own] = this.readsOf(agent, path, before);
    if (own) return !has(own.state);
    return this.receiptsOf(agent).length > 0 || !this.lastRead(agent, before, MAX_RECEIPTS).every(has);
  }

  /** The states in which an agent has lately read a field, then those that anyone has on this checkout. Each run of it may hold another. */
  recentReads(agent: string, path: Path, before: number): View[] {
    const own = this.readsOf(agent, path, before).map(({ state }) => state);
    return [...new Set([...own, ...this.lastRead(agent, before, MAX_RECEIPTS)])];
  }

  private valuesOf(agent: string): PastValues {
    return remembered(
      this.values,
      agent,
      () =>
        new PastValues(
          agent,
          this.project.rules,
          this.agents.get(agent)?.history.latest(this.since, MAX_ENTRIES) ?? [],
        ),
    );
  }

  private indexAtoms(): AtomIndex {
    const changing = new Map<string, string[]>();
    for (const {
      name,
      heads: [head],
    } of this.agents.values())
      if (head && head.at >= this.since && (head.stamps.touched || head.stamps.inner))
        for (const key of this.valuesOf(name).keys) addTo(changing, key, name);
    return { changing, newer: new Set() };
  }

  /** The agents that have held something at an atom's place, and maybe others. */
  private agentsAround({ key, path }: Atom): string[] {
    if (++this.probes < MAX_PROBES) return [...this.agents.keys()];
    this.index ??= this.indexAtoms();
    const { changing, newer } = this.index;
    const agents = [...this.present().agentsAround(path), ...(changing.get(key) ?? []), ...newer];
    return [...new Set(agents)].sort(byCodePoint);
  }

  /** What one agent has held at an atom's place, oldest first. */
  heldBy(agent: string, atom: Atom): PastValue[] {
    const head = this.agents.get(agent)?.heads[0];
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

  /** Whether an agent has had this very field lately. */
  hasHeld(agent: string, field: Field): boolean {
    return atomsOf([field]).every((atom) =>
      this.heldBy(agent, atom).some(({ print }) => print === spelling(atom.value)),
    );
  }

  /** What one agent's file has held there while it held more than the agent's contribution. */
  savedBy(agent: string, atom: Atom): PastValue[] {
    const { history, heads: [head] = [] } = this.agents.get(agent) ?? {};
    const read = (): PastValues => {
      const entries = history?.latest(this.since, MAX_ENTRIES) ?? [];
      return new PastValues(
        agent,
        this.project.rules,
        entries.flatMap((entry) => (entry.file ? { ...entry, changes: entry.file } : [])),
      );
    };
    return (head?.file && remembered(this.saved, agent, read).of(atom)) ?? [];
  }

  /** What all agents have held there, oldest first. */
  held(atom: Atom): PastValue[] {
    return this.agentsAround(atom)
      .flatMap((agent) => this.heldBy(agent, atom))
      .sort((a, b) => a.at - b.at);
  }

  /** The last time that another agent wrote this very value there. */
  originalOf(agent: string, atom: Atom, latest = Number.POSITIVE_INFINITY): PastValue | undefined {
    const print = spelling(atom.value);
    return this.held(atom).findLast(
      (one) => one.agent !== agent && one.print === print && !one.copied && one.at <= latest,
    );
  }

  /** The times of all entries, newest first. */
  moments(): number[] {
    const times = [...this.agents.values()].flatMap(({ history, heads }) => {
      const at = heads[0]?.at ?? 0;
      return at < this.since ? at : history.latest(this.since, MAX_ENTRIES).map((entry) => entry.at);
    });
    return [...new Set(times)].sort((a, b) => b - a);
  }
}
