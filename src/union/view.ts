// The merged state of some agents' states. Whoever needs a value, a conflict or a winner asks a view.
// It merges only what it is asked about, and remembers each answer until a state changes.

import { digest } from '../model/fingerprint.js';
import { groupBy, remembered } from '../model/groups.js';
import { notedValue } from '../model/note.js';
import { isAt, startsWith } from '../model/path.js';
import { type Stamps, saidAt } from '../model/stamp.js';
import { reachedPath, valueAt } from '../model/tree.js';
import { identity, isEmpty, type Path, same, type Value } from '../model/value.js';
import { changedKeys, changesBetween, cutTo, dropOtherItems, keepsKeys, withKeys } from './by-key.js';
import { fellowCounts } from './counts.js';
import { isKeyed } from './fields.js';
import { Leads } from './leads.js';
import type { Merged, Union } from './merged.js';
import { NotedStates } from './noted-states.js';
import { agentValuesAt, withNotedValues } from './notes.js';
import { type Member, mergeRelatives, relativesOf } from './plain-lists.js';
import { type AgentValue, agentValueOf, byName, byRank, type Candidate } from './ranking.js';
import { removedPath } from './removals.js';
import type { Rules } from './rules.js';
import { union } from './union.js';

/** Beyond this many keys, one pass over all states is as fast. */
const MAX_KEYS = 16;

interface Answers {
  whole?: Union;
  valuesName?: string;
  stampsName?: string;
  keys?: Map<string, View>;
  values?: { path: Path; values: AgentValue[] };
}

/** Changes with any stamp of a state, and is empty for an agent that has never said anything. */
function timesOf({ agent, value, stamps, notes }: Candidate): string {
  if (isEmpty(value) && !stamps.touched && !notes) return '';
  const sumOf = ({ stamp, touched, inner }: Stamps): number => {
    let sum = saidAt(stamp) + (touched ? saidAt(touched) : 0);
    for (const child of inner?.values() ?? []) sum = (sum + sumOf(child)) % 2 ** 48;
    return sum % 2 ** 48;
  };
  return `${agent}/${[stamps, ...Array.from(notes?.values() ?? [], (note) => note.stamps)].map(sumOf)}/`;
}

export class View {
  private readonly given: readonly Candidate[];
  private indexed: NotedStates | undefined;
  private answers: Answers = {};

  /** `states` has one for each agent, in any order. */
  constructor(
    states: readonly Candidate[],
    readonly rules: Rules,
  ) {
    this.given = states.toSorted(byName);
  }

  private get index(): NotedStates {
    this.indexed ??= new NotedStates(this.given, this.rules);
    return this.indexed;
  }

  /** In order of name. */
  get states(): readonly Candidate[] {
    return this.indexed?.raw.all ?? this.given;
  }

  /** Gives an agent another state. Call it also after changing one in place. */
  set(state: Candidate): void {
    this.index.set(state);
    this.answers = {};
  }

  /** Takes over an earlier view's answers for the keys in which the two do not differ. It must have the same rules. */
  inherit(earlier: View): void {
    const { whole, valuesName, keys } = earlier.answers;
    const changes = [...changesBetween(earlier.states, this.states).values()];
    const changed = new Set(changes.flatMap(changedKeys));
    this.answers.keys = new Map(
      [...(keys ?? [])].filter(([key, part]) => !changed.has(key) && part.states.length > 0),
    );
    if (!whole || changed.size > MAX_KEYS || !changes.every(keepsKeys)) return;
    if (changed.size === 0) Object.assign(this.answers, { whole, valuesName });
    // A note can put a key in a place of its own.
    else if (![...earlier.states, ...this.states].some(({ notes }) => notes))
      this.answers.whole = withKeys(whole, this.ofKeys(changed).whole, changed);
  }

  get whole(): Union {
    this.answers.whole ??= union(this.states, this.rules);
    return this.answers.whole;
  }

  /** A hash of the merged values. It starts with a letter, so that no YAML reader takes it for a number. */
  get valuesName(): string {
    const identityOf = (part: Merged): string => {
      part.identity ??= `${JSON.stringify(part.step)}:${identity(part.value)}`;
      return part.identity;
    };
    this.answers.valuesName ??= `a${digest((this.whole.root.parts ?? []).map(identityOf).join()).slice(1)}`;
    return this.answers.valuesName;
  }

  /** A hash of the stamps' times, which takes no merging. */
  get stampsName(): string {
    this.answers.stampsName ??= digest(this.states.map(timesOf).join('')).slice(0, 6);
    return this.answers.stampsName;
  }

