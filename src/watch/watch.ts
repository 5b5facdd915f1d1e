import { setTimeout as sleep } from 'node:timers/promises';
import type { LastMerge } from '../cache/last-merge.js';
import type { Presence } from '../fs/presence.js';
import { statOf } from '../fs/read.js';
import { isCheckingOut, operationUnderWay } from '../git/repository.js';
import { GIT_AT_WORK, type PublishOptions, publish } from '../merge/apply.js';
import { describeMerge, type MergeResult } from '../merge/result.js';
import { offsetAt } from '../model/time.js';
import { openProject, type Project } from '../project/project.js';
import { STILL_WRITING } from '../query/current.js';
import type { ConflictInfo } from '../report/conflicts.js';
import { Debounce } from './debounce.js';
import { isAsMerged, type Subscription, subscribe } from './watched-paths.js';
import { announceWatcher } from './watchers.js';

export interface WatchOptions<Result = MergeResult, Conflicts = ConflictInfo[]> {
  /** Poll, for mounts that deliver no events. */
  poll?: boolean;
  /** After the first merge, and each that changed or found anything. */
  onMerge?(result: Result, newConflicts: Conflicts): void;
  /** Once for each new trouble. The watcher carries on. */
  onError?(error: Error): void;
  /** When a git operation starts to hold merging off. */
  onHold?(operation: string): void;
}

/** An event only means "look again". These are the looks that no event asks for. */
const RESCAN = 2000;
/** They are spaced so as to take this share of a core. */
const RESCAN_SHARE = 0.004;
const RETRY = 1000;
const GIT_POLL = 100;
const LAST_MERGE_TIMEOUT = 2000;

export class Watcher {
  private last: LastMerge | undefined;
  private presence: Presence | undefined;
  private subscription: Subscription | undefined;
  private readonly debounce = new Debounce();
  private readonly stopping = new AbortController();
  private timer: NodeJS.Timeout | undefined;
  private running: Promise<void> | undefined;
  /** The look that is due: `merge` after an input's event, `check` when probably nothing changed. */
  private due: 'merge' | 'check' | undefined;

  private rescan = RESCAN;
  private conflicts = new Set<string>();
  private readonly told = new Map<string, string | undefined>();

  private constructor(
    private project: Project,
    private readonly options: WatchOptions,
    private readonly onLook: (project: Project) => Promise<void>,
  ) {}

  /** Resolves once it watches and has had its first look. Each look begins with `onLook`. */
  static async start(project: Project, options: WatchOptions, onLook: Watcher['onLook']): Promise<Watcher> {
    const watcher = new Watcher(project, options, onLook);
    watcher.presence = announceWatcher(project);
    await watcher.resubscribe();
    watcher.request('merge');
    await watcher.running;
    return watcher;
  }

  /** Stops watching, after a last merge of whatever was written up to now. */
  async close(): Promise<void> {
    if (this.stopping.signal.aborted) return;
    this.stopping.abort();
    // From here on a `set` publishes for itself; the last merge covers those that did not.
    this.presence?.end();
    await this.running;
    clearTimeout(this.timer);
    await this.subscription?.close();
    if (operationUnderWay(this.project.repository)) return;
    const last = (): Promise<void> =>
      this.merge({ timeout: LAST_MERGE_TIMEOUT }).catch((error) => this.complain('merge', error));
    await last();
    const debounce = this.debounce.takeDelay();
    if (debounce !== undefined) await sleep(debounce).then(last);
  }

  private async resubscribe(): Promise<void> {
    const old = this.subscription;
    const onEvent = (output: boolean): void => this.request(output ? 'check' : 'merge');
    this.subscription = await subscribe(this.project, this.options.poll ?? false, onEvent, (error) =>
      this.complain('events', error),
    );
    await old?.close();
  }

  private request(look: 'merge' | 'check'): void {
    if (this.stopping.signal.aborted) return;
    if (this.due !== 'merge') this.due = look;
    this.running ??= this.drain();
  }

