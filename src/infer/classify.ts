// The one guess about a value that comes with no stated base: whether its writer means it, or only sends it back.

import { fileOf } from '../history/snapshot.js';
import { compareNumbers, subtract, ZERO } from '../model/decimal.js';
import { contentStep } from '../model/fingerprint.js';
import { formatPath } from '../model/path.js';
import { isRespelled } from '../model/respelling.js';
import { isCopy, rankingStamp, type Stamp, stampedItems } from '../model/stamp.js';
import { valueAt } from '../model/tree.js';
import { type Digits, isDigits, isScalar, type Path, same, type Value } from '../model/value.js';
import type { Field } from '../union/fields.js';
import { shownPath } from '../union/per-agent.js';
import { familyOf, listsOfFamily } from '../union/plain-lists.js';
import { agentValueOf } from '../union/ranking.js';
import type { View } from '../union/view.js';
import { baseFor, type Evidence, isShown, latestBefore, othersAt, ownValue, shownList } from './evidence.js';

export type Verdict =
  /** The file had it already. */
  | { kind: 'unchanged' }
  /** The agent's own value, which seems to have come back with the state that it read. Of a count, it has only its `part`. */
  | { kind: 'sent-back'; part?: Value }
  | { kind: 'guessed-copy'; original: Original | undefined }
  /** A saved value that does not take the place of the agent's `share`. Under `sum`, it is a total. */
  | { kind: 'held-back'; share: Value }
  /** Under `sum`, it has the agent's share, if that is not all of the number. */
  | { kind: 'edit'; share?: Digits };

export interface Original {
  agent: string;
  stamp: Stamp;
}

/** A field, or with `item` one that a plain list has gained. */
export type Subject = Field & { item?: Value };

const [UNCHANGED, EDIT] = [{ kind: 'unchanged' }, { kind: 'edit' }] as const;

/** The stamp of a copy. It keeps its original's time. A guessed one names its original, and when it was sent. */
export function copyOf(original: Original | undefined, guessedAt?: number): Stamp {
  const { at = 0, append, of = original?.agent } = original?.stamp ?? {};
  return guessedAt === undefined
    ? { at, source: 'copied', append }
    : { at, source: 'copied', append, of, sentAt: guessedAt };
}

function pastOriginal({ past, agent, version }: Evidence, path: Path, value: Value): Original | undefined {
  const found = past.originalOf(agent, { key: formatPath(path), path, value }, latestBefore(version));
  return found && { agent: found.agent, stamp: { at: found.stampedAt ?? found.at, source: 'mtime' } };
}

/** Increments from several branches make a number that none of their agents holds. One who sends it back keeps its part. */
function countSentBack(
  evidence: Evidence,
  state: View | undefined,
  { path, value }: Field,
): Verdict | undefined {
  const own = ownValue(evidence, path);
  const isPart =
    own?.stamps.stamp.counted &&
    isRespelled(state?.valueAt(path), value) &&
    state?.shownAt(path).some(({ agent, stamp }) => agent === evidence.agent && stamp.counted);
  return isPart ? { kind: 'sent-back', part: own.value } : undefined;
}

/** For a field that the file has already, and that is taken to have been sent once more. */
function sentAgain(evidence: Evidence, field: Field): Verdict {
  const own = ownValue(evidence, field.path);
  if (own && same(own.value, field.value)) return { kind: 'sent-back' };
  if (own)
    return evidence.version.intent && isScalar(field.value)
      ? { kind: 'held-back', share: own.value }
      : UNCHANGED;
  return { kind: 'guessed-copy', original: pastOriginal(evidence, field.path, field.value) };
}

/** For a field that equals the inferred base. */
function sentBack(evidence: Evidence, state: View, { path, value }: Field): Verdict | undefined {
  const own = ownValue(evidence, path);
  if (own && isRespelled(own.value, value) && !isCopy(rankingStamp(own))) return { kind: 'sent-back' };
  const original = state.shownAt(path).find(({ agent }) => agent !== evidence.agent);
  // An agent's return to an earlier value of its own is an edit.
  return original && { kind: 'guessed-copy', original };
}

