import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { uptime } from '../fs/clock.js';
import { bytesOf, decode, realPath } from '../fs/read.js';
import type { Limit } from '../model/bucket.js';
import { type Duration, formatDuration, millisOf } from '../model/duration.js';
import { badInput, HermesError } from '../model/errors.js';
import { parseRateLimits } from '../project/config.js';
import { recordMetric } from '../project/metrics.js';
import { confine, type Project } from '../project/project.js';
import type { Session } from './session.js';
import { timerDelay } from './waiting.js';

const LIMITS_FILE = 'shared-data/rate-limit.json';

/**
 * The API's own bucket starts to refill only when the first request reaches it, so it runs behind
 * ours by that request's latency. Near the bottom of the bucket we keep this many milliseconds back.
 */
const HEADROOM = 250;

export interface TakeOptions {
  tokens?: number;
  /** False refuses at once where it would have to wait. */
  wait?: boolean;
}

function limitOf(project: Project, name: string): Limit {
  const bytes = bytesOf(confine(project, realPath(join(project.root, LIMITS_FILE)), LIMITS_FILE));
  const all = [
    ...project.config.limits,
    ...(bytes ? parseRateLimits(LIMITS_FILE, decode(LIMITS_FILE, bytes)) : []),
  ];
  const [limit, second] = all.filter(([known]) => known === name).map(([, found]) => found);
  if (!limit) {
    const known = all.length ? `the buckets are ${[...new Set(all.map(([one]) => one))].join(', ')}; ` : '';
    throw badInput(`there is no bucket named ${name}`, `${known}add one under rate_limits in the config`);
  }
  if (second && (second.rate !== limit.rate || second.capacity !== limit.capacity)) {
    throw badInput(`the config and ${LIMITS_FILE} give different limits for ${name}`, 'keep one of the two');
  }
  return limit;
}

/** Books a slot and sleeps until it. Gives the seconds that it slept. */
export async function takeTokens(
  session: Session,
  name: string,
  { tokens = 1, wait = true }: TakeOptions,
): Promise<{ name: string; tokens: number; waited: number }> {
  const { project } = session;
  const limit = limitOf(project, name);
  if (!(tokens > 0 && tokens <= limit.capacity)) {
    throw badInput(
      `cannot take ${tokens} tokens from ${name}, whose capacity is ${limit.capacity}`,
      'take more than 0, and no more than the capacity',
    );
  }
  const store = await session.store();
  const started = uptime();
  const patience = wait ? project.timeout : 0;
  const refuse = (millis: number): HermesError => {
    recordMetric(project, 'bucket', 1);
    return new HermesError(
      'retry',
      `${name} has no tokens for another ${formatDuration(millis)}`,
      'try again then, or defer the work to its next run',
    );
  };
  const booking = await store.book(name, limit, tokens, patience);
  if (!booking.granted) throw refuse(booking.wait);
  const headroom =
    booking.full && booking.wait <= 0 ? 0 : Math.min(HEADROOM, (limit.capacity * 1000) / limit.rate / 4);
  let { delayed } = booking;
  // A pause that comes while we sleep moves every booked slot by the same amount.
  for (let delay = booking.wait + headroom; delay > 0; ) {
    await sleep(timerDelay(Math.ceil(delay)));
    const total = await store.pause(name, limit, 0);
    [delay, delayed] = [total - delayed, total];
    if (delay > 0 && uptime() + delay > started + patience) throw refuse(delay);
  }
  recordMetric(project, 'bucket', 0);
  return { name, tokens, waited: Math.round(uptime() - started) / 1000 };
}

export async function pauseBucket(session: Session, name: string, duration: Duration): Promise<void> {
  const limit = limitOf(session.project, name);
  await (await session.store()).pause(name, limit, millisOf(duration, 'the pause', { positive: true }));
}
