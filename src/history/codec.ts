import type { Change } from '../model/diff.js';
import { brokenInput, HermesError, type Problem, refuseNewer } from '../model/errors.js';
import { NOTE_KINDS, type Note } from '../model/note.js';
import { formatPath } from '../model/path.js';
import { type Count, type Known, SOURCES, type Source, type Stamp, type Stamps } from '../model/stamp.js';
import { type Fields, isDigits, type Path, plainScalar, type Step, type Value } from '../model/value.js';
import type { Checkpoint, Entry } from './snapshot.js';
import { type FormerStamp, KEPT, upgradedNote } from './upgrade.js';

export const HISTORY_FORMAT = 3;

type Json = Record<string, unknown>;

/** Keys that a JSON object would not keep as they are. A reader would sort those that are integers. */
const AWKWARD_KEY = /^(\$|\d+$|__proto__$)/;

export function encodeValue(value: Value): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(encodeValue);
  if (isDigits(value)) {
    const number = Number(value.digits);
    return String(number) === value.digits ? number : { $number: value.digits };
  }
  const object: Json = {};
  for (const key of value.keys()) {
    if (AWKWARD_KEY.test(key)) return { $map: [...value].map(([one, child]) => [one, encodeValue(child)]) };
    object[key] = encodeValue(value.get(key) as Value);
  }
  return object;
}

function encodeStep(step: Step): unknown {
  return typeof step === 'string' ? step : { [step.by]: step.id };
}

function encodeStamp({ at, source, ...more }: Stamp): unknown {
  if (Object.values(more).every((part) => part === undefined)) return [at, source];
  return [
    at,
    source,
    {
      ...more,
      replaces: more.replaces?.map((known) => (known[2] === 'presumed' ? known.slice(0, 2) : known)),
    },
  ];
}

function encodeStamps({ stamp, touched, inner }: Stamps): unknown {
  if (!touched && !inner) return encodeStamp(stamp);
  return {
    stamp: encodeStamp(stamp),
    touched: touched && encodeStamp(touched),
    inner: inner && [...inner].map(([key, child]) => [key, encodeStamps(child)]),
  };
}

function encodeChange(change: Change): Json {
  const path = change.path.map(encodeStep);
  switch (change.op) {
    case 'set': {
      const from = change.from === undefined ? undefined : encodeValue(change.from);
      const before = change.before === undefined ? undefined : encodeStep(change.before);
      return { set: path, from, to: encodeValue(change.to), before };
    }
    case 'remove':
      return { remove: path, from: encodeValue(change.from) };
    case 'splice': {
      const { index, removed, added } = change;
      return { splice: path, index, removed: encodeValue(removed), added: encodeValue(added) };
    }
    case 'order':
      return {
        order: path,
        to: change.order.map(encodeStep),
        items: change.items?.map(([i, item]) => [i, encodeValue(item)]),
      };
    case 'renew':
      return { renew: path };
  }
}

function encodeNote({ kind, path, value, stamps, earlier }: Note): Json {
  return {
    [kind]: path.map(encodeStep),
    value: optional(value, () => encodeValue(value ?? null)),
    stamps: encodeStamps(stamps),
    earlier: earlier?.map(encodeNote),
  };
}

export function encodeCheckpoint({ value, stamps, notes, file }: Checkpoint): Json {
  return {
    value: encodeValue(value),
    file: file && encodeValue(file),
    stamps: encodeStamps(stamps),
    notes: notes && [...notes.values()].map(encodeNote),
  };
}

/** One line of JSON, with its line break. */
export function encodeEntry(entry: Entry): string {
  const {
    id,
    parent,
    joins,
    at,
    source,
    hash,
    observedAt,
    git,
    base,
    over,
    length,
    stashed,
    guessed,
    checkpoint,
  } = entry;
  const line = JSON.stringify({
    format: HISTORY_FORMAT,
    id,
    parent,
    joins,
    source,
    hash,
    seen: observedAt === at ? undefined : observedAt,
    git,
    base,
    over,
    length,
    stashed,
    guessed,
    changes: entry.changes.map(encodeChange),
    file: entry.file?.map(encodeChange),
    stamps: entry.stamps?.map(([path, stamps]) => [path.map(encodeStep), encodeStamps(stamps)]),
    touched: entry.touched?.map(([path, stamp]) => [path.map(encodeStep), encodeStamp(stamp)]),
    cleared: entry.cleared?.map((path) => path.map(encodeStep)),
    notes: entry.notes?.map(encodeNote),
    checkpoint: checkpoint && encodeCheckpoint(checkpoint),
    segments: entry.segments,
  });
  return `${line}\n`;
}

function check(condition: unknown): asserts condition {
  if (!condition) throw new TypeError('not a history entry');
}

