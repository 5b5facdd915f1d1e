// One writer of the soak: node soak-writer.js cli|library ROOT AGENT ID SEED.
// It appends a line to acks/ID before each operation, and another once that is acknowledged.
import { execFileSync } from 'node:child_process';
import { appendFileSync, existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { open } from '../dist/lib/index.js';

const [kind, root, agent, id, seed] = process.argv.slice(2);
const state = open({ root, cwd: root, timeout: 120 });
const bin = fileURLToPath(new URL('../bin/hermes-state.cjs', import.meta.url));
const cli = (...args) =>
  execFileSync(process.execPath, [bin, ...args, '--root', root, '--timeout', '120', '--agent', agent], {
    stdio: 'pipe',
  });
const note = (line) => appendFileSync(`${root}/acks/${id}`, `${line}\n`);

const operations = {
  cli: {
    count: () => cli('incr', 'count'),
    last: (value) => cli('set', `last=${value}`),
    item: (value) => cli('append', `items.${agent}`, value),
  },
  library: {
    count: () => state.incr(agent, 'count'),
    last: (value) => state.set(agent, { last: value }),
    item: (value) => state.append(agent, `items.${agent}`, value),
  },
}[kind];

for (let n = Number(seed) % 100; !existsSync(`${root}/stop`); n++) {
  const name = n % 100 === 0 ? 'item' : n % 3 ? 'count' : 'last';
  const value = `${id}-${n}`;
  note(`try ${name} ${agent} ${value} ${Date.now()}`);
  await operations[name](value);
  note(`ack ${name} ${agent} ${value} ${Date.now()}`);
}
