// The claims of one machine: a file for each key in the keep, and a copy in the work tree for git to commit.

import { dirname, join, relative } from 'node:path';
import * as z from 'zod/mini';
import type { Lock } from '../fs/lock.js';
import { announce, notesOf, type Presence } from '../fs/presence.js';
import { namesIn, statOf } from '../fs/read.js';
import { sweep } from '../fs/temps.js';
import { trackedFiles } from '../git/ignore.js';
import { indexSignature } from '../git/repository.js';
import { badInput, HermesError } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import { command } from '../model/text.js';
import { locked } from '../project/locks.js';
import type { Project } from '../project/project.js';
import type { Keep } from './keep.js';
import { type RecordFormat, readRecord, writeRecord } from './records.js';
import {
  CLAIM_STATUSES,
  type ClaimEnding,
  type ClaimRecord,
  type ClaimRequest,
  mayEnd,
  type Outcome,
} from './store.js';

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

/** Done is for ever. Otherwise the later record holds. */
function prevailing(a: ClaimRecord, b: ClaimRecord): ClaimRecord {
  return a.status === 'done' || (b.status !== 'done' && a.at >= b.at) ? a : b;
}

function nameOf(key: string): string {
  const hash = digest(key);
  return `claims/${hash.slice(0, 2)}/${hash}.json`;
}

function namesUnder(folder: string): string[] {
  return namesIn(join(folder, 'claims')).flatMap((shard) =>
    namesIn(join(folder, 'claims', shard)).flatMap((name) =>
      name.endsWith('.json') ? `claims/${shard}/${name}` : [],
    ),
  );
}

export class ClaimFiles {
  /** The `.hermes/` that gets the copy to commit. */
  private readonly visible: string;
  /** Every folder that may hold a claim: the keep, the main worktree and this one. */
  private readonly folders: string[];
  private readonly running = new Map<string, Presence>();

  constructor(
    private readonly project: Project,
    private readonly keep: Keep,
  ) {
    const [own, shared] = [join(project.root, '.hermes'), join(project.sharedRoot, '.hermes')];
    this.visible = keep.folders.includes(shared) ? own : shared;
    this.folders = [...new Set([...keep.folders, shared, own])];
  }

  private stored(name: string, folders = this.folders): ClaimRecord | undefined {
    const copies = folders.flatMap(
      (folder) =>
        readRecord(this.project, join(folder, name), CLAIM, ({ key }) => nameOf(key) === name) ?? [],
    );
    return copies.length ? copies.reduce(prevailing) : undefined;
  }

  private get runners(): string[] {
    return [...this.keep.paths('runners'), join(this.project.sharedRun, 'runners')];
  }

  private isLive({ expires, attempt }: ClaimRecord): boolean {
    if (expires !== undefined) return expires > Date.now();
    return this.runners.some((folder) => notesOf(folder, digest(attempt)).length > 0);
  }

  private read(name: string): ClaimRecord | undefined {
    const claim = this.stored(name);
    if (claim?.status !== 'running' || this.isLive(claim)) return claim;
    // The runner may have recorded its outcome and left since we read the record.
    const again = this.stored(name);
    return again?.status === 'running' && again.attempt === claim.attempt
      ? { ...again, status: 'unknown' }
      : again;
  }

  get(key: string): ClaimRecord | undefined {
    return this.read(nameOf(key));
  }

  all(): ClaimRecord[] {
    return [...new Set(this.folders.flatMap(namesUnder))].flatMap((name) => this.read(name) ?? []);
  }

  /** Those that are not done. Done is for ever, so such a claim is read only once. */
  open(): ClaimRecord[] {
    const { folder } = this.project.cache;
    const done = folder.read<Set<string>>('claims-done') ?? new Set();
    const { size } = done;
    const claims = [...new Set(this.folders.flatMap(namesUnder))].flatMap((name) => {
      const claim = done.has(name) ? undefined : this.read(name);
      if (claim?.status === 'done') done.add(name);
      return claim && claim.status !== 'done' ? claim : [];
    });
    if (done.size > size + 50) folder.remember('claims-done', '', done);
    return claims;
  }

  /** Copies to the keep the claims that git has brought into this work tree, before git takes them away again. */
  async keepArrivals(): Promise<void> {
    const { project, keep } = this;
    const checkout = indexSignature(project.repository);
    if (keep.folders.length === 0 || project.cache.folder.read('claims-kept', checkout)) return;
    const sizeIn = (folder: string, name: string): number | undefined => statOf(join(folder, name))?.size;
    const names = this.folders
      .filter((folder) => !keep.folders.includes(folder))
      .flatMap((folder) =>
        namesUnder(folder).filter((name) =>
          keep.folders.every((kept) => sizeIn(kept, name) !== sizeIn(folder, name)),
        ),
      );
    for (const name of names) await this.copyToKeep(name);
    project.cache.folder.remember('claims-kept', checkout, true);
  }

