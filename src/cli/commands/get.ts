import type { Command } from 'commander';
import { emitBlock, emitFlow, isBlock } from '../../formats/yaml-emit.js';
import { HermesError } from '../../model/errors.js';
import { printableLines } from '../../model/text.js';
import type { Value } from '../../model/value.js';
import { isScalar, scalarText } from '../../model/value.js';
import { type Context, define } from '../context.js';

function lines(value: Value, interactive: boolean): string[] {
  if (isBlock(value)) return emitBlock(value);
  if (!isScalar(value)) return [emitFlow(value)];
  // A script gets the very text; a terminal must not obey what is in it.
  return [interactive ? printableLines(scalarText(value)) : scalarText(value)];
}

export function addGet(program: Command, context: Context): void {
  define(
    program,
    'get [path]',
    'print the live merged value of a field, or the whole state',
    "get 'tasks[id=2].status'",
  )
    .option('-a, --agent <name>', "print this agent's own value instead")
    .action(async (path: string | undefined, { agent }: { agent?: string }) => {
      const { value, broken } = await context.state.get(path, { agent });
      context.warnBroken(broken);
      if (value === undefined)
        throw new HermesError(
          'refused',
          path ? `${agent ? `${agent} has` : 'there is'} no field ${path}` : `${agent} has no state file`,
        );
      context.terminal.answer(value, () => lines(value, context.terminal.isInteractive));
    });
}
