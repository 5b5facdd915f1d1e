import { type Brief, type BriefOptions, briefFor } from './brief/brief.js';
import type { Cache } from './cache/cache.js';
import { pauseBucket, type TakeOptions, takeTokens } from './coordination/buckets.js';
import {
  type Claim,
  type ClaimOptions,
  endClaim,
  listClaims,
  type OnceResult,
  once,
  takeClaim,
} from './coordination/claims.js';
import { secureRecords } from './coordination/file-store.js';
import { readStats, readStatus, type Stats, type Status } from './coordination/health.js';
import {
  acquireLease,
  type Lease,
  type LeaseOptions,
  listLeases,
  releaseLease,
  renewLease,
  withLease,
} from './coordination/leases.js';
import { Session } from './coordination/session.js';
import type { Lock } from './fs/lock.js';
import { decode, statOf } from './fs/read.js';
import { signatureOf } from './fs/signature.js';
import { publish } from './merge/apply.js';
import { previewMerge, readReport } from './merge/preview.js';
import { describeMerge, type MergeResult } from './merge/result.js';
import type { Duration } from './model/duration.js';
import { copied, type Plainly, plainly } from './model/plain.js';
import type { Value } from './model/value.js';
import { openProject, type Project, type ProjectOptions } from './project/project.js';
import { isMarkdown } from './project/sources.js';
import { type ConflictAnswer, type ConflictOptions, previewConflicts } from './query/conflicts.js';
import type { Answer } from './query/current.js';
import { type GetAnswer, type GetOptions, getValue } from './query/get.js';
import { fieldFinder } from './query/locate.js';
import { type LogFilter, readLog } from './query/log.js';
import type { ChangeInfo } from './report/changes.js';
import type { ConflictInfo } from './report/conflicts.js';
import { type ImportResult, importState } from './setup/import.js';
import { type InitOptions, type InitResult, init } from './setup/init.js';
import { type ResolveOptions, type ResolveResult, resolveConflicts } from './setup/resolve.js';
import type { WatchOptions } from './watch/watch.js';
import type { Assignments, Input } from './write/assignments.js';
import { writeFields } from './write/fields.js';
import { type FileWriteOptions, type LockTarget, readFile, withLock, writeFile } from './write/files.js';
import {
  appending,
  incrementing,
  type PlainFields,
  type SetOptions,
  setting,
  unsetting,
  unsettingForAll,
} from './write/operations.js';
import type { WriteOptions, WriteResult } from './write/turn.js';
import { type UndoOptions, type UndoResult, undo } from './write/undo.js';
import { type Updater, updating } from './write/update.js';

export interface OpenOptions<Exact extends boolean = false> extends ProjectOptions {
  /** Give values as `Value`s, which keep their digits and their order of keys, not as plain JavaScript. */
  exact?: Exact;
}

export interface MergeOptions {
  dryRun?: boolean;
  progress?(done: number, total: number): void;
  /** @internal Takes the number of conflicts, which are then not listed. That spares merging their keys. */
  onCount?(conflicts: number): void;
}

type Out<T, Exact> = Exact extends true ? T : Plainly<T>;

/** One project. Each method is the command of the same name; see docs/commands.md. */
export class HermesState<Exact extends boolean = false> {
  readonly root: string;
  /** @internal Set by the CLI and the MCP server, which only print answers. Any other caller gets copies, and may change them. */
  printing = false;
  /** One for each config that the project has had, the present one first. Work may still be under way in an earlier one. */
  private readonly sessions: Session[] = [];
  private configSignature = '';
  private readonly exact: boolean;

  constructor({ exact, ...options }: OpenOptions<Exact> = {}, cache?: Cache) {
    this.root = this.start(openProject(options, cache)).root;
    this.exact = exact ?? false;
  }

  private out<T>(result: T): Out<T, Exact> {
    return (!this.exact ? plainly(result) : this.printing ? result : copied(result)) as Out<T, Exact>;
  }

  private start(project: Project): Project {
    this.configSignature = signatureOf(statOf(project.configFile));
    this.sessions.unshift(new Session(project));
    return project;
  }

  private reopen(): void {
    const { options, workRoot, cache } = (this.sessions[0] as Session).project;
    this.start(openProject({ ...options, root: workRoot }, cache));
  }

