import type { History } from '../history/history.js';
import {
  advance,
  cloneSnapshot,
  type Entry,
  isReturn,
  type Snapshot,
  timeOfId,
} from '../history/snapshot.js';
import { coveredBy, formatPath } from '../model/path.js';
import type { Source } from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import { byCodePoint, clone, eachField, kindOf, type Path, same, type Value } from '../model/value.js';
import { fellowCounts } from '../union/counts.js';
import { isId, rankingStampAt } from '../union/fields.js';
import { relativesOf } from '../union/plain-lists.js';
import { type AgentValue, Knowledge } from '../union/ranking.js';
import { removedPath } from '../union/removals.js';
import { ownerOf, picksOne, type Rules } from '../union/rules.js';
import { Leaders, type Place } from './leaders.js';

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

/** Whether two values combine, so that neither displaces the other. */
function merges(a: Value, b: Value): boolean {
  const kinds = [kindOf(a), kindOf(b)];
  if (kinds.includes('scalar')) return kinds[0] !== kinds[1] && (a === null || b === null);
  if (kinds[0] === kinds[1]) return kinds[0] !== 'list';
  return !kinds.includes('map') && [a, b].some((list) => (list as Value[]).length === 0);
}

/** An event, and the places at which it may have changed who leads. */
interface Move {
  event: FieldEvent;
  places: Place[];
}

/** Plays entries forward from a known moment, and says what each did to the merged state. */
export class Timeline {
  private readonly states: Map<string, Snapshot>;
  private readonly leaders: Leaders;

  constructor(
    private readonly start: Map<string, Snapshot>,
    private readonly rules: Rules,
  ) {
    this.states = new Map(start);
    this.leaders = new Leaders(this.states, [...start.keys()]);
  }

  play(played: AgentEntry): FieldEvent[] {
    const { agent, entry } = played;
    const moves = this.movesOf(agent, entry);
    const before = moves.map(({ places }) => places.map((place) => this.leaders.at(place)));
    const state = this.advance(played);
    const told = new Set<string>();
    const born = moves.flatMap(({ event: { action, path } }, i) =>
      action === 'added' && isId(path) && !before[i]?.[0] ? [path.slice(0, -1)] : [],
    );
    const isBorn = born.length ? coveredBy(born) : undefined;
    return moves.map(({ event, places }, i) => {
      const now =
        event.action === 'renewed' || entry.stamps || entry.touched
          ? valueAt(state.value, event.path)
          : undefined;
      if (now !== undefined && event.action === 'renewed') event.to = clone(now);
      const copied = now !== undefined && rankingStampAt(state, event.path)?.source === 'copied';
      if (isBorn?.(event.path)) event.inNewItem = true;
      else if (event.path.at(-1) === 'status') event.title = this.titleOf(event.path.slice(0, -1));
      if (copied && !isReturn(entry)) event.source = 'copied';
      places.forEach((place, j) => {
        const was = before[i]?.[j];
        if (!was || told.has(place.key)) return;
        told.add(place.key);
        this.judge(event, place, was, state, entry);
      });
      return event;
    });
  }

  /** The agents that have a state file at this point. */
  get agents(): string[] {
    return [...this.states].flatMap(([agent, { hash }]) => (hash === null ? [] : agent));
  }

  private advance({ agent, history, entry }: AgentEntry): Snapshot {
    const old = this.states.get(agent);
    // An entry from another branch does not build on the one that was played before it.
    const branch = entry.parent === old?.id ? undefined : history.snapshotOf(entry.id);
    const state = branch ?? advance(old && old === this.start.get(agent) ? cloneSnapshot(old) : old, entry);
    this.states.set(agent, state);
    this.leaders.noteChanges(agent, entry, state);
    if (branch) for (const one of old ? [old, branch] : [branch]) this.leaders.noteAll(agent, one);
    return state;
  }

  private titleOf(item: Path): string | undefined {
    const [place] = typeof item.at(-1) === 'object' ? this.placeOf([...item, 'title']) : [];
    const title = place && this.leaders.at(place)?.value;
    return typeof title === 'string' ? title : undefined;
  }

  private judge(
    event: FieldEvent,
    place: Place,
    was: AgentValue,
    state: Snapshot,
    { joins = [] }: Entry,
  ): void {
    const next = this.leaders.at(place);
    if (!next || next.agent === was.agent) return;
    if (next.agent === event.agent) {
      // What an entry takes in from another branch was judged there.
      if (joins.some((id) => timeOfId(id) >= next.stamp.at)) return;
      const related = relativesOf(next, [was]).length + fellowCounts(next, [was]).length > 0;
      if (same(was.value, next.value) || (!place.whole && (related || merges(was.value, next.value)))) return;
      const knew = new Knowledge([next]).covers(was.value, was.stamp);
      event[knew ? 'replaced' : 'overrode'] = { agent: was.agent, value: clone(was.value) };
    } else if (valueAt(state.value, place.path) === undefined) {
      // The value that led was this agent's own, and has been changed in place since.
      const gone = place.path.length < event.path.length ? undefined : event.from;
      if (
        place.whole ||
        (gone === undefined
          ? kindOf(next.value) === 'scalar'
          : !same(gone, next.value) && !merges(gone, next.value))
      ) {
        event.revealed = { agent: next.agent, value: clone(next.value) };
      }
    }
  }

  /** Where a field is decided, unless a rule combines it. */
  private placeOf(field: Path, text?: string): Place[] {
    const { rule, path } = this.rules.governing(field);
    const owner = ownerOf(rule);
    if (!picksOne(rule) || this.rules.isTimestamp(path)) return [];
    return [{ path, key: (path === field && text) || formatPath(path), owner, whole: rule === 'whole' }];
  }

  private movesOf(agent: string, { at, source, changes, notes = [] }: Entry): Move[] {
    const removals = notes.filter(({ kind }) => kind === 'removed');
    const isRemoved = coveredBy(removals.map(removedPath));
    const moves = removals.map((note): Move => {
      const path = removedPath(note);
      return {
        event: {
          agent,
          at,
          source,
          path,
          field: formatPath(path),
          action: 'removed',
          forAll: true,
        },
        places: [],
      };
    });
    const emit = (path: Path, action: FieldEvent['action'], from?: Value, to?: Value): FieldEvent => {
      const field = formatPath(path);
      const event = { agent, at, source, path, field, action, from, to };
      moves.push({ event, places: this.placeOf(path, field) });
      return event;
    };
    for (const change of changes) {
      const { path } = change;
      if (removals.length && isRemoved(path)) continue;
      const first = moves.length;
      if (change.op === 'renew') emit(path, 'renewed');
      else if (change.op === 'remove')
        eachField(change.from, path, (inner, value) => emit(inner, 'removed', value));
      else if (change.op === 'splice') {
        const last = moves.at(-1)?.event;
        const event =
          last?.action === 'edited' && last.field === formatPath(path) ? last : emit(path, 'edited');
        event.removed = [...(event.removed ?? []), ...change.removed];
        event.added = [...(event.added ?? []), ...change.added];
      } else if (change.op === 'set' && change.from !== undefined)
        emit(path, 'changed', change.from, change.to);
      else if (change.op === 'set')
        eachField(change.to, path, (inner, value) => emit(inner, 'added', undefined, value));
      // A whole map that comes or goes may displace a scalar at its own path, or make way for one.
      const move = moves[first];
      if (move && move.event.path !== path) move.places.push(...this.placeOf(path));
    }
    return moves;
  }
}
