import type { Command } from 'commander';
import { MAX_BYTES } from '../../formats/yaml.js';
import { HermesError } from '../../model/errors.js';
import { printable } from '../../model/text.js';
import { guard } from '../../setup/guard.js';
import { AGENT_OPTION, type Context, define } from '../context.js';

async function readPayload(context: Context): Promise<unknown> {
  const input = (await context.stdin(MAX_BYTES)).toString();
  try {
    return JSON.parse(input);
  } catch {
    throw new HermesError(
      'input',
      "stdin is not a hook's JSON payload",
      'guard is a pre-tool hook; see docs/agents.md',
    );
  }
}

export function addGuard(program: Command, context: Context): void {
  define(
    program,
    'guard',
    "a pre-write hook: blocks writes to generated files and to others' leases",
    'guard --root /srv/project < payload.json',
  )
    .option(...AGENT_OPTION)
    .action(async (options: { agent?: string }) => {
      const reason = await guard(await readPayload(context), {
        ...context.place,
        agent: context.agentIfNamed(options),
      });
      if (!reason) return;
      // Harnesses differ in which of the two they read.
      context.terminal.raw(`${JSON.stringify({ decision: 'block', reason })}\n`);
      context.terminal.tell(printable(reason));
      context.exitCode = 2;
    });
}
