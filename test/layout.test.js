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

/** By source file: those that it imports, for their types too. */
const imports = new Map(
  files('src/**/*.ts').map((file) => [
    file,
    [...read(file).matchAll(/(?:from |import\()'(\.[^']+)\.js'/g)].map(([, target]) =>
      join(dirname(file), `${target}.ts`),
    ),
  ]),
);
const folderOf = (file) => file.split(/[/.]/)[1];
const importsWhere = (test) =>
  [...imports].flatMap(([file, targets]) =>
    targets.filter((target) => test(file, target)).map((target) => `${file} -> ${target}`),
  );

test('imports point down the list in docs/architecture.md', () => {
  const rows = read('docs/architecture.md')
    .split('## Folders')[1]
    .split('\n## ')[0]
    .match(/^\| `.*?\|/gm);
  const layers = rows.flatMap((row) => row.match(/(?<=`)\w+(?=[/.])/g));
  expect([...new Set([...imports.keys()].map(folderOf))].sort()).toEqual(layers.toSorted());
  const layerOf = (file) => layers.indexOf(folderOf(file));
  expect(importsWhere((file, target) => layerOf(target) < layerOf(file))).toEqual([]);
});

test('no file imports itself by way of others', () => {
  const left = new Map(imports);
  for (let size = 0; size !== left.size; ) {
    size = left.size;
    for (const [file, targets] of left) if (!targets.some((target) => left.has(target))) left.delete(file);
  }
  expect([...left.keys()]).toEqual([]);
});

test('only a view asks the union, and only the union picks a winner', () => {
  const isInner = (target) => /^src\/union\/(union|decide)\.ts$/.test(target);
  expect(importsWhere((file, target) => isInner(target) && folderOf(file) !== 'union')).toEqual([]);
});

test('the CLI and the MCP server reach a project through the library alone', () => {
  const inner = /^src\/(brief|watch|merge|query|record|infer|cache|history)\/|project\/project|session/;
  expect(
    importsWhere((file, target) => ['cli', 'mcp'].includes(folderOf(file)) && inner.test(target)),
  ).toEqual([]);
});

test('the library exports what its page names, and nothing else', async () => {
  const exported = Object.keys(await import('../src/index.ts')).sort();
  expect(exported).toEqual(['HermesError', 'OutcomeUnknown', 'guard', 'hook', 'open', 'toJson', 'word']);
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
