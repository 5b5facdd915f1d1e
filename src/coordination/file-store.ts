import { join } from 'node:path';
import * as z from 'zod/mini';
import { type Booking, type Bucket, book, fullBucket, type Limit, pause, refill } from '../model/bucket.js';
import { digest } from '../model/fingerprint.js';
import { locked } from '../project/locks.js';
import type { Project } from '../project/project.js';
import { ClaimFiles } from './claim-files.js';
import { Keep } from './keep.js';
import { LeaseFiles } from './lease-table.js';
import { type RecordFormat, readRecord, writeRecord } from './records.js';
import {
  type ClaimEnding,
  type ClaimRecord,
  type ClaimRequest,
  type LeaseRecord,
  type Outcome,
  overlaps,
  type Store,
} from './store.js';

const BUCKET: RecordFormat<Bucket> = {
  name: 'bucket',
  version: 1,
  schema: () => z.object({ tokens: z.number(), at: z.number(), paused: z.number(), delayed: z.number() }),
  remedy: 'delete the file; the bucket then starts full',
};

/** The store for one machine: files under the root that all worktrees share. */
export class FileStore implements Store {
  private readonly table: LeaseFiles;
  private readonly claimFiles: ClaimFiles;

  constructor(private readonly project: Project) {
    const keep = new Keep(project);
    this.table = new LeaseFiles(project, keep);
    this.claimFiles = new ClaimFiles(project, keep);
  }

  acquireLease(path: string, agent: string, ttl: number): Promise<Outcome<LeaseRecord>> {
    return this.table.change((table) => {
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
    return this.table.change(({ leases }) => {
      const lease = leases.find((held) => held.path === path && held.token === token);
      return (
        lease && Object.assign(lease, { ttl: ttl ?? lease.ttl, expires: Date.now() + (ttl ?? lease.ttl) })
      );
    });
  }

  releaseLease(path: string, token?: number): Promise<LeaseRecord | undefined> {
    return this.table.change((table) => {
      const lease = table.leases.find((held) => held.path === path && held.token === (token ?? held.token));
      table.leases = table.leases.filter((held) => held !== lease);
      return lease;
    });
  }

  async leases(): Promise<LeaseRecord[]> {
    return this.table.read().leases;
  }

  claim(key: string): ClaimRecord | undefined {
    return this.claimFiles.get(key);
  }

  takeClaim(request: ClaimRequest): Promise<Outcome<ClaimRecord>> {
    return this.claimFiles.take(request);
  }

  endClaim(ending: ClaimEnding): Promise<Outcome<ClaimRecord>> {
    return this.claimFiles.end(ending);
  }

  async claims(open = false): Promise<ClaimRecord[]> {
    return open ? this.claimFiles.open() : this.claimFiles.all();
  }

  /** Puts records that only the work tree has out of git's reach. */
  async secure(): Promise<void> {
    await this.claimFiles.keepArrivals();
    const { serial, leases } = this.table.read();
    if (serial === undefined && leases.length > 0) await this.table.change(() => {});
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
    this.claimFiles.close();
  }
}

/** For whatever merges or tells of claims. Trouble with those records is for the commands that use them to report. */
export async function secureRecords(project: Project): Promise<void> {
  if (project.repository) await new FileStore(project).secure().catch(() => {});
}
