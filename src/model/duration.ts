import ms, { type StringValue } from 'ms';
import { badInput } from './errors.js';
import { parseTime, type Zone } from './time.js';

/** Seconds, or text such as `500ms`, `5m`, `2h`. */
export type Duration = number | string;

const TEN_YEARS = 3650 * 86_400_000;

/** Milliseconds, or undefined if it is no duration. */
export function readDuration(duration: Duration): number | undefined {
  const text = String(duration).trim();
  const millis = /^[\d.]+$/.test(text) ? Number(text) * 1000 : text ? ms(text as StringValue) : undefined;
  return millis !== undefined && millis >= 0 && millis <= TEN_YEARS ? millis : undefined;
}

export function millisOf(duration: Duration, name: string, { positive = false } = {}): number {
  const millis = readDuration(duration);
  if (millis !== undefined && (millis >= 1 || !positive)) return Math.round(millis);
  const message = `${name} must be a duration${positive ? ' above zero' : ''}, not ${JSON.stringify(duration)}`;
  throw badInput(message, 'give seconds, or write 500ms, 5m or 2h');
}

export function formatDuration(millis: number): string {
  return ms(Math.max(0, Math.round(millis)));
}

/** A `Date`, ISO 8601, or how long ago. */
export type Moment = Date | string;

/** The first and the last microsecond of the day, minute or second that a moment names. */
export function spanNamed(moment: Moment, zone: Zone): { first: number; last: number } {
  const text = moment instanceof Date ? (moment.toJSON() ?? 'an invalid Date') : moment.trim();
  const time = parseTime(text, zone);
  const exact = /\.\d{4}/.test(text);
  const midnight = time?.dateOnly && text.includes(':');
  if (time) return { first: Math.max(0, time.at), last: exact || midnight ? time.at : time.end - 1 };
  const ago = readDuration(text.replace(/ ago$/, ''));
  if (ago === undefined)
    throw badInput(
      `${JSON.stringify(text)} is not a time`,
      'write 2026-09-10T14:00Z or 2026-09-10, or how long ago, as in 2h',
    );
  const at = Math.max(0, Math.round((Date.now() - ago) * 1000));
  return { first: at, last: at + 999 };
}