function classifyField(evidence: Evidence, field: Field): Verdict {
  const { agent, rules, origin, version, repeatsCopy } = evidence;
  const { path, value, rule } = field;
  const base = baseFor(evidence, path)?.state;
  const read = base?.valueAt(shownPath(rules, agent, path));
  const unchanged = same(valueAt(fileOf(origin), path), value);
  if (unchanged && !version.intent) {
    const isContested =
      read !== undefined && !isRespelled(read, value) && evidence.merged?.agentValuesAt(path).length;
    return isContested ? sentAgain(evidence, field) : UNCHANGED;
  }
  if (unchanged && !base && repeatsCopy)
    return countSentBack(evidence, evidence.merged, field) ?? sentAgain(evidence, field);
  if (!base || rule === 'per_agent' || !isRespelled(read, value)) return EDIT;
  return countSentBack(evidence, base, field) ?? sentBack(evidence, base, field) ?? EDIT;
}

function classifyItem(evidence: Evidence, { path }: Field, item: Value): Verdict {
  const members = baseFor(evidence, path)?.state.membersAt(path);
  const original = members
    ?.find(({ value }) => same(value, item))
    ?.holders.find(({ stamp }) => !isCopy(stamp));
  if (original && original.agent !== evidence.agent) return { kind: 'guessed-copy', original };
  // With no base, an item that another agent has added to this same list may be a copy of it.
  const family = familyFor(evidence, path);
  const others = listsOfFamily(family, othersAt(evidence, path));
  const added = others.length ? pastOriginal(evidence, [...path, contentStep(item)], item) : undefined;
  const held = others.flatMap(stampedItems).findLast(({ value }) => same(value, item));
  return added
    ? { kind: 'guessed-copy', original: { ...added, stamp: { ...added.stamp, append: held?.stamp.append } } }
    : EDIT;
}

/** The family of the list that a version's plain list was edited from, if there was one. */
export function familyFor(evidence: Evidence, path: Path): string | undefined {
  const { origin, merged, agent } = evidence;
  const [own, saved] = [ownValue(evidence, path), valueAt(fileOf(origin), path)];
  const isOwn = own && (same(own.value, saved) || isShown(evidence, path));
  const isCopied = Array.isArray(saved) && !isOwn;
  const from =
    shownList(baseFor(evidence, path)?.state, path) ??
    (isCopied ? shownList(merged, path) : own && agentValueOf({ agent, ...own }));
  return from && Array.isArray(from.value) ? familyOf(from) : undefined;
}

function classifyNumber(evidence: Evidence, { path }: Field, value: Digits): Verdict {
  const { agent, origin, version, base } = evidence;
  const [saved, own] = [valueAt(fileOf(origin), path), ownValue(evidence, path)];
  if (same(saved, value) && !version.intent) return UNCHANGED;
  const share = own && isDigits(own.value) && !isCopy(own.stamps.stamp) ? own.value : undefined;
  const beside = (others: Digits, guessed: boolean): Verdict =>
    compareNumbers(others, ZERO) === 0
      ? EDIT
      : {
          kind: guessed ? 'held-back' : 'edit',
          share: subtract(value, others),
        };
  const total = evidence.isSent(path) ? base?.state.valueAt(path) : undefined;
  // An agent's own count may be anything, but a saved total is hardly lowered.
  const isRaised =
    isDigits(saved) &&
    isDigits(total) &&
    !version.intent &&
    compareNumbers(total, saved) < 0 &&
    compareNumbers(saved, value) < 0;
  if (base && isDigits(total) && compareNumbers(value, total) >= 0 && !isRaised) {
    const original = base.state.agentValuesAt(path).find((one) => one.agent !== agent);
    if (compareNumbers(value, total) === 0 && !share && original) return { kind: 'guessed-copy', original };
    return beside(subtract(total, share ?? ZERO), true);
  }
  // Raised in place, a saved total is still one.
  const others = isDigits(saved) ? subtract(saved, share ?? ZERO) : ZERO;
  const namesBase = version.base !== undefined && !version.intent;
  if (compareNumbers(value, others) >= 0) return beside(others, evidence.isSent(path) && !namesBase);
  if (!namesBase) return EDIT;
  // In a file that names a base, a lower number may be an older total as well as a count of the agent's own.
  const isAsRead = same(evidence.past.noted(version.base as string)?.valueAt(path), value);
  return isAsRead ? UNCHANGED : { kind: 'held-back', share: share ?? ZERO };
}

export function classify(subject: Subject, evidence: Evidence): Verdict {
  const { path, value, rule, item } = subject;
  if (rule === 'sum' && isDigits(value)) return classifyNumber(evidence, subject, value);
  if (!evidence.isSent(path))
    return item === undefined && same(valueAt(fileOf(evidence.origin), path), value) ? UNCHANGED : EDIT;
  return item === undefined ? classifyField(evidence, subject) : classifyItem(evidence, subject, item);
}
