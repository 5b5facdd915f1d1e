import type { Booking, Limit } from '../model/bucket.js';

/** Times are milliseconds on the store's clock. */
export interface LeaseRecord {
  /** Relative to the root. */
  path: string;
  agent: string;
  token: number;
  ttl: number;
  expires: number;
}

export const CLAIM_STATUSES = ['running', 'done', 'failed', 'unknown'] as const;
export type ClaimStatus = (typeof CLAIM_STATUSES)[number];

export interface ClaimRecord {
  key: string;
  status: ClaimStatus;
  agent: string;
  /** Tells one run from the next. */
  attempt: string;
  at: number;
  /** When a running claim becomes unknown. */
  expires?: number;
  /** Set while a process, not a TTL, stands behind a running claim. */
  runner?: true;
}

export interface ClaimRequest {
  key: string;
  agent: string;
  attempt: string;
  /** Without one, the claim runs for as long as this process lives. */
  ttl?: number;
  /** Whether a failed claim may be taken again. */
  retry: boolean;
  signal?: AbortSignal;
}

export interface ClaimEnding {
  key: string;
  /** An operator need not name one. */
  agent?: string;
  status: Exclude<ClaimStatus, 'running'>;
  /** Given by the runner itself; left out by someone who settles the claim. */
  attempt?: string;
}

/** Whether a step was carried out, and the record that now stands or that stood in its way. */
export interface Outcome<T> {
  ok: boolean;
  record: T;
}

/** Where leases, claims and buckets live. Each method is one atomic step, and none waits for a holder. */
export interface Store {
  acquireLease(path: string, agent: string, ttl: number): Promise<Outcome<LeaseRecord>>;
  /** Undefined if the lease is lost. Without `ttl`, it keeps its own. */
  renewLease(path: string, token: number, ttl?: number): Promise<LeaseRecord | undefined>;
  /** Without a token, whoever holds it. */
  releaseLease(path: string, token?: number): Promise<LeaseRecord | undefined>;
  leases(): Promise<LeaseRecord[]>;
  takeClaim(request: ClaimRequest): Promise<Outcome<ClaimRecord>>;
  endClaim(ending: ClaimEnding): Promise<Outcome<ClaimRecord>>;
  /** With `open`, only those that are not done. */
  claims(open?: boolean): Promise<ClaimRecord[]>;
  book(name: string, limit: Limit, tokens: number, patience: number): Promise<Booking>;
  /** Gives the bucket's `delayed`. A pause of 0 only reads it. */
  pause(name: string, limit: Limit, duration: number): Promise<number>;
  close(): void;
}

export function covers(folder: string, path: string): boolean {
  return folder === path || path.startsWith(`${folder}/`) || (folder === '.' && !path.startsWith('/'));
}

export function overlaps(a: string, b: string): boolean {
  return covers(a, b) || covers(b, a);
}

/** Done is for ever, and a runner that succeeded always says so. Nobody ends another's claim, or fails a live run. */
export function mayEnd(claim: ClaimRecord, { agent, status, attempt }: ClaimEnding): boolean {
  if (claim.status === 'done') return false;
  if (attempt !== undefined) return status === 'done' || attempt === claim.attempt;
  if (claim.status !== 'running') return true;
  return (agent ?? claim.agent) === claim.agent && !(claim.runner && status === 'failed');
}
