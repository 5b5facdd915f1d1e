// Short hashes that stand for texts and values.

// biome-ignore lint/correctness/noNodejsModules: hashing is a pure computation
import { hash } from 'node:crypto';
import { type Item, identity, type Value } from './value.js';

export function digest(data: string | Uint8Array): string {
  return hash('sha256', data).slice(0, 16);
}

/** A short text that is equal for values that are `same`. Only a value too small to be a secret is its own. */
export function fingerprint(value: Value): string {
  const text = identity(value);
  return text.length < 7 ? text : digest(text);
}

/** Names a list item by its content. */
export function contentStep(item: Value): Item {
  return { by: '', id: fingerprint(item) };
}
