import {
  closeSync,
  fstatSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  readSync,
  realpathSync,
  type Stats,
  statSync,
} from 'node:fs';
import { basename, dirname, isAbsolute, join, relative } from 'node:path';
import { brokenInput, errorCode, problemAt, quietly, tooLarge } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';

export function isMissing(error: unknown): boolean {
  return errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR';
}

export function unlessMissing<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}

export function statOf(path: string): Stats | undefined {
  return unlessMissing(() => statSync(path, { throwIfNoEntry: false }));
}

/** No file that we write comes near it. */
export const MAX_FILE_BYTES = 256 * 1024 * 1024;

/** Closes the descriptor afterwards. */
export function closing<T>(fd: number, work: (fd: number) => T): T {
  try {
    return work(fd);
  } finally {
    closeSync(fd);
  }
}

/** Undefined if there is no such file. */
export function reading<T>(path: string, work: (fd: number) => T): T | undefined {
  const fd = unlessMissing(() => openSync(path, 'r'));
  return fd === undefined ? undefined : closing(fd, work);
}

export function bytesOf(path: string, limit = MAX_FILE_BYTES): Buffer | undefined {
  return reading(path, (fd) => {
    if (fstatSync(fd).size > limit) throw tooLarge(path, limit);
    return readFileSync(fd);
  });
}

/** All that a stream gives. It stops reading at the limit. */
export async function bytesFrom(stream: AsyncIterable<Buffer>, name: string, limit: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > limit) throw tooLarge(name, limit);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** For a file that is as good as none if it cannot be read. */
export function cachedBytes(path: string): Buffer | undefined {
  return quietly(() => bytesOf(path));
}

/** Undefined if it cannot be read. */
export function startOfFile(path: string, length: number): string | undefined {
  const bytes = Buffer.alloc(length);
  return quietly(() => reading(path, (fd) => bytes.toString('latin1', 0, readSync(fd, bytes))));
}

export function textOf(path: string): string | undefined {
  return bytesOf(path)?.toString();
}

export function namesIn(folder: string): string[] {
  return unlessMissing(() => readdirSync(folder)) ?? [];
}

/** UTF-8, with any byte order mark kept, so that an edit can write it back. */
export function decode(file: string, bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    const text = Buffer.from(bytes).toString();
    const problem = problemAt(file, text, text.indexOf('\uFFFD'), 'is not UTF-8', 'save it as UTF-8');
    throw brokenInput({ ...problem, excerpt: undefined });
  }
}

/** The same for a text and its CRLF checkout. */
export function textDigest(text: string): string {
  return digest(text.includes('\r') ? text.replaceAll('\r\n', '\n') : text);
}

/** Where a path leads through every symlink, even if its last parts do not exist yet. */
export function realPath(path: string): string {
  const real = unlessMissing(() => realpathSync.native(path));
  if (real !== undefined) return real;
  const parent = realPath(dirname(path));
  const here = join(parent, basename(path));
  const link = unlessMissing(() => {
    try {
      return readlinkSync(here);
    } catch (error) {
      if (errorCode(error) === 'EINVAL') return undefined;
      throw error;
    }
  });
  if (link !== undefined) return realPath(isAbsolute(link) ? link : `${parent}/${link}`);
  return unlessMissing(() => realpathSync.native(here)) ?? here;
}

/** The path relative to `folder`, or undefined if it lies outside. */
export function within(folder: string, path: string): string | undefined {
  const inner = relative(folder, path);
  return inner === '..' || inner.startsWith('../') ? undefined : inner || '.';
}

/** Undefined also where it cannot be looked at. Reading it will say why. */
export function statOrBroken(path: string): Stats | undefined {
  return quietly(() => statOf(path));
}

export function isLink(path: string): boolean {
  return unlessMissing(() => lstatSync(path).isSymbolicLink()) ?? false;
}
