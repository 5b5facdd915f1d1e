import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { onTestFinished } from 'vitest';
import { BIN } from './project.js';

const LISTS = { state_log: 'changes', state_conflicts: 'conflicts' };

/** Every answer is prose or a JSON object, since Gemini refuses any other JSON. */
function valueIn(tool, { what, path }, text) {
  if (tool === 'state_brief') return text;
  const lead = `${path || 'state'} = `;
  if (tool === 'state_get' && text.startsWith(lead)) return JSON.parse(text.slice(lead.length));
  if (!text.startsWith('{')) throw new Error(`${tool} gave no object: ${text}`);
  const list = LISTS[tool] ?? what;
  return list ? JSON.parse(text)[list] : JSON.parse(text);
}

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
    return isError ? { error: first } : { value: valueIn(name, args, first), notes, size: first.length };
  };
  return { client, call };
}
