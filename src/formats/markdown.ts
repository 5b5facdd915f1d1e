// A Markdown state file as a whole: its front matter, title, body and footer.

import type { MarkedToken, Tokens } from 'marked';
import { brokenInput, problemAt } from '../model/errors.js';
import type { Fields } from '../model/value.js';
import { normalized, splitFrontMatter } from './front-matter.js';
import { blocksOf, hasField, readBlocks, Section } from './markdown-blocks.js';
import { parseYaml, tooManyParts } from './yaml.js';

const MAX_LINES = 200_000;

/** Text right above a rule is a heading to the parser. Fields and sentences there were not meant as one. */
function withoutFalseHeadings(blocks: MarkedToken[]): MarkedToken[] {
  return blocks.flatMap((block) => {
    const underlined = block.type === 'heading' && block.depth === 2 && !/^ *##\s/.test(block.raw);
    const isProse = underlined && (hasField(block.text) || /\n|[.\u3002]$|(\S+ ){8}/.test(block.text));
    return isProse ? blocksOf(`${block.text}\n\n***\n`) : block;
  });
}

/** Where the fields begin that close the document, under a last rule or as a line in italics. */
function footerStart(blocks: MarkedToken[]): number {
  const end = blocks.findLastIndex(({ type }) => type !== 'hr' && type !== 'space');
  const before = blocks.findLastIndex(
    ({ type }, i) => i <= end && !['paragraph', 'blockquote', 'space'].includes(type),
  );
  const isField = (block: MarkedToken): boolean => 'text' in block && hasField(block.text);
  if (blocks[before]?.type === 'hr' && blocks.slice(before).some(isField)) return before;
  const last = blocks[end];
  return last?.type === 'paragraph' && /^([*_])[^*_].*\1$/.test(last.text.trim()) && isField(last)
    ? end
    : blocks.length;
}

function refuseConflict(file: string, text: string, blocks: MarkedToken[]): void {
  const inText = blocks.some(({ type, raw }) => type !== 'code' && /^<{7} /m.test(raw));
  const at = inText ? text.search(/^<{7} /m) : text.indexOf('\0');
  if (at >= 0)
    throw brokenInput(
      problemAt(file, text, at, 'has conflict markers or NUL bytes', 'mend the file by hand'),
    );
}

/** Undefined for a blank file. */
export function parseMarkdownState(file: string, source: string): Fields | undefined {
  const text = normalized(source);
  if (text.trim() === '') return undefined;
  if (text.split('\n', MAX_LINES + 1).length > MAX_LINES) throw tooManyParts(file, '200,000 lines');
  const top = new Section('');
  const addYaml = (yaml: string): void =>
    parseYaml(file, yaml).fields?.forEach((value, key) => void top.put(key, value));
  const { yaml, body } = splitFrontMatter(text);
  addYaml(yaml);
  let blocks: MarkedToken[];
  try {
    blocks = blocksOf(body);
  } catch {
    throw brokenInput(problemAt(file, text, 0, 'is nested too deeply', 'flatten its lists and quotations'));
  }
  refuseConflict(file, text, blocks);
  blocks = withoutFalseHeadings(blocks);
  // A lone first-level heading at the top names the document; it is no section.
  const headings = blocks.filter((block): block is Tokens.Heading => block.type === 'heading');
  const [title] = headings;
  if (title?.depth === 1 && headings.every((other) => other === title || other.depth > 1)) {
    top.put('title', title.text);
    blocks = blocks.filter((block) => block !== title);
  }
  // A fenced block that is all the file holds is the state itself.
  const [only, more] = blocks.filter(({ type }) => type !== 'space');
  if (!more && only?.type === 'code' && /^ya?ml$/i.test(only.lang ?? '')) {
    addYaml('\n'.repeat(text.slice(0, text.indexOf(only.raw)).split('\n').length) + only.text);
  } else {
    const footer = footerStart(blocks);
    readBlocks(top, blocks.slice(0, footer));
    readBlocks(top, blocks.slice(footer));
  }
  return top.toFields();
}
