// Texts that can be read, but surely not as their writer meant.

import { visit } from 'yaml';
import { type Problem, problemAt, quietly } from '../model/errors.js';
import { plainScalar } from '../model/value.js';
import { splitFrontMatter } from './front-matter.js';
import { parseYaml } from './yaml.js';

const MAX_SHOWN = 5;
/** What follows a value: `#word` on its line, or a `#42` where the value or its list could go on. */
const COMMENT = /^([ \t]*|[\s,]*[ \t](?=#\d))#([^\s#])/;

/** Where YAML leaves out what was surely meant as part of a value: `merged PR #41`, `blocked_by: #52`, `!urgent fix it`. */
export function cutValues(file: string, text: string): Problem[] {
  const found: Problem[] = [];
  const suspect =
    (text.includes('#') && /^[^#\n]*(\S[ \t]+#[^\s#]|[ \t]#\d)/m.test(text)) || /[:\-[,]\s*[!&]\w/.test(text);
  const root = suspect ? parseYaml(file, text).root : undefined;
  visit(root ?? null, {
    Scalar(place, { type, source = '', range, tag, anchor }) {
      if (place === 'key' || type !== 'PLAIN') return undefined;
      const [start = 0, end = 0] = range ?? [];
      const word = tag?.startsWith('!') ? tag : anchor && !text.includes(`*${anchor}`) && `&${anchor}`;
      if (word) {
        const message = `has a value whose first word YAML leaves out, since it starts with "${word[0]}"`;
        found.push(problemAt(file, text, text.lastIndexOf(word, start), message, 'put the value in quotes'));
      }
      const [, gap = '', next] = COMMENT.exec(text.slice(end, end + 80)) ?? [];
      // After a number or a boolean, only another number is likely to belong to it.
      if (next && (source === '' || typeof plainScalar(source) === 'string' || /\d/.test(next))) {
        const message = 'has a value that ends at a "#", where YAML starts a comment';
        const hint = 'put the value in quotes; or write "# " if a comment is meant';
        found.push(problemAt(file, text, end + gap.length, message, hint));
      }
      return found.length < MAX_SHOWN ? undefined : visit.BREAK;
    },
  });
  return found;
}

/** Nested YAML in a Markdown file, which is read as prose and lists. */
function yamlInMarkdown(file: string, text: string): Problem[] {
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

/** A Markdown file that is nothing but YAML in a fence. */
const FENCED_YAML = /^(\s*)`{3,}ya?ml[ \t]*(\r?\n.*\n)`{3,}\s*$/is;

export function doubtsInMarkdown(file: string, text: string): Problem[] {
  const yaml = FENCED_YAML.test(text) ? text.replace(FENCED_YAML, '$1$2') : splitFrontMatter(text).yaml;
  // YAML that is broken is for the reader to report.
  return [...(quietly(() => cutValues(file, yaml)) ?? []), ...yamlInMarkdown(file, text)];
}
