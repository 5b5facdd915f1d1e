import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { code } from '../formats/markdown-emit.js';
import { MAX_BYTES } from '../formats/yaml.js';
import { bytesOf, decode, realPath, statOf } from '../fs/read.js';
import type { SourceFile } from '../history/agent.js';
import { badInput, brokenInput, type HermesError, type Problem, problemWith } from '../model/errors.js';
import { groupBy } from '../model/groups.js';
import { command, printable } from '../model/text.js';
import { isWeek } from '../model/weeks.js';
import { agentNamer, agentOfFile } from './agents.js';
import { filesInStateFolders, originalName, removeStrays, unmatchedFiles } from './passed-over.js';
import { candidateFiles, excludedPatterns, exclusionTest, patternOf, templatesOf } from './patterns.js';
import { confine, isGenerated, labelOf, type Project } from './project.js';

export interface ReportFile extends SourceFile {
  /** Undefined for `weekly.md`. */
  week: string | undefined;
}

const LARGE_BYTES = 3_000_000;

async function glob(project: Project, pattern: string | string[], ignore: string[]): Promise<string[]> {
  // The usual patterns need one listing, which takes less time than loading the library.
  const plain = [pattern].flat().map((one) => /^([\w./-]+)\/\*(\.\w+)$/.exec(one));
  const folder = plain[0]?.[1];
  if (folder && ignore.length === 0 && plain.every((match) => match?.[1] === folder))
    return project.cache.listings
      .of(resolve(project.root, folder))
      .names.filter((name) => plain.some((match) => name.endsWith(match?.[2] as string)))
      .map((name) => `${folder}/${name}`);
  const { default: fastGlob } = await import('fast-glob');
  // Not `onlyFiles`: a folder or a dead link under an agent's name is a broken file, not no file.
  return fastGlob.sync(pattern, { cwd: project.root, dot: true, onlyFiles: false, unique: false, ignore });
}

function sourceAt({ root }: Project, agent: string, file: string): SourceFile {
  return {
    agent,
    file,
    path: isAbsolute(file) || file.startsWith('..') ? resolve(root, file) : `${root}/${file}`,
  };
}

export interface Discovery {
  sources: Map<string, SourceFile>;
  /** Files that look like state, and are not read. */
  passedOver: Problem[];
}

export async function discoverStates(project: Project): Promise<Discovery> {
  const { sources, aliases } = project.config;
  const found = new Map<string, SourceFile>();
  const matched = new Set<string>();
  const enter = (file: string, agent: string): void => {
    const source = sourceAt(project, agent, file);
    // Editors and agents' tools keep their temp files under names that start with a dot.
    if (file[file.lastIndexOf('/') + 1] === '.' || /\.(lock|\d+)$|~$/.test(file)) return;
    if (source.path === project.mergedFile && !isMarkdown(file)) {
      throw badInput(
        `shared_state.merged is ${file}, which is an agent's state file`,
        'give the merged state a file of its own, such as .hermes/STATE.md',
      );
    }
    if (source.path === project.configFile || (file.endsWith('.md') && isGenerated(project, source.path)))
      return;
    matched.add(file);
    const first = found.get(source.agent);
    if (!first) found.set(source.agent, source);
    else if (first.file !== file) first.twin = file;
  };
  const [ignore, listed] = [excludedPatterns(project), filesInStateFolders(project)];
  // Patterns that name their agents alike are searched together, so that a folder is read once.
  const included = sources.filter((source) => !source.startsWith('!')).map((one) => patternOf(project, one));
  const alike = groupBy(included, (pattern) => pattern.replace(/\.\w+$/, ''));
  for (const patterns of alike.values()) {
    const nameOf = agentNamer(patterns[0] as string);
    for (const file of await glob(project, patterns, ignore)) enter(file, nameOf(file));
  }
  for (const [, file] of aliases) {
    const path = resolve(project.root, file);
    if (statOf(path)) enter(labelOf(project, path), agentOfFile(file, file));
  }
  return {
    sources: found,
    passedOver: [...removeStrays(project, found), ...(await unmatchedFiles(project, listed, matched))],
  };
}

/** `misnamed` is told of each file there that seems to be meant for a week, and names none. */
export async function discoverReports(
  project: Project,
  misnamed?: (file: string) => void,
): Promise<ReportFile[]> {
  const pattern = patternOf(project, project.config.reportSource);
  const [before = '', after = ''] = pattern.split('*');
  if (!statOf(resolve(project.root, dirname(`${before}x`)))) return [];
  const files = await glob(project, `${pattern}/*.md`, []);
  return files.sort().flatMap((file) => {
    const name = basename(file, '.md');
    const source = sourceAt(project, dirname(file).slice(before.length, -after.length || undefined), file);
    if (/^$|^\./.test(source.agent) || isGenerated(project, source.path)) return [];
    if (name === 'weekly' || isWeek(name)) return { ...source, week: name === 'weekly' ? undefined : name };
    if (/week|(\b|_|\d)w\d/i.test(name)) misnamed?.(file);
    return [];
  });
}