  /** Under rules that another process has since changed, a write would be recorded wrongly. */
  private get session(): Session {
    const { configFile } = (this.sessions[0] as Session).project;
    if (signatureOf(statOf(configFile)) !== this.configSignature) this.reopen();
    return this.sessions[0] as Session;
  }

  private get project(): Project {
    return this.session.project;
  }

  /** @internal The project under its config as it is now, with what this one has cached. Close each of the two. */
  reopened(): HermesState<Exact> {
    return new HermesState({ ...this.project.options, exact: this.exact as Exact }, this.project.cache);
  }

  /** @internal The folder that paths start from, unless no project was found, the root as all worktrees see it, and whether all sources are Markdown. */
  get setup(): { workRoot: string | undefined; sharedRoot: string; onlyMarkdown: boolean } {
    const { found, workRoot, sharedRoot, config } = this.project;
    return {
      workRoot: found ? workRoot : undefined,
      sharedRoot,
      onlyMarkdown: config.sources.every(isMarkdown),
    };
  }

  /** @internal Gives a function that finds where an agent's file says a field. */
  locator(): ReturnType<typeof fieldFinder> {
    return fieldFinder(this.project);
  }

  async init(agents: string[] = [], options: InitOptions = {}): Promise<InitResult> {
    const result = await init(this.project, agents, options);
    this.reopen();
    return result;
  }

  /** With `dryRun` it writes nothing, and the result has a diff. */
  async merge({ dryRun, progress, onCount }: MergeOptions = {}): Promise<Out<MergeResult, Exact>> {
    if (dryRun) return this.out(await previewMerge(this.project));
    const published = await publish(this.project, { progress, thorough: true });
    await secureRecords(this.project);
    onCount?.(published.plan.conflictCount);
    return this.out(describeMerge(published, onCount && []));
  }

  /** Resolves after its first look, and merges until it is closed. */
  async watch(
    options: WatchOptions<Out<MergeResult, Exact>, Out<ConflictInfo[], Exact>> = {},
  ): Promise<{ close(): Promise<void> }> {
    const { Watcher } = await import('./watch/watch.js');
    const onMerge: WatchOptions['onMerge'] = (result, fresh) =>
      options.onMerge?.(this.out(result), this.out(fresh));
    return Watcher.start(this.project, { ...options, onMerge }, secureRecords);
  }

  async conflicts(options: ConflictOptions = {}): Promise<Out<ConflictAnswer, Exact>> {
    return this.out(await previewConflicts(this.project, options));
  }

  async resolve(options: ResolveOptions): Promise<ResolveResult> {
    const result = await resolveConflicts(this.session, options);
    if (result.rules.length) this.reopen();
    return result;
  }

  async undo(agent: string, options: UndoOptions = {}): Promise<Out<UndoResult, Exact>> {
    return this.out(await undo(this.session, agent, options));
  }

  /** The merged value, or with `agent` that agent's own. `value` is undefined if there is no such field. */
  async get(path?: string, options: GetOptions = {}): Promise<Out<GetAnswer, Exact>> {
    return this.out(await getValue(this.project, path, options));
  }

  /** What an agent reads at the start of a run. */
  async brief(agent?: string, options: BriefOptions = {}): Promise<Brief> {
    await secureRecords(this.project);
    return briefFor(this.session, agent, options);
  }

  async log(filter: LogFilter = {}): Promise<Out<Answer<ChangeInfo[]>, Exact>> {
    return this.out(await readLog(this.project, filter));
  }

  /** By default, this week's. */
  report(week?: string): Promise<Answer<{ week: string; markdown: string }>> {
    return readReport(this.project, week);
  }

  /** `fields` maps field paths to values. All or nothing. */
  async set(
    agent: string,
    fields: Assignments,
    options: WriteOptions & SetOptions = {},
  ): Promise<Out<WriteResult, Exact>> {
    return this.out(await writeFields(this.session, agent, setting(fields, options), options));
  }

  async unset(
    agent: string,
    paths: string[],
    options: WriteOptions & { all?: boolean } = {},
  ): Promise<Out<WriteResult, Exact>> {
    return this.out(
      await writeFields(
        this.session,
        agent,
        options.all ? unsettingForAll(paths, options.base) : unsetting(paths, options.base),
        options,
      ),
    );
  }

