// What git tracks and ignores. Paths are relative to the top of the repository.

import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { pathspecs } from './log.js';
import type { Repository } from './repository.js';
import { git, spawnGit, tryGit } from './run.js';

/** The tracked files at or under some paths, and maybe others beside them. */
export function trackedFiles(repository: Repository, paths: string[]): string[] {
  return git(repository, ['ls-files', '-z', ...pathspecs(paths)])
    .toString()
    .split('\0')
    .filter(Boolean);
}

/** The paths that an ignore rule matches, tracked or not. Undefined if git cannot say. */
export function matchedByIgnore(repository: Repository, paths: string[]): Set<string> | undefined {
  const input = paths.map((path) => `./${path}\0`).join('');
  const { status, stdout } = spawnGit(repository, ['check-ignore', '--no-index', '-z', '--stdin'], input);
  if (status !== 0 && status !== 1) return undefined;
  return new Set(
    stdout
      .toString()
      .split('\0')
      .filter(Boolean)
      .map((path) => path.slice(2)),
  );
}

/** Every file whose change can alter the ignore rules for some paths. */
export function ruleFiles(repository: Repository, paths: string[]): string[] {
  const { top, commonDir } = repository;
  const folders = new Set(['.']);
  for (const path of paths)
    for (let folder = dirname(path); !folders.has(folder); folder = dirname(folder)) folders.add(folder);
  const { XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = process.env;
  const user = join(XDG_CONFIG_HOME || join(homedir(), '.config'), 'git');
  const excludes = tryGit(repository, ['config', '--path', 'core.excludesFile'])?.toString().trim();
  return [
    ...[...folders].map((folder) => join(top, folder, '.gitignore')),
    join(commonDir, 'info/exclude'),
    join(commonDir, 'config'),
    GIT_CONFIG_GLOBAL ?? join(homedir(), '.gitconfig'),
    join(user, 'config'),
    excludes ? resolve(top, excludes) : join(user, 'ignore'),
  ];
}
