import { contentStep, fingerprint } from './fingerprint.js';
import { childrenOf, idOf, isScalar, kindOf, type Path, type Step, stepKey, type Value } from './value.js';

/** `checkout` and `restored` are only ever an entry's source: what comes back keeps the stamps that it had. */
export const SOURCES = ['write', 'git', 'mtime', 'declared', 'copied', 'checkout', 'restored'] as const;
export type Source = (typeof SOURCES)[number];

/** How well a writer knew a value that it replaced. Only a command takes out what is `unseen`. */
export type Basis = 'proven' | 'presumed' | 'unseen';

/** A value, or an item of a plain list, that an edit replaced: its fingerprint or the item's name, and up to which time. */
export type Known = readonly [fingerprint: string, upTo: number, basis: Basis];

/** How increments made a number: the time of the value that they started from, and what each agent had added. */
export interface Count {
  readonly start: number;
  readonly shares: readonly (readonly [agent: string, at: number, amount: string])[];
  /** The agent's share when it last took the count up again, after its own value had gone. */
  readonly resumed?: string;
}

/** When a field changed, in microseconds since 1970, how we know, and what its writer had seen. */
export interface Stamp {
  readonly at: number;
  readonly source: Source;
  /** For a guessed copy, which stays if its original is withdrawn: the original's agent. Any other copy only holds a place in a list. */
  readonly of?: string;
  /** When the agent sent this value, if we only guess that this was no edit. */
  readonly sentAt?: number;
  /** The values of other agents that this edit replaced. */
  readonly replaces?: readonly Known[];
  /** Stays set once the agent has taken this field over: from a value that it `read`, or that was `alike` in its own file. */
  readonly taken?: 'read' | 'alike';
  /** When the agent saved this value again, though another had replaced or removed it. */
  readonly again?: number;
  /** Names the `append` that made a list item, or numbers a repeat in a plain list. An item with an id has it in that id's stamp. */
  readonly append?: string;
  /** Set by `incr`. */
  readonly counted?: Count;
  /** For a plain list: the fingerprint of the list that it descends from. */
  readonly family?: string;
  /** For a plain list: when its agent last did more to it than add at the end. */
  readonly orderedAt?: number;
}

/**
 * The stamps of a value, as a sparse tree: a child that is not listed has its parent's `stamp`.
 * `touched` is the last time that a map lost a key or that a list was edited.
 */
export interface Stamps {
  stamp: Stamp;
  touched?: Stamp;
  inner?: Map<string, Stamps>;
}

export interface Stamped {
  value: Value;
  stamps: Stamps;
}

export function stampsOfChild(stamps: Stamps, step: Step): Stamps {
  if (!stamps.inner && !stamps.touched) return stamps;
  return stamps.inner?.get(stepKey(step)) ?? { stamp: stamps.stamp };
}

/** An item that was recorded before a rule gave it an id has its stamps under its content. History may also have one that has an id under its `key`. */
export function stampsOfPart(stamps: Stamps, step: Step, part: Value): Stamps {
  if (typeof step === 'string' || !stamps.inner) return stampsOfChild(stamps, step);
  return (
    stamps.inner.get(stepKey(step)) ??
    stamps.inner.get(`key=${idOf(part, 'key')}`) ??
    stampsOfChild(stamps, contentStep(part))
  );
}

/** Whether any item of a list may have its stamps under another name than its id. If none does, `stampsOfChild` will do. */
export function hasContentStamps({ inner }: Stamps): boolean {
  return (
    inner !== undefined && [...inner.keys()].some((key) => key.startsWith('=') || key.startsWith('key='))
  );
}

export function stampTreeAt(root: Stamps, path: Path): Stamps {
  return path.reduce(stampsOfChild, root);
}

export function later(a: Stamp | undefined, b: Stamp): Stamp {
  return a && a.at > b.at ? a : b;
}

/** The last change anywhere in a value. */
export function newest(value: Value, stamps: Stamps): Stamp {
  const kind = stamps.inner ? kindOf(value) : 'scalar';
  const children = kind === 'scalar' ? [] : childrenOf(value, kind);
  if (children.length === 0) return stamps.touched ?? stamps.stamp;
  let last = stamps.touched;
  for (const [step, child] of children) {
    last = later(last, newest(child, stampsOfChild(stamps, step)));
  }
  return last as Stamp;
}

export function cloneStamps({ stamp, touched, inner }: Stamps): Stamps {
  const copy: Stamps = { stamp };
  if (touched) copy.touched = touched;
  if (inner) copy.inner = new Map([...inner].map(([key, child]) => [key, cloneStamps(child)]));
  return copy;
}

/** The node for a path, made if need be, so that it can be changed without changing its parent. */
export function ownStamps(root: Stamps, path: Path): Stamps {
  let node = root;
  for (const step of path) {
    node.inner ??= new Map();
    const child = node.inner.get(stepKey(step)) ?? { stamp: node.stamp };
    node.inner.set(stepKey(step), child);
    node = child;
  }
  return node;
}

