import { hash } from 'node:crypto';
import { HermesError } from '../model/errors.js';
import type { Repository } from './repository.js';
import { git } from './run.js';

/** The blob of a file at a revision, for each pair. Undefined where there is none. */
export function blobsAt(
  repository: Repository,
  wanted: [revision: string, file: string][],
): (string | undefined)[] {
  if (wanted.length === 0) return [];
  const names = wanted.map(([revision, file]) => (file.includes('\n') ? '\n' : `${revision}:${file}\n`));
  const lines = git(repository, ['cat-file', '--batch-check'], names.join('')).toString().split('\n');
  return wanted.map((_, i) => /^(\w+) blob \d+$/.exec(lines[i] ?? '')?.[1]);
}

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
