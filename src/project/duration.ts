import ms, { type StringValue } from 'ms';
import { HermesError } from '../model/errors.js';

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
  throw new HermesError('input', message, 'give seconds, or write 500ms, 5m or 2h');
}

export function formatDuration(millis: number): string {
  return ms(Math.max(0, Math.round(millis)));
}
