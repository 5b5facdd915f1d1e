import type { Command } from 'commander';
import { plural, some } from '../../model/text.js';
import { AGENT_OPTION, type Context, define } from '../context.js';

export function addImport(program: Command, context: Context): void {
  define(
    program,
    'import <file>',
    "turn an existing Markdown or YAML STATE.md into an agent's state file",
    'import STATE.md --agent docs --only progress',
  )
    .option(...AGENT_OPTION)
    .option('--only <path...>', "only these fields: the agent's part of a shared file")
    .action(async (file: string, options: { agent?: string; only?: string[] }) => {
      const { terminal, state } = context;
      const result = await state.import(file, { ...options, agent: context.agent(options) });
      terminal.answer(result);
      for (const warning of result.warnings) terminal.warn(warning);
      if (result.kept.length)
        terminal.warn(
          `${result.agent} keeps its own value for ${some(result.kept, 20)}; ${file} says otherwise`,
        );
      terminal.say(`Imported ${plural(result.imported, 'field')} into ${result.file}. ${file} is unchanged.`);
    });
}
