import { spawnSync } from 'node:child_process';

const PROBES = {
  python3: ['python3', '-c', 'import fcntl'],
  pyyaml: ['python3', '-c', 'import yaml'],
  ps: ['ps', '-A'],
  setpriv: ['setpriv', '--version'],
  flock: ['flock', '--version'],
  strace: ['strace', '-o', '/dev/null', 'true'],
  prlimit: ['prlimit', '--version'],
  faketime: ['faketime', '-f', '+1h', 'true'],
  'redis-server': ['redis-server', '--version'],
  openssl: ['openssl', 'version'],
  'systemd-analyze': ['systemd-analyze', '--version'],
  script: ['script', '-qec', 'true', '/dev/null'],
};
const found = new Map();

/** For `test.skipIf`. It says what is missing, and in CI it fails instead. */
export function lacks(...names) {
  return names.some((name) => {
    if (!found.has(name)) {
      const [program, ...args] = PROBES[name];
      found.set(name, spawnSync(program, args, { stdio: 'ignore' }).status === 0);
      if (!found.get(name) && process.env.CI) throw new Error(`${name} is missing, and CI skips no test`);
      if (!found.get(name))
        process.stderr.write(`SKIPPED: the tests that need ${name}, which is not installed\n`);
    }
    return !found.get(name);
  });
}
