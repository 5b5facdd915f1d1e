import { formatPath } from './path.js';
import type { Rules } from './rules.js';
import { advance, cloneSnapshot, type Entry, type Snapshot, timeOfId } from './snapshot.js';
import { newest, type Source, stampsAt } from './stamp.js';
import { valueAt } from './tree.js';
import { byRank, type Side } from './union.js';
import { byCodePoint, childrenOf, eachField, kindOf, type Path, same, type Value } from './value.js';

export interface Held {
  agent: string;
  value: Value;
}

/** One change to one field, as the log and the reports tell it. */
export interface FieldEvent {
  agent: string;
  at: number;
  source: Source;
  path: Path;
  /** `formatPath(path)`. */
  field: string;
  action: 'added' | 'changed' | 'removed' | 'renewed' | 'edited';
  from?: Value;
  to?: Value;
  /** For a list that was `edited`: the items that went and came. */
  removed?: Value[];
  added?: Value[];
  /** The other agent's value that this change displaced. */
  overrode?: Held;
  /** The other agent's older value that this removal brought back. */
  revealed?: Held;
}

export interface AgentEntry {
  agent: string;
  entry: Entry;
}

export function inOrder(a: AgentEntry, b: AgentEntry): number {
  return a.entry.at - b.entry.at || byCodePoint(a.agent, b.agent) || byCodePoint(a.entry.id, b.entry.id);
}

/**
 * Two branches, or a merge racing a write, may each record the same version. Keeps one of them:
 * the write, else the first. A real return to old content differs: its span starts later.
 */
export function withoutTwins(entries: Entry[]): Entry[] {
  const startOf = ({ parent }: Entry): number => (parent ? timeOfId(parent) : -1);
  const kept = new Map<string | null, Entry[]>();
  const ranked = [...entries].sort(
    (a, b) =>
      Number(b.source === 'write') - Number(a.source === 'write') || a.at - b.at || byCodePoint(a.id, b.id),
  );
  for (const entry of ranked) {
    const peers = kept.get(entry.hash) ?? [];
    const isTwin = (peer: Entry): boolean => startOf(peer) < entry.at && startOf(entry) < peer.at;
    if (entry.source === 'write' || !peers.some(isTwin)) peers.push(entry);
    kept.set(entry.hash, peers);
  }
  return [...kept.values()].flat().sort((a, b) => a.at - b.at);
}

/** Who holds a place, and whose value stands there. */
interface Contest {
  sides: Map<string, Side>;
  leader: Side | undefined;
}

function merges(a: Value, b: Value): boolean {
  const [x, y] = [kindOf(a), kindOf(b)];
  if (x === 'scalar' || y === 'scalar') return x !== y && (a === null || b === null);
  return x === y
    ? x !== 'list'
    : [a, b].some((list) => Array.isArray(list) && !list.length) && x !== 'map' && y !== 'map';
}

/** Plays entries forward from a known moment, and says what each did to the merged state. */
export class Timeline {
  private readonly states = new Map<string, Snapshot>();
  private readonly contests = new Map<string, Contest>();

  constructor(
    private readonly start: Map<string, Snapshot>,
    private readonly rules: Rules,
  ) {}

  /** Each agent as of the last entry played. */
  current(): Map<string, Snapshot> {
    return new Map([...this.start, ...this.states]);
  }

  play({ agent, entry }: AgentEntry): FieldEvent[] {
    const known = this.start.get(agent);
    const state = advance(this.states.get(agent) ?? (known && cloneSnapshot(known)), entry);
    this.states.set(agent, state);
    const events: FieldEvent[] = [];
    const emit = (path: Path, action: FieldEvent['action'], from?: Value, to?: Value): FieldEvent => {
      const field = formatPath(path);
      const event: FieldEvent = { agent, at: entry.at, source: entry.source, path, field, action, from, to };
      if (entry.stamps && action !== 'removed') {
        const now = valueAt(state.value, path) ?? null;
        if (newest(now, stampsAt(state.stamps, path)).source === 'copied') event.source = 'copied';
      }
      this.judge(event, state, path);
      events.push(event);
      return event;
    };
    for (const change of entry.changes) {
      const { path } = change;
      if (change.op === 'renew') emit(path, 'renewed', undefined, valueAt(state.value, path));
      else if (change.op === 'remove') {
        const first = events.length;
        eachField(change.from, path, (inner, value) => emit(inner, 'removed', value));
        if (events[first]?.path !== path) this.judge(events[first] as FieldEvent, state, path);
      } else if (change.op === 'splice') {
        const last = events.at(-1);
        const event =
          last?.action === 'edited' && last.field === formatPath(path) ? last : emit(path, 'edited');
        event.removed = [...(event.removed ?? []), ...change.removed];
        event.added = [...(event.added ?? []), ...change.added];
      } else if (change.op === 'set' && change.from !== undefined) {
        emit(path, 'changed', change.from, change.to);
      } else if (change.op === 'set') {
        const first = events.length;
        eachField(change.to, path, (inner, value) => emit(inner, 'added', undefined, value));
        // A new map may displace a scalar at its own path.
        if (events[first]?.path !== path) this.judge(events[first] as FieldEvent, state, path);
      }
      if (change.op === 'set' && change.from !== undefined)
        this.rejudgeInside(agent, state, path, [change.from, change.to]);
    }
    return events;
  }

  /** A change of kind is one event, but every field under the old and the new value changed hands. */
  private rejudgeInside(agent: string, state: Snapshot, top: Path, values: Value[]): void {
    for (const value of values) {
      if (childrenOf(value).length === 0) continue;
      eachField(value, top, (path) => {
        this.judge(
          { agent, at: 0, source: 'write', path, field: formatPath(path), action: 'changed' },
          state,
          path,
        );
      });
    }
  }

  private sideAt(agent: string, { value, stamps }: Snapshot, path: Path): Side | undefined {
    const held = valueAt(value, path);
    return held === undefined
      ? undefined
      : { agent, value: held, stamp: newest(held, stampsAt(stamps, path)) };
  }

  private judge(event: FieldEvent, state: Snapshot, at: Path): void {
    const { rule, path } = this.rules.governing(at);
    const owner = typeof rule === 'object' ? rule.owner : undefined;
    if ((rule !== 'newest' && rule !== 'whole' && !owner) || this.rules.isTimestamp(path)) return;
    const lead = (sides: Map<string, Side>): Side | undefined =>
      sides.get(owner as string) ?? [...sides.values()].sort(byRank)[0];
    const key = path === event.path ? event.field : formatPath(path);
    let contest = this.contests.get(key);
    if (!contest) {
      const sides = new Map<string, Side>();
      for (const [agent, snapshot] of this.start) {
        const side = this.sideAt(agent, snapshot, path);
        if (side) sides.set(agent, side);
      }
      contest = { sides, leader: sides.size ? lead(sides) : undefined };
      this.contests.set(key, contest);
    }
    const { sides, leader } = contest;
    const side = this.sideAt(event.agent, state, path);
    if (side) sides.set(event.agent, side);
    else sides.delete(event.agent);
    const ahead = side && !owner && (!leader || byRank(side, leader) <= 0);
    const next = ahead ? side : leader?.agent === event.agent || owner ? lead(sides) : leader;
    contest.leader = next;
    if (!leader || !next || leader.agent === next.agent || same(leader.value, next.value)) return;
    if (rule !== 'whole' && merges(leader.value, next.value)) return;
    if (side === next) event.overrode = { agent: leader.agent, value: leader.value };
    else if (!side) event.revealed = { agent: next.agent, value: next.value };
  }
}
