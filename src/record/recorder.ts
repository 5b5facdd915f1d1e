// Records the versions that history lacks: each unrecorded commit, then the file. The new entries stay
// in each agent's `History` until someone writes them.

import { now } from '../fs/clock.js';
import { headCommit } from '../git/run.js';
import { type Agent, type AgentHistory, viewAt } from '../history/agent.js';
import { applyCommit, isJoined } from '../history/heads.js';
import { entryFor, finishReturn, type Recorded } from '../history/new-entry.js';
import { candidateOf, type Snapshot } from '../history/snapshot.js';
import type { Version } from '../infer/edit.js';
import {
  type Departed,
  departedAgents,
  findOrigin,
  gitEvidence,
  LOOK_BACK,
  type Origin,
} from '../infer/origin.js';
import { Past } from '../infer/past.js';
import { reread, withSectionsAsMaps } from '../infer/reread.js';
import { isUnchanged } from '../model/diff.js';
import { problemWith } from '../model/errors.js';
import { SECOND, secondOf } from '../model/time.js';
import { type Fields, same } from '../model/value.js';
import type { Project } from '../project/project.js';
import { isMarkdown } from '../project/sources.js';
import type { StateReader } from '../project/state-file.js';
import type { View } from '../union/view.js';
import { Clock, type Earlier } from './clock.js';
import { type Checkout, unrecordedCommits } from './commits.js';
import { type PendingVersion, pendingVersions, seenTogether } from './pending.js';
import { stampVersion } from './stamping.js';

export interface RecorderOptions extends Omit<Checkout, 'commit'> {
  read: StateReader;
  /** For a write: the only agent whose entries will be kept. */
  writer?: string;
}

type Findings = Pick<Agent, 'problem' | 'undated'>;

/** What a commit makes of an agent's state, which may have changes that the commit's parent lacked. */
function afterCommit(
  heads: readonly Snapshot[],
  { commit, before, diverged }: PendingVersion,
  version: Version,
): Version {
  const [head] = heads;
  const follows = commit?.before().every(({ hash }) => hash === head?.hash);
  const parents = head?.hash && version.hash !== null && !follows ? before?.() : undefined;
  const isNewBase =
    version.base !== undefined && ![head, ...(parents ?? [])].some((state) => state?.base === version.base);
  if (!head || !parents || isNewBase) return version;
  // After a rebase, a commit of the same second as a stamp is the one that the stamp came from.
  const value = applyCommit(
    heads,
    parents.map(({ fields }) => fields ?? new Map()),
    version.value,
    secondOf(version.time) + (diverged ? 0 : SECOND),
  );
  if (same(value, version.value)) return version;
  return {
    ...version,
    value,
    base: head.base,
    hash: same(value, head.value) ? head.hash : `${version.hash}+`,
  };
}

export class Recorder {
  /** The commit that is checked out. */
  readonly commit: string | undefined;
  readonly past: Past;
  private view: View | undefined;
  private readonly histories: Map<string, AgentHistory>;
  private readonly findings = new Map<string, Findings>();

  constructor(
    private readonly project: Project,
    private readonly scanned: readonly Agent[],
    private readonly options: RecorderOptions,
  ) {
    this.commit = project.repository && headCommit(project.repository);
    this.histories = new Map(scanned.map((agent) => [agent.name, agent]));
    const newest = scanned.reduce((time, { heads }) => Math.max(time, heads[0]?.observedAt ?? 0), 0);
    this.past = new Past(
      project,
      this.histories,
      () => this.merged,
      Math.max(0, Math.min(newest, now()) - LOOK_BACK),
    );
  }

  /** The merged state, kept current as versions are recorded. */
  get merged(): View {
    this.view ??= viewAt([...this.histories.values()], this.project.rules);
    return this.view;
  }

  /** The scanned agents, as they stand after what was recorded. */
  get agents(): Agent[] {
    return this.scanned.map((agent) => {
      const heads = this.headsOf(agent);
      const findings = this.findings.get(agent.name);
      if (heads === agent.heads && !findings) return agent;
      return {
        ...agent,
        heads,
        ...findings,
        ...(agent.unchanged && { unchanged: false, signature: agent.cached?.signature }),
      };
    });
  }

  recordPending(progress?: (done: number, total: number) => void): void {
    const { project, scanned, options, commit } = this;
    const trails = unrecordedCommits(project, scanned, { ...options, commit });
    const pending = pendingVersions(scanned, trails, options.read, options.writer);
    if (pending.length === 0) return;
    const evidence = gitEvidence(project, scanned, trails);
    const together = seenTogether(project, scanned, pending);
    const clock = new Clock(scanned, pending, commit);
    let departed: Map<string | null, Departed> | undefined;
    const departedWith = (hash: string | null): Departed | undefined => {
      departed ??= departedAgents(scanned);
      return departed.get(hash);
    };
    for (const [i, one] of pending.entries()) {
      const { agent } = one;
      const version = this.versionOf(one, together.get(one));
      progress?.(i + 1, pending.length);
      if (!version) continue;
      const clues = { git: evidence.get(agent), renamed: one.commit?.formerName, departedWith };
      this.restore(agent, findOrigin(agent, this.headsOf(agent)[0], version, clues), version);
      evidence.delete(agent);
      this.recordVersion(one, one.before ? afterCommit(this.headsOf(agent), one, version) : version, clock);
    }
  }

