import { badInput } from './errors.js';
import { DAY, fromWall, isoTime, offsetAt } from './time.js';

/** An ISO week in a time zone. */
export interface Week {
  name: string;
  /** Its Monday, in days since 1970. */
  monday: number;
  start: number;
  end: number;
  /** The start of each of its days. */
  days: number[];
}

const WEEK_NAME = /^(\d{4})-W(\d\d)$/;

function mondayOf(day: number): number {
  return day - ((((day + 3) % 7) + 7) % 7);
}

function firstMonday(year: number): number {
  return mondayOf((Date.UTC(year, 0, 4) * 1000) / DAY);
}

function nameOf(monday: number): string {
  const year = Number(dateOf(monday + 3).slice(0, 4));
  return `${year}-W${String((monday - firstMonday(year)) / 7 + 1).padStart(2, '0')}`;
}

export function dateOf(day: number): string {
  return isoTime(day * DAY).slice(0, 10);
}

function mondayNamed(name: string): number {
  const [, year, number] = WEEK_NAME.exec(name) ?? [];
  return year ? firstMonday(Number(year)) + (Number(number) - 1) * 7 : Number.NaN;
}

export function isWeek(name: string): boolean {
  const monday = mondayNamed(name);
  return monday >= 0 && nameOf(monday) === name;
}

export class Calendar {
  /** `known` holds weeks already worked out. With them, the zone data need not be loaded. */
  constructor(
    readonly zone: string,
    readonly known: Map<number, Week> = new Map(),
  ) {}

  weekOf(at: number): Week {
    for (const shift of [0, -1, 1]) {
      const week = this.known.get(mondayOf(Math.floor(at / DAY) + shift));
      if (week && week.start <= at && at < week.end) return week;
    }
    return this.starting(mondayOf(Math.floor((at + offsetAt(this.zone, at)) / DAY)));
  }

  named(name: string): Week {
    if (isWeek(name)) return this.starting(mondayNamed(name));
    throw badInput(`${name} is not an ISO week`, 'write it as 2026-W37');
  }

  /** Whether two moments share both their UTC day and their week. */
  together(a: number, b: number): boolean {
    const quarterHour = DAY / 96;
    const day = Math.floor(a / DAY);
    if (day !== Math.floor(b / DAY)) return false;
    // In every zone a week starts on a quarter hour of Sunday or Monday, UTC.
    if (mondayOf(day - 1) === mondayOf(day + 1)) return true;
    if (Math.floor(a / quarterHour) === Math.floor(b / quarterHour)) return true;
    return this.weekOf(a) === this.weekOf(b);
  }

  private starting(monday: number): Week {
    const known = this.known.get(monday);
    if (known) return known;
    const startOf = (day: number): number => fromWall(this.zone, (monday + day) * DAY);
    const days = [0, 1, 2, 3, 4, 5, 6].map(startOf);
    const week = { name: nameOf(monday), monday, start: startOf(0), end: startOf(7), days };
    this.known.set(monday, week);
    return week;
  }
}
