import type { Command } from 'commander';
import type { InitOptions } from '../../index.js';
import { badInput } from '../../model/errors.js';
import { command } from '../../model/text.js';
import { AGENT_VARIABLE } from '../../project/agents.js';
import { type Context, collect, define } from '../context.js';

export function addInit(program: Command, context: Context): void {
  define(
    program,
    'init [agents...]',
    "make the config, and each agent's state file and reports folder",
    'init inspector docs',
  )
    .option('--source <glob>', "adopt a team's existing files; quote it, and repeat it for more", collect)
    .option('--worktrees', "have all git worktrees use the main one's state")
    .option('--claude', 'set up the MCP server, hooks, skill and permissions for Claude Code')
    .option('--codex', 'the same for Codex')
    .option('--gemini', 'the same for Gemini CLI')
    .option('--opencode', 'the same for OpenCode')
    .option('--cursor', 'the same for Cursor')
    .option('--hermes', 'add the skill, and print the MCP, hook and cron config for Hermes Agent')
    .option('--branches', 'keep the generated outputs out of git, for agents that work on branches')
    .action(async (agents: string[], options: InitOptions) => {
      const { terminal, state } = context;
      // A shell expands a glob that is not in quotes.
      if (options.source && agents.some((name) => name.includes('/')))
        throw badInput(`${agents[0]} is no agent's name`, 'put the glob after --source in quotes');
      const result = await state.init(agents, options);
      for (const file of result.created) terminal.say(`created ${file}`);
      for (const file of result.updated) terminal.say(`updated ${file}`);
      for (const file of result.existing) terminal.say(`kept    ${file}`);
      for (const pattern of result.ignored)
        terminal.say(`ignored ${pattern} (if git tracks it already: git rm --cached)`);
      for (const { agent, file } of result.agents ?? []) terminal.say(`found   ${agent} in ${file}`);
      for (const note of result.notes) terminal.say(note);
      if (options.cursor)
        terminal.say(
          `Start each of Cursor's agents with ${AGENT_VARIABLE}=NAME, so that the hooks know who it is.`,
        );
      terminal.answer(result, () => (result.hermes ? [result.hermes.trimEnd()] : []));
      if (result.agents)
        terminal.say('The config now names these files. Next: hermes-state merge, or hermes-state watch');
      else if (state.setup.onlyMarkdown)
        terminal.say('Next: have each agent edit its file, and run hermes-state watch');
      else if (!result.hermes)
        terminal.say(
          `Next: ${command('set', '--agent', agents[0] ?? 'NAME', 'PATH=VALUE')}, or hermes-state watch`,
        );
    });
}
