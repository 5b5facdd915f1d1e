import type { Entry, Snapshot } from '../history/snapshot.js';
import { holdsValue } from '../model/note.js';
import { formatPath } from '../model/path.js';
import { valueAt } from '../model/tree.js';
import { isScalar, itemOf, type Path, type Value } from '../model/value.js';
import { stampedValueAt } from '../union/fields.js';
import { type AgentValue, agentValueOf, byRank, hasOwnContent } from '../union/ranking.js';

/** A path at which agents' values compete. */
export interface Place {
  path: Path;
  key: string;
  owner: string | undefined;
  whole: boolean;
}

interface Contest {
  /** The agents whose values here must be looked up again. */
  stale: string[];
  /** Undefined until someone first asks who leads. */
  sides?: Map<string, AgentValue>;
  leader?: AgentValue;
}

/** Knows whose value stands at any place as history is played, without asking every agent each time. */
export class Leaders {
  private readonly contests = new Map<string, Contest>();

  /** `states` is kept current by the caller. `initial` are the agents that were there at the start. */
  constructor(
    private readonly states: Map<string, Snapshot>,
    private readonly initial: string[],
  ) {}

  at({ path, key, owner }: Place): AgentValue | undefined {
    let contest = this.contests.get(key);
    if (!contest && this.initial.length === 0) return undefined;
    contest ??= { stale: [] };
    this.contests.set(key, contest);
    const stale = contest.sides ? contest.stale : [...this.initial, ...contest.stale];
    const sides = contest.sides ?? new Map<string, AgentValue>();
    let { leader } = contest;
    let deposed = false;
    for (const agent of stale) {
      const state = this.states.get(agent) as Snapshot;
      const note = state.notes?.get(key);
      const found =
        note && holdsValue(note)
          ? { value: note.value ?? null, stamps: note.stamps }
          : stampedValueAt(state, path);
      const side =
        found && hasOwnContent(found.value, found.stamps) ? agentValueOf({ agent, ...found }) : undefined;
      if (side) sides.set(agent, side);
      else sides.delete(agent);
      if (side && (!leader || byRank(side, leader) <= 0)) leader = side;
      else deposed ||= leader?.agent === agent;
    }
    if (deposed) [leader] = [...sides.values()].sort(byRank);
    Object.assign(contest, { stale: [], sides, leader });
    return sides.get(owner as string) ?? leader;
  }

  /** Takes note of every place in a state. */
  noteAll(agent: string, state: Snapshot): void {
    const notes = [...(state.notes?.values() ?? [])];
    this.noteChanges(agent, { changes: [], stamps: [[[], state.stamps]], notes }, state);
  }

  /** Takes note of every place at, above and below what an entry changed. */
  noteChanges(
    agent: string,
    {
      changes,
      stamps = [],
      cleared = [],
      notes = [],
    }: Pick<Entry, 'changes' | 'stamps' | 'cleared' | 'notes'>,
    state: Snapshot,
  ): void {
    const note = (path: Path): void => {
      const key = formatPath(path);
      const contest = this.contests.get(key);
      if (!contest) this.contests.set(key, { stale: [agent] });
      else if (!contest.stale.includes(agent, -1)) contest.stale.push(agent);
    };
    const below = (value: Value | undefined, path: Path): void => {
      if (value === undefined || isScalar(value)) return;
      value.forEach((child, key) => {
        const step = typeof key === 'string' ? key : itemOf(child);
        if (step === undefined) return;
        note([...path, step]);
        below(child, [...path, step]);
      });
    };
    const around = (path: Path, ...values: (Value | undefined)[]): void => {
      for (let length = 1; length <= path.length; length++) note(path.slice(0, length));
      for (const value of values) below(value, path);
    };
    for (const change of changes) {
      if (change.op === 'splice') around(change.path, change.removed, change.added);
      else if (change.op === 'set') around(change.path, change.from, change.to);
      else if (change.op === 'remove') around(change.path, change.from);
      else around(change.path, change.op === 'order' ? change.items?.map(([, item]) => item) : undefined);
    }
    for (const path of [...cleared, ...notes.map((one) => one.path)]) around(path);
    for (const [path] of stamps) around(path, valueAt(state.value, path));
  }
}
