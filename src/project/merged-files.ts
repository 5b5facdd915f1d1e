// Which files the last merge read, as STATE.md lists them. That outlasts the cache, and a change of the config.

import { resolve } from 'node:path';
import { literal } from '../formats/markdown-emit.js';
import { cachedBytes, statOf } from '../fs/read.js';
import { type Agent, hasLastGood } from '../history/agent.js';
import { type Problem, problemWith } from '../model/errors.js';
import { exclusionTest } from './patterns.js';
import type { Project } from './project.js';

function listing(project: Project): string {
  return cachedBytes(project.mergedFile)?.toString() ?? '';
}

/** Gives a test for whether STATE.md has values from a file. */
export function mergedFiles(project: Project): (file: string) => boolean {
  let listed: string | undefined;
  return (file) => {
    listed ??= listing(project);
    return listed.includes(`| ${literal(file)} |`) && !listed.includes(`| ${literal(file)} | 0`);
  };
}

/** Files that are about to count as deleted though they are still there, since a change of the sources has left them out. */
export async function filesLeftOut(project: Project, agents: Agent[]): Promise<Problem[]> {
  const leaving = agents.filter((agent) => !agent.source && hasLastGood(agent));
  if (leaving.length === 0) return [];
  const [listed, isExcluded] = [listing(project), await exclusionTest(project)];
  const inUse = new Set(agents.map(({ source }) => source?.file));
  return leaving.flatMap(({ name }) => {
    const row = listed
      .split(`\n| ${literal(name)} | `)
      .slice(1)
      .at(-1);
    const file = row?.split(' | ')[0]?.replace(/^`|`$/g, '');
    if (!file || inUse.has(file) || isExcluded(file) || !statOf(resolve(project.root, file))) return [];
    return problemWith(
      file,
      `matches no source any more, so ${name}'s fields leave the state`,
      'put its pattern back in shared_state.source, which can be a list',
    );
  });
}
