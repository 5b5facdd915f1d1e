import { badInput } from './errors.js';
import { clone, type Digits, isDigits, MAX_DEPTH, type Value } from './value.js';

/** A value as ordinary JavaScript. An integer too long for a `number` is a `bigint`. */
export type Plain = string | number | bigint | boolean | null | Plain[] | { [key: string]: Plain };

/** Passes a value through `fromPlain` as it is, so that `1.10` keeps its zero. */
export class Verbatim {
  constructor(readonly value: Value) {}
}

/** What results look like with each value in them made plain. */
export type Plainly<T> = Value extends T
  ? Plain | Extract<T, undefined>
  : T extends object
    ? { [K in keyof T]: Plainly<T[K]> }
    : T;

/** A copy of a result, with each value in it converted. */
function converted(data: unknown, convert: (value: Value) => unknown): unknown {
  if (typeof data !== 'object' || data === null) return data;
  if (data instanceof Map || 'digits' in data) return convert(data as Value);
  if (Array.isArray(data)) return data.map((item) => converted(item, convert));
  const copy: Record<string, unknown> = { ...data };
  for (const key in copy) if (typeof copy[key] === 'object') copy[key] = converted(copy[key], convert);
  return copy;
}

export function plainly<T>(data: T): Plainly<T> {
  return converted(data, toPlain) as Plainly<T>;
}

export function copied<T>(data: T): T {
  return converted(data, clone) as T;
}

/** JSON for any data, in which the values among it keep their digits and their order of keys. */
export function toJson(data: unknown, indent = '', margin = ''): string {
  if (typeof data !== 'object' || data === null) return JSON.stringify(data) ?? 'null';
  if (isDigits(data as Value)) return (data as Digits).digits;
  const inner = margin + indent;
  const parts = Array.isArray(data)
    ? data.map((item) => toJson(item, indent, inner))
    : (data instanceof Map ? [...data] : Object.entries(data))
        .filter(([, item]) => item !== undefined)
        .map(([key, item]) => `${JSON.stringify(key)}:${indent && ' '}${toJson(item, indent, inner)}`);
  const [open, close] = Array.isArray(data) ? '[]' : '{}';
  if (!indent || parts.length === 0) return `${open}${parts.join()}${close}`;
  return `${open}\n${inner}${parts.join(`,\n${inner}`)}\n${margin}${close}`;
}

/** The value that each plain object came from, so that one that is only moved keeps its digits. */
export type Origins = Map<object, Value>;

export function toPlain(value: Value, origins?: Origins): Plain {
  if (value instanceof Map || Array.isArray(value)) {
    const plain = Array.isArray(value)
      ? value.map((item) => toPlain(item, origins))
      : Object.fromEntries([...value].map(([key, child]) => [key, toPlain(child, origins)]));
    origins?.set(plain, value);
    return plain;
  }
  if (!isDigits(value)) return value;
  const number = Number(value.digits);
  return /^-?\d+$/.test(value.digits) && !Number.isSafeInteger(number) ? BigInt(value.digits) : number;
}

/** Where `here`, the value that it replaces, already says the same, its digits and its order of keys stay. */
export function fromPlain(data: unknown, here?: Value, origins?: Origins, depth = 0): Value {
  if (depth > MAX_DEPTH) {
    throw badInput(`the value is nested deeper than ${MAX_DEPTH} levels`);
  }
  if (data instanceof Verbatim) return data.value;
  if (data === null || typeof data === 'string' || typeof data === 'boolean') return data;
  if (typeof data === 'bigint' || (typeof data === 'number' && Number.isFinite(data))) {
    return isDigits(here) && toPlain(here) === data ? here : { digits: String(data) };
  }
  if (data instanceof Date && !Number.isNaN(data.getTime())) return data.toISOString();
  const old = origins?.get(data as object) ?? here;
  if (Array.isArray(data)) {
    // Named keys come last. Those of a match of a regular expression are no data.
    const named = Object.keys(data).at(-1);
    if (named !== undefined && !/^(\d+|groups|indices)$/.test(named))
      throw badInput(`a list cannot store the key ${JSON.stringify(named)}`, 'push an item to it instead');
    const olds = Array.isArray(old) ? old : [];
    const numbers = new Map(olds.filter(isDigits).map((item) => [toPlain(item), item]));
    const before = (item: Plain, i: number): Value | undefined =>
      isDigits(olds[i]) && toPlain(olds[i]) === item ? olds[i] : (numbers.get(item) ?? olds[i]);
    return Array.from(data, (item, i) => fromPlain(item, before(item, i), origins, depth + 1));
  }
  if (typeof data === 'object' && [Object.prototype, null].includes(Object.getPrototypeOf(data))) {
    const olds = old instanceof Map ? old : new Map<string, Value>();
    const given = new Map(Object.entries(data).filter(([, child]) => child !== undefined));
    const keys = [...new Set([...olds.keys(), ...given.keys()])].filter((key) => given.has(key));
    return new Map(keys.map((key) => [key, fromPlain(given.get(key), olds.get(key), origins, depth + 1)]));
  }
  throw badInput(
    `${String(data)} cannot be stored in a state file`,
    'use text, finite numbers, booleans, null, arrays and plain objects',
  );
}
