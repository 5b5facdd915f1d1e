import { project } from './project.js';

/** Options for `run` that put the CLI under strace, and a way to read the trace afterwards. */
export function strace(...options) {
  const log = project();
  return { under: ['strace', '-f', '-o', log.path('trace'), ...options], trace: () => log.read('trace') };
}

/** The trace of every file that a command opened. */
export function opensOf(p, line) {
  const traced = strace('-e', 'trace=openat');
  p.ok(line, traced);
  return traced.trace();
}
