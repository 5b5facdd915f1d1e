import type { Command } from 'commander';
import { type Context, define } from '../context.js';

export function addReport(program: Command, context: Context): void {
  define(program, 'report', 'print a weekly report', 'report --week 2026-W37')
    .option('--week <week>', 'an ISO week (default: this one)')
    .action(async ({ week }: { week?: string }) => {
      const { value, ...trouble } = await context.state.report(week);
      context.warnOf(trouble);
      context.terminal.answer(value, () => [value.markdown.trimEnd()]);
    });
}
