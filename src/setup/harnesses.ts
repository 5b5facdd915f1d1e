// The project files that give each harness the MCP server, the hooks, the skill and its permissions.

import { join } from 'node:path';
import { statOf, textDigest } from '../fs/read.js';
import type { Plain } from '../model/plain.js';
import { hasItem } from '../model/tree.js';
import type { Project } from '../project/project.js';
import { ALLOWED_COMMANDS, ALLOWED_TOOLS } from './allowed.js';
import { isInstalledIn, isOnPath, launcherFor, REDIS, SERVER } from './launcher.js';
import { packageText } from './package-files.js';
import { byDefault, codexServer, type FileEdit, hooks, json, listing, obstacle, server } from './settings.js';

export const PROJECT_HARNESSES = ['claude', 'codex', 'gemini', 'opencode', 'cursor'] as const;
export type ProjectHarness = (typeof PROJECT_HARNESSES)[number];

/** Claude Code reads only this one in a subfolder. It is each user's own, so git ignores it. */
export const CLAUDE_LOCAL = '.claude/settings.local.json';

/** Of the skill as 0.1.0 and 0.2.0 wrote it, with no checksum. */
const UNSEALED_SKILLS = ['c0009ca37d438996', '8e65ba70ad23ffca'];
const SEAL = /\n.*Written by hermes-state init, checksum (\w+).*\s*$/;

const GEMINI_ADVICE = `## Shared state

Other agents work here too. If you have no hermes-state tools, Gemini CLI was started outside the project's top folder, or does not trust it.
Then change nothing, and tell the user to start it in the folder that has hermes.config.yaml, and to trust that folder.
`;

const [TOOLS, COMMANDS] = [
  `the tools ${ALLOWED_TOOLS.join(', ')}`,
  `the commands ${ALLOWED_COMMANDS.join(', ')}`,
];

/** What `init` has allowed, and what a user must still do. */
const NOTES: Record<ProjectHarness, string[]> = {
  claude: [
    `Claude Code may now use, unasked, ${TOOLS}; and ${COMMANDS}.`,
    `To finish: run "claude" here once, and accept this folder and the server hermes-state. Until then it ignores what is allowed. Run init in each clone too: in a subfolder, Claude Code needs ${CLAUDE_LOCAL}.`,
  ],
  codex: [
    `Codex may now use, unasked, ${TOOLS}. Commands run in its sandbox.`,
    'To finish: run "codex" here once, trust this folder, then type /hooks and trust each hook. Until then it skips them in silence. In CI, give "codex exec" --dangerously-bypass-hook-trust.',
  ],
  gemini: [
    `Gemini CLI may now use, unasked, skills and ${TOOLS}. Commands keep its prompt. This list takes the place of tools.allowed in your own settings: add what you need of that.`,
    'To finish: run "gemini" here once, and trust this folder. In CI, set GEMINI_CLI_TRUST_WORKSPACE=true; --skip-trust leaves out the hooks. Start it in this folder: in a subfolder it reads none of this.',
  ],
  opencode: ['OpenCode allows all tools by default and has no trust step, so no permission was added.'],
  cursor: ["Cursor's cloud agents have no start-of-run hook; the skill has them ask for the brief."],
};

export function harnessNotes(project: Project, harnesses: ProjectHarness[]): string[] {
  const isMissing = harnesses.length > 0 && !isInstalledIn(project) && !isOnPath();
  return [
    ...harnesses.flatMap((harness) => NOTES[harness]),
    ...(isMissing
      ? ['hermes-state is neither on the PATH nor installed in this project. Install it, and run init again.']
      : []),
  ];
}

/** A file of ours, which a later `init` replaces unless someone has changed it. */
function ownFile(text: string, comment: (words: string) => string): FileEdit {
  return (file, old, notes) => {
    const sum = textDigest(old.replace(/\r\n/g, '\n').replace(SEAL, ''));
    if (!old || sum === SEAL.exec(old)?.[1] || UNSEALED_SKILLS.includes(sum))
      return `${text}\n${comment(`Written by hermes-state init, checksum ${textDigest(text)}`)}\n`;
    notes.push(
      `${file} has your own changes, and was kept. To get the present one, delete it and run init again.`,
    );
    return old;
  };
}

export function skillIn(folder: string): [string, FileEdit] {
  return [
    `${folder}/skills/${SERVER}/SKILL.md`,
    ownFile(packageText(`skills/${SERVER}/SKILL.md`), (words) => `<!-- ${words} -->`),
  ];
}

