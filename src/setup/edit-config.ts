// Changes to the config that keep its comments, and every byte that they are not about.

import { join } from 'node:path';
import { parseYaml } from '../formats/yaml.js';
import { spliceYaml } from '../formats/yaml-splice.js';
import { replaceFiles } from '../fs/atomic.js';
import { bytesOf, decode } from '../fs/read.js';
import { setField } from '../model/edit.js';
import { valueAt } from '../model/tree.js';
import { clone, type Path, type Value } from '../model/value.js';
import { parseConfig } from '../project/config.js';
import { locked } from '../project/locks.js';
import { labelOf, type Project } from '../project/project.js';

/** Checks the result, so that no change leaves a config that cannot be read. */
export function withSettings(file: string, text: string, settings: [Path, Value][]): string {
  const parsed = parseYaml(file, text);
  const fields = clone(parsed.fields ?? new Map());
  for (const [path, value] of settings) {
    // A section that is left empty is null.
    for (let length = 1; length < path.length; length++)
      if (valueAt(fields, path.slice(0, length)) === null) setField(fields, path.slice(0, length), new Map());
    setField(fields, path, value);
  }
  const edited = spliceYaml(file, text, parsed, fields).text;
  parseConfig(file, edited);
  return edited;
}

export function changeConfig(
  project: Project,
  settings: [Path, Value][],
  prepare = (text: string): string => text,
): Promise<void> {
  const { configFile, runFolder } = project;
  return locked(project, join(runFolder, 'config'), { purpose: 'config' }, (lock) => {
    const file = labelOf(project, configFile);
    const text = prepare(decode(file, bytesOf(configFile) ?? Buffer.alloc(0)));
    replaceFiles(lock, [{ path: configFile, data: withSettings(file, text, settings) }]);
  });
}
