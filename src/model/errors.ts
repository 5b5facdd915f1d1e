/** What went wrong, in the four kinds that the CLI turns into exit codes. */
export type ErrorKind = 'refused' | 'input' | 'io' | 'retry';

/** A fault at a place in a file. Plain data, formatted last. */
export interface Problem {
  file: string;
  line: number;
  column: number;
  message: string;
  hint: string;
  /** The line itself. Shown in the terminal only: it may hold what outputs must not. */
  excerpt?: string;
}

export class HermesError extends Error {
  override readonly name = 'HermesError';

  constructor(
    readonly kind: ErrorKind,
    message: string,
    readonly hint?: string,
    readonly problems: Problem[] = [],
  ) {
    super(message);
  }
}

export function badInput(message: string, hint?: string, problems?: Problem[]): HermesError {
  return new HermesError('input', message, hint, problems);
}

export function problemAt(
  file: string,
  text: string,
  offset: number,
  message: string,
  hint: string,
): Problem {
  const lines = text
    .slice(0, offset)
    .replace(/^\uFEFF/, '')
    .split('\n');
  const lead = lines.at(-1) ?? '';
  const rest = /^[^\r\n]*/.exec(text.slice(offset, offset + 200))?.[0] ?? '';
  const excerpt = lead.length > 200 ? undefined : lead + rest;
  return { file, line: lines.length, column: lead.length + 1, message, hint, excerpt };
}

/** A fault of a file as a whole. */
export function problemWith(file: string, message: string, hint: string): Problem {
  return { file, line: 1, column: 1, message, hint };
}

export function placeOf(problem: Problem): string {
  return `${problem.file}:${problem.line}:${problem.column}`;
}

export function describeProblem(problem: Problem): string {
  return `${placeOf(problem)} ${problem.message} (${problem.hint})`;
}

export function brokenInput(problem: Problem): HermesError {
  return badInput(`${placeOf(problem)} ${problem.message}`, problem.hint, [problem]);
}

/** The problem behind an error from a reader. Any other error is thrown on. */
export function problemOf(error: unknown): Problem {
  if (error instanceof HermesError && error.problems[0]) return error.problems[0];
  throw error;
}

export function errorCode(error: unknown): string | undefined {
  return (error as { code?: string } | undefined)?.code;
}

/** For work whose failure only means that there is no result. */
export function quietly<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** Refuses a stored record that a later release wrote. */
export function refuseNewer(what: string, file: string, found: unknown, known: number): void {
  if (typeof found !== 'number' || found <= known) return;
  throw badInput(
    `${file} is in ${what} format ${found}, and this release reads up to format ${known}`,
    'upgrade hermes-state',
  );
}

export function tooLarge(what: string, bytes: number): HermesError {
  return badInput(
    `${what} is over the size limit of ${bytes / 1024 / 1024} MB`,
    'keep bulk data in files that hermes-state does not handle',
  );
}
