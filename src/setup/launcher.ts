// How a harness's files start hermes-state, in any clone, worktree or subfolder.

import { join, relative } from 'node:path';
import { statOf, statOrBroken } from '../fs/read.js';
import { shellWord } from '../model/text.js';
import type { Project } from '../project/project.js';

export const SERVER = 'hermes-state';
export const REDIS = 'HERMES_STATE_REDIS_URL';

/** What this release or an earlier one puts before a subcommand. Lines of that shape are ours to bring up to date. */
export const OUR_START =
  /^(command -v \S+ >\/dev\/null \|\| exit 1; |sh -c )?(PATH=.*:\$PATH" )?(exec |npx --no |yarn )?hermes-state /;

export function isOnPath(): boolean {
  const folders = process.env.PATH?.split(':') ?? [];
  return folders.some((folder) => !folder.includes('node_modules') && statOrBroken(join(folder, SERVER)));
}

export function isInstalledIn({ root }: Project): boolean {
  return 'pnp' in process.versions || statOf(join(root, 'node_modules/.bin', SERVER)) !== undefined;
}

export interface Launcher {
  /** The ways for a model to spell the command. */
  spellings: string[];
  server: { command: string; args: string[] };
  /** A line for a shell. */
  line(words: string): string;
}

/**
 * The project's own copy is found through the PATH: `npx` takes ten times as long as a hook, and finds nothing in a linked
 * worktree. `folder` is the shell's word for the folder in which the harness was started.
 */
export function launcherFor(project: Project, folder = '.'): Launcher {
  if (!isInstalledIn(project))
    return {
      spellings: [SERVER],
      server: { command: SERVER, args: ['mcp'] },
      line: (words) => `${SERVER} ${words}`,
    };
  // Yarn's Plug'n'Play has no file to run.
  if ('pnp' in process.versions)
    return {
      spellings: [`yarn ${SERVER}`],
      server: { command: 'yarn', args: [SERVER, 'mcp'] },
      line: (words) => `yarn ${SERVER} ${words}`,
    };
  const { repository, root } = project;
  const bin = shellWord(join(relative(repository?.top ?? root, root), 'node_modules/.bin'));
  const path = `PATH="${folder}/node_modules/.bin:$(git rev-parse --git-common-dir 2>/dev/null)/../"${bin}":$PATH"`;
  return {
    // Without `--no`, npx would fetch a package of this name where it finds none.
    spellings: [SERVER, `npx --no ${SERVER}`],
    server: { command: 'sh', args: ['-c', `${path} exec ${SERVER} mcp`] },
    line: (words) => `${path} ${SERVER} ${words}`,
  };
}
