import type { Command } from 'commander';
import type { FileWriteOptions } from '../../index.js';
import { MAX_SHARED_BYTES } from '../../write/files.js';
import { AGENT_OPTION, type Context, define, tokenOf } from '../context.js';

export function addFiles(program: Command, context: Context): void {
  define(
    program,
    'read <file>',
    'print a shared file under a shared lock, and tell its version',
    'read plan.md --json',
  ).action(async (file: string) => {
    const { terminal, state } = context;
    if (terminal.json) return terminal.answer(await state.read(file));
    const { bytes, version } = await state.readBytes(file);
    terminal.exact(bytes);
    terminal.say(`version ${version}`);
  });
  define(
    program,
    'write <file>',
    'write stdin to a shared file, unless that would undo a change',
    'write plan.md --if-version 3f9a1c0b7d2e4a65 < new.md',
  )
    .option('--if-version <version>', 'replace it only if it still has the version that "read" gave')
    .option('--token <token>', 'replace it under this lease', tokenOf)
    .option('--force', "replace it unseen; never overrides another's lease")
    .option(...AGENT_OPTION)
    .action(async (file: string, options: FileWriteOptions) => {
      const { terminal, state } = context;
      const result = await state.write(file, await context.stdin(MAX_SHARED_BYTES), {
        ...options,
        agent: context.agentIfNamed(options),
      });
      terminal.answer(result);
      terminal.say(`Wrote ${result.file}, version ${result.version}.`);
    });
}
