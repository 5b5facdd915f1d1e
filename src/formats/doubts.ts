// Texts that can be read, but surely not as their writer meant.

import { visit } from 'yaml';
import { type Problem, problemAt } from '../model/errors.js';
import { plainScalar } from '../model/value.js';
import { parseYaml } from './yaml.js';

const MAX_SHOWN = 5;

/** Where YAML takes for a comment what was surely meant as part of a value: `merged PR #41`, `blocked_by: #52`. */
export function cutValues(file: string, text: string): Problem[] {
  const found: Problem[] = [];
  const suspect = text.includes('#') && /^[^#\n]*\S[ \t]+#[^\s#]/m.test(text);
  const root = suspect ? parseYaml(file, text).root : undefined;
  visit(root ?? null, {
    Scalar(place, { type, source = '', range }) {
      const end = range?.[1] ?? 0;
      const [, gap = '', next] = /^([ \t]*)#([^\s#])/.exec(text.slice(end, end + 80)) ?? [];
      if (place === 'key' || type !== 'PLAIN' || next === undefined) return undefined;
      // After a number or a boolean, only another number is likely to belong to it.
      if (source !== '' && typeof plainScalar(source) !== 'string' && !/\d/.test(next)) return undefined;
      const message = 'has a value that ends at a "#", where YAML starts a comment';
      found.push(
        problemAt(
          file,
          text,
          end + gap.length,
          message,
          'put the value in quotes; or write "# " if a comment is meant',
        ),
      );
      return found.length < MAX_SHOWN ? undefined : visit.BREAK;
    },
  });
  return found;
}

/** Nested YAML in a Markdown file, which is read as prose and lists. */
export function yamlInMarkdown(file: string, text: string): Problem[] {
  const at = /^(---|#{2,6} |(- )?\*\*|```)/m.test(text) ? -1 : text.search(/^[a-z_]+:\r?\n( +\S|- )/m);
  return at < 0
    ? []
    : [
        problemAt(
          file,
          text,
          at,
          'looks like YAML, but is read as Markdown',
          'put it between two lines of "---", or make it a .yml file',
        ),
      ];
}
