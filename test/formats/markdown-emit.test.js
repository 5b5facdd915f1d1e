import fc from 'fast-check';
import { marked } from 'marked';
import { expect, test } from 'vitest';
import { literal, table } from '../../src/formats/markdown-emit.ts';
import { printable } from '../../src/model/text.ts';

const ENTITIES = { lt: '<', gt: '>', amp: '&', quot: '"', '#39': "'" };
const shown = (html) =>
  html.replace(/<\/?code>/g, '').replace(/&(lt|gt|amp|quot|#39);/g, (_, name) => ENTITIES[name]);
const markup = fc.string({
  unit: fc.constantFrom(...'ab1 _*`|\\<>[]()#&;:/~!-+.=$@é\n\x1b', 'www.', 'http://', '&amp;', '    '),
  minLength: 1,
  maxLength: 10,
});

test('case 12: text stays text in a list', () => {
  fc.assert(
    fc.property(markup, markup, (key, value) => {
      const html = marked.parse(`- ${literal(value)}\n- ${literal(key)}: ${literal(value)}\n`);
      expect(shown(html)).toBe(
        `<ul>\n<li>${printable(value)}</li>\n<li>${printable(key)}: ${printable(value)}</li>\n</ul>\n`,
      );
    }),
    { numRuns: 5000 },
  );
});

test('case 12: text stays in its cell of a table', () => {
  fc.assert(
    fc.property(
      markup.filter((text) => !text.includes('\\|')),
      (text) => {
        const cells = [
          ...marked.parse(table(['a', 'b'], [[literal(text), 'end']])).matchAll(/<td>(.*)<\/td>/g),
        ];
        expect(cells.map(([, cell]) => shown(cell))).toEqual([printable(text), 'end']);
      },
    ),
    { numRuns: 3000 },
  );
});
