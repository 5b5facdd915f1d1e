// Where worktrees share one state, only the main worktree's files are merged.

import { join, relative, resolve } from 'node:path';
import { cachedBytes, statOf, textDigest, textOf } from '../fs/read.js';
import { linkedWorktrees } from '../git/repository.js';
import type { Agent } from '../history/agent.js';
import { type Problem, problemWith } from '../model/errors.js';
import { type Project, sharingState } from '../project/project.js';
import { discoverReports, discoverStates } from '../project/sources.js';

/** Milliseconds in which a new worktree's files are written. */
const CHECKOUT_TIME = 2000;

function hasHad({ history, heads: [head] }: Agent, hash: string): boolean {
  if (head?.hash === hash) return true;
  for (const entry of history.ancestry(head?.id)) if (entry.hash === hash) return true;
  return false;
}

/** The state files of linked worktrees that hold what the main one's never has. */
export async function editsInWorktrees(project: Project, agents: Agent[]): Promise<Problem[]> {
  const { repository, root } = project;
  if (!repository || repository.gitDir !== repository.commonDir) return [];
  const byName = new Map(agents.map((agent) => [agent.name, agent]));
  const problems: Problem[] = [];
  const roots = linkedWorktrees(repository).map((top) => join(top, relative(repository.top, root)));
  for (const linked of sharingState(project, roots)) {
    const there = { ...project, root: linked };
    const { sources } = await discoverStates(there);
    const copy = join(there.root, relative(root, project.mergedFile));
    if (there.root === project.workRoot && copy !== project.mergedFile && statOf(copy))
      problems.push(
        problemWith(
          copy,
          'is a copy that no merge keeps current',
          `read ${project.mergedFile}; "hermes-state init --worktrees" there keeps it out of git`,
        ),
      );
    const madeAt = statOf(resolve(linked, relative(root, repository.top), '.git'))?.mtimeMs ?? 0;
    for (const { path, file } of await discoverReports(there)) {
      const main = resolve(root, file);
      const isNew =
        (statOf(path)?.mtimeMs ?? 0) > Math.max(madeAt + CHECKOUT_TIME, statOf(main)?.mtimeMs ?? 0);
      if (!statOf(main) || (isNew && textOf(path) !== textOf(main)))
        problems.push(
          problemWith(
            path,
            'was written in a linked worktree, whose reports are not merged',
            `write ${main} instead`,
          ),
        );
    }
    for (const { agent: name, path, file } of sources.values()) {
      const [agent, text] = [byName.get(name), cachedBytes(path)?.toString()];
      if (text === undefined || agent?.withheld || (agent && hasHad(agent, textDigest(text)))) continue;
      const hint = `make the change in ${resolve(root, file)}, or with "hermes-state set"; then delete this copy, or restore it with git`;
      problems.push(
        problemWith(path, 'was edited in a linked worktree, whose state files are not merged', hint),
      );
    }
  }
  return problems;
}
