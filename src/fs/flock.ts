import { createRequire } from 'node:module';
import { constants } from 'node:os';
import { badInput, errorCode, HermesError } from '../model/errors.js';

const OPERATIONS = { shared: 1, exclusive: 2, unlock: 8 };
const NON_BLOCKING = 4;

let libc: { flock(fd: number, operation: number): number; errno(): number } | undefined;

interface Koffi {
  load(library: null): {
    func(name: string, result: string, parameters: string[]): (...args: number[]) => number;
  };
  errno(): number;
}

/** koffi's package for this platform. Unlike koffi's main package, it has no install script for pnpm to refuse. */
function loadKoffi(): Koffi {
  const name = `@koromix/koffi-${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url)(name);
  } catch (error) {
    throw badInput(
      `locks need the package ${name}, which cannot be loaded (${errorCode(error)})`,
      'install hermes-state again on this machine, with its optional dependencies (no --omit=optional)',
    );
  }
}

function load(): NonNullable<typeof libc> {
  if (process.platform === 'win32') {
    throw badInput('hermes-state needs flock(2), which Windows lacks', 'run it in WSL');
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
