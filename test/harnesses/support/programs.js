// How each program is started against the mock, and what its tools are called.

import { anthropic, gemini, responses } from './wires.js';

const script = (call, input) => ({
  tool: 'exec',
  input: `text(await tools.${call}(${JSON.stringify(input)}))`,
});

/** `start` gets the mock's address, the scratch home, and the project's root if the user has trusted it. */
export const PROGRAMS = {
  claude: {
    wire: anthropic,
    start({ url, home, trusted, prompt }) {
      home.write(
        '.claude.json',
        JSON.stringify({ projects: { [trusted]: { hasTrustDialogAccepted: true } } }),
      );
      const env = {
        ANTHROPIC_BASE_URL: url,
        ANTHROPIC_API_KEY: 'dummy',
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
        DISABLE_AUTOUPDATER: '1',
      };
      return { args: ['-p', prompt, '--permission-mode', 'acceptEdits'], env };
    },
    ours: (name, input) => ({ tool: `mcp__hermes-state__${name}`, input }),
    shell: (command) => ({ tool: 'Bash', input: { command } }),
    read: (file_path) => ({ tool: 'Read', input: { file_path } }),
    write: (file_path, content) => ({ tool: 'Write', input: { file_path, content } }),
    spawn: (prompt, type = 'general-purpose') => ({
      tool: 'Agent',
      input: { description: 'help', prompt, subagent_type: type },
    }),
    define: (p, type) =>
      p.write(`.claude/agents/${type}.md`, `---\nname: ${type}\ndescription: Helps\n---\nHelp.\n`),
  },
  codex: {
    wire: responses,
    start({ url, home, trusted, prompt }) {
      const config = [
        'model_provider = "mock"',
        `model_providers.mock = { name = "mock", base_url = "${url}/v1", env_key = "KEY", wire_api = "responses" }`,
        'sandbox_workspace_write = { exclude_slash_tmp = true, exclude_tmpdir_env_var = true }',
        'analytics.enabled = false',
        `projects."${trusted}".trust_level = "trusted"`,
      ];
      home.write('.codex/config.toml', config.join('\n'));
      return { args: ['exec', '--dangerously-bypass-hook-trust', prompt], env: { KEY: 'dummy' } };
    },
    ours: (name, input) => script(`mcp__hermes_state__${name}`, input),
    shell: (cmd) => script('exec_command', { cmd }),
    read: (path) => script('exec_command', { cmd: `cat ${path}` }),
    write: (path, text) =>
      script(
        'apply_patch',
        `*** Begin Patch\n*** Add File: ${path}\n${text.trimEnd().replace(/^/gm, '+')}\n*** End Patch`,
      ),
    spawn: (message) => ({
      tool: 'spawn_agent',
      namespace: 'collaboration',
      input: { task_name: 'help', message, fork_turns: 'none' },
    }),
  },
  gemini: {
    wire: gemini,
    start({ url, home, prompt, mode = 'auto_edit' }) {
      const settings = {
        security: { auth: { selectedType: 'gemini-api-key' } },
        privacy: { usageStatisticsEnabled: false },
      };
      home.write('.gemini/settings.json', JSON.stringify(settings));
      const env = {
        GOOGLE_GEMINI_BASE_URL: url,
        GEMINI_API_KEY: 'dummy',
        GEMINI_CLI_TRUST_WORKSPACE: 'true',
      };
      return { args: ['-m', 'gemini-2.5-pro', '--approval-mode', mode, '-p', prompt], env };
    },
    // Headless, it has no shell without this.
    withShell: { mode: 'yolo' },
    ours: (name, input) => ({ tool: `mcp_hermes-state_${name}`, input }),
    shell: (command) => ({ tool: 'run_shell_command', input: { command } }),
    read: (file_path) => ({ tool: 'read_file', input: { file_path } }),
    write: (file_path, content) => ({ tool: 'write_file', input: { file_path, content } }),
    spawn: (prompt) => ({ tool: 'invoke_agent', input: { agent_name: 'generalist', prompt } }),
  },
  opencode: {
    wire: anthropic,
    start({ url, home, prompt }) {
      const mock = {
        npm: '@ai-sdk/anthropic',
        options: { baseURL: `${url}/v1`, apiKey: 'dummy' },
        models: { m: {} },
      };
      home.write('.config/opencode/opencode.json', JSON.stringify({ model: 'mock/m', provider: { mock } }));
      // It looks for its plugin types on npm, and would try for a minute.
      return {
        args: ['run', prompt],
        env: { OPENCODE_DISABLE_MODELS_FETCH: '1', npm_config_offline: 'true' },
      };
    },
    ours: (name, input) => ({ tool: `hermes-state_${name}`, input }),
    shell: (command) => ({ tool: 'bash', input: { command, description: 'run' } }),
    read: (filePath) => ({ tool: 'read', input: { filePath } }),
    write: (filePath, content) => ({ tool: 'write', input: { filePath, content } }),
    spawn: (prompt, type = 'general') => ({
      tool: 'task',
      input: { description: 'help', prompt, subagent_type: type },
    }),
    define: (p, type) =>
      p.write(`.opencode/agents/${type}.md`, '---\ndescription: Helps\nmode: subagent\n---\nHelp.\n'),
  },
};
