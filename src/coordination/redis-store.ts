import { hash, randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Booking, Limit } from '../model/bucket.js';
import { badInput, refuseNewer } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import type { Project } from '../project/project.js';
import { FileStore } from './file-store.js';
import { Connection } from './redis-connection.js';
import { REDIS_FORMAT, SCRIPT } from './redis-script.js';
import {
  type ClaimEnding,
  type ClaimRecord,
  type ClaimRequest,
  type LeaseRecord,
  type Outcome,
  overlaps,
  type Store,
} from './store.js';

const HEARTBEAT = 2000;
/** A runner that has missed five heartbeats counts as gone. */
const RUNNER_TTL = 5 * HEARTBEAT;
const ADOPT_BATCH = 500;
const SCRIPT_ID = hash('sha1', SCRIPT);

function leaseOf(record: LeaseRecord): LeaseRecord {
  return { ...record, token: Number(record.token) };
}

/** The store for several hosts. */
export class RedisStore implements Store {
  private readonly connection: Connection;
  private readonly keys: string[];
  private readonly files: FileStore;
  private readonly heartbeats = new Map<string, NodeJS.Timeout>();

  constructor(
    private readonly project: Project,
    url: string,
    namespace: string,
  ) {
    this.connection = new Connection(url, project.timeout);
    this.keys = ['meta', 'leases', 'claims', 'buckets', 'replies', 'reply-times'].map(
      (name) => `hermes-state:{${namespace}}:${name}`,
    );
    this.files = new FileStore(project);
  }

  private async step<T>(name: string, args: object): Promise<T> {
    const params = [this.keys.length, ...this.keys, name, randomUUID(), JSON.stringify(args)] as const;
    const text = await this.connection.run((client) =>
      client.evalsha(SCRIPT_ID, ...params).catch((error) => {
        if (!error.message.startsWith('NOSCRIPT')) throw error;
        return client.eval(SCRIPT, ...params);
      }),
    );
    const reply = JSON.parse(text as string);
    refuseNewer('Redis store', this.keys[0] as string, reply.newer, REDIS_FORMAT);
    return reply;
  }

  /** A lease taken on file before the switch holds on this host until it ends. */
  private async isOnFile(path: string): Promise<boolean> {
    return (await this.files.leases()).some((lease) => lease.path === path);
  }

  async acquireLease(path: string, agent: string, ttl: number): Promise<Outcome<LeaseRecord>> {
    const onFile = (await this.files.leases()).find((lease) => overlaps(lease.path, path));
    if (onFile) return { ok: false, record: onFile };
    const { ok, record } = await this.step<Outcome<LeaseRecord>>('acquire', { path, agent, ttl });
    return { ok, record: leaseOf(record) };
  }

  private async leaseStep(name: string, args: object): Promise<LeaseRecord | undefined> {
    const { record } = await this.step<{ record?: LeaseRecord }>(name, args);
    return record && leaseOf(record);
  }

  async renewLease(path: string, token: number, ttl?: number): Promise<LeaseRecord | undefined> {
    if (await this.isOnFile(path)) return this.files.renewLease(path, token, ttl);
    return this.leaseStep('renew', { path, token: String(token), ttl });
  }

  async releaseLease(path: string, token?: number): Promise<LeaseRecord | undefined> {
    if (await this.isOnFile(path)) return this.files.releaseLease(path, token);
    return this.leaseStep('release', { path, token: token?.toString() });
  }

  async leases(): Promise<LeaseRecord[]> {
    const { records } = await this.step<{ records: Record<string, LeaseRecord> }>('leases', {});
    return [...Object.values(records).map(leaseOf), ...(await this.files.leases())];
  }

