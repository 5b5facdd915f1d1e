// An agent's contribution while edits are made to it.

import type { Snapshot } from '../history/snapshot.js';
import { applyChanges } from '../model/diff.js';
import { setField } from '../model/edit.js';
import type { Note, Notes } from '../model/note.js';
import { formatPath, sameStep, startsWith } from '../model/path.js';
import { isStatedCopy, type Stamped } from '../model/stamp.js';
import { childOf, reachedPath, reorder, valueAt } from '../model/tree.js';
import {
  childrenOf,
  clone,
  type Fields,
  isScalar,
  type Path,
  type Step,
  same,
  type Value,
} from '../model/value.js';
import { type Field, rankingStampAt } from '../union/fields.js';
import type { Rules } from '../union/rules.js';

export class Draft {
  readonly notes: Map<string, Note>;
  /** The fields that have been given stamps. */
  readonly fields: (Stamped & { path: Path })[] = [];
  /** Of those, the ones that are edits. */
  readonly edited: Path[] = [];
  /** The places at which a command's file has to hold what the contribution does. */
  readonly mirrored: Path[] = [];
  /** Under `sum`, a file may hold a saved total. What that comes to after an increment. */
  readonly totals: [Path, Value][] = [];
  /** The fields that were taken for copies. */
  readonly copies: Field[] = [];
  /** The agent's own values that a command replaces, though its base or the read that it sends back did not have them yet. */
  readonly overwritten: Pick<Field, 'path' | 'value'>[] = [];
  private readonly ids = new Set<string>();
  private readonly dropped: Path[] = [];
  private isOwn = false;

  /** `start` is left as it is. */
  constructor(
    private start: Fields,
    notes: Notes | undefined,
    private readonly rules: Rules,
  ) {
    this.notes = new Map(notes);
  }

  get value(): Fields {
    return this.start;
  }

  private get changing(): Fields {
    if (!this.isOwn) [this.start, this.isOwn] = [clone(this.start), true];
    return this.start;
  }

  /** A value of another shape that is in the way gives way. An item that is made gets its id as `document` spells it. */
  place(path: Path, value: Value, document?: Fields): void {
    if (same(valueAt(this.start, path), value)) return;
    const root = this.changing;
    const blocked = reachedPath(root, path);
    if (blocked.length < path.length) {
      const old = valueAt(root, blocked) as Value;
      // Under `union`, a scalar is one item.
      const items =
        this.rules.governing(blocked).rule === 'union' && old !== null && isScalar(old) ? [old] : [];
      setField(root, blocked, typeof path[blocked.length] === 'string' ? new Map() : items);
    }
    for (const [i, step] of path.entries()) {
      const idPath = typeof step === 'object' ? [...path.slice(0, i + 1), step.by] : [];
      const id = idPath.length && valueAt(root, idPath) === undefined ? valueAt(document, idPath) : undefined;
      if (id !== undefined) setField(root, idPath, id);
    }
    setField(root, path, clone(value));
  }

  put(path: Path, { value, stamps }: Stamped, isEdit: boolean, document?: Fields): void {
    this.place(path, value, document);
    this.fields.push({ path, value, stamps });
    if (isEdit) this.edited.push(path);
  }

  /** Whether an item's id has its stamp: it had one before, or this was asked already. */
  hasId(path: Path, origin: Snapshot | undefined): boolean {
    const old = rankingStampAt(origin, path);
    if (old && !isStatedCopy(old) && !this.dropped.some((one) => startsWith(path, one))) return true;
    const { size } = this.ids;
    return this.ids.add(formatPath(path)).size === size;
  }

  drop(paths: Path[]): void {
    const present = paths.filter((path) => valueAt(this.start, path) !== undefined);
    for (const path of present) this.dropped.push(path);
    if (present.length)
      applyChanges(
        this.changing,
        present.map((path) => ({ op: 'remove', path, from: null })),
      );
  }

  reorder(path: Path, steps: Step[]): void {
    const parent = valueAt(this.start, path);
    const held = steps.filter((step) => childOf(parent, step) !== undefined);
    const old = childrenOf(parent ?? null).filter(
      ([step]) => held.length > 1 && childOf(parent, step) !== undefined,
    );
    if (old.length > 1 && !held.every((step, i) => sameStep(step, old[i]?.[0])))
      reorder(valueAt(this.changing, path), held);
  }
}
