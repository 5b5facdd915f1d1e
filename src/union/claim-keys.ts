// What an agent's own `idempotency_keys` say. People and models word "done" in several ways.

import { parseTime } from '../model/time.js';
import { CLAIM_KEYS, childrenOf, idOf, isScalar, type Path, scalarText, type Value } from '../model/value.js';

/** A key that is listed with no status is done, as a bare one is. */
function isDone(entry: Value): boolean {
  const status = entry instanceof Map ? entry.get('status') : entry;
  if (status === undefined || status === true) return true;
  if (status === null || !isScalar(status)) return false;
  const text = scalarText(status);
  return (
    /^\W*(done|completed?|succe(ss|eded)|ok)\b|^[\u2705\u2713\u2714]/i.test(text) ||
    parseTime(text, 'UTC') !== undefined
  );
}

/** The key that an item of `idempotency_keys` is about, and whether it says that the key is done. */
export function claimOf(item: Value): { key: string | undefined; done: boolean } {
  if (item instanceof Map) return { key: idOf(item, 'key') ?? idOf(item, 'id'), done: isDone(item) };
  return { key: item !== null && isScalar(item) ? scalarText(item) : undefined, done: true };
}

function lists(keys: Value, key: string): boolean {
  if (keys instanceof Map) return keys.has(key) && isDone(keys.get(key) as Value);
  return [keys]
    .flat()
    .map(claimOf)
    .some((claim) => claim.done && claim.key === key);
}

/** The path of an `idempotency_keys`, at any depth, that has this key as done. */
export function whereDone(value: Value, key: string, path: Path = []): Path | undefined {
  for (const [step, child] of isScalar(value) ? [] : childrenOf(value)) {
    const found =
      step === CLAIM_KEYS && lists(child, key) ? [...path, step] : whereDone(child, key, [...path, step]);
    if (found) return found;
  }
  return undefined;
}
