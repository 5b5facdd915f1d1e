import type { Command } from 'commander';
import { badInput } from '../../model/errors.js';
import { plural, printable } from '../../model/text.js';
import { conflictLines } from '../conflict-lines.js';
import { type Context, define } from '../context.js';
import { fieldChangeLines } from '../format.js';
import { annotate } from '../github.js';

function trialOf(word: string): [agent: string, file: string] {
  const [, agent, file] = /^([^=]+)=(.+)$/s.exec(word) ?? [];
  if (agent && file) return [agent, file];
  throw badInput(`${JSON.stringify(word)} names no agent and file`, 'write --with AGENT=FILE');
}

interface Options {
  with?: string[];
  into?: string;
  failOnConflict?: boolean;
  all?: boolean;
}

async function run(
  context: Context,
  path: string | undefined,
  { into, all, ...options }: Options,
): Promise<void> {
  const { terminal, state } = context;
  const trials = Object.fromEntries((options.with ?? []).map(trialOf));
  const {
    value: listed,
    changes,
    broken,
    warnings,
  } = await state.conflicts({ path, into, all, with: trials });
  const conflicts = listed.filter(({ reason }) => reason !== 'handoff');
  context.warnOf({ warnings });
  const refused = Boolean(options.failOnConflict) && conflicts.length > 0;
  const preview = changes?.length
    ? [
        printable(`Merged into ${into}, ${plural(changes.length, 'field')} would change:`),
        ...fieldChangeLines(changes),
        ...(listed.length ? [''] : []),
      ]
    : [];
  terminal.answer(changes ? { changes, conflicts: listed } : listed, () => [
    ...preview,
    ...conflictLines(terminal, listed, path !== undefined),
  ]);
  for (const problem of broken) terminal.problem(problem);
  const noun = changes ? 'new conflict' : 'conflict';
  terminal.say(conflicts.length ? `${plural(conflicts.length, noun)}.` : `No ${noun}s.`);
  await annotate(context, conflicts, broken, refused, changes);
  context.exitCode = broken.length ? 2 : Number(refused);
}

export function addConflicts(program: Command, context: Context): void {
  define(
    program,
    'conflicts [path]',
    'show where agents disagree, and how to end it; writes nothing',
    'conflicts --into origin/main',
  )
    .option('--into <ref>', 'show what merging this checkout into that git ref would change')
    .option('--with <agent=file...>', "try the file as that agent's next edit, made now")
    .option('--all', 'also list handoffs: values that were knowingly replaced')
    .option('--fail-on-conflict', 'exit 1 if there is one')
    .action((path: string | undefined, options: Options) => run(context, path, options));
}
