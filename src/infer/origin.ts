// Which recorded version of a file a new version was edited from.

import { textDigest } from '../fs/read.js';
import type { CommittedVersion } from '../git/blobs.js';
import { evidenceFor, type GitEvidence } from '../git/evidence.js';
import type { Trail } from '../git/file-log.js';
import { type Agent, hasChanged, type Unrecorded } from '../history/agent.js';
import { noteChanges } from '../history/new-entry.js';
import { type Entry, fileOf, type Snapshot } from '../history/snapshot.js';
import { agreeAt, changedPaths, diff, pathsOf } from '../model/diff.js';
import { overlap } from '../model/path.js';
import { DAY, MINUTE, SECOND } from '../model/time.js';
import type { Fields, Path } from '../model/value.js';
import type { Project } from '../project/project.js';
import type { Version } from './evidence.js';

export interface Origin {
  snapshot: Snapshot | undefined;
  reason: 'last-recorded' | 'restored-by-git' | 'renamed' | 'undeleted' | 'torn';
  /** Set where an agent could have left the same traces as git. */
  guessed?: boolean;
  /** Set if git keeps the version that it replaced, and so may bring it back. */
  stashed?: boolean;
  /** Set if no stash and no other branch has that version. */
  isGone?: boolean;
}

/** The last state of an agent whose file has gone, and the latest mtime that the file can have had. */
export interface Departed {
  last: Snapshot;
  modified: number;
  /** What it has changed since it read its base. Nothing, once history has its departure. */
  saved(): Path[];
}

export interface Traces {
  /** For the first of an agent's pending versions. */
  git?: GitEvidence;
  /** Whether git shows that the file had another name at this version. */
  renamed?: boolean;
  /** Whether a reader saw this version in the file. It is then judged as it was at that time. */
  wasSeen?: boolean;
  departed(): Map<string | null, Departed>;
}

/** How far back a version, or a saved copy, is looked for. */
export const LOOK_BACK = 30 * DAY;

export function gitEvidence(
  { repository }: Project,
  agents: readonly Agent[],
  trails: Map<Agent, Trail>,
): Map<Agent, GitEvidence> {
  if (!repository) return new Map();
  const files = agents.filter(hasChanged).flatMap((agent) => {
    const {
      source,
      unrecorded,
      stats,
      heads: [recorded],
    } = agent;
    return source && recorded && stats && unrecorded?.fields
      ? { agent, path: source.path, stats, recorded, trail: trails.get(agent) }
      : [];
  });
  return new Map(evidenceFor(repository, files).map(([{ agent }, evidence]) => [agent, evidence]));
}

function lastLiving({ history }: Agent, head: Snapshot): Snapshot | undefined {
  if (head.hash !== null) return head;
  for (const { hash, id } of history.ancestry(head.id)) if (hash !== null) return history.snapshotOf(id);
  return undefined;
}

function changedOnBase({ history }: Agent, last: Snapshot): Path[] {
  const paths: Path[] = [];
  for (const { base, changes } of history.ancestry(last.id)) {
    if (base !== last.base) break;
    paths.push(...pathsOf(changes));
  }
  return paths;
}

/** By content. A new file with that content and no later mtime is that file under another name. */
export function departedAgents(agents: readonly Agent[]): Map<string | null, Departed> {
  const found = new Map<string | null, Departed>();
  for (const agent of agents.filter(({ source }) => !source)) {
    // After a git merge, its file may have been as any of its heads has it.
    for (const head of agent.heads.toReversed()) {
      const last = lastLiving(agent, head);
      if (!last) continue;
      // A write is stamped just before its file is written.
      const recordedAt = last.observedAt + (last.source === 'write' ? SECOND : 0);
      const modified = Math.max(recordedAt, last === head ? (agent.cached?.ctime ?? 0) : 0);
      found.set(last.hash, {
        last,
        modified,
        saved: () => (last === head ? changedOnBase(agent, last) : []),
      });
    }
  }
  return found;
}

/** Git wrote an earlier version into the file, and the file is nearer to that than to the last recorded one. */
function restoredByGit(
  { history, heads }: Agent,
  head: Snapshot,
  unrecorded: Partial<Unrecorded> | undefined,
  git: GitEvidence | undefined,
): Origin | undefined {
  const fields = unrecorded?.fields;
  const put = git?.put(head.observedAt)?.hash;
  if (!git || !put || put === head.hash || !fields) return undefined;
  const snapshot = heads.find(({ hash }) => hash === put) ?? history.snapshotWith(put, head.at - LOOK_BACK);
  if (!snapshot || diff(fileOf(snapshot), fields).length >= diff(fileOf(head), fields).length)
    return undefined;
  // A checkout or a stash would have taken a command's history along, if git tracks that. A direct edit's may have been committed elsewhere.
  const isLeft = (): boolean =>
    head.source === 'write' ||
    history.find(head.id)?.joins !== undefined ||
    (head.source !== 'checkout' && !git.heldElsewhere(head.hash));
  const stays = isLeft() && git.isTracked(history.folder, head.id);
  const moved = !stays && (git.diverged || head.source === 'checkout');
  const stashed = !stays && !moved && git.heldElsewhere(head.hash);
  const isGone = !moved && !stashed;
  // Where nothing shows that git has been at work, a file with another base has been saved anew.
  const isSaved =
    snapshot.hash !== unrecorded.hash && unrecorded.base !== undefined && unrecorded.base !== head.base;
  if ((git.committed || isSaved) && isGone) return undefined;
  return {
    snapshot,
    reason: 'restored-by-git',
    stashed,
    isGone,
    guessed: snapshot.hash !== unrecorded.hash || isGone,
  };
}

