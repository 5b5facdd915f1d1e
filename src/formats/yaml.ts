import { isAlias, isMap, isScalar, isSeq, Lexer, type ParsedNode, parseDocument, type YAMLMap } from 'yaml';
import { brokenInput, type HermesError, problemAt, problemWith } from '../model/errors.js';
import {
  type Fields,
  isScalar as isScalarValue,
  MAX_DEPTH,
  plainScalar,
  scalarText,
  type Value,
} from '../model/value.js';
import { explainSyntax } from './yaml-hints.js';

export const MAX_BYTES = 16 * 1024 * 1024;
const MAX_VALUES = 2_000_000;
/** Each takes the parser about 200 bytes. A file has fewer than two for each character. */
const MAX_TOKENS = 5_000_000;
const MAX_CHARACTERS = 4 * MAX_BYTES;

export interface Parsed {
  /** Undefined for a file that is blank or holds only comments. */
  fields: Fields | undefined;
  root: YAMLMap.Parsed | undefined;
}

// Scalars are typed from their source, so the library need not: it would round and reformat them.
// Its own check for duplicate keys is quadratic.
const OPTIONS = {
  schema: 'failsafe',
  uniqueKeys: false,
  resolveKnownTags: false,
  prettyErrors: false,
  logLevel: 'error',
} as const;

/** With one of these after its indentation, dash or colon, a whole block would pass for one text. */
const ODD_SPACE = /^(-|[a-z_][\w-]*:)?[\u00A0\u3000]/;

interface Anchored {
  value: Value;
  values: number;
  characters: number;
  height: number;
}

export function isMergeKey(key: unknown): boolean {
  return isScalar(key) && key.type === 'PLAIN' && key.source === '<<';
}

/** Turns nodes into values. An alias shares its anchor's value, but is charged in full. */
class Reader {
  private readonly anchors = new Map<string, Anchored | 'open'>();
  private values = 0;
  private characters = 0;
  private deepest = 0;

  constructor(
    private readonly file: string,
    private readonly text: string,
  ) {}

  fail(node: ParsedNode, message: string, hint: string): never {
    throw brokenInput(problemAt(this.file, this.text, node.range[0], message, hint));
  }

  read(node: ParsedNode | null, depth: number): Value {
    if (node === null) return null;
    if (isAlias(node)) {
      const target = this.anchors.get(node.source);
      if (target === undefined) {
        this.fail(node, 'has an alias with no anchor', 'quote a value that starts with "*"');
      }
      if (target === 'open') this.fail(node, 'has an alias cycle', 'an anchor cannot hold itself');
      this.charge(node, target.values, target.characters, depth + target.height);
      return target.value;
    }
    if (!node.anchor) return this.convert(node, depth);
    const { values, characters, deepest } = this;
    this.anchors.set(node.anchor, 'open');
    this.deepest = depth;
    const value = this.convert(node, depth);
    this.anchors.set(node.anchor, {
      value,
      values: this.values - values,
      characters: this.characters - characters,
      height: this.deepest - depth,
    });
    this.deepest = Math.max(deepest, this.deepest);
    return value;
  }

  private charge(node: ParsedNode, values: number, characters: number, depth: number): void {
    this.values += values;
    this.characters += characters;
    if (depth > this.deepest) this.deepest = depth;
    if (depth > MAX_DEPTH) {
      this.fail(node, `is over the depth limit of ${MAX_DEPTH}`, 'flatten the nesting');
    }
    if (this.values > MAX_VALUES || this.characters > MAX_CHARACTERS) {
      const limit = this.values > MAX_VALUES ? '2 million values' : '64 million characters';
      this.fail(node, `is over the limit of ${limit} after aliases`, 'use fewer aliases');
    }
  }

  private startsLine({ range: [start] }: ParsedNode): boolean {
    return /^[ -]*$/.test(this.text.slice(this.text.lastIndexOf('\n', start) + 1, start));
  }