/** By path from the root. */
export function harnessFiles(project: Project, harness: ProjectHarness): [string, FileEdit][] {
  const launcher = launcherFor(project, harness === 'claude' ? '$CLAUDE_PROJECT_DIR' : '.');
  const commands = launcher.spellings.flatMap((name) => ALLOWED_COMMANDS.map((words) => `${name} ${words}`));
  // Exit 2 blocks, and so does any other but 1 in Gemini. A missing or an older hermes-state must not do that.
  const line = `${launcher.line(`hook ${harness}`)} || exit 1`;
  const on = (matcher?: string): Plain => ({
    ...(matcher && { matcher }),
    hooks: [{ type: 'command', command: line, timeout: harness === 'gemini' ? 20_000 : 20 }],
  });
  const lifeCycle = { SessionStart: on(), SubagentStart: on(), Stop: on(), SubagentStop: on() };
  const redis = (spelling: string): Record<string, Plain> => ({ env: { [REDIS]: `\${${spelling}}` } });
  switch (harness) {
    case 'claude': {
      const writes = 'Write|Edit|MultiEdit|NotebookEdit';
      // Claude Code runs a command that both files have only once.
      const settings = json(
        obstacle(['disableAllHooks'], Boolean, 'there is no brief and no guard'),
        listing(
          ['permissions', 'allow'],
          [
            ...ALLOWED_TOOLS.map((tool) => `mcp__${SERVER}__${tool}`),
            ...commands.map((one) => `Bash(${one} *)`),
          ],
        ),
        hooks({
          ...lifeCycle,
          PreToolUse: on(`^(${writes}|Bash|mcp__${SERVER}__.*)$`),
          PostToolUse: on(`^(${writes}|Read|Bash|mcp__${SERVER}__state_brief)$`),
          PostToolUseFailure: on('^Bash$'),
        }),
      );
      return [
        [
          '.mcp.json',
          json(server('mcpServers', launcher.server, { ...redis(`${REDIS}:-`), alwaysLoad: true })),
        ],
        ['.claude/settings.json', settings],
        [CLAUDE_LOCAL, settings],
        skillIn('.claude'),
      ];
    }
    case 'codex': {
      const byEvent = {
        ...lifeCycle,
        PreToolUse: on('^(apply_patch|Bash|mcp__hermes_state__.*)$'),
        PostToolUse: on('^(apply_patch|Bash|mcp__hermes_state__state_brief)$'),
      };
      return [
        ['.codex/config.toml', codexServer(launcher)],
        ['.codex/hooks.json', json(hooks(byEvent))],
        skillIn('.agents'),
      ];
    }
    case 'gemini': {
      // No command: once one is listed here, Gemini refuses all others, and does not even ask.
      const allowed = [...ALLOWED_TOOLS.map((tool) => `mcp_${SERVER}_${tool}`), 'activate_skill'];
      const byEvent = {
        SessionStart: on(),
        BeforeTool: on(`^(write_file|replace|run_shell_command|invoke_agent|mcp_${SERVER}_.*)$`),
        AfterTool: on(`^(write_file|replace|read_file|run_shell_command|mcp_${SERVER}_state_brief)$`),
        AfterAgent: on(),
      };
      return [
        [
          '.gemini/settings.json',
          json(
            server('mcpServers', launcher.server, redis(REDIS)),
            obstacle(
              ['mcp', 'allowed'],
              (names) => !hasItem(names, SERVER),
              'there are no hermes-state tools',
            ),
            obstacle(['hooksConfig', 'enabled'], (isOn) => !isOn, 'there is no brief and no guard'),
            listing(['tools', 'allowed'], allowed),
            hooks(byEvent),
          ),
        ],
        // The one file of the project's that Gemini reads in a subfolder.
        [
          'GEMINI.md',
          (_, text) =>
            text.includes('no hermes-state tools')
              ? text
              : `${text}${text && '\n\n'.slice(Number(text.endsWith('\n')))}${GEMINI_ADVICE}`,
        ],
        skillIn('.agents'),
      ];
    }
    case 'opencode': {
      const { command, args } = launcher.server;
      const plugin = packageText('plugins/opencode.js').replace(`'${SERVER} hook opencode'`, () =>
        JSON.stringify(launcher.line('hook opencode')),
      );
      const config = statOf(join(project.root, 'opencode.jsonc')) ? 'opencode.jsonc' : 'opencode.json';
      return [
        [config, json(server('mcp', { command: [command, ...args] }, { type: 'local' }))],
        [`.opencode/plugins/${SERVER}.js`, ownFile(plugin, (words) => `// ${words}`)],
        skillIn('.agents'),
      ];
    }
    case 'cursor': {
      const { command, args } = launcher.server;
      const start = command === 'sh' ? { command: 'npx', args: ['--no', SERVER, 'mcp'] } : { command, args };
      const byEvent = {
        preToolUse: { command: launcher.line('guard'), matcher: 'Write|Delete', timeout: 10 },
        sessionStart: { command: launcher.line('brief --hook cursor'), timeout: 10 },
      };
      const place = ['--root', `\${${'workspaceFolder'}}`];
      return [
        [
          '.cursor/mcp.json',
          json(server('mcpServers', { ...start, args: [...start.args, ...place] }, redis(`env:${REDIS}`))),
        ],
        ['.cursor/hooks.json', json(byDefault(['version'], 1), hooks(byEvent))],
        skillIn('.cursor'),
      ];
    }
  }
}
