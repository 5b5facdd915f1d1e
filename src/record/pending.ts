// The versions that history lacks, with their times and content, in the order in which they are recorded.

import { now } from '../fs/clock.js';
import { statOf } from '../fs/read.js';
import type { CommittedVersion, Content } from '../git/blobs.js';
import { lastCommitTime } from '../git/repository.js';
import { type Agent, hasChanged, type StateFile, type Unrecorded } from '../history/agent.js';
import { fileOf } from '../history/snapshot.js';
import { declaredOrder } from '../infer/declared.js';
import { HermesError } from '../model/errors.js';
import { groupBy } from '../model/groups.js';
import { secondOf, type Zone } from '../model/time.js';
import type { Project } from '../project/project.js';
import { type StateReader, splitBase } from '../project/state-file.js';
import type { ForkedTrail } from './forks.js';
import { editTime, firstSeen, type SeenVersion } from './seen.js';

export interface PendingVersion extends Unrecorded {
  agent: Agent;
  time: number;
  /** Without one, it is the file on disk. */
  commit?: CommittedVersion;
  /** What the commit's parents held. Undefined if one of them was broken. */
  before?(): StateFile[] | undefined;
  diverged?: boolean;
  /** Set where the file has forked: the hashes of the versions that this one was made from. */
  from?: (string | null)[];
  /** Set if a reader saw it, and it is dated by that. */
  wasSeen?: boolean;
  /** Set if that was before its commit. */
  wasSeenFirst?: boolean;
  /** Set if a reader has taken it for an edit that git had no part in. A later commit does not change that. */
  isEdit?: boolean;
}

/** Undefined for content that was committed broken, which is no edit. */
export function parseVersion(
  { name, unrecorded, source, cached }: Agent,
  { text, hash }: Content,
  read: StateReader,
): StateFile | undefined {
  if (text === undefined) return splitBase(undefined);
  if (text === null || hash === unrecorded?.hash) return text === null ? undefined : unrecorded;
  try {
    return read({ agent: name, file: source?.file ?? cached?.file ?? '' }, text);
  } catch (error) {
    if (error instanceof HermesError) return undefined;
    throw error;
  }
}

/** `isOrdered` tells whether an mtime can order the commits of its second. */
function versionsOf(
  agent: Agent,
  trail: ForkedTrail | undefined,
  seen: SeenVersion[],
  isOrdered: (mtime: number) => boolean,
  read: StateReader,
): PendingVersion[] {
  const {
    unrecorded,
    problem,
    ctime,
    heads: [head],
  } = agent;
  const { commits = [], all = [], diverged, fork } = trail ?? {};
  const file = problem
    ? undefined
    : (unrecorded ?? (head && { fields: fileOf(head), base: head.base, hash: head.hash, text: undefined }));
  const newest = commits.at(-1) ?? fork?.unrecorded.findLast(({ discarded }) => !discarded);
  const held = newest?.hash === file?.hash ? newest : undefined;
  // A pull of a change and its revert never touches the file, whose times then say nothing of either.
  const untouched = held && !unrecorded && ctime < (commits[0] ?? held).time;
  const edited = untouched ? held.time : editTime(agent);
  // A commit time has no fraction. The mtime supplies it, unless that may be a checkout's and commit order must decide.
  const refined = ({ time, base }: Pick<PendingVersion, 'time' | 'base'>, mtime: number): number =>
    mtime < time || (secondOf(mtime) === secondOf(time) && (isOrdered(mtime) || base !== undefined))
      ? mtime
      : time;
  const versionOf = (commit: CommittedVersion): PendingVersion[] => {
    const [state, time] = [
      parseVersion(agent, commit, read),
      untouched || commit.discarded ? commit.time : Math.min(commit.time, ctime),
    ];
    if (!state || (commit.discarded && !state.fields)) return [];
    const version = { ...state, agent, commit, diverged, time, hash: commit.hash, text: undefined };
    if (commit === held) return [{ ...version, time: refined(version, edited) }];
    if (commit === fork?.joinsAt) return [version];
    const before = (): StateFile[] | undefined => {
      const states = commit.before().map((parent) => parseVersion(agent, parent, read));
      return states.every((one) => one !== undefined) ? states : undefined;
    };
    return [{ ...version, before }];
  };
  // What was committed broken is no version, so the next commit follows those before it.
  const parentsOf = (commit: CommittedVersion): (string | null)[] =>
    commit.before().flatMap((parent) => {
      const earlier = all.slice(0, all.indexOf(commit)).findLast(({ hash }) => hash === parent.hash);
      return earlier && !parseVersion(agent, earlier, read) ? parentsOf(earlier) : [parent.hash];
    });
  const branched = (fork?.unrecorded ?? []).flatMap((commit) =>
    versionOf(commit).map((one) => ({ ...one, from: parentsOf(commit) })),
  );
  const old = fork ? commits.filter((commit) => !all.includes(commit)).length : 0;
  const versions: PendingVersion[] = [
    ...commits.slice(0, old).flatMap(versionOf),
    ...branched,
    ...commits.slice(old).flatMap(versionOf),
  ];
  const last = file && { agent, time: edited, ...file };
  for (const { time, hash, after, from, text, byGit } of seen.toReversed()) {
    const committed = versions.find((one) => one.commit && one.hash === hash);
    const isLast = last && hash === last.hash && time === edited;
    const [state, marks] = [
      parseVersion(agent, { text, hash }, read),
      { time, wasSeen: true, isEdit: !byGit },
    ];
    const isAfter = ({ commit }: PendingVersion): boolean => commit?.commit.slice(0, 12) === after;
    const place = versions.findLastIndex(isAfter) + 1;
    if (isLast) Object.assign(last, { isEdit: !byGit });
    if (committed) {
      // Once a version is committed, its mtime may be that of a checkout.
      const wasSeenFirst = !isAfter(committed);
      Object.assign(committed, marks, {
        before: undefined,
        wasSeenFirst,
        time: wasSeenFirst ? time : refined(committed, time),
      });
    } else if (state && !isLast)
      versions.splice(place, 0, { ...state, agent, hash, text, ...marks, from: fork && [from || null] });
  }
  return last ? [...versions, last] : versions;
}

