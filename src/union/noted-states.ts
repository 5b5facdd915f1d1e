// The agents' states as their notes make them, worked out for one top-level key at a time.

import { remembered } from '../model/groups.js';
import type { Note, Notes } from '../model/note.js';
import { sameStep } from '../model/path.js';
import type { Path } from '../model/value.js';
import { cutTo } from './by-key.js';
import { applyNotes } from './notes.js';
import type { Candidate } from './ranking.js';
import { removedPath } from './removals.js';
import type { Rules } from './rules.js';
import { States } from './states.js';

interface KeyNotes {
  byAgent: Map<string, Map<string, Note>>;
  /** Those that can change a value. */
  active: Note[];
  /** The states at the key with the notes applied, as of so many changes. */
  applied?: { states: States; seen: number };
}

/** Whether a note lies at, above or below a path, in the way of it, or in the same list item, to which it may give an id. */
function bearsOn(note: Note, path: Path): boolean {
  const noted = note.kind === 'removed' ? removedPath(note) : note.path;
  const parting = noted.findIndex((step, i) => !sameStep(step, path[i]));
  if (parting < 0 || parting === path.length) return true;
  return typeof noted[parting] !== typeof path[parting] || typeof path[parting - 1] === 'object';
}

export class NotedStates {
  readonly raw: States;
  private readonly notes = new Map<string, Notes>();
  private byKey: Map<string, KeyNotes> | undefined;

  constructor(
    states: readonly Candidate[],
    private readonly rules: Rules,
  ) {
    this.raw = new States(states);
    for (const { agent, notes } of states) if (notes) this.notes.set(agent, notes);
  }

  set(state: Candidate): void {
    const { agent, notes } = state;
    this.raw.set(state);
    if (notes !== this.notes.get(agent)) this.byKey = undefined;
    if (notes) this.notes.set(agent, notes);
    else this.notes.delete(agent);
  }

  notesAt(key: string): KeyNotes | undefined {
    if (this.byKey) return this.byKey.get(key);
    this.byKey = new Map();
    for (const [agent, notes] of this.notes) {
      for (const [name, note] of notes) {
        const noted = remembered(
          this.byKey,
          note.path[0] as string,
          (): KeyNotes => ({ byAgent: new Map(), active: [] }),
        );
        remembered(noted.byAgent, agent, () => new Map<string, Note>()).set(name, note);
        if (note.kind !== 'dropped' && note.kind !== 'stale') noted.active.push(note);
      }
    }
    return this.byKey.get(key);
  }

  /** The states cut to a key, with their notes there. With `only`, the other agents have nothing but notes. */
  cutToKey(key: string, only?: readonly string[]): Candidate[] {
    const { raw } = this;
    const byAgent = this.notesAt(key)?.byAgent;
    const agents = byAgent && [...(only ?? raw.agentsAround([key])), ...byAgent.keys()];
    const states = (agents ? raw.named(agents) : raw.around([key])).map(({ agent, value, stamps }) => {
      return {
        agent,
        value: only?.includes(agent) === false ? new Map() : value,
        stamps,
        notes: byAgent?.get(agent),
      };
    });
    return cutTo(new Set([key]), states);
  }

  /** States in which no note is left to apply at a path. After a change, only its agent's state is worked out again. */
  at(path: Path): States {
    const key = path[0] as string;
    const noted = this.notesAt(key);
    if (!noted?.active.some((note) => bearsOn(note, path))) return this.raw;
    const { changes } = this.raw;
    if (noted.applied?.seen === changes.length) return noted.applied.states;
    // Whether a `replacing` note stands depends on the other agents.
    const earlier = noted.active.some(({ kind }) => kind === 'replacing') ? undefined : noted.applied;
    const changed = earlier && [...new Set(changes.slice(earlier.seen))];
    const states = earlier?.states ?? new States([]);
    for (const { agent, stamps } of this.raw.named(changed ?? []))
      states.set({ agent, value: new Map(), stamps });
    for (const state of applyNotes(this.cutToKey(key, changed), this.rules))
      if (changed?.includes(state.agent) ?? true) states.set(state);
    noted.applied = { states, seen: changes.length };
    return states;
  }
}
