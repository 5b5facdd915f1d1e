import { Command, CommanderError } from 'commander';
import { HermesError } from '../model/errors.js';
import { packageVersion } from '../setup/package-files.js';
import { addBrief } from './commands/brief.js';
import { addClaim, addOnce } from './commands/claim.js';
import { addConflicts } from './commands/conflicts.js';
import { addFieldWrites, addUndo } from './commands/fields.js';
import { addFiles } from './commands/files.js';
import { addGet } from './commands/get.js';
import { addHealth } from './commands/health.js';
import { addGuard, addHook } from './commands/hooks.js';
import { addImport } from './commands/import.js';
import { addInit } from './commands/init.js';
import { addLease } from './commands/lease.js';
import { addLock } from './commands/lock.js';
import { addLog } from './commands/log.js';
import { addMcp } from './commands/mcp.js';
import { addMerge } from './commands/merge.js';
import { addRate } from './commands/rate.js';
import { addReport } from './commands/report.js';
import { addResolve } from './commands/resolve.js';
import { addWatch } from './commands/watch.js';
import { Context } from './context.js';
import { annotate } from './github.js';

const GROUPS = {
  'Merge:': { merge: addMerge, watch: addWatch, conflicts: addConflicts, resolve: addResolve },
  'Read:': { brief: addBrief, get: addGet, log: addLog, report: addReport, 'status stats': addHealth },
  'Write:': { 'set unset append incr': addFieldWrites, undo: addUndo, 'read write': addFiles },
  'Coordinate:': { lock: addLock, lease: addLease, once: addOnce, claim: addClaim, rate: addRate },
  'Set up:': { init: addInit, import: addImport, mcp: addMcp, hook: addHook, guard: addGuard },
};
const RUNS_A_COMMAND = ['lock', 'lease', 'once', 'rate'];
const TAKES_A_VALUE = ['--root', '--config', '--timeout'];

/** Runs the CLI, and gives its exit code. */
export async function main(args: string[]): Promise<number> {
  const name =
    args.find((arg, i) => !arg.startsWith('-') && !TAKES_A_VALUE.includes(args[i - 1] ?? '')) ?? '';
  const dashes = RUNS_A_COMMAND.includes(name) ? args.indexOf('--') : -1;
  const program = new Command('hermes-state');
  const context = new Context(program, dashes < 0 ? undefined : args.slice(dashes + 1));
  program
    .description(
      'One state file per agent, merged field by field. No update is silently lost or rolled back.',
    )
    .option('--root <folder>', 'the project (default: $HERMES_STATE_ROOT, else the nearest one upward)')
    .option('--config <file>', 'the config (default: hermes.config.yaml in the root)')
    .option('--timeout <duration>', 'the longest wait (default: 30s)')
    .option('--json', 'print data as JSON')
    .option('-q, --quiet', 'be silent on success')
    .option('-V, --version', 'print the version')
    .on('option:version', () => {
      context.terminal.raw(`${packageVersion()}\n`);
      throw new CommanderError(0, 'version', '');
    })
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      writeOut: (help) => context.terminal.raw(help),
      writeErr: (talk) => context.terminal.tell(talk.trimEnd()),
    })
    .helpCommand(false)
    .exitOverride()
    .addHelpText(
      'after',
      '\nExit codes: 0 done, 1 the answer is no, 2 bad usage or input, 74 I/O failed, 75 try again.',
    );
  const all = Object.entries(GROUPS).flatMap(([group, adders]) =>
    Object.entries(adders).map(([names, add]) => ({ group, names, add })),
  );
  // Defining all commands takes longer than some of them take to run.
  const named = all.filter(({ names }) => names.split(' ').includes(name));
  for (const { group, add } of named.length ? named : all) add(program.commandsGroup(group), context);
  try {
    await program.parseAsync(dashes < 0 ? args : args.slice(0, dashes), { from: 'user' });
    return context.exitCode;
  } catch (error) {
    const code =
      error instanceof CommanderError ? error.exitCode && 2 : context.terminal.fail(context.explained(error));
    if (error instanceof HermesError && (name === 'merge' || name === 'conflicts')) {
      const { kind, message, hint, problems } = error;
      context.terminal.answer({
        error: { kind, message, hint },
        broken: problems.map((one) => ({ ...one, excerpt: undefined })),
      });
      if (problems.length) await annotate(context, [], problems);
    }
    // To a hook's caller 2 means "block this write", which our own trouble must not.
    return (name === 'guard' || name === 'hook' || (name === 'brief' && args.includes('--hook'))) && code
      ? 1
      : code;
  } finally {
    await context.close();
  }
}
