import type { YAMLError } from 'yaml';
import { type Problem, problemAt } from '../model/errors.js';

function hintFor(error: YAMLError, line: string, above: string): string {
  if (error.code === 'TAB_AS_INDENT' || /^ *\t/.test(line)) return 'indent with spaces, not tabs';
  if (/^ *-?[\u00A0\u3000]/m.test(`${above}\n${line}`))
    return 'indent with plain spaces, not non-breaking or wide ones';
  if (/^\s*(```|~~~)/.test(line)) return 'remove the Markdown code fence';
  if (/:\s*(\[\]|\{\})\s*(#.*)?$/.test(above) && /^\s*-|^\s/.test(line)) {
    return 'remove the "[]" or "{}" on the line above, since entries follow it';
  }
  if (/:[\u00A0\u3000]/.test(line + above))
    return 'write a plain space after ":", not a non-breaking or wide one';
  if (line.includes('：') && !/: /.test(line)) return 'write ": " after a key, not the wide "："';
  if (error.code === 'BAD_DQ_ESCAPE') return 'use single quotes around a value with backslashes';
  if (/closing .?quote/.test(error.message)) return 'close the quote';
  if (error.code === 'BLOCK_AS_IMPLICIT_KEY' && /: .*:(\s|$)/.test(line)) {
    return 'quote a value that contains ": "';
  }
  if (/:\s+[@`%*&!|>]\S/.test(line)) return 'quote a value that starts with a symbol';
  if (/[[{]/.test(line) || /flow/i.test(error.message)) {
    return 'close the bracket, or quote a value that starts with one';
  }
  return 'check the indentation here and above, and that each line is "key: value" or "- item"';
}

/** Says what a syntax error most likely is, in the terms of someone who typed the file. */
export function explainSyntax(file: string, text: string, error: YAMLError): Problem {
  const at = (offset: number, message: string, hint: string): Problem =>
    problemAt(file, text, offset, message, hint);
  const marker = text.search(/^<{7} /m);
  if (marker >= 0) return at(marker, "has git's conflict markers", 'resolve the conflict');
  const [offset] = error.pos;
  if (error.code === 'MULTIPLE_DOCS') {
    return at(offset, 'holds several documents', 'remove the "---" so that one map remains');
  }
  if (error.code === 'RESOURCE_EXHAUSTION') {
    return at(offset, 'is over the depth limit of 100', 'flatten the nesting');
  }
  const start = text.lastIndexOf('\n', offset - 1) + 1;
  const [line = ''] = text.slice(start, start + 500).split('\n');
  const above =
    text
      .slice(Math.max(0, start - 500), start)
      .trimEnd()
      .split('\n')
      .at(-1) ?? '';
  return at(offset, 'is not valid YAML', hintFor(error, line, above));
}
