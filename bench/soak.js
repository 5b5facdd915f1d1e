// npm run soak [-- OPERATIONS [SEED]]: 16 writers on 8 state files, and two agents that save all that they
// read, beside `watch`. All are killed and paused at random. Then the result is checked against the writers' logs of acknowledgements.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { open } from '../dist/lib/index.js';

const [wanted = 100_000, seed = 1] = process.argv.slice(2).map(Number);
const here = (name) => fileURLToPath(new URL(name, import.meta.url));
const python = execFileSync('python3', ['-c', 'import sys; print(sys.executable)']).toString().trim();
const root = mkdtempSync(join(tmpdir(), 'hermes-state-soak-'));
const AGENTS = [...'abcdefgh'];

// A long run signals and saves less often, or it would spend its time on starting Node.
const PACE = wanted > 10_000 ? 4 : 1;

let drawn = seed;
function random(below) {
  drawn = (drawn * 48_271) % 2_147_483_647;
  return drawn % below;
}

for (const folder of ['acks', '.hermes/state']) mkdirSync(join(root, folder), { recursive: true });
writeFileSync(join(root, 'hermes.config.yaml'), 'shared_state: {fields: {count: sum}}\n');
for (const agent of AGENTS) writeFileSync(join(root, `.hermes/state/${agent}.yml`), 'count: 0\n');

// With nothing but a count in it, a saved copy could not be told from an agent's own count.
writeFileSync(join(root, '.hermes/state/planner.yml'), `started_at: ${new Date().toISOString()}\n`);

const faults = [];
let started = 0;

const KINDS = [
  ...Array(10).fill('library'),
  ...Array(3).fill('cli'),
  ...Array(3).fill('python'),
  'saver',
  'bare-saver',
  'watch',
];
const WATCH = KINDS.length - 1;

function launch(slot) {
  const [kind, id] = [KINDS[slot], `w${started++}`];
  const agent = kind.endsWith('saver') ? kind : AGENTS[slot % 8];
  const [program, ...args] = {
    python: [python, here('soak_writer.py'), root, agent, id],
    watch: [
      process.execPath,
      here('../bin/hermes-state.cjs'),
      'watch',
      '-q',
      '--root',
      root,
      '--timeout',
      '120',
    ],
  }[kind] ?? [process.execPath, here('soak-writer.js'), kind, root, agent, id, random(1e6), PACE];
  const child = spawn(program, args, { detached: true, stdio: ['ignore', 'ignore', 'pipe'] });
  child.stderr.on('data', (text) => faults.push(`${id}: ${text}`));
  const signal = (name) =>
    child.exitCode === null && child.signalCode === null && process.kill(-child.pid, name);
  return { signal, exited: once(child, 'exit') };
}

const slots = KINDS.map((_, slot) => launch(slot));
process.on('exit', () => slots.map(({ signal }) => signal('SIGKILL')));
process.on('SIGINT', () => process.exit(130));

const logs = () =>
  readdirSync(join(root, 'acks'))
    .map((name) => readFileSync(join(root, 'acks', name), 'utf8'))
    .join('');
const published = () =>
  readdirSync(join(root, '.hermes')).includes('STATE.md')
    ? readFileSync(join(root, '.hermes/STATE.md'), 'utf8')
    : '';
const signals = { SIGKILL: 0, SIGSTOP: 0 };
const deadline = Date.now() + 120_000 + wanted * 50;
const highest = { count: 0, shared: 0 };
for (let round = 0; round % 10 || (logs().match(/^ack/gm) ?? []).length < wanted; round++) {
  assert(
    faults.length === 0 && Date.now() < deadline,
    `the writers stalled or failed in ${root}:\n${faults.join('')}`,
  );
  const slot = random(KINDS.length);
  const signal = random(3) ? 'SIGSTOP' : 'SIGKILL';
  signals[signal]++;
  slots[slot].signal(signal);
  await sleep(100 + random(400));
  if (signal === 'SIGSTOP') slots[slot].signal('SIGCONT');
  else slots[slot] = await slots[slot].exited.then(() => launch(slot));
  await sleep(300 * (PACE - 1));
  for (const [key, before] of Object.entries(highest)) {
    highest[key] = Number(new RegExp(`^- ${key}: (\\d+)`, 'm').exec(published())?.[1] ?? 0);
    assert(
      highest[key] >= before,
      `STATE.md rolled ${key} back from ${before} to ${highest[key]} in ${root}`,
    );
  }
}
writeFileSync(join(root, 'stop'), '');
await Promise.all(slots.slice(0, WATCH).map(({ exited }) => exited));

