// Which files git ignores. Asking git takes a tenth of a short command.

import { now } from '../fs/clock.js';
import { statOrBroken } from '../fs/read.js';
import { settledSignature, signatureOf } from '../fs/signature.js';
import { matchedByIgnore, ruleFiles, trackedFiles } from '../git/ignore.js';
import type { Repository } from '../git/repository.js';
import type { CacheFolder } from './folder.js';

/** The files that no ignore rule matched, for as long as the files of rules keep their signatures. */
interface Unignored {
  rules: [path: string, signature: string | undefined][];
  files: Set<string>;
}

function ruleSignature(path: string, lookedAt?: number): string | undefined {
  const stats = statOrBroken(path);
  if (!stats?.isFile()) return 'none';
  return lookedAt === undefined ? signatureOf(stats) : settledSignature(stats, lookedAt);
}

/** Of some paths, those that git would not commit. With `remember`, the next call for them may spare git. */
export function ignoredAmong(
  folder: CacheFolder,
  repository: Repository,
  paths: string[],
  remember: boolean,
): Set<string> {
  const stored = folder.read<Unignored>('unignored');
  const known = stored?.rules.every(([path, signature]) => ruleSignature(path) === signature)
    ? stored.files
    : new Set<string>();
  const open = paths.filter((path) => !known.has(path));
  if (open.length === 0) return new Set();
  const lookedAt = now();
  const matched = matchedByIgnore(repository, open);
  if (!matched) return new Set();
  if (remember && matched.size < open.length) {
    const files = [...known, ...open.filter((path) => !matched.has(path))];
    const rules = ruleFiles(repository, files).map((path): Unignored['rules'][number] => [
      path,
      ruleSignature(path, lookedAt),
    ]);
    folder.remember('unignored', '', { rules, files: new Set(files) } satisfies Unignored);
  }
  for (const tracked of matched.size ? trackedFiles(repository, [...matched]) : []) matched.delete(tracked);
  return matched;
}
