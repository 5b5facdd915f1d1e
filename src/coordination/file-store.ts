import { join, resolve } from 'node:path';
import * as z from 'zod/mini';
import { append, makeFolder, syncFolder } from '../fs/plain.js';
import { announce, isPresent, type Presence } from '../fs/presence.js';
import { namesIn, statOf } from '../fs/read.js';
import { sweep } from '../fs/temps.js';
import { type Booking, type Bucket, book, fullBucket, type Limit, pause, refill } from '../model/bucket.js';
import { digest } from '../model/fingerprint.js';
import { locked } from '../project/locks.js';
import type { Project } from '../project/project.js';
import { type RecordFormat, readRecord, writeRecord } from './records.js';
import {
  CLAIM_STATUSES,
  type ClaimEnding,
  type ClaimRecord,
  type ClaimRequest,
  type LeaseRecord,
  mayEnd,
  type Outcome,
  overlaps,
  type Store,
} from './store.js';

interface LeaseTable {
  lastToken: number;
  leases: LeaseRecord[];
}

const LEASES: RecordFormat<LeaseTable> = {
  name: 'lease',
  version: 1,
  schema: () =>
    z.object({
      lastToken: z.int(),
      leases: z.array(
        z.object({
          path: z.string(),
          agent: z.string(),
          token: z.int(),
          ttl: z.number(),
          expires: z.number(),
        }),
      ),
    }),
  remedy: 'stop the agents that hold leases, then delete the file; tokens will still only grow',
};

const CLAIM: RecordFormat<ClaimRecord> = {
  name: 'claim',
  version: 1,
  schema: () =>
    z.object({
      key: z.string(),
      status: z.enum(CLAIM_STATUSES),
      agent: z.string(),
      attempt: z.string(),
      at: z.number(),
      expires: z.optional(z.number()),
      runner: z.optional(z.literal(true)),
    }),
  remedy:
    'find out whether the work was done, delete the file, and if it was, run "hermes-state claim done KEY"',
};

const BUCKET: RecordFormat<Bucket> = {
  name: 'bucket',
  version: 1,
  schema: () => z.object({ tokens: z.number(), at: z.number(), paused: z.number(), delayed: z.number() }),
  remedy: 'delete the file; the bucket then starts full',
};

/** The store for one machine: files under the root that all worktrees share. */
export class FileStore implements Store {
  private readonly leaseFolder: string;
  private readonly leaseFile: string;
  private readonly claimFolder: string;
  private readonly runners: string;
  private readonly running = new Map<string, Presence>();

  constructor(private readonly project: Project) {
    this.leaseFolder = resolve(project.sharedRoot, project.config.leasing.folder);
    this.leaseFile = join(this.leaseFolder, 'leases.json');
    this.claimFolder = join(project.sharedRoot, '.hermes/claims');
    this.runners = join(project.sharedRun, 'runners');
  }

  private readLeases(): LeaseTable {
    const table = readRecord(this.project, this.leaseFile, LEASES) ?? { lastToken: 0, leases: [] };
    const time = Date.now();
    return { ...table, leases: table.leases.filter(({ expires }) => expires > time) };
  }

  private changeLeases<T>(change: (table: LeaseTable) => T): Promise<T> {
    makeFolder(this.leaseFolder).forEach(syncFolder);
    // The folder is the user's choice, so only our own files in it are ignored.
    const ignore = join(this.leaseFolder, '.gitignore');
    if (!statOf(ignore)) append(ignore, '/.gitignore\n/leases.json*\n');
    return locked(this.project, this.leaseFile, { purpose: 'lease' }, (lock) => {
      const table = this.readLeases();
      const before = JSON.stringify(table);
      const result = change(table);
      if (JSON.stringify(table) !== before) writeRecord(lock, this.leaseFile, LEASES, table);
      return result;
    });
  }

  acquireLease(path: string, agent: string, ttl: number): Promise<Outcome<LeaseRecord>> {
    return this.changeLeases((table) => {
      const held = table.leases.find((lease) => overlaps(lease.path, path));
      if (held) return { ok: false, record: held };
      // The clock is a floor, so that tokens grow even if the table is deleted.
      table.lastToken = Math.max(table.lastToken + 1, Date.now() * 1000);
      const record = { path, agent, token: table.lastToken, ttl, expires: Date.now() + ttl };
      table.leases.push(record);
      return { ok: true, record };
    });
  }

  renewLease(path: string, token: number, ttl?: number): Promise<LeaseRecord | undefined> {
    return this.changeLeases(({ leases }) => {
      const lease = leases.find((held) => held.path === path && held.token === token);
      return (
        lease && Object.assign(lease, { ttl: ttl ?? lease.ttl, expires: Date.now() + (ttl ?? lease.ttl) })
      );
    });
  }

  releaseLease(path: string, token?: number): Promise<LeaseRecord | undefined> {
    return this.changeLeases((table) => {
      const lease = table.leases.find((held) => held.path === path && held.token === (token ?? held.token));
      table.leases = table.leases.filter((held) => held !== lease);
      return lease;
    });
  }

