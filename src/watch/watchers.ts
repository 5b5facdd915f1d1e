import { join } from 'node:path';
import { mark } from '../fs/plain.js';
import { announce, notesOf, type Presence } from '../fs/presence.js';
import { sweep } from '../fs/temps.js';
import { prepareRun } from '../project/locks.js';
import type { Project } from '../project/project.js';

function folderOf({ runFolder }: Project): string {
  return join(runFolder, 'watchers');
}

export function wakeFile({ runFolder }: Project): string {
  return join(runFolder, 'wake');
}

export function announceWatcher(project: Project): Presence {
  prepareRun(project);
  sweep(folderOf(project));
  return announce(folderOf(project), 'watch', String(process.pid));
}

/** The pids of the watchers of this root. */
export function watchersOf(project: Project): number[] {
  return notesOf(folderOf(project), 'watch').map(Number);
}

/** Tells the watchers that history has changed, which they do not watch. False if there are none. */
export function wakeWatchers(project: Project): boolean {
  if (watchersOf(project).length === 0) return false;
  mark(wakeFile(project));
  return true;
}
