import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { Cache } from '../cache/cache.js';
import { CacheFolder } from '../cache/folder.js';
import { bytesOf, cachedBytes, decode, namesIn, realPath, statOf, within } from '../fs/read.js';
import { matchedByIgnore } from '../git/ignore.js';
import { findRepository, type Repository, sharedRoot } from '../git/repository.js';
import { type Duration, millisOf } from '../model/duration.js';
import { badInput } from '../model/errors.js';
import { Rules } from '../union/rules.js';
import { aliasedAgent } from './agents.js';
import { CONFIG_FILE, type Config, parseConfig } from './config.js';

export interface ProjectOptions {
  /** By default `HERMES_STATE_ROOT`, else the nearest folder upward with `hermes.config.yaml` or `.hermes/state/`. */
  root?: string;
  config?: string;
  /** How long any wait may last. The default is 30 seconds. */
  timeout?: Duration;
  /** Refuse every path that leads out of the root. */
  confined?: boolean;
  /** @internal Take a stated root only as the folder to search from, so that no project is made there. */
  search?: boolean;
  /** What a relative path starts from. By default, the current folder. */
  cwd?: string;
  /** Called before input is read that takes hundreds of megabytes to merge. */
  onLargeInput?(): void;
}

export interface Project {
  options: ProjectOptions;
  root: string;
  /** The root's place in the worktree that the command runs in. Leases and shared files are named from here. */
  workRoot: string;
  /** False if the root is only the current folder, in which no project was found. */
  found: boolean;
  configFile: string;
  configText: string;
  config: Config;
  rules: Rules;
  /** By agent: after how many milliseconds of silence it is overdue. */
  expectEvery: ReadonlyMap<string, number>;
  repository: Repository | undefined;
  /** In milliseconds. */
  timeout: number;
  mergedFile: string;
  reportFolder: string;
  historyFolder: string;
  runFolder: string;
  /** The root as all worktrees see it: leases, claims, buckets and named locks live under it. */
  sharedRoot: string;
  sharedRun: string;
  cache: Cache;
}

const ROOT_VARIABLE = 'HERMES_STATE_ROOT';

export function statedRoot({ root }: ProjectOptions): string | undefined {
  return root ?? (process.env[ROOT_VARIABLE] || undefined);
}

/** A write or a claim in the wrong folder would start a second project, in which everything is still to do. */
export function requireProject({ found, root }: Project): void {
  if (found) return;
  throw badInput(
    `there is no project in ${root} or above it`,
    `give --root FOLDER or set ${ROOT_VARIABLE}; to start a project here, run "hermes-state init"`,
  );
}

export function findRoot(start: string): string | undefined {
  // An agent in a subfolder may save its file under a `.hermes/state/` there. That must not start a second project.
  let unused: string | undefined;
  for (let folder = start; ; folder = dirname(folder)) {
    if (statOf(join(folder, CONFIG_FILE))) return folder;
    // ~/.hermes is Hermes's home, and whatever it keeps there is no project.
    if (folder !== homedir() && statOf(join(folder, '.hermes/state'))?.isDirectory()) {
      if (['history', 'claims', 'run'].some((name) => statOf(join(folder, '.hermes', name)))) return folder;
      unused ??= folder;
    }
    // `.hermes/.git` is ours, and no repository. Nor is the empty `.git` that Codex's sandbox mounts in its folder.
    const dotGit = join(folder, '.git');
    const isTop = basename(folder) !== '.hermes' && (statOf(dotGit)?.isFile() || namesIn(dotGit).length > 0);
    if (isTop || folder === dirname(folder)) return unused;
  }
}

export function rulesOf(config: Config): Rules {
  const fields = config.fields.map(([pattern, rule]): Config['fields'][number] => [
    pattern,
    typeof rule === 'object' && 'owner' in rule ? { owner: aliasedAgent(config, rule.owner) } : rule,
  ]);
  // Every hand-written STATE.md has a title of its own, and that is no conflict.
  if (config.sources.some((source) => source.endsWith('.md'))) fields.unshift(['title', 'per_agent']);
  return new Rules(fields, config.timestampKeys);
}

/**
 * In a linked worktree, the main one's project is opened instead if its config says so, or git ignores its state. It takes over
 * an `earlier` opening's cache, unless the settings have changed.
 */
export function openProject(options: ProjectOptions = {}, earlier?: Cache): Project {
  const own = openAt(options, earlier);
  const { repository, root, sharedRoot: shared, found } = own;
  if (!repository || repository.gitDir === repository.commonDir || options.config !== undefined) return own;
  const mainRoot = found ? shared : findRoot(shared);
  if (!mainRoot) return own;
  const isOnlyInMain = !hasHistory(root) && statOf(join(mainRoot, '.hermes')) !== undefined;
  if (!isOnlyInMain && !cachedBytes(join(mainRoot, CONFIG_FILE))?.includes('worktrees')) return own;
  const main = openAt({ ...options, root: mainRoot }, earlier);
  const workRoot = resolve(root, relative(shared, mainRoot));
  return sharingState(main, [root]).length ? { ...main, options, workRoot } : own;
}

function hasHistory(root: string): boolean {
  return statOf(join(root, '.hermes/history')) !== undefined;
}

