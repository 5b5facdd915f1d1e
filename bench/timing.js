import { execFileSync, spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const here = (name) => fileURLToPath(new URL(name, import.meta.url));

export const BIN = here('../bin/hermes-state.cjs');
// Extra certificates add 35 ms to every start of Node.
export const { NODE_EXTRA_CA_CERTS: _certificates, ...env } = process.env;

/** Of the Pythons that have PyYAML's C loader, the fastest. A version manager's shim is not timed. */
function fastestPython() {
  const probe = `import sys, time, yaml
data = {f"key_{i}": f"text {i}" for i in range(10000)}
def once():
    start = time.perf_counter()
    yaml.load(yaml.dump(data, Dumper=yaml.CSafeDumper), Loader=yaml.CSafeLoader)
    return time.perf_counter() - start
print(min(once() for _ in range(5)), sys.executable)`;
  const folders = new Set([...process.env.PATH.split(':'), '/usr/bin']);
  const found = [...folders]
    .map((folder) => spawnSync(`${folder}/python3`, ['-c', probe], { encoding: 'utf8' }))
    .flatMap(({ status, stdout }) => (status === 0 ? [stdout.trim().split(' ')] : []));
  if (found.length === 0) throw new Error("the benchmark needs a python3 with PyYAML's C loader");
  return found.sort((a, b) => a[0] - b[0])[0][1];
}

const PYTHON = fastestPython();

export const cli = (root, ...args) => [process.execPath, BIN, ...args, '--quiet', '--root', root];
export const script = (root) => [PYTHON, here('baseline.py'), root];

/** One whole process. */
export function measure(command) {
  const out = execFileSync(PYTHON, [here('measure.py'), ...command], {
    env,
    stdio: 'pipe',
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
