import { dirname, resolve } from 'node:path';
import { watch } from 'chokidar';
import type { LastMerge } from '../cache/last-merge.js';
import { statOf, within } from '../fs/read.js';
import { signatureOf } from '../fs/signature.js';
import { historySignatureOf } from '../history/agent.js';
import { patternOf } from '../project/patterns.js';
import type { Project } from '../project/project.js';
import { discoverReports, discoverStates } from '../project/sources.js';
import { wakeFile } from './watchers.js';

export interface Subscription {
  close(): Promise<void>;
}

/** A pattern's folders and name, with undefined for any name. `**` ends it. */
type Shape = (string | undefined)[];

function shapeOf(project: Project, pattern: string): Shape {
  const relative = patternOf(project, pattern);
  const base = relative.startsWith('/') ? [''] : project.root.split('/');
  const parts: Shape = base;
  for (const part of relative.split('/').filter(Boolean)) {
    if (part === '..') parts.pop();
    else parts.push(part !== '**' && /[*?{[(]/.test(part) ? undefined : part);
  }
  return parts;
}

function leadsTo(shape: Shape, parts: string[]): boolean {
  const open = shape.indexOf('**');
  const fixed = open < 0 ? parts : parts.slice(0, open);
  return fixed.length <= shape.length && fixed.every((part, i) => (shape[i] ?? part) === part);
}

/**
 * Calls back when an input or an output may have changed. It watches from the root down along the
 * patterns, so that a folder that is removed and made again is picked up.
 */
export async function subscribe(
  project: Project,
  poll: boolean,
  onEvent: (output: boolean) => void,
  onError: (error: Error) => void,
): Promise<Subscription> {
  const { config, root, configFile, mergedFile, reportFolder } = project;
  const patterns = [
    ...config.sources.filter((source) => !source.startsWith('!')),
    `${config.reportSource}/*.md`,
  ];
  const files = [
    ...config.aliases.map(([, file]) => resolve(root, file)),
    configFile,
    mergedFile,
    wakeFile(project),
  ];
  const shapes = [
    ...patterns.map((pattern) => shapeOf(project, pattern)),
    ...files.map((file) => file.split('/')),
    [...reportFolder.split('/'), undefined],
  ];
  const ignored = (path: string): boolean => {
    const parts = path.split('/');
    return /\.lock$|\.(ya?ml|json|md)\.\d+$|\/(\.git|node_modules)$/.test(path) && path !== root
      ? true
      : !shapes.some((shape) => leadsTo(shape, parts));
  };
  const outside = shapes
    .map((shape) =>
      shape
        .slice(
          0,
          [...shape, undefined].findIndex((part) => part === undefined || part === '**'),
        )
        .join('/'),
    )
    .filter((base) => within(root, base) === undefined);
  const watcher = watch([root, ...outside], {
    ignored,
    ignoreInitial: true,
    atomic: false,
    backend: poll ? 'polling' : 'auto',
    pollingInterval: 250,
  });
  watcher.on('all', (_, path) => onEvent(path === mergedFile || dirname(path) === reportFolder));
  watcher.on('error', (error) => onError(error as Error));
  await new Promise<void>((ready) => watcher.once('ready', ready));
  return watcher;
}

/** Whether every file is as the last merge left it. It takes no lock and reads no file. */
export async function isAsMerged(project: Project, last: LastMerge): Promise<boolean> {
  const { sources } = await discoverStates(project);
  const reports = await discoverReports(project);
  for (const { agent, twin } of sources.values()) if (twin || !last.agents.has(agent)) return false;
  for (const [name, known] of last.agents) {
    const source = sources.get(name);
    if (known.file !== source?.file || known.signature !== signatureOf(source && statOf(source.path)))
      return false;
    if (known.historySignature !== historySignatureOf(`${project.historyFolder}/${name}`, known.segments))
      return false;
  }
  const paths = new Set([...last.files.keys(), ...reports.map(({ path }) => path)]);
  return [...paths].every((path) => last.files.get(path)?.signature === signatureOf(statOf(path)));
}
