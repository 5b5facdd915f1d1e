// Where claims and leases are kept out of the reach of `git clean`, `git stash` and checkouts.

import { join } from 'node:path';
import { underFolderLock } from '../fs/lock.js';
import { makeEmptyRepository } from '../fs/plain.js';
import { namesIn, statOf } from '../fs/read.js';
import { rootInGitDir } from '../git/repository.js';
import { errorCode } from '../model/errors.js';
import { CONFIG_FILE } from '../project/config.js';
import type { Project } from '../project/project.js';

const READ_ONLY = ['EROFS', 'EACCES', 'EPERM'];

/** Folders that stand in for `.hermes/`. A record is written to the first that can be written, and read from all. */
export class Keep {
  /** None outside git. */
  readonly folders: string[];
  private readonly spare: string;

  constructor(private readonly project: Project) {
    const { repository, root, sharedRoot } = project;
    // For a sandbox in which the git folder is read-only. Git lists nothing under the name `.git`, and
    // `git clean` spares a folder that holds a repository, so this one holds an empty one.
    this.spare = join(sharedRoot, '.hermes/.git/keep');
    this.folders = repository ? [join(rootInGitDir(repository, root), '.hermes'), this.spare] : [];
  }

  paths(name: string): string[] {
    return this.folders.map((folder) => join(folder, name));
  }

  /** By their folders in the repository: the keeps of projects that this checkout lacks. Any may be this one, under another name. */
  ofAbsentProjects(): Map<string, string> {
    const { repository, root } = this.project;
    if (!repository) return new Map();
    const { top } = repository;
    const keeps = rootInGitDir(repository, top);
    const placesUnder = (place: string): string[] =>
      namesIn(join(keeps, place)).flatMap((name) =>
        name === '.hermes' ? place : placesUnder(join(place, name)),
      );
    // When git moves a folder, it leaves the lock files behind.
    const isHere = (folder: string): boolean =>
      folder === root ||
      statOf(join(folder, CONFIG_FILE)) !== undefined ||
      namesIn(join(folder, '.hermes/state')).some((name) => !name.endsWith('.lock'));
    const absent = placesUnder('.').filter((place) => !isHere(join(top, place)));
    return new Map(absent.map((place) => [place, join(keeps, place, '.hermes')]));
  }

  /** Calls `action` with the path of `name` in the first folder that allows it. Undefined outside git. */
  write<T>(name: string, action: (path: string) => T): T | undefined {
    const [inGitDir, inSpare] = this.paths(name);
    if (inGitDir === undefined || inSpare === undefined) return undefined;
    try {
      return action(inGitDir);
    } catch (error) {
      if (!READ_ONLY.includes(errorCode((error as Error).cause ?? error) ?? '')) throw error;
    }
    makeEmptyRepository(this.spare);
    return action(inSpare);
  }

  /** Runs one step on the records alone, even if `git clean` has just removed the lock file that the caller holds. */
  async exclusively<T>(step: () => T): Promise<T> {
    const { repository, timeout } = this.project;
    return repository ? underFolderLock(repository.commonDir, timeout, step) : step();
  }
}
