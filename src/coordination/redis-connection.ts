import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { uptime } from '../fs/clock.js';
import { badInput, HermesError, quietly } from '../model/errors.js';
import { REPLY_LIFETIME } from './redis-script.js';

const ATTEMPT_TIMEOUT = 2000;
const SHORTEST_ATTEMPT = 500;
const RETRY_PAUSE = 100;
/** Replies that mean "not now", as a server gives them while it starts or fails over. */
const PASSING = /^(LOADING|READONLY|BUSY|TRYAGAIN|MASTERDOWN|NOREPLICAS|MISCONF|OOM|ERR max number)/;

function parseUrl(text: string): URL {
  const url = URL.parse(text);
  // Never echoed: a URL that does not parse may show its password anywhere.
  if (
    !url ||
    !/^rediss?:$/.test(url.protocol) ||
    !url.hostname ||
    !/^\/?\d*$/.test(url.pathname) ||
    url.search ||
    url.hash ||
    !quietly(() => decodeURIComponent(text))
  ) {
    const hint =
      'write redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS, and percent-encode the password';
    throw badInput('the Redis URL is not valid', hint);
  }
  return url;
}

/** A connection that is made on demand, made again when it fails, and never keeps the process alive. */
export class Connection {
  /** The server, with no user or password. */
  readonly place: string;
  private readonly url: URL;
  private client: Promise<Redis> | undefined;
  private socket: Redis | undefined;
  private closed = false;

  constructor(
    url: string,
    private readonly timeout: number,
  ) {
    this.url = parseUrl(url);
    this.place = `${this.url.protocol}//${this.url.host}`;
  }

  private async connect(): Promise<Redis> {
    const { hostname, port, username, password, pathname, protocol } = this.url;
    const host = hostname.replace(/^\[|\]$/g, '');
    const client = new Redis({
      host,
      port: Number(port || 6379),
      username: decodeURIComponent(username) || undefined,
      password: decodeURIComponent(password) || undefined,
      tls:
        protocol === 'rediss:'
          ? { servername: /[a-z]/i.test(host) && !host.includes(':') ? host : undefined }
          : undefined,
      lazyConnect: true,
      enableOfflineQueue: false,
      enableReadyCheck: false,
      disableClientInfo: true,
      disconnectTimeout: 0,
      // Repeats are ours to make, since only we can give them the same request id.
      retryStrategy: null,
      autoResendUnfulfilledCommands: false,
    });
    this.socket = client;
    let cause: Error | undefined;
    client.on('error', (error) => {
      cause ??= error;
    });
    await client.connect().catch((error) => {
      throw cause ?? error;
    });
    // The client would carry on in database 0 if its own SELECT failed.
    if (pathname.length > 1) await client.select(Number(pathname.slice(1)));
    client.stream.unref();
    return client;
  }

  private drop(): void {
    this.socket?.disconnect();
    this.client = undefined;
    this.socket = undefined;
  }

  private async attempt<T>(command: (client: Redis) => Promise<T>, limit: number): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error('no reply')), limit);
    });
    this.client ??= this.connect();
    const used = this.client;
    try {
      return await Promise.race([used.then(command), late]);
    } catch (error) {
      if (this.client === used) this.drop();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Repeats `command` until it is answered or the timeout ends, so it must be safe to repeat. */
  async run<T>(command: (client: Redis) => Promise<T>): Promise<T> {
    const deadline = uptime() + Math.min(this.timeout, REPLY_LIFETIME / 2);
    for (;;) {
      try {
        const left = deadline - uptime();
        return await this.attempt(command, Math.max(SHORTEST_ATTEMPT, Math.min(ATTEMPT_TIMEOUT, left / 2)));
      } catch (error) {
        const { name, message } = error as Error;
        const secret = decodeURIComponent(this.url.password);
        const reason = secret ? message.replaceAll(secret, '***') : message;
        const damaged = /DAMAGED (.*) END/.exec(message)?.[1];
        if (damaged)
          throw badInput(
            `${this.place} holds a damaged record: ${damaged}`,
            'check it, then remove it with HDEL',
          );
        if (name === 'ReplyError' && !PASSING.test(message)) {
          throw badInput(
            `${this.place} refused the request: ${reason}`,
            "check the URL's user and password, and what that user may do",
          );
        }
        if (this.closed || uptime() + RETRY_PAUSE >= deadline) {
          throw new HermesError(
            'retry',
            `Redis at ${this.place} is unreachable: ${reason}`,
            'try again when it is back; local files are never used in its place',
          );
        }
      }
      await sleep(RETRY_PAUSE);
      if (this.closed) throw new HermesError('retry', `the connection to ${this.place} was closed`);
    }
  }

  close(): void {
    this.closed = true;
    this.drop();
  }
}
