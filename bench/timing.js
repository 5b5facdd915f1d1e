import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const here = (name) => fileURLToPath(new URL(name, import.meta.url));

export const BIN = here('../bin/hermes-state.cjs');
// Extra certificates add 35 ms to every start of Node.
export const { NODE_EXTRA_CA_CERTS: _certificates, ...env } = process.env;
// The interpreter itself: a version manager's shim would be timed as part of the script.
const PYTHON = execFileSync('python3', ['-c', 'import sys, yaml; yaml.CSafeLoader; print(sys.executable)'])
  .toString()
  .trim();

export const cli = (root, ...args) => [process.execPath, BIN, ...args, '--quiet', '--root', root];
export const script = (root) => [PYTHON, here('baseline.py'), root];

/** One whole process. */
export function measure(command) {
  const out = execFileSync(PYTHON, [here('measure.py'), ...command], {
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const [ms, mb] = out.toString().trim().split(' ').map(Number);
  return { ms, mb };
}

export function median(numbers) {
  return numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
}

/** Runs the contestants in turn, so that a slow moment hits all alike. Each gives its next command. */
export function sideBySide(runs, ...contestants) {
  const samples = contestants.map(() => []);
  for (let run = 0; run < runs; run++) {
    for (const [i, next] of contestants.entries()) samples[i].push(measure(next(run)));
  }
  return samples.map((all) => ({
    ms: median(all.map(({ ms }) => ms)),
    mb: Math.max(...all.map(({ mb }) => mb)),
  }));
}
