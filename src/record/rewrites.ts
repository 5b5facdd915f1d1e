// A file that is rewritten in place can be seen half written. What is back unchanged within a minute never changed.

import { isCutShort, REWRITE_WINDOW, type Snapshot } from '../history/snapshot.js';
import type { Change } from '../model/diff.js';
import { formatPath, startsWith } from '../model/path.js';
import { type Stamps, stampOf, stampsAt, writtenSince } from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import { childrenOf, type Fields, kindOf, type Path, same, type Value } from '../model/value.js';
import type { Field } from './copies.js';

/** A direct edit: the version after it, and what it changed. */
interface Edit {
  value: Fields;
  time: number;
  changes: Change[];
  fields: Field[];
}

class Rewrite {
  /** The parts that are back, with the stamps that they had. */
  readonly found = new Map<string, [Path, Stamps]>();
  /** The fields that grew back from a stump or from nothing, and that no cut has explained yet. */
  open: Field[];
  private readonly edited: Field[];
  private readonly removed: Change[];

  constructor(
    private readonly base: Snapshot,
    private readonly edit: Edit,
  ) {
    this.open = edit.fields.filter((field) => this.hasRegrown(field));
    this.edited = edit.fields.filter((field) => !this.hasRegrown(field));
    this.removed = edit.changes.filter(({ op }) => op === 'remove');
  }

  private hasRegrown({ path, value }: Field): boolean {
    return isCutShort(valueAt(this.base.value, path), value);
  }

  /** A removal is an edit too, unless what goes is a stump, such as the item `id: 1` of `id: 12`. */
  private isEdited(part: Path): boolean {
    const isInside = ({ path }: { path: Path }): boolean => startsWith(path, part);
    const value = valueAt(this.edit.value, part) as Value;
    return (
      this.edited.some(isInside) || (this.removed.some(isInside) && !this.hasRegrown({ path: part, value }))
    );
  }

  /** Whether something in a part, which this edit left alone, has had another value since `old`. */
  private changedMeanwhile(old: Snapshot, part: Path): boolean {
    const [was, now] = [valueAt(this.base.value, part), valueAt(this.edit.value, part) as Value];
    if (same(was, now)) return (stampOf(this.base, part)?.at ?? 0) > (stampOf(old, part)?.at ?? 0);
    const kind = kindOf(now);
    if (was === undefined || kind === 'scalar' || kind === 'list' || kindOf(was) !== kind) return false;
    return childrenOf(now, kind).some(([step]) => this.changedMeanwhile(old, [...part, step]));
  }

  private isBack(old: Snapshot, part: Path): boolean {
    return (
      same(valueAt(old.value, part), valueAt(this.edit.value, part)) &&
      !writtenSince(stampsAt(this.base.stamps, part), old.maxStamp) &&
      !this.isEdited(part) &&
      !this.changedMeanwhile(old, part)
    );
  }

  /** Compares the open fields with the version before a cut. Later cuts must come first. */
  compareWith(old: Snapshot): void {
    const verdicts = new Map<string, boolean>();
    const isBack = (part: Path): boolean => {
      const key = formatPath(part);
      if (!verdicts.has(key)) verdicts.set(key, this.isBack(old, part));
      return verdicts.get(key) as boolean;
    };
    const open: Field[] = [];
    for (const field of this.open) {
      const { path, value } = field;
      // The largest part that is back whole, so that its maps forget the cut too.
      const part = [...path.map((_, length) => path.slice(0, length)), path].find(isBack);
      if (part) this.found.set(formatPath(part), [part, stampsAt(old.stamps, part)]);
      else if (isCutShort(valueAt(old.value, path), value)) open.push(field);
      // It had another value in between, so an earlier cut says nothing about it.
      else this.edited.push(field);
    }
    this.open = open;
  }
}

/** The old stamps of the fields that vanished or were cut short, and are back unchanged. */
export function restored(
  base: Snapshot,
  edit: Edit,
  snapshotOf: (id: string) => Snapshot | undefined,
): [Path, Stamps][] {
  const cuts = base.cuts.filter(({ at }) => edit.time - at <= REWRITE_WINDOW);
  if (cuts.length === 0) return [];
  const rewrite = new Rewrite(base, edit);
  for (const cut of cuts.toReversed()) {
    const old = rewrite.open.length ? snapshotOf(cut.id) : undefined;
    if (old) rewrite.compareWith(old);
  }
  return [...rewrite.found.values()];
}
