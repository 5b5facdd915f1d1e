// Records the versions that history lacks: each unrecorded commit, then the file. The new entries stay
// in each agent's `History` until someone writes them.

import { now } from '../fs/clock.js';
import type { CommittedVersion } from '../git/blobs.js';
import type { Trail } from '../git/file-log.js';
import type { Agent, AgentHistory } from '../history/agent.js';
import { entryFor, finishReturn, type Recorded } from '../history/new-entry.js';
import { partingOf } from '../history/parting.js';
import { fileOf, type Snapshot } from '../history/snapshot.js';
import type { Surroundings, Version } from '../infer/evidence.js';
import {
  type Departed,
  departedAgents,
  findOrigin,
  gitEvidence,
  isEarlierCopy,
  LOOK_BACK,
  type Traces,
} from '../infer/origin.js';
import type { Past } from '../infer/past.js';
import { reread, withSectionsAsMaps } from '../infer/reread.js';
import { hasOrphans, writesOrphaned } from '../infer/thrown-away.js';
import { isUnchanged } from '../model/diff.js';
import { problemWith } from '../model/errors.js';
import { groupBy } from '../model/groups.js';
import { valueAt } from '../model/tree.js';
import { type Fields, same } from '../model/value.js';
import type { Project } from '../project/project.js';
import { isMarkdown } from '../project/sources.js';
import type { StateReader } from '../project/state-file.js';
import { isRestored } from '../union/notes.js';
import type { View } from '../union/view.js';
import { Clock, type Earlier } from './clock.js';
import { afterCommit } from './commit-changes.js';
import { type Checkout, unrecordedCommits } from './commits.js';
import { type Fork, type ForkedTrail, stepBefore } from './forks.js';
import { joinHeads } from './join-heads.js';
import { editInBase, hasArrivals, lateSaves } from './late-bases.js';
import { entriesChanged } from './notes.js';
import { type PendingVersion, parseVersion, pendingVersions, seenTogether } from './pending.js';
import { leaveFileBehind, noteLost, noteThrownAway, restore } from './restoring.js';
import { type Sighting, seenVersions } from './seen.js';
import { type Finish, type Stamping, stampVersion } from './stamping.js';
import { Tips } from './tips.js';

export interface RecorderOptions extends Omit<Checkout, 'commit'> {
  read: StateReader;
  /** What readers had kept when the scan began. */
  seen: Sighting[];
  /** For a write: the agent that writes. */
  writer?: string;
}

type Findings = Pick<Agent, 'problem' | 'undated' | 'lastCommit'>;

export class Recorder {
  private readonly tips: Tips;
  private readonly findings = new Map<string, Findings>();

  constructor(
    private readonly project: Project,
    private readonly scanned: readonly Agent[],
    private readonly options: RecorderOptions,
  ) {
    this.tips = new Tips(project, scanned);
  }

  /** The commit that is checked out. */
  get commit(): string | undefined {
    return this.tips.commit;
  }

  get past(): Past {
    return this.tips.past;
  }

  /** The merged state, kept current as versions are recorded. */
  get merged(): View {
    return this.tips.merged;
  }

