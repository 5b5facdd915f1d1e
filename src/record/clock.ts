// The clock: a hybrid logical clock for each field. A stamp is the time of its change, moved just past
// the stamp of any value that was there before the change. So a fast clock elsewhere, or a clock that
// stepped back here, never makes a new edit lose.

import { now } from '../fs/clock.js';
import type { Agent } from '../history/agent.js';
import type { Snapshot, VersionInfo } from '../history/snapshot.js';
import { SECOND, secondOf } from '../model/time.js';
import { reachedPath } from '../model/tree.js';
import type { Path } from '../model/value.js';
import { rankingStampAt } from '../union/fields.js';
import type { PendingVersion } from './pending.js';
import { editTime } from './seen.js';

/** An mtime this far before the ctime was carried in with the file: the edit was not made here. */
const CARRIED = 2 * SECOND;

/** A state whose stamps, if they are below a time, came before some version. */
export interface Earlier {
  snapshot: Snapshot;
  below?: number;
}

/** Gives the time of each field that one version changes. */
export type FieldClock = (path: Path) => number;

/** `earlier` needs only the states that have a stamp of `at` or later. */
export function fieldClock(at: number, earlier: Earlier[]): FieldClock {
  const ahead = earlier.filter(({ snapshot }) => snapshot.maxStamp >= at);
  return (path) =>
    ahead.reduce((time, { snapshot, below = Number.POSITIVE_INFINITY }) => {
      const stamp = rankingStampAt(snapshot, reachedPath(snapshot.value, path));
      return stamp && stamp.at < below ? Math.max(time, stamp.at + 1) : time;
    }, at);
}

/** Tells which states came before each version that one scan records. */
export class Clock {
  private readonly now = now();
  /** The agents whose recorded stamps are not all older than every pending version. */
  private readonly contenders: Agent[];
  /** States of this scan that were stamped ahead of their time. */
  private readonly ahead = new Map<string, Snapshot>();
  /** The commits that are being recorded, and the one that is checked out. */
  private readonly commits: Set<string | undefined>;

  constructor(agents: readonly Agent[], pending: PendingVersion[], checkedOut: string | undefined) {
    const earliest = pending.reduce((least, { time }) => Math.min(least, time), Number.POSITIVE_INFINITY);
    this.contenders = agents.filter(({ heads }) => (heads[0]?.maxStamp ?? -1) >= earliest);
    this.commits = new Set([checkedOut, ...pending.flatMap(({ commit }) => commit?.commit ?? [])]);
  }

  before({ agent, time, commit, wasSeen }: PendingVersion): Earlier[] {
    if (time === commit?.time) return this.beforeCommit(time);
    // The ctime of a version that the file no longer has is not known.
    if (wasSeen) return this.beforeEdit({ ctime: time }, time);
    return agent.ctime - editTime(agent) > CARRIED ? [] : this.beforeEdit(agent, time);
  }

  note(agent: string, snapshot: Snapshot): void {
    if (snapshot.maxStamp > snapshot.observedAt) this.ahead.set(agent, snapshot);
  }

  private pushedAhead(time: number): Snapshot[] {
    return [...this.ahead.values()].filter(({ observedAt }) => observedAt < time);
  }

  /** A direct edit follows what the other files held when it was saved. Their ctimes tell. */
  private beforeEdit(editor: Pick<Agent, 'ctime'>, time: number): Earlier[] {
    const snapshots = this.contenders.flatMap(({ cached, ctime, unchanged, heads: [head] }) => {
      // A ctime that is equal or in the future tells nothing; then the last merge is the witness.
      const merged = unchanged || cached?.head?.id === head?.id;
      if (ctime < editor.ctime || (merged && (ctime === editor.ctime || ctime > this.now))) return head ?? [];
      return cached?.head && cached.ctime < editor.ctime ? cached.head : [];
    });
    return [...snapshots, ...this.pushedAhead(time)].map((snapshot) => ({ snapshot }));
  }

  /** A commit's time has no fraction. It follows what was recorded in its second, before any of this scan's commits. */
  private beforeCommit(time: number): Earlier[] {
    const below = secondOf(time) + SECOND;
    const isBefore = ({ at, git }: VersionInfo): boolean => at < below && !this.commits.has(git);
    const recorded = this.contenders.flatMap(({ history, heads: [head] }) => {
      if (head && isBefore(head)) return head;
      // What the agent has written since changes nothing about what came before.
      const last = history.between(secondOf(time), below).findLast(isBefore);
      return (last && history.snapshotOf(last.id)) ?? [];
    });
    return [...recorded, ...this.pushedAhead(time)].map((snapshot) => ({ snapshot, below }));
  }
}
