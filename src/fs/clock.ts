/** The last microsecond of this millisecond, so no earlier than any mtime so far. */
export function now(): number {
  return Date.now() * 1000 + 999;
}

/** Milliseconds on a clock that never steps. `performance.now()` would load a dozen modules first. */
export function uptime(): number {
  return process.uptime() * 1000;
}

/** A file's times lag the clock by up to a tick of the kernel's. */
export const TICK = 10_000;

export function micros(millis: number): number {
  return Math.max(0, Math.round(millis * 1000));
}
