import type { Command } from 'commander';
import { MAX_BYTES } from '../../formats/yaml.js';
import { guard } from '../../index.js';
import { badInput } from '../../model/errors.js';
import { printable } from '../../model/text.js';
import type { HookPayload } from '../../setup/hook-payload.js';
import { AGENT_OPTION, type Context, define } from '../context.js';

export async function readPayload(context: Context): Promise<HookPayload> {
  const input = (await context.stdin(MAX_BYTES)).toString();
  try {
    return Object(JSON.parse(input));
  } catch {
    throw badInput("stdin is not a hook's JSON payload", 'this is for a harness to run; see docs/agents.md');
  }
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
      const reason = await guard(payload, {
        ...context.place,
        agent: context.agentIfNamed(options),
      });
      if (!reason) return;
      // Harnesses differ in which of the two they read.
      const forCursor = payload.conversation_id !== undefined;
      const answer = forCursor
        ? { permission: 'deny', agent_message: reason, user_message: reason }
        : { decision: 'block', reason };
      context.terminal.raw(`${JSON.stringify(answer)}\n`);
      context.terminal.tell(printable(reason));
      context.exitCode = 2;
    });
}
