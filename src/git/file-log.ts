// The commits that a file has had since it was last recorded, for many files at once.

import { dirname, relative } from 'node:path';
import { isLink, realPath } from '../fs/read.js';
import { remembered } from '../model/groups.js';
import { DAY, SECOND } from '../model/time.js';
import { type CommittedVersion, withContents } from './blobs.js';
import { commitsSince, type FileCommit, fileCommits, followRenames, orderAcross, type Range } from './log.js';
import { sidesOfReplays } from './replays.js';
import { findRepository, type Repository } from './repository.js';
import { headCommit } from './run.js';
import { type Side, sidesOf } from './sides.js';

/** Where nothing is recorded yet: what merges threw away this long before a file's last commit is not missed any more. */
const OLD_MERGES = 30 * DAY;

export interface Tracked {
  path: string;
  /** What it holds now, if that was read. */
  text?: string;
  /** The last recorded version: its content, its time, and the commit that was checked out. */
  recorded?: { hash: string | null; observedAt: number; git?: string };
  /** Its commits, if the caller has them already. */
  range?: Range;
}

export interface Trail {
  /** Oldest first. */
  commits: CommittedVersion[];
  /** Whether HEAD has left the line on which the file was last recorded. */
  diverged: boolean;
  /** The same with those that are recorded, and with the versions that merges have thrown away. */
  all: CommittedVersion[];
  /** The branches that merges have taken in since, or that commits were replayed onto. */
  sides?: Side[];
}

/** A commit time has no fraction, so one of the same second may be the later. */
export function mayFollow({ time }: FileCommit, { observedAt }: { observedAt: number }): boolean {
  return time + SECOND > observedAt;
}

/** After a squash the commit that was checked out is gone, so a version is found by its content, else its time. */
function after(commits: CommittedVersion[], recorded: Tracked['recorded']): CommittedVersion[] {
  if (!recorded || recorded.git === '') return commits;
  const holding = commits.filter(({ hash }) => hash === recorded.hash);
  const last = holding.find((commit) => mayFollow(commit, recorded)) ?? holding.at(-1);
  return last
    ? commits.slice(commits.indexOf(last) + 1)
    : commits.filter((commit) => mayFollow(commit, recorded));
}

/** Files of one repository, by their paths in it, that one `git log` serves. */
interface Group {
  repository: Repository;
  since: string | undefined;
  range: Range | undefined;
  files: Map<string, Tracked>;
}

function trailsOf({ repository, since, files, range: atHand }: Group, tip: string): [Tracked, Trail][] {
  const paths = [...files.keys()];
  const range = atHand ?? (since ? commitsSince(repository, since, tip, paths) : undefined);
  const log = range?.log ?? fileCommits(repository, tip, paths);
  if (!range) followRenames(repository, log);
  const texts = [...files.values()].flatMap(({ text }) => text ?? []);
  const versions = withContents(
    repository,
    paths.map((path) => log.get(path) ?? []),
    texts,
  );
  const trails = [...files.values()].map((file, i): [Tracked, Trail] => {
    const all = versions[i] ?? [];
    const kept = all.filter((one) => !one.discarded);
    const commits = range ? kept : after(kept, file.recorded);
    const since = file.recorded ?? { observedAt: (all.at(-1)?.time ?? 0) - OLD_MERGES };
    const isNew = (one: FileCommit): boolean => range !== undefined || mayFollow(one, since);
    return [
      file,
      {
        commits,
        diverged: range?.diverged ?? false,
        all: all.filter(isNew),
        sides: sidesOf(all, isNew),
      },
    ];
  });
  const replays = sidesOfReplays(
    repository,
    new Map(trails.map(([, { all }], i) => [paths[i] as string, all])),
  );
  for (const [i, [, trail]] of trails.entries())
    trail.sides?.push(...(replays.get(paths[i] as string) ?? []));
  return trails;
}

/** `head` is the commit that the project's repository has checked out. */
export function commitsAfter<T extends Tracked>(
  project: Repository,
  head: string,
  files: T[],
): Map<T, Trail> {
  const repositories = new Map<string, Repository | undefined>();
  const groups = new Map<string, Group>();
  for (const file of files) {
    if (head === '' || file.recorded?.git === head) continue;
    // Files may lie in a submodule, which has commits of its own.
    const real = realPath(file.path);
    if (!repositories.has(dirname(real)))
      repositories.set(dirname(real), findRepository(dirname(real), project.timeout));
    const repository = repositories.get(dirname(real));
    if (!repository) continue;
    const own = repository.top === project.top;
    const [range, since] = own ? [file.range, file.recorded?.git] : [];
    const key = `${repository.top} ${range ? 'at hand' : since}`;
    const group = remembered(groups, key, () => ({ repository, since, range, files: new Map() }));
    group.files.set(relative(repository.top, real), file);
  }
  const logs: CommittedVersion[][] = [];
  const found = [...groups.values()].flatMap((group) => {
    const own = group.repository.top === project.top;
    const tip = own ? head : headCommit(group.repository);
    const trails = tip ? trailsOf(group, tip) : [];
    if (own) logs.push(trails.flatMap(([, { commits }]) => commits));
    return trails;
  });
  orderAcross(project, head, logs);
  return new Map(found as [T, Trail][]);
}

export function commitsOf(repository: Repository | undefined, file: Tracked): CommittedVersion[] {
  return (repository && commitsAfter(repository, headCommit(repository), [file]).get(file)?.commits) ?? [];
}

/** Gives a function from a file to its real path in the repository. `linksIn` may know a folder's symbolic links. */
export function lister(
  { top }: Repository,
  linksIn?: (folder: string) => ReadonlySet<string> | undefined,
): (path: string) => string {
  const listed = (path: string): string => relative(top, realPath(path));
  // Resolving a thousand paths one by one would take longer than git does.
  const folders = new Map<string, { prefix: string; links: ReadonlySet<string> | undefined }>();
  return (path) => {
    const cut = path.lastIndexOf('/');
    const [folder, name] = [path.slice(0, cut) || '/', path.slice(cut + 1)];
    const known = remembered(folders, folder, () => ({
      prefix: listed(folder).replace(/.$/s, '$&/'),
      links: linksIn?.(folder),
    }));
    return (known.links?.has(name) ?? isLink(path)) ? listed(path) : known.prefix + name;
  };
}
