// What an agent's own `idempotency_keys` say.
import { CLAIM_KEYS } from './rules.js';
import { idOf, isScalar, type Value } from './value.js';

function isDone(value: Value | undefined): boolean {
  return (value instanceof Map ? value.get('status') : value) === 'done';
}

/** The key that an item of `idempotency_keys` is about, and whether it says that the key is done. */
export function claimOf(item: Value): { key: string | undefined; done: boolean } {
  if (item instanceof Map) return { key: idOf(item, 'key') ?? idOf(item, 'id'), done: isDone(item) };
  return { key: idOf(new Map([['key', item]]), 'key'), done: true };
}

/** Whether any `idempotency_keys` in a value, at any depth, has this key as done. */
export function saysDone(value: Value, key: string): boolean {
  if (isScalar(value)) return false;
  const keys = value instanceof Map ? value.get(CLAIM_KEYS) : undefined;
  if (keys instanceof Map && (isDone(keys.get(key)) || keys.get(key) === true)) return true;
  const items = keys === undefined || keys instanceof Map ? [] : [keys].flat();
  if (items.map(claimOf).some((claim) => claim.done && claim.key === key)) return true;
  return [...value.values()].some((child) => saysDone(child, key));
}
