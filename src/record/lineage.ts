// Which state of an agent each of its new commits was an edit of.

import type { Snapshot } from '../history/snapshot.js';
import { agreeAt, changedPaths } from '../model/diff.js';
import type { Fields } from '../model/value.js';
import { type CommittedVersion, type Content, mayFollow } from './commits.js';
import { lastWith } from './returns.js';
import type { Agent } from './scan-agent.js';

export class Lineage {
  /** The state after each commit so far. */
  private readonly byBlob = new Map<string | undefined, Snapshot | undefined>();
  /** For a blob from before those commits: the agent's newest state when it first came up. */
  private readonly guesses = new Map<string | undefined, Snapshot | undefined>();
  /** States that some of the commits were made beside. Any later version may bring their values back in. */
  private readonly aside: Set<Snapshot>;

  constructor(
    private readonly agent: Agent,
    private readonly fieldsOf: (content: Content) => Fields | undefined,
  ) {
    this.aside = new Set(agent.heads.length > 1 ? agent.heads : []);
  }

  note({ blob }: CommittedVersion, state: Snapshot | undefined): void {
    this.byBlob.set(blob, state);
  }

  /** What is known or likely to have come before a commit. On a branch, that is not the last in time. */
  likelyBase({ parents }: CommittedVersion): Snapshot | undefined {
    return parents.map((blob) => this.stateOf(blob)).find(Boolean);
  }

  /** `states`, then the others from which a version that follows them may take stamps. */
  withForks(states: Snapshot[]): Snapshot[] {
    return states.length ? [...new Set([...states, ...this.aside])] : [];
  }

  /** The states that a commit is an edit of. Undefined if it is to be left out. */
  parentsOf(commit: CommittedVersion, value: Fields): Snapshot[] | undefined {
    const [blob, ...merged] = commit.parents;
    if (merged.length) {
      return commit.parents.flatMap(
        (one) => this.byBlob.get(one) ?? this.recordedAs(commit, one) ?? this.stateOf(one) ?? [],
      );
    }
    const state = this.stateOf(blob);
    if (!state || this.byBlob.has(blob)) return state ? [state] : [];
    return this.startOfLine(commit, value, state);
  }

  private stateOf(blob: string | undefined): Snapshot | undefined {
    if (this.byBlob.has(blob)) return this.byBlob.get(blob);
    if (!this.guesses.has(blob)) this.guesses.set(blob, this.agent.heads[0]);
    return this.guesses.get(blob);
  }

  private recordedAs(commit: CommittedVersion, blob: string | undefined): Snapshot | undefined {
    return blob === undefined ? undefined : lastWith(this.agent, commit.contentOf(blob).hash);
  }

  /**
   * As a rule, a commit is an edit of the newest state, committed or not. But one from another branch or
   * host, or of a version that was staged earlier, lacks changes of that state without having undone
   * them. That shows in its being older, or in the file's having those changes still.
   */
  private startOfLine(commit: CommittedVersion, value: Fields, newest: Snapshot): Snapshot[] | undefined {
    const { unrecorded } = this.agent;
    const file = unrecorded?.fields;
    const older = !mayFollow(commit, newest);
    if (!older && commit.hash === unrecorded?.hash) return [newest];
    const doubtful = changedPaths(newest.value, value).filter(
      (path) => older || !file || agreeAt(file, newest.value)(path),
    );
    if (doubtful.length === 0 || commit.hash === null) return [newest];
    const [blob] = commit.parents;
    const before = this.fieldsOf(commit.contentOf(blob));
    const lacking = before ? doubtful.filter(agreeAt(before, value)) : [];
    if (!before || lacking.length === 0) return [newest];
    // A broken file cannot show what became of those changes, so its last good values keep them.
    if (!file) return undefined;
    const nothingNew = changedPaths(before, value).every(agreeAt(value, newest.value));
    if (nothingNew && lacking.some(agreeAt(file, newest.value))) return undefined;
    const fork = this.recordedAs(commit, blob);
    if (fork) this.aside.add(newest);
    return [fork ?? newest];
  }
}
