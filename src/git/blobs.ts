import { hash } from 'node:crypto';
import { relative } from 'node:path';
import { decode, textDigest } from '../fs/read.js';
import { HermesError, quietly } from '../model/errors.js';
import type { FileCommit } from './log.js';
import { type Repository, shallowCommits } from './repository.js';
import { git, tryGit } from './run.js';

function blobId(bytes: Buffer): string {
  return hash('sha1', Buffer.concat([Buffer.from(`blob ${bytes.length}\0`), bytes]));
}

/** Git is not started for blobs that are among the texts `atHand`. */
export function readBlobs(repository: Repository, wanted: string[], atHand: string[]): Map<string, Buffer> {
  const blobs = new Map<string, Buffer>();
  for (const bytes of wanted.length ? atHand.map((text) => Buffer.from(text)) : [])
    blobs.set(blobId(bytes), bytes);
  const ids = wanted.filter((id) => !blobs.has(id));
  if (ids.length === 0) return blobs;
  const out = git(repository, ['cat-file', '--batch'], `${ids.join('\n')}\n`);
  for (let at = 0; at < out.length; ) {
    const end = out.indexOf('\n', at);
    const [id = '', , size] = out.toString('latin1', at, end).split(' ');
    if (size === undefined)
      throw new HermesError('io', `git has lost the object ${id}`, 'fetch the repository again');
    at = end + 1 + Number(size) + 1;
    blobs.set(id, out.subarray(end + 1, at - 1));
  }
  return blobs;
}

export function committedBytes(repository: Repository, path: string): Buffer | undefined {
  return tryGit(repository, ['cat-file', 'blob', `HEAD:${relative(repository.top, path)}`]);
}

/** The versions of a file that a git conflict in it may have come from: those being merged now, and those of its last commits. */
export function recentVersions(repository: Repository, path: string): Buffer[] {
  const file = relative(repository.top, path);
  const log = tryGit(repository, ['rev-list', '--all', '--full-history', '--parents', '-n20', '--', file]);
  const commits = new Set([':1', ':2', ':3', 'HEAD', 'MERGE_HEAD', ...(log?.toString().match(/\w+/g) ?? [])]);
  const found = git(
    repository,
    ['cat-file', '--batch-check=%(objectname)'],
    [...commits].map((one) => `${one}:${file}\n`).join(''),
  );
  return [...readBlobs(repository, [...new Set(found.toString().match(/^[0-9a-f]+$/gm))], []).values()];
}

export interface Content {
  /** Undefined where there is no file; null for bytes that are not text. */
  text: string | undefined | null;
  hash: string | null;
}

export function contentIn(blobs: Map<string, Buffer>, blob: string | undefined): Content {
  const bytes = blob === undefined ? undefined : blobs.get(blob);
  const text = bytes && (quietly(() => decode('', bytes)) ?? null);
  return { text, hash: text === undefined ? null : textDigest(text ?? `${blob}`) };
}

export interface CommittedVersion extends FileCommit, Content {
  /** The file in each of the commit's parents. Few are needed, so git is asked only then. */
  before(): Content[];
  /** At the edge of a shallow clone, a commit only says that the change was made no later. */
  boundary: boolean;
}

/** Adds to each file's commits what the file held. */
export function withContents(
  repository: Repository,
  commits: FileCommit[][],
  atHand: string[] = [],
): CommittedVersion[][] {
  const all = commits.flat();
  const shallow = all.length ? shallowCommits(repository) : new Set();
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
      before: () => commit.parents.map(contentOf),
      boundary: shallow.has(commit.commit),
    })),
  );
}
