// A program that loads a state and saves it again may spell some values in its own way.

import { fingerprint } from './fingerprint.js';
import { parseTime } from './time.js';
import { isDigits, same, type Value } from './value.js';

/** A text that is equal for a scalar and for what a YAML or JSON library makes of it. */
export function spelling(value: Value): string {
  const time =
    typeof value === 'string' && value[4] === '-' && value.includes(':') && parseTime(value, 'UTC');
  return time ? `@${time.at}` : fingerprint(value);
}

/** Whether `saved` is `read`, or `read` as such a library writes it back: `1.10` as `1.1`, a date-time with a space. */
export function isRespelled(read: Value | undefined, saved: Value): boolean {
  if (read === undefined) return false;
  if (isDigits(read) && isDigits(saved))
    return [read.digits, String(Number(read.digits))].includes(saved.digits);
  return typeof saved === 'string' && typeof read === 'string'
    ? read === saved || (saved[4] === '-' && spelling(read) === spelling(saved))
    : same(read, saved);
}
