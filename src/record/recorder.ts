// Records the versions that history lacks: each unrecorded commit, then the file. The new entries stay
// in each agent's `History` until someone writes them.

import { now } from '../fs/clock.js';
import type { CommittedVersion, Content } from '../git/blobs.js';
import type { Trail } from '../git/file-log.js';
import { headCommit } from '../git/run.js';
import { type Agent, type AgentHistory, type StateFile, type Unrecorded, viewAt } from '../history/agent.js';
import { joinLines, lineOf, withAllDropped } from '../history/join.js';
import { entryFor, finishEntry, finishReturn, type Recorded } from '../history/new-entry.js';
import { partingOf } from '../history/parting.js';
import { candidateOf, fileOf, type Snapshot } from '../history/snapshot.js';
import type { Surroundings, Version } from '../infer/evidence.js';
import {
  type Departed,
  departedAgents,
  findOrigin,
  gitEvidence,
  isEarlierCopy,
  LOOK_BACK,
  type Origin,
  type Traces,
} from '../infer/origin.js';
import { Past } from '../infer/past.js';
import { reread, withSectionsAsMaps } from '../infer/reread.js';
import { writesTakenBack } from '../infer/taken-back.js';
import {
  hasOrphans,
  writesBetween,
  writesLeftAside,
  writesNotMerged,
  writesOrphaned,
} from '../infer/thrown-away.js';
import { isUnchanged } from '../model/diff.js';
import { problemWith } from '../model/errors.js';
import { groupBy } from '../model/groups.js';
import { addLoss, addNote, type Note, sameNote } from '../model/note.js';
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
import { editInBase, hasArrivals, lateSaves } from './late-bases.js';
import { entriesChanged } from './notes.js';
import { type PendingVersion, parseVersion, pendingVersions, seenTogether } from './pending.js';
import { type Sighting, seenVersions } from './seen.js';
import { type Finish, type Stamping, stampVersion } from './stamping.js';

export interface RecorderOptions extends Omit<Checkout, 'commit'> {
  read: StateReader;
  /** What readers had kept when the scan began. */
  seen: Sighting[];
  /** For a write: the agent that writes. */
  writer?: string;
}

