// What the build and the tests fill in for src/cache/build.ts.
import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import fastGlob from 'fast-glob';

const cwd = fileURLToPath(new URL('..', import.meta.url));
const texts = fastGlob
  .sync(['src/**/*.ts', 'package.json'], { cwd })
  .sort()
  .map((file) => readFileSync(`${cwd}/${file}`, 'utf8').replaceAll('\r\n', '\n'));

export const SOURCE_DIGEST = JSON.stringify(hash('sha256', texts.join('\0')).slice(0, 16));
