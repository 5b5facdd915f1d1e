import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fastGlob from 'fast-glob';
import { expect, test } from 'vitest';
import { toJson } from '../src/model/plain.ts';
import { Rules } from '../src/union/rules.ts';
import { View } from '../src/union/view.ts';
import { CHECKOUT } from './support/project.js';
import { fieldsOf, jsonOf } from './support/values.js';

const read = (file) => readFileSync(join(CHECKOUT, file), 'utf8');
const files = (...patterns) => fastGlob.sync(patterns, { cwd: CHECKOUT, onlyFiles: false });

test('imports point down only', () => {
  const layers =
    'cli mcp index state setup brief write coordination watch merge report record project history git fs union formats model';
  const layerOf = (file) => layers.split(' ').indexOf(file.split(/[/.]/)[1]);
  const upward = files('src/**/*.ts').flatMap((file) =>
    [...read(file).matchAll(/(?:from |import\()'(\.[^']+)'/g)]
      .map(([, target]) => join(dirname(file), target))
      .filter((target) => layerOf(target) < layerOf(file))
      .map((target) => `${file} -> ${target}`),
  );
  expect(upward).toEqual([]);
});

test('the library exports what its page names, and nothing else', async () => {
  const exported = Object.keys(await import('../src/index.ts')).sort();
  expect(exported).toEqual(['HermesError', 'OutcomeUnknown', 'guard', 'open', 'toJson', 'word']);
  for (const name of exported) expect(read('docs/library.md')).toContain(`\`${name}`);
});

test('every link in the docs leads somewhere', () => {
  const known = new Set(files('*', '{bench,docs,fixtures,recipes,skills}/**'));
  const anchors = (file) =>
    [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const dead = files('*.md', 'docs/*.md').flatMap((file) =>
    [...read(file).matchAll(/\]\(([^)#]*)#?([^)]*)\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(file), path) : file;
      return known.has(target) && (!anchor || anchors(target).includes(anchor)) ? [] : `${file}: ${link}`;
    }),
  );
  expect(dead).toEqual([]);
});

test('the examples of the merge rules are true', () => {
  const rows = [
    ...read('docs/merge-rules.md').matchAll(/^\| `(.+?)` \| `(.+?)` \| `(.+?)` \| (yes|no) \|/gm),
  ];
  expect(rows).toHaveLength(11);
  for (const [, a, b, result, conflict] of rows) {
    const sides = [a, b].map((text, at) => ({
      agent: `agent${at}`,
      value: fieldsOf(text),
      stamps: { stamp: { at, source: 'mtime' } },
    }));
    const { root, conflicts } = new View(sides, new Rules()).whole;
    expect([toJson(root.value), conflicts.length]).toEqual([jsonOf(result), Number(conflict === 'yes')]);
  }
});