  async leases(): Promise<LeaseRecord[]> {
    return this.readLeases().leases;
  }

  private claimFile(key: string): string {
    const name = digest(key);
    return join(this.claimFolder, name.slice(0, 2), `${name}.json`);
  }

  private readClaim(path: string): ClaimRecord | undefined {
    const read = (): ClaimRecord | undefined =>
      readRecord(this.project, path, CLAIM, ({ key }) => this.claimFile(key) === path);
    const claim = read();
    if (claim?.status !== 'running') return claim;
    const { expires, attempt } = claim;
    const runner = namesIn(this.runners).find((name) => name.startsWith(`${digest(attempt)}-`));
    if (expires === undefined ? runner && isPresent(join(this.runners, runner)) : expires > Date.now())
      return claim;
    // The runner may have recorded its outcome and left since we read the record.
    const again = read();
    return again?.status === 'running' && again.attempt === attempt ? { ...again, status: 'unknown' } : again;
  }

  claim(key: string): ClaimRecord | undefined {
    return this.readClaim(this.claimFile(key));
  }

  private changeClaim(
    key: string,
    change: (old: ClaimRecord | undefined) => Outcome<ClaimRecord>,
  ): Promise<Outcome<ClaimRecord>> {
    const shard = join(this.project.sharedRun, 'claims', digest(key).slice(0, 2));
    return locked(this.project, shard, { purpose: 'claim' }, (lock) => {
      const outcome = change(this.claim(key));
      if (outcome.ok) writeRecord(lock, this.claimFile(key), CLAIM, outcome.record);
      return outcome;
    });
  }

  async takeClaim({ key, agent, attempt, ttl, retry }: ClaimRequest): Promise<Outcome<ClaimRecord>> {
    const blocks = (old: ClaimRecord | undefined): old is ClaimRecord =>
      old !== undefined && !(retry && old.status === 'failed');
    const seen = this.claim(key);
    if (blocks(seen)) return { ok: false, record: seen };
    return this.changeClaim(key, (old) => {
      if (blocks(old)) return { ok: false, record: old };
      if (ttl === undefined) {
        sweep(this.runners);
        this.running.set(attempt, announce(this.runners, digest(attempt), agent));
      }
      const at = Date.now();
      const life = ttl === undefined ? { runner: true as const } : { expires: at + ttl };
      return { ok: true, record: { key, status: 'running', agent, attempt, at, ...life } };
    }).catch((error) => {
      this.leave(attempt);
      throw error;
    });
  }

  private leave(attempt: string): void {
    this.running.get(attempt)?.end();
    this.running.delete(attempt);
  }

  endClaim(ending: ClaimEnding): Promise<Outcome<ClaimRecord>> {
    const { key, agent, status, attempt } = ending;
    return this.changeClaim(key, (old) => {
      if (old && !mayEnd(old, ending)) return { ok: false, record: old };
      return {
        ok: true,
        record: {
          key,
          status,
          agent: agent ?? old?.agent ?? 'operator',
          attempt: attempt ?? '',
          at: Date.now(),
        },
      };
    }).finally(() => this.leave(attempt ?? ''));
  }

  async claims(): Promise<ClaimRecord[]> {
    return namesIn(this.claimFolder).flatMap((shard) =>
      namesIn(join(this.claimFolder, shard)).flatMap((name) =>
        name.endsWith('.json') ? (this.readClaim(join(this.claimFolder, shard, name)) ?? []) : [],
      ),
    );
  }

  private bucketFile(name: string): string {
    return join(this.project.sharedRun, 'buckets', `${digest(name)}.json`);
  }

  private changeBucket<T>(name: string, limit: Limit, change: (bucket: Bucket) => [Bucket, T]): Promise<T> {
    const path = this.bucketFile(name);
    return locked(this.project, path, { purpose: 'rate' }, (lock) => {
      const time = Date.now();
      const stored = readRecord(this.project, path, BUCKET) ?? fullBucket(limit, time);
      const current = refill(stored, limit, time);
      const [next, result] = change(current);
      // After the clock stepped back, even a refusal must move the bucket's time, or it would never refill.
      if (next !== current || time < stored.at) writeRecord(lock, path, BUCKET, next);
      return result;
    });
  }

  book(name: string, limit: Limit, tokens: number, patience: number): Promise<Booking> {
    return this.changeBucket(name, limit, (bucket) => book(bucket, limit, tokens, patience));
  }

  async pause(name: string, limit: Limit, duration: number): Promise<number> {
    if (duration === 0) return readRecord(this.project, this.bucketFile(name), BUCKET)?.delayed ?? 0;
    return this.changeBucket(name, limit, (bucket) => {
      const paused = pause(bucket, duration);
      return [paused, paused.delayed];
    });
  }

  close(): void {
    for (const attempt of [...this.running.keys()]) this.leave(attempt);
  }
}
