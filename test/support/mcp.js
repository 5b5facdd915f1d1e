import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { onTestFinished } from 'vitest';
import { BIN } from './project.js';

/** A real client of the built server. */
export async function connect(p, ...flags) {
  const client = new Client({ name: 'test', version: '0' });
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [BIN, 'mcp', '--root', p.root, ...flags],
      cwd: '/',
    }),
  );
  onTestFinished(() => client.close());
  const call = async (name, args = {}) => {
    const { content, isError } = await client.callTool({ name, arguments: args });
    const [first, ...notes] = content.map(({ text }) => text);
    return isError
      ? { error: first }
      : { value: name === 'state_brief' ? first : JSON.parse(first), notes, size: first.length };
  };
  return { client, call };
}
