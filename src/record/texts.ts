// History holds values, not texts. So that `undo` can put prose and comments back as they were, the last
// few texts that have any are kept under run/.

import { join } from 'node:path';
import { keepNewest, overwrite } from '../fs/plain.js';
import { cachedBytes, textDigest } from '../fs/read.js';
import { commitsOf } from '../git/file-log.js';
import type { Agent, SourceFile } from '../history/agent.js';
import { quietly } from '../model/errors.js';
import type { Project } from '../project/project.js';
import { isMarkdown } from '../project/sources.js';

const MAX_TEXTS = 16;

function folderOf({ runFolder }: Project, agent: string): string {
  return join(runFolder, 'texts', agent);
}

export function keepText(project: Project, { name: agent, source, unrecorded }: Agent): void {
  const { text, hash } = unrecorded ?? {};
  if (!text || !hash || !(isMarkdown(source?.file ?? '') || text.includes('# '))) return;
  // If this fails, `undo` can do with the values.
  quietly(() => {
    overwrite(join(folderOf(project, agent), hash), text, 0o600);
    keepNewest(folderOf(project, agent), MAX_TEXTS);
  });
}

/** The text of a version of a state file, if it was kept or committed. */
export function textWith(project: Project, { agent, path }: SourceFile, hash: string): string | undefined {
  const kept = /^\w+$/.test(hash) ? cachedBytes(join(folderOf(project, agent), hash))?.toString() : undefined;
  if (kept !== undefined && textDigest(kept) === hash) return kept;
  return commitsOf(project.repository, { path }).find((commit) => commit.hash === hash)?.text ?? undefined;
}