  private async copyToKeep(name: string): Promise<void> {
    try {
      await this.step(name, undefined, (lock) => {
        const claim = this.stored(name);
        if (claim) this.keep.write(name, (path) => writeRecord(lock, path, CLAIM, claim));
      });
    } catch (error) {
      // A damaged record is an error for its own key alone.
      if (!(error instanceof HermesError) || error.kind !== 'input') throw error;
    }
  }

  private step<T>(name: string, signal: AbortSignal | undefined, work: (lock: Lock) => T): Promise<T> {
    const shard = join(this.project.sharedRun, dirname(name));
    return locked(this.project, shard, { purpose: 'claim', signal }, (lock) =>
      this.keep.exclusively(() => work(lock)),
    );
  }

  private change(
    key: string,
    signal: AbortSignal | undefined,
    change: (old: ClaimRecord | undefined, at: number) => Outcome<ClaimRecord>,
  ): Promise<Outcome<ClaimRecord>> {
    const name = nameOf(key);
    return this.step(name, signal, (lock) => {
      const old = this.read(name);
      const outcome = change(old, Math.max(Date.now(), (old?.at ?? 0) + 1));
      if (!outcome.ok) return outcome;
      const write = (path: string): void => writeRecord(lock, path, CLAIM, outcome.record);
      this.keep.write(name, write);
      write(join(this.visible, name));
      return outcome;
    });
  }

  /** A runner that is thrown away forgets its claims, unless the project commits them. */
  private refuseForgetful(): void {
    const { config, repository, root } = this.project;
    if (process.env.RUNNER_ENVIRONMENT !== 'github-hosted' || config.localClaims) return;
    if (
      repository &&
      trackedFiles(repository, [relative(repository.top, join(root, '.hermes/claims'))]).length
    )
      return;
    throw badInput(
      "this runner's files are thrown away after the job, so the next run would repeat the work",
      'keep claims in Redis (coordination.url); or commit .hermes/claims/ after each run, starting with that of ' +
        '"hermes-state claim done first"; or, if claims for this checkout alone are meant, set coordination.local_claims to true',
    );
  }

  /** Claims are kept by the project's folder, and a rename leaves no proof that two folders are one project. */
  private refuseClaimedElsewhere(key: string, own: ClaimRecord | undefined): void {
    for (const [place, folder] of this.keep.ofAbsentProjects()) {
      const claim = this.stored(nameOf(key), [folder]);
      if (claim && claim.status !== 'failed' && claim.at > (own?.at ?? 0))
        throw badInput(
          `${claim.agent} has claimed ${key} in the repository's folder ${place}/, which may be this project under another name, so it was not claimed`,
          `if it is done: ${command('claim', 'done', key)}; if not: ${command('claim', 'fail', key)}`,
        );
    }
  }

  private enter(attempt: string, agent: string): void {
    const enter = (folder: string): Presence => {
      sweep(folder);
      return announce(folder, digest(attempt), agent);
    };
    this.running.set(attempt, this.keep.write('runners', enter) ?? enter(this.runners[0] as string));
  }

  private leave(attempt: string): void {
    this.running.get(attempt)?.end();
    this.running.delete(attempt);
  }

  async take({ key, agent, attempt, ttl, retry, signal }: ClaimRequest): Promise<Outcome<ClaimRecord>> {
    const blocks = (old: ClaimRecord | undefined): old is ClaimRecord =>
      old !== undefined && !(retry && old.status === 'failed');
    await this.keepArrivals();
    const seen = this.get(key);
    if (blocks(seen)) return { ok: false, record: seen };
    this.refuseForgetful();
    return this.change(key, signal, (old, at) => {
      if (blocks(old)) return { ok: false, record: old };
      this.refuseClaimedElsewhere(key, old);
      if (ttl === undefined) this.enter(attempt, agent);
      const life = ttl === undefined ? { runner: true as const } : { expires: Date.now() + ttl };
      return { ok: true, record: { key, status: 'running', agent, attempt, at, ...life } };
    }).catch((error) => {
      this.leave(attempt);
      throw error;
    });
  }

  end(ending: ClaimEnding): Promise<Outcome<ClaimRecord>> {
    const { key, agent, status, attempt = '' } = ending;
    return this.change(key, undefined, (old, at) =>
      old && !mayEnd(old, ending)
        ? { ok: false, record: old }
        : { ok: true, record: { key, status, agent: agent ?? old?.agent ?? 'operator', attempt, at } },
    ).finally(() => this.leave(attempt));
  }

  close(): void {
    for (const attempt of [...this.running.keys()]) this.leave(attempt);
  }
}
