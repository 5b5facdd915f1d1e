// Cuts the agents' states down to what bears on some paths. There, the union of the cuts is that of the whole.

import { groupBy } from '../model/groups.js';
import type { Note } from '../model/note.js';
import { sameStep } from '../model/path.js';
import type { Stamps } from '../model/stamp.js';
import { reachedPath, valueAt } from '../model/tree.js';
import { CLAIM_KEYS, type Fields, type Path, type Step, stepKey } from '../model/value.js';
import { isContentStep } from './fields.js';
import { type Candidate, candidateBelow } from './ranking.js';
import type { Rules } from './rules.js';

/** How many steps two paths share. */
function sharedSteps(a: Path, b: Path): number {
  const parting = a.findIndex((step, i) => !sameStep(step, b[i]));
  return parting < 0 ? a.length : parting;
}

/** Whether a note lies at, above or below a path, or in the way of it. A removal's note lies one step below what it removes. */
export function bearsOn({ kind, path: noted }: Note, path: Path): boolean {
  const depth = sharedSteps(noted, path);
  const ends = depth === path.length || depth >= noted.length - Number(kind === 'removed');
  return ends || typeof noted[depth] !== typeof path[depth];
}

/** The start of a path that merges as one: a list item, a record, a list of claim keys, or a place where shapes may clash. */
function scopeOf(path: Path, states: readonly Candidate[], notes: Note[], rules: Rules): Path {
  const unit = path.findIndex((step) => typeof step === 'object' || step === CLAIM_KEYS);
  let depth = unit < 0 ? path.length : unit + Number(!isContentStep(path[unit]));
  depth = Math.min(depth, rules.governing(path).path.length);
  for (const { value } of states) {
    const reached = reachedPath(value, path);
    if (reached.length < depth && valueAt(value, reached) !== null) depth = reached.length;
  }
  for (const note of notes)
    if (note.kind !== 'removed' && bearsOn(note, path)) depth = Math.min(depth, sharedSteps(note.path, path));
  return path.slice(0, depth);
}

/** The children to keep, by `stepKey`. One with no `inner` is kept whole. */
type Selection = Map<string, { step: Step; inner?: Selection }>;

function select(selection: Selection, [step, ...rest]: Path): void {
  const key = stepKey(step as Step);
  const known = selection.get(key);
  const inner = rest.length === 0 ? undefined : known ? known.inner : new Map();
  selection.set(key, { step: step as Step, inner });
  if (inner) select(inner, rest);
}

/** Undefined if nothing is left. */
function cutValue(whole: Candidate, selection: Selection): Candidate | undefined {
  const { agent, value, stamps } = whole;
  const kept: Fields = new Map();
  const inner: Stamps['inner'] = stamps.inner && new Map();
  for (const key of value instanceof Map && value.size <= selection.size ? value.keys() : selection.keys()) {
    const wanted = selection.get(key);
    const child = wanted && candidateBelow(whole, wanted.step);
    const cut = child && wanted.inner ? cutValue(child, wanted.inner) : child;
    if (!cut) continue;
    kept.set(key, cut.value);
    inner?.set(key, cut.stamps);
  }
  if (kept.size === 0) return undefined;
  return {
    agent,
    value: value instanceof Map ? kept : [...kept.values()],
    stamps: inner ? { ...stamps, inner } : stamps,
  };
}

/** `states` must include all that bear on the paths, and `around` may narrow them for one. Keys may come in another order. */
export function cutTo(
  paths: readonly Path[],
  states: readonly Candidate[],
  rules: Rules,
  around: (path: Path) => readonly Candidate[] = () => states,
): Candidate[] {
  const notes = groupBy(
    states.flatMap(({ notes }) => (notes ? [...notes.values()] : [])),
    ({ path }) => path[0],
  );
  const selection: Selection = new Map();
  const bearing = new Set<Note>();
  for (const path of paths) {
    const near = notes.get(path[0]) ?? [];
    const scope = path.length > 1 ? scopeOf(path, around(path), near, rules) : path;
    select(selection, scope);
    for (const note of near) if (bearsOn(note, scope)) bearing.add(note);
  }
  const cuts: Candidate[] = [];
  for (const state of states) {
    const cut = cutValue(state, selection);
    const noted = bearing.size && state.notes ? [...state.notes].filter(([, note]) => bearing.has(note)) : [];
    const { agent, stamps } = state;
    if (noted.length)
      cuts.push({
        ...(cut ?? { agent, value: new Map(), stamps: { stamp: stamps.stamp } }),
        notes: new Map(noted),
      });
    else if (cut) cuts.push(cut);
  }
  return cuts;
}
