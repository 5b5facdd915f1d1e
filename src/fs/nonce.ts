import { digest } from '../model/fingerprint.js';

export function nonce(): string {
  return digest(`${process.pid} ${process.hrtime.bigint()} ${Math.random()}`);
}
