import type { Command } from 'commander';
import type { ResolveOptions } from '../../index.js';
import { badInput } from '../../model/errors.js';
import { plural, printable, some } from '../../model/text.js';
import { ruleWord } from '../../report/suggestions.js';
import { RULE_NAMES } from '../../union/rule-table.js';
import { type Context, define } from '../context.js';

interface Options {
  keep?: string;
  rule?: string;
  suggested?: boolean;
  dismiss?: boolean;
  dryRun?: boolean;
}

function requestOf(paths: string[], { keep, rule, suggested, dismiss, dryRun }: Options): ResolveOptions {
  const [path, second] = paths;
  const one = [keep, rule, suggested, dismiss].filter((option) => option !== undefined).length === 1;
  if (one && keep !== undefined && path !== undefined) return { path: paths, keep, dryRun };
  if (one && rule !== undefined && path !== undefined && second === undefined) return { path, rule, dryRun };
  if (one && suggested && second === undefined) return { suggested, path, dryRun };
  if (one && dismiss && path === undefined) return { dismiss, dryRun };
  throw badInput(
    'say how to resolve',
    'give PATH... --keep AGENT, PATH --rule RULE, --suggested, or --dismiss',
  );
}

export function addResolve(program: Command, context: Context): void {
  define(
    program,
    'resolve [path...]',
    'end conflicts, by a ruling or by a rule',
    "resolve 'tasks[id=2].status' --keep qa",
  )
    .option('--keep <agent>', "rule for this agent's value, until the field changes again")
    .option('--rule <rule>', `add a rule to the config: ${RULE_NAMES.join(', ')}, owner=AGENT or by=KEY`)
    .option('--suggested', 'add every rule that "conflicts" suggests')
    .option('--dismiss', 'stop showing the edits that were made to STATE.md itself')
    .option('--dry-run', 'write nothing')
    .action(async (paths: string[], options: Options) => {
      const { terminal, state } = context;
      const result = await state.resolve(requestOf(paths, options));
      const { rules, ended, remaining, warnings } = result;
      terminal.answer(result, () =>
        terminal.quiet ? [] : rules.map(({ path, rule }) => printable(`${path}: ${ruleWord(rule)}`)),
      );
      for (const line of result.overruled ?? []) terminal.say(printable(line));
      for (const warning of warnings) terminal.warn(warning);
      const left = remaining.length ? `Still open: ${some(remaining, 5)}.` : 'None is left.';
      if (options.dismiss)
        terminal.say(
          `${options.dryRun ? 'Would dismiss' : 'Dismissed'} ${plural(result.dismissed ?? 0, 'edit')} of STATE.md.`,
        );
      else
        terminal.say(
          `${options.dryRun ? 'Would end' : 'Ended'} ${plural(ended.length, 'conflict')}. ${left}`,
        );
    });
}
