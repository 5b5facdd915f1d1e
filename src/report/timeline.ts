import type { History } from '../history/history.js';
import {
  advance,
  candidateOf,
  cloneSnapshot,
  type Entry,
  givesStamp,
  isReturn,
  type Snapshot,
  timeOfId,
} from '../history/snapshot.js';
import { coveredBy, formatPath, isAt, overlap } from '../model/path.js';
import { isCopy } from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import {
  byCodePoint,
  clone,
  identity,
  isFinishing,
  isScalar,
  type Path,
  type Step,
  same,
  type Value,
} from '../model/value.js';
import { fieldsIn, isId, rankingStampAt } from '../union/fields.js';
import type { Lead } from '../union/leads.js';
import type { AgentValue } from '../union/ranking.js';
import { removedPath } from '../union/removals.js';
import { behaviourOf } from '../union/rule-table.js';
import type { Rules } from '../union/rules.js';
import { View } from '../union/view.js';
import { eventsInside, eventsOf, type FieldEvent } from './events.js';

export interface AgentEntry {
  agent: string;
  history: History;
  entry: Entry;
}

export function inOrder(a: AgentEntry, b: AgentEntry): number {
  return a.entry.at - b.entry.at || byCodePoint(a.agent, b.agent) || byCodePoint(a.entry.id, b.entry.id);
}

/** An event at a place where some value stood before it. */
interface Move {
  event: FieldEvent;
  was: Lead;
  /** For a removal, and for a list from which other agents' items may go: the merged value that stood there. */
  shown: Value | undefined;
}

/** An agent's own list may never have had the items that it takes out of the merged one. The event then tells of the merged list. */
function tellItems(event: FieldEvent, before: Value[], after: Value | undefined): void {
  if (event.action === 'removed' || !Array.isArray(after)) return;
  const [removed, added] = [itemsLacking(before, after), itemsLacking(after, before)];
  if (itemsLacking(removed, event.removed ?? []).length === 0) return;
  Object.assign(event, { action: 'edited', from: undefined, to: undefined, removed, added });
}

function itemsLacking(items: Value[], list: Value[]): Value[] {
  const held = new Set(list.map((item) => identity(item)));
  return items.filter((item) => !held.has(identity(item))).map((item) => clone(item));
}

/** Another agent's value that stood before a lead. If the leader has changed its own, that is one which had agreed with it. */
function displacedBy(
  { path, winner, rivals = [] }: Lead,
  { path: place, winner: was }: Lead,
): AgentValue | undefined {
  if (winner.agent !== was.agent) return was;
  if (!isAt(path, place) || !isScalar(was.value) || same(was.value, winner.value)) return undefined;
  return rivals.find(({ value, stamp }) => !isCopy(stamp) && same(value, was.value));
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
    const isAsked = ({ path }: { path: Path }): boolean => key === undefined || path[0] === key;
    const cleared = (entry.cleared ?? [])
      .flatMap((path) => this.states.get(agent)?.notes?.get(formatPath(path)) ?? [])
      .filter(isAsked);
    const ended = cleared.filter(
      ({ kind, path }) =>
        kind === 'replacing' &&
        !entry.changes.some(
          (change) => change.op !== 'remove' && change.op !== 'order' && overlap(change.path, path),
        ) &&
        this.view.agentValuesAt(path).some((one) => one.agent === agent),
    );
    const lifted = cleared
      .flatMap((note) => (note.kind === 'removed' ? [removedPath(note)] : []))
      .filter((path) => this.view.valueAt(path) === undefined);
    const own = eventsOf(agent, entry, ended).filter(isAsked);
    // An undo gives fields their old stamps back, by which one may lose, or win again.
    const undone = entry.source === 'write' && isReturn(entry) ? this.states.get(agent) : undefined;
    const kept = fieldsIn(this.view.rules, undone?.value)
      .filter((field) => isAsked(field) && this.view.valueAt(field.path) !== undefined)
      .map(({ path }) => ({ path, from: clone(this.view.valueAt(path) as Value) }));
    const inside = own.map((event) => eventsInside(event, this.view.rules));
    const events = own.concat(inside.flat());
    const before = this.view.leads;
    const moves: Move[] = [];
    const born: Path[] = [];
    const replacesAny = givesStamp(entry, ({ replaces }) => replaces !== undefined);
    for (const event of events.filter(({ forAll }) => !forAll)) {
      const { path, action } = event;
      // Under `max` and `min` nobody overrides, and finding the winner takes asking every agent.
      if (action !== 'removed' && behaviourOf(this.view.rules.governing(path).rule).extreme) continue;
      const was = this.latest.get(event.field) ?? before.at(path);
      const mayLose = action === 'removed' || (Array.isArray(was?.winner.value) && replacesAny);
      const shown = was && mayLose ? before.valueOf(was) : undefined;
      if (was) moves.push({ event, was, shown: Array.isArray(shown) ? [...shown] : shown });
      if (action !== 'added' || !isId(path)) continue;
      if (!was || valueAt(was.winner.value, path.slice(was.path.length)) === undefined)
        born.push(path.slice(0, -1));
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
    // An undone removal for all brings back the other agents' values.
    const back = [...lifted.map((path) => ({ path, from: undefined })), ...kept].flatMap(
      ({ path, from }): FieldEvent | [] => {
        const to = own.some((event) => overlap(event.path, path)) ? undefined : this.view.valueAt(path);
        if (to === undefined || same(from, to)) return [];
        const [{ at, source }, action] = [entry, from === undefined ? 'added' : 'changed'] as const;
        return { agent, at, source, path, field: formatPath(path), action, from, to: clone(to) };
      },
    );
    if (events.length === own.length) return back.length ? [...own, ...back] : own;
    return [...own, ...back].flatMap((event, index) => {
      // A change inside another is told only for what it did to someone else's value, and tells it better.
      const told = inside[index]?.filter((one) => one.overrode ?? one.replaced ?? one.revealed) ?? [];
      return told.length ? [{ ...event, revealed: undefined }, ...told] : event;
    });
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
      const isHere = now !== undefined && isAt(now.path, event.path);
      if (isHere) this.latest.set(event.field, now);
      if (isHere && now.kin.length > 1 && Array.isArray(shown)) {
        const list = after.valueOf(now);
        tellItems(event, shown, list);
        const removed = Array.isArray(list) && joins.length === 0 ? itemsLacking(shown, list) : [];
        const overrode = removed.length ? after.overriddenBy(event.agent, removed, now) : undefined;
        if (overrode) {
          Object.assign(event, { overrode, contested: event.field });
          continue;
        }
      }
      const former = now && displacedBy(now, was);
      if (!former) continue;
      const place = isHere ? event.field : formatPath(now.path);
      if (told.has(place) || isId(now.path) || this.view.rules.isTimestamp(now.path)) continue;
      told.add(place);
      const { agent, stamp } = now.winner;
      if (agent === event.agent) {
        // What an entry takes in from another branch was judged there.
        const fate = joins.some((id) => timeOfId(id) >= stamp.at) ? undefined : after.fateOf(former, now);
        // A change of the very place tells it better than one inside it.
        const teller =
          fate && (place === event.field ? event : moves.find((one) => one.event.field === place)?.event);
        if (fate) Object.assign(teller ?? event, { [fate[0]]: fate[1], contested: place });
      } else if (
        event.action === 'removed' &&
        shown !== undefined &&
        valueAt(state.value, now.path) === undefined
      ) {
        const value = after.valueOf(now);
        if (value !== undefined && !same(value, shown)) event.revealed = { agent, value: clone(value) };
      }
    }
  }
}
