import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { parseYaml } from '../../src/formats/yaml.ts';
import { emitBlock, emitFlow } from '../../src/formats/yaml-emit.ts';
import { spliceKnownYaml } from '../../src/formats/yaml-parts.ts';
import { spliceYaml } from '../../src/formats/yaml-splice.ts';
import { setField, unsetField } from '../../src/model/edit.ts';
import { parsePath } from '../../src/model/path.ts';
import { toJson, toPlain } from '../../src/model/plain.ts';
import { clone, identity } from '../../src/model/value.ts';
import { lacks } from '../support/programs.js';
import { awkwardFields, fields, fieldsOf } from '../support/values.js';

const splice = (text, next) => spliceYaml('a.yml', text, parseYaml('a.yml', text), next).text;

function edit(text, path, yaml) {
  const next = clone(fieldsOf(text) ?? new Map());
  if (yaml === undefined) unsetField(next, parsePath(path));
  else setField(next, parsePath(path), fieldsOf(`v: ${yaml}`).get('v'));
  return splice(text, next);
}

test.each([
  ['# top\na:   1 # why\n\nzip: 01234\n', 'a', '2', '# top\na:   2 # why\n\nzip: 01234\n'],
  ['\uFEFFa: 1\r\n', 'b.c', 'x', '\uFEFFa: 1\r\nb:\r\n  c: x\r\n'],
  ['log: |+\n  x\n\n', 'z', '1', 'log: |+\n  x\n\nz: 1\n'],
  ['a: 1', 'b', '2', 'a: 1\nb: 2\n'],
  ['m:\n    x: 1\n# about n\nn: 2\n', 'm.y', '"no"', 'm:\n    x: 1\n    y: "no"\n# about n\nn: 2\n'],
  ['m: {x: 1}  # c\n', 'm.y', 'a b', 'm: {x: 1, y: a b}  # c\n'],
  ['m: # soon\nn: 1\n', 'm.x', '1', 'm: # soon\n  x: 1\nn: 1\n'],
  ['m: # soon\nn: 1\n', 'm', '1', 'm: 1 # soon\nn: 1\n'],
  ['t: |  # log\n  one\n  two\nn: 1\n', 't', 'x', 't: x  # log\nn: 1\n'],
  ['t:\n- id: 1\n  s: a # c\n', 't[id=1].s', 'b', 't:\n- id: 1\n  s: b # c\n'],
  ['t:\n- id: 1\n', 't[id=2].s', 'b', 't:\n- id: 1\n- id: 2\n  s: b\n'],
  ['t: [] # none\n', 't[id=2].s', 'b', 't: # none\n  - id: 2\n    s: b\n'],
  ['# notes\n', 'a', '1', '# notes\na: 1\n'],
  ['{}\n', 'a', '1', 'a: 1\n'],
  ['{"a": 1}\n', 'a', '2', '{"a": 2}\n'],
  ['---\na: 1\n...\n', 'b', '2', '---\na: 1\nb: 2\n...\n'],
  ['a: !!str 1\n', 'a', '2', 'a: 2\n'],
  ['b: &b {x: 1}\nc:\n  <<: *b\n', 'c.x', '2', 'b: &b {x: 1}\nc:\n  <<: *b\n  x: 2\n'],
  ['b: &b {x: 1, y: 1}\nc: *b\n', 'c.x', '2', 'b: &b {x: 1, y: 1}\nc:\n  x: 2\n  y: 1\n'],
  ['a: 1 # gone\n# stays\nb: 2\n', 'a', undefined, '# stays\nb: 2\n'],
  ['# stays\na: 1\n', 'a', undefined, '# stays\n{}\n'],
  ['m:\n  x: 1\nn: 2\n', 'm.x', undefined, 'm: {}\nn: 2\n'],
  ['m:\n  # stays\n  x: 1\nn: 2\n', 'm.x', undefined, 'm: {}\n  # stays\nn: 2\n'],
  ['m: {x: 1, y: 2, z: 3}\n', 'm.z', undefined, 'm: {x: 1, y: 2}\n'],
  ['t:\n  - s: a\n    id: 1\n', 't[id=1].s', undefined, 't:\n  - id: 1\n'],
])('%j: %s = %s', (text, path, value, expected) => expect(edit(text, path, value)).toBe(expected));

