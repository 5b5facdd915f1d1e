// The files under .hermes/run/cache/. One that is missing, damaged or made by other code is passed over.

import { deserialize, serialize } from 'node:v8';
import type { FileWrite } from '../fs/atomic.js';
import { overwrite } from '../fs/plain.js';
import { cachedBytes, startOfFile, statOf } from '../fs/read.js';
import { quietly } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import { BUILD } from './build.js';

const DIGEST_LENGTH = 16;

export type PartName =
  | 'base'
  | 'layout'
  | 'recent'
  | 'weeks'
  | 'unignored'
  | 'done-keys'
  | 'folders'
  /** The config, checked and with its defaults. */
  | 'config'
  /** The hand-written STATE.md that was last imported. */
  | 'imported'
  /** The claims that are done, and the state of the checkout whose claims have their second copy. */
  | 'claims-done'
  | 'claims-kept';

export class CacheFolder {
  /** The parts that were read or written, which need not be read again while their headers stand. */
  private readonly known = new Map<PartName, { header: string; data: unknown }>();

  constructor(readonly runFolder: string) {}

  private pathOf(name: PartName): string {
    return `${this.runFolder}/cache/${name}`;
  }

  /** A part is read only for the `input` that it was written for. */
  read<T>(name: PartName, input = ''): T | undefined {
    const [path, known, madeOf] = [this.pathOf(name), this.known.get(name), digest(BUILD + input)];
    if (known?.header.startsWith(madeOf) && known.header === startOfFile(path, known.header.length))
      return known.data as T;
    const bytes = cachedBytes(path);
    const [header, body] = [
      bytes?.toString('latin1', 0, 2 * DIGEST_LENGTH),
      bytes?.subarray(2 * DIGEST_LENGTH),
    ];
    if (!body || !header?.startsWith(madeOf) || !header.endsWith(digest(body))) return undefined;
    // A newer Node may have written it.
    const data = quietly(() => deserialize(body));
    if (data) this.known.set(name, { header, data });
    return data;
  }

  /** `data` must not be changed afterwards, except to add what stays true. */
  writeOf(name: PartName, input: string, data: unknown, mode: number): FileWrite {
    const body = serialize(data);
    const header = digest(BUILD + input) + digest(body);
    this.known.set(name, { header, data });
    return { path: this.pathOf(name), data: Buffer.concat([Buffer.from(header), body]), mode };
  }

  /** Writes a part with no lock. A reader who sees half of it takes it for damaged. */
  remember(name: PartName, input: string, data: unknown, mode = 0o600): void {
    const write = this.writeOf(name, input, data, mode);
    quietly(() => statOf(`${this.runFolder}/.gitignore`) && overwrite(write.path, write.data, mode));
  }
}
