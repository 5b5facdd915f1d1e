// Which merged state a version came from.

import { candidateOf, type Snapshot } from '../history/snapshot.js';
import { compareNumbers } from '../model/decimal.js';
import { groupBy } from '../model/groups.js';
import { formatPath } from '../model/path.js';
import { isRespelled, spelling } from '../model/respelling.js';
import { isCopy } from '../model/stamp.js';
import { parseTime } from '../model/time.js';
import { valueAt } from '../model/tree.js';
import { isDigits, type Path, type Value } from '../model/value.js';
import { isOfPart } from '../project/versions.js';
import { type Field, fieldsIn, isContentStep, isId, stampedValueAt } from '../union/fields.js';
import { ownEntries } from '../union/per-agent.js';
import { View } from '../union/view.js';
import { type Base, holdsCopy } from './evidence.js';
import type { Past } from './past.js';
import { type Atom, atomsOf } from './past-values.js';

/** How many states are worked out in the search for a stated base, and for the best explanation. */
const MAX_TRIED = 40;
/** How many agents' states are replayed in the search for a stated base. */
const MAX_STATES = 1000;
const MAX_COMPARED = 8;
const MIN_PLAIN_VALUES = 3;

/** A date-time or a sentence, which two agents do not write alike by chance. */
function isDistinctive(value: Value): boolean {
  if (typeof value !== 'string') return false;
  const time = /\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?/.exec(value)?.[0];
  if (time) return !parseTime(time, 'UTC')?.dateOnly;
  // Chinese and Japanese put no spaces between words.
  return /(\S+\s+){3}\S/.test(value.slice(0, 500)) || (value.match(/[\u3040-\u9FFF]/g)?.length ?? 0) >= 8;
}

function isEvidence(atoms: Atom[]): boolean {
  return atoms.length >= MIN_PLAIN_VALUES || atoms.some(({ value }) => isDistinctive(value));
}

/** Moments up to `time`, by how many of a document's atoms had just been given its value. The latest of equals is first. */
function rankMoments(past: Past, atoms: Atom[], time: number): number[] {
  const events = atoms.flatMap((atom) => {
    const print = spelling(atom.value);
    const writes = past.held(atom).filter(({ copied, at }) => !copied && at <= time);
    return writes.map((one) => ({ at: one.at, atom, matches: one.print === print }));
  });
  const matching = new Set<Atom>();
  const scores = new Map<number, number>();
  for (const { at, atom, matches } of events.sort((a, b) => a.at - b.at)) {
    if (matches) matching.add(atom);
    else matching.delete(atom);
    scores.set(at, matching.size);
  }
  return [...scores].sort((a, b) => b[1] - a[1] || b[0] - a[0]).map(([at]) => at);
}

/** The state with this name: from a read on this checkout, else from history. */
export function statedBase(
  past: Past,
  baseName: string,
  { agent, origin, document }: Pick<Clues, 'agent' | 'origin' | 'document'>,
): View | undefined {
  const noted = past.noted(baseName);
  if (noted) return noted;
  const moments = past.moments();
  const best = rankMoments(past, atomsOf(document()), Number.POSITIVE_INFINITY).slice(0, MAX_TRIED);
  // Entries that changed no field of the document may have followed the moment that explains it best.
  const following = moments.filter((at) => at > (best[0] ?? 0)).slice(-MAX_TRIED);
  const isExact = (state: View): boolean =>
    baseName.endsWith(state.stampsName) && state.baseName === baseName;
  const states: View[] = [];
  for (const at of new Set([...moments.slice(0, 2), ...best, ...following, ...moments.slice(0, MAX_TRIED)])) {
    const state = past.viewAt(at);
    if (isExact(state)) return state;
    states.push(state);
  }
  // A document that has since been saved again and again points at later moments. A small team can afford to try all.
  for (const at of moments.slice(0, MAX_STATES / (states[0]?.states.length || 1))) {
    const state = past.viewAt(at);
    if (isExact(state)) return state;
  }
  // Another clone may have dated the same edits by their commits.
  const isNamed = ({ valuesName }: View): boolean => baseName.startsWith(valuesName);
  // A clone or a branch has its agent's own edits at once, and the others' only as of its last pull.
  const withOwn = ({ states: all, rules }: View): View =>
    new View([...all.filter((one) => one.agent !== agent), candidateOf(agent, origin as Snapshot)], rules);
  return states.find(isNamed) ?? (origin && states.map(withOwn).find(isNamed));
}

/** A document's atoms under one top-level key, by their keys. */
interface Section {
  top: Path;
  atoms: Map<string, Atom>;
}

/** The smallest first. */
function sectionsOf(document: Field[]): Section[] {
  return [...groupBy(document, ({ path }) => path[0] as string)]
    .map(([key, fields]) => ({ top: [key], atoms: new Map(atomsOf(fields).map((atom) => [atom.key, atom])) }))
    .sort((a, b) => a.atoms.size - b.atoms.size);
}