  private async drain(): Promise<void> {
    let delay = this.rescan;
    // An event that comes during a look makes another one due, so the last write is never missed.
    do {
      await new Promise(setImmediate);
      const look = this.due;
      this.due = undefined;
      delay = await this.look(look).catch((error) => {
        if (error.message === GIT_AT_WORK) return GIT_POLL;
        if (!this.stopping.signal.aborted) this.complain('merge', error);
        return Math.min(this.debounce.takeDelay() ?? RETRY, RETRY);
      });
    } while (this.due && !this.stopping.signal.aborted);
    this.running = undefined;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.request('check'), delay);
  }

  /** Gives the time until the next look. */
  private async look(look: 'merge' | 'check' | undefined): Promise<number> {
    const operation = operationUnderWay(this.project.repository);
    if (this.isNews('git', operation) && operation) this.options.onHold?.(operation);
    if (operation || isCheckingOut(this.project.repository)) return GIT_POLL;
    if (this.presence && !statOf(this.presence.path)) {
      this.presence.end();
      this.presence = undefined;
    }
    this.presence ??= this.stopping.signal.aborted ? undefined : announceWatcher(this.project);
    const reconfigured = await this.reloadConfig();
    await this.onLook(this.project);
    const { repository } = this.project;
    const gitAtWork = (): boolean => operationUnderWay(repository) !== undefined || isCheckingOut(repository);
    const merge = (thorough = false): Promise<void> =>
      this.merge({ signal: this.stopping.signal, gitAtWork, thorough });
    if (look === 'check' && this.last && !reconfigured) {
      const started = process.cpuUsage();
      // A file that stays broken is read at every look, so what the merge costs counts too.
      if (!(await isAsMerged(this.project, this.last))) await merge(true);
      const { user, system } = process.cpuUsage(started);
      this.rescan = Math.max(RESCAN, (user + system) / 1000 / RESCAN_SHARE);
    } else await merge();
    return this.debounce.takeDelay() ?? this.rescan;
  }

  /** A broken config leaves the last good one in force. */
  private async reloadConfig(): Promise<boolean> {
    const { options, root, config, configFile, repository, cache } = this.project;
    let next: Project;
    try {
      // An editor may empty or remove the file for a moment, which would read as "all defaults".
      const stats = statOf(configFile);
      const fresh = Date.now() - ((stats ?? statOf(root))?.ctimeMs ?? 0) < RETRY;
      if (!stats?.size && fresh) return false;
      next = openProject({ ...options, root }, cache);
      if (next.config.timezone !== config.timezone) offsetAt(next.config.timezone ?? 'UTC', 0);
    } catch (error) {
      this.complain('config', error as Error);
      return false;
    }
    this.isNews('config', undefined);
    if (JSON.stringify([next.config, next.repository]) === JSON.stringify([config, repository])) return false;
    this.project = next;
    if (next.cache !== cache) this.last = undefined;
    await this.resubscribe();
    return true;
  }

  private async merge(
    options: Pick<PublishOptions, 'timeout' | 'signal' | 'gitAtWork' | 'thorough'>,
  ): Promise<void> {
    this.last = undefined;
    const defer = this.debounce.defer.bind(this.debounce);
    const { plan, rescued } = await publish(this.project, { ...options, defer });
    this.last = plan.next;

    this.isNews('merge', undefined);
    const result = describeMerge({ plan, rescued });
    const known = this.conflicts;
    this.conflicts = new Set(result.conflicts.map(({ path, reason }) => `${reason} ${path}`));
    // At the first merge, this is news whatever it says.
    const newlyBroken = this.isNews('broken', JSON.stringify([result.broken, result.warnings]));
    if (!newlyBroken && result.written.length + result.changes.length === 0) return;
    this.options.onMerge?.(
      result,
      result.conflicts.filter(({ path, reason }) => !known.has(`${reason} ${path}`)),
    );
  }

  private isNews(topic: string, message: string | undefined): boolean {
    const news = this.told.get(topic) !== message;
    this.told.set(topic, message);
    return news;
  }

  private complain(topic: string, error: Error & { problems?: unknown }): void {
    if (error.message === STILL_WRITING) return;
    if (this.isNews(topic, `${error.message} ${JSON.stringify(error.problems)}`))
      this.options.onError?.(error);
  }
}
