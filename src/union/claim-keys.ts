// What an agent's own `idempotency_keys` say. People and models word "done" in several ways.

import { type Change, replacedBy } from '../model/diff.js';
import { DONE, doubtsDone, NOT_DONE, NOT_YET, TICK } from '../model/done-words.js';
import { setField } from '../model/edit.js';
import { parseTime } from '../model/time.js';
import { childOf } from '../model/tree.js';
import {
  CLAIM_KEYS,
  type Fields,
  identity,
  idOf,
  isScalar,
  type Path,
  scalarText,
  type Value,
} from '../model/value.js';
import { isContentStep } from './fields.js';

/** `pr-47: done`, or `pr-47 (2026-06-29)`. */
const NOTED = /^(.+?)(?:: (.+)| \((.+)\))$/;

const OUTER_TICKS = new RegExp(String.raw`^${TICK.source}\uFE0F?\s*|\s*${TICK.source}\uFE0F?$`, 'g');

const LABEL = /idempotency[ _-]?keys/i;

/** The heading or the label of the keys inside a text, and all that follows it. */
const LABELLED = new RegExp(LABEL.source + /(?:["'*`]*[ \t]*[=\n]|[^\n:]{0,80}:)(.*)/.source, 'is');

/** What the record of one key may say of it. */
const RECORD_FIELDS = /^(status|state|result|outcome|step|note|notes|details|reason|error)$/;

const BETWEEN_WORDS = /(?:[\s;="'`~*(){}[\]]|<\/?(?:code|b|strong|em|li)>)+/;

const RECORD_KEYS = ['key', 'id', 'idempotency_key', 'name'];

function statusOf(entry: Value): Value | undefined {
  return entry instanceof Map ? entry.get(entry.has('status') ? 'status' : 'state') : entry;
}

/** Whether a record with no status tells against its work being done. */
function isDoubted(record: Fields): boolean {
  const remarks = [record.get('result'), record.get('outcome')];
  return record.get('done') === false || remarks.some((one) => typeof one === 'string' && doubtsDone(one));
}

/** A key that is listed with no status is done, as a bare one is. */
function isDone(entry: Value): boolean {
  const status = statusOf(entry);
  if (status === undefined) return !(entry instanceof Map) || !isDoubted(entry);
  if (status === true) return true;
  if (status === null || !isScalar(status)) return false;
  const text = scalarText(status);
  return (DONE.test(text) && !NOT_DONE.test(text)) || parseTime(text, 'UTC') !== undefined;
}

/** The key that an item of `idempotency_keys` is about, and whether it says that the key is done. */
export function claimOf(item: Value): { key: string | undefined; done: boolean } {
  if (item instanceof Map) {
    const key = RECORD_KEYS.map((name) => idOf(item, name)).find((id) => id !== undefined);
    // `- mail-5: done`
    const [pair] = key === undefined && item.size === 1 ? item : [];
    return pair ? { key: pair[0], done: isDone(pair[1]) } : { key, done: isDone(item) };
  }
  return { key: item !== null && isScalar(item) ? scalarText(item) : undefined, done: true };
}

/** Agents put the date in front of a key, as in `2026-06-29: article: u-1`, or a tick beside it. */
function spellingsOf(key: string): string[] {
  const undated = key.replace(
    /^\[?\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*Z?)?\]?(?::| [-\u2013\u2014])?\s+/,
    '',
  );
  const bare = undated.replace(OUTER_TICKS, '').replace(/^`(.*)`$/, '$1');
  const [, name, status = '', aside = status] = NOTED.exec(bare) ?? [];
  const noted = name !== undefined && isDone(aside) ? [name] : [];
  return bare === key ? [key, ...noted] : [key, undated, bare, ...noted];
}

function doneIn(keys: Value): string[] {
  if (keys instanceof Map) return [...keys].flatMap(([key, entry]) => (isDone(entry) ? key : []));
  return [keys]
    .flat()
    .map(claimOf)
    .flatMap(({ key, done }) => (done && key !== undefined ? spellingsOf(key) : []));
}

/** What `find` gives for each field or item. A claim walks every agent's whole state, which `flatMap` does at half the speed. */
function keysInChildren(value: Value, find: (key: string | number, child: Value) => string[]): string[] {
  const found: string[][] = [];
  if (!isScalar(value))
    value.forEach((child: Value, key: string | number) => {
      const keys = find(key, child);
      if (keys.length) found.push(keys);
    });
  return found.flat();
}

/** The keys that are done under any `idempotency_keys` of a value, at any depth. */
export function doneKeys(value: Value): string[] {
  return keysInChildren(value, (key, child) => (key === CLAIM_KEYS ? doneIn(child) : doneKeys(child)));
}

/** The top-level keys of a state that have an `idempotency_keys` about this key. */
export function placesAbout(state: Fields, key: string): string[] {
  const about = (name: string | number, value: Value): string[] =>
    name === CLAIM_KEYS ? partsAbout(value, key) : keysInChildren(value, about);
  return keysInChildren(state, (name, value) => (about(name, value).length ? [name as string] : []));
}

/** The keys that were done in what a change replaced. */
export function doneKeysBefore(change: Change): string[] {
  const before = replacedBy(change);
  if (before === undefined) return [];
  const depth = change.path.indexOf(CLAIM_KEYS);
  if (depth < 0) return doneKeys(before);
  const [item, ...inner] = change.path.slice(depth + 1);
  if (item === undefined || isContentStep(item)) return doneIn(item === undefined ? before : [before]);
  const isStatus = inner.length === 0 || (inner.length === 1 && inner[0] === 'status');
  return isStatus && isDone(before) ? spellingsOf(typeof item === 'string' ? item : item.id) : [];
}

/**
 * All that a record says beside its key and the cause of a failure, at any depth, with the names of fields such as
 * `sent: true` and `posted_at`.
 */
function signsIn(entry: Value): string[] {
  if (Array.isArray(entry)) return entry.flatMap(signsIn);
  if (isScalar(entry)) return typeof entry === 'string' ? [entry] : [];
  return [...entry].flatMap(([key, part]) => {
    if (/^(error|reason)$|^(created|updated|added)/.test(key)) return [];
    if (RECORD_KEYS.includes(key)) return signsIn(part).map((text) => text.replace(/^\S*/, ''));
    const isSet = part === true || (typeof part === 'string' && parseTime(part, 'UTC') !== undefined);
    return isSet ? key.split(/_|(?=[A-Z])/) : signsIn(part);
  });
}

/** Some words may also be said of work that is done: of the issue or the review that it made, or of a later try. */
function isOpenWord(word: string): boolean {
  return (NOT_DONE.test(word) || NOT_YET.test(word)) && !/^(open|rejected|skipped|retried)$/i.test(word);
}

/** Whether an entry plainly says that its work is not done: its status and its note say nothing else, and no other part tells of success. */
function isOpen(entry: Value): boolean {
  const status = statusOf(entry);
  if (status === undefined || !isScalar(status) || (entry instanceof Map && entry.get('done') === true))
    return false;
  const [, word = ''] =
    /^\W*(not \w+|in.progress|timed.out|rolled.back|\w+)(?:$|[:,;.]| [(\u2013\u2014-]| to )/i.exec(
      scalarText(status),
    ) ?? [];
  const words = [scalarText(status), ...signsIn(entry)]
    .join(' ')
    .replace(/\bnot \w+/gi, '')
    .split(/[\s,;:()>\u2192]+/);
  const remarks = [status, childOf(entry, 'note') ?? ''].flatMap(signsIn).join(' ');
  return (
    isOpenWord(word) &&
    !/\b(already|duplicate)/i.test(identity(entry)) &&
    (remarks.match(/\bnot \w+|in.progress|timed.out|rolled.back|[a-z]{2,}/gi) ?? []).every(
      (one) => isOpenWord(one) || /^(timeout|at|on|retry)$/i.test(one),
    ) &&
    !words.some((one) => DONE.test(one) && !NOT_DONE.test(one))
  );
}

/** A word, and what stands in it before a dash, an arrow or a bar, or before any sign that a status follows, as in `mail-5:done`. */
function keysInWord(word: string): string[] {
  const bare = word.replace(/^<|[:.>]+$/g, '');
  const ends = [...bare.matchAll(/(->|[|\u2013\u2014\u2192])|[:/@]/g)].filter(
    ({ index, 0: sign, 1: isGap }) => {
      const rest = bare.slice(index + sign.length);
      return isGap ? !isOpen(rest) : isDone(rest);
    },
  );
  return [word.replace(/[:.]$/, ''), bare, ...ends.map(({ index }) => bare.slice(0, index))];
}

/** Whether a text plainly says that its work is not done, as in `pr-47: failed`. */
function saysOpen(text: string): boolean {
  const [, , status = '', aside = status] = NOTED.exec(text) ?? [];
  return isOpen(aside) && !TICK.test(text);
}

/** Of some `mentionedKeys`, those that stand for a key. A key of several words may be any run of words in a text. */
export function mentionsOf(key: string, mentioned: Set<string> | Map<string, number>): string[] {
  const words = key.split(BETWEEN_WORDS).filter(Boolean);
  if (words.length < 2) return mentioned.has(key) ? [key] : [];
  const hasRun = (text: string): boolean => {
    const all = text.split(BETWEEN_WORDS);
    return all.some((_, start) =>
      words.every((word, i) => [all[start + i], ...keysInWord(all[start + i] ?? '')].includes(word)),
    );
  };
  const [first] = words as [string];
  return [...mentioned.keys()].filter(
    (text) => text === key || (text.includes(first) && !saysOpen(text) && hasRun(text)),
  );
}

/** A text, and unless it `saysOpen`, each word of it. */
function wordsIn(text: string): string[] {
  const words = saysOpen(text) ? [] : text.split(BETWEEN_WORDS).flatMap(keysInWord);
  return [
    ...spellingsOf(text),
    ...words,
    ...words.map((word) => word.replaceAll('\\', '').replace(/^_+|_+$/g, '')),
  ];
}

/** `set idempotency_keys.report.pdf=true` makes a map of a key that has a dot. These are the keys that may have been meant. */
function dottedKeys(key: string, entry: Value): string[] {
  return [...(entry instanceof Map ? entry : [])].flatMap(([step, child]) =>
    isOpen(child) ? [] : [`${key}.${step}`, ...dottedKeys(`${key}.${step}`, child)],
  );
}

/** The words of an entry that may be keys, less those that are open. */
function wordsOf(entry: Value): string[] {
  if (isScalar(entry))
    return [scalarText(entry), ...scalarText(entry).split(/[,\n]/)].flatMap((part) =>
      wordsIn(part.replace(/^[\s"'*-]+|[\s"'*]+$/g, '')),
    );
  if (Array.isArray(entry)) return entry.flatMap(wordsOf);
  if (RECORD_KEYS.some((key) => entry.has(key))) {
    // A record may number its key, and have the key itself in any other field.
    const texts = [...entry].flatMap(([key, part]) =>
      key !== 'status' && typeof part === 'string' ? part : [],
    );
    if (isOpen(entry)) return [];
    const { key = '' } = claimOf(entry);
    // A box may have been ticked, and the old word left beside its key.
    const ticked = statusOf(entry) === undefined ? undefined : NOTED.exec(key)?.[1];
    return [...texts, ...wordsOf([key, ticked ?? [], entry.get('details') ?? []])];
  }
  const spellings = (key: string, child: Value): string[] => [
    key,
    // Markdown numbers a label that comes again, and YAML reads `- deploy: v1` as a map.
    ...[key.replace(/_\d+$/, '')].filter((first) => entry.has(first)),
    ...(isScalar(child) ? [`${key}: ${scalarText(child)}`] : dottedKeys(key, child)),
  ];
  return [...entry].flatMap(([key, child]) => [
    ...(isOpen(child) ? [] : spellings(key, child)),
    ...(child instanceof Map && isOpen(child) ? [] : wordsOf(child)),
  ]);
}

/** Whether Markdown has parted the label from its list: the label was read as prose, or has only a remark for its value. */
function hasLoneLabel(value: Value): boolean {
  const isRemark = (part: Value): boolean =>
    Array.isArray(part)
      ? part.length > 0 && part.every((item) => item instanceof Map && item.size === 1 && item.has('note'))
      : part !== null && isScalar(part);
  return (
    [childOf(value, 'text'), childOf(value, 'notes')].some(
      (text) => typeof text === 'string' && LABEL.test(text),
    ) || isRemark(childOf(value, CLAIM_KEYS) ?? null)
  );
}

/** All that may be meant as a done key, in whatever form: also under `idempotencyKeys` and the like, and after such a label in a text. */
export function mentionedKeys(value: Value, isState = true): string[] {
  if (typeof value === 'string') {
    const listed = LABELLED.exec(value)?.[1];
    return listed === undefined ? [] : wordsOf(listed);
  }
  if (isScalar(value)) return [];
  // A Markdown file may have the label as its only heading.
  const title = isState && value instanceof Map ? value.get('title') : undefined;
  if (typeof title === 'string' && LABELLED.test(`${title}:`)) return wordsOf(value);
  const isLabelled = hasLoneLabel(value);
  const isKeys = (key: string): boolean =>
    /idempotency/i.test(key) || (isLabelled && /^(details|items)$/.test(key));
  return keysInChildren(value, (key, child) =>
    typeof key === 'string' && isKeys(key) ? wordsOf(child) : mentionedKeys(child, false),
  );
}

/** The lines, list items and records of a value that have a key in them, each as a text. */
export function partsAbout(value: Value, key: string): string[] {
  if (isScalar(value))
    return scalarText(value)
      .split('\n')
      .filter((line) => line.includes(key));
  if (Array.isArray(value))
    return value.flatMap((item) => (partsAbout(item, key).length ? identity(item) : []));
  if ([...value.values()].includes(key)) return [identity(value)];
  return [...value].flatMap(([name, child]) =>
    name.includes(key) ? `${name} ${identity(child)}` : partsAbout(child, key),
  );
}

/** Whether a write like `idempotency_keys.deploy-v1.2=done` has cut a key at its dots. Gives that key and its list. */
export function keyCutAtDots(path: Path, value: Value): { list: Path; key: string } | undefined {
  const start = path.indexOf(CLAIM_KEYS) + 1;
  const steps = start ? path.slice(start, path.at(-1) === 'status' ? -1 : undefined) : [];
  const status = statusOf(value);
  const isCut =
    steps.length > 1 &&
    steps.every((step) => typeof step === 'string' && !RECORD_FIELDS.test(step)) &&
    typeof status === 'string' &&
    (DONE.test(status) || isOpen(status));
  return isCut ? { list: path.slice(0, start), key: steps.join('.') } : undefined;
}

/** The `mentionedKeys` of what a change replaced. A field of a key's record says nothing by itself. */
export function mentionedKeysBefore(change: Change): string[] {
  const [{ path }, before, state] = [change, replacedBy(change), new Map()];
  const depth = path.findIndex((step) => typeof step === 'string' && /idempotency/i.test(step));
  const isOfRecord = depth >= 0 && path.slice(depth, -1).some((step) => typeof step === 'object');
  if (before === undefined || isOfRecord) return [];
  setField(state, path, before);
  return mentionedKeys(state);
}
