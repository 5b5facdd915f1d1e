import type { Command } from 'commander';
import { emitBlock, emitFlow, isBlock } from '../../formats/yaml-emit.js';
import type { GetOptions } from '../../index.js';
import { badInput, HermesError } from '../../model/errors.js';
import { printableLines } from '../../model/text.js';
import { BASE_KEY, type Fields, isScalar, scalarText, type Value } from '../../model/value.js';
import { AGENT_VARIABLE } from '../../project/agents.js';
import { type Context, define } from '../context.js';

function lines(value: Value, interactive: boolean): string[] {
  if (isBlock(value)) return emitBlock(value);
  if (!isScalar(value)) return [emitFlow(value)];
  // A script gets the very text; a terminal must not obey what is in it.
  return [interactive ? printableLines(scalarText(value)) : scalarText(value)];
}

interface Options extends GetOptions {
  withBase?: boolean;
}

async function run(
  context: Context,
  path: string | undefined,
  { agent, as, at, withBase }: Options,
): Promise<void> {
  const { terminal, state } = context;
  const whole = path === undefined && agent === undefined && at === undefined;
  if (withBase && !whole)
    throw badInput('--with-base is for the whole merged state', 'leave out the path, --agent and --at');
  const reading = { agent, at, as: context.agentIfNamed({ agent: as }), versioned: whole };
  const { value, version = '', hint, ...trouble } = await state.get(path, reading);
  context.warnOf(trouble);
  if (value === undefined)
    throw new HermesError(
      'refused',
      path ? `${agent ? `${agent} has` : 'there is'} no field ${path}` : `${agent} has no state file`,
      hint,
    );
  const shown = withBase ? new Map<string, Value>([[BASE_KEY, version], ...(value as Fields)]) : value;
  if (typeof value === 'string' && !terminal.json && !terminal.isInteractive)
    return terminal.exact(`${value}\n`);
  terminal.answer(shown, () => [
    ...(whole && !withBase ? [`# ${BASE_KEY}: ${version}`] : []),
    ...lines(shown, terminal.isInteractive),
  ]);
}

export function addGet(program: Command, context: Context): void {
  define(
    program,
    'get [path]',
    'print the live merged value of a field, or the whole state',
    "get 'tasks[id=2].status'",
  )
    .option('-a, --agent <name>', "print this agent's own value instead")
    .option(
      '--as <name>',
      `the agent that reads, whose next edits are then handoffs (default: $${AGENT_VARIABLE})`,
    )
    .option('--at <time>', 'as it stood then: a date-time, or how long ago')
    .option('--with-base', 'add the version of the whole state as the key _base')
    .action((path: string | undefined, options: Options) => run(context, path, options));
}
