import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { statOf } from '../fs/read.js';

/** A file that ships in this package, whether we run from the bundle, the library or the source. */
export function packageFile(name: string): string {
  let folder = dirname(fileURLToPath(import.meta.url));
  while (!statOf(join(folder, 'package.json')) && folder !== dirname(folder)) folder = dirname(folder);
  return join(folder, name);
}

/** Read by its path: in Yarn's zip files, a descriptor cannot be read. */
export function packageText(name: string): string {
  return readFileSync(packageFile(name), 'utf8');
}

export function packageVersion(): string {
  return JSON.parse(packageText('package.json')).version;
}
