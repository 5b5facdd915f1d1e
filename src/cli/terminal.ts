import { randomUUID } from 'node:crypto';
import { fstatSync, writeSync } from 'node:fs';
import { styleText } from 'node:util';
import { type ErrorKind, HermesError, type Problem, placeOf } from '../model/errors.js';
import { toJson } from '../model/plain.js';
import { printable } from '../model/text.js';

type Style = Parameters<typeof styleText>[0];

const EXIT_CODES: Record<ErrorKind, number> = { refused: 1, input: 2, io: 74, retry: 75 };
const EXIT_BUG = 70;

const STDOUT = 1;
const STDERR = 2;
type Fd = typeof STDOUT | typeof STDERR;

// Node's streams take a third as long to set up as Node takes to start, so only a terminal gets one.
function terminalOn(fd: Fd): NodeJS.WriteStream | undefined {
  const stream = fstatSync(fd).isCharacterDevice() ? process[fd === STDOUT ? 'stdout' : 'stderr'] : undefined;
  return stream?.isTTY ? stream : undefined;
}

function pause(millis: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, millis);
}

/** What the runner of GitHub Actions obeys, on either stream. */
const RUNNER_COMMAND = /##\[|^([^\S\n]*)::/gm;

export function onRunner(): boolean {
  return process.env.GITHUB_ACTIONS === 'true';
}

/** The escapes are JSON's and YAML's own, so data in those keeps its meaning. */
function defused(text: string): string {
  if (!onRunner()) return text;
  return text.replace(RUNNER_COMMAND, (_, margin) =>
    margin === undefined ? '##\\u005b' : `${margin}\\u003a:`,
  );
}

function send(fd: Fd, data: string | Uint8Array): void {
  const bytes = Buffer.from(data);
  for (let sent = 0; sent < bytes.length; ) {
    try {
      sent += writeSync(fd, bytes, sent);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      // A reader that has seen enough, such as `head`, is no fault. A full disk is.
      if (code !== 'EAGAIN' && code !== 'EPIPE') process.exitCode = EXIT_CODES.io;
      if (code !== 'EAGAIN') return;
      pause(1);
    }
  }
}

/** Data goes to stdout and talk to stderr. Nothing else in the CLI prints. */
export class Terminal {
  constructor(
    readonly json: boolean,
    readonly quiet: boolean,
  ) {}

  paint(style: Style, words: string, fd: Fd = STDOUT): string {
    return terminalOn(fd)?.hasColors() ? styleText(style, words) : words;
  }

  get isInteractive(): boolean {
    return terminalOn(STDOUT) !== undefined;
  }

  raw(text: string): void {
    send(STDOUT, defused(text));
  }

  /** For data that a script may capture, and so must stay as it is. The runner is told to obey none of it. */
  exact(data: string | Uint8Array): void {
    const risky =
      onRunner() && !fstatSync(STDOUT).isFile() && Buffer.from(data).toString().search(RUNNER_COMMAND) >= 0;
    if (!risky) {
      send(STDOUT, data);
      return;
    }
    const token = randomUUID();
    send(STDERR, `::stop-commands::${token}\n`);
    // The runner reads the two streams apart, so only time keeps them in order.
    pause(100);
    send(STDOUT, data);
    pause(100);
    send(STDERR, `::${token}::\n`);
  }

  /** A line that the runner is meant to obey. Under --json, stdout is taken. */
  runnerCommand(line: string): void {
    send(this.json ? STDERR : STDOUT, `::${defused(line)}\n`);
  }

  /** The answer: `value` under --json, else the lines. */
  answer(value: unknown, lines: () => string[] = () => []): void {
    const shown = this.json ? [toJson(value, '  ').replace(/[\u007f-\u009f]/g, printable)] : lines();
    if (shown.length) this.raw(`${shown.join('\n')}\n`);
  }

  tell(line: string): void {
    send(STDERR, defused(`${line}\n`));
  }

  say(line: string): void {
    if (!this.quiet && !this.json) this.tell(printable(line));
  }

  warn(line: string): void {
    this.labelled('warning', line);
  }

  private labelled(label: 'error' | 'warning' | 'hint', line: string): void {
    const colour = ({ error: 'red', warning: 'yellow', hint: 'cyan' } as const)[label];
    this.tell(`${this.paint(colour, `${label}:`, STDERR)} ${printable(line)}`);
  }

  problem(problem: Problem, label: 'error' | 'warning' = 'error'): void {
    const { line, column, excerpt, message, hint } = problem;
    this.labelled(label, `${placeOf(problem)} ${message}`);
    // A config's line may hold a URL with a password.
    if (excerpt?.trim() && !/:\/\/.*@|redis/i.test(excerpt)) {
      const shown = (part: string): string => printable(part.replaceAll('\t', ' '));
      const lead = shown(excerpt.slice(0, column - 1));
      const wide =
        lead.match(/[\p{sc=Han}\p{sc=Hangul}\p{sc=Hiragana}\p{sc=Katakana}\uFF01-\uFF60]/gu)?.length ?? 0;
      this.tell(`  ${line} | ${shown(excerpt)}`);
      this.tell(`${' '.repeat(`  ${line} | `.length + lead.length + wide)}^`);
    }
    this.labelled('hint', hint);
  }

  /** Prints an error, and picks the exit code for it. */
  fail(error: unknown): number {
    const { message, code, syscall } = error as NodeJS.ErrnoException;
    if (!(error instanceof HermesError)) {
      this.labelled('error', message);
      if (code && syscall) return EXIT_CODES.io;
      this.labelled('hint', 'this is a fault in hermes-state; HERMES_STATE_DEBUG=1 shows where');
      if (process.env.HERMES_STATE_DEBUG) this.tell(String((error as Error).stack));
      return EXIT_BUG;
    }
    for (const problem of error.problems) this.problem(problem);
    const [first] = error.problems;
    if (!first || !message.startsWith(placeOf(first))) {
      if (first) this.tell(`${printable(message)}.`);
      else this.labelled('error', message);
      if (error.hint) this.labelled('hint', error.hint);
    }
    return EXIT_CODES[error.kind];
  }

  /** Shows how far a long job is, once it has taken a second. */
  progress(): { step(done: number, total: number): void; end(): void } {
    let live = false;
    let next = process.uptime() + 1;
    return {
      step: (done, total) => {
        if (this.quiet || this.json || process.uptime() < next) return;
        live = terminalOn(STDERR) !== undefined;
        next = process.uptime() + (live ? 0.1 : 5);
        send(STDERR, `${live ? '\r\x1b[K' : ''}merging: ${done} of ${total} files${live ? '' : '\n'}`);
      },
      end: () => {
        if (live) send(STDERR, '\r\x1b[K');
      },
    };
  }
}
