// What the config's globs say, with no search.

import { normalize, resolve } from 'node:path';
import { agentOfFile } from './agents.js';
import { labelOf, type Project } from './project.js';

/** A pattern relative to the root, so that the root's own name is never read as a glob. */
export function patternOf(project: Project, pattern: string): string {
  return labelOf(project, normalize(pattern)).replace(/\/$/, '');
}

export function excludedPatterns(project: Project): string[] {
  return project.config.sources.flatMap((source) =>
    source.startsWith('!') ? patternOf(project, source.slice(1)) : [],
  );
}

/** The patterns in which one `*` stands for the agent, so that a file can be named without a search. */
export function templatesOf(project: Project): string[] {
  return project.config.sources.flatMap((source) => {
    const pattern = patternOf(project, source).replace('**/', '');
    const [, lead, choices] = /^(.*)\{([\w.,]+)\}$/.exec(pattern) ?? [];
    const patterns = choices ? choices.split(',').map((choice) => lead + choice) : [pattern];
    return patterns.filter((one) => /^[^*?{[!]*\*[^*?{[]*$/.test(one));
  });
}

/** The files that would be an agent's, as far as the config's patterns name them with no search. */
export function candidateFiles(project: Project, agent: string): string[] {
  const { aliases } = project.config;
  const named = [
    ...aliases.map(([, file]) => [labelOf(project, resolve(project.root, file)), file]),
    ...templatesOf(project).flatMap((template) => {
      const [before = ''] = template.slice(template.lastIndexOf('/', template.indexOf('*')) + 1).split('*');
      return [[template.replace('*', () => agent.slice(before.length)), template]];
    }),
  ] as [file: string, pattern: string][];
  return [
    ...new Set(named.filter(([file, pattern]) => agentOfFile(file, pattern) === agent).map(([file]) => file)),
  ];
}

/** Gives a test for whether a `!` pattern of the config excludes a file. */
export async function exclusionTest(project: Project): Promise<(file: string) => boolean> {
  const patterns = excludedPatterns(project);
  if (patterns.length === 0) return () => false;
  const { default: micromatch } = await import('micromatch');
  return (file) =>
    micromatch.isMatch(
      file,
      patterns.flatMap((one) => [one, `${one}/**`]),
      { dot: true },
    );
}