/** Oldest first, so that an original precedes its copies. Only `writer`'s entries will be kept, if one is named. */
export function pendingVersions(
  { repository }: Project,
  agents: readonly Agent[],
  trails: Map<Agent, ForkedTrail>,
  seen: Map<Agent, SeenVersion[]>,
  read: StateReader,
  writer?: string,
): PendingVersion[] {
  const perSecond = groupBy(
    [...trails.values()].flatMap(({ commits, fork }) => [
      ...new Set([...(fork?.unrecorded ?? []), ...commits]),
    ]),
    ({ time }) => secondOf(time),
  );
  const committedAt = repository && perSecond.size ? lastCommitTime(repository) : 0;
  const isOrdered = (mtime: number): boolean =>
    perSecond.get(secondOf(mtime))?.length === 1 ||
    (secondOf(mtime) === secondOf(committedAt) && mtime <= committedAt);
  const open = agents.filter(
    (agent) => hasChanged(agent) || trails.get(agent)?.commits.length || trails.get(agent)?.fork,
  );
  const ordered = open.flatMap((agent) => {
    // An agent's versions stay in their order, whatever their times.
    let order = 0;
    return versionsOf(agent, trails.get(agent), seen.get(agent) ?? [], isOrdered, read).map((version) => {
      order = Math.max(order, version.time);
      return { version, order };
    });
  });
  const versions = ordered.sort((a, b) => a.order - b.order).map(({ version }) => version);
  const toNow = broughtToNow(versions.map(({ time }) => time));
  return versions.map((one) =>
    (writer ?? one.agent.name) === one.agent.name ? { ...one, time: toNow(one.time) } : one,
  );
}

/**
 * The versions that are first seen together with others: those of one commit, and the uncommitted files
 * of a folder's first merge or read. Each comes with the times that the order of declared times gives its keys.
 */
export function seenTogether(
  project: Project,
  agents: readonly Agent[],
  pending: PendingVersion[],
): Map<PendingVersion, Map<string, number>> {
  const first = agents.every(({ heads }) => heads.length === 0) || !statOf(project.mergedFile);
  const read = firstSeen(project);
  const until = first ? read : -1;
  // A commit that comes after a read changes nothing about what that read saw first.
  const commitOf = ({ commit, wasSeenFirst }: PendingVersion): string | undefined =>
    wasSeenFirst ? undefined : commit?.commit;
  const editedAt = ({ agent, wasSeen, time }: PendingVersion): number => (wasSeen ? time : editTime(agent));
  const committed = new Set(pending.flatMap((one) => (commitOf(one) && one.time <= until ? one.agent : [])));
  const versions = pending.filter(
    (one) => commitOf(one) || (one.time <= until && !one.agent.heads.length && !committed.has(one.agent)),
  );
  const groups = [
    ...groupBy(versions, (one) => commitOf(one) && `${commitOf(one)} ${editedAt(one) > read}`).values(),
  ].filter((group) => group.some(({ agent }) => agent !== group[0]?.agent));
  const zoneOf = ({ commit }: PendingVersion): Zone => project.config.timezone ?? commit?.zone;
  return new Map(groups.flatMap((group) => [...declaredOrder(group, project.rules.timestampKeys, zoneOf)]));
}

/** After the clock stepped back, edits lie in the future. Gives a function that brings them to now, in their order. */
function broughtToNow(times: number[]): (time: number) => number {
  const present = now();
  const future = [...new Set(times.filter((time) => time > present))].sort((a, b) => b - a);
  const ranks = new Map(future.map((time, rank) => [time, rank]));
  return (time) => (time > present ? present - (ranks.get(time) ?? 0) : time);
}
