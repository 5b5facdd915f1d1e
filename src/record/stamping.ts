import { type Entry, type Snapshot, successor } from '../history/snapshot.js';
import { type Change, diff } from '../model/diff.js';
import { formatPath, startsWith } from '../model/path.js';
import { highestStamp, later, type Stamp, type Stamps, stampOf, stampsAt } from '../model/stamp.js';
import { parseTime, type Zone } from '../model/time.js';
import { childOf, valueAt } from '../model/tree.js';
import { eachField, type Fields, isScalar, type Path, same, scalarText, type Value } from '../model/value.js';
import type { Rules } from '../union/rules.js';
import { type Field, hasAuthored } from './copies.js';
import { restored } from './rewrites.js';

/** One version of an agent's file, with the evidence of when it came about. */
export interface Version {
  value: Fields;
  hash: string | null;
  time: number;
  source: 'write' | 'git' | 'mtime' | 'checkout';
  /** The same content as it was recorded before, under this agent's name or an earlier one. */
  sameAs?: Snapshot;
  git?: string;
  /** The zone of a declared time that names none. Leave it out to ignore declared times. */
  declared?: { zone: Zone };
  /** For a write: the fields that it named, and those of them that came from a patch. */
  named?: Path[];
  patched?: Path[];
  /** For an import: when the values were written, which is not now. */
  dated?: number;
}

/** What stamping needs to know of the world beyond the two versions. */
export interface Surroundings {
  rules: Rules;
  /** Ends of other forks of this agent's history. */
  forks: Snapshot[];
  snapshotOf(id: string): Snapshot | undefined;
  copiesAmong(fields: Field[], at: number): Map<Field, Stamp>;
  /** The stamps, no earlier than `at`, of the values that were here before this version. */
  rivals(at: number): { snapshot: Snapshot; below: number }[];
  digest(text: string): string;
}

function changedFields(changes: Change[], root: Fields): Field[] {
  const fields: Field[] = [];
  let last: Path | undefined;
  for (const change of changes) {
    if (change.op === 'remove' || change.op === 'order' || change.path === last) continue;
    last = change.path;
    const value = change.op === 'set' ? change.to : (valueAt(root, change.path) as Value);
    eachField(value, change.path, (path, part) => fields.push({ path, value: part }));
  }
  return fields;
}

function covers(paths: Path[]): (path: Path) => boolean {
  const texts = new Set(paths.map(formatPath));
  return (path) => texts.has('') || path.some((_, i) => texts.has(formatPath(path.slice(0, i + 1))));
}

/** Setting an unchanged value renews it, unless it is a copy that a patch merely repeats. */
function renewals(base: Snapshot | undefined, version: Version): Change[] {
  const patched = covers(version.patched ?? []);
  const changes: Change[] = [];
  for (const named of version.named ?? []) {
    const now = valueAt(version.value, named);
    if (now === undefined) continue;
    eachField(now, named, (path, value) => {
      if (!same(valueAt(base?.value, path), value)) return;
      if (!patched(path) || stampOf(base, path)?.source !== 'copied') changes.push({ op: 'renew', path });
    });
  }
  return changes;
}

/** A time that the file states, if it is credible. */
function declaredTime(fields: Field[], version: Version, previous: number): number | undefined {
  const times = fields.flatMap(({ value }) => {
    const time = isScalar(value) ? parseTime(scalarText(value), version.declared?.zone) : undefined;
    if (!time || time.at > version.time) return [];
    // A time that is written to the day, the minute or the second is true for all of it.
    if (version.time < time.end) return [];
    const at = time.dateOnly ? time.end - 1000 : time.at;
    return at > previous ? [at] : [];
  });
  return times.length ? Math.max(...times) : undefined;
}

/** The stamp that another fork gave this value, if that fork changed it after ours did. */
function adopted(base: Snapshot | undefined, fork: Snapshot, { path, value }: Field): Stamp | undefined {
  if (!same(valueAt(fork.value, path), value)) return undefined;
  const stamp = stampOf(fork, path) as Stamp;
  if (!base) return stamp;
  let length = path.length;
  while (valueAt(base.value, path.slice(0, length)) === undefined) length--;
  const removed = stampsAt(base.stamps, path.slice(0, length)).touched;
  return stamp.at > ((stampOf(base, path) ?? removed)?.at ?? 0) ? stamp : undefined;
}

