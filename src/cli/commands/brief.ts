import { type Command, Option } from 'commander';
import { HARNESSES, type Harness } from '../../hooks/payload.js';
import type { BriefOptions } from '../../index.js';
import { AGENT_OPTION, type Context, define } from '../context.js';
import { runHook } from './hooks.js';

interface Options extends BriefOptions {
  agent?: string;
  hook?: Harness;
}

export function addBrief(program: Command, context: Context): void {
  define(program, 'brief', 'print what an agent should know at the start of a run', 'brief --agent docs')
    .option(...AGENT_OPTION)
    .option('--budget <bytes>', 'the most that it prints (default: 8000)', Number)
    .addOption(new Option('--hook <harness>', "act as that harness's start-of-run hook").choices(HARNESSES))
    .action(async (options: Options) => {
      if (options.hook) return runHook(context, { ...options, harness: options.hook, event: 'start' });
      const result = await context.state.brief(context.agentIfNamed(options), options);
      context.terminal.answer(result, () => [result.text.trimEnd()]);
    });
}
