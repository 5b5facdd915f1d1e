import type { Command } from 'commander';
import { type Context, define } from '../context.js';

export function addMcp(program: Command, context: Context): void {
  define(program, 'mcp', 'serve the Model Context Protocol on stdio', 'mcp --root /srv/project')
    .option('-a, --agent <name>', 'act only as this agent (default: each call names its agent)')
    .action(async ({ agent }: { agent?: string }) => {
      const { serve } = await import('../../mcp/server.js');
      serve({ ...context.place, root: context.state.setup.workRoot }, agent);
      // Until stdin has ended and the last call is answered.
      await new Promise((done) => process.once('beforeExit', done));
    });
}