/** How many edits lead from a state to a section. Those that agents seldom make count for more. */
function editsBetween(
  state: View,
  agent: string,
  { top, atoms }: Section,
  isBorrowed: (atom: Atom) => boolean,
): number {
  const value = state.valueAt(top);
  const all = ownEntries(
    state.rules,
    new Map(value === undefined ? [] : [[top[0] as string, value]]),
    agent,
    () => true,
  );
  const lacking = atomsOf(fieldsIn(state.rules, all)).filter(({ key }) => !atoms.has(key));
  return [...atoms.values()].reduce((edits, atom) => {
    const [read, saved] = [valueAt(all, atom.path), atom.value];
    if (isRespelled(read, saved)) return edits;
    const lowered = isDigits(read) && isDigits(saved) && compareNumbers(read, saved) > 0;
    return edits + (lowered || isBorrowed(atom) ? 3 : 1);
  }, 2 * lacking.length);
}

/** The first of the states that need the fewest edits. Only the one that leads so far is merged any further. */
function nearest(
  states: View[],
  agent: string,
  sections: Section[],
  isBorrowed: (atom: Atom) => boolean,
): View {
  const tallies = states.map((state) => ({ state, edits: 0, compared: 0 }));
  for (;;) {
    const leader = tallies.reduce((best, one) => (one.edits < best.edits ? one : best));
    const section = sections[leader.compared++];
    if (!section) return leader.state;
    leader.edits += editsBetween(leader.state, agent, section, isBorrowed);
  }
}

function likeliestState(past: Past, { agent, time, latest }: Clues, document: Field[]): View {
  const moments = rankMoments(past, atomsOf(document), latest)
    .slice(0, MAX_COMPARED)
    .sort((a, b) => b - a);
  const isBorrowed = (atom: Atom): boolean =>
    (isDistinctive(atom.value) || isId(atom.path) || isContentStep(atom.path.at(-1))) &&
    past.originalOf(agent, atom, latest) !== undefined;
  const states = [
    ...past.lastRead(agent, time, MAX_COMPARED),
    ...(moments.length ? moments : [time]).map((at) => past.viewAt(at)),
  ];
  return nearest(states, agent, sectionsOf(document), isBorrowed);
}

/**
 * Whether a file is still a saved copy. Two of three signs will do: it keeps the copy of a date-time or a
 * sentence, it keeps copies from more than one time, and it brings in other agents' values. What came with
 * a template is all of one time.
 */
function staysACopy(past: Past, { agent, origin, latest, document }: Clues, borrowed: () => Atom[]): boolean {
  const kept = document().flatMap(({ path, value }) => {
    if (!holdsCopy(origin, { path, value })) return [];
    const stamp = stampedValueAt(origin, path)?.stamps.stamp;
    const original =
      stamp && isCopy(stamp) ? stamp : past.originalOf(agent, { key: formatPath(path), path, value }, latest);
    return original ? { value, at: original.at } : [];
  });
  const signs = [kept.some(({ value }) => isDistinctive(value)), kept.some(({ at }) => at !== kept[0]?.at)];
  return signs.every(Boolean) || (signs.some(Boolean) && borrowed().length > 0);
}

export interface Clues {
  agent: string;
  origin: Snapshot | undefined;
  time: number;
  /** Nothing that was written after this can be an original. */
  latest: number;
  /** A base that is new with this version. */
  stated: string | undefined;
  /** The fields that may be copies: those that it brings in, and all of them. */
  brought: Field[];
  document(): Field[];
  /** Whether the agent has saved the merged state before, and names no base now. */
  savesAll: boolean;
  /** Whether it is one of several files that were first seen together, of which none is another's copy. */
  together: boolean;
}

/**
 * Whether a version with no stated base is a saved copy. The evidence is what it brings in that is
 * another agent's and that this agent's file has never held there, or that the file is one already.
 */
function inferBase(past: Past, clues: Clues): View | undefined {
  const { agent, latest, brought, savesAll } = clues;
  const atoms = atomsOf(brought.filter(({ rule }) => rule !== 'per_agent'));
  const neverHeld = (atom: Atom): boolean =>
    [...past.heldBy(agent, atom), ...past.savedBy(agent, atom)].every(
      ({ print }) => print !== spelling(atom.value),
    );
  const borrowed = (): Atom[] =>
    atoms.filter((atom) => past.originalOf(agent, atom, latest) && neverHeld(atom));
  if (savesAll && staysACopy(past, clues, borrowed)) return likeliestState(past, clues, clues.document());
  const evidence = isEvidence(atoms) ? borrowed() : [];
  if (!isEvidence(evidence)) return undefined;
  const state = likeliestState(past, clues, clues.document());
  return isEvidence(evidence.filter(({ path, value }) => isRespelled(state.valueAt(path), value)))
    ? state
    : undefined;
}

export function findBase(past: Past, clues: Clues): Base | undefined {
  const { stated, brought, savesAll, together } = clues;
  const named = stated === undefined || isOfPart(stated) ? undefined : statedBase(past, stated, clues);
  if (named) return { state: named, kind: 'stated' };
  const inferred = together || brought.length === 0 ? undefined : inferBase(past, clues);
  if (inferred) return { state: inferred, kind: 'inferred' };
  const summing = (savesAll || stated !== undefined) && brought.some(({ rule }) => rule === 'sum');
  return summing ? { state: likeliestState(past, clues, clues.document()), kind: 'likely' } : undefined;
}
