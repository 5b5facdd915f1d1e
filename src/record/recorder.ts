// Turns what changed since history last looked into entries: one for each commit, then one for the file.

import { digest, now } from '../fs/read.js';
import { headCommit, isAncestor } from '../git/run.js';
import type { Snapshot } from '../history/snapshot.js';
import { HermesError } from '../model/errors.js';
import { SECOND, secondOf } from '../model/time.js';
import type { Fields } from '../model/value.js';
import type { Project } from '../project/project.js';
import type { SourceFile, StateReader } from '../project/sources.js';
import type { CommittedVersion, Content } from './commits.js';
import { Holdings } from './copies.js';
import { Lineage } from './lineage.js';
import type { Checkout } from './news.js';
import { editTime, newVersions, type Step } from './pending.js';
import { type Departed, departed, grewFrom } from './returns.js';
import { type Agent, blankProblem } from './scan-agent.js';
import { type Surroundings, stampVersion, type Version } from './stamping.js';

export interface Recording extends Omit<Checkout, 'head'> {
  read: StateReader;
  /** `watch` saw these edits happen, so their mtimes are true whatever the files declare. */
  trustMtime?: boolean;
  /** For a write: the only agent whose entries will be kept. */
  writer?: SourceFile;
  progress?(done: number, total: number): void;
}

type Rivals = ReturnType<Surroundings['rivals']>;

/** An mtime this far before the ctime was carried in with the file: the edit was not made here. */
const CARRIED = 2 * SECOND;
const ALL = Number.POSITIVE_INFINITY;

export class Recorder {
  readonly head: string | undefined;
  private readonly now = now();
  private readonly holdings: Holdings;
  /** Each agent's newest recorded state, as it was before this look. */
  private readonly recorded: [Agent, Snapshot][];
  /** Those of them that are not older than everything new, and versions stamped ahead of their time. */
  private contenders: [Agent, Snapshot][] = [];
  private readonly ahead = new Map<Agent, Snapshot>();
  private readonly lineages = new Map<Agent, Lineage>();
  private gone: Map<string | null, Departed> | undefined;
  private readonly ancestry = new Map<string, boolean>();

  constructor(
    private readonly project: Project,
    private readonly agents: Agent[],
    private readonly options: Recording,
  ) {
    this.head = project.repository && headCommit(project.repository);
    this.recorded = agents.flatMap((agent) => (agent.heads[0] ? [[agent, agent.heads[0]]] : []));
    this.holdings = new Holdings(
      this.recorded.map(([{ name, history }, head]) => ({
        agent: name,
        head,
        statesSince: (since) => history.statesSince(since),
      })),
      project.rules,
    );
  }

  /** Stamps every new version of every agent. */
  record(): void {
    const steps = newVersions(this.project, this.agents, { ...this.options, head: this.head, now: this.now });
    const earliest = steps[0]?.time ?? ALL;
    this.contenders = this.recorded.filter(([, head]) => head.maxStamp >= earliest);
    steps.forEach((step, i) => {
      if (step.commit) this.stampCommit(step, step.commit);
      else if (step.back) this.stampReturn(step, step.back);
      else this.stampFile(step);
      this.options.progress?.(i + 1, steps.length);
    });
  }

  /** Stamps a version that is made now, and so beats every value that is here. */
  stampNow(agent: Agent, version: Omit<Version, 'git'>): Snapshot {
    const rivals = (at: number): Rivals =>
      this.agents.flatMap(({ heads: [snapshot] }) =>
        snapshot && snapshot.maxStamp >= at ? { snapshot, below: ALL } : [],
      );
    return this.stamp(agent, agent.heads, { ...version, git: this.head }, rivals);
  }

  private stamp(
    agent: Agent,
    [base, ...forks]: Snapshot[],
    version: Version,
    rivals: Surroundings['rivals'],
  ): Snapshot {
    const { entry, snapshot } = stampVersion(base, version, {
      rules: this.project.rules,
      forks,
      rivals,
      digest,
      snapshotOf: (id) => agent.history.snapshotOf(id),
      copiesAmong: (fields, at) => this.holdings.copiesAmong(agent.name, fields, at),
    });
    agent.history.add(entry, snapshot);
    agent.heads = [snapshot, ...agent.heads.filter((tip) => tip !== base && !forks.includes(tip))];
    this.holdings.note(agent.name, base, snapshot, entry.changes);
    if (snapshot.maxStamp > version.time) this.ahead.set(agent, snapshot);
    return snapshot;
  }

  private departedWith(hash: string | null): Departed | undefined {
    this.gone ??= departed(this.recorded);
    return this.gone.get(hash);
  }

  private lineageOf(agent: Agent): Lineage {
    const lineage =
      this.lineages.get(agent) ?? new Lineage(agent, (content) => this.committedFields(agent, content));
    this.lineages.set(agent, lineage);
    return lineage;
  }

