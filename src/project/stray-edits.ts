// What someone wrote into STATE.md itself. The next merge replaces the file, so the lines are kept
// beside the history, where every clone has them. Once dismissed they are not shown, but their done keys still count.

import { renameSync } from 'node:fs';
import { join } from 'node:path';
import type { FileWrite } from '../fs/atomic.js';
import { namesIn, textOf, unlessMissing } from '../fs/read.js';
import { quietly, refuseNewer } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import type { EditedLines } from '../render/advice.js';
import { labelOf, type Project } from './project.js';

const FORMAT = 1;
const DISMISSED = '.dismissed';

function folderOf({ historyFolder }: Project): string {
  return join(historyFolder, '.edits');
}

function filesOf(project: Project, withDismissed = false): string[] {
  return namesIn(folderOf(project))
    .filter((name) => name.endsWith('.json') || (withDismissed && name.endsWith(DISMISSED)))
    .sort()
    .map((name) => join(folderOf(project), name));
}

/** A file is named after its content, so two clones that find one edit do not conflict. */
export function writeOfEdit(project: Project, edit: EditedLines, mode: number): FileWrite {
  const data = `${JSON.stringify({ format: FORMAT, ...edit })}\n`;
  return { path: join(folderOf(project), `${digest(data)}.json`), data, mode };
}

/** By file. */
export function strayEdits(project: Project, withDismissed = false): Map<string, EditedLines> {
  const linesOf = (data: unknown): string[] => (Array.isArray(data) ? data.map(String) : []);
  return new Map(
    filesOf(project, withDismissed).map((path) => {
      const text = textOf(path) ?? '';
      // A record that is damaged is shown as it is.
      const { format = FORMAT, added = [text], removed } = quietly(() => JSON.parse(text)) ?? {};
      refuseNewer('edit', labelOf(project, path), format, FORMAT);
      return [path, { added: linesOf(added), removed: linesOf(removed) }];
    }),
  );
}

/** Gives the edits that there were. */
export function dismissEdits(project: Project, dryRun = false): EditedLines[] {
  const edits = strayEdits(project);
  if (!dryRun) for (const file of edits.keys()) unlessMissing(() => renameSync(file, file + DISMISSED));
  return [...edits.values()];
}

/** A hand-written STATE.md that has been imported is no edit when the next merge replaces it. */
export function noteImported({ cache }: Project, text: string): void {
  cache.folder.remember('imported', digest(text), true);
}

export function wasImported({ cache }: Project, text: string): boolean {
  return cache.folder.read('imported', digest(text)) !== undefined;
}
