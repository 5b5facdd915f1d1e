// OpenCode has no shell hooks. This gives its events to hermes-state in the form that Claude Code's have.
import { spawn } from 'node:child_process';

const COMMAND = 'hermes-state hook opencode';
const WRITES = /^(write|edit|multiedit|patch|apply_patch)$/;

export const HermesState = async ({ client, directory }) => {
  /** By id: the session that started it, its agent, and its brief. */
  const sessions = new Map();
  const sessionOf = (id) => sessions.get(id) ?? sessions.set(id, {}).get(id);

  /** It is asked for, since a session that is resumed may have been made by an earlier process. */
  const parentOf = (id) => {
    sessionOf(id).parent ??= client.session.get({ path: { id } }).then(
      ({ data }) => data?.parentID,
      () => undefined,
    );
    return sessionOf(id).parent;
  };

  /** A fault gives no answer, and never stops the agent. */
  const hook = async (event, id, more) => {
    const parent = await parentOf(id);
    return new Promise((resolve) => {
      const { agent } = sessionOf(id);
      const who = parent ? { session_id: parent, agent_id: id } : { session_id: id };
      // Every run is one of these two, unless its user has chosen an agent.
      const type = ['build', 'plan'].includes(agent) ? undefined : agent;
      const child = spawn('sh', ['-c', COMMAND], {
        cwd: directory,
        stdio: ['pipe', 'pipe', 'ignore'],
        timeout: 20_000,
      });
      const chunks = [];
      child.stdout.on('data', (chunk) => chunks.push(chunk));
      child.on('error', () => {}).on('close', () => resolve(Buffer.concat(chunks).toString()));
      child.stdin.on('error', () => {});
      child.stdin.end(
        JSON.stringify({ hook_event_name: event, cwd: directory, ...who, agent_type: type, ...more }),
      );
    })
      .then(JSON.parse)
      .catch(() => ({}));
  };

  return {
    'chat.message': async ({ sessionID }, { message }) => {
      const session = Object.assign(sessionOf(sessionID), { agent: message.agent });
      session.brief ??= (await hook('SessionStart', sessionID)).hookSpecificOutput?.additionalContext;
    },
    'experimental.chat.system.transform': async ({ sessionID }, { system }) => {
      const { brief } = sessionOf(sessionID);
      if (brief) system.push(brief);
    },
    'tool.execute.before': async ({ tool, sessionID }, { args }) => {
      if (!WRITES.test(tool) && tool !== 'bash' && !tool.startsWith('hermes-state_')) return;
      const { reason } = await hook('PreToolUse', sessionID, { tool_name: tool, tool_input: args });
      if (reason) throw new Error(reason);
    },
    'tool.execute.after': async ({ tool, sessionID, args }, result) => {
      if (!WRITES.test(tool) && !['read', 'bash', 'hermes-state_state_brief'].includes(tool)) return;
      const call = { tool_name: tool, tool_input: args, tool_response: result.output ?? result.content };
      const text = (await hook('PostToolUse', sessionID, call)).hookSpecificOutput?.additionalContext;
      // The brief, which has its first name, stays in every request.
      if (text?.includes('You now act as')) sessionOf(sessionID).brief += `\n${text}`;
      if (text && result.content) result.content.push({ type: 'text', text });
      else if (text) result.output += `\n\n${text}`;
    },
    event: async ({ event: { type, properties } }) => {
      if (type !== 'session.idle') return;
      const id = properties.sessionID;
      const { reason } = await hook('Stop', id);
      const body = { agent: sessionOf(id).agent, parts: [{ type: 'text', text: reason }] };
      if (reason) await client.session.prompt({ path: { id }, body });
    },
  };
};
