// What merging this checkout into a git ref would do to the merged state.

import { join, relative } from 'node:path';
import { makeFolder } from '../fs/plain.js';
import { statOf, within } from '../fs/read.js';
import { findRepository, type Repository } from '../git/repository.js';
import { TrialMerge } from '../git/trial-merge.js';
import { badInput } from '../model/errors.js';
import { fingerprint } from '../model/fingerprint.js';
import { formatPath } from '../model/path.js';
import type { Fields } from '../model/value.js';
import { CONFIG_FILE } from '../project/config.js';
import { labelOf, openProject, type Project } from '../project/project.js';
import { type FieldChange, fieldChanges } from '../report/changes.js';
import type { Conflict, Party, Union } from '../union/merged.js';
import { type Current, current } from './current.js';

/** The files that a merge reads, as patterns from the top of the repository. */
function inputPatterns(project: Project, { top }: Repository): string[] {
  const { config, root, configFile } = project;
  const globs = [
    ...config.sources.filter((source) => !source.startsWith('!')),
    ...config.aliases.map(([, file]) => file),
  ];
  const prefix = relative(top, root).replace(/[*?[\\]/g, '\\$&');
  return [...globs, labelOf(project, configFile), '.hermes/state/', '.hermes/history/']
    .map((glob) => join(prefix, labelOf(project, glob).replace(/\{[^}]*\}/g, '*')))
    .flatMap((pattern) => (pattern.startsWith('../') ? [] : `/${pattern}`));
}

function lossKey({ path }: Conflict, { agent, value }: Party): string {
  return `${formatPath(path)} ${agent} ${fingerprint(value)}`;
}

/** The state after the merge, with only the conflicts that `ref` does not have already. */
export async function previewInto(
  project: Project,
  ref: string,
): Promise<{ state: Current; merged: Union; changes: FieldChange[] }> {
  const { options, workRoot: root } = project;
  const repository = findRepository(root, project.timeout);
  const configFile = options.config === undefined ? join(root, CONFIG_FILE) : project.configFile;
  if (!repository) throw badInput(`${root} is in no git repository`, 'leave out --into');
  const trial = new TrialMerge(repository, ref, inputPatterns({ ...project, root, configFile }, repository));
  const inTrial = (path: string): string => join(trial.repository.top, relative(repository.top, path));
  // What the merge leaves as it was is read once.
  let opened: Project | undefined;
  const read = (): Promise<Current> => {
    makeFolder(inTrial(root));
    const tracked = within(repository.top, configFile) !== undefined && statOf(inTrial(configFile));
    const config = options.config === undefined ? undefined : tracked ? inTrial(configFile) : configFile;
    opened = openProject({ root: inTrial(root), config }, opened?.cache);
    return current(opened, { preview: true });
  };
  try {
    const before = (await read()).view.whole;
    trial.merge();
    const state = await read();
    const after = state.view.whole;
    const known = new Set(
      before.conflicts.flatMap((conflict) => conflict.losers.map((loser) => lossKey(conflict, loser))),
    );
    const conflicts = after.conflicts.filter((conflict) =>
      conflict.losers.some((loser) => !known.has(lossKey(conflict, loser))),
    );
    return {
      state,
      merged: { ...after, conflicts },
      changes: fieldChanges(before.root.value as Fields, after.root.value as Fields),
    };
  } finally {
    trial.close();
  }
}
