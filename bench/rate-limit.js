// node bench/rate-limit.js [SECONDS]: three processes that each want 10 requests a second, against a
// mock API on loopback that allows 15 a second with a burst of 30. Exits 1 on a 429, or under 95% use.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { open } from '../dist/lib/index.js';

const [RATE, BURST] = [15, 30];
const [seconds = 30, root, url] = process.argv.slice(2);

async function client() {
  const state = open({ root });
  const end = Date.now() + seconds * 1000;
  for (let next = Date.now(); Date.now() < end; next += 100) {
    await sleep(Math.max(0, next - Date.now()));
    await state.takeTokens('api');
    await (await fetch(url)).text();
  }
}

async function experiment() {
  const folder = mkdtempSync(join(tmpdir(), 'hermes-state-rate-'));
  const coordination = process.env.HERMES_STATE_REDIS_URL
    ? `coordination: {namespace: bench-${process.pid}}`
    : '';
  writeFileSync(
    join(folder, 'hermes.config.yaml'),
    `rate_limits: {api: {rate: ${RATE}, capacity: ${BURST}}}\n${coordination}`,
  );
  const api = { tokens: BURST, first: undefined, last: undefined, served: 0, refused: 0 };
  const server = createServer((_, response) => {
    const now = performance.now();
    api.tokens = Math.min(BURST, api.tokens + ((now - (api.last ?? now)) * RATE) / 1000);
    api.first ??= now;
    api.last = now;
    const allowed = api.tokens >= 1;
    if (allowed) api.tokens--;
    api[allowed ? 'served' : 'refused']++;
    response.writeHead(allowed ? 200 : 429).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const args = [process.argv[1], seconds, folder, `http://127.0.0.1:${server.address().port}`];
  const exits = await Promise.all(
    [1, 2, 3].map(() => once(spawn(process.execPath, args, { stdio: 'inherit' }), 'exit')),
  );
  server.close();
  rmSync(folder, { recursive: true });
  const used = api.served / (BURST + (RATE * (api.last - api.first)) / 1000);
  console.log(
    `${api.served} requests served, ${api.refused} refused with 429, ${(used * 100).toFixed(1)}% of the allowance used`,
  );
  process.exitCode = api.refused === 0 && used >= 0.95 && exits.every(([code]) => code === 0) ? 0 : 1;
}

await (root ? client() : experiment());
