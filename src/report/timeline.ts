import type { History } from '../history/history.js';
import {
  advance,
  candidateOf,
  cloneSnapshot,
  type Entry,
  isReturn,
  type Snapshot,
  timeOfId,
} from '../history/snapshot.js';
import { coveredBy, formatPath } from '../model/path.js';
import type { Source } from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import {
  byCodePoint,
  clone,
  eachField,
  isFinishing,
  type Path,
  type Step,
  same,
  type Value,
} from '../model/value.js';
import { isId, rankingStampAt } from '../union/fields.js';
import type { Held, Lead } from '../union/leads.js';
import { removedPath } from '../union/removals.js';
import type { Rules } from '../union/rules.js';
import { View } from '../union/view.js';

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
  /** Set if the field belongs to a list item that no agent had before. */
  inNewItem?: true;
  /** For a status of a list item: the item's title. */
  title?: string;
  /** Set for `unset --all`. */
  forAll?: true;
  /** For a list that was `edited`: the items that went and came. */
  removed?: Value[];
  added?: Value[];
  /** The other agent's value that this change displaced. */
  overrode?: Held;
  /** The same, where the writer knew that value: a handoff. */
  replaced?: Held;
  /** The other agent's older value that this removal brought back. */
  revealed?: Held;
}

export interface AgentEntry {
  agent: string;
  history: History;
  entry: Entry;
}

export function inOrder(a: AgentEntry, b: AgentEntry): number {
  return a.entry.at - b.entry.at || byCodePoint(a.agent, b.agent) || byCodePoint(a.entry.id, b.entry.id);
}

/** An entry's changes, field by field, as yet with no word on what they did to other agents' values. */
function eventsOf(agent: string, { at, source, changes, notes = [] }: Entry): FieldEvent[] {
  const events: FieldEvent[] = [];
  const emit = (path: Path, action: FieldEvent['action'], from?: Value, to?: Value): FieldEvent => {
    const event = { agent, at, source, path, field: formatPath(path), action, from, to };
    events.push(event);
    return event;
  };
  const removals = notes.filter(({ kind }) => kind === 'removed').map(removedPath);
  const isRemoved = coveredBy(removals);
  for (const path of removals) emit(path, 'removed').forAll = true;
  for (const change of changes) {
    const { path } = change;
    if (removals.length && isRemoved(path)) continue;
    if (change.op === 'renew') emit(path, 'renewed');
    else if (change.op === 'remove')
      eachField(change.from, path, (inner, value) => emit(inner, 'removed', value));
    else if (change.op === 'splice') {
      const last = events.at(-1);
      const event =
        last?.action === 'edited' && last.field === formatPath(path) ? last : emit(path, 'edited');
      event.removed = [...(event.removed ?? []), ...change.removed];
      event.added = [...(event.added ?? []), ...change.added];
    } else if (change.op === 'set' && change.from !== undefined)
      emit(path, 'changed', change.from, change.to);
    else if (change.op === 'set')
      eachField(change.to, path, (inner, value) => emit(inner, 'added', undefined, value));
  }
  return events;
}

/** An event at a place where some value stood before it. */
interface Move {
  event: FieldEvent;
  was: Lead;
  /** For a removal: the merged value that stood there. */
  shown: Value | undefined;
}

/** Plays entries forward from a known moment, and says what each did to the merged state. */
export class Timeline {
  private readonly states: Map<string, Snapshot>;
  private readonly view: View;
  /** By field: the leads that the last entry left. */
  private latest = new Map<string, Lead>();

  constructor(
    private readonly start: Map<string, Snapshot>,
    rules: Rules,
  ) {
    this.states = new Map(start);
    this.view = new View(
      Array.from(start, ([agent, state]) => candidateOf(agent, state)),
      rules,
    );
  }

  /** The agents that have a state file at this point. */
  get agents(): string[] {
    return [...this.states].flatMap(([agent, { hash }]) => (hash === null ? [] : agent));
  }

  /** Gives the entry's events, or those under one top-level key. */
  play(played: AgentEntry, key?: Step): FieldEvent[] {
    const { agent, entry } = played;
    const events = eventsOf(agent, entry).filter(({ path }) => key === undefined || path[0] === key);
    const before = this.view.leads;
    const moves: Move[] = [];
    const born: Path[] = [];
    for (const event of events.filter(({ forAll }) => !forAll)) {
      const { path, action } = event;
      const was = this.latest.get(event.field) ?? before.at(path);
      if (was) moves.push({ event, was, shown: action === 'removed' ? before.valueOf(was) : undefined });
      if (action === 'added' && isId(path) && was?.path.length !== path.length) born.push(path.slice(0, -1));
    }
    const state = this.advance(played);
    const isBorn = born.length ? coveredBy(born) : undefined;
    for (const event of events) {
      const { path, action } = event;
      const now =
        action === 'renewed' || entry.stamps || entry.touched ? valueAt(state.value, path) : undefined;
      if (now !== undefined && action === 'renewed') event.to = clone(now);
      if (now !== undefined && !isReturn(entry) && rankingStampAt(state, path)?.source === 'copied')
        event.source = 'copied';
      if (isBorn?.(path)) event.inNewItem = true;
      else if (path.at(-1) === 'status' && isFinishing('status', event.to))
        event.title = this.titleOf(path.slice(0, -1));
    }
    this.judge(moves, state, entry);
    return events;
  }

  private advance({ agent, history, entry }: AgentEntry): Snapshot {
    const old = this.states.get(agent);
    // An entry from another branch does not build on the one that was played before it.
    const branch = entry.parent === old?.id ? undefined : history.snapshotOf(entry.id);
    const state = branch ?? advance(old && old === this.start.get(agent) ? cloneSnapshot(old) : old, entry);
    this.states.set(agent, state);
    this.view.set(candidateOf(agent, state));
    return state;
  }

  private titleOf(item: Path): string | undefined {
    const path = [...item, 'title'];
    const title = this.view.leads.at(path)?.winner.value;
    return typeof title === 'string' ? title : undefined;
  }

  /** Where the lead has changed hands, the first event at that place tells of it. */
  private judge(moves: Move[], state: Snapshot, { joins = [] }: Entry): void {
    const after = this.view.leads;
    const told = new Set<string>();
    this.latest = new Map();
    for (const { event, was, shown } of moves) {
      const now = after.at(was.path, was.winner);
      if (now?.path === event.path) this.latest.set(event.field, now);
      if (!now || now.winner.agent === was.winner.agent) continue;
      const place = now.path === event.path ? event.field : formatPath(now.path);
      if (told.has(place) || isId(now.path) || this.view.rules.isTimestamp(now.path)) continue;
      told.add(place);
      const { agent, stamp } = now.winner;
      if (agent === event.agent) {
        // What an entry takes in from another branch was judged there.
        const fate = joins.some((id) => timeOfId(id) >= stamp.at) ? undefined : after.fateOf(was.winner, now);
        if (fate) event[fate[0]] = fate[1];
      } else if (shown !== undefined && valueAt(state.value, now.path) === undefined) {
        const value = after.valueOf(now);
        if (value !== undefined && !same(value, shown)) event.revealed = { agent, value: clone(value) };
      }
    }
  }
}
