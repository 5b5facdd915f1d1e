import { setFlagsFromString } from 'node:v8';
import type { Command } from 'commander';
import { bytesFrom } from '../fs/read.js';
import { type HermesState, type OpenOptions, open, type Rescue } from '../index.js';
import { badInput, errorCode, HermesError, type Problem } from '../model/errors.js';
import { shellWord } from '../model/text.js';
import { AGENT_VARIABLE } from '../project/agents.js';
import type { CommandResult } from './run-command.js';
import { Terminal } from './terminal.js';

const MAX_WARNINGS = 10;

interface GlobalOptions {
  root?: string;
  config?: string;
  timeout?: string;
  json?: boolean;
  quiet?: boolean;
}

/** What a command needs of the run that it is part of. */
export class Context {
  exitCode = 0;
  private opened: HermesState<true> | undefined;

  constructor(
    private readonly program: Command,
    /** The words after `--`, for commands that run one. */
    private readonly rest: string[] | undefined,
  ) {}

  get terminal(): Terminal {
    const { json = false, quiet = false } = this.program.opts<GlobalOptions>();
    return new Terminal(json, quiet);
  }

  get place(): OpenOptions<true> {
    const { root, config, timeout } = this.program.opts<GlobalOptions>();
    // Left to itself, V8 lets the heap grow to four times what lives in it. A tighter rein costs time.
    const onLargeInput = (): void => setFlagsFromString('--heap-growing-percent=30');
    return { root, config, timeout, exact: true, onLargeInput };
  }

  get state(): HermesState<true> {
    this.opened ??= Object.assign(open(this.place), { printing: true });
    return this.opened;
  }

  /** Known even if the config is broken. */
  get root(): string {
    return this.opened?.root ?? this.place.root ?? process.cwd();
  }

  /** An error in which a read-only file system is named for what it mostly is. */
  explained(error: unknown): unknown {
    const { cause = error, message } = error as Error;
    if (errorCode(cause) !== 'EROFS' || !this.opened) return error;
    const option = `--add-dir ${shellWord(this.opened.setup.sharedRoot)}`;
    return new HermesError(
      'io',
      message,
      `the project is read-only here, as in a sandbox. Use the hermes-state MCP tools, which run outside it, or have Codex started with ${option}`,
    );
  }

  /** The library refuses the empty name, and says how to give one. */
  agent(options: { agent?: string }): string {
    return this.agentIfNamed(options) ?? '';
  }

  agentIfNamed({ agent }: { agent?: string }): string | undefined {
    return agent ?? (process.env[AGENT_VARIABLE] || undefined);
  }

  get hasCommand(): boolean {
    return this.rest !== undefined;
  }

  command(): string[] {
    if (this.rest?.[0]) return this.rest;
    throw badInput('there is no command to run', 'put it last, after "--"');
  }

  /** The exit code of a command that we ran becomes ours. */
  adopt({ code, failure }: CommandResult): void {
    if (failure) this.terminal.fail(badInput(failure));
    this.exitCode = code;
  }

  warnOf({ broken = [], warnings = [] }: { broken?: Problem[]; warnings?: Problem[] }): void {
    const { terminal } = this;
    for (const problem of [...warnings.slice(0, MAX_WARNINGS), ...broken])
      terminal.problem(problem, 'warning');
    if (warnings.length > MAX_WARNINGS)
      terminal.warn(`and ${warnings.length - MAX_WARNINGS} more; "merge --json" lists them all`);
    if (broken.length) terminal.tell('Last good values stand in for what is broken.');
  }

  warnRescued(rescued: Rescue[]): void {
    for (const { file, savedAs } of rescued) {
      this.terminal.warn(`${file} was written by someone else; their version is saved as ${savedAs}`);
    }
  }

  stdin(limit: number): Promise<Buffer> {
    return bytesFrom(process.stdin, 'stdin', limit);
  }

  async close(): Promise<void> {
    await this.opened?.close();
  }
}

export const AGENT_OPTION = [
  '-a, --agent <name>',
  `the agent that acts (default: $${AGENT_VARIABLE})`,
] as const;

/** Adds a command with the example that its --help ends in. */
export function define(parent: Command, usage: string, description: string, example: string): Command {
  return parent
    .command(usage)
    .description(description)
    .addHelpText('after', `\nExample:\n  hermes-state ${example}`);
}

export function tokenOf(token: string): number {
  if (/^\d{1,16}$/.test(token)) return Number(token);
  throw badInput(`${JSON.stringify(token)} is not a lease token`, 'use the number that "lease acquire" gave');
}

/** For an option that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
