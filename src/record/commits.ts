// Which commits hold versions that history lacks. Each merge records the commits up to HEAD: one that
// was recorded only along with the next edit would give that edit's time to fields that it never touched.

import { join } from 'node:path';
import type { CommittedVersion } from '../git/blobs.js';
import type { Trail } from '../git/file-log.js';
import { type Followed, newCommits } from '../git/new-commits.js';
import { type Agent, hasChanged } from '../history/agent.js';
import { partingOf } from '../history/parting.js';
import { LOOK_BACK } from '../infer/origin.js';
import type { Project } from '../project/project.js';
import { type ForkedTrail, withFork } from './forks.js';

export interface Checkout {
  /** The commit that is checked out, and the one that was at the last merge. */
  commit: string | undefined;
  mergedAt?: string;
  /** False for a write, which does not ask git about a file that nothing has touched since it was recorded. */
  complete: boolean;
}

const MAX_DRAFTS = 16;

/** Whether its history had every commit up to the one at the last merge. */
function hadCaughtUp({ cached, source, heads: [head] }: Agent, mergedAt: string | undefined): boolean {
  const sameFile = cached?.file !== undefined && cached.file === (source?.file ?? cached.file);
  const inOrder = sameFile && cached.signature !== undefined && cached.head?.id === head?.id;
  return mergedAt !== undefined && (inOrder || head?.git === mergedAt);
}

function isTouched({ stats, folder }: Agent): boolean {
  return (stats?.ctimeMs ?? 0) > (folder?.ctimeMs ?? 0);
}

/** Drops the commits of versions that were recorded before they were committed. */
function withoutRecorded(
  { history, heads: [head, ...others] }: Agent,
  { commits: all, diverged }: Trail,
  sameCommit: boolean,
): CommittedVersion[] {
  if (!head) return all;
  // Another branch has brought its own history along.
  const brought = new Set(
    others.flatMap(({ id }) => partingOf(history, [head.id], [id]).sides[1].map(({ hash }) => hash)),
  );
  const commits = all.filter(({ hash }) => !brought.has(hash));
  if (diverged || head.source === 'checkout') {
    // Git may have come to commits that were recorded long ago.
    const isOld = (commit: CommittedVersion): boolean =>
      commit.time < head.observedAt &&
      history.snapshotWith(commit.hash, commit.time - LOOK_BACK) !== undefined;
    return commits.slice(commits.findLastIndex(isOld) + 1);
  }
  // Any version since the last commit may have been staged, and committed later.
  const drafts = [head.hash];
  for (const { hash, git } of sameCommit && commits.length ? history.ancestry(head.id) : []) {
    if (git !== head.git || drafts.unshift(hash) > MAX_DRAFTS) break;
  }
  const [first] = commits;
  const skipped = first && first.hash !== null && drafts.includes(first.hash) ? first : undefined;
  const count = !skipped
    ? Number(first?.hash === head.hash)
    : skipped.hash !== head.hash && commits[1]?.hash === head.hash
      ? 2
      : 1;
  return commits.slice(count);
}

/** For agents that changed, and for those that commits took away from their recorded version and back. */
export function unrecordedCommits(
  project: Project,
  agents: readonly Agent[],
  checkout: Checkout,
): Map<Agent, ForkedTrail> {
  const { repository, root } = project;
  const { commit, mergedAt, complete } = checkout;
  if (!repository || !commit) return new Map();
  const files = agents.flatMap((agent): (Followed & { agent: Agent }) | [] => {
    const {
      source,
      cached,
      unrecorded,
      deferred,
      heads: [head],
    } = agent;
    const [changed, caughtUp] = [hasChanged(agent), hadCaughtUp(agent, mergedAt)];
    const open = changed || (head?.hash && !deferred && (complete || isTouched(agent)));
    if (!open || head?.git === commit || (mergedAt === commit && caughtUp)) return [];
    const path = source?.path ?? (cached?.file && join(root, cached.file));
    return path ? { agent, path, changed, caughtUp, text: unrecorded?.text, recorded: head } : [];
  });
  return new Map(
    [...newCommits(repository, commit, mergedAt, files)].map(
      ([{ agent, changed, caughtUp, recorded }, found]) => {
        const commits = withoutRecorded(agent, found, !caughtUp || recorded?.git === mergedAt);
        // A pull of a change and its revert leaves the file untouched. So does a commit of what was staged earlier.
        const counts = changed || isTouched(agent) || commits.at(-1)?.hash === recorded?.hash;
        return [agent, withFork(repository, commit, agent, { ...found, commits: counts ? commits : [] })];
      },
    ),
  );
}