  /** Records a version that is made now, and so follows every value that is here. */
  recordNow(agent: AgentHistory, version: Omit<Version, 'git'>): Recorded {
    const earlier = [...this.histories.values()].flatMap(({ heads: [snapshot] }) =>
      snapshot ? { snapshot } : [],
    );
    return this.record(agent, { ...version, git: this.commit }, earlier);
  }

  /** Records that an agent's file, whose text has this hash, is back at an earlier state, stamps and all. */
  recordUndo(agent: AgentHistory, back: Snapshot, file: Pick<Version, 'value' | 'hash' | 'base'>): Recorded {
    const heads = this.headsOf(agent);
    const entry = entryFor(heads, { ...file, time: now(), git: this.commit }, 'write');
    const recorded = finishReturn(heads[0], entry, { ...back, value: file.value }, this.project.rules);
    this.add(agent, recorded, []);
    return recorded;
  }

  private headsOf({ name }: AgentHistory): readonly Snapshot[] {
    return this.histories.get(name)?.heads ?? [];
  }

  /** Undefined where there is nothing to record. */
  private versionOf(pending: PendingVersion, declared: Version['declared']): Version | undefined {
    const { agent, time, commit, fields, hash, base, text } = pending;
    const [head] = this.headsOf(agent);
    if (hash !== null && !fields && head?.value.size) {
      const hint = 'write its fields again, or write {} to withdraw them all';
      const problem = problemWith(agent.source?.file ?? '', 'is blank, but its agent had fields', hint);
      if (!commit) this.findings.set(agent.name, { problem });
      return undefined;
    }
    const [source, git] = commit ? (['git', commit.commit] as const) : (['mtime', this.commit] as const);
    return head || hash !== null
      ? { value: fields ?? new Map(), hash, base, text, time, source, git, declared }
      : undefined;
  }

  /** Brings back the state that a version was edited from, unless that is the head already. */
  private restore(
    agent: Agent,
    { snapshot, reason, guessed, stashed }: Origin,
    { time, git }: Version,
  ): void {
    if (!snapshot || reason === 'last-recorded') return;
    const heads = this.headsOf(agent);
    const entry = entryFor(
      heads,
      { ...snapshot, time, git },
      reason === 'restored-by-git' ? 'checkout' : 'restored',
    );
    if (stashed) entry.stashed = true;
    // What the replaced head had changed is not new if a later version still has it.
    this.add(agent, finishReturn(heads[0], entry, snapshot, this.project.rules, guessed), heads);
  }

  /** Takes out of a version's changes those that only come from how its file is read. */
  private readAnew(agent: Agent, { hash, value }: Version): void {
    const [head, ...others] = this.headsOf(agent);
    if (!head?.hash) return;
    const reshaped = isMarkdown(agent.source?.file ?? '') && agent.history.find(head.id)?.old;
    if (head.hash !== hash && !reshaped) return;
    const read = head.hash === hash ? value : (withSectionsAsMaps(head.value, value) as Fields);
    if (!same(read, head.value)) this.add(agent, reread(head, read, this.project.rules), others);
  }

  private recordVersion(pending: PendingVersion, version: Version, clock: Clock): void {
    const { agent, commit } = pending;
    this.readAnew(agent, version);
    const [head, ...others] = this.headsOf(agent);
    if (head?.hash !== version.hash || !isUnchanged(head.value, version.value)) {
      const { snapshot } = this.record(agent, version, clock.before(pending));
      clock.note(agent.name, snapshot);
      if (commit?.boundary)
        this.findings.set(agent.name, { undated: { after: head?.at ?? 0, at: snapshot.at } });
    } else if (!commit && !others.every((other) => isJoined(agent.history, head, other))) {
      // This entry only joins heads, and should not date from the git merge.
      this.record(agent, { ...version, time: head.observedAt }, []);
    }
  }

  private record(agent: AgentHistory, version: Version, earlier: Earlier[]): Recorded {
    const {
      project: { rules },
      past,
      options,
    } = this;
    const [heads, merged] = [this.headsOf(agent), options.complete ? this.merged : undefined];
    const world = { agent: agent.name, history: agent.history, rules, heads, merged, past };
    const recorded = stampVersion(version, world, earlier);
    // A commit may lie on one branch, so only the file takes the other heads in for good.
    this.add(agent, recorded, version.source === 'git' ? heads.slice(1) : []);
    return recorded;
  }

  private add(
    { name, history }: AgentHistory,
    { entry, snapshot }: Recorded,
    others: readonly Snapshot[],
  ): void {
    history.add(entry, snapshot);
    this.histories.set(name, { name, history, heads: [snapshot, ...others] });
    this.view?.set(candidateOf(name, snapshot));
    this.past.add(name, entry);
  }
}
