import { now } from '../fs/clock.js';
import { headCommit } from '../git/run.js';
import { type AgentHistory, viewAt } from '../history/agent.js';
import type { Recorded } from '../history/new-entry.js';
import { candidateOf, type Snapshot } from '../history/snapshot.js';
import { LOOK_BACK } from '../infer/origin.js';
import { Past } from '../infer/past.js';
import type { Project } from '../project/project.js';
import type { Rules } from '../union/rules.js';
import type { View } from '../union/view.js';

/** Where each agent's history ends while entries are added, and the merged state that this gives. */
export class Tips {
  readonly rules: Rules;
  /** The commit that is checked out. */
  readonly commit: string | undefined;
  readonly past: Past;
  private view: View | undefined;
  private readonly histories: Map<string, AgentHistory>;

  constructor(project: Project, agents: readonly AgentHistory[]) {
    this.rules = project.rules;
    this.commit = project.repository && headCommit(project.repository);
    this.histories = new Map(agents.map((agent) => [agent.name, agent]));
    const newest = agents.reduce((time, { heads }) => Math.max(time, heads[0]?.observedAt ?? 0), 0);
    const since = Math.max(0, Math.min(newest, now()) - LOOK_BACK);
    this.past = new Past(project, this.histories, () => this.merged, since);
  }

  get all(): AgentHistory[] {
    return [...this.histories.values()];
  }

  get merged(): View {
    this.view ??= viewAt(this.all, this.rules);
    return this.view;
  }

  /** The agent's heads. The first is the one that merges. */
  of({ name }: AgentHistory): readonly Snapshot[] {
    return this.histories.get(name)?.heads ?? [];
  }

  set({ name, history }: AgentHistory, heads: readonly Snapshot[]): void {
    if (heads[0] !== this.histories.get(name)?.heads[0]) this.view = undefined;
    this.histories.set(name, { name, history, heads });
  }

  /** Makes a new entry the agent's first head, beside `others`. */
  add({ name, history }: AgentHistory, { entry, snapshot }: Recorded, others: readonly Snapshot[]): void {
    history.add(entry, snapshot);
    this.histories.set(name, { name, history, heads: [snapshot, ...others] });
    this.view?.set(candidateOf(name, snapshot));
    this.past.add(name, entry);
  }
}
