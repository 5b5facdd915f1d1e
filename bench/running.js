// Calls into a process that stays up: the library, and the MCP server through a real client.

import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { BIN, env, median } from './timing.js';

export async function connect(root) {
  const client = new Client({ name: 'bench', version: '0' });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [BIN, 'mcp', '--root', root], env }),
  );
  const call = async (name, args = {}) => {
    const { isError, content } = await client.callTool({ name, arguments: args });
    if (isError) throw new Error(content[0].text);
  };
  return { call, close: () => client.close() };
}

/** The median time of a call, after some that are not counted. `prepare` is not timed. */
export async function timeCalls(runs, call, prepare = () => {}) {
  const warmUp = Math.ceil(runs / 3);
  const times = [];
  for (let run = 0; run < warmUp + runs; run++) {
    await prepare(run);
    // Agents think between calls.
    await sleep(25);
    const start = performance.now();
    await call(run);
    times.push(performance.now() - start);
  }
  return { ms: median(times.slice(warmUp)) };
}
