import { Argument, type Command } from 'commander';
import { MAX_BYTES } from '../../formats/yaml.js';
import { asRefusal } from '../../hooks/hook.js';
import { HARNESSES, type Harness, type HookPayload, isFromCursor } from '../../hooks/payload.js';
import { guard, type HookOptions, hook } from '../../index.js';
import { badInput } from '../../model/errors.js';
import { printable } from '../../model/text.js';
import { AGENT_OPTION, type Context, define } from '../context.js';

async function readPayload(context: Context): Promise<HookPayload> {
  const input = (await context.stdin(MAX_BYTES)).toString();
  try {
    return Object(JSON.parse(input));
  } catch {
    throw badInput("stdin is not a hook's JSON payload", 'this is for a harness to run; see docs/agents.md');
  }
}

/** Cursor may take a hook that prints nothing for one that has failed. */
function print({ terminal }: Context, payload: HookPayload, answer: object | undefined): void {
  if (answer || isFromCursor(payload)) terminal.raw(`${JSON.stringify(answer ?? {})}\n`);
}

export async function runHook(context: Context, options: HookOptions): Promise<void> {
  const payload = await readPayload(context);
  print(
    context,
    payload,
    await hook(payload, { ...options, ...context.place, agent: context.agentIfNamed(options) }),
  );
}

export function addHook(program: Command, context: Context): void {
  define(program, 'hook', "act as any of a harness's hooks", 'hook claude < payload.json')
    .addArgument(new Argument('<harness>').choices(HARNESSES))
    .option(...AGENT_OPTION)
    .action((harness: Harness, { agent }: { agent?: string }) => runHook(context, { harness, agent }));
}

export function addGuard(program: Command, context: Context): void {
  define(
    program,
    'guard',
    "a pre-write hook: blocks writes to generated files and to what is another agent's",
    'guard --root /srv/project < payload.json',
  )
    .option(...AGENT_OPTION)
    .action(async (options: { agent?: string }) => {
      const payload = await readPayload(context);
      const reason = await guard(payload, { ...context.place, agent: context.agentIfNamed(options) });
      print(
        context,
        payload,
        reason ? asRefusal(isFromCursor(payload) ? 'cursor' : undefined, reason) : undefined,
      );
      if (!reason) return;
      // Harnesses differ in which of the two they read.
      context.terminal.tell(printable(reason));
      context.exitCode = 2;
    });
}
