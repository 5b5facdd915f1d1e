import { describe, expect, test } from 'vitest';
import { problemOf } from '../../src/model/errors.ts';
import { fieldsOf, jsonOf } from '../support/values.js';

function problem(text) {
  try {
    return fieldsOf(text);
  } catch (error) {
    return problemOf(error);
  }
}

describe('case 8: values stay as typed', () => {
  test.each([
    ['22.10', '22.10'],
    ['12345678901234567890', '12345678901234567890'],
    ['1e3', '1e3'],
    ['61e9540', '"61e9540"'],
    ['01234', '"01234"'],
    ['0x1f', '"0x1f"'],
    ['.inf', '".inf"'],
    ['+5', '"+5"'],
    ['no', '"no"'],
    ['12:30', '"12:30"'],
    ['2026-01-01', '"2026-01-01"'],
    ['"1"', '"1"'],
    ['True', 'true'],
    ['~', 'null'],
    ['', 'null'],
    ['!!binary aGk=', '"aGk="'],
    ['!custom {a: 1}', '{"a":1}'],
    ['!!set {a, b}', '{"a":null,"b":null}'],
  ])('%s', (typed, json) => expect(jsonOf(`v: ${typed}\n`)).toBe(`{"v":${json}}`));

  test('keys are text, in their order', () => {
    expect(jsonOf('2: a\n1: b\n1.0: c\ntrue: d\n__proto__: e\n')).toBe(
      '{"2":"a","1":"b","1.0":"c","true":"d","__proto__":"e"}',
    );
  });

  test('a YAML 1.1 directive retypes nothing', () => {
    expect(jsonOf('%YAML 1.1\n---\na: no\nb: 012\n')).toBe('{"a":"no","b":"012"}');
  });
});

test('case 7: merge keys, of which the first and the own one win', () => {
  const text = 'b: &b {x: 1, y: 1}\nd: &d {x: 2, z: 2}\nc: {y: 3, <<: [*b, *d], z: 4}\nq: {"<<": 1}\n';
  expect(JSON.parse(jsonOf(text))).toMatchObject({ c: { x: 1, y: 3, z: 4 }, q: { '<<': 1 } });
});

test('a dump that reuses one anchor hundreds of times is honest', () => {
  expect(fieldsOf(`a: &d 2026-01-01\nb:\n${'- *d\n'.repeat(500)}`).get('b')).toHaveLength(500);
});

test.each([
  ['a byte order mark', '\uFEFFa: 1\nb: |\n  x\n  y\n'],
  ['CRLF', 'a: 1\r\nb: |\r\n  x\r\n  y\r\n'],
  ['CR', 'a: 1\rb: |\r  x\r  y\r'],
  ['front matter fences', '---\na: 1\nb: "x\\ny\\n"\n---\n'],
])('%s changes nothing', (_, text) => expect(jsonOf(text)).toBe('{"a":1,"b":"x\\ny\\n"}'));

test.each(['', '\n', '# only this\n', '---\n'])('%j is blank', (text) =>
  expect(fieldsOf(text)).toBeUndefined(),
);

const bomb = Array.from({ length: 9 }, (_, i) => `l${i + 1}: &l${i + 1} [${`*l${i},`.repeat(10)}]`).join(
  '\n',
);

test.each([
  ['ok: 1\nnotes: use config: ports\n', 2, 8, 'not valid YAML', 'quote a value that contains'],
  ['next: []\n  - one\n', 2, 1, 'not valid YAML', 'remove the "[]"'],
  ['a: 1\nb: 2\na: 3\n', 3, 1, 'duplicate key', 'keep one'],
  ['m:\n  1: a\n  "1": b\n', 3, 3, 'duplicate key', 'keep one'],
  ['a:\n\tb: 1\n', 2, 1, 'not valid YAML', 'spaces, not tabs'],
  ['a:\n\u00A0\u00A0b: 1\n', 2, 1, 'non-breaking', 'plain spaces'],
  ['- a\n', 1, 1, 'not a map', 'key: value'],
  ['a: 1\n---\nb: 2\n', 2, 1, 'several documents', 'remove'],
  ['a: 1\n\0\0\0', 2, 1, 'NUL', 'UTF-8'],
  ['a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> x\n', 2, 1, 'conflict markers', 'resolve'],
  ['a: *nothing\n', 1, 4, 'no anchor', 'quote'],
  ['a: &a [*a]\n', 1, 8, 'alias cycle', 'itself'],
  ['a: {{ x }}\n', 1, 5, 'not text', 'quote'],
  [`l0: &l0 x\n${bomb}\n`, 8, 10, '2 million values', 'aliases'],
  [`a: ${'['.repeat(101)}${']'.repeat(101)}`, 1, 104, 'depth limit', 'flatten'],
])('case 9: broken input %# has a place and a hint', (text, line, column, message, hint) => {
  expect(problem(text)).toMatchObject({
    line,
    column,
    message: expect.stringContaining(message),
    hint: expect.stringContaining(hint),
  });
});

test('nesting that would overflow the stack is refused by name', () => {
  expect(problem(`a: ${'['.repeat(50_000)}${']'.repeat(50_000)}`).message).toContain('depth limit');
});