  /** A forgotten claim is a repeated side effect, so the server must keep them. Asked at each use. */
  private async requireMemory(): Promise<void> {
    if (this.project.config.redis.durable) return;
    const info = await this.connection.run((client) =>
      client.info().catch((error) => {
        if (!/^(NOPERM|ERR unknown command)/.test(error.message)) throw error;
        return undefined;
      }),
    );
    const vouch = 'if the server keeps its data another way, set coordination.durable to true in the config';
    if (info === undefined)
      throw badInput(
        `${this.connection.place} does not answer INFO, so it may forget claims`,
        `allow INFO for this user; or, ${vouch}`,
      );
    const policy = /^maxmemory_policy:(\S+)/m.exec(info)?.[1] ?? '';
    const refuse = (why: string, cure: string): never => {
      throw badInput(
        `${this.connection.place} would forget claims: ${why}`,
        `set "${cure}" on the server; or, ${vouch}`,
      );
    };
    if (policy.startsWith('allkeys'))
      refuse(`its maxmemory-policy is ${policy}`, 'maxmemory-policy noeviction');
    if (!/^aof_enabled:1/m.test(info))
      refuse('appendonly is off, and snapshots (save) lose the latest writes in a crash', 'appendonly yes');
  }

  /** Claims made on file before the switch still count: all are sent once, and `key`'s at each use. */
  private async prepareClaims(key?: string): Promise<void> {
    await this.requireMemory();
    const checkout = `adopted:${digest(`${hostname()} ${this.project.sharedRoot}`)}`;
    const adopted = await this.connection.run((client) => client.hexists(this.keys[0] as string, checkout));
    const own = key === undefined ? undefined : this.files.claim(key);
    const claims = adopted ? (own ? [own] : []) : await this.files.claims();
    for (let from = 0; from < claims.length; from += ADOPT_BATCH) {
      const last = from + ADOPT_BATCH >= claims.length;
      await this.step('adopt', {
        claims: claims.slice(from, from + ADOPT_BATCH),
        checkout: last ? checkout : undefined,
      });
    }
  }

  async takeClaim(request: ClaimRequest): Promise<Outcome<ClaimRecord>> {
    const { key, attempt, ttl } = request;
    await this.prepareClaims(key);
    const outcome = await this.step<Outcome<ClaimRecord>>('take', {
      ...request,
      signal: undefined,
      ttl: ttl ?? RUNNER_TTL,
      runner: ttl === undefined || undefined,
    });
    if (outcome.ok && ttl === undefined) {
      // A beat that fails needs no handling: missing it is the message.
      const beat = (): unknown => this.step('beat', { key, attempt, ttl: RUNNER_TTL }).catch(() => {});
      this.heartbeats.set(attempt, setInterval(beat, HEARTBEAT).unref());
    }
    return outcome;
  }

  async endClaim(ending: ClaimEnding): Promise<Outcome<ClaimRecord>> {
    clearInterval(this.heartbeats.get(ending.attempt ?? ''));
    this.heartbeats.delete(ending.attempt ?? '');
    if (ending.attempt === undefined) await this.prepareClaims(ending.key);
    return this.step('finish', ending);
  }

  async claims(open = false): Promise<ClaimRecord[]> {
    if (!open) await this.prepareClaims();
    const found = new Map<string, ClaimRecord>();
    let cursor = '0';
    do {
      const page = await this.step<{ cursor: string; records: Record<string, ClaimRecord> }>('claims', {
        cursor,
      });
      for (const claim of Object.values(page.records)) found.set(claim.key, claim);
      cursor = page.cursor;
    } while (cursor !== '0');
    return [...found.values()].filter(({ status }) => !open || status !== 'done');
  }

  book(name: string, limit: Limit, tokens: number, patience: number): Promise<Booking> {
    return this.step('book', { name, ...limit, tokens, patience });
  }

  async pause(name: string, limit: Limit, duration: number): Promise<number> {
    return (await this.step<{ delayed: number }>('pause', { name, ...limit, duration })).delayed;
  }

  close(): void {
    for (const timer of this.heartbeats.values()) clearInterval(timer);
    this.connection.close();
  }
}
