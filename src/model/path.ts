import { badInput, type HermesError } from './errors.js';
import { printable } from './text.js';
import { MAX_DEPTH, type Path, type Step } from './value.js';

/** A step of a rule's path: `ONE` stands for any key or item, `ANY` for any number of them. */
export const ONE = Symbol('*');
export const ANY = Symbol('**');
export type Pattern = readonly (Step | typeof ONE | typeof ANY)[];

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const KEY = /[^.[\]=]+/y;
const BRACKET = new RegExp(
  String.raw`\[(?:(${QUOTED})|'([^']*)'|([^\][="'*]*)=(?:(${QUOTED})|([^\]"]+))|(\*))\]`,
  'y',
);

function badPath(text: string): HermesError {
  return badInput(
    `${JSON.stringify(text)} is not a field path`,
    'write a.b, a["b.c"] for a key with . [ ] or =, and tasks[id=2].status for a list item',
  );
}

function unquote(quoted: string, text: string): string {
  try {
    return JSON.parse(quoted);
  } catch {
    throw badPath(text);
  }
}

/** Reads steps up to the end of the text or to an `=` outside brackets. */
function scan(text: string, wild: boolean): { steps: Pattern; end: number } {
  const steps: Pattern[number][] = [];
  let end = 0;
  do {
    const dotted = steps.length > 0 && text[end] === '.';
    const pattern = text[end] === '[' ? BRACKET : KEY;
    pattern.lastIndex = dotted ? end + 1 : end;
    const match = pattern === KEY && steps.length > 0 && !dotted ? null : pattern.exec(text);
    if (!match) throw badPath(text);
    end = pattern.lastIndex;
    const [whole, quoted, single, by, quotedId, id, star] = match;
    if (wild && (whole === '*' || star || id === '*')) steps.push(ONE);
    else if (wild && whole === '**') steps.push(ANY);
    else if (star) throw badPath(text);
    else if (by !== undefined) steps.push({ by, id: id ?? unquote(quotedId as string, text) });
    else steps.push(quoted ? unquote(quoted, text) : (single ?? whole));
  } while (end < text.length && text[end] !== '=');
  if (steps.length > MAX_DEPTH) throw badPath(text);
  return { steps, end };
}

function scanWhole(text: string, wild: boolean): Pattern {
  const { steps, end } = scan(text, wild);
  if (end < text.length) throw badPath(text);
  return steps;
}

/** With no text, it is the path of the whole state. */
export function parsePath(text?: string): Path {
  return text === undefined ? [] : (scanWhole(text, false) as Path);
}

export function parsePattern(text: string): Pattern {
  return scanWhole(text, true);
}

/** Splits `PATH=VALUE` at the first `=` that is no part of the path. */
export function splitAssignment(text: string): [path: string, value: string] {
  const { end } = scan(text, false);
  if (end === text.length) {
    throw badInput(`${JSON.stringify(text)} has no value`, 'write PATH=VALUE');
  }
  return [text.slice(0, end), text.slice(end + 1)];
}

function isBare(text: string, special: RegExp): boolean {
  return (
    /^[\w-]+$/.test(text) || (!/^$|^[\s:]|\s$/.test(text) && !special.test(text) && printable(text) === text)
  );
}

export function formatPath(path: Path): string {
  let text = '';
  for (const step of path) {
    if (typeof step !== 'string') {
      text += `[${step.by}=${isBare(step.id, /[\]"*]/) ? step.id : JSON.stringify(step.id)}]`;
    } else if (isBare(step, /[.[\]="*]/)) text += text ? `.${step}` : step;
    else text += `[${JSON.stringify(step)}]`;
  }
  return text;
}

export function sameStep(a: Step, b: Step | undefined): boolean {
  return a === b || (typeof a === 'object' && typeof b === 'object' && a.by === b.by && a.id === b.id);
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.every((step, i) => sameStep(step, path[i]));
}

/** Whether one of two paths leads to the other. */
export function overlap(a: Path, b: Path): boolean {
  return a.length < b.length ? startsWith(b, a) : startsWith(a, b);
}

/** Tells whether a path is one of `paths` or lies inside one. */
export function coveredBy(paths: readonly Path[]): (path: Path) => boolean {
  const texts = new Set(paths.map(formatPath));
  const lengths = [...new Set(paths.map(({ length }) => length))];
  return (path) =>
    lengths.some((length) => length <= path.length && texts.has(formatPath(path.slice(0, length))));
}

export function isAt(a: Path | undefined, b: Path): boolean {
  return a?.length === b.length && startsWith(a, b);
}

/** A path up to its last list item. Empty if it passes through none. */
export function itemPath(path: Path): Path {
  return path.slice(0, path.findLastIndex((step) => typeof step === 'object') + 1);
}
