import { createReadStream } from 'node:fs';
import type { Command } from 'commander';
import { MAX_BYTES } from '../../formats/yaml.js';
import { bytesFrom, decode } from '../../fs/read.js';
import {
  type Assignments,
  type UndoOptions,
  type WriteOptions,
  type WriteResult,
  word,
} from '../../index.js';
import { badInput, errorCode, HermesError } from '../../model/errors.js';
import { splitAssignment } from '../../model/path.js';
import type { Verbatim } from '../../model/plain.js';
import { oneLine, some } from '../../model/text.js';
import { toldToWriter } from '../../render/advice.js';
import { yamlDocument, yamlValue } from '../../write/operations.js';
import { AGENT_OPTION, type Context, collect, define, tokenOf } from '../context.js';
import { fieldChangeLines, shortTime } from '../format.js';

interface Options extends Omit<WriteOptions, 'if'> {
  all?: boolean;
  agent?: string;
  yaml?: boolean;
}

const MAX_TOLD = 10;
const YAML_OPTION = ['--yaml', 'read values as YAML or JSON, to write lists, maps or quoted text'] as const;
const IF_OPTION = [
  '--if <path=value>',
  'write only if the merged value is this; null matches a missing field',
] as const;

function defineWrite(program: Command, usage: string, description: string, example: string): Command {
  return define(program, usage, description, example)
    .option(...AGENT_OPTION)
    .option('--base <version>', 'the _base that "get" gave: only what differs from that state is an edit')
    .option('--if-version <version>', 'refuse if the state file has changed since "read" gave this')
    .option('--token <token>', 'the token of a lease on the state file', tokenOf)
    .option('--no-merge', 'leave the outputs for a later merge');
}

function valueFrom(words: string, { yaml }: Options): Verbatim {
  return yaml ? yamlValue(words) : word(words);
}

function pairsOf(words: string[], options: Options): Assignments {
  return words
    .map(splitAssignment)
    .map(([path, value]): [string, Verbatim] => [path, valueFrom(value, options)]);
}

async function readPatch(file: string): Promise<Verbatim> {
  const name = file === '-' ? 'stdin' : file;
  const bytes = await bytesFrom(file === '-' ? process.stdin : createReadStream(file), name, MAX_BYTES).catch(
    (error) => {
      if (error instanceof HermesError) throw error;
      throw badInput(`cannot read ${name} (${errorCode(error)})`, 'check --patch');
    },
  );
  return yamlDocument(name, decode(name, bytes));
}

function finish(context: Context, result: WriteResult, lines?: () => string[]): void {
  const { terminal } = context;
  terminal.answer(result, lines);
  context.warnRescued(result.rescued);
  if (result.copied.length)
    terminal.warn(
      `Taken for values that were read, and not written: ${some(result.copied, 10)}. To write one, set it by itself, as PATH=VALUE and with no base.`,
    );
  for (const conflict of result.conflicts.slice(0, MAX_TOLD))
    terminal.warn(toldToWriter(conflict, result.agent));
  if (result.conflicts.length > MAX_TOLD)
    terminal.warn(`and ${result.conflicts.length - MAX_TOLD} more; see "hermes-state conflicts"`);
  for (const line of [...result.revealed, ...[...result.presumed, ...result.replaced].slice(0, MAX_TOLD)])
    terminal.say(`${line}.`);
  for (const problem of result.broken) terminal.problem(problem, 'warning');
  for (const warning of result.warnings) terminal.warn(warning);
}

export function addFieldWrites(program: Command, context: Context): void {
  defineWrite(
    program,
    'set [path=value...]',
    "set fields in an agent's own file, all or nothing",
    'set --agent ci ci.status=green ci.attempts=2',
  )
    .option('--patch <file>', 'lay this YAML or JSON over the fields first; - is stdin')
    .option(...YAML_OPTION)
    .option(...IF_OPTION, collect)
    .action(async (words: string[], options: Options & { patch?: string; if?: string[] }) => {
      const patch = options.patch === undefined ? undefined : await readPatch(options.patch);
      finish(
        context,
        await context.state.set(context.agent(options), pairsOf(words, options), {
          ...options,
          patch,
          if: options.if && pairsOf(options.if, options),
        }),
      );
    });
  defineWrite(program, 'unset <path...>', "withdraw an agent's own values", 'unset --agent ci ci.attempts')
    .option('--all', 'remove it for every agent, as far as it is known here')
    .option(...IF_OPTION, collect)
    .option(...YAML_OPTION)
    .action(async (paths: string[], options: Options & { if?: string[] }) => {
      const checked = { ...options, if: options.if && pairsOf(options.if, options) };
      finish(context, await context.state.unset(context.agent(options), paths, checked));
    });
  defineWrite(
    program,
    'append <path> <value>',
    'add an item to a list',
    'append --agent ci lessons_learned "pin the runner image"',
  )
    .option(...YAML_OPTION)
    .action(async (path: string, value: string, options: Options) =>
      finish(
        context,
        await context.state.append(context.agent(options), path, valueFrom(value, options), options),
      ),
    );
  defineWrite(
    program,
    'incr <path> [amount]',
    'add to a number, and print the result',
    'incr --agent ci progress.reviewed',
  ).action(async (path: string, amount: string | undefined, options: Options) => {
    const result = await context.state.incr(context.agent(options), path, word(amount ?? '1'), options);
    finish(context, result, () => (context.terminal.quiet ? [] : [oneLine(result.value)]));
  });
}

export function addUndo(program: Command, context: Context): void {
  define(
    program,
    'undo',
    "put back an agent's previous version, with the standing that it had",
    'undo --agent docs --to 2h',
  )
    .option(...AGENT_OPTION)
    .option('--to <time>', 'the version that stood then: a date-time, or how long ago')
    .option('--dry-run', 'write nothing')
    .option('--token <token>', 'the token of a lease on the state file', tokenOf)
    .action(async (options: UndoOptions & { agent?: string }) => {
      const { terminal, state } = context;
      const result = await state.undo(context.agent(options), options);
      finish(context, result, () => (terminal.quiet ? [] : fieldChangeLines(result.changes)));
      terminal.say(
        `${options.dryRun ? 'Would put' : 'Put'} ${result.file} back to its version of ${shortTime(result.to)}.`,
      );
    });
}
