import type { Command } from 'commander';
import { command } from '../../model/text.js';
import type { InitOptions } from '../../setup/init.js';
import { type Context, define } from '../context.js';

export function addInit(program: Command, context: Context): void {
  define(
    program,
    'init [agents...]',
    "make the config, and each agent's state file and reports folder",
    'init inspector docs',
  )
    .option('--hermes', 'add the skill, and print the MCP, hook and cron config for Hermes Agent')
    .option('--branches', 'keep the generated outputs out of git, for agents that work on branches')
    .action(async (agents: string[], options: InitOptions) => {
      const { terminal, state } = context;
      const result = await state.init(agents, options);
      for (const file of result.created) terminal.say(`created ${file}`);
      for (const file of result.existing) terminal.say(`kept    ${file}`);
      for (const pattern of result.ignored)
        terminal.say(`ignored ${pattern} (if git tracks it already: git rm --cached)`);
      terminal.answer(result, () => (result.hermes ? [result.hermes.trimEnd()] : []));
      if (!result.hermes)
        terminal.say(
          `Next: ${command('set', '--agent', agents[0] ?? 'NAME', 'PATH=VALUE')}, or hermes-state watch`,
        );
    });
}