function list(data: unknown): unknown[] {
  check(Array.isArray(data));
  return data;
}

function text(data: unknown): string {
  check(typeof data === 'string');
  return data;
}

function whole(data: unknown): number {
  check(Number.isSafeInteger(data) && (data as number) >= 0);
  return data as number;
}

function entryId(data: unknown): string {
  check(/^\d{1,16}-[0-9a-f]+$/.test(text(data)));
  return data as string;
}

function optional<T>(data: unknown, decode: (data: unknown) => T): T | undefined {
  return data === undefined ? undefined : decode(data);
}

function pairs<T>(data: unknown, decode: (data: unknown) => T): Map<string, T> {
  return new Map(list(data).map((pair) => [text(list(pair)[0]), decode(list(pair)[1])]));
}

export function decodeValue(data: unknown): Value {
  check(data !== undefined);
  if (typeof data === 'number') return Number.isFinite(data) ? { digits: String(data) } : String(data);
  if (typeof data !== 'object' || data === null) return data as Value;
  if (Array.isArray(data)) return data.map(decodeValue);
  const { $number, $map } = data as Json;
  if ($number !== undefined) return plainScalar(text($number));
  if ($map !== undefined) return pairs($map, decodeValue);
  const fields: Fields = new Map();
  for (const key of Object.keys(data)) fields.set(key, decodeValue((data as Json)[key]));
  return fields;
}

function decodeStep(data: unknown): Step {
  if (typeof data === 'string') return data;
  const [[by, id] = []] = Object.entries(data as Json);
  return { by: text(by), id: text(id) };
}

function decodePath(data: unknown, least = 0): Path {
  check(list(data).length >= least);
  return list(data).map(decodeStep);
}

function decodeSource(data: unknown): Source {
  check(SOURCES.includes(data as Source));
  return data as Source;
}

function digits(data: unknown): string {
  check(isDigits(plainScalar(text(data))));
  return data as string;
}

function decodeCount(data: unknown): Count {
  const { start, shares, resumed } = data as Json;
  return {
    start: whole(start),
    shares: list(shares)
      .map(list)
      .map(([agent, at, amount]) => [text(agent), whole(at), digits(amount)]),
    ...(resumed !== undefined && { resumed: digits(resumed) }),
  };
}

function decodeKnown(data: unknown): Known {
  const [print, upTo, basis = 'presumed'] = list(data);
  check(basis === 'presumed' || basis === 'proven' || basis === 'unseen');
  return [text(print), whole(upTo), basis];
}

function decodeStamp(data: unknown): FormerStamp {
  const [at, source, more] = list(data);
  const stamp = { at: whole(at), source: decodeSource(source) };
  if (more === undefined) return stamp;
  // Format 1 has only a copy's agent here.
  const { of, sentAt, again, append, replaces, taken, less, counted, family, orderedAt } =
    typeof more === 'string' ? ({ of: more } as Json) : (more as Json);
  return {
    ...stamp,
    of: optional(of, text),
    sentAt: optional(sentAt, whole),
    again: optional(again, whole),
    append: optional(append, text),
    replaces: optional(replaces, (all) => list(all).map(decodeKnown)),
    taken: optional(taken, (how) => (how === 'read' ? 'read' : 'alike')),
    less: optional(less, digits),
    counted: optional(counted, decodeCount),
    family: optional(family, text),
    orderedAt: optional(orderedAt, whole),
  };
}

function decodeStamps(data: unknown): Stamps {
  if (Array.isArray(data)) return { stamp: decodeStamp(data) };
  const { stamp, touched, inner } = data as Json;
  return {
    stamp: decodeStamp(stamp),
    touched: optional(touched, decodeStamp),
    inner: optional(inner, (children) => pairs(children, decodeStamps)),
  };
}

function decodeChange(data: unknown): Change {
  const { set, remove, splice, order, renew, from, to, before, index, removed, added } = data as Json;
  if (set) {
    return {
      op: 'set',
      path: decodePath(set, 1),
      to: decodeValue(to),
      from: optional(from, decodeValue),
      before: optional(before, decodeStep),
    };
  }
  if (remove) return { op: 'remove', path: decodePath(remove, 1), from: decodeValue(from) };
  if (order) {
    const items = optional((data as Json).items, (all) =>
      list(all).map((pair): [number, Value] => [whole(list(pair)[0]), decodeValue(list(pair)[1])]),
    );
    return { op: 'order', path: decodePath(order), order: [...decodePath(to)], items };
  }
  if (renew) return { op: 'renew', path: decodePath(renew, 1) };
  const items = { removed: list(removed).map(decodeValue), added: list(added).map(decodeValue) };
  return { op: 'splice', path: decodePath(splice, 1), index: whole(index), ...items };
}

