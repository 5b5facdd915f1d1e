import type { Command } from 'commander';
import type { ConflictInfo, MergeResult } from '../../index.js';
import type { Problem } from '../../model/errors.js';
import { toJson } from '../../model/plain.js';
import { plural, printable, some } from '../../model/text.js';
import { describeLoss, revealedText } from '../../render/advice.js';
import { type Context, define } from '../context.js';
import { shortTime, whoChangedWhat } from '../format.js';

function line(result: MergeResult, fresh: ConflictInfo[]): string {
  const conflicts = fresh.map(
    ({ path, winner, losers }) =>
      `${path} (${winner.agent} over ${some(
        losers.map(({ agent }) => agent),
        2,
      )})`,
  );
  const revealed = result.changes
    .filter((change) => change.revealed)
    .map((change) => `${change.path} ${revealedText(change)}`);
  const parts = [
    whoChangedWhat(result) || `merged ${plural(result.agents.length, 'agent')}, no field changed`,
    some(revealed, 3),
    conflicts.length && `new conflict${conflicts.length > 1 ? 's' : ''}: ${some(conflicts, 3)}`,
  ];
  return printable(`${shortTime(new Date().toISOString())}  ${parts.filter(Boolean).join('; ')}`);
}

async function run(context: Context, { poll }: { poll?: boolean }): Promise<void> {
  const { terminal, state } = context;
  const stopped = new Promise((stop) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, stop);
  });
  let reported = new Set<string>();
  terminal.say(`Watching ${state.root}. Ctrl-C stops.`);
  const watcher = await state.watch({
    poll,
    onMerge: (result, newConflicts) => {
      context.warnRescued(result.rescued);
      for (const loss of result.losses) terminal.warn(describeLoss(loss));
      const isNew = (problem: Problem): boolean => !reported.has(toJson(problem));
      context.warnOf({ broken: result.broken.filter(isNew), warnings: result.warnings.filter(isNew) });
      reported = new Set([...result.broken, ...result.warnings].map((problem) => toJson(problem)));
      if (terminal.json) terminal.raw(`${toJson({ ...result, newConflicts })}\n`);
      else if (!terminal.quiet) terminal.raw(`${line(result, newConflicts)}\n`);
    },
    onError: (error) => terminal.fail(error),
    onHold: (operation) => terminal.say(`Holding off until the git ${operation} ends.`),
  });
  await stopped;
  await watcher.close();
}

export function addWatch(program: Command, context: Context): void {
  define(program, 'watch', 'merge now, and again on every change', 'watch --poll')
    .option('--poll', 'poll, for mounts that deliver no events')
    .action((options) => run(context, options));
}