/** The agent's `candidateFiles` that a merge would read. It refuses an agent whose writes would be passed over. */
async function readableCandidates(project: Project, agent: string): Promise<string[]> {
  const exists = (file: string): boolean => statOf(resolve(project.root, file)) !== undefined;
  const original = originalName(agent);
  if (
    original !== agent &&
    (statOf(`${project.historyFolder}/${original}`) || candidateFiles(project, original).some(exists))
  )
    throw badInput(
      `${agent} is the name of a stray copy of ${original}'s file, so no merge would read it`,
      'use another agent name',
    );
  const isExcluded = await exclusionTest(project);
  const isAlias = (file: string): boolean =>
    project.config.aliases.some(([, one]) => patternOf(project, one) === file);
  const named = candidateFiles(project, agent);
  const readable = named.filter((file) => isAlias(file) || !isExcluded(file));
  const wanted = readable.find(exists) ?? named.find(exists) ?? named[0];
  if (wanted === undefined || readable.includes(wanted)) return readable;
  throw badInput(
    `shared_state.source excludes ${wanted}, so no merge would read it`,
    'use another agent name, or take the "!" pattern out',
  );
}

/** An agent's state file: the one it has, else the one it should make. */
export async function stateFileOf(project: Project, agent: string): Promise<SourceFile> {
  const { sources } = project.config;
  const candidates = await readableCandidates(project, agent);
  const [file, twin] = candidates.filter((candidate) => statOf(resolve(project.root, candidate)));
  const simple = sources.every((source) => /^[^*?{[!]*\*[^*?{[]*\.\w+$/.test(source));
  const searched = simple ? undefined : (await discoverStates(project)).sources.get(agent);
  const chosen = file ?? candidates.find((candidate) => !isMarkdown(candidate)) ?? candidates[0];
  const source =
    searched ?? (chosen === undefined ? undefined : { ...sourceAt(project, agent, chosen), twin });
  if (!source) {
    throw badInput(
      `no source in the config would hold a file for ${agent}`,
      'add one to shared_state.source',
    );
  }
  return source;
}

export function reportFolderOf(project: Project, agent: string): string {
  const { root, config } = project;
  return resolve(
    root,
    config.reportSource.replace('*', () => agent),
  );
}

/** The agent whose own report this is, or would be. */
export function agentReporting(project: Project, real: string): string | undefined {
  const [file, name] = [labelOf(project, real), basename(real, '.md')];
  if (!file.endsWith('.md') || (name !== 'weekly' && !isWeek(name))) return undefined;
  const agent = agentOfFile(file, `${patternOf(project, project.config.reportSource)}/${name}.md`);
  return reportFolderOf(project, agent) === dirname(real) ? agent : undefined;
}

export function isJson(file: string): boolean {
  return /\.jsonc?$/i.test(file);
}

export function isMarkdown(file: string): boolean {
  return /\.(md|markdown)$/i.test(file);
}

/** A source's text, or undefined if it is not there. Any other failure is a broken file. */
export function readSource(project: Project, { path, file, twin }: SourceFile): string | undefined {
  const broken = (message: string, hint: string): HermesError =>
    brokenInput(problemWith(file, message, hint));
  if (twin) throw broken(`names the same agent as ${twin}`, 'remove or rename one of the two');
  let bytes: Buffer | undefined;
  try {
    if (project.options.confined) confine(project, realPath(path), file);
    const stats = statOf(path);
    if (!stats && realPath(path) !== join(realPath(dirname(path)), basename(path)))
      throw new Error('the link leads nowhere');
    if (stats && stats.size > LARGE_BYTES) project.options.onLargeInput?.();
    if (stats && !stats.isFile()) throw new Error('it is not a regular file');
    bytes = stats && stats.size > MAX_BYTES ? Buffer.alloc(MAX_BYTES + 1) : bytesOf(path);
  } catch (error) {
    const reason = (error as NodeJS.ErrnoException).code ?? (error as Error).message;
    throw broken(
      `cannot be read (${reason})`,
      'check who may read it, and that the source names files, as in FOLDER/*.yml',
    );
  }
  if (bytes && bytes.length > MAX_BYTES)
    throw broken('is over the size limit of 16 MB', 'move bulk data to a file of its own');
  return bytes && decode(file, bytes);
}

/** The agent whose state file this is, or would be. */
export async function agentOwning(project: Project, real: string): Promise<string | undefined> {
  const file = labelOf(project, real);
  if (!/\.(ya?ml|jsonc?|md|markdown)$/i.test(file) || (await exclusionTest(project))(file)) return undefined;
  const named = templatesOf(project)
    .map((template) => agentOfFile(file, template))
    .find((name) => candidateFiles(project, name).includes(file));
  return (
    named ??
    [...(await discoverStates(project)).sources.values()].find(({ path }) => realPath(path) === real)?.agent
  );
}

/** Where an agent should write instead of a generated file. `files` are those of the agents that there are. */
export function howToWrite(project: Project, files: string[], agent?: string): string {
  const templates = templatesOf(project);
  const fits = (template: string): boolean =>
    files.every((file) => file.endsWith(template.slice(template.indexOf('*') + 1)));
  const template = templates.find(fits);
  const own =
    template === undefined ? 'state file' : code(printable(template.replace('*', () => agent ?? '<agent>')));
  const kinds = files.length ? files : templates;
  if (kinds.every(isMarkdown)) return `Write to your own ${own}.`;
  const set = code(command('set', '--agent', agent ?? 'NAME', 'PATH=VALUE'));
  return `Write to your own ${own}, or${kinds.some(isMarkdown) ? ', if that is not Markdown,' : ''} run ${set}.`;
}
