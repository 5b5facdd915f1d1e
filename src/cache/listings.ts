// Folders that are listed again and again. Each is read anew only once it has changed.

import { readdirSync } from 'node:fs';
import { now } from '../fs/clock.js';
import { statOf, unlessMissing } from '../fs/read.js';
import { settledSignature, signatureOf } from '../fs/signature.js';

export interface Listing {
  names: readonly string[];
  /** The names of symbolic links. */
  links: ReadonlySet<string>;
  signature: string | undefined;
}

export class Listings {
  private readonly known = new Map<string, Listing>();

  of(folder: string): Listing {
    const [lookedAt, stats, known] = [now(), statOf(folder), this.known.get(folder)];
    if (known?.signature === signatureOf(stats)) return known;
    const entries = unlessMissing(() => readdirSync(folder, { withFileTypes: true })) ?? [];
    const listing = {
      names: entries.map(({ name }) => name),
      links: new Set(entries.filter((entry) => entry.isSymbolicLink()).map(({ name }) => name)),
      signature: settledSignature(stats, lookedAt),
    };
    this.known.set(folder, listing);
    return listing;
  }

  /** The names of a folder's symbolic links, if it is one that we list. */
  linksIn(folder: string): ReadonlySet<string> | undefined {
    return this.known.has(folder) ? this.of(folder).links : undefined;
  }
}