  private convert(node: ParsedNode, depth: number): Value {
    if (isScalar(node)) {
      this.charge(node, 1, node.source.length, depth);
      if (node.type === 'PLAIN' && ODD_SPACE.test(node.source) && this.startsLine(node))
        this.fail(
          node,
          'has a non-breaking or wide space where YAML needs a plain one',
          'write plain spaces',
        );
      return node.type === 'PLAIN' && node.tag !== 'tag:yaml.org,2002:str'
        ? plainScalar(node.source)
        : node.source;
    }
    this.charge(node, 1, 0, depth);
    if (isSeq(node)) return node.items.map((item) => this.read(item as ParsedNode, depth + 1));
    return this.readMap(node as YAMLMap.Parsed, depth);
  }

  private readMap(node: YAMLMap.Parsed, depth: number): Fields {
    const fields: Fields = new Map();
    const inherited = new Set<string>();
    for (const pair of node.items) {
      if (isMergeKey(pair.key)) {
        const bases = this.read(pair.value, depth);
        for (const base of Array.isArray(bases) ? bases : [bases]) {
          if (!(base instanceof Map)) {
            this.fail(pair.key, 'merges something that is no map', 'write <<: *anchor');
          }
          for (const [key, value] of base) {
            if (fields.has(key)) continue;
            fields.set(key, value);
            inherited.add(key);
          }
        }
        continue;
      }
      const key = this.readKey(pair.key, depth);
      if (fields.has(key) && !inherited.delete(key)) {
        this.fail(pair.key, 'has a duplicate key', 'keep one of the two entries with this key');
      }
      fields.set(key, this.read(pair.value, depth + 1));
    }
    return fields;
  }

  private readKey(node: ParsedNode, depth: number): string {
    const key = isScalar(node) && !node.anchor ? null : this.read(node, depth);
    if (!isScalarValue(key)) {
      this.fail(node, 'has a key that is not text', 'quote a value that starts with "{" or "["');
    }
    if (!isScalar(node)) return scalarText(key);
    this.characters += node.source.length;
    // YAML takes such a space as part of the key, which would move the field up a level.
    if (node.type === 'PLAIN' && /^\s/.test(node.source)) {
      this.fail(node, 'is indented with a non-breaking or wide space', 'indent with plain spaces');
    }
    return node.source;
  }
}

export function tooManyParts(file: string, limit: string): HermesError {
  return brokenInput(
    problemWith(file, `is over the limit of ${limit}`, 'move bulk data to a file of its own'),
  );
}

function refuseDense(file: string, text: string): void {
  let tokens = 0;
  for (const _ of text.length > MAX_TOKENS / 2 ? new Lexer().lex(text) : [])
    if (++tokens > MAX_TOKENS) throw tooManyParts(file, '5 million YAML tokens, or about a million values');
}

/** Reads YAML that holds one map. Throws a `HermesError` that carries the place. */
export function parseYaml(file: string, text: string): Parsed {
  const nul = text.indexOf('\0');
  if (nul >= 0) {
    const hint = 'save it as UTF-8; if a crash filled it with zeros, write it again';
    throw brokenInput(problemAt(file, text, nul, 'holds NUL bytes', hint));
  }
  refuseDense(file, text);
  // A lone CR is a line break in YAML, but not to the library. The length stays the same.
  const source = text.replace(/\r(?!\n)/g, '\n');
  const document = parseDocument(source, OPTIONS);
  const error = document.errors.find(
    ({ code, pos }) => code !== 'MULTIPLE_DOCS' || !/^---\s*$/.test(source.slice(pos[0])),
  );
  if (error) throw brokenInput(explainSyntax(file, source, error));
  const root = document.contents;
  if (root === null || (isScalar(root) && root.type === 'PLAIN' && root.source === '')) {
    return { fields: undefined, root: undefined };
  }
  const reader: Reader = new Reader(file, source);
  if (!isMap(root)) {
    reader.fail(root, 'is not a map of fields', 'write "key: value" lines, with a space after ":"');
  }
  return { fields: reader.read(root, 0) as Fields, root };
}
