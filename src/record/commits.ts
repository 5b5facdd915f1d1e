// Which commits hold versions of a file that its history has not recorded.
import { dirname, relative } from 'node:path';
import { decode, realPath, textDigest } from '../fs/read.js';
import { readBlobs } from '../git/blobs.js';
import {
  commitsSince,
  type FileCommit,
  fileCommits,
  followRenames,
  type Log,
  orderAcross,
} from '../git/log.js';
import { findRepository, type Repository, shallowCommits } from '../git/repository.js';
import { headCommit } from '../git/run.js';
import { SECOND } from '../model/time.js';

export interface RecordedVersion {
  hash: string | null;
  seen: number;
  git?: string;
  drafts?: string[];
}

export interface Tracked {
  path: string;
  /** What it holds now, if that was read. */
  text?: string;
  /** The versions at the ends of its history, newest first. */
  recorded: RecordedVersion[];
}

/** The commits after `since`, which leads to HEAD, and the files whose history had caught up with it. */
export interface Recent {
  since: string;
  log: Log;
  caughtUp: Set<Tracked>;
}

export interface Content {
  /** Undefined where there is no file; null for bytes that are not text. */
  text: string | undefined | null;
  hash: string | null;
}

export interface CommittedVersion extends FileCommit, Content {
  /** Of one of its parents. Few are needed, so git is asked only then. */
  contentOf(blob: string | undefined): Content;
  /** The recorded version that this commit holds, if it holds one. */
  anchor?: RecordedVersion;
  /** At the edge of a shallow clone, a commit only says that the change was made no later. */
  boundary: boolean;
  /** This is what a checkout of another branch would have put in the file. */
  switched?: boolean;
  /** It is no news unless there was such a checkout, and a reset or an amend looks the same. */
  stale?: boolean;
}

function textOfBlob(bytes: Buffer | undefined): Content['text'] {
  try {
    return bytes && decode('', bytes);
  } catch {
    return null;
  }
}

export function contentIn(blobs: Map<string, Buffer>, blob: string | undefined): Content {
  const text = textOfBlob(blob === undefined ? undefined : blobs.get(blob));
  return { text, hash: text === undefined ? null : textDigest(text ?? `${blob}`) };
}

export function withTexts(
  repository: Repository,
  commits: FileCommit[][],
  atHand: string[],
): CommittedVersion[][] {
  const shallow = shallowCommits(repository);
  const all = commits.flat();
  const blobs = readBlobs(repository, [...new Set(all.flatMap(({ blob }) => blob ?? []))], atHand);
  const contentOf = (blob: string | undefined): Content => {
    if (blob !== undefined && !blobs.has(blob)) {
      const parents = new Set(
        all.flatMap(({ parents }) => parents.flatMap((id) => (!id || blobs.has(id) ? [] : id))),
      );
      for (const [id, bytes] of readBlobs(repository, [...parents], [])) blobs.set(id, bytes);
    }
    return contentIn(blobs, blob);
  };
  return commits.map((ofFile) =>
    ofFile.map((commit) => ({
      ...commit,
      ...contentOf(commit.blob),
      contentOf,
      boundary: shallow.has(commit.commit),
    })),
  );
}

export function isNew({ anchor, stale }: CommittedVersion): boolean {
  return !anchor && !stale;
}

/** A commit time has no fraction, so one of the same second may be the later. */
export function mayFollow({ time }: FileCommit, { seen }: RecordedVersion): boolean {
  return time + SECOND > seen;
}

/**
 * Drops what history already covers. After a rebase or a squash the commit that was checked out is
 * gone, so a recorded version is found by its content, and failing that by its time.
 */
