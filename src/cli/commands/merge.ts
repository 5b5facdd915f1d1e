import { type Command, Option } from 'commander';
import type { MergeResult } from '../../index.js';
import { plural, printableLines, some } from '../../model/text.js';
import { describeLoss, describeReturn } from '../../render/advice.js';
import { conflictLines } from '../conflict-lines.js';
import { type Context, define } from '../context.js';
import { annotate } from '../github.js';
import { onRunner } from '../terminal.js';

interface Options {
  check?: boolean;
  dryRun?: boolean;
  failOnConflict?: boolean;
}

function summary({ agents, written, changes }: MergeResult, conflictCount: number, dryRun: boolean): string {
  const counts = [plural(changes.length, 'change'), plural(conflictCount, 'conflict')];
  const outputs = written.length
    ? `${dryRun ? 'Would write' : 'Wrote'} ${some(written, 3)}.`
    : 'The outputs are up to date.';
  return `${dryRun ? 'Checked' : 'Merged'} ${plural(agents.length, 'agent')}: ${counts.join(', ')}. ${outputs}`;
}

async function run(context: Context, { check, dryRun: dry, failOnConflict }: Options): Promise<void> {
  const { terminal } = context;
  const dryRun = Boolean(check || dry);
  let counted: number | undefined;
  const count = (conflicts: number): void => {
    counted = conflicts;
  };
  const onCount = terminal.json || failOnConflict || onRunner() ? undefined : count;
  const progress = terminal.progress();
  const result = await context.state
    .merge({ dryRun, progress: progress.step, onCount })
    .finally(progress.end);
  const { broken, conflicts, written, diff } = result;
  const drift = Boolean(check) && written.length > 0;
  const refused = Boolean(failOnConflict) && conflicts.length > 0;
  terminal.answer(result, () => (diff && (drift || !terminal.quiet) ? [printableLines(diff).trimEnd()] : []));
  context.warnRescued(result.rescued);
  context.warnOf({ warnings: result.warnings });
  for (const loss of result.losses) terminal.warn(describeLoss(loss));
  for (const change of result.changes) {
    if (change.revealed) terminal.say(`${describeReturn(change)}.`);
  }
  for (const problem of broken) terminal.problem(problem);
  if (broken.length)
    terminal.tell(
      `Last good values stand in for ${plural(broken.length, 'broken file')}; the rest was merged.`,
    );
  terminal.say(summary(result, counted ?? conflicts.length, dryRun));
  if (refused && !terminal.json) terminal.raw(`${conflictLines(terminal, conflicts).join('\n')}\n`);
  if (drift)
    terminal.tell(
      'The outputs are out of date: run "hermes-state merge", and commit them with the new files in .hermes/history/.',
    );
  await annotate(context, conflicts, broken, refused);
  context.exitCode = broken.length ? 2 : Number(drift || refused);
}

export function addMerge(program: Command, context: Context): void {
  define(
    program,
    'merge',
    'merge the state files into STATE.md and the weekly reports',
    'merge --check --fail-on-conflict',
  )
    .addOption(
      new Option('--check', 'write nothing; show the diff, and exit 1 if there is one').conflicts('dryRun'),
    )
    .option('--dry-run', 'write nothing; show the diff')
    .option('--fail-on-conflict', 'exit 1 if agents disagree on a field')
    .action((options) => run(context, options));
}
