import { badInput } from './errors.js';
import { remembered } from './groups.js';

/** An IANA name, an offset in minutes east of UTC, or undefined for this machine's zone. */
export type Zone = string | number | undefined;

/** Times are microseconds since 1970. */
export const SECOND = 1_000_000;
export const MINUTE = 60 * SECOND;
export const DAY = 86_400 * SECOND;

const formats = new Map<string | undefined, Intl.DateTimeFormat>();

function formatFor(timeZone: string | undefined): Intl.DateTimeFormat {
  try {
    return remembered(
      formats,
      timeZone,
      () => new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' }),
    );
  } catch {
    const hint = 'set timezone in the config to a name such as UTC or Asia/Shanghai';
    throw badInput(`timezone ${JSON.stringify(timeZone)} is not known`, hint);
  }
}

export function offsetMinutes(text: string): number {
  const [, sign, hours = '0', minutes = '0'] = /([+-])(\d\d):?(\d\d)?(?::\d\d)?$/.exec(text) ?? [];
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
}

/** How far the zone's clocks are ahead of UTC at a moment. */
export function offsetAt(zone: Zone, at: number): number {
  // Loading the zone data takes as long as starting Node.
  if (zone === 'UTC') return 0;
  if (typeof zone === 'number') return zone * MINUTE;
  const parts = formatFor(zone).formatToParts(at / 1000);
  return offsetMinutes(parts.find(({ type }) => type === 'timeZoneName')?.value ?? '') * MINUTE;
}

/** The moment at which the zone's clocks show `wall`: the first of two, or just after a gap. */
export function fromWall(zone: Zone, wall: number): number {
  const [early, late] = [wall - offsetAt(zone, wall - DAY), wall - offsetAt(zone, wall + DAY)];
  return early + offsetAt(zone, early) !== wall && late + offsetAt(zone, late) === wall ? late : early;
}

export interface ParsedTime {
  at: number;
  /** The end of the day, minute or second to which it was written. */
  end: number;
  /** A bare date, or midnight exactly. */
  dateOnly?: boolean;
}

const ISO =
  /^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(Z|z|UTC|[+-]\d\d(?::?\d\d)?)?)?$/;

/** ISO 8601 with `T` or a space, or epoch seconds or milliseconds. */
export function parseTime(text: string, zone: Zone): ParsedTime | undefined {
  const lasting = (at: number, span: number): ParsedTime => ({ at, end: at + span });
  if (/^\d{9,10}(\.\d+)?$/.test(text)) return lasting(Math.round(Number(text) * SECOND), SECOND);
  if (/^\d{12,13}$/.test(text)) return lasting(Number(text) * 1000, 1000);
  const match = ISO.exec(text.trim());
  if (!match) return undefined;
  const [, date = '', clock = '00:00', seconds = '00', fraction = '', offset] = match;
  const millis = Date.parse(`${date}T${clock}:${seconds}Z`);
  // Date.parse rolls February 30 over into March.
  if (Number.isNaN(millis) || !new Date(millis).toISOString().startsWith(date)) return undefined;
  const wall = millis * 1000 + Number(fraction.slice(0, 6).padEnd(6, '0'));
  const place = offset ? offsetMinutes(offset) : zone;
  const at = fromWall(place, wall);
  if (wall % DAY === 0) return { at, end: fromWall(place, wall + DAY), dateOnly: true };
  return lasting(at, match[3] === undefined ? MINUTE : fraction ? 1000 : SECOND);
}

export function isoTime(at: number): string {
  return new Date(Math.floor(at / 1000)).toISOString();
}

export function secondOf(time: number): number {
  return time - (time % SECOND);
}

/** ISO 8601, to the microsecond. */
export function exactTime(at: number): string {
  return isoTime(at).replace('Z', `${String(at % 1000).padStart(3, '0')}Z`);
}

/** An `isoTime` for many times, most of which are the same few. */
export function timeFormatter(): (at: number) => string {
  const texts = new Map<number, string>();
  return (at) => remembered(texts, at, () => isoTime(at));
}
