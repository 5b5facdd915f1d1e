// Finds the few of many states that have something at a path. A saved copy asks that for each of its fields.

import { addTo } from '../model/groups.js';
import { childOf, idBy } from '../model/tree.js';
import type { Path, Step, Value } from '../model/value.js';

/** After this many questions, an index costs less than asking everyone again. */
const MAX_PROBES = 8;

/** Each holder, by its number, with its value at one place. */
type Held = [holder: number, value: Value];

function canHold(value: Value, step: Step): boolean {
  return typeof step === 'string' ? value instanceof Map : Array.isArray(value);
}

interface Index {
  /** The holders whose value here is of a kind that has no such children. */
  inTheWay: number[];
  children: Map<string, Place>;
}

class Place {
  private probes = 0;
  /** By the key that names items. A map's keys are under `undefined`. */
  private readonly indexes = new Map<string | undefined, Index>();

  constructor(readonly held: Held[]) {}

  /** Undefined while it is not worth making. */
  indexFor(step: Step): Index | undefined {
    if (this.held.length < MAX_PROBES || ++this.probes < MAX_PROBES) return undefined;
    const by = typeof step === 'string' ? undefined : step.by;
    const index = this.indexes.get(by) ?? this.index(step, by);
    this.indexes.set(by, index);
    return index;
  }

  private index(step: Step, by: string | undefined): Index {
    const inTheWay: number[] = [];
    const children = new Map<string, Held[]>();
    for (const [holder, value] of this.held) {
      if (!canHold(value, step)) inTheWay.push(holder);
      else if (by === undefined)
        for (const [key, child] of value as Map<string, Value>) addTo(children, key, [holder, child]);
      else
        for (const id of new Set((value as Value[]).map((item) => idBy(item, by))))
          if (id !== undefined) addTo(children, id, [holder, childOf(value, { by, id }) as Value]);
    }
    return { inTheWay, children: new Map([...children].map(([key, held]) => [key, new Place(held)])) };
  }
}

export class Holders<T> {
  private readonly root: Place;

  /** The values must not change from now on. */
  constructor(
    private readonly holders: readonly T[],
    rootOf: (holder: T) => Value,
  ) {
    this.root = new Place(holders.map((holder, i) => [i, rootOf(holder)]));
  }

  /** Those that have a value at a path or in the way of it, and maybe others, in their order. */
  at(path: Path): readonly T[] {
    let place: Place | undefined = this.root;
    let inTheWay: number[] = [];
    for (const step of path) {
      const index: Index | undefined = place?.indexFor(step);
      if (!index) break;
      inTheWay = inTheWay.concat(index.inTheWay);
      place = index.children.get(typeof step === 'string' ? step : step.id);
    }
    if (place === this.root) return this.holders;
    const found = inTheWay.concat(place?.held.map(([holder]) => holder) ?? []);
    return found.sort((a, b) => a - b).map((i) => this.holders[i] as T);
  }
}
