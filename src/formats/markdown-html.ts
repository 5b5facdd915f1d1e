// Makes raw HTML in Markdown plain text, and leaves the rest as it is.

import { Lexer, type Token, walkTokens } from 'marked';

/** A `<` that could open a tag or a comment, unless it opens a web link. */
const OPENER = /<(?=[A-Za-z/!?])(?!https?:\/\/[^\s<>`]*>)/g;
const MARK = /\uE000(\d+)\uE001/g;

function tokensOf(markdown: string, ...types: string[]): Token[] {
  const found: Token[] = [];
  walkTokens(Lexer.lex(markdown), (token) => {
    if (types.includes(token.type)) found.push(token);
  });
  return found;
}

export function withoutHtml(markdown: string): string {
  const allEscaped = markdown.replace(OPENER, '&lt;');
  try {
    // With the openers out of the way, the parser tells which of them stand in code, where they do no harm.
    const marked = markdown.replace(OPENER, (_, at) => `\uE000${at}\uE001`);
    const inCode = new Set(
      tokensOf(marked, 'code', 'codespan').flatMap(({ raw }) =>
        [...raw.matchAll(MARK)].map(([, at]) => Number(at)),
      ),
    );
    const escaped = markdown.replace(OPENER, (opener, at) => (inCode.has(at) ? opener : '&lt;'));
    return tokensOf(escaped, 'html').length ? allEscaped : escaped;
  } catch {
    // It is nested too deeply for the parser.
    return allEscaped;
  }
}
