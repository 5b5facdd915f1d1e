// The last line of an output, by which we know a text that we wrote.

import { digest } from '../model/fingerprint.js';

export const OUTPUT_FORMAT = 1;
export const FOOTER_LENGTH = 200;
const FOOTER = /\n<!-- hermes-state format (\d+), checksum ([0-9a-f]+)(?:, inputs ([0-9a-f]+))? -->\n*$/;

export interface Seal {
  format: number;
  hash: string;
  inputs: string | undefined;
  /** Whether the text above it is as we wrote it. */
  isIntact: boolean;
}

export function sealOf(bytes: Buffer): Seal | undefined {
  const content = bytes.includes('\r') ? Buffer.from(bytes.toString().replaceAll('\r\n', '\n')) : bytes;
  const [footer, format, hash = '', inputs] = FOOTER.exec(content.subarray(-FOOTER_LENGTH).toString()) ?? [];
  if (!footer) return undefined;
  const isIntact = digest(content.subarray(0, -footer.length)) === hash;
  return { format: Number(format), hash, inputs, isIntact };
}

export function footerFor(hash: string, inputs: string | undefined): string {
  return `\n<!-- hermes-state format ${OUTPUT_FORMAT}, checksum ${hash}${inputs ? `, inputs ${inputs}` : ''} -->\n`;
}
