import { join } from 'node:path';
import { emitFlow } from '../formats/yaml-emit.js';
import { printable, shellWord } from '../model/text.js';
import type { Project } from '../project/project.js';
import { isOnPath, REDIS, SERVER } from './launcher.js';
import { packageFile } from './package-files.js';

/** Hermes has no project config, so this is for the user to paste. Its servers and hooks do not start in our folder. */
export function hermesConfig({ root, configFile, options, repository }: Project): string {
  const bin = packageFile('bin/hermes-state.cjs');
  const [program = '', ...args] = isOnPath() ? [SERVER] : [process.execPath, bin];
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
