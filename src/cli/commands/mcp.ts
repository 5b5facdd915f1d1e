import type { Command } from 'commander';
import { unlessUnexpanded } from '../../hooks/payload.js';
import { open } from '../../index.js';
import { type Context, define } from '../context.js';

export function addMcp(program: Command, context: Context): void {
  define(program, 'mcp', 'serve the Model Context Protocol on stdio', 'mcp --root /srv/project')
    .option('-a, --agent <name>', 'act only as this agent (default: each call names its agent)')
    .action(async ({ agent }: { agent?: string }) => {
      const { serve } = await import('../../mcp/server.js');
      const place = { ...context.place, root: unlessUnexpanded(context.place.root), search: true };
      serve({ ...place, root: open(place).setup.workRoot ?? place.root }, agent);
      // Until stdin has ended and the last call is answered.
      await new Promise((done) => process.once('beforeExit', done));
    });
}
