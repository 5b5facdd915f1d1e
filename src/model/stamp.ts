import { valueAt } from './tree.js';
import { childrenOf, kindOf, type Path, type Step, stepKey, type Value } from './value.js';

/** `checkout` is only ever an entry's source: what git puts back keeps the stamps that it had. */
export const SOURCES = ['write', 'git', 'mtime', 'declared', 'copied', 'checkout'] as const;
export type Source = (typeof SOURCES)[number];

/** When a field changed, in microseconds since 1970, and how we know. */
export interface Stamp {
  readonly at: number;
  readonly source: Source;
  /** For a copy: the agent that wrote the original. */
  readonly of?: string;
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

export function stampsAt(root: Stamps, path: Path): Stamps {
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

/** The last change at a path, if there is a value there. */
export function stampOf(holder: Stamped | undefined, path: Path): Stamp | undefined {
  const value = valueAt(holder?.value, path);
  return holder && value !== undefined ? newest(value, stampsAt(holder.stamps, path)) : undefined;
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

export function writtenSince({ stamp, touched, inner }: Stamps, since: number): boolean {
  const own = [stamp, touched].some((one) => one?.source === 'write' && one.at > since);
  return own || [...(inner?.values() ?? [])].some((child) => writtenSince(child, since));
}

export function highestStamp({ stamp, touched, inner }: Stamps): number {
  let high = Math.max(stamp.at, touched?.at ?? 0);
  for (const child of inner?.values() ?? []) high = Math.max(high, highestStamp(child));
  return high;
}
