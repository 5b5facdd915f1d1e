// History holds values, not texts. So that `undo` can put prose and comments back as they were, the last
// few texts that have any are kept under run/.

import { join } from 'node:path';
import { keepNewest, overwrite } from '../fs/plain.js';
import { cachedBytes, textDigest } from '../fs/read.js';
import { commitsAfter } from '../git/file-log.js';
import { headCommit } from '../git/run.js';
import type { Agent, SourceFile } from '../history/agent.js';
import { quietly } from '../model/errors.js';
import type { Project } from '../project/project.js';
import { isMarkdown } from '../project/sources.js';

const MAX_TEXTS = 16;

export interface KeptText {
  agent: string;
  hash: string;
  text: string;
}

function folderOf({ runFolder }: Project, agent: string): string {
  return join(runFolder, 'texts', agent);
}

export function textToKeep({ name, source, unrecorded }: Agent): KeptText | [] {
  const { text, hash } = unrecorded ?? {};
  return text && hash && (isMarkdown(source?.file ?? '') || text.includes('# '))
    ? { agent: name, hash, text }
    : [];
}

export function keepText(project: Project, { agent, hash, text }: KeptText): void {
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
  const { repository } = project;
  const tracked = { path };
  const commits =
    repository && commitsAfter(repository, headCommit(repository), [tracked]).get(tracked)?.commits;
  return commits?.find((commit) => commit.hash === hash)?.text ?? undefined;
}
