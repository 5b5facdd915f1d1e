import fc from 'fast-check';
import { parseYaml } from '../../src/formats/yaml.ts';
import { toJson } from '../../src/model/plain.ts';

export const fieldsOf = (text) => parseYaml('a.yml', text).fields;
export const jsonOf = (text) => toJson(fieldsOf(text));

const digits = fc
  .constantFrom('0', '1', '2', '1.10', '1.1', '-3', '12345678901234567890', '1e3')
  .map((text) => ({ digits: text }));
const AWKWARD = [
  '',
  ' x',
  'no',
  '12:30',
  '=',
  '2026-01-01',
  'a: b',
  '# c',
  '- d',
  'two\nlines',
  '\t',
  '\u0085',
  '0123',
  '~',
  '<<',
  '日本語',
  '"',
  "'",
  '*a',
  'a,b',
  '1_000',
  '\u{1F600}',
];
export const awkwardText = fc.oneof(
  fc.constantFrom(...AWKWARD),
  fc.string({ unit: 'binary', maxLength: 6 }),
  fc.string({ maxLength: 6 }),
);

/** Few keys and few values, so that two draws often meet. */
export function fieldsFrom(keys, text) {
  const scalar = fc.oneof(text, digits, fc.boolean(), fc.constant(null));
  const mapOf = (value) => fc.array(fc.tuple(keys, value), { maxLength: 4 }).map((pairs) => new Map(pairs));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      scalar,
      scalar,
      mapOf(tie('value')),
      fc.array(tie('value'), { maxLength: 3 }),
      tie('keyed'),
    ),
    keyed: fc
      .uniqueArray(fc.tuple(fc.constantFrom('1', '2', '3'), mapOf(tie('value'))), {
        selector: ([id]) => id,
        maxLength: 3,
      })
      .map((items) => items.map(([id, rest]) => new Map([['id', { digits: id }], ...rest]))),
  }));
  return mapOf(value);
}

export const fields = fieldsFrom(
  fc.constantFrom('a', 'b', 'c', '2', '__proto__'),
  fc.constantFrom('x', 'y', 'z'),
);
export const awkwardFields = fieldsFrom(
  fc.oneof(
    fc.constantFrom('a', 'b', 'c'),
    awkwardText.filter((key) => key !== 'id'),
  ),
  awkwardText,
);
