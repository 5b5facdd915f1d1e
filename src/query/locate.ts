import { locator } from '../formats/yaml-locate.js';
import { remembered } from '../model/groups.js';
import { parsePath } from '../model/path.js';
import type { Project } from '../project/project.js';
import { discoverStates, readSource } from '../project/sources.js';

export interface FileLine {
  file: string;
  line: number;
}

/** Gives a function that finds where an agent's file says a field. */
export async function fieldFinder(
  project: Project,
): Promise<(agent: string, path: string) => FileLine | undefined> {
  const { sources } = await discoverStates(project);
  const locators = new Map<string, ReturnType<typeof locator>>();
  return (agent, path) => {
    const source = sources.get(agent);
    if (!source) return undefined;
    try {
      const locate = remembered(locators, agent, () => locator(readSource(project, source) ?? ''));
      return { file: source.file, line: locate(parsePath(path)) };
    } catch {
      // A broken file or a Markdown one has no line to offer.
      return { file: source.file, line: 1 };
    }
  };
}
