// Measurements of a running `watch`. They read /proc, so they need Linux.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { BIN, env, median } from './timing.js';
import { stateFile, stateText } from './workloads.js';

async function withWatcher(root, work) {
  const child = spawn(process.execPath, [BIN, 'watch', '--root', root], {
    env,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const lines = createInterface({ input: child.stdout });
  const proc = (name) => readFileSync(`/proc/${child.pid}/${name}`, 'utf8');
  const memory = () => Number(/VmRSS:\s+(\d+)/.exec(proc('status'))[1]) / 1024;
  const cpuMillis = () =>
    proc('stat')
      .split(' ')
      .slice(13, 15)
      .reduce((sum, ticks) => sum + ticks * 10, 0);
  try {
    await once(lines, 'line');
    return await work({ merged: () => once(lines, 'line'), memory, cpuMillis });
  } finally {
    child.kill();
    await once(child, 'exit');
  }
}

/** From a direct write until the new STATE.md is in place. */
export function watchLatency(root, runs) {
  return withWatcher(root, async ({ merged, memory }) => {
    const times = [];
    for (let run = 0; run < runs; run++) {
      await sleep(300);
      const folder = watch(join(root, '.hermes'));
      const renamed = new Promise((done) =>
        folder.on('change', (_, name) => name === 'STATE.md' && done(performance.now())),
      );
      const started = performance.now();
      writeFileSync(stateFile(root, run), stateText(run, 1000 + run));
      const [ended] = await Promise.all([renamed, merged()]);
      folder.close();
      if (
        !readFileSync(join(root, '.hermes/STATE.md'), 'utf8').includes(
          `shared_0: value-${run}-${1000 + run} `,
        )
      ) {
        throw new Error('STATE.md does not show the write');
      }
      times.push(ended - started);
    }
    return { ms: median(times), mb: memory() };
  });
}

/** The share of a core that an idle watcher uses. */
export function watchIdle(root, seconds) {
  return withWatcher(root, async ({ cpuMillis }) => {
    await sleep(15_000);
    const before = cpuMillis();
    await sleep(seconds * 1000);
    return (cpuMillis() - before) / (seconds * 1000);
  });
}

/** Resident memory in each quarter of a run in which every change is merged by itself. */
export function watchMemory(root, changes) {
  return withWatcher(root, async ({ merged, memory }) => {
    const quarters = [[], [], [], []];
    for (let change = 0; change < changes; change++) {
      // In place and at the same length, so that the watcher never sees it empty.
      writeFileSync(stateFile(root, change % 10), stateText(change % 10, 100_000 + change), { flag: 'r+' });
      await merged();
      if (change % 50 === 0) quarters[Math.floor((change * 4) / changes)].push(memory());
    }
    return quarters.map(median);
  });
}