  /** The scanned agents, as they stand after what was recorded. */
  get agents(): Agent[] {
    return this.scanned.map((agent) => {
      const heads = this.tips.of(agent);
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
    for (const agent of scanned) if (agent.behind) leaveFileBehind(this.tips, agent, agent.behind);
    const orphaned = scanned
      .filter(hasOrphans)
      .map((agent) => [agent, writesOrphaned(agent, project.rules)] as const);
    const trails = unrecordedCommits(project, scanned, { ...options, commit });
    const pending = pendingVersions(
      project,
      scanned,
      trails,
      seenVersions(options.seen, scanned, (agent) => trails.get(agent)?.fork !== undefined),
      options.read,
      options.writer,
    );
    if (options.complete && commit !== options.mergedAt && hasArrivals(scanned))
      for (const agent of scanned) this.recordLateSaves(agent);
    if (pending.length) this.recordVersions(pending, trails, progress);
    for (const [agent, trail] of trails) noteThrownAway(this.tips, agent, trail, options.read);
    for (const [agent, notes] of orphaned)
      noteLost(this.tips, agent, (head) =>
        notes.filter((note) => note.value === undefined || !isRestored(note, valueAt(head.value, note.path))),
      );
  }

  private recordVersions(
    pending: PendingVersion[],
    trails: Map<Agent, ForkedTrail>,
    progress?: (done: number, total: number) => void,
  ): void {
    const { project, scanned, commit } = this;
    const evidence = gitEvidence(project, scanned, trails);
    const together = seenTogether(project, scanned, pending);
    const clock = new Clock(scanned, pending, commit);
    let departed: Map<string | null, Departed> | undefined;
    const cluesOf = (one: PendingVersion): Traces => ({
      git: one.isEdit ? undefined : evidence.get(one.agent),
      wasSeen: one.wasSeen,
      renamed: one.commit?.formerName,
      departed: () => {
        departed ??= departedAgents(scanned);
        return departed;
      },
    });
    // What a git merge has brought was there before any edit that follows it, whoever made that.
    for (const [agent, [first]] of groupBy(
      pending.filter(({ agent }) => this.tips.of(agent).length > 1),
      ({ agent }) => agent,
    )) {
      const version = first && !first.before && !first.from ? this.versionOf(first, undefined) : undefined;
      if (
        first &&
        version &&
        findOrigin(agent, agent.heads[0], version, cluesOf(first)).reason === 'last-recorded'
      ) {
        joinHeads(this.tips, agent, version);
        evidence.delete(agent);
      }
    }
    for (const [i, one] of pending.entries()) {
      const { agent } = one;
      const version = this.versionOf(one, together.get(one));
      if (one.commit && agent.unrecorded) this.note(agent, { lastCommit: one.commit.commit });
      progress?.(i + 1, pending.length);
      if (!version) continue;
      if (one.from && this.recordOnBranch(one, version, trails.get(agent)?.fork as Fork, clock)) continue;
      const [head, ...others] = this.tips.of(agent);
      if (
        head &&
        !others.length &&
        one.commit &&
        isEarlierCopy(agent, head, one.commit, trails.get(agent) as Trail)
      ) {
        leaveFileBehind(this.tips, agent, one);
        evidence.delete(agent);
        continue;
      }
      const clues = cluesOf(one);
      const [last] = this.tips.of(agent);
      const origin = findOrigin(agent, last, version, clues);
      restore(this.tips, agent, origin, version);
      if (origin.reason === 'torn') version.torn = last;
      if (clues.git) evidence.delete(agent);
      // That the file was only half written or away is a guess. What it has again may have been meant anew.
      const isRewritten = origin.reason === 'torn' || origin.reason === 'undeleted';
      this.recordVersion(
        one,
        one.before ? afterCommit(this.tips.of(agent), one, version) : version,
        clock,
        isRewritten,
      );
    }
  }

  /** Records a version that is made now, and so follows every value that is here. A command gives `finish`. */
  recordNow(agent: AgentHistory, version: Omit<Version, 'git'>, finish?: Finish): Stamping {
    const earlier = this.tips.all.flatMap(({ heads: [snapshot] }) => (snapshot ? { snapshot } : []));
    return this.record(agent, { ...version, git: this.commit }, earlier, finish);
  }

  /** Records that an agent is back at an earlier state, stamps and all, with this file. */
  recordUndo(
    agent: AgentHistory,
    back: Snapshot,
    file: Pick<Version, 'value' | 'hash' | 'base' | 'over'>,
  ): Recorded {
    const [head] = this.tips.of(agent);
    const entry = entryFor(head, { ...file, time: now(), git: this.commit }, 'write');
    const state = { ...back, value: back.file ? back.value : file.value, file: file.value };
    const recorded = finishReturn(head, entry, state, this.project.rules);
    this.tips.add(agent, recorded, []);
    return recorded;
  }

  private note({ name }: Agent, findings: Findings): void {
    this.findings.set(name, { ...this.findings.get(name), ...findings });
  }

  /** Undefined where there is nothing to record. */
  private versionOf(pending: PendingVersion, declared: Version['declared']): Version | undefined {
    const { agent, time, commit, fields, entries, hash, base, text } = pending;
    const [head] = this.tips.of(agent);
    if (hash !== null && !fields && fileOf(head).size) {
      const hint = 'write its fields again, or write {} to withdraw them all';
      const problem = problemWith(agent.source?.file ?? '', 'is blank, but its agent had fields', hint);
      if (!commit) this.note(agent, { problem });
      return undefined;
    }
    const [source, git] = commit ? (['git', commit.commit] as const) : (['mtime', this.commit] as const);
    return head || hash !== null
      ? {
          value: fields ?? new Map(),
          entries,
          hash,
          base,
          text,
          time,
          source,
          git,
          declared,
          parents:
            commit && !commit.boundary
              ? () => commit.before().map((one) => parseVersion(agent, one, this.options.read)?.fields)
              : undefined,
          isMarkdown: isMarkdown(agent.source?.file ?? ''),
        }
      : undefined;
  }

  /** Records a version after those that it was made from, and leaves the agent's other heads as they are. False if history lacks those. */
  private recordOnBranch(pending: PendingVersion, version: Version, fork: Fork, clock: Clock): boolean {
    const { agent, commit, from = [] } = pending;
    const [{ name, history }, heads] = [agent, this.tips.of(agent)];
    const fieldsOf = (one: CommittedVersion): Fields =>
      parseVersion(agent, one, this.options.read)?.fields ?? new Map();
    const step = commit && stepBefore({ name, history, heads }, this.project.rules, fork, commit, fieldsOf);
    const found = from.flatMap(
      (hash, i) =>
        (i === 0 ? step : undefined) ??
        heads.find((head) => head.hash === hash) ??
        history.snapshotWith(hash, version.time - LOOK_BACK) ??
        [],
    );
    const origins = found.filter(({ id }, i) =>
      found.every((other, j) =>
        other.id === id ? j >= i : partingOf(history, [other.id], [id]).sides[1].length,
      ),
    );
    if (origins.length === 0 && from[0]) return commit?.discarded === true;

    this.tips.set(agent, origins);
    this.recordVersion({ ...pending, before: undefined }, version, clock);
    const isFollowed = (head: Snapshot): boolean =>
      origins.some(({ id }) => id === head.id) && !(commit?.discarded && head.hash === fork.result);
    const [end, rest] = [this.tips.of(agent), heads.filter((head) => !isFollowed(head))];
    this.tips.set(agent, rest[0] === heads[0] ? [...rest, ...end] : [...end, ...rest]);
    return true;
  }

  /** An entry after the guess puts the exact state in its place. It is then joined with what the agent has done since. */
  private recordLateSaves(agent: Agent): void {
    const { rules } = this.project;
    for (const { origin, guess, version } of lateSaves(agent, this.past, rules)) {
      const [head, ...others] = this.tips.of(agent) as [Snapshot];
      this.tips.set(agent, origin ? [origin] : []);
      const { snapshot } = stampVersion(version, this.surroundings(agent, origin), []);
      const exact = finishReturn(guess, entryFor(guess, version, 'restored'), snapshot, rules);
      this.tips.add(agent, exact, head.id === guess.id ? [] : [head]);
      if (head.id !== guess.id)
        joinHeads(this.tips, agent, { ...version, ...head, value: fileOf(head), source: 'git' });
      this.tips.set(agent, [...this.tips.of(agent), ...others]);
    }
  }

  /** Takes out of a version's changes those that only come from how its file is read. */
  private readAnew(agent: Agent, version: Version): void {
    const { hash, value } = version;
    const [head, ...others] = this.tips.of(agent);
    if (!head?.hash) return;
    const reshaped = isMarkdown(agent.source?.file ?? '') && agent.history.find(head.id)?.format === 1;
    if (head.hash !== hash && !reshaped) return;
    const read = head.hash === hash ? value : (withSectionsAsMaps(fileOf(head), value) as Fields);
    if (same(read, fileOf(head))) return;
    this.tips.add(agent, reread(head, read, this.project.rules), others);
    // Under a new rule, some of its keys may now name other agents' entries.
    noteLost(this.tips, agent, (now) =>
      entriesChanged({ ...this.surroundings(agent, now), version, base: undefined }),
    );
  }

  private recordEditInBase(agent: Agent, version: Version): void {
    const heads = this.tips.of(agent);
    const isNewBase = heads.every(({ base }) => base !== version.base);
    const edit = isNewBase && editInBase(agent, version, this.past, this.project.rules);
    if (edit)
      this.tips.add(
        agent,
        edit,
        heads.filter(({ id }) => id !== edit.entry.parent),
      );
  }

  private recordVersion(pending: PendingVersion, version: Version, clock: Clock, isRewritten = false): void {
    const { agent, commit, before } = pending;
    this.recordEditInBase(agent, version);
    // A commit that the file no longer has may lie on one branch.
    if (!before && this.tips.of(agent).length > 1) joinHeads(this.tips, agent, version);
    this.readAnew(agent, version);
    const [head] = this.tips.of(agent);
    if (head?.hash === version.hash && isUnchanged(fileOf(head), version.value) && !isRewritten) return;
    const { snapshot } = this.record(agent, version, clock.before(pending));
    clock.note(agent.name, snapshot);
    if (commit?.boundary) this.note(agent, { undated: { after: head?.at ?? 0, at: snapshot.at } });
  }

  private surroundings({ name, history }: AgentHistory, origin: Snapshot | undefined): Surroundings {
    const merged = this.options.complete ? this.merged : undefined;
    return { agent: name, history, rules: this.project.rules, origin, merged, past: this.past };
  }

  private record(agent: AgentHistory, version: Version, earlier: Earlier[], finish?: Finish): Stamping {
    const [origin, ...others] = this.tips.of(agent);
    const recorded = stampVersion(version, this.surroundings(agent, origin), earlier, finish);
    this.tips.add(agent, recorded, others);
    return recorded;
  }
}
