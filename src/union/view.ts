// The merged state of some agents' states. Whoever needs a value, a conflict or a winner asks a view.
// It merges only what it is asked about, and remembers each answer until a state changes.

import { digest } from '../model/fingerprint.js';
import { remembered } from '../model/groups.js';
import type { Note, Notes } from '../model/note.js';
import { startsWith } from '../model/path.js';
import { reachedPath, valueAt } from '../model/tree.js';
import { identity, type Path, same, type Value } from '../model/value.js';
import { changedKeys, changesBetween, keepsKeys, withKeys } from './by-key.js';
import { fellowCounts } from './counts.js';
import { bearsOn, cutTo } from './cut.js';
import { isKeyed } from './fields.js';
import { Leads } from './leads.js';
import type { Merged, Union } from './merged.js';
import { agentValuesAt, applyNotes, withNotedValues } from './notes.js';
import { relativesOf } from './plain-lists.js';
import { type AgentValue, byName, byRank, type Candidate } from './ranking.js';
import { removalsIn, removedPath } from './removals.js';
import type { Rules } from './rules.js';
import { States } from './states.js';
import { union } from './union.js';

/** Beyond this many keys, one pass over all states is as fast. */
const MAX_KEYS = 16;

interface Answers {
  whole?: Union;
  baseName?: string;
  /** The states with their notes applied. */
  settled?: States;
  keys?: Map<string, View>;
}

export class View {
  private readonly given: readonly Candidate[];
  private indexed: States | undefined;
  private answers: Answers = {};

  /** `states` has one for each agent, in any order. */
  constructor(
    states: readonly Candidate[],
    readonly rules: Rules,
  ) {
    this.given = states.toSorted(byName);
  }

  private get index(): States {
    this.indexed ??= new States(this.given);
    return this.indexed;
  }

  /** In order of name. */
  get states(): readonly Candidate[] {
    return this.indexed?.all ?? this.given;
  }

  /** Gives an agent another state. Call it also after changing one in place. */
  set(state: Candidate): void {
    this.index.set(state);
    this.answers = {};
  }

  /** Takes over an earlier view's answers for the keys in which the two do not differ. It must have the same rules. */
  inherit(earlier: View): void {
    const { whole, baseName, keys } = earlier.answers;
    const changes = [...changesBetween(earlier.states, this.states).values()];
    const changed = new Set(changes.flatMap(changedKeys));
    this.answers.keys = new Map([...(keys ?? [])].filter(([key]) => !changed.has(key)));
    if (!whole || changed.size > MAX_KEYS || !changes.every(keepsKeys)) return;
    if (changed.size === 0) Object.assign(this.answers, { whole, baseName });
    // A note can put a key in a place of its own.
    else if (![...earlier.states, ...this.states].some(({ notes }) => notes))
      this.answers.whole = withKeys(whole, this.ofKeys(changed).whole, changed);
  }

  get whole(): Union {
    this.answers.whole ??= union(this.states, this.rules);
    return this.answers.whole;
  }

  /** The `_base` of this state: a hash of its values. It starts with a letter, so that no YAML reader takes it for a number. */
  get baseName(): string {
    const identityOf = (part: Merged): string => {
      part.identity ??= `${JSON.stringify(part.step)}:${identity(part.value)}`;
      return part.identity;
    };
    this.answers.baseName ??= `a${digest((this.whole.root.parts ?? []).map(identityOf).join()).slice(1)}`;
    return this.answers.baseName;
  }

  /** A view that answers as this one now does at and below some paths, and knows little else. */
  part(paths: readonly Path[]): View {
    const around = (path: Path): readonly Candidate[] => this.index.around(path);
    return new View(paths.length ? cutTo(paths, this.states, this.rules, around) : [], this.rules);
  }

  ofKeys(keys: Iterable<string>): View {
    return this.part(Array.from(keys, (key) => [key]));
  }

  /** The part for the top-level key that a path starts with. It is kept, for the next question about that key. */
  ofKey(path: Path): View {
    const { index, rules, answers } = this;
    const key = path[0] as string;
    answers.keys ??= new Map();
    const holders = (): readonly Candidate[] =>
      index.noted.size
        ? index.named([...index.agentsAround([key]), ...index.noted.keys()])
        : index.around([key]);
    return remembered(answers.keys, key, () => new View(cutTo([[key]], holders(), rules), rules));
  }

  valueAt(path: Path): Value | undefined {
    return valueAt((this.answers.whole ?? (path.length ? this.ofKey(path) : this).whole).root.value, path);
  }

  /** The agents that hold something at a path or in the way of it, and maybe others. */
  agentsAround(path: Path): string[] {
    return this.index.agentsAround(path);
  }

  private get settled(): States {
    const { index, rules } = this;
    if (index.noted.size === 0) return index;
    this.answers.settled ??= new States(
      applyNotes(this.states, rules).map(({ agent, value, stamps }) => ({ agent, value, stamps })),
    );
    return this.answers.settled;
  }

  /** What each agent holds at a path, or in the way of it. */
  agentValuesAt(path: Path): AgentValue[] {
    const { settled } = this.index.noted.size ? this.ofKey(path) : this;
    return agentValuesAt(settled.around(path), path);
  }

  /** The agent values that the merged value at a path shows, newest first. */
  shownAt(path: Path): AgentValue[] {
    const { value: root } = this.ofKey(path).whole.root;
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

  /** The agents' states at the key that a path starts with, with what was removed for all still in them. */
  statesAt(path: Path): readonly Candidate[] {
    return withNotedValues(this.ofKey(path).states, this.rules);
  }

  /** Whether someone has removed this, or something around it, for all. */
  wasRemoved(path: Path): boolean {
    return removalsIn([...this.index.noted.values()]).some((note) => startsWith(path, removedPath(note)));
  }

  /** Who wins at some paths, without merging what does not bear on them. */
  leads(paths: readonly Path[]): Leads {
    const { index, rules } = this;
    const bears = (note: Note): boolean => paths.some((path) => bearsOn(note, path));
    const noted = [...index.noted.values()].some(({ notes }) => [...(notes as Notes).values()].some(bears));
    return new Leads(noted ? this.part(paths).settled : index, rules);
  }
}
