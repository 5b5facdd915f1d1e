import { HermesError } from '../model/errors.js';
import type { Project } from '../project/project.js';
import { strayEdits } from '../project/stray-edits.js';
import type { EditedLines } from '../render/advice.js';
import { examine } from './outputs.js';
import { planMerge } from './plan.js';

/** The edits of STATE.md that nobody has dismissed, also one that no merge has found yet. */
export async function openEdits(project: Project): Promise<EditedLines[]> {
  const { mergedFile, cache } = project;
  try {
    if (examine(project, mergedFile, cache.lastMerge.load().files.get(mergedFile)).foreign)
      return (await planMerge(project, { preview: true })).edits;
  } catch (error) {
    // What stops a merge does not stop a reader, and the edited file stays until a merge can run.
    if (!(error instanceof HermesError)) throw error;
  }
  return [...strayEdits(project).values()];
}
