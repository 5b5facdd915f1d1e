/** A number, kept as the digits that were typed: `1.10` and `1.1` differ. */
export interface Digits {
  readonly digits: string;
}
export type Scalar = string | boolean | null | Digits;
/** A `Map` keeps keys such as `2` in their order, and `__proto__` harmless. */
export type Fields = Map<string, Value>;
export type Value = Scalar | Fields | Value[];

/** One item of a list: the one whose key `by` holds `id`. With `by` empty, `id` is the item's fingerprint. */
export interface Item {
  readonly by: string;
  readonly id: string;
}
export type Step = string | Item;
export type Path = readonly Step[];

export const MAX_DEPTH = 100;

/** The field in which an agent lists the side effects that are done. */
export const CLAIM_KEYS = 'idempotency_keys';

/** The key by which a saved copy names the merged state that it came from. */
export const BASE_KEY = '_base';

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

export function isDigits(value: Value | undefined): value is Digits {
  return typeof value === 'object' && value !== null && 'digits' in value;
}

export function isScalar(value: Value): value is Scalar {
  return typeof value !== 'object' || !(value instanceof Map || Array.isArray(value));
}

/** What unquoted text means in a state file. */
export function plainScalar(text: string): Scalar {
  if (JSON_NUMBER.test(text)) return Number.isFinite(Number(text)) ? { digits: text } : text;
  if (text.length > 5) return text;
  if (/^(|~|null|Null|NULL)$/.test(text)) return null;
  if (/^(true|True|TRUE)$/.test(text)) return true;
  return /^(false|False|FALSE)$/.test(text) ? false : text;
}

/** What a word on the command line means: only the unmistakable is typed. */
export function typedWord(text: string): Scalar {
  return /^(true|false|null|-?(0|[1-9]\d*)(\.\d+)?)$/.test(text) ? plainScalar(text) : text;
}

export function scalarText(value: Scalar): string {
  return isDigits(value) ? value.digits : String(value);
}

/** Equality as merging sees it: the order of keys does not count, the order of items does. */
export function same(a: Value | undefined, b: Value | undefined): boolean {
  if (a === b) return true;
  if (a instanceof Map) {
    if (!(b instanceof Map) || a.size !== b.size) return false;
    for (const key of a.keys()) if (!same(a.get(key), b.get(key))) return false;
    return true;
  }
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, i) => same(item, b[i]));
  }
  return isDigits(a) && isDigits(b) && a.digits === b.digits;
}

/** A text that is equal for two values exactly when they are `same`. */
export function identity(value: Value): string {
  if (value instanceof Map) {
    const pairs = [...value].map(([key, child]) => `${JSON.stringify(key)}:${identity(child)}`);
    return `{${pairs.sort().join()}}`;
  }
  if (Array.isArray(value)) return `[${value.map(identity).join()}]`;
  return isDigits(value) ? value.digits : JSON.stringify(value);
}

export function clone<T extends Value>(value: T): T {
  if (Array.isArray(value)) return value.map(clone) as T;
  if (!(value instanceof Map)) return value;
  const copy: Fields = new Map();
  (value as Fields).forEach((child, key) => void copy.set(key, clone(child)));
  return copy as T;
}

export function idOf(item: Value, by: string): string | undefined {
  const id = item instanceof Map ? item.get(by) : undefined;
  return id === undefined || id === null || !isScalar(id) ? undefined : scalarText(id);
}

const ID_KEYS = ['id', 'key', 'text'] as const;
type IdKey = (typeof ID_KEYS)[number];

/** `text` names only the item of a checklist, `{text, done}`. */
function defaultId(item: Value, by: IdKey): string | undefined {
  return by !== 'text' || (item instanceof Map && typeof item.get('done') === 'boolean')
    ? idOf(item, by)
    : undefined;
}

/** How an item is named when no rule says so. The other items have no say, or agents' lists would name it differently. */
export function itemOf(value: Value): Item | undefined {
  if (!(value instanceof Map)) return undefined;
  for (const by of ID_KEYS) {
    const id = defaultId(value, by);
    if (id !== undefined) return { by, id };
  }
  return undefined;
}

function isKeyedBy(list: Value[], by: IdKey): boolean {
  const ids = new Set<string>();
  return list.every((item) => {
    const step = itemOf(item);
    return step?.by === by && !ids.has(step.id) && ids.add(step.id);
  });
}

/** A list whose items all have a distinct id has that id's key as its kind. Any other is a `list`. */
export type Kind = 'scalar' | 'map' | 'list' | IdKey;

export function kindOf(value: Value): Kind {
  if (value instanceof Map) return 'map';
  if (!Array.isArray(value)) return 'scalar';
  const by = itemOf(value[0] ?? null)?.by as IdKey | undefined;
  return by && isKeyedBy(value, by) ? by : 'list';
}

export function stepKey(step: Step): string {
  return typeof step === 'string' ? step : `${step.by}=${step.id}`;
}

/** The keys of a map or the items of a keyed list. Anything else has none. */
export function childrenOf(value: Value, kind: Kind = kindOf(value)): [Step, Value][] {
  if (value instanceof Map) return [...value];
  if (kind === 'scalar' || kind === 'list' || kind === 'map') return [];
  return (value as Value[]).map((item) => [{ by: kind, id: idOf(item, kind) as string }, item]);
}

/** Visits each field: a scalar, an empty map, or a list that is one value. */
export function eachField(value: Value, path: Path, visit: (path: Path, value: Value) => void): void {
  const children = isScalar(value) ? [] : childrenOf(value);
  if (children.length === 0) visit(path, value);
  for (const [step, child] of children) eachField(child, [...path, step], visit);
}

export function countFields(value: Value): number {
  if (isScalar(value)) return 1;
  let count = 0;
  for (const child of kindOf(value) === 'list' ? [] : value.values()) count += countFields(child);
  return count || 1;
}

const HIGH_UNIT = /[\uD800-\uFFFF]/;

/** Order by code point, which `<` on strings is not beyond the first plane. */
export function byCodePoint(a: string, b: string): number {
  if (!HIGH_UNIT.test(a)) return a < b ? -1 : Number(a > b);
  let i = 0;
  while (i < a.length && a.charCodeAt(i) === b.charCodeAt(i)) i++;
  return (a.codePointAt(i) ?? -1) - (b.codePointAt(i) ?? -1);
}

export function isEmpty(value: Value): boolean {
  return value instanceof Map ? value.size === 0 : Array.isArray(value) && value.length === 0;
}

/** The keys that say how far a list item has got. */
export const STATUS_KEYS = ['status', 'state', 'done'];

/** Whether a field of a list item says that the item is finished. */
export function isFinishing(key: Step | undefined, value: Value | undefined): boolean {
  if (key === 'done') return value === true;
  const said = (key === 'status' || key === 'state') && typeof value === 'string';
  return said && /^\W*(done|completed?|finished|closed|merged|shipped)\b/i.test(value);
}

/** The keys that say which piece of work a list item is. */
export const NAMING_KEYS = ['title', 'name', 'task', 'subject', 'text', 'description', 'summary'];

export function shapeOf(value: Value): 'scalar' | 'map' | 'list' {
  return value instanceof Map ? 'map' : Array.isArray(value) ? 'list' : 'scalar';
}
