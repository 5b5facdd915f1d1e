import type { Command } from 'commander';
import { type Context, define } from '../context.js';
import { runCommand } from '../run-command.js';

export function addRate(program: Command, context: Context): void {
  const rate = define(
    program,
    'rate',
    'share one rate limit among all processes',
    'rate take github -- gh api user',
  );
  define(
    rate,
    'take <bucket>',
    'wait for tokens, then run the command if there is one',
    'rate take github --no-wait -- ./poll.sh',
  )
    .usage('<bucket> [options] [-- <command...>]')
    .option('--tokens <count>', 'how many (default: 1)', Number)
    .option('--no-wait', 'exit 75 at once if they are not there')
    .action(async (bucket: string, options: { tokens?: number; wait: boolean }) => {
      const command = context.hasCommand ? context.command() : undefined;
      const taken = await context.state.takeTokens(bucket, options);
      if (command) context.adopt(await runCommand(command));
      else context.terminal.answer(taken);
    });
  define(
    rate,
    'pause <bucket> <duration>',
    'hold every taker back, as after a 429',
    'rate pause github 60',
  ).action(async (name: string, duration: string) => {
    await context.state.pauseBucket(name, duration);
    context.terminal.answer({ name, paused: duration });
    context.terminal.say(`Paused ${name}.`);
  });
}