/** The stamp of whatever a rival holds at a path, or in the way of it. */
function rivalStamp(rival: Snapshot, path: Path): Stamp | undefined {
  let value: Value | undefined = rival.value;
  let length = 0;
  for (const step of path) {
    if (value === undefined || !(typeof step === 'string' ? value instanceof Map : Array.isArray(value)))
      break;
    value = childOf(value, step);
    length++;
  }
  return value === undefined ? undefined : stampOf(rival, path.slice(0, length));
}

/**
 * Decides the time of every field that a version changed. Gives the entry for history and the
 * snapshot after it.
 */
export function stampVersion(
  base: Snapshot | undefined,
  version: Version,
  world: Surroundings,
): { entry: Entry; snapshot: Snapshot } {
  const { rules, forks } = world;
  const changes = [...diff(base?.value ?? new Map(), version.value), ...renewals(base, version)];
  const written = version.source === 'write';
  let fields = changedFields(changes, version.value);

  const special: [Path, Stamps][] = [];
  if (version.sameAs) special.push([[], version.sameAs.stamps]);
  else if (base && !written) {
    const edit = { value: version.value, time: version.time, changes, fields };
    special.push(...restored(base, edit, world.snapshotOf));
  }
  if (special.length) {
    const isBack = covers(special.map(([path]) => path));
    fields = fields.filter(({ path }) => !isBack(path));
  }
  const settle = (stampFor: (field: Field) => Stamp | undefined): void => {
    fields = fields.filter((field) => {
      const stamp = stampFor(field);
      return !stamp || !special.push([field.path, { stamp }]);
    });
  };
  for (const fork of forks) {
    if (!written) settle((field) => adopted(base, fork, field));
    // A renewal on the other fork changed no value, so no diff shows it.
    eachField(fork.value, [], (path, value) => {
      const stamp = stampOf(fork, path) as Stamp;
      const kept = same(valueAt(base?.value, path), value) && same(valueAt(version.value, path), value);
      const named = version.named?.some((prefix) => startsWith(path, prefix));
      if (kept && !named && stamp.source === 'write' && stamp.at > (stampOf(base, path)?.at ?? 0)) {
        special.push([path, { stamp }]);
      }
    });
  }

  const suspect = written ? covers(version.patched ?? []) : () => true;
  const copies = world.copiesAmong(
    fields.filter(({ path }) => suspect(path) && !hasAuthored(base, path)),
    version.time,
  );
  if (copies.size) settle((field) => copies.get(field));

  const { dated } = version;
  if (dated !== undefined) settle(() => ({ at: dated, source: 'mtime' }));

  const stated = version.declared ? fields.filter(({ path }) => rules.isTimestamp(path)) : [];
  const declared = declaredTime(stated, version, base?.seen ?? 0);
  const source = declared === undefined ? version.source : 'declared';
  const at = Math.max(declared ?? version.time, ...[base, ...forks].map((tip) => (tip?.at ?? 0) + 1));

  // Where the entry must follow one that stamped nothing, such as a checkout, a commit still keeps its time.
  const earliest =
    base && source === 'git' && at > version.time
      ? Math.max(version.time, highestStamp(base.stamps) + 1)
      : at;
  if (earliest < at) settle(() => ({ at: earliest, source }));

  const { hash, git } = version;
  const id = `${at}-${world.digest(`${base?.id} ${hash} ${source}`).slice(0, 8)}`;
  const joins = forks.length ? forks.map((fork) => fork.id) : undefined;
  const entry: Entry = { id, at, source, hash, seen: version.time, git, parent: base?.id, joins, changes };

  const rivals = source === 'declared' ? [] : world.rivals(at);
  if (base && base.maxStamp >= at) rivals.push({ snapshot: base, below: Number.POSITIVE_INFINITY });
  if (rivals.length) {
    const { stamps } = successor(base, entry, version.value);
    for (const field of fields) {
      const { path } = rules.governing(field.path);
      let top: Stamp | undefined;
      for (const { snapshot, below } of rivals) {
        const stamp = rivalStamp(snapshot, path);
        if (stamp && stamp.at < below) top = later(top, stamp);
      }
      if (!top || top.at < at) continue;
      const stamp: Stamp = { at: top.at + 1, source };
      const own = stampsAt(stamps, field.path);
      special.push([field.path, own.inner ? { ...own, touched: stamp } : { stamp }]);
    }
  }
  if (special.length) entry.stamps = special;
  return { entry, snapshot: successor(base, entry, version.value) };
}
