// What the last merge knew, so that the next reads only what changed.

import { type FileWrite, replaceFiles } from '../fs/atomic.js';
import type { Lock } from '../fs/lock.js';
import { nonce } from '../fs/nonce.js';
import type { CachedAgent } from '../history/agent.js';
import { decodeValue, encodeValue } from '../history/codec.js';
import type { Snapshot } from '../history/snapshot.js';
import { quietly } from '../model/errors.js';
import type { Fields } from '../model/value.js';
import type { Block } from '../render/state-block.js';
import type { CacheFolder } from './folder.js';
import type { CachedLayout, Outline } from './layout.js';
import type { ReportCheckpoint } from './report-checkpoint.js';

/** An agent's own report, or an output. */
export interface CachedFile {
  signature?: string;
  hash: string;
  inputs?: string;
}

interface Common {
  files: Map<string, CachedFile>;
  reportCheckpoint?: ReportCheckpoint;
  /** The commit that was checked out. */
  commit?: string;
}

interface Base {
  id: string;
  mode: number;
  agents: Map<string, CachedAgent>;
}

export interface LastMerge extends Common {
  agents: Map<string, CachedAgent>;
  /** The large file on disk. A merge rewrites only a small one, of the rows that differ from it. */
  base?: Base;
  /** The rows that differ from the layout's large file, which only a merge reads. */
  layoutDelta?: LayoutDelta;
}

/** The rows that differ. One that is gone is undefined. */
type Delta<T> = Map<string, T | undefined>;

interface LayoutDelta {
  overdue: string;
  blocks: Delta<Block>;
  outlines: Delta<Outline>;
}

interface Recent extends Common {
  base: string;
  agents: Delta<CachedAgent>;
  layoutDelta: LayoutDelta;
}

function deltaOf<T>(base: Map<string, T> | undefined, rows: Map<string, T>): Delta<T> {
  const delta: Delta<T> = new Map();
  for (const key of rows.keys()) if (base?.get(key) !== rows.get(key)) delta.set(key, rows.get(key));
  for (const key of base?.keys() ?? []) if (!rows.has(key)) delta.set(key, undefined);
  return delta;
}

function withDelta<T>(base: Map<string, T>, delta: Delta<T>): Map<string, T> {
  const rows = new Map(base);
  for (const [key, row] of delta) {
    if (row) rows.set(key, row);
    else rows.delete(key);
  }
  return rows;
}

/** On disk, the agents' values stand apart, a line of JSON for each. They take most of the time to decode, and `log` needs none. */
type StoredBase = Base & { values: Buffer };

function withValuesApart(base: Base): StoredBase {
  const rows = [...base.agents];
  const bare = rows.map(([name, row]) => [
    name,
    {
      ...row,
      head: row.head && { ...row.head, value: null, file: row.head.file && null, former: undefined },
    },
  ]);
  const lines = rows
    .flatMap(([, { head }]) => (head?.file ? [head.value, head.file] : (head?.value ?? [])))
    .map((fields) => `${JSON.stringify(encodeValue([...fields].flat()))}\n`);
  return { ...base, agents: new Map(bare as [string, CachedAgent][]), values: Buffer.from(lines.join('')) };
}

function fieldsOf(line: string): Fields {
  const [parts, fields]: [unknown[], Fields] = [JSON.parse(line), new Map()];
  for (let i = 0; i < parts.length; i += 2) fields.set(parts[i] as string, decodeValue(parts[i + 1]));
  return fields;
}

function withValuesOnDemand({ values, ...base }: StoredBase): Base {
  let next = 0;
  const defer = (head: Snapshot, key: 'value' | 'file'): void => {
    const [start, end] = [next, values.indexOf('\n', next)];
    let fields: Fields | undefined;
    const get = (): Fields => {
      fields ??= fieldsOf(values.toString('utf8', start, end));
      return fields;
    };
    Object.defineProperty(head, key, { get });
    next = end + 1;
  };
  for (const { head } of base.agents.values()) {
    if (head) defer(head, 'value');
    if (head?.file === null) defer(head, 'file');
  }
  return base;
}

export function noMerge(): LastMerge {
  return { agents: new Map(), files: new Map() };
}

export class LastMergeFiles {
  private base: Base | undefined;

  /** `settings` stands for those under which a merge's results hold. */
  constructor(
    private readonly folder: CacheFolder,
    private readonly settings: string,
  ) {}

  load(): LastMerge {
    const recent = this.folder.read<Recent>('recent', this.settings);
    const stored = recent && this.folder.read<StoredBase>('base', this.settings + recent.base);
    if (!recent || !stored) return noMerge();
    const base = this.base?.id === stored.id ? this.base : withValuesOnDemand(stored);
    this.base = base;
    return { ...recent, agents: withDelta(base.agents, recent.agents), base };
  }

  private baseLayout({ base }: LastMerge): CachedLayout | undefined {
    return base && this.folder.read('layout', base.id);
  }

  /** The layout of the very agents that `last` holds. */
  layoutOf(last: LastMerge): CachedLayout | undefined {
    const [base, delta] = [this.baseLayout(last), last.layoutDelta];
    if (!base || !delta) return undefined;
    return {
      ...delta,
      blocks: withDelta(base.blocks, delta.blocks),
      outlines: withDelta(base.outlines, delta.outlines),
    };
  }

  save(lock: Lock, merge: LastMerge, layout: CachedLayout, mode: number): void {
    const { folder, settings } = this;
    const writes: FileWrite[] = [];
    const agents = deltaOf(merge.base?.agents, merge.agents);
    let [base, laidOut] = [merge.base, this.baseLayout(merge)];
    // Balances a write of the small file at every merge against a rare one of the large ones.
    if (!laidOut || base?.mode !== mode || agents.size ** 2 > 2 * merge.agents.size) {
      [base, laidOut] = [{ id: nonce(), mode, agents: merge.agents }, layout];
      writes.push(
        folder.writeOf('base', settings + base.id, withValuesApart(base), mode),
        folder.writeOf('layout', base.id, layout, mode),
      );
      agents.clear();
      this.base = base;
    }
    const { files, reportCheckpoint, commit } = merge;
    const layoutDelta = {
      overdue: layout.overdue,
      blocks: deltaOf(laidOut.blocks, layout.blocks),
      outlines: deltaOf(laidOut.outlines, layout.outlines),
    };
    const recent: Recent = { files, reportCheckpoint, commit, agents, layoutDelta, base: base.id };
    writes.push(folder.writeOf('recent', settings, recent, mode));
    // A failure only costs the next run time.
    quietly(() => replaceFiles(lock, writes, { durable: false }));
  }
}
