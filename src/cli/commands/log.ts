import type { Command } from 'commander';
import { millisOf } from '../../project/duration.js';
import { type Context, define } from '../context.js';
import { changeLine } from '../format.js';

export function addLog(program: Command, context: Context): void {
  define(program, 'log [path]', 'show who changed what, and when; oldest first', 'log ci --since 2h')
    .option('-a, --agent <name>', "only this agent's changes")
    .option('--since <duration>', 'only changes of this last stretch of time')
    .action(async (path: string | undefined, options: { agent?: string; since?: string }) => {
      const since =
        options.since === undefined ? undefined : new Date(Date.now() - millisOf(options.since, '--since'));
      const { value: changes, ...trouble } = await context.state.log({ path, agent: options.agent, since });
      context.warnOf(trouble);
      context.terminal.answer(changes, () => changes.map(changeLine));
      if (changes.length === 0) context.terminal.say('No changes.');
    });
}
