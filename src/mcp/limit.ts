// The SDK ends the connection, in silence, on a message that is too long. This answers it and goes on.

import { Transform } from 'node:stream';

export const MAX_MESSAGE_BYTES = 10 * 1024 * 1024;
const EDGE = 200;
const ID = String.raw`"id"\s*:\s*(-?\d+|"[\w .:-]*")`;

/** Clients put a request's id before its parameters or after them. */
function refusal(head: string, tail: string): string {
  const id =
    new RegExp(ID).exec(head.split('"params"')[0] ?? '')?.[1] ??
    new RegExp(`${ID}[^{}]*\\}\\s*$`).exec(tail)?.[1];
  const error = {
    code: -32600,
    message: 'the message is over the size limit of 10 MB, and nothing was done',
  };
  return `{"jsonrpc":"2.0","id":${id ?? null},"error":${JSON.stringify(error)}}\n`;
}

/** Passes whole lines on, and calls `refuse` with the answer to each that is too long. */
export function limitMessages(refuse: (answer: string) => void): Transform {
  let parts: Buffer[] = [];
  let size = 0;
  let tail = '';
  return new Transform({
    transform(chunk: Buffer, _, done): void {
      for (let from = 0; from < chunk.length; ) {
        const end = chunk.indexOf('\n', from) + 1;
        const part = chunk.subarray(from, end || undefined);
        from += part.length;
        if (size <= MAX_MESSAGE_BYTES) parts.push(part);
        size += part.length;
        tail = (tail + part.subarray(-EDGE).toString()).slice(-EDGE);
        if (!end) break;
        if (size <= MAX_MESSAGE_BYTES) this.push(Buffer.concat(parts));
        else refuse(refusal(Buffer.concat(parts, EDGE).toString(), tail));
        [parts, size] = [[], 0];
      }
      done();
    },
  });
}
