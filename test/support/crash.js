// Runs a command again and again, each time killed or failed at another system call.
import { cpSync } from 'node:fs';
import { expect } from 'vitest';
import { project, scratch } from './project.js';
import { strace } from './strace.js';

const env = { UV_THREADPOOL_SIZE: '1', UV_USE_IO_URING: '0' };

export function copyOf(original) {
  const root = scratch();
  cpSync(original.root, root, { recursive: true, preserveTimestamps: true });
  return project({}, root);
}

export function traced(p, line, call, ...options) {
  // With a filter, only the traced calls stop the command. But strace then delivers no injected signal.
  const filter = options.some((option) => option.includes(':signal=')) ? [] : ['--seccomp-bpf'];
  const { under, trace } = strace(...filter, '-y', '-e', `trace=${call}`, ...options);
  const result = p.run(line, { under, env, input: 'new' });
  return { ...result, trace: trace() };
}

/** Gives a copy of the project, and the command's result, after `fault` at each `call` in turn. */
export function* crashes(original, line, call, fault) {
  const calls = traced(copyOf(original), line, call)
    .trace.split('\n')
    .filter((one) => /^\d+ +(fsync|rename\w*)\(/.test(one) && !/\(\d+<(pipe|socket)/.test(one));
  expect(calls.length).toBeGreaterThan(0);
  for (let n = 1; n <= calls.length; n++) {
    const p = copyOf(original);
    const result = traced(p, line, call, '-e', `inject=${call}:${fault}:when=${n}`);
    expect(result.trace, `call ${n}`).toMatch(/INJECTED|killed by SIGKILL/);
    expect(result.stderr).not.toMatch(/^\s+at |fault in hermes-state/m);
    if (fault === 'error=EIO') expect([0, 74]).toContain(result.code);
    yield [p, result, n];
  }
}
