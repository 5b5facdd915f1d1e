import fc from 'fast-check';
import { marked } from 'marked';
import { expect, test } from 'vitest';
import { literal, proseBlock, table } from '../../src/formats/markdown-emit.ts';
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

test('prose cannot leave its quotation, or bring in HTML, a link, an image or a heading', () => {
  const text = fc.string({
    unit: fc.constantFrom(
      ...'a `*_\\<>[]()!#-=|~&\n',
      '**',
      '<b>',
      '\n\n',
      '1. ',
      '- ',
      '```',
      '[x](y)',
      '<!--',
    ),
    maxLength: 30,
  });
  fc.assert(
    fc.property(text, (typed) => {
      const html = marked.parse(`${proseBlock(typed).join('\n')}\n\n## After`);
      expect(html).toMatch(/^<(blockquote|pre)>[\s\S]*<\/(blockquote|pre)>\n<h2>After<\/h2>\n$/);
      expect(html.replace(/<h2>After.*/, '')).not.toMatch(/<(b>|!--|a |img|h\d)/);
    }),
    { numRuns: Number(process.env.RUNS ?? 3000) },
  );
});