type Findings = Pick<Agent, 'problem' | 'undated' | 'lastCommit'>;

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
    for (const agent of scanned) if (agent.behind) this.leaveFileBehind(agent, agent.behind);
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
    for (const [agent, trail] of trails) this.noteThrownAway(agent, trail);
    for (const [agent, notes] of orphaned)
      this.noteLost(agent, (head) =>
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
      pending.filter(({ agent }) => this.headsOf(agent).length > 1),
      ({ agent }) => agent,
    )) {
      const version = first && !first.before && !first.from ? this.versionOf(first, undefined) : undefined;
      if (
        first &&
        version &&
        findOrigin(agent, agent.heads[0], version, cluesOf(first)).reason === 'last-recorded'
      ) {
        this.join(agent, version);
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
      const [head, ...others] = this.headsOf(agent);
      if (
        head &&
        !others.length &&
        one.commit &&
        isEarlierCopy(agent, head, one.commit, trails.get(agent) as Trail)
      ) {
        this.leaveFileBehind(agent, one);
        evidence.delete(agent);
        continue;
      }
      const clues = cluesOf(one);
      const [last] = this.headsOf(agent);
      const origin = findOrigin(agent, last, version, clues);
      this.restore(agent, origin, version);
      if (origin.reason === 'torn') version.torn = last;
      if (clues.git) evidence.delete(agent);
      this.recordVersion(one, one.before ? afterCommit(this.headsOf(agent), one, version) : version, clock);
    }
  }

  /** Records a version that is made now, and so follows every value that is here. A command gives `finish`. */
  recordNow(agent: AgentHistory, version: Omit<Version, 'git'>, finish?: Finish): Stamping {
    const earlier = [...this.histories.values()].flatMap(({ heads: [snapshot] }) =>
      snapshot ? { snapshot } : [],
    );
    return this.record(agent, { ...version, git: this.commit }, earlier, finish);
  }

  /** Records that an agent is back at an earlier state, stamps and all, with this file. */
  recordUndo(
    agent: AgentHistory,
    back: Snapshot,
    file: Pick<Version, 'value' | 'hash' | 'base' | 'over'>,
  ): Recorded {
    const [head] = this.headsOf(agent);
    const entry = entryFor(head, { ...file, time: now(), git: this.commit }, 'write');
    const state = { ...back, value: back.file ? back.value : file.value, file: file.value };
    const recorded = finishReturn(head, entry, state, this.project.rules);
    this.add(agent, recorded, []);
    return recorded;
  }

  private note({ name }: Agent, findings: Findings): void {
    this.findings.set(name, { ...this.findings.get(name), ...findings });
  }

  private headsOf({ name }: AgentHistory): readonly Snapshot[] {
    return this.histories.get(name)?.heads ?? [];
  }

  /** Undefined where there is nothing to record. */
  private versionOf(pending: PendingVersion, declared: Version['declared']): Version | undefined {
    const { agent, time, commit, fields, entries, hash, base, text } = pending;
    const [head] = this.headsOf(agent);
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
          isMarkdown: isMarkdown(agent.source?.file ?? ''),
        }
      : undefined;
  }

  /** Brings back the state that a version was edited from, unless that is the head already. */
  private restore(
    agent: Agent,
    { snapshot, reason, guessed, stashed, isGone }: Origin,
    version: Version,
  ): void {
    const { time, git } = version;
    const heads = this.headsOf(agent);
    // A file that is as one of several heads has it comes of a git merge, and the heads are joined.
    if (!snapshot || reason === 'last-recorded' || heads.some(({ id }) => id === snapshot.id)) return;
    const entry = entryFor(
      heads[0],
      { ...snapshot, time, git, over: undefined },
      reason === 'restored-by-git' ? 'checkout' : 'restored',
    );
    if (stashed) entry.stashed = true;
    // If this may have been an agent's doing, the commands that it takes back must not go unseen. Nor must
    // an increment in any case: once the agent has counted again, git can bring it back without changing the file.
    const { rules } = this.project;
    const notes = new Map(snapshot.notes);
    const evidence = {
      agent: agent.name,
      history: agent.history,
      rules,
      origin: heads[0],
      merged: undefined,
    };
    for (const note of reason === 'restored-by-git'
      ? writesTakenBack(evidence, version.value, version.value)
      : [])
      if (guessed || note.stamps.stamp.counted) addNote(notes, note);
    // Where git keeps no copy of what it has replaced, the same goes for every write.
    if (heads[0] && isGone)
      for (const note of writesBetween(rules, snapshot.value, heads[0]))
        if (!isRestored(note, valueAt(version.value, note.path))) addNote(notes, note);
    // What the replaced head had changed is not new if a later version still has it. A save is its difference from its base alone.
    const isSave = reason === 'torn' && version.base !== undefined && version.base !== snapshot.base;
    const returned = finishReturn(heads[0], entry, { ...snapshot, notes }, rules, guessed);
    this.add(agent, returned, isSave ? heads.slice(1) : heads);
  }

  /** Records a version after those that it was made from, and leaves the agent's other heads as they are. False if history lacks those. */
  private recordOnBranch(pending: PendingVersion, version: Version, fork: Fork, clock: Clock): boolean {
    const { agent, commit, from = [] } = pending;
    const [{ name, history }, heads] = [agent, this.headsOf(agent)];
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

    this.setHeads(agent, origins);
    this.recordVersion({ ...pending, before: undefined }, version, clock);
    const isFollowed = (head: Snapshot): boolean =>
      origins.some(({ id }) => id === head.id) && !(commit?.discarded && head.hash === fork.result);
    const [end, rest] = [this.headsOf(agent), heads.filter((head) => !isFollowed(head))];
    this.setHeads(agent, rest[0] === heads[0] ? [...rest, ...end] : [...end, ...rest]);
    return true;
  }

  private setHeads({ name, history }: AgentHistory, heads: readonly Snapshot[]): void {
    if (heads[0] !== this.histories.get(name)?.heads[0]) this.view = undefined;
    this.histories.set(name, { name, history, heads });
  }

  /** An entry after the guess puts the exact state in its place. It is then joined with what the agent has done since. */
  private recordLateSaves(agent: Agent): void {
    const { rules } = this.project;
    for (const { origin, guess, version } of lateSaves(agent, this.past, rules)) {
      const [head, ...others] = this.headsOf(agent) as [Snapshot];
      this.setHeads(agent, origin ? [origin] : []);
      const { snapshot } = stampVersion(version, this.surroundings(agent, origin), []);
      const exact = finishReturn(guess, entryFor(guess, version, 'restored'), snapshot, rules);
      this.add(agent, exact, head.id === guess.id ? [] : [head]);
      if (head.id !== guess.id) this.join(agent, { ...version, ...head, value: fileOf(head), source: 'git' });
      this.setHeads(agent, [...this.headsOf(agent), ...others]);
    }
  }

  /** What git merges have left out of an agent's file must not go unseen. */
  private noteThrownAway(agent: Agent, { all, sides = [] }: Trail): void {
    const [{ history }, { rules }] = [agent, this.project];
    const parse = (content: Content): StateFile | undefined =>
      parseVersion(agent, content, this.options.read);
    const hashes = new Set(all.flatMap(({ discarded, hash }) => (discarded ? [hash] : [])));
    this.noteLost(agent, (head) => writesLeftAside(history, rules, head, hashes));
    this.noteLost(agent, (head) =>
      sides.flatMap((side) => writesNotMerged(history, rules, head, side, parse)),
    );
  }

  private noteLost(agent: Agent, lostAt: (head: Snapshot) => Note[]): void {
    const [head, ...others] = this.headsOf(agent);
    if (!head) return;
    const notes = new Map(head.notes);
    for (const note of lostAt(head)) addLoss(notes, note);
    if ([...notes].every(([key, note]) => sameNote(note, head.notes?.get(key)))) return;
    const entry = entryFor(
      head,
      { ...head, over: undefined, time: head.observedAt, git: this.commit },
      'restored',
    );
    this.add(
      agent,
      finishEntry(head, entry, { value: head.value, file: head.file, fields: [], notes }),
      others,
    );
  }

  /** Takes out of a version's changes those that only come from how its file is read. */
  private readAnew(agent: Agent, version: Version): void {
    const { hash, value } = version;
    const [head, ...others] = this.headsOf(agent);
    if (!head?.hash) return;
    const reshaped = isMarkdown(agent.source?.file ?? '') && agent.history.find(head.id)?.format === 1;
    if (head.hash !== hash && !reshaped) return;
    const read = head.hash === hash ? value : (withSectionsAsMaps(fileOf(head), value) as Fields);
    if (same(read, fileOf(head))) return;
    this.add(agent, reread(head, read, this.project.rules), others);
    // Under a new rule, some of its keys may now name other agents' entries.
    this.noteLost(agent, (now) =>
      entriesChanged({ ...this.surroundings(agent, now), version, base: undefined }),
    );
  }

  /** The agent's last writes stand, though its file lacks them, as when a command died before it had replaced the file. */
  private leaveFileBehind(agent: Agent, { fields: file = new Map(), hash, base }: Unrecorded): void {
    const [head, ...others] = this.headsOf(agent) as [Snapshot];
    const entry = entryFor(head, { hash, base, time: head.observedAt, git: head.git }, 'restored');
    this.add(
      agent,
      finishEntry(head, entry, { value: head.value, file, fields: [], notes: head.notes }),
      others,
    );
  }

  /** Joins the agent's heads, for a version of its file that comes after them all. */
  private join(agent: Agent, version: Version): void {
    const heads = this.headsOf(agent);
    const head = heads.find(({ hash }) => hash === version.hash) ?? (heads[0] as Snapshot);
    const isBehind = ({ id }: Snapshot): boolean =>
      partingOf(agent.history, [head.id], [id]).sides[1].every(({ joins }) => joins);
    const others = heads.filter(
      (other) => other !== head && !(head.hash === version.hash && isBehind(other)),
    );
    if (others.length === 0) {
      this.setHeads(agent, [head]);
      return;
    }
    const { rules } = this.project;
    // A saved state says nothing of what became of the file before it.
    const isNewBase = version.base !== undefined && heads.every(({ base }) => base !== version.base);
    const file = isNewBase || version.hash === null ? undefined : version.value;
    const joined = others.reduce(
      (line, other) => joinLines(agent, rules, line, lineOf(other), file),
      lineOf(head),
    );
    const isGone = version.hash === null && head.hash === null;
    const isAll = file !== undefined && same(joined.file, file);
    const hash = isAll || isGone ? version.hash : `${head.hash}+`;
    const state = isGone ? withAllDropped(rules, joined) : isAll ? { ...joined, file } : joined;
    // The join does not date from the git merge.
    const time = Math.max(...heads.map(({ observedAt }) => observedAt));
    const entry = entryFor(
      head,
      { hash, time, git: version.git, base: file ? version.base : head.base },
      'git',
      others,
    );
    this.add(agent, finishReturn(head, entry, state, rules), []);
  }

  private recordEditInBase(agent: Agent, version: Version): void {
    const heads = this.headsOf(agent);
    const isNewBase = heads.every(({ base }) => base !== version.base);
    const edit = isNewBase && editInBase(agent, version, this.past, this.project.rules);
    if (edit)
      this.add(
        agent,
        edit,
        heads.filter(({ id }) => id !== edit.entry.parent),
      );
  }

  private recordVersion(pending: PendingVersion, version: Version, clock: Clock): void {
    const { agent, commit, before } = pending;
    this.recordEditInBase(agent, version);
    // A commit that the file no longer has may lie on one branch.
    if (!before && this.headsOf(agent).length > 1) this.join(agent, version);
    this.readAnew(agent, version);
    const [head] = this.headsOf(agent);
    if (head?.hash === version.hash && isUnchanged(fileOf(head), version.value)) return;
    const { snapshot } = this.record(agent, version, clock.before(pending));
    clock.note(agent.name, snapshot);
    if (commit?.boundary) this.note(agent, { undated: { after: head?.at ?? 0, at: snapshot.at } });
  }

  private surroundings({ name, history }: AgentHistory, origin: Snapshot | undefined): Surroundings {
    const merged = this.options.complete ? this.merged : undefined;
    return { agent: name, history, rules: this.project.rules, origin, merged, past: this.past };
  }

  private record(agent: AgentHistory, version: Version, earlier: Earlier[], finish?: Finish): Stamping {
    const [origin, ...others] = this.headsOf(agent);
    const recorded = stampVersion(version, this.surroundings(agent, origin), earlier, finish);
    this.add(agent, recorded, others);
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