  /** The `_base` of this state. */
  get baseName(): string {
    return this.valuesName + this.stampsName;
  }

  /** The part for some top-level keys. It stays as it is when this view is `set`. */
  ofKeys(keys: Iterable<string>): View {
    return new View(cutTo(new Set(keys), this.states), this.rules);
  }

  /** Likewise for the keys of some paths, but a long list is not merged for a few of its items. */
  part(paths: Path[]): View {
    const byKey = groupBy(paths, ([key]) => key as string);
    const cuts = cutTo(new Set(byKey.keys()), this.states);
    for (const [key, under] of byKey)
      if (this.rules.governing([key]).rule === 'newest') dropOtherItems(cuts, key, under);
    return new View(cuts, this.rules);
  }

  /** The part for one top-level key. It is kept, for the next question about that key. */
  ofKey(key: string): View {
    this.answers.keys ??= new Map();
    return remembered(this.answers.keys, key, () => new View(this.index.cutToKey(key), this.rules));
  }

  valueAt(path: Path): Value | undefined {
    return valueAt(
      (this.answers.whole ?? (path.length ? this.ofKey(path[0] as string) : this).whole).root.value,
      path,
    );
  }

  /** The agents that hold something at a path or in the way of it, and maybe others. */
  agentsAround(path: Path): string[] {
    return this.index.raw.agentsAround(path);
  }

  /** What each agent holds at a path, or in the way of it. */
  agentValuesAt(path: Path): AgentValue[] {
    const known = this.answers.values;
    // An edit asks about its field many times in a row.
    const values =
      known && isAt(known.path, path) ? known.values : agentValuesAt(this.index.at(path).around(path), path);
    this.answers.values = { path, values };
    return [...values];
  }

  /** The agent values that the merged value at a path shows, newest first. */
  shownAt(path: Path): AgentValue[] {
    const { value: root } = this.ofKey(path[0] as string).whole.root;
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

  /** Of those, the lists. One that is only in the way of the path does not count. */
  listsShownAt(path: Path): AgentValue[] {
    return Array.isArray(this.valueAt(path))
      ? this.shownAt(path).filter(({ value }) => Array.isArray(value))
      : [];
  }

  /** The items of the merged plain list at a path, with who stands behind each. A list with ids is made of all agents' lists. */
  membersAt(path: Path): Member[] {
    const [values, lists] = [this.agentValuesAt(path), this.listsShownAt(path)];
    const [newest] = lists;
    if (!newest) return [];
    const relatives = isKeyed(this.valueAt(path) as Value[], 'newest') ? lists : relativesOf(newest, values);
    return mergeRelatives(relatives.length ? relatives : [newest], values);
  }

  /** The agents' states at the key that a path starts with, with what was removed for all still in them. */
  statesAt(path: Path): readonly Candidate[] {
    return withNotedValues(this.ofKey(path[0] as string).states, this.rules);
  }

  /** The values at a path that their agents' files have left out, whether or not they still stand. */
  leftOutAt(path: Path): AgentValue[] {
    return [...(this.index.notesAt(path[0] as string)?.byAgent ?? [])].flatMap(([agent, notes]) => {
      const noted = notedValue(notes, path);
      return noted ? agentValueOf({ agent, ...noted }) : [];
    });
  }

  /** Whether someone has removed anything for all under the key that a path starts with. */
  hasRemovals([key]: Path): boolean {
    return this.index.notesAt(key as string)?.active.some(({ kind }) => kind === 'removed') ?? false;
  }

  /** When someone last removed this, or something around it, for all. Zero if nobody has. */
  removedAt(path: Path): number {
    const notes = this.index.notesAt(path[0] as string)?.active ?? [];
    const removals = notes.filter((note) => note.kind === 'removed' && startsWith(path, removedPath(note)));
    return Math.max(0, ...removals.map(({ stamps }) => stamps.stamp.at));
  }

  /** The record at or around a path that was removed for all, and is still gone. A record is a list item, or a map inside a map. */
  removedRecord(path: Path): Path | undefined {
    if (!this.hasRemovals(path)) return undefined;
    return path
      .map((_, i) => path.slice(0, i + 1))
      .find((place) => place.length > 1 && this.valueAt(place) === undefined && this.removedAt(place) > 0);
  }

  /** Who wins at single paths, without merging what does not bear on them. Ask for it again after a `set`. */
  get leads(): Leads {
    return new Leads(this.index, this.rules);
  }
}
