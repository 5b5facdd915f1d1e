// The YAML at the top of a Markdown file. Finding it takes no Markdown parser.

const FRONT_MATTER =
  /^((?:\s*<!--(?:(?!-->).)*-->)*\s*?)(?<![^\n])(---[ \t]*\n.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|$)/s;

/** Models put a whole document into a code fence. */
const FENCED = /^(\s*)`{3,}(?:markdown|md)[ \t]*(\n.*\n)`{3,}\s*$/is;

export function normalized(source: string): string {
  return (
    source
      .replace(/^\uFEFF/, '')
      .replace(/\r\n?/g, '\n')
      .replace(FENCED, '$1$2')
      // Text pasted from a web page has non-breaking spaces.
      .replace(/[\u00A0\u202F]/g, ' ')
  );
}

/** A file's front matter, at its own lines, and the Markdown around it. */
export function splitFrontMatter(source: string): { yaml: string; body: string } {
  const text = normalized(source);
  const [whole = '', above = '', yaml = ''] = FRONT_MATTER.exec(text) ?? [];
  // Two rules with prose between them are no front matter.
  const first = /^(?!---|#)\S.*/m.exec(yaml)?.[0] ?? '';
  if (!/^["']?[\p{L}_][^:*]*:(\s|$)/u.test(first) || /^#{2,6} .*\n(\n|[-*] )/m.test(yaml))
    return { yaml: '', body: text };
  return { yaml: above.replace(/[^\n]/g, '') + yaml, body: `${above}\n${text.slice(whole.length)}` };
}
