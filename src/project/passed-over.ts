// Files that look like state, and that no merge reads.

import { lstatSync } from 'node:fs';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { statOf, unlessMissing, within } from '../fs/read.js';
import type { SourceFile } from '../history/agent.js';
import { type Problem, problemWith } from '../model/errors.js';
import { agentOfFile } from './agents.js';
import { exclusionTest, patternOf, templatesOf } from './patterns.js';
import { findRoot, labelOf, type Project, statedRoot } from './project.js';

/** What a file manager, an editor, a merge tool or a sync tool adds to the name of a copy. */
const STRAY_MARK =
  /(?:(?: -)? copy(?: \(?\d+\)?)?|\.(?:bak|orig|backup)|_(?:BACKUP|BASE|LOCAL|REMOTE)_\d*|\.sync-conflict-.*| \([^()]*conflict[^()]*\)| \(\d+\))$/i;

/** The name that is left without the mark of a stray copy. */
export function originalName(agent: string): string {
  return agent.replace(STRAY_MARK, '');
}

/** Takes the stray copies of agents' files out of `found`, and tells of each. */
export function removeStrays(project: Project, found: Map<string, SourceFile>): Problem[] {
  const marked = [...found.values()].filter(({ agent }) => STRAY_MARK.test(agent));
  return marked.flatMap(({ agent, file }) => {
    const original = originalName(agent);
    if (!(found.has(original) || statOf(`${project.historyFolder}/${original}`))) return [];
    found.delete(agent);
    return problemWith(
      file,
      `is a stray copy of ${original}'s file, and is not merged`,
      'delete it, or give it a name of its own',
    );
  });
}

/** Where an agent that works in a subfolder saves its file, if it takes `.hermes/state/` to start from there. */
function foldersOnTheWay({ root, workRoot, options }: Project): string[] {
  // A linked worktree inside the main one has a checked-out copy of every file.
  const inner =
    statedRoot(options) === undefined && workRoot === root
      ? within(root, options.cwd ?? process.cwd())
      : undefined;
  return inner?.split('/').map((_, i, names) => join(...names.slice(0, i + 1), '.hermes/state')) ?? [];
}

/** The folders that are for state files alone, relative to the root. */
export function stateFolders(project: Project): string[] {
  const named = templatesOf(project)
    .filter((template) => basename(template).startsWith('*.'))
    .map(dirname);
  return [
    ...new Set([
      '.hermes/state',
      ...foldersOnTheWay(project),
      ...named.filter((folder) => /state|status/i.test(basename(folder))),
    ]),
  ];
}

/** Where agents write, from the root. `*` stands for the agent. */
function agentPaths(project: Project): string[] {
  const reports = `${patternOf(project, project.config.reportSource)}/weekly.md`;
  return [...templatesOf(project), reports].filter(
    (path) => /^[^/].*\//.test(path) && !path.startsWith('..'),
  );
}

/**
 * The file that is meant by one whose path starts from a subfolder, if that is no project of its own. Other files may have the
 * shape of a source's pattern, so outside `.hermes/state/` it has to be named for an agent.
 */
export function meantByMisplaced(
  project: Project,
  file: string,
  isAgent: (name: string) => boolean,
): string | undefined {
  const { workRoot } = project;
  const parts = file.split('/');
  return ['.hermes/state/*', ...agentPaths(project)].flatMap((template, i) => {
    const depth = template.split('/').length;
    const [folder, meant] = [parts.slice(0, -depth).join('/'), parts.slice(-depth).join('/')];
    const [before = '', after = ''] = template.split('*');
    // A folder such as `.claude/` is some program's, and no place to work in.
    const fits = /^[^.]/.test(folder) && meant.startsWith(before) && meant.endsWith(after);
    const isMeant = fits && (i === 0 || isAgent(agentOfFile(meant, template)));
    return isMeant && findRoot(resolve(workRoot, folder)) === workRoot ? meant : [];
  })[0];
}

/** Whether a file in an agent's own folder has the name of a state or a weekly report. */
export function looksLikeOwn(project: Project, file: string, agent: string): boolean {
  const folders = agentPaths(project).map((path) => `${path.split('*')[0]}${agent}/`);
  return (
    /^(state|status|weekly)\.(ya?ml|json|md)$/i.test(basename(file)) &&
    folders.some((folder) => file.startsWith(folder))
  );
}

/** Searches the project for such files, but for those that are `known`. That takes too long for every merge. */
export async function misplacedFiles(
  project: Project,
  known: Set<string | undefined>,
  isAgent: (name: string) => boolean,
): Promise<Problem[]> {
  const { default: fastGlob } = await import('fast-glob');
  const options = {
    cwd: project.root,
    deep: 6,
    ignore: ['**/node_modules'],
    followSymbolicLinks: false,
    suppressErrors: true,
  };
  const patterns = ['.hermes/state/*', ...agentPaths(project)].map((path) => `*/**/${path}`);
  return fastGlob.sync(patterns, options).flatMap((file) => {
    const meant =
      known.has(file) || isScratch(basename(file)) ? undefined : meantByMisplaced(project, file, isAgent);
    return meant
      ? problemWith(file, 'is in a subfolder, where no merge reads it', `move what it says to ${meant}`)
      : [];
  });
}

function isScratch(name: string): boolean {
  return /\.(lock|\d+)$|~$/.test(name) || (name.startsWith('.') && !/\.(ya?ml|json|md)$/.test(name));
}

export function notRead(file: string): Problem {
  const name = basename(file);
  const readable = /^[^.].*\.(ya?ml|json|md|markdown)$/i.test(name);
  const cure = readable
    ? `add ${dirname(file)}/*${extname(name)} to shared_state.source`
    : 'make it a file named AGENT.yml';
  return problemWith(
    file,
    'is in the state folder, but no merge reads it',
    `${cure}; or list it there as "!${file}" if it is no state`,
  );
}

export function filesInStateFolders(project: Project): string[] {
  return stateFolders(project).flatMap((folder) =>
    project.cache.listings.of(resolve(project.root, folder)).names.map((name) => `${folder}/${name}`),
  );
}

/** Of the files that were `listed` before the search, those that it has not `matched`, though they are still there. */
export async function unmatchedFiles(
  project: Project,
  listed: string[],
  matched: Set<string>,
): Promise<Problem[]> {
  const isThere = (file: string): boolean =>
    unlessMissing(() => lstatSync(resolve(project.root, file))) !== undefined;
  const others = listed.filter((file) => !matched.has(file) && !isScratch(basename(file)) && isThere(file));
  if (others.length === 0) return [];
  const isExcluded = await exclusionTest(project);
  const ours = [project.mergedFile, project.configFile, project.reportFolder].map((path) =>
    labelOf(project, path),
  );
  const inUse = new Set(
    [...matched, ...ours].flatMap((file) =>
      file.split('/').map((_, i, parts) => parts.slice(0, i + 1).join('/')),
    ),
  );
  return others
    .filter((file) => !inUse.has(file) && !isExcluded(file))
    .sort()
    .map(notRead);
}
