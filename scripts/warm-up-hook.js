// node scripts/warm-up-hook.js hook ROOT: makes the code cache for hooks, from calls that have nothing to do.
import { writeFileSync } from 'node:fs';
import loader from '../bin/hermes-state.cjs';

const cwd = process.argv[3];
for (const [event, tool_name, tool_input] of [
  ['PreToolUse', 'Write', { file_path: 'notes.md' }],
  ['PreToolUse', 'Bash', { command: 'hermes-state get --as a' }],
  ['PreToolUse', 'mcp__hermes-state__state_set', { agent: 'a' }],
  ['PostToolUse', 'Bash', { command: 'cat notes.md' }],
  ['Stop'],
]) {
  const payload = { hook_event_name: event, session_id: 's', cwd, tool_name, tool_input, tool_response: '' };
  Object.defineProperty(process, 'stdin', {
    value: [Buffer.from(JSON.stringify(payload))],
    configurable: true,
  });
  if (await loader.main(['hook', 'claude', '--agent', 'a'])) process.exit(1);
}
writeFileSync(loader.cacheFile, loader.script.createCachedData());
