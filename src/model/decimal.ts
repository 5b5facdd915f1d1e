import type { Digits } from './value.js';

/** Beyond this many places a number is 0 to every reader, and would only cost memory. */
const MAX_PLACES = 400;

function scaled({ digits }: Digits): { units: bigint; places: number } {
  const [mantissa = '0', exponent = '0'] = digits.toLowerCase().split('e');
  const [whole = '0', fraction = ''] = mantissa.split('.');
  const places = fraction.length - Number(exponent);
  const units = BigInt(whole + fraction);
  if (Math.abs(places) > MAX_PLACES) return { units: 0n, places: 0 };
  return places < 0 ? { units: units * 10n ** BigInt(-places), places: 0 } : { units, places };
}

function aligned(a: Digits, b: Digits): [bigint, bigint, number] {
  const [x, y] = [scaled(a), scaled(b)];
  const places = Math.max(x.places, y.places);
  return [x.units * 10n ** BigInt(places - x.places), y.units * 10n ** BigInt(places - y.places), places];
}

/** Exact: 0.1 + 0.2 is 0.3, and a 20-digit counter keeps its last digit. */
export function add(a: Digits, b: Digits): Digits {
  const [x, y, places] = aligned(a, b);
  const sum = x + y;
  const text = (sum < 0n ? -sum : sum).toString().padStart(places + 1, '0');
  const size = places ? `${text.slice(0, -places)}.${text.slice(-places)}` : text;
  return { digits: sum < 0n ? `-${size}` : size };
}

export function compareNumbers(a: Digits, b: Digits): number {
  const [x, y] = aligned(a, b);
  return Number(x > y) - Number(x < y);
}

export const ZERO: Digits = { digits: '0' };

export function subtract(a: Digits, { digits }: Digits): Digits {
  return add(a, { digits: digits.startsWith('-') ? digits.slice(1) : `-${digits}` });
}
