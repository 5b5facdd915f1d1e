import { setTimeout as sleep } from 'node:timers/promises';
import { uptime } from '../fs/clock.js';

/** Repeats `attempt` until `done` accepts its result or the time is up. Gives the last result. */
export async function poll<T>(
  timeout: number,
  attempt: () => Promise<T>,
  done: (result: T) => boolean,
  signal?: AbortSignal,
): Promise<T> {
  const deadline = uptime() + timeout;
  for (let pause = 10; ; pause = Math.min(pause * 1.5, 150)) {
    const result = await attempt();
    const left = deadline - uptime();
    if (done(result) || left <= 0) return result;
    await sleep(Math.min(left, pause * (0.5 + Math.random())), undefined, { signal });
  }
}

/** Node fires a timer of more than 24 days at once. */
export function timerDelay(millis: number): number {
  return Math.min(Math.max(0, millis), 2 ** 31 - 1);
}
