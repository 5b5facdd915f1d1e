// One writer of the soak: node soak-writer.js cli|library|saver|bare-saver ROOT AGENT ID SEED PACE.
// It appends a line to acks/ID before each operation, and another once that is acknowledged.
import { execFileSync } from 'node:child_process';
import { appendFileSync, existsSync, renameSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { open } from '../dist/lib/index.js';

const [kind, root, agent, id, seed, pace] = process.argv.slice(2);
const state = open({ root, cwd: root, timeout: 120 });
const bin = fileURLToPath(new URL('../bin/hermes-state.cjs', import.meta.url));
const run = (...args) =>
  execFileSync(process.execPath, [bin, ...args, '--root', root, '--timeout', '120'], {
    stdio: 'pipe',
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  });
const cli = (...args) => run(...args, '--agent', agent);
const note = (line) => appendFileSync(`${root}/acks/${id}`, `${line}\n`);

/** Reads the merged state, thinks while others write, and saves all of it with one field of its own. */
async function save(value) {
  const read = run('get').replace(new RegExp(`^saved_${agent}: .*\n`, 'm'), '');
  await sleep(200);
  const text = kind === 'saver' ? read : read.replace(/^#.*\n/, '');
  writeFileSync(`${root}/${agent}.draft`, `${text}saved_${agent}: ${value}\n`);
  renameSync(`${root}/${agent}.draft`, `${root}/.hermes/state/${agent}.yml`);
  // A write records the copy. In a long run the watcher lags, and until then each scan works the copy out anew.
  if (pace > 1) await state.set(agent, { [`saved_${agent}`]: value }, { merge: false });
}

// Most library writers leave the merging to the watcher, and so read other agents only where they must.
const options = { merge: seed % 10 === 0 };
const operations = {
  cli: {
    count: () => cli('incr', 'count'),
    shared: () => cli('incr', 'shared'),
    last: (value) => cli('set', `last=${value}`),
    item: (value) => cli('append', `items.${agent}`, value),
  },
  library: {
    count: () => state.incr(agent, 'count', 1, options),
    shared: () => state.incr(agent, 'shared', 1, options),
    last: (value) => state.set(agent, { last: value }, options),
    item: (value) => state.append(agent, `items.${agent}`, value, options),
  },
}[kind];

function nameOf(n) {
  // Each item makes every later write parse more, so a long run adds them less often.
  if (n % (100 * pace) === 0) return 'item';
  // Increments of the one counter take turns, so more of them would only make the writers queue.
  return n % 50 === 1 ? 'shared' : n % 3 ? 'count' : 'last';
}

for (let n = Number(seed) % (100 * pace); !existsSync(`${root}/stop`); n++) {
  const name = operations ? nameOf(n) : 'save';
  const value = `${id}-${n}`;
  note(`try ${name} ${agent} ${value} ${Date.now()}`);
  await (operations?.[name] ?? save)(value);
  note(`ack ${name} ${agent} ${value} ${Date.now()}`);
  if (!operations) await sleep(4000 * pace);
}
