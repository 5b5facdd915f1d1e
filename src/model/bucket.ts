export interface Limit {
  /** Tokens a second. */
  rate: number;
  capacity: number;
}

/** A token bucket. Times are in milliseconds. The Redis scripts do the same sums. */
export interface Bucket {
  /** Below zero while slots are booked ahead. */
  tokens: number;
  at: number;
  /** What is left of a pause, during which no tokens come. */
  paused: number;
  /** All pauses so far, added up: a sleeper sees by how much its slot has moved. */
  delayed: number;
}

export interface Booking {
  granted: boolean;
  /** Milliseconds until the tokens are there; below zero if they have been for that long. */
  wait: number;
  /** Whether the bucket was full, so that no earlier request can still be on its way. */
  full: boolean;
  delayed: number;
}

export function fullBucket({ capacity }: Limit, now: number): Bucket {
  return { tokens: capacity, at: now, paused: 0, delayed: 0 };
}

/** A clock that stepped back gives no tokens and leaves no debt. */
export function refill(bucket: Bucket, { rate, capacity }: Limit, now: number): Bucket {
  const elapsed = Math.max(0, now - bucket.at);
  const running = Math.max(0, elapsed - bucket.paused);
  const tokens = Math.min(capacity, bucket.tokens + (running * rate) / 1000);
  return { tokens, at: now, paused: Math.max(0, bucket.paused - elapsed), delayed: bucket.delayed };
}

/** Books a slot, unless it is more than `patience` away. A refusal costs nothing. */
export function book(bucket: Bucket, limit: Limit, tokens: number, patience: number): [Bucket, Booking] {
  const short = ((tokens - bucket.tokens) * 1000) / limit.rate;
  const wait = bucket.paused > 0 ? bucket.paused + Math.max(0, short) : short;
  const granted = wait <= patience;
  const booking = { granted, wait, full: bucket.tokens >= limit.capacity, delayed: bucket.delayed };
  return [granted ? { ...bucket, tokens: bucket.tokens - tokens } : bucket, booking];
}

export function pause(bucket: Bucket, duration: number): Bucket {
  const longer = Math.max(0, duration - bucket.paused);
  return { ...bucket, paused: bucket.paused + longer, delayed: bucket.delayed + longer };
}
