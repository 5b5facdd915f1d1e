import { printable } from '../model/text.js';
import { type Fields, isDigits, isScalar, type Scalar, type Value } from '../model/value.js';

/** Text that YAML 1.1 and 1.2 both read back as that text: it starts with a letter, and holds no indicator. */
function isPlain(text: string): boolean {
  // ASCII is tried first, because the Unicode classes are slow to compile.
  const ascii = /^[ -~]*$/.test(text) ? text : text.replace(/[\p{L}\p{M}]/gu, 'a');
  return /^[A-Za-z_/](?:[\w./()+ -]*[\w./()+-])?$/.test(ascii);
}

/** The words that some reader takes for a boolean or a null. */
const KEYWORD = /^(y|n|yes|no|on|off|true|false|null)$/i;

function emitText(text: string): string {
  if (isPlain(text) && !KEYWORD.test(text)) return text;
  return printable(JSON.stringify(text));
}

export function emitKey(key: string): string {
  // No reader in use takes a lone y or n for a boolean, and they are common keys.
  return /^[yn]$/i.test(key) ? key : emitText(key);
}

function emitScalar(value: Scalar): string {
  if (typeof value === 'string') return emitText(value);
  if (!isDigits(value)) return String(value);
  // YAML 1.1 takes an exponent for text unless it has a point and a sign. The tag says "number".
  return /e/i.test(value.digits) && !/\.\d+e[+-]/i.test(value.digits)
    ? `!!float ${value.digits}`
    : value.digits;
}

/** A value on one line. */
export function emitFlow(value: Value): string {
  if (isScalar(value)) return emitScalar(value);
  if (Array.isArray(value)) return `[${value.map(emitFlow).join(', ')}]`;
  return `{${[...value].map(([key, child]) => `${emitKey(key)}: ${emitFlow(child)}`).join(', ')}}`;
}

export function isBlock(value: Value): value is Fields | Value[] {
  return value instanceof Map ? value.size > 0 : Array.isArray(value) && value.length > 0;
}

/** The lines of a map or a list, not yet indented. */
export function emitBlock(value: Fields | Value[]): string[] {
  if (Array.isArray(value)) {
    return value.flatMap((item) =>
      isBlock(item) ? emitBlock(item).map((line, i) => (i ? '  ' : '- ') + line) : `- ${emitFlow(item)}`,
    );
  }
  return [...value].flatMap(([key, child]) =>
    isBlock(child)
      ? [`${emitKey(key)}:`, ...emitBlock(child).map((line) => `  ${line}`)]
      : `${emitKey(key)}: ${emitFlow(child)}`,
  );
}
