// An agent's values as the cache holds them: JSON, with a line for each top-level key. Most commands ask
// most agents about a key or two, and need not decode the rest.

import { decodeValue, encodeValue } from '../history/codec.js';
import type { Fields, Value } from '../model/value.js';

/** The text, and how many keys it has. */
export type Packed = [text: string, size: number];

/** After this many single keys, decoding all of them costs less than searching again. */
const MAX_SEARCHES = 8;

const packs = new WeakMap<Fields, Packed>();

/** `fields` must not change afterwards. */
export function pack(fields: Fields): Packed {
  let packed = packs.get(fields);
  if (!packed) {
    const lines: string[] = [];
    fields.forEach(
      (value, key) => void lines.push(`${JSON.stringify(key)},${JSON.stringify(encodeValue(value))}`),
    );
    // Each line ends in one character that is not its value: a comma, or on the last line a space.
    packed = [`[\n${lines.join(',\n')} \n]`, fields.size];
    packs.set(fields, packed);
  }
  return packed;
}

/**
 * A `Map` that decodes a key when it is asked for, and all of them once it is iterated. Until then it stores
 * only the keys asked for, and those are all that `v8.serialize` sees: `clone` or `pack` it first.
 */
export class PackedFields extends Map<string, Value> {
  /** Undefined once all is decoded. */
  private packed: Packed | undefined;
  private searches = 0;
  /** The last key that was searched for in vain. */
  private lacking: string | undefined;

  constructor(packed: Packed) {
    super();
    this.packed = packed;
    packs.set(this, packed);
  }

  override get size(): number {
    return this.packed?.[1] ?? super.size;
  }

  override get(key: string): Value | undefined {
    if (!this.packed || super.has(key) || key === this.lacking) return super.get(key);
    if (++this.searches > MAX_SEARCHES) return this.unpacked().get(key);
    const [text] = this.packed;
    const lead = `\n${JSON.stringify(key)},`;
    const start = text.indexOf(lead);
    if (start < 0) this.lacking = key;
    else
      super.set(
        key,
        decodeValue(JSON.parse(text.slice(start + lead.length, text.indexOf('\n', start + 1) - 1))),
      );
    return super.get(key);
  }

  override has(key: string): boolean {
    return this.get(key) !== undefined;
  }

  override keys(): MapIterator<string> {
    return Map.prototype.keys.call(this.unpacked());
  }

  override values(): MapIterator<Value> {
    return Map.prototype.values.call(this.unpacked());
  }

  override entries(): MapIterator<[string, Value]> {
    return Map.prototype.entries.call(this.unpacked());
  }

  override [Symbol.iterator](): MapIterator<[string, Value]> {
    return this.entries();
  }

  override forEach(visit: (value: Value, key: string, map: Fields) => void): void {
    Map.prototype.forEach.call(this.unpacked(), visit);
  }

  private unpacked(): this {
    if (!this.packed) return this;
    const parts: unknown[] = JSON.parse(this.packed[0]);
    this.packed = undefined;
    for (let i = 0; i < parts.length; i += 2) {
      // A key that was asked for keeps its value, and moves to its place.
      const key = parts[i] as string;
      const known = this.searches ? super.get(key) : undefined;
      if (known !== undefined) super.delete(key);
      super.set(key, known ?? decodeValue(parts[i + 1]));
    }
    return this;
  }
}
