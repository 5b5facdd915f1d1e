// npm run bench:hooks: times the line that `init --claude` writes, in turns with `node -e 0`.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BIN, env } from './timing.js';
import { mixedTeam } from './workloads.js';

const ROUNDS = 21;
const median = (times) => times.sort((a, b) => a - b)[times.length >> 1];

function callsIn(root) {
  const tool = (event, tool_name, tool_input, tool_response) => ({
    hook_event_name: event,
    tool_name,
    tool_input,
    tool_response,
  });
  const code = { file_path: join(root, 'src/main.js') };
  const own = join(root, '.hermes/state/worker-0.yml');
  return {
    'Before a write of code': () => tool('PreToolUse', 'Write', code),
    'After it': () => tool('PostToolUse', 'Write', code),
    'After a shell command': () =>
      tool('PostToolUse', 'Bash', { command: 'cat README.md' }, { stdout: 'text\n'.repeat(2000) }),
    'Before one of our tools': () =>
      tool('PreToolUse', 'mcp__hermes-state__state_set', { agent: 'worker-0' }),
    'A stop with nothing held': () => ({ hook_event_name: 'Stop' }),
    'A start, with the brief': () => ({ hook_event_name: 'SessionStart' }),
    'After a write of its state file': (round) => {
      writeFileSync(own, `${readFileSync(own, 'utf8')}step_${round}: done\n`);
      return tool('PostToolUse', 'Write', { file_path: own });
    },
  };
}

const rows = new Map();
for (const size of [6, 600]) {
  const root = mixedTeam(size);
  mkdirSync(join(root, 'node_modules/.bin'), { recursive: true });
  symlinkSync(BIN, join(root, 'node_modules/.bin/hermes-state'));
  execFileSync(BIN, ['init', '--claude', '--quiet'], { cwd: root, env });
  execFileSync(BIN, ['merge', '--quiet'], { cwd: root, env });
  const { command } = JSON.parse(readFileSync(join(root, '.claude/settings.json'))).hooks.Stop[0].hooks[0];
  const time = (line, payload) => {
    const input = JSON.stringify({ session_id: 's', cwd: root, ...payload });
    const start = performance.now();
    execFileSync('sh', ['-c', line], {
      cwd: root,
      input,
      env: { ...env, CLAUDE_PROJECT_DIR: root, HERMES_STATE_AGENT: 'worker-0' },
    });
    return performance.now() - start;
  };
  for (const [name, payloadOf] of Object.entries(callsIn(root))) {
    const pairs = Array.from({ length: ROUNDS }, (_, i) => [time(command, payloadOf(i)), time('node -e 0')]);
    const [ours, bare] = [0, 1].map((side) => median(pairs.map((pair) => pair[side])));
    rows.set(name, [...(rows.get(name) ?? []), `${Math.round(ours)} ms, ${(ours / bare).toFixed(1)}`]);
  }
}
console.log('| Hook | 6 agents | 600 agents |\n|---|---|---|');
for (const [name, cells] of rows) console.log(`| ${[name, ...cells].join(' | ')} |`);
