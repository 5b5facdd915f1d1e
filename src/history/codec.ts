import type { Change } from '../model/diff.js';
import { brokenInput, HermesError, refuseNewer } from '../model/errors.js';
import { SOURCES, type Source, type Stamp, type Stamps } from '../model/stamp.js';
import { isDigits, type Path, plainScalar, type Step, type Value } from '../model/value.js';
import type { Checkpoint, Entry } from './snapshot.js';

export const HISTORY_FORMAT = 1;

type Json = Record<string, unknown>;

function encodeValue(value: Value): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(encodeValue);
  if (isDigits(value)) {
    const number = Number(value.digits);
    return String(number) === value.digits ? number : { $number: value.digits };
  }
  const pairs = [...value].map(([key, child]) => [key, encodeValue(child)] as const);
  // A JSON reader would sort keys that are integers.
  return pairs.some(([key]) => /^(\$|\d+$)/.test(key)) ? { $map: pairs } : Object.fromEntries(pairs);
}

function encodeStep(step: Step): unknown {
  return typeof step === 'string' ? step : { [step.by]: step.id };
}

function encodeStamp({ at, source, of }: Stamp): unknown {
  return of === undefined ? [at, source] : [at, source, of];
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

/** One line of JSON, with its line break. */
export function encodeEntry(entry: Entry): string {
  const { id, parent, joins, at, source, hash, seen, git, checkpoint } = entry;
  const line = JSON.stringify({
    format: HISTORY_FORMAT,
    id,
    parent,
    joins,
    source,
    hash,
    seen: seen === at ? undefined : seen,
    git,
    changes: entry.changes.map(encodeChange),
    stamps: entry.stamps?.map(([path, stamps]) => [path.map(encodeStep), encodeStamps(stamps)]),
    checkpoint: checkpoint && {
      value: encodeValue(checkpoint.value),
      stamps: encodeStamps(checkpoint.stamps),
      cuts: checkpoint.cuts,
      drafts: checkpoint.drafts,
    },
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

function decodeValue(data: unknown): Value {
  check(data !== undefined);
  if (typeof data === 'number') return plainScalar(String(data));
  if (typeof data !== 'object' || data === null) return data as Value;
  if (Array.isArray(data)) return data.map(decodeValue);
  const { $number, $map } = data as Json;
  if ($number !== undefined) return plainScalar(text($number));
  return pairs($map ?? Object.entries(data), decodeValue);
}

function decodeStep(data: unknown): Step {
  if (typeof data === 'string') return data;
  const { id, key } = data as Json;
  return id === undefined ? { by: 'key', id: text(key) } : { by: 'id', id: text(id) };
}

function decodePath(data: unknown, least = 0): Path {
  check(list(data).length >= least);
  return list(data).map(decodeStep);
}

function decodeSource(data: unknown): Source {
  check(SOURCES.includes(data as Source));
  return data as Source;
}

function decodeStamp(data: unknown): Stamp {
  const [at, source, of] = list(data);
  const stamp = { at: whole(at), source: decodeSource(source) };
  return of === undefined ? stamp : { ...stamp, of: text(of) };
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
    const rest = { from: optional(from, decodeValue), before: optional(before, decodeStep) };
    return { op: 'set', path: decodePath(set, 1), to: decodeValue(to), ...rest };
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

function decodeCheckpoint(data: unknown): Checkpoint {
  const { value, stamps, cuts, drafts } = data as Json;
  const fields = decodeValue(value);
  check(fields instanceof Map);
  return {
    value: fields,
    stamps: decodeStamps(stamps),
    cuts: (list(cuts) as Json[]).map(({ id, at }) => ({ id: entryId(id), at: whole(at) })),
    drafts: list(drafts).map(text),
  };
}

/** Runs a reader of stored history, and names the place where it is damaged. */
export function decodeStored<T>(file: string, line: number, source: string, read: (data: Json) => T): T {
  try {
    const data: Json = JSON.parse(source);
    refuseNewer('history', file, data.format, HISTORY_FORMAT);
    check(data.format === HISTORY_FORMAT);
    return read(data);
  } catch (error) {
    if (error instanceof HermesError) throw error;
    const hint = 'restore it from git, or delete it and lose the times that it recorded';
    throw brokenInput({ file, line, column: 1, message: 'is damaged history', hint });
  }
}

export function decodeEntry(file: string, line: number, source: string): Entry {
  return decodeStored(file, line, source, (data) => {
    const id = entryId(data.id);
    const at = whole(Number.parseInt(id, 10));
    const parent = optional(data.parent, entryId);
    // Times rise along a chain, so no chain is a loop.
    check(parent === undefined || Number.parseInt(parent, 10) < at);
    return {
      id,
      at,
      parent,
      joins: optional(data.joins, (ids) => list(ids).map(entryId)),
      source: decodeSource(data.source),
      hash: data.hash === null ? null : text(data.hash),
      seen: whole(data.seen ?? at),
      git: optional(data.git, text),
      changes: list(data.changes).map(decodeChange),
      stamps: optional(data.stamps, (all) =>
        list(all).map((pair): [Path, Stamps] => [decodePath(list(pair)[0]), decodeStamps(list(pair)[1])]),
      ),
      checkpoint: optional(data.checkpoint, decodeCheckpoint),
    };
  });
}

/** One version of an agent's `weekly.md`. */
export function encodeReportVersion(report: string, git: string | undefined): string {
  return `${JSON.stringify({ format: HISTORY_FORMAT, git, text: report })}\n`;
}

export function decodeReportVersion(file: string, source: string): { text: string; git?: string } {
  return decodeStored(file, 1, source, (data) => ({ text: text(data.text), git: optional(data.git, text) }));
}
