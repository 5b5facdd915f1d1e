import { distance } from 'fastest-levenshtein';
import type { Project } from '../project/project.js';
import { discoverStates } from '../project/sources.js';

function isTypo(name: string, other: string): boolean {
  const [a, b] = [name.toLowerCase(), other.toLowerCase()];
  if (a === b) return true;
  // Teams number and letter their agents, and short names are all alike.
  const stem = (text: string): string => text.replace(/\d+|[-_].$/g, '');
  if (Math.max(a.length, b.length) < 4 || stem(a) === stem(b)) return false;
  const slips = distance(a, b);
  return slips === 1 || (slips === 2 && [...a].sort().join() === [...b].sort().join());
}

/** What to tell an agent on its first write, if its name is one slip from another agent's. */
export async function nameWarnings(project: Project, name: string): Promise<string[]> {
  const names = [...(await discoverStates(project)).sources.keys()];
  const near = names.find((other) => other !== name && isTypo(name, other));
  return near === undefined
    ? []
    : [
        `${name} is a new agent, one typo from ${near}. If you are ${near}, write again under that name, and delete ${name}'s file`,
      ];
}
