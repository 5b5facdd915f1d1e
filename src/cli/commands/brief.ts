import { type Command, Option } from 'commander';
import { type BriefOptions, open } from '../../index.js';
import {
  actorsOf,
  contextAnswer,
  type Harness,
  HOOK_FORMATS,
  rootOfHook,
  unlessUnexpanded,
} from '../../setup/hook-payload.js';
import { AGENT_OPTION, type Context, define } from '../context.js';
import { readPayload } from './guard.js';

interface Options extends BriefOptions {
  agent?: string;
  hook?: Harness;
}

async function runAsHook(context: Context, harness: Harness, options: Options): Promise<void> {
  const payload = await readPayload(context);
  // Hermes calls this hook at every turn.
  if (harness === 'hermes' && !payload.extra?.is_first_turn) return;
  const { place } = context;
  const state = open({
    ...place,
    timeout: place.timeout ?? 3,
    root: rootOfHook(place, payload),
  });
  try {
    if (!state.setup.workRoot) return;
    const agent =
      actorsOf(payload).find((name) => state.isAgent(name)) ??
      unlessUnexpanded(context.agentIfNamed(options));
    const { text } = await state.brief(agent, options);
    context.terminal.raw(`${JSON.stringify(contextAnswer(harness, payload, text))}\n`);
  } finally {
    await state.close();
  }
}

export function addBrief(program: Command, context: Context): void {
  define(program, 'brief', 'print what an agent should know at the start of a run', 'brief --agent docs')
    .option(...AGENT_OPTION)
    .option('--budget <characters>', 'the most that it prints (default: 8000)', Number)
    .addOption(
      new Option('--hook <harness>', "act as that harness's start-of-run hook").choices(HOOK_FORMATS),
    )
    .action(async (options: Options) => {
      if (options.hook) return runAsHook(context, options.hook, options);
      const result = await context.state.brief(context.agentIfNamed(options), options);
      context.terminal.answer(result, () => [result.text.trimEnd()]);
    });
}