  async append(
    agent: string,
    path: string,
    item: Input,
    options: WriteOptions = {},
  ): Promise<Out<WriteResult, Exact>> {
    return this.out(await writeFields(this.session, agent, appending(path, item), options));
  }

  async incr(
    agent: string,
    path: string,
    by: Input = 1,
    options: WriteOptions = {},
  ): Promise<Out<WriteResult & { value: Value }, Exact>> {
    let value: Value = null;
    const edit = incrementing(path, by, (sum) => {
      value = sum;
    });
    const result = await writeFields(this.session, agent, edit, options);
    return this.out({ ...result, value: value as Value });
  }

  /**
   * Reads, changes and writes an agent's own fields under one lock. `change` edits the object or
   * returns a new one. It runs again if a writer that takes no lock gets in between.
   */
  async update<T = PlainFields>(
    agent: string,
    change: Updater<T>,
    options: WriteOptions = {},
  ): Promise<Out<WriteResult, Exact>> {
    return this.out(await writeFields(this.session, agent, updating(change, options.base), options));
  }

  async import(file: string, options: { agent: string; only?: string[] }): Promise<Out<ImportResult, Exact>> {
    return this.out(await importState(this.session, file, options.agent, options.only ?? []));
  }

  async read(path: string): Promise<{ content: string; version: string }> {
    const { file, bytes, version } = await readFile(this.project, path);
    return { content: decode(file, bytes), version };
  }

  readBytes(path: string): Promise<{ bytes: Uint8Array; version: string }> {
    return readFile(this.project, path);
  }

  write(
    path: string,
    content: string | Uint8Array,
    options: FileWriteOptions = {},
  ): Promise<{ file: string; version: string }> {
    return writeFile(this.session, path, content, options);
  }

  /** Our own calls inside `work` re-enter the lock. */
  async withLock<T>(
    target: LockTarget,
    work: (lock: Lock) => T | Promise<T>,
    options: { shared?: boolean; agent?: string } = {},
  ): Promise<T> {
    return withLock(this.project, target, options, work);
  }

  acquireLease(path: string, options: LeaseOptions): Promise<Lease> {
    return acquireLease(this.session, path, options);
  }

  renewLease(path: string, options: { token: number; ttl?: Duration }): Promise<Lease> {
    return renewLease(this.session, path, options.token, options.ttl);
  }

  releaseLease(path: string, options: { token: number } | { force: true }): Promise<Lease> {
    return releaseLease(
      this.session,
      path,
      'force' in options && options.force ? undefined : ((options as Lease).token ?? 0),
    );
  }

  leases(): Promise<Lease[]> {
    return listLeases(this.session);
  }

  /** Renews the lease while `work` runs. `signal` aborts before the lease can lapse. */
  withLease<T>(
    path: string,
    options: LeaseOptions,
    work: (lease: Lease, signal: AbortSignal) => T | Promise<T>,
  ): Promise<T> {
    return withLease(this.session, path, options, work);
  }

  once<T>(key: string, options: ClaimOptions, work: () => T | Promise<T>): Promise<OnceResult<T>> {
    return once(this.session, key, options, work);
  }

  takeClaim(key: string, options: ClaimOptions & { ttl?: Duration }): Promise<Claim> {
    return takeClaim(this.session, key, options);
  }

  endClaim(key: string, status: 'done' | 'failed', options: { agent?: string } = {}): Promise<Claim> {
    return endClaim(this.session, key, status, options.agent);
  }

  async claims(): Promise<Claim[]> {
    await secureRecords(this.project);
    return listClaims(this.session);
  }

  takeTokens(
    bucket: string,
    options: TakeOptions = {},
  ): Promise<{ name: string; tokens: number; waited: number }> {
    return takeTokens(this.session, bucket, options);
  }

  pauseBucket(bucket: string, duration: Duration): Promise<void> {
    return pauseBucket(this.session, bucket, duration);
  }

  status(): Promise<Status> {
    return readStatus(this.session);
  }

  stats(): Stats {
    return readStats(this.project);
  }

  /** Closes the connection to Redis, if there is one. */
  async close(): Promise<void> {
    await Promise.all(this.sessions.map((session) => session.close()));
  }
}

export function open<Exact extends boolean = false>(options: OpenOptions<Exact> = {}): HermesState<Exact> {
  return new HermesState(options);
}
