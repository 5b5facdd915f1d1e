import { execFileSync } from 'node:child_process';
import { createConnection, createServer } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { scratch, start } from './project.js';

function listen(server) {
  return new Promise((done) => server.listen(0, '127.0.0.1', () => done(server.address().port)));
}

export async function freePort() {
  const server = createServer();
  const port = await listen(server);
  await new Promise((done) => server.close(done));
  return port;
}

/** A real redis-server on loopback, which ends with the test. */
export async function redisServer(...settings) {
  const [port, folder] = [await freePort(), scratch()];
  const defaults = [
    '--bind',
    '127.0.0.1',
    '--port',
    port,
    '--dir',
    folder,
    '--save',
    '',
    '--appendonly',
    'yes',
    '--appendfsync',
    'always',
  ];
  const server = {
    port,
    url: `redis://127.0.0.1:${port}`,
    cli: (...args) =>
      execFileSync('redis-cli', ['-h', '127.0.0.1', '-p', port, ...args], { encoding: 'utf8' }).trim(),
    async start() {
      server.process = start(['redis-server', ...defaults, ...settings].map(String));
      await expect.poll(() => server.process.stdout).toContain('Ready to accept connections');
    },
    async crash() {
      server.process.kill('SIGKILL');
      await server.process.done;
    },
  };
  await server.start();
  return server;
}

/** Passes requests on to the server, but drops the connection in place of the reply to one step. */
export async function losingReply(server, step) {
  const proxy = { lost: 0 };
  const listener = createServer((client) => {
    const upstream = createConnection(server.port, '127.0.0.1');
    let doomed = false;
    client.on('data', (request) => {
      doomed = proxy.lost === 0 && request.includes(`\r\n${step}\r\n`);
      upstream.write(request);
    });
    upstream.on('data', (reply) => {
      if (!doomed || reply.includes('NOSCRIPT')) return client.write(reply);
      proxy.lost++;
      client.destroy();
    });
    for (const socket of [client, upstream])
      socket.on('error', () => {}).on('close', () => [client.destroy(), upstream.destroy()]);
  });
  proxy.url = `redis://127.0.0.1:${await listen(listener)}`;
  onTestFinished(() => listener.close());
  return proxy;
}

export const redisConfig = (url, namespace = 'test') =>
  `coordination: {url: "${url}", namespace: ${namespace}}\n`;