/** A popped stash leaves no trace in git. It shows in a file that has again all that the stash took away. */
function unstashed({ history }: Agent, head: Snapshot, { value, hash }: Version): Origin | undefined {
  const entry = head.source === 'checkout' ? history.find(head.id) : undefined;
  const snapshot = entry?.stashed && entry.parent ? history.snapshotOf(entry.parent) : undefined;
  if (!snapshot || !changedPaths(fileOf(head), fileOf(snapshot)).every(agreeAt(fileOf(snapshot), value)))
    return undefined;
  return { snapshot, reason: 'restored-by-git', guessed: snapshot.hash !== hash };
}

/** Whether a file has again something that was missed when it went from one version to a later one. */
function regainsLoss(before: Snapshot, after: Snapshot, file: Fields): boolean {
  const { notes = [] } = noteChanges(before.notes, after.notes);
  const missed = [...changedPaths(after.value, before.value), ...notes.map(({ path }) => path)];
  return changedPaths(fileOf(after), fileOf(before))
    .filter(agreeAt(fileOf(before), file))
    .some((path) => missed.some((one) => overlap(one, path)));
}

/** A file that is rewritten in place can be seen half written. Its text is then a prefix of the next version's. */
function beforeTear({ history }: Agent, head: Snapshot, { text, time, value }: Version): Origin | undefined {
  if (text === undefined || head.source !== 'mtime' || time - head.observedAt > MINUTE) return undefined;
  const isTorn = ({ source, length, hash }: Entry): boolean =>
    source === 'mtime' &&
    length !== undefined &&
    length < text.length &&
    textDigest(text.slice(0, length)) === hash;
  let whole: string | undefined;
  for (const entry of history.ancestry(head.id)) {
    if (!isTorn(entry) || time - entry.observedAt > MINUTE) break;
    whole = entry.parent;
  }
  const snapshot = whole === undefined ? undefined : history.snapshotOf(whole);
  return snapshot && regainsLoss(snapshot, head, value) ? { snapshot, reason: 'torn' } : undefined;
}

/** Whether a new file is the departed one, edited: it names the same base, and has a change that was saved on that base. */
function continues({ base, value }: Version, { last, saved }: Departed): boolean {
  return base !== undefined && base === last.base && saved().some(agreeAt(fileOf(last), value));
}

export function findOrigin(
  agent: Agent,
  head: Snapshot | undefined,
  version: Version,
  evidence: Traces,
): Origin {
  const { hash, time } = version;
  const last = head?.hash === null ? lastLiving(agent, head) : undefined;
  // Every new file may start with no fields.
  if (last?.hash === hash && version.value.size > 0) return { snapshot: last, reason: 'undeleted' };
  const departed = evidence.renamed || !head?.hash ? evidence.departed().get(hash) : undefined;
  if (departed && (evidence.renamed || time <= departed.modified))
    return { snapshot: departed.last, reason: 'renamed' };
  const former = head ? undefined : [...evidence.departed().values()].find((one) => continues(version, one));
  if (former) return { snapshot: former.last, reason: 'renamed' };
  const file = evidence.wasSeen ? { ...version, fields: version.value } : agent.unrecorded;
  const earlier =
    head &&
    (restoredByGit(agent, head, file, evidence.git) ??
      unstashed(agent, head, version) ??
      beforeTear(agent, head, version));
  return earlier ?? { snapshot: head, reason: 'last-recorded' };
}

/** Whether a git merge has thrown the head's version away for a squash or a cherry-pick of an earlier one. That takes nothing back. */
export function isEarlierCopy(
  { history }: Agent,
  head: Snapshot,
  commit: CommittedVersion,
  { all }: Trail,
): boolean {
  if (commit.hash === null || !all.some(({ discarded, hash }) => discarded && hash === head.hash))
    return false;
  const timeOf = (hash: string | null): number | undefined =>
    history.snapshotWith(hash, head.at - LOOK_BACK)?.at;
  const recorded = timeOf(commit.hash);
  // A revert goes the other way.
  return (
    recorded !== undefined &&
    commit.before().every(({ hash }) => hash === null || (timeOf(hash) ?? 0) < recorded)
  );
}
