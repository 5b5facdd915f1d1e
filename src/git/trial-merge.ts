// A real `git merge` in a temporary repository that borrows the project's objects.

import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { makeTempFolder, overwrite, remove, removeFolder } from '../fs/plain.js';
import { realPath, textOf } from '../fs/read.js';
import { badInput } from '../model/errors.js';
import { operationUnderWay, type Repository } from './repository.js';
import { git, tryGit } from './run.js';

const SETTINGS = [
  'core.hooksPath=/dev/null',
  'core.sparseCheckout=true',
  'core.fsmonitor=false',
  'commit.gpgSign=false',
  'gc.auto=0',
  'maintenance.auto=false',
  'user.name=hermes-state',
  'user.email=trial@example.invalid',
];

function commitNamed(repository: Repository, ref: string): string {
  const id = tryGit(repository, ['rev-parse', '-q', '--verify', '--end-of-options', `${ref}^{commit}`])
    ?.toString()
    .trim();
  if (id) return id;
  throw badInput(
    `git knows no commit ${ref}`,
    'fetch it first; in GitHub Actions, check out with fetch-depth: 0',
  );
}

export class TrialMerge {
  readonly repository: Repository;
  private readonly ours: string;

  /** Checks out `ref`, as far as the gitignore-style `patterns` reach. Call `close` when done. */
  constructor(real: Repository, ref: string, patterns: string[]) {
    const [theirs, head] = [commitNamed(real, ref), commitNamed(real, 'HEAD')];
    if (!tryGit(real, ['merge-base', theirs, head]))
      throw badInput(
        `this checkout and ${ref} have no commit in common`,
        'fetch the full history (git fetch --unshallow; fetch-depth: 0)',
      );
    const top = realPath(makeTempFolder(join(tmpdir(), 'hermes-state-')));
    const gitDir = join(top, '.git');
    this.repository = { timeout: real.timeout, top, gitDir, commonDir: gitDir };
    try {
      this.git('init', '-q', '--template=', ...(head.length > 40 ? ['--object-format=sha256'] : []));
      overwrite(join(gitDir, 'objects/info/alternates'), `${join(real.commonDir, 'objects')}\n`, 0o600);
      const shallow = textOf(join(real.commonDir, 'shallow'));
      if (shallow) overwrite(join(gitDir, 'shallow'), shallow, 0o600);
      overwrite(
        join(gitDir, 'info/sparse-checkout'),
        `${[...patterns, '.gitattributes'].join('\n')}\n`,
        0o600,
      );
      this.ours = this.commitWorkTree(real, head, patterns);
      this.git('checkout', '-q', '--detach', theirs);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  private git(...args: string[]): string {
    return git(this.repository, [...SETTINGS.flatMap((setting) => ['-c', setting]), ...args])
      .toString()
      .trim();
  }

  /** HEAD, with the uncommitted changes of the files that matter as one more commit. */
  private commitWorkTree(real: Repository, head: string, patterns: string[]): string {
    const specs = patterns.map((pattern) => `:(glob)${pattern.slice(1).replace(/\/$/, '/**')}`);
    const listed = (...args: string[]): string[] =>
      git(real, ['--no-literal-pathspecs', '--no-optional-locks', ...args, '--', ...specs])
        .toString()
        .split('\0');
    const changed = [
      ...listed('diff-index', '-z', '--name-only', 'HEAD'),
      ...listed('ls-files', '-z', '--others', '--exclude-standard'),
    ].filter(Boolean);
    if (changed.length === 0) return head;
    this.git('read-tree', head);
    git(
      { ...this.repository, top: real.top },
      [
        `--git-dir=${this.repository.gitDir}`,
        `--work-tree=${real.top}`,
        'update-index',
        '--add',
        '--remove',
        '-z',
        '--stdin',
      ],
      `${changed.join('\0')}\0`,
    );
    const commit = this.git('commit-tree', '-p', head, '-m', 'uncommitted', this.git('write-tree'));
    remove(join(this.repository.gitDir, 'index'));
    return commit;
  }

  /** A file in which git finds a conflict is committed with its markers. */
  merge(): void {
    try {
      this.git('merge', '-q', '--no-edit', '--ff', '--no-verify-signatures', this.ours);
    } catch (error) {
      if (!operationUnderWay(this.repository)) throw error;
      const unmerged = this.git('diff', '--name-only', '-z', '--diff-filter=U');
      git(this.repository, ['update-index', '--add', '--remove', '-z', '--stdin'], unmerged);
      this.git('commit', '-q', '--allow-empty', '--no-edit');
    }
  }

  close(): void {
    removeFolder(this.repository.top);
  }
}
