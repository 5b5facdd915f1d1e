import { createRequire } from 'node:module';
import { constants } from 'node:os';
import type Koffi from 'koffi';
import { HermesError } from '../model/errors.js';

const OPERATIONS = { shared: 1, exclusive: 2, unlock: 8 };
const NON_BLOCKING = 4;

let libc: { flock(fd: number, operation: number): number; errno(): number } | undefined;

/** koffi takes 7 ms, an eighth of a write, to find its binary. Its version is pinned, so we know the place. */
function loadKoffi(): typeof Koffi {
  const { platform, arch } = process;
  const require = createRequire(import.meta.url);
  try {
    return require(`@koromix/koffi-${platform}-${arch}/${platform}_${arch}/koffi.node`);
  } catch {
    // With musl, or built from source, it is elsewhere.
    return require('koffi');
  }
}

function load(): NonNullable<typeof libc> {
  if (process.platform === 'win32') {
    throw new HermesError('input', 'hermes-state needs flock(2), which Windows lacks', 'run it in WSL');
  }
  const koffi = loadKoffi();
  return { flock: koffi.load(null).func('flock', 'int', ['int', 'int']), errno: koffi.errno };
}

/** `flock(2)` without waiting. False if someone else holds the lock. */
export function flock(fd: number, operation: keyof typeof OPERATIONS): boolean {
  libc ??= load();
  if (libc.flock(fd, OPERATIONS[operation] | NON_BLOCKING) === 0) return true;
  const errno = libc.errno();
  if (errno === constants.errno.EWOULDBLOCK || errno === constants.errno.EINTR) return false;
  throw new HermesError('io', `flock failed with errno ${errno}`, 'use a file system that supports locks');
}