function unrecorded(
  commits: CommittedVersion[],
  recorded: RecordedVersion[],
  exact: boolean,
): CommittedVersion[] {
  for (const version of recorded) {
    const holding = commits.filter(({ hash }) => hash === version.hash);
    // If the range starts from this very content, a later commit that holds it again is a return to it.
    const returning = exact && version === recorded[0] && holding[0]?.blob === commits[0]?.parents[0];
    const anchor = returning
      ? holding.findLast((commit) => !mayFollow(commit, version))
      : (holding.find((commit) => mayFollow(commit, version)) ?? holding.at(-1));
    if (anchor) anchor.anchor = version;
  }
  const [head] = recorded;
  const anchored = commits.some(({ anchor }) => anchor === head);
  const covered = new Set<string | undefined>();
  const kept = commits.toReversed().filter((commit) => {
    const old = covered.delete(commit.blob);
    if (old || commit.anchor) for (const parent of commit.parents) covered.add(parent);
    if (old || commit.anchor || !head || anchored) return commit.anchor !== undefined || !old;
    // A version that was staged, then superseded, then committed is no return to it.
    if (commit.hash !== null && head.drafts?.includes(commit.hash)) return false;
    return exact || mayFollow(commit, head);
  });
  return kept.reverse();
}

/** Files of one repository, by their paths in it, whose histories end at the same commit. */
interface Group {
  repository: Repository;
  since: string | undefined;
  files: Map<string, Tracked>;
  /** Their commits after `since`, if those are at hand. */
  log?: Log;
}

function commitsOfGroup(
  { repository, since, files, log: atHand }: Group,
  head: string,
): [Tracked, CommittedVersion[]][] {
  const paths = [...files.keys()];
  const after = atHand ?? (since ? commitsSince(repository, since, head, paths) : undefined);
  const log = after ?? fileCommits(repository, head, paths);
  if (!after) followRenames(repository, log);
  const versions = withTexts(
    repository,
    paths.map((path) => log.get(path) ?? []),
    [...files.values()].flatMap(({ text }) => text ?? []),
  );
  return [...files.values()].map((file, i) => {
    const commits = versions[i] as CommittedVersion[];
    const fresh = unrecorded(commits, file.recorded, after !== undefined || since === '');
    const last = commits.at(-1);
    // HEAD has left the line that history followed, and nothing on the new line continues from it.
    if (!since || after || !last || commits.some(({ anchor }) => anchor)) return [file, fresh];
    const stale = !fresh.includes(last);
    return [file, [...fresh.filter((commit) => commit !== last), { ...last, switched: true, stale }]];
  });
}

/** `head` is the commit that the project's repository has checked out. */
export function commitsAfter(
  project: Repository,
  head: string,
  files: Tracked[],
  recent?: Recent,
): Map<Tracked, CommittedVersion[]> {
  const repositories = new Map<string, Repository | undefined>();
  const groups = new Map<string, Group>();
  for (const file of files) {
    if (head === '' || file.recorded[0]?.git === head) continue;
    // State files may lie in a submodule, which has commits of its own.
    const real = realPath(file.path);
    if (!repositories.has(dirname(real))) repositories.set(dirname(real), findRepository(dirname(real)));
    const repository = repositories.get(dirname(real));
    if (!repository) continue;
    const path = relative(repository.top, real);
    const own = repository.top === project.top;
    const { since, log } =
      own && recent?.caughtUp.has(file) && recent.log.has(path)
        ? recent
        : { since: own ? file.recorded[0]?.git : undefined, log: undefined };
    const key = `${repository.top} ${since} ${log === undefined}`;
    const group = groups.get(key) ?? { repository, since, log, files: new Map() };
    groups.set(key, group);
    group.files.set(path, file);
  }
  const logs: CommittedVersion[][] = [];
  const found = [...groups.values()].flatMap((group) => {
    const own = group.repository.top === project.top;
    const tip = own ? head : headCommit(group.repository);
    const commits = tip ? commitsOfGroup(group, tip) : [];
    if (own) logs.push(commits.flatMap(([, versions]) => versions.filter(({ anchor }) => !anchor)));
    return commits;
  });
  orderAcross(project, head, logs);
  return new Map(found);
}
