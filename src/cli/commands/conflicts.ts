import type { Command } from 'commander';
import { HermesError } from '../../model/errors.js';
import { plural } from '../../model/text.js';
import { type Context, define } from '../context.js';
import { conflictLines } from '../format.js';
import { annotate } from '../github.js';

function trialOf(word: string): [agent: string, file: string] {
  const [, agent, file] = /^([^=]+)=(.+)$/s.exec(word) ?? [];
  if (agent && file) return [agent, file];
  throw new HermesError(
    'input',
    `${JSON.stringify(word)} names no agent and file`,
    'write --with AGENT=FILE',
  );
}

async function run(
  context: Context,
  options: { with?: string[]; failOnConflict?: boolean; all?: boolean },
): Promise<void> {
  const { terminal, state } = context;
  const {
    value: listed,
    broken,
    warnings,
  } = await state.conflicts({
    all: options.all,
    with: Object.fromEntries((options.with ?? []).map(trialOf)),
  });
  const conflicts = listed.filter(({ reason }) => reason !== 'handoff');
  context.warnOf({ warnings });
  const refused = Boolean(options.failOnConflict) && conflicts.length > 0;
  terminal.answer(listed, () =>
    listed.flatMap((conflict, i) => [...(i ? [''] : []), ...conflictLines(terminal, conflict)]),
  );
  for (const problem of broken) terminal.problem(problem);
  terminal.say(conflicts.length ? `${plural(conflicts.length, 'conflict')}.` : 'No conflicts.');
  await annotate(context, conflicts, broken, refused);
  context.exitCode = broken.length ? 2 : Number(refused);
}

export function addConflicts(program: Command, context: Context): void {
  define(
    program,
    'conflicts',
    'show where agents disagree, and who wins; writes nothing',
    'conflicts --with docs=draft.yml',
  )
    .option('--with <agent=file...>', "try the file as that agent's next version")
    .option('--all', 'also list handoffs: values that were knowingly replaced')
    .option('--fail-on-conflict', 'exit 1 if there is one')
    .action((options) => run(context, options));
}
