// The project files that give each harness the MCP server, the skill, the guard and the brief.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseJson } from '../formats/json.js';
import { spliceJson } from '../formats/json-splice.js';
import { emitFlow } from '../formats/yaml-emit.js';
import { statOf, statOrBroken } from '../fs/read.js';
import { refuseKind, setField } from '../model/edit.js';
import { badInput } from '../model/errors.js';
import { fromPlain, type Plain, toJson } from '../model/plain.js';
import { printable, shellWord } from '../model/text.js';
import { valueAt } from '../model/tree.js';
import { clone, type Path } from '../model/value.js';
import type { Project } from '../project/project.js';
import { packageFile } from './package-files.js';

const SERVER = 'hermes-state';
const REDIS = 'HERMES_STATE_REDIS_URL';

/** Gives a file's new text. It gets '' for a file that is not there. */
type FileEdit = (file: string, text: string) => string;

export const PROJECT_HARNESSES = ['claude', 'codex', 'gemini', 'cursor'] as const;
export type ProjectHarness = (typeof PROJECT_HARNESSES)[number];

/** What a user must still do. */
export const HARNESS_NOTES: Record<ProjectHarness, string> = {
  claude: "Claude Code asks once before it uses a project's MCP server.",
  codex: 'Codex reads .codex/ only in a project that you have trusted.',
  gemini: 'Gemini CLI asks you to trust a new hook.',
  cursor: "Cursor's cloud agents have no start-of-run hook; the skill has them ask for the brief.",
};

/** Adds what a JSON file lacks: `settings` that it has none of, and `hooks` for events that do not run us yet. */
function adding(settings: [Path, Plain][], hooks: Record<string, Plain> = {}): FileEdit {
  return (file, text) => {
    const old = parseJson(file, text);
    const next = clone(old ?? new Map());
    for (const [path, value] of settings)
      if (valueAt(next, path) === undefined) setField(next, path, fromPlain(value));
    for (const [event, hook] of Object.entries(hooks)) {
      const list = valueAt(next, ['hooks', event]) ?? [];
      if (!Array.isArray(list)) refuseKind(['hooks', event], list, 'a list');
      if (!/hermes-state\S* (guard|brief)/.test(toJson(list)))
        setField(next, ['hooks', event], [...list, fromPlain(hook)]);
    }
    return spliceJson(text, old, next);
  };
}

