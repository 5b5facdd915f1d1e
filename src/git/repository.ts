// What can be known of a git repository from its files, without starting git.
import { basename, dirname, join, relative, resolve } from 'node:path';
import { micros } from '../fs/clock.js';
import { namesIn, realPath, statOf, textOf } from '../fs/read.js';
import { signatureOf } from '../fs/signature.js';

export interface Repository {
  top: string;
  gitDir: string;
  /** Shared by all worktrees. */
  commonDir: string;
  /** How long a call of git may take, in milliseconds. */
  timeout: number;
}

/** The git folder of a work tree's top folder. */
function gitDirAt(top: string): string | undefined {
  const dotGit = join(top, '.git');
  const stats = statOf(dotGit);
  const gitDir = stats?.isFile()
    ? resolve(top, (textOf(dotGit) ?? '').replace(/^gitdir:/, '').trim())
    : dotGit;
  return stats && statOf(join(gitDir, 'HEAD')) ? gitDir : undefined;
}

export function findRepository(root: string, timeout = 0): Repository | undefined {
  for (let top = root; ; top = dirname(top)) {
    const gitDir = gitDirAt(top);
    if (gitDir) {
      const commonDir = realPath(resolve(gitDir, textOf(join(gitDir, 'commondir'))?.trim() ?? '.'));
      return { top, gitDir, commonDir, timeout };
    }
    if (top === dirname(top)) return undefined;
  }
}

/** The place of `root` inside the git folder, where nothing that git does to a work tree reaches. */
export function rootInGitDir({ top, commonDir }: Repository, root: string): string {
  return join(commonDir, 'hermes-state', relative(top, root));
}

/** The one folder that stands for `root` in all worktrees: its place in the main one, if there is one. */
export function sharedRoot(repository: Repository, root: string): string {
  const { top, commonDir } = repository;
  return basename(commonDir) === '.git'
    ? join(dirname(commonDir), relative(top, root))
    : rootInGitDir(repository, root);
}

/** The branch that is checked out, as `refs/heads/NAME`. Undefined if HEAD is detached. */
export function branchOf({ gitDir }: Repository): string | undefined {
  return /^ref: (.+)/.exec(textOf(join(gitDir, 'HEAD')) ?? '')?.[1];
}

/** The commit that is checked out: '' before the first, undefined if only git can tell. */
export function readHead(repository: Repository): string | undefined {
  const branch = branchOf(repository);
  return branch ? readRef(repository, branch) : (textOf(join(repository.gitDir, 'HEAD'))?.trim() ?? '');
}

/** Likewise for any branch. */
export function readRef({ commonDir }: Repository, ref: string): string | undefined {
  if (statOf(join(commonDir, 'reftable'))) return undefined;
  const loose = textOf(join(commonDir, ref))?.trim();
  if (loose !== undefined) return loose.startsWith('ref: ') ? undefined : loose;
  const packed = textOf(join(commonDir, 'packed-refs'))?.split('\n');
  return packed?.find((line) => line.endsWith(` ${ref}`))?.split(' ')[0] ?? '';
}

/** Changes whenever git may have staged a file or checked one out. */
export function indexSignature(repository: Repository | undefined): string {
  return repository ? signatureOf(statOf(join(repository.gitDir, 'index'))) : 'none';
}

export function shallowCommits({ commonDir }: Repository): Set<string> {
  return new Set(textOf(join(commonDir, 'shallow'))?.split('\n'));
}

const OPERATIONS = [
  ['rebase-merge', 'rebase'],
  ['rebase-apply', 'rebase'],
  ['MERGE_HEAD', 'merge'],
  ['CHERRY_PICK_HEAD', 'cherry-pick'],
  ['REVERT_HEAD', 'revert'],
] as const;

/** While one of these runs, the files on disk are no agent's word. */
export function operationUnderWay(repository: Repository | undefined): string | undefined {
  return repository && OPERATIONS.find(([name]) => statOf(join(repository.gitDir, name)))?.[1];
}

/** A checkout writes the files first and moves HEAD last; in between they would pass for edits. */
export function isCheckingOut(repository: Repository | undefined): boolean {
  const younger = (name: string, millis: number): boolean => {
    const stats = repository && statOf(join(repository.gitDir, name));
    return stats !== undefined && Math.abs(Date.now() - stats.ctimeMs) < millis;
  };
  return younger('index.lock', 10_000) || younger('index', 100);
}

/** The top folders of the linked worktrees. */
export function linkedWorktrees({ commonDir }: Repository): string[] {
  return namesIn(join(commonDir, 'worktrees')).flatMap((name) => {
    const folder = join(commonDir, 'worktrees', name);
    const dotGit = textOf(join(folder, 'gitdir'))?.trim();
    return dotGit ? dirname(resolve(folder, dotGit)) : [];
  });
}

/** When a commit was last made in this checkout. Zero if none has been. */
export function lastCommitTime({ gitDir }: Repository): number {
  return micros(statOf(join(gitDir, 'COMMIT_EDITMSG'))?.mtimeMs ?? 0);
}