test.each([
  ['b: &b {x: 1}\nc: *b\n', 'b.x', '2'],
  ['b: &b 1\nc: *b\n', 'b', '2'],
  ['b: &b 1\nc: *b\n', 'b', undefined],
  ['b: &b {x: 1}\nc: {<<: *b, y: 1}\n', 'c.x', undefined],
])('%j: a write to %s that would change another field is refused', (text, path, value) => {
  expect(() => edit(text, path, value)).toThrow('was not changed');
});

const layouts = [
  (value) => `${value.size ? emitBlock(value).join('\n') : '{}'}\n`,
  (value) => (value.size ? emitBlock(value).join(' # note\r\n# between\r\n') : '{}'),
  (value) => emitFlow(value),
  (value) =>
    stringify(toPlain(value), { indent: 4, indentSeq: false, aliasDuplicateObjects: false, nullStr: '' }),
];

test('any layout can be given any values', () => {
  const pair = fc.oneof(fc.tuple(fields, fields), fc.tuple(fields, awkwardFields));
  fc.assert(
    fc.property(pair, fc.constantFrom(...layouts), ([old, next], layout) => {
      expect(identity(fieldsOf(splice(layout(old), next)))).toBe(identity(next));
    }),
    { numRuns: Number(process.env.RUNS ?? 3000) },
  );
});

test.skipIf(lacks('pyyaml'))('PyYAML reads back what we meant', () => {
  const samples = fc.sample(awkwardFields, 500);
  const program =
    'import json, sys, yaml; print(json.dumps([yaml.safe_load(text) for text in json.load(sys.stdin)]))';
  const input = JSON.stringify(samples.map((value) => splice('', value)));
  expect(JSON.parse(execFileSync('python3', ['-c', program], { input }))).toEqual(
    JSON.parse(toJson(samples)),
  );
});

test('an edit of one part of a file gives the same text as an edit of the whole', () => {
  const ITEMS = [
    '- id: @\n  note: |\n    - id: 9\n    x\n',
    '- {id: @}\n',
    '# why\n- id: @ # so\n\n',
    '- &a@ {id: @}\n',
    '- "two\n  - lines @"\n',
    '- - @\n  - 0\n',
    '-\n  id: @\n',
  ];
  const EDITS = [
    (s) => s.get('t').push('new'),
    (s, i) => s.get('t').splice(i, 1),
    (s, i) => s.get('t').splice(i, 1, new Map([['id', 'x']])),
    (s) => s.set('more', ['1']),
    (s) => s.set('first', 'b'),
  ];
  let parted = 0;
  fc.assert(
    fc.property(
      fc.array(fc.constantFrom(...ITEMS), { minLength: 1, maxLength: 5 }),
      fc.constantFrom('', '  '),
      fc.constantFrom('', 'last: 1\n', '# end'),
      fc.constantFrom(...EDITS),
      fc.nat(4),
      (items, margin, end, edit, index) => {
        const list = items.map((item, i) => item.replaceAll('@', i).replace(/^(?=.)/gm, margin)).join('');
        const text = `first: a\nt:\n${list}${end}`;
        const parsed = parseYaml('', text);
        const next = clone(parsed.fields);
        edit(next, index);
        const edited = spliceKnownYaml('', text, parsed.fields, next);
        if (edited === undefined) return;
        parted++;
        expect(toJson(parseYaml('', edited).fields)).toBe(toJson(next));
        expect(edited.match(/# (why|end)/g)).toEqual(
          spliceYaml('', text, parsed, next).text.match(/# (why|end)/g),
        );
      },
    ),
    { numRuns: Number(process.env.RUNS ?? 2000) },
  );
  expect(parted).toBeGreaterThan(100);
});