function codexServer([program, ...args]: string[]): FileEdit {
  return (file, text) => {
    if (/^\s*\[mcp_servers\.["']?hermes-state\b/m.test(text)) return text;
    if (/^\s*mcp_servers\s*=/m.test(text))
      throw badInput(
        `${file} has mcp_servers on one line, which cannot be added to`,
        'write each server as [mcp_servers.NAME]',
      );
    const lines = [
      `[mcp_servers.${SERVER}]`,
      `command = "${program}"`,
      `args = ${JSON.stringify([...args, 'mcp'])}`,
      `env_vars = ["${REDIS}"]`,
    ];
    return `${text}${text.replace(/^.*?(\n?)$/s, (all, end) => (all ? `${end ? '' : '\n'}\n` : ''))}${lines.join('\n')}\n`;
  };
}

export function skillText(): string {
  return readFileSync(packageFile('skills/hermes-state/SKILL.md'), 'utf8');
}

/** By path from the root. The command is one that any clone has: the project's own copy, else the one on the PATH. */
export function harnessFiles({ root }: Project, harness: ProjectHarness): [string, FileEdit][] {
  const words = statOf(join(root, 'node_modules/.bin/hermes-state')) ? ['npx', '--no', SERVER] : [SERVER];
  const [program = '', ...args] = words;
  const [guarding, briefing] = [`${words.join(' ')} guard`, `${words.join(' ')} brief --hook ${harness}`];
  const hook = (line: string, timeout: number, matcher?: string): Plain => ({
    ...(matcher && { matcher }),
    hooks: [{ type: 'command', command: line, timeout }],
  });
  const server = (url: string, ...more: string[]): [Path, Plain] => [
    ['mcpServers', SERVER],
    { command: program, args: [...args, 'mcp', ...more], env: { [REDIS]: url } },
  ];
  const variable = (name: string): string => `\${${name}}`;
  const skill = (folder: string): [string, FileEdit] => [
    `${folder}/skills/hermes-state/SKILL.md`,
    (_, text) => text || skillText(),
  ];
  switch (harness) {
    case 'claude':
      return [
        ['.mcp.json', adding([server(variable(`${REDIS}:-`), '--root', variable('CLAUDE_PROJECT_DIR:-.'))])],
        [
          '.claude/settings.json',
          adding([], {
            PreToolUse: hook(guarding, 10, 'Write|Edit|MultiEdit|NotebookEdit'),
            SessionStart: hook(briefing, 10),
            SubagentStart: hook(briefing, 10),
          }),
        ],
        skill('.claude'),
      ];
    case 'codex':
      return [
        ['.codex/config.toml', codexServer(words)],
        [
          '.codex/hooks.json',
          adding([], { PreToolUse: hook(guarding, 10, 'apply_patch'), SessionStart: hook(briefing, 10) }),
        ],
        skill('.agents'),
      ];
    case 'gemini': {
      // Gemini counts in milliseconds, and takes the exit code of a missing program for "block".
      const ifInstalled = (line: string): string => `command -v ${program} >/dev/null || exit 1; ${line}`;
      const hooks = {
        BeforeTool: hook(ifInstalled(guarding), 10_000, 'write_file|replace'),
        SessionStart: hook(ifInstalled(briefing), 10_000),
      };
      return [['.gemini/settings.json', adding([server(variable(REDIS))], hooks)], skill('.agents')];
    }
    case 'cursor':
      return [
        [
          '.cursor/mcp.json',
          adding([server(variable(`env:${REDIS}`), '--root', variable('workspaceFolder'))]),
        ],
        [
          '.cursor/hooks.json',
          adding([[['version'], 1]], {
            preToolUse: { command: guarding, matcher: 'Write|Delete', timeout: 10 },
            sessionStart: { command: briefing, timeout: 10 },
          }),
        ],
        skill('.cursor'),
      ];
  }
}

/** Hermes has no project config, so this is for the user to paste. Its servers and hooks do not start in our folder. */
export function hermesConfig({ root, configFile, options, repository }: Project): string {
  const bin = packageFile('bin/hermes-state.cjs');
  const onPath = process.env.PATH?.split(':').some(
    (folder) => !folder.includes('node_modules') && statOrBroken(join(folder, SERVER)),
  );
  const [program = '', ...args] = onPath ? [SERVER] : [process.execPath, bin];
  const place = ['--root', root, ...(options.config === undefined ? [] : ['--config', configFile])];
  const line = (...words: string[]): string =>
    [program, ...args, ...words, ...place].map(shellWord).join(' ');
  const skills =
    repository?.top === root
      ? "# Let Hermes load the project's skill:\n#   hermes skills trust"
      : `# Hermes loads a project's skills only from the top of a git repository, which this folder is not.\n# Add ${printable(join(root, '.hermes/skills'))} to skills.external_dirs.`;
  return `# Add to ~/.hermes/config.yaml:
mcp_servers:
  hermes-state:
    command: ${emitFlow(program)}
    args: ${emitFlow([...args, 'mcp', ...place])}
    env: { ${REDIS}: "\${${REDIS}}" }
hooks:
  pre_tool_call:
    - matcher: "write_file|patch"
      command: ${JSON.stringify(line('guard'))}
      timeout: 10
  pre_llm_call:
    - command: ${JSON.stringify(line('brief', '--hook', 'hermes'))}
      timeout: 10

# With no terminal, as under cron, Hermes skips a hook that has not been approved. Start it once in a
# terminal and approve both.
#
${skills}
#
# Unless "watch" runs, merge from cron. Save as ~/.hermes/scripts/hermes-state-merge.sh:
#   exec ${line('merge', '--quiet')}
# and schedule it:
#   hermes cron create "every 5m" --no-agent --script hermes-state-merge.sh --workdir ${shellWord(root)}
`;
}
