// Which values an agent's fields have had lately.

import type { Entry } from '../history/snapshot.js';
import { type Change, replacedBy } from '../model/diff.js';
import { contentStep } from '../model/fingerprint.js';
import { coveredBy, formatPath } from '../model/path.js';
import { spelling } from '../model/respelling.js';
import { isCopy, putStamps, type Stamps, stampTreeAt } from '../model/stamp.js';
import { type Path, same, type Value } from '../model/value.js';
import { type Field, fieldsIn, isPlainList } from '../union/fields.js';
import type { Rules } from '../union/rules.js';

/** A field, or an item of a plain list, which comes and goes by itself. */
export interface Atom {
  /** `formatPath` of its path. */
  key: string;
  path: Path;
  value: Value;
}

export interface PastValue {
  agent: string;
  /** 0 if it was there before the span that was read. */
  at: number;
  /** The time that it ranks by, if that is earlier. An undo, for one, gives it its old stamp back. */
  stampedAt?: number;
  /** Its `spelling`. Undefined where the field was removed. */
  print: string | undefined;
  copied: boolean;
}

export function atomsOf(fields: Field[]): Atom[] {
  return fields.flatMap((field) => {
    const parts = isPlainList(field)
      ? field.value.map((value) => ({ path: [...field.path, contentStep(value)], value }))
      : [field];
    return parts.map(({ path, value }) => ({ key: formatPath(path), path, value }));
  });
}

function after(change: Change): Value | undefined {
  return change.op === 'splice' ? change.added : change.op === 'set' ? change.to : undefined;
}

/** Every change of one agent's atoms in some entries. It reads their changes, and replays nothing. */
export class PastValues {
  private readonly byKey = new Map<string, PastValue[]>();

  constructor(
    private readonly agent: string,
    private readonly rules: Rules,
    entries: Entry[],
  ) {
    for (const entry of entries) this.add(entry);
  }

  add({ at, source, changes, stamps = [], touched = [] }: Entry): void {
    const { agent } = this;
    const leaves = [...stamps.map(([path, { stamp }]) => [path, stamp] as const), ...touched];
    const isCopied = coveredBy(leaves.flatMap(([path, stamp]) => (isCopy(stamp) ? [path] : [])));
    const given: Stamps = { stamp: { at, source } };
    for (const [path, tree] of stamps) putStamps(given, path, tree);
    const atomsIn = (side: (change: Change) => Value | undefined): Map<string, Atom> =>
      new Map(
        atomsOf(changes.flatMap((change) => fieldsIn(this.rules, side(change), change.path))).map((atom) => [
          atom.key,
          atom,
        ]),
      );
    const [gone, come] = [atomsIn(replacedBy), atomsIn(after)];
    for (const key of new Set([...gone.keys(), ...come.keys()])) {
      const [old, next] = [gone.get(key), come.get(key)];
      if (same(old?.value, next?.value)) continue;
      const values =
        this.byKey.get(key) ?? (old ? [{ agent, at: 0, print: spelling(old.value), copied: false }] : []);
      values.push({
        agent,
        at,
        stampedAt: next && Math.min(at, stampTreeAt(given, next.path).stamp.at),
        print: next && spelling(next.value),
        copied: next !== undefined && isCopied(next.path),
      });
      this.byKey.set(key, values);
    }
  }

  /** The keys of the atoms that changed. */
  get keys(): Iterable<string> {
    return this.byKey.keys();
  }

  /** Oldest first. Undefined if the atom did not change in these entries. */
  of({ key }: Atom): PastValue[] | undefined {
    return this.byKey.get(key);
  }
}
