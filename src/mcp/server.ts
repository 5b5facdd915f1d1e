import { McpServer } from '@modelcontextprotocol/server';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import type { OpenOptions } from '../index.js';
import { packageVersion } from '../setup/package-files.js';
import { addCoordinationTools } from './coordination-tools.js';
import { limitMessages, MAX_MESSAGE_BYTES } from './limit.js';
import { addStateTools } from './state-tools.js';
import { Toolbox } from './toolbox.js';

const INSTRUCTIONS =
  'Other agents work on this project at the same time. Read your brief; claim a side effect, or lease a path, before you start on it; then record only what you changed with state_set, or in your state file if that is Markdown. Never edit STATE.md.';

/** Serves until stdin ends. */
export function serve(place: OpenOptions<true>, agent: string | undefined): void {
  const input = process.stdin.pipe(limitMessages((answer) => process.stdout.write(answer)));
  const transport = new StdioServerTransport(input, process.stdout, { maxBufferSize: 2 * MAX_MESSAGE_BYTES });
  serveStdio(
    () => {
      const server = new McpServer(
        { name: 'hermes-state', version: packageVersion() },
        { instructions: INSTRUCTIONS },
      );
      const tools = new Toolbox(server, place, agent);
      addStateTools(tools);
      addCoordinationTools(tools);
      return server;
    },
    { transport },
  );
}
