import type { Command } from 'commander';
import type { Stats, Status } from '../../index.js';
import { HermesError, placeOf } from '../../model/errors.js';
import { plural, printable } from '../../model/text.js';
import { ageOf, describeEdit } from '../../render/advice.js';
import { type Context, define } from '../context.js';
import { shortTime } from '../format.js';
import { leaseLine } from './lease.js';

function statusLines({
  root,
  agents,
  overdue,
  unknown_claims: unknown,
  broken,
  conflicts,
  unused_rules: unused,
  leases,
  leases_error,
  watchers,
}: Status): string[] {
  const section = (title: string, lines: string[]): string[] => [
    `${title}: ${lines.length || 'none'}`,
    ...lines.map((line) => `  ${line}`),
  ];
  return [
    `root: ${root}`,
    `watcher: ${watchers.length ? `running (pid ${watchers.join(', ')})` : 'not running'}`,
    ...section(
      'agents',
      agents.map(
        ({ agent, fields, changed_at: at }) =>
          `${agent}: ${plural(fields, 'field')}${at ? `, changed ${ageOf(Date.parse(at) * 1000)} (${shortTime(at)})` : ''}`,
      ),
    ),
    ...(overdue.length ? [`overdue: ${overdue.join(', ')}`] : []),
    `conflicts: ${conflicts || 'none'}`,
    ...(unused.length ? [`rules that match no field: ${unused.join(', ')}`] : []),
    ...section(
      'broken files',
      broken.map((problem) => `${placeOf(problem)} ${problem.message}`),
    ),
    ...(leases_error ? ['leases: not known'] : section('leases', leases.map(leaseLine))),
    ...(unknown.length
      ? section(
          'claims with an unknown outcome',
          unknown.map(({ key, agent, at }) => `${key}: ${agent}, ${shortTime(at)}`),
        )
      : []),
  ].map(printable);
}

function statsLines({ lock_wait: lock, bucket, parse, alarms }: Stats): string[] {
  const percent = (rate: number): string => `${(rate * 100).toFixed(1)}%`;
  return [
    'In the last 24 hours:',
    `  lock wait        p50 ${lock.p50_ms} ms, p99 ${lock.p99_ms} ms, of ${plural(lock.count, 'lock')}`,
    `  bucket refusals  ${percent(bucket.refusal_rate)} of ${plural(bucket.requests, 'request')}`,
    `  parse errors     ${percent(parse.error_rate)} of ${plural(parse.files, 'file')} read`,
    ...alarms.flatMap(({ message, remedy }) => [`alarm: ${message}`, `  remedy: ${remedy}`]),
  ];
}

export function addHealth(program: Command, context: Context): void {
  define(program, 'status', 'show agents, broken files, leases and the watcher', 'status --check')
    .option('--check', 'exit 1 if an agent is overdue, or someone has edited STATE.md')
    .action(async ({ check }: { check?: boolean }) => {
      const status = await context.state.status();
      context.warnOf({ warnings: status.warnings });
      context.terminal.answer(status, () => [
        ...statusLines(status),
        ...status.edits.map((edit) => printable(describeEdit(edit))),
      ]);
      context.exitCode = Number(Boolean(check) && status.overdue.length + status.edits.length > 0);
      if (status.leases_error) throw new HermesError(status.leases_error.kind, status.leases_error.message);
    });
  define(program, 'stats', 'show lock waits, bucket refusals and parse errors', 'stats --check')
    .option('--check', 'exit 1 if there is an alarm')
    .action(({ check }: { check?: boolean }) => {
      const { terminal, state } = context;
      const stats = state.stats();
      terminal.answer(stats, () => (terminal.quiet && !stats.alarms.length ? [] : statsLines(stats)));
      context.exitCode = Number(Boolean(check) && stats.alarms.length > 0);
    });
}
