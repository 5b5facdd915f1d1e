// The leases of one machine: a table in the lease folder, and its copy in the keep.

import { join, relative, resolve } from 'node:path';
import * as z from 'zod/mini';
import { append, makeFolder, syncFolder } from '../fs/plain.js';
import { realPath, statOf, within } from '../fs/read.js';
import { locked } from '../project/locks.js';
import { type Project, requireProject } from '../project/project.js';
import type { Keep } from './keep.js';
import { type RecordFormat, readRecord, writeRecord } from './records.js';
import type { LeaseRecord } from './store.js';

export interface LeaseTable {
  /** Counts the changes, so that the latest of the copies can be told. */
  serial?: number;
  lastToken: number;
  leases: LeaseRecord[];
}

const LEASES: RecordFormat<LeaseTable> = {
  name: 'lease',
  version: 1,
  schema: () =>
    z.object({
      serial: z.optional(z.int()),
      lastToken: z.int(),
      leases: z.array(
        z.object({
          path: z.string(),
          agent: z.string(),
          token: z.int(),
          ttl: z.number(),
          expires: z.number(),
        }),
      ),
    }),
  remedy: 'stop the agents that hold leases, then delete the file; tokens will still only grow',
};

const KEPT = 'kept-leases.json';

export class LeaseFiles {
  private readonly folder: string;
  private readonly file: string;
  /** A table outside the work tree is safe from git, and other projects may share it. */
  private readonly keep: Keep | undefined;

  constructor(
    private readonly project: Project,
    keep: Keep,
  ) {
    const { sharedRoot, config, repository, root } = project;
    this.folder = resolve(sharedRoot, config.leasing.folder);
    this.file = join(this.folder, 'leases.json');
    const top = repository && resolve(sharedRoot, relative(root, repository.top));
    this.keep = top && within(top, realPath(this.folder)) !== undefined ? keep : undefined;
  }

  read(): LeaseTable {
    const table = [this.file, ...(this.keep?.paths(KEPT) ?? [])]
      .flatMap((path) => readRecord(this.project, path, LEASES) ?? [])
      .reduce((a, b) => ((b.serial ?? 0) > (a.serial ?? 0) ? b : a), {
        serial: -1,
        lastToken: 0,
        leases: [],
      });
    const time = Date.now();
    return { ...table, leases: table.leases.filter(({ expires }) => expires > time) };
  }

  change<T>(change: (table: LeaseTable) => T): Promise<T> {
    requireProject(this.project);
    makeFolder(this.folder).forEach(syncFolder);
    // The folder is the user's choice, so only our own files in it are ignored.
    const ignore = join(this.folder, '.gitignore');
    if (!statOf(ignore)) append(ignore, '/.gitignore\n/leases.json*\n');
    return locked(this.project, this.file, { purpose: 'lease' }, (lock) => {
      const step = (): T => {
        const table = this.read();
        const before = JSON.stringify(table);
        const result = change(table);
        if (JSON.stringify(table) === before && (table.serial !== undefined || !this.keep)) return result;
        table.serial = Math.max(0, table.serial ?? 0) + 1;
        this.keep?.write(KEPT, (path) => writeRecord(lock, path, LEASES, table));
        writeRecord(lock, this.file, LEASES, table);
        return result;
      };
      return this.keep ? this.keep.exclusively(step) : step();
    });
  }
}