export function putStamps(root: Stamps, path: Path, stamps: Stamps): void {
  const { stamp, touched, inner } = cloneStamps(stamps);
  Object.assign(ownStamps(root, path), { stamp, touched, inner });
}

export function* everyStamp({ stamp, touched, inner }: Stamps): Iterable<Stamp> {
  yield stamp;
  if (touched) yield touched;
  for (const child of inner?.values() ?? []) yield* everyStamp(child);
}

export function hasStamp({ stamp, touched, inner }: Stamps, test: (stamp: Stamp) => boolean): boolean {
  if (test(stamp) || (touched && test(touched))) return true;
  for (const child of inner?.values() ?? []) if (hasStamp(child, test)) return true;
  return false;
}

export function isCopy({ source }: Stamp): boolean {
  return source === 'copied';
}

export function isStatedCopy({ source, of }: Stamp): boolean {
  return source === 'copied' && of === undefined;
}

/** When the agent last said this value, whether or not that counted as an edit. */
export function saidAt({ at, sentAt = 0, again = 0 }: Stamp): number {
  return Math.max(at, sentAt, again);
}

export function highestStamp({ stamp, touched, inner }: Stamps): number {
  let high = Math.max(stamp.at, touched?.at ?? 0);
  for (const child of inner?.values() ?? []) high = Math.max(high, highestStamp(child));
  return high;
}

export function sameStamp(a: Stamp | undefined, b: Stamp | undefined): boolean {
  if (a === b || !a || !b) return a === b;
  const keys = Object.keys({ ...a, ...b }) as (keyof Stamp)[];
  return keys.every((key) => a[key] === b[key] || JSON.stringify(a[key]) === JSON.stringify(b[key]));
}

export function sameStamps(a: Stamps, b: Stamps | undefined): boolean {
  if (a === b) return true;
  if (!b || !sameStamp(a.stamp, b.stamp) || !sameStamp(a.touched, b.touched)) return false;
  return (
    a.inner?.size === b.inner?.size &&
    [...(a.inner ?? [])].every(([key, child]) => sameStamps(child, b.inner?.get(key)))
  );
}

/** The same stamps, with the one that the value ranks by changed. */
export function withStamp({ value, stamps }: Stamped, change: Partial<Stamp>): Stamps {
  const stamp = { ...newest(value, stamps), ...change };
  return isScalar(value) ? { stamp } : { ...stamps, touched: stamp };
}

/** The stamp that a value ranks by. */
export function rankingStamp({ value, stamps }: Stamped): Stamp {
  return newest(value, stamps);
}

export interface StampedItem {
  value: Value;
  print: string;
  /** Tells it from equal items, in every agent's list: its fingerprint, and its append or which repeat it is. */
  name: string;
  stamp: Stamp;
}

/** Gives items their names in turn, each one that is not `taken` yet. */
export function itemNamer(
  taken = new Set<string>(),
): (value: Value, stamp: Stamp, print?: string) => StampedItem {
  const repeats = new Map<string, number>();
  return (value, stamp, print = fingerprint(value)) => {
    let [name, count] = [`${print}/${stamp.append ?? ''}`, repeats.get(print) ?? 1];
    while (taken.has(name)) name = `${print}/#${++count}`;
    if (count > 1) repeats.set(print, count);
    taken.add(name);
    return { value, print, name, stamp };
  };
}

/** Gives the key of each item's stamp in turn. An item that a list has again gets a number. */
export function itemKeys(): (print: string) => string {
  const counts = new Map<string, number>();
  return (print) => {
    const count = (counts.get(print) ?? 0) + 1;
    counts.set(print, count);
    return count === 1 ? `=${print}` : `=${print}#${count}`;
  };
}

/** The items of a plain list. One that is there again has the first one's stamp, unless it has its own. */
export function stampedItems({ value: list, stamps: { stamp, inner } }: Stamped): StampedItem[] {
  const [keyOf, named] = [itemKeys(), itemNamer()];
  return (list as Value[]).map((value) => {
    const print = fingerprint(value);
    return named(value, (inner?.get(keyOf(print)) ?? inner?.get(`=${print}`))?.stamp ?? stamp, print);
  });
}

/** The reverse. Most items are of one time, which is best given as `usual`. */
export function listOf(items: StampedItem[], touched: Stamp, usual = items[0]?.stamp ?? touched): Stamped {
  const [keyOf, inner] = [itemKeys(), new Map<string, Stamps>()];
  for (const { print, name, stamp: given } of items) {
    const [key, append] = [keyOf(print), name.slice(print.length + 1) || undefined];
    // A repeat keeps its name when an earlier one goes.
    const stamp = append === given.append ? given : { ...given, append };
    if (key !== `=${print}` || !sameStamp(stamp, usual)) inner.set(key, { stamp });
  }
  const stamps = { stamp: usual, touched, inner: inner.size ? inner : undefined };
  return { value: items.map(({ value }) => value), stamps };
}