function isAbout(key: string, change: Json): boolean {
  return list(change.set ?? change.remove ?? change.splice ?? change.order ?? change.renew)[0] === key;
}

function decodeNote(data: unknown): Note {
  const note = data as Json;
  const kind = [...NOTE_KINDS, KEPT].find((one) => one in note);
  check(kind);
  return {
    kind,
    path: decodePath(note[kind], 1),
    value: optional(note.value, decodeValue),
    stamps: decodeStamps(note.stamps),
    earlier: optional(note.earlier, (all) => list(all).map(decodeNote)),
  };
}

function byPath<T>(data: unknown, decode: (data: unknown) => T): [Path, T][] {
  return list(data).map((pair) => [decodePath(list(pair)[0]), decode(list(pair)[1])]);
}

function decodeFields(data: unknown): Fields {
  const fields = decodeValue(data);
  check(fields instanceof Map);
  return fields;
}

export function decodeCheckpoint(data: unknown, readNote = decodeNote): Checkpoint {
  const { value, file, stamps, notes } = data as Json;
  return {
    value: decodeFields(value),
    file: optional(file, decodeFields),
    stamps: decodeStamps(stamps),
    notes: optional(
      notes,
      (all) =>
        new Map(
          list(all)
            .map(readNote)
            .map((note) => [formatPath(note.path), note]),
        ),
    ),
  };
}

export function damageAt(file: string, line: number, message: string): Problem {
  const hint =
    'restore it from git, or delete it and lose the times that it recorded; then check "conflicts"';
  return { file, line, column: 1, message, hint };
}

/** Runs a reader of stored history, and names the place where it is damaged. */
function decodeStored<T>(file: string, line: number, source: string, read: (data: Json) => T): T {
  try {
    const data: Json = JSON.parse(source);
    refuseNewer('history', file, data.format, HISTORY_FORMAT);
    check(data.format === 1 || data.format === 2 || data.format === HISTORY_FORMAT);
    return read(data);
  } catch (error) {
    if (error instanceof HermesError) throw error;
    throw brokenInput(damageAt(file, line, 'is damaged history'));
  }
}

/** With `only`, changes under any other top-level key are left out. */
export function decodeEntry(file: string, line: number, source: string, only?: string): Entry {
  return decodeStored(file, line, source, (data) => {
    const id = entryId(data.id);
    const at = whole(Number.parseInt(id, 10));
    const parent = optional(data.parent, entryId);
    const changesIn = (all: unknown): Change[] =>
      list(all)
        .filter((change) => only === undefined || isAbout(only, change as Json))
        .map(decodeChange);
    const readNote =
      data.format === HISTORY_FORMAT ? decodeNote : (note: unknown): Note => upgradedNote(decodeNote(note));
    // Times rise along a chain, so no chain is a loop.
    check(parent === undefined || Number.parseInt(parent, 10) < at);
    return {
      id,
      at,
      format: data.format === HISTORY_FORMAT ? undefined : (data.format as 1 | 2),
      parent,
      joins: optional(data.joins, (ids) => list(ids).map(entryId)),
      source: decodeSource(data.source),
      hash: data.hash === null ? null : text(data.hash),
      observedAt: whole(data.seen ?? at),
      git: optional(data.git, text),
      base: optional(data.base, text),
      over: optional(data.over, text),
      length: optional(data.length, whole),
      stashed: optional(data.stashed, () => true as const),
      guessed: optional(data.guessed, () => true as const),
      changes: changesIn(data.changes),
      file: optional(data.file, changesIn),
      stamps: optional(data.stamps, (all) => byPath(all, decodeStamps)),
      touched: optional(data.touched, (all) => byPath(all, decodeStamp)),
      cleared: optional(data.cleared, (all) => list(all).map((path) => decodePath(path, 1))),
      notes: optional(data.notes, (all) => list(all).map(readNote)),
      checkpoint: optional(data.checkpoint, (state) => decodeCheckpoint(state, readNote)),
      segments: optional(data.segments, whole),
    };
  });
}

/** One text of an agent's `weekly.md`, or of a report that is `named` for its week. */
export interface ReportVersion {
  text: string;
  named: boolean;
  git?: string;
}

export function encodeReportVersion({ text, named, git }: ReportVersion): string {
  return `${JSON.stringify({ format: HISTORY_FORMAT, git, named: named || undefined, text })}\n`;
}

export function decodeReportVersion(file: string, source: string): ReportVersion {
  return decodeStored(file, 1, source, (data) => ({
    text: text(data.text),
    named: data.named === true,
    git: optional(data.git, text),
  }));
}
