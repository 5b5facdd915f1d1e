// Small versioned JSON files. One that cannot be read is an error, never "free".
import * as z from 'zod/mini';
import { replaceFiles } from '../fs/atomic.js';
import type { Lock } from '../fs/lock.js';
import { textOf } from '../fs/read.js';
import { badInput, quietly, refuseNewer } from '../model/errors.js';
import { labelOf, type Project } from '../project/project.js';

export interface RecordFormat<T> {
  name: string;
  version: number;
  /** Made on first use: most commands read no record. */
  schema(): z.ZodMiniType<T>;
  /** What to do about a damaged one. */
  remedy: string;
}

export function readRecord<T>(
  project: Project,
  path: string,
  format: RecordFormat<T>,
  fits: (record: T) => boolean = () => true,
): T | undefined {
  const text = textOf(path);
  if (text === undefined) return undefined;
  const file = labelOf(project, path);
  const data = quietly(() => JSON.parse(text));
  refuseNewer(format.name, file, data?.format, format.version);
  const result = z.safeParse(format.schema(), data);
  if (result.success && data?.format === format.version && fits(result.data)) return result.data;
  throw badInput(`${file} is a damaged ${format.name} record`, format.remedy);
}

export function writeRecord<T>(lock: Lock, path: string, format: RecordFormat<T>, record: T): void {
  replaceFiles(lock, [{ path, data: `${JSON.stringify({ format: format.version, ...record })}\n` }]);
}
