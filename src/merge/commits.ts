// Which commits hold versions of a file that its history has not recorded.
import { dirname, relative } from 'node:path';
import { SECOND } from '../core/snapshot.js';
import { decode, realPath, textDigest } from '../fs/read.js';
import {
  type FileCommit,
  fileCommits,
  followRenames,
  headCommit,
  isAncestor,
  readBlobs,
} from '../project/git.js';
import { findRepository, type Repository, shallowCommits } from '../project/repository.js';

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

export interface CommittedVersion extends FileCommit {
  /** Undefined for a removal; null for bytes that are not text. */
  text: string | undefined | null;
  hash: string | null;
  /** The recorded version that this commit holds, if it holds one. */
  anchor?: RecordedVersion;
  /** At the edge of a shallow clone, a commit only says that the change was made no later. */
  boundary: boolean;
  /** This is what a checkout of another branch put in the file. */
  switched?: boolean;
}

function textOfBlob(bytes: Buffer | undefined): CommittedVersion['text'] {
  try {
    return bytes && decode('', bytes);
  } catch {
    return null;
  }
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
    // If the range starts from this very content, a commit that holds it again is a return to it.
    if (exact && version === recorded[0] && holding[0] && holding[0].blob === commits[0]?.parents[0])
      continue;
    const anchor = holding.find(({ time }) => time + SECOND > version.seen) ?? holding.at(-1);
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
    return exact || commit.time + SECOND > head.seen;
  });
  return kept.reverse();
}

function commitsOfGroup(
  repository: Repository,
  head: string,
  since: string | undefined,
  group: Map<string, Tracked>,
): [Tracked, CommittedVersion[]][] {
  const shallow = shallowCommits(repository);
  const known = since !== undefined && isAncestor(repository, since, head);
  const log = fileCommits(repository, known ? [head, `^${since}`] : [head], [...group.keys()]);
  if (!known) followRenames(repository, log);
  const wanted = new Set([...log.values()].flat().flatMap(({ blob }) => blob ?? []));
  const blobs = readBlobs(
    repository,
    [...wanted],
    [...group.values()].flatMap(({ text }) => text ?? []),
  );
  return [...group].map(([path, file]) => {
    const commits = (log.get(path) ?? []).map((commit): CommittedVersion => {
      const text = textOfBlob(commit.blob === undefined ? undefined : blobs.get(commit.blob));
      const hash = text === undefined ? null : textDigest(text ?? `${commit.blob}`);
      return { ...commit, text, hash, boundary: shallow.has(commit.commit) };
    });
    const fresh = unrecorded(commits, file.recorded, known || since === '');
    const last = commits.at(-1);
    // HEAD has left the line that history followed, and nothing on the new line continues from it.
    const switched = since && !known && last && !commits.some(({ anchor }) => anchor);
    return [
      file,
      switched ? [...fresh.filter((commit) => commit !== last), { ...last, switched: true }] : fresh,
    ];
  });
}

/** `head` is the commit that the project's repository has checked out. */
export function commitsAfter(
  project: Repository,
  head: string,
  files: Tracked[],
): Map<Tracked, CommittedVersion[]> {
  const repositories = new Map<string, Repository | undefined>();
  const groups = new Map<string, [Repository, since: string | undefined, Map<string, Tracked>]>();
  for (const file of files) {
    const since = file.recorded[0]?.git;
    if (head === '' || since === head) continue;
    // State files may lie in a submodule, which has commits of its own.
    const real = realPath(file.path);
    if (!repositories.has(dirname(real))) repositories.set(dirname(real), findRepository(dirname(real)));
    const repository = repositories.get(dirname(real));
    if (!repository) continue;
    const key = `${repository.top} ${since}`;
    const group = groups.get(key) ?? [
      repository,
      repository.top === project.top ? since : undefined,
      new Map(),
    ];
    groups.set(key, group);
    group[2].set(relative(repository.top, real), file);
  }
  return new Map(
    [...groups.values()].flatMap(([repository, since, group]) => {
      const tip = repository.top === project.top ? head : headCommit(repository);
      return tip ? commitsOfGroup(repository, tip, since, group) : [];
    }),
  );
}