/** Of a project's roots in linked worktrees, those that use the main one's state. A state file that is saved there does not change that. */
export function sharingState(main: Project, roots: string[]): string[] {
  if (main.config.worktrees) return roots;
  const unused = roots.filter((root) => !hasHistory(root));
  return unused.length && statOf(join(main.root, '.hermes')) && ignoresState(main) ? unused : [];
}

/** A state that git ignores could never leave a linked worktree, and would be deleted with it. */
function ignoresState({ repository, root, config }: Project): boolean {
  if (!repository) return false;
  const sources = config.sources.filter((source) => !source.startsWith('!'));
  const samples = sources.map((source) =>
    relative(repository.top, resolve(root, source.replace(/\*+/g, 'agent'))),
  );
  return matchedByIgnore(repository, samples)?.size === new Set(samples).size;
}

function openAt(options: ProjectOptions, earlier: Cache | undefined): Project {
  const cwd = options.cwd ?? process.cwd();
  const stated = statedRoot(options);
  const start = realPath(resolve(cwd, stated ?? '.'));
  if (!statOf(start)?.isDirectory())
    throw badInput(`the root ${start} is not a folder`, `check --root and ${ROOT_VARIABLE}`);
  const isSearched = stated === undefined || (options.search && options.config === undefined);
  const nearest = isSearched ? findRoot(stated === undefined ? cwd : start) : start;
  const root = nearest === undefined ? start : realPath(nearest);
  const configFile = options.config === undefined ? join(root, CONFIG_FILE) : resolve(cwd, options.config);
  const label = within(root, configFile) ?? configFile;
  const bytes = statOf(configFile)?.isFile() ? bytesOf(configFile) : undefined;
  if (!bytes && options.config !== undefined)
    throw badInput(`there is no config file ${label}`, 'check --config');
  const configText = bytes ? decode(label, bytes) : '';
  const [runFolder, historyFolder] = [join(root, '.hermes/run'), join(root, '.hermes/history')];
  const cacheFolder = new CacheFolder(runFolder);
  const config = cacheFolder.read<Config>('config', configText) ?? parseConfig(label, configText);
  const { sources, fields, aliases, timestampKeys, timezone = 'UTC' } = config;
  const settings = JSON.stringify([root, sources, fields, aliases, timestampKeys, config.timezone]);
  const timeout = millisOf(options.timeout ?? 30, 'the timeout');
  const repository = findRepository(root, timeout);
  const shared = repository ? sharedRoot(repository, root) : root;
  const project: Project = {
    options,
    root,
    workRoot: root,
    found: nearest !== undefined || (bytes !== undefined && realPath(dirname(configFile)) === root),
    configFile,
    configText,
    config,
    rules: rulesOf(config),
    expectEvery: new Map(config.expectEvery.map(([name, every]) => [aliasedAgent(config, name), every])),
    repository,
    timeout,
    mergedFile: realPath(resolve(root, config.merged)),
    reportFolder: realPath(resolve(root, config.reportFolder)),
    historyFolder,
    runFolder,
    sharedRoot: shared,
    sharedRun: join(shared, '.hermes/run'),
    cache:
      earlier?.settings === settings ? earlier : new Cache(cacheFolder, settings, historyFolder, timezone),
  };
  if (options.confined) {
    const ours = ['.gitignore', 'history', 'claims', 'run', 'rescued', '.git'].map(
      (name) => `.hermes/${name}`,
    );
    for (const path of [...ours, config.merged, config.reportFolder, config.leasing.folder]) {
      confine(project, realPath(resolve(root, path)), path);
    }
  }
  return project;
}

/** Spares the next process checking the config, unless that holds a password. */
export function rememberConfig({ cache: { folder }, config, configText }: Project, mode: number): void {
  if (!config.redis.url && !folder.read('config', configText))
    folder.remember('config', configText, config, mode);
}

/** A path as messages and outputs show it. */
export function labelOf({ root }: Project, path: string): string {
  return path.startsWith(`${root}/`) ? path.slice(root.length + 1) : path;
}

export function confine(project: Project, real: string, spelled: string): string {
  if (
    !project.options.confined ||
    (within(project.workRoot, real) ?? within(project.root, real)) !== undefined
  )
    return real;
  throw badInput(`${spelled} leads outside the project root`, 'use a path inside the project');
}

/** Where a path that a caller gave really leads. */
export function resolvePath(project: Project, path: string): string {
  if (path === '' || path.includes('\0')) throw badInput(`${JSON.stringify(path)} is not a path`);
  // Not normalised first: `link/..` is the parent of where the link leads.
  const spelled = isAbsolute(path) ? path : `${project.options.cwd ?? process.cwd()}/${path}`;
  return confine(project, realPath(spelled), path);
}

export function isGenerated({ mergedFile, reportFolder }: Project, real: string): boolean {
  return real === mergedFile || (dirname(real) === reportFolder && /^\d{4}-W\d\d\.md$/.test(basename(real)));
}

/** Whether a path is among the records that only the tool writes. */
export function isRecord({ root, config }: Project, real: string): boolean {
  const folders = ['.hermes/history', '.hermes/claims', '.hermes/run', '.hermes/.git', config.leasing.folder];
  if (real.endsWith('.lock') && [join(root, '.hermes'), join(root, '.hermes/state')].includes(dirname(real)))
    return true;
  return folders.some((folder) => within(resolve(root, folder), real) !== undefined);
}
