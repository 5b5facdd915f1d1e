import type { CachedFile } from '../cache/last-merge.js';
import { now } from '../fs/clock.js';
import { bytesOf, statOf } from '../fs/read.js';
import { settledSignature, signatureOf } from '../fs/signature.js';
import { badInput, refuseNewer } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import { bitsForGroup, groupOfCopies } from '../project/privacy.js';
import { labelOf, type Project } from '../project/project.js';
import type { Piece } from '../render/state-block.js';
import { FOOTER_LENGTH, footerFor, OUTPUT_FORMAT, sealOf } from './seal.js';
import { addedInConflict } from './stray-edit.js';

/** An output as it is on disk. */
export interface Existing {
  path: string;
  mode?: number;
  gid?: number;
  /** Set if it is ours and untouched. */
  cached?: CachedFile;
  /** Set if someone else wrote or edited it: the bytes to save before it is replaced. */
  foreign?: Buffer;
  /** Set if it has git's conflict markers: the lines that we wrote on neither side. */
  added?: string[];
}

export interface Output extends Existing {
  file: string;
  wantedMode: number;
  /** The new content, if the file must be written. */
  data?: Buffer;
  /** Whether more than the note of its inputs changes. */
  stale: boolean;
  next?: CachedFile;
}

export function examine(project: Project, path: string, cached: CachedFile | undefined): Existing {
  const lookedAt = now();
  const stats = statOf(path);
  if (!stats) return { path };
  if (!stats.isFile())
    throw badInput(
      `the output ${labelOf(project, path)} is not a file`,
      'check the "merged" settings in the config',
    );
  const [mode, gid] = [stats.mode & 0o777, stats.gid];
  if (cached?.signature === signatureOf(stats)) return { path, mode, gid, cached };
  const bytes = bytesOf(path) ?? Buffer.alloc(0);
  const seal = sealOf(bytes);
  refuseNewer('output', labelOf(project, path), seal?.format ?? 0, OUTPUT_FORMAT);
  if (seal?.isIntact) {
    const { hash, inputs } = seal;
    return { path, mode, gid, cached: { hash, inputs, signature: settledSignature(stats, lookedAt) } };
  }
  const text = bytes.toString();
  const added = addedInConflict(project.repository, path, text);
  return { path, mode, gid, added, foreign: added?.length === 0 || text.trim() === '' ? undefined : bytes };
}

/** Without `body`, the file is known to be current and only its mode may need restoring. */
export function planOutput(
  project: Project,
  existing: Existing,
  wantedMode: number,
  body?: Piece[],
  inputs?: string,
): Output {
  const output: Output = {
    ...existing,
    file: labelOf(project, existing.path),
    // A file keeps its group when it is replaced.
    wantedMode:
      existing.gid === undefined || wantedMode === 0o444
        ? wantedMode
        : bitsForGroup(wantedMode, existing.gid, groupOfCopies(project)),
    stale: false,
    next: existing.cached,
  };
  if (body === undefined) return output;
  // Joining the pieces first would make a string of twice the size, since one "⚠" widens all of it.
  const bytes = Buffer.allocUnsafe(
    body.reduce((size, piece) => size + Buffer.byteLength(piece), FOOTER_LENGTH),
  );
  const put = (piece: Piece, at: number): number =>
    typeof piece === 'string' ? bytes.write(piece, at) : piece.copy(bytes, at);
  const size = body.reduce((end, piece) => end + put(piece, end), 0);
  const hash = digest(bytes.subarray(0, size));
  output.stale = existing.cached?.hash !== hash;
  if (!output.stale && existing.cached?.inputs === inputs) return output;
  return {
    ...output,
    data: bytes.subarray(0, size + bytes.write(footerFor(hash, inputs), size)),
    next: { hash, inputs },
  };
}
