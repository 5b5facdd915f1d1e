// Which fields of a version only send back what its base had.

import { compareNumbers, subtract, ZERO } from '../model/decimal.js';
import { isRespelled } from '../model/respelling.js';
import {
  isCopy,
  isStatedCopy,
  rankingStamp,
  type Stamp,
  type Stamped,
  type Stamps,
  withStamp,
} from '../model/stamp.js';
import { type Digits, isDigits, type Path } from '../model/value.js';
import { shareOf } from '../union/combine.js';
import type { Field } from '../union/fields.js';
import { shownPath } from '../union/per-agent.js';
import { baseFor, type Edit, othersAt, ownValue } from './edit.js';

/** The stamp of a copy. It keeps its original's time. A guessed one names its original, and when it was sent. */
export function copyOf(original: { agent: string; stamp: Stamp } | undefined, guessedAt?: number): Stamp {
  const at = original?.stamp.at ?? 0;
  if (guessedAt === undefined) return { at, source: 'copied' };
  return { at, source: 'copied', of: original?.stamp.of ?? original?.agent, sentAt: guessedAt };
}

/** The stamps of a field that is no edit, since it equals the base. */
export function sentBack(edit: Edit, { path, value, rule }: Field): Stamps | undefined {
  const { agent, rules, version } = edit;
  const base = baseFor(edit, path);
  const guessed = base?.kind === 'inferred';
  if (!base || (guessed && rule === 'per_agent')) return undefined;
  if (!isRespelled(base.state.valueAt(shownPath(rules, agent, path)), value)) return undefined;
  const own = ownValue(edit, path);
  if (own && isRespelled(own.value, value) && !isCopy(rankingStamp(own)))
    return guessed ? withStamp(own, { sentAt: version.time }) : own.stamps;
  const original = base.state.shownAt(path).find((one) => one.agent !== agent);
  // Without a stated base, an agent's return to an earlier value of its own is an edit.
  if (guessed && !original) return undefined;
  return { stamp: copyOf(original, guessed ? version.time : undefined) };
}

/**
 * The stamps of a field that the agent's file had already, if it is no edit. Where that is a guess,
 * the stamp says when the value was sent again.
 */
export function leftAlone(edit: Edit, { path }: Field, old: Stamped): Stamps | undefined {
  const base = baseFor(edit, path);
  const stamp = rankingStamp(old);
  const again = (): Stamps => {
    const of = isStatedCopy(stamp) ? othersAt(edit, path)[0]?.agent : stamp.of;
    return withStamp(old, { of, sentAt: edit.version.time });
  };
  if (base?.kind === 'stated') return undefined;
  if (edit.isNamed(path)) return !base && edit.isSent(path) && edit.repeatsCopy ? again() : undefined;
  const read = base?.state.valueAt(shownPath(edit.rules, edit.agent, path));
  return read === undefined || isRespelled(read, old.value) ? old.stamps : again();
}

/**
 * The stamp of a number under `sum`. If it was raised from a saved total, the stamp says how much of
 * it is other agents', so that only the difference counts.
 */
export function sumStamp(edit: Edit, path: Path, value: Digits): Stamp {
  const { agent, version, base } = edit;
  const own = ownValue(edit, path);
  const old = own && isDigits(own.value) ? { value: own.value, stamp: own.stamps.stamp } : undefined;
  const share = old && !isCopy(old.stamp) ? shareOf(old.value, old.stamp) : undefined;
  const stamp = edit.stamp(path);
  const leaving = (others: Digits, sentAt: number | undefined, from = stamp): Stamp =>
    compareNumbers(others, ZERO) === 0
      ? { ...from, othersShare: undefined, sentAt: undefined }
      : { ...from, othersShare: others.digits, sentAt };
  const total = edit.isSent(path) ? base?.state.valueAt(path) : undefined;
  const guessedAt = base?.kind === 'stated' ? undefined : version.time;
  // An agent's own count may be anything, but a saved total is hardly lowered.
  if (base && isDigits(total) && (guessedAt === undefined || compareNumbers(value, total) >= 0)) {
    const unchanged = compareNumbers(value, total) === 0;
    const original = base.state.agentValuesAt(path).find((one) => one.agent !== agent);
    if (unchanged && !share && original) return copyOf(original, guessedAt);
    return leaving(subtract(total, share ?? ZERO), guessedAt, unchanged && share ? old?.stamp : stamp);
  }
  // Raised in place, a saved total is still one.
  const others = old ? subtract(old.value, share ?? ZERO) : ZERO;
  if (stamp.counted) return leaving(others, old?.stamp.sentAt);
  if (!edit.isSent(path) || base?.kind === 'stated' || compareNumbers(value, others) < 0) return stamp;
  return leaving(others, version.base === undefined || version.write ? version.time : old?.stamp.sentAt);
}