  private stampCommit({ agent, time }: Step, commit: CommittedVersion): void {
    const lineage = this.lineageOf(agent);
    if (commit.anchor) {
      lineage.note(commit, commit.anchor as Snapshot);
      return;
    }
    const likely = lineage.likelyBase(commit);
    const value = this.committedFields(agent, commit, likely);
    const removesNothing = !likely && commit.hash === null;
    if (!value || removesNothing || (commit.stale && !grewFrom(agent, commit.hash, value))) {
      lineage.note(commit, likely);
      return;
    }
    const parents = lineage.parentsOf(commit, value);
    if (!parents) return;
    const declared = { zone: this.project.config.timezone ?? commit.zone };
    const version: Version = { value, hash: commit.hash, time, source: 'git', git: commit.commit, declared };
    if (commit.formerName) version.sameAs = this.departedWith(commit.hash)?.last;
    const snapshot = this.stamp(agent, lineage.withForks(parents), version, (at) =>
      this.sameSecond(agent, commit, time, at),
    );
    lineage.note(commit, snapshot);
    if (commit.boundary && snapshot.source === 'git')
      agent.undated = { after: parents[0]?.at ?? 0, at: snapshot.at };
  }

  /** Undefined for a version that was committed broken: it is no edit. */
  private committedFields(agent: Agent, { text, hash }: Content, base?: Snapshot): Fields | undefined {
    if (text === undefined) return new Map();
    if (text === null) return undefined;
    try {
      const { unrecorded, source, known } = agent;
      const fields =
        hash === unrecorded?.hash
          ? unrecorded.fields
          : this.options.read(source?.file ?? known?.file ?? '', text);
      return fields ?? (base?.value.size ? undefined : new Map());
    } catch (error) {
      if (error instanceof HermesError) return undefined;
      throw error;
    }
  }

  private stampReturn({ agent, time }: Step, back: Snapshot): void {
    const version: Version = {
      value: back.value,
      hash: back.hash,
      time,
      source: 'checkout',
      git: this.head,
      sameAs: back,
    };
    this.stamp(agent, agent.heads, version, () => []);
  }

  private stampFile({ agent, time }: Step): void {
    const { unrecorded, heads, source, history } = agent;
    // Commits that were no edits, such as broken ones, took the file nowhere.
    if (!unrecorded || (unrecorded.returned && history.pending.length === 0)) return;
    const { text, hash, fields } = unrecorded;
    const committed = heads.find(
      (tip) => tip.hash === hash && history.pending.some(({ id }) => id === tip.id),
    );
    if (committed && heads.length === 1) return;
    if (source && text !== undefined && !fields && heads[0]?.value.size) {
      agent.problem = blankProblem(source.file);
      return;
    }
    if (!heads[0] && hash === null) return;
    const trusted = this.options.trustMtime && heads[0]?.hash;
    const declared = trusted ? undefined : { zone: this.project.config.timezone };
    const version: Version = {
      value: fields ?? new Map(),
      hash,
      time,
      source: 'mtime',
      git: this.head,
      declared,
    };
    const former = heads[0]?.hash ? undefined : this.departedWith(hash);
    if (former && time <= former.modified) version.sameAs = former.last;
    // Where only forks are left to join, the entry changes nothing and should not date from the checkout.
    const joining = committed ?? (heads[0]?.hash === hash && heads.length > 1 ? heads[0] : undefined);
    if (joining) version.time = joining.seen;
    const ordered = joining ? [joining, ...heads.filter((tip) => tip !== joining)] : heads;
    this.stamp(agent, this.lineages.get(agent)?.withForks(ordered) ?? ordered, version, (at) =>
      this.hereBefore(agent, time, at),
    );
  }

  /** The values that a direct edit must beat even if their stamps are no earlier than its own. */
  private hereBefore(editor: Agent, time: number, at: number): Rivals {
    if (editor.ctime - editTime(editor) > CARRIED) return [];
    const snapshots = this.contenders.flatMap(([{ known, ctime, unchanged }, head]) => {
      // A ctime that is equal or in the future tells nothing; then the last merge is the witness.
      const merged = unchanged || known?.head?.id === head.id;
      if (ctime < editor.ctime || (merged && (ctime === editor.ctime || ctime > this.now))) return head;
      return known?.head && known.ctime < editor.ctime ? known.head : [];
    });
    for (const snapshot of this.ahead.values()) if (snapshot.seen < time) snapshots.push(snapshot);
    return snapshots.filter(({ maxStamp }) => maxStamp >= at).map((snapshot) => ({ snapshot, below: ALL }));
  }

  /** A commit beats what was recorded in its own second before it was made. */
  private sameSecond(
    committer: Agent,
    { commit, time: exact }: CommittedVersion,
    time: number,
    at: number,
  ): Rivals {
    const { repository } = this.project;
    if (!repository || time !== exact) return [];
    const below = secondOf(time) + SECOND;
    const knew = (git: string): boolean => {
      const key = `${commit} ${git}`;
      if (!this.ancestry.has(key)) this.ancestry.set(key, isAncestor(repository, commit, git));
      return this.ancestry.get(key) as boolean;
    };
    const recorded = this.contenders.flatMap(([agent, head]) =>
      agent !== committer && head.at < below && head.maxStamp >= at && !knew(head.git ?? '') ? head : [],
    );
    const bumped = [...this.ahead.values()].filter(({ seen, maxStamp }) => seen < time && maxStamp >= at);
    return [...recorded, ...bumped].map((snapshot) => ({ snapshot, below }));
  }
}