// The watcher, as it is, must get to what a merge would write.
const state = open({ root });
for (let tries = 0; (await state.merge({ dryRun: true })).written.length; tries++) {
  assert(tries < 60, `the watcher never caught up in ${root}`);
  await sleep(500);
}
slots[WATCH].signal('SIGTERM');
await slots[WATCH].exited;
assert.deepEqual(faults, []);

const lines = logs()
  .trim()
  .split('\n')
  .map((line) => line.split(' '));
const select = (stage, name, agent) =>
  lines.filter((line) => line[0] === stage && line[1] === name && (agent ?? line[2]) === line[2]);
const { value: merged } = await state.get();
for (const agent of AGENTS) {
  const { value: count } = await state.get('count', { agent });
  const [acked, tried] = ['ack', 'try'].map((stage) => select(stage, 'count', agent).length);
  assert(
    acked <= count && count <= tried,
    `${agent} counts ${count}, of ${acked} acknowledged and ${tried} tried`,
  );
  const items = merged.items?.[agent] ?? [];
  assert.equal(new Set(items).size, items.length, `${agent} has an item twice`);
  for (const [, , , item] of select('ack', 'item', agent)) assert(items.includes(item), `${item} is lost`);
}
for (const key of ['count', 'shared']) {
  const [acked, tried] = ['ack', 'try'].map((stage) => select(stage, key).length);
  assert(
    acked <= merged[key] && merged[key] <= tried,
    `${key} is ${merged[key]}, of ${acked} acknowledged and ${tried} tried in ${root}`,
  );
}
for (const agent of ['saver', 'bare-saver']) {
  const latest = select('ack', 'save', agent)
    .sort((a, b) => a[4] - b[4])
    .at(-1);
  assert.equal(merged[`saved_${agent}`], latest[3], `the last save of ${agent} is lost`);
}
// No acknowledged write may have begun after the winning one was acknowledged.
const beganAt = new Map(select('try', 'last').map(([, , , value, time]) => [value, Number(time)]));
const acked = select('ack', 'last');
const wonAt = Number(acked.find(([, , , value]) => value === merged.last)?.[4] ?? Number.POSITIVE_INFINITY);
assert(
  beganAt.has(merged.last) && acked.every(([, , , value]) => beganAt.get(value) <= wonAt),
  `${merged.last} is not the newest value`,
);
const logged = new Set((await state.log({ path: 'last' })).value.map(({ to }) => to));
for (const [, , , value] of acked) assert(logged.has(value), `${value} is not in the log`);

const before = published();
rmSync(join(root, '.hermes/run/cache'), { recursive: true });
rmSync(join(root, 'merged'), { recursive: true });
await state.merge();
assert.equal(published(), before, 'the cache made a difference');
const temps = readdirSync(root, { recursive: true }).filter((file) => /\.\d+$/.test(file));
assert.deepEqual(temps, [], 'temp files were left behind');
const acknowledged = lines.filter(([stage]) => stage === 'ack').length;
console.log(
  `${acknowledged} operations acknowledged and none lost, ${select('ack', 'shared').length} of them on one counter and ${select('ack', 'save').length} saved copies, through ${signals.SIGKILL} kills and ${signals.SIGSTOP} pauses (seed ${seed})`,
);
rmSync(root, { recursive: true });
