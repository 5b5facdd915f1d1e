// What comes of a source must reach no more readers than the source does, on this machine or through git.

import type { Stats } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { ignoredAmong } from '../cache/unignored.js';
import { now } from '../fs/clock.js';
import { isLink, namesIn, realPath, statOf, statOrBroken, within } from '../fs/read.js';
import { lister } from '../git/file-log.js';
import type { SourceFile } from '../history/agent.js';
import { newSegment } from '../history/segments.js';
import { type Problem, problemWith } from '../model/errors.js';
import { remembered } from '../model/groups.js';
import { isWeek } from '../model/weeks.js';
import type { Project } from './project.js';

/** The sources that git ignores, though it would commit a file that their content goes into. */
export function leakingSources<T extends SourceFile>(
  project: Project,
  sources: T[],
  remember = false,
): Map<T, Problem> {
  const { repository, config, mergedFile, reportFolder, historyFolder } = project;
  if (!repository || config.allowIgnored || sources.length === 0) return new Map();
  const list = lister(repository, (folder) => project.cache.listings.linksIn(folder));
  const inside = (paths: string[]): string[] => paths.filter((path) => !path.startsWith('../'));
  const listed = sources.map(({ path }) => list(path));
  const ignored = ignoredAmong(project.cache.folder, repository, inside(listed), remember);
  const secret = sources.filter((_, i) => ignored.has(listed[i] as string));
  if (secret.length === 0) return new Map();
  const reports = [...namesIn(reportFolder).filter((name) => isWeek(basename(name, '.md'))), '2999-W01.md'];
  const outputs = inside([mergedFile, ...reports.map((name) => join(reportFolder, name))].map(list));
  const segmentOf = ({ agent }: T): string =>
    list(join(historyFolder, agent, newSegment(now(), '00000000', 'jsonl')));
  const copies = secret.map((source) => [source, [...outputs, ...inside([segmentOf(source)])]] as const);
  const hidden = ignoredAmong(
    project.cache.folder,
    repository,
    [...new Set(copies.flatMap(([, paths]) => paths))],
    false,
  );
  const hintFor = ({ agent }: T): string =>
    `have git ignore ${config.merged}, ${config.reportFolder}/ and .hermes/history/${agent}/ too, or set shared_state.allow_ignored to true in the config`;
  return new Map(
    copies.flatMap(([source, paths]) =>
      paths.every((path) => hidden.has(path))
        ? []
        : [
            [
              source,
              problemWith(
                source.file,
                'is ignored by git, but would be merged into files that git commits',
                hintFor(source),
              ),
            ],
          ],
    ),
  );
}

/** The read bits that a copy in the group `gid` may have, for `bits` that a file or folder of the group `own` grants. */
export function bitsForGroup(bits: number, own: number, gid: number): number {
  return own === gid || (bits & 0o044) === 0o044 ? bits : bits & 0o400;
}

/** The group that our new files get. */
export function groupOfCopies({ root }: Project): number {
  const folder = statOf(join(root, '.hermes')) ?? statOf(root);
  // Only Linux lets a folder with no setgid bit keep its group to itself.
  const inherits = folder && (folder.mode & 0o2000 || process.platform !== 'linux');
  return inherits ? folder.gid : (process.getegid?.() ?? 0);
}

/** Gives a function from a source to the read bits that a copy may have, given its folders and its group. */
export function readBits(project: Project): (path: string, stats: Stats) => number {
  const gid = groupOfCopies(project);
  const folders = new Map<string, { bits: number; links: ReadonlySet<string> | undefined }>();
  const through = (folder: string): number => {
    const stats = within(folder, project.root) === undefined ? statOrBroken(folder) : undefined;
    return stats ? bitsForGroup((stats.mode & 0o111) << 2, stats.gid, gid) & through(dirname(folder)) : 0o444;
  };
  return (path, stats) => {
    const cut = path.lastIndexOf('/');
    const folder = path.slice(0, cut) || '/';
    const known = remembered(folders, folder, () => ({
      bits: through(realPath(folder)),
      links: project.cache.listings.linksIn(folder),
    }));
    const around =
      (known.links?.has(path.slice(cut + 1)) ?? isLink(path)) ? through(dirname(realPath(path))) : known.bits;
    return (bitsForGroup(stats.mode & 0o444, stats.gid, gid) & around) | 0o400;
  };
}

/** The read bits that all sources have. Their owner may always read what came of them. */
export function leastReadable(modes: number[]): number {
  return modes.reduce((least, mode) => least & mode, 0o444) | 0o400;
}

export function historyMode(sourceMode: number): number {
  return leastReadable([sourceMode]) | 0o200;
}
