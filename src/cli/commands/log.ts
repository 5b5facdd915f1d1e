import type { Command } from 'commander';
import type { LogFilter } from '../../index.js';
import { type Context, define } from '../context.js';
import { changeLine } from '../format.js';

export function addLog(program: Command, context: Context): void {
  define(program, 'log [path]', 'show who changed what, and when; oldest first', 'log ci --since 2h')
    .option('-a, --agent <name>', "only this agent's changes")
    .option('--since <time>', 'only changes from then on: a date-time, or how long ago')
    .option('--until <time>', 'only changes up to then')
    .action(async (path: string | undefined, options: LogFilter) => {
      const { value: changes, ...trouble } = await context.state.log({ ...options, path });
      context.warnOf(trouble);
      context.terminal.answer(changes, () => changes.map(changeLine));
      if (changes.length === 0) context.terminal.say('No changes.');
    });
}
