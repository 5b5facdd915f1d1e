import { join } from 'node:path';
import { appendBounded } from '../fs/plain.js';
import { textOf } from '../fs/read.js';
import { quietly } from '../model/errors.js';
import type { Project } from './project.js';

const LOG_BYTES = 256 * 1024;

/** `lock`: milliseconds waited. `bucket`: 1 for a refusal. `parse`: files read, and how many were broken. */
export type Metric = 'lock' | 'bucket' | 'parse';

// A log for each metric, so that a busy one cannot push out the others.
function logOf(project: Project, metric: Metric): string {
  return join(project.sharedRun, `${metric}.log`);
}

export function recordMetric(project: Project, metric: Metric, ...values: number[]): void {
  // A figure lost is no reason to fail a write.
  quietly(() => appendBounded(logOf(project, metric), `${Date.now()} ${values.join(' ')}\n`, LOG_BYTES));
}

export function readMetric(project: Project, metric: Metric, since: number, column = 0): number[] {
  const log = logOf(project, metric);
  const lines = `${textOf(`${log}.old`) ?? ''}\n${textOf(log) ?? ''}`.split('\n');
  return lines.flatMap((line) => {
    const [at = 0, ...values] = line.split(' ').map(Number);
    return at >= since && values.length > 0 && values.every(Number.isFinite) ? (values[column] ?? 0) : [];
  });
}
