// Replays the incident on a copy of fixtures/incident, with the built CLI.
import { execFileSync } from 'node:child_process';
import { copyFileSync, cpSync, mkdtempSync, readFileSync, rmSync, utimesSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const inCheckout = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const root = mkdtempSync(join(tmpdir(), 'hermes-state-demo-'));
process.on('exit', () => rmSync(root, { recursive: true }));
cpSync(inCheckout('fixtures/incident'), root, { recursive: true });

const heading = (text) => console.log(`\n==> ${text}`);
const show = (file) => console.log(readFileSync(join(root, file), 'utf8').trimEnd());
const cli = (...args) =>
  execFileSync(process.execPath, [inCheckout('bin/hermes-state.cjs'), ...args, '--root', root], {
    stdio: 'inherit',
  });

function saves(agent, time, step) {
  const file = join(root, `.hermes/state/${agent}.yml`);
  if (step) copyFileSync(join(root, step), file);
  const moment = new Date(`2026-09-10T${time}Z`);
  utimesSync(file, moment, moment);
}

heading('14:00:01  inspector and docs both read this state');
saves('docs', '12:00:00');
saves('inspector', '13:00:00');
cli('merge', '--quiet');
cli('get');

heading('14:00:15  inspector comments on PR 47, and records it');
saves('inspector', '14:00:15', 'steps/inspector.yml');
cli('merge');

heading('14:00:18  docs saves its stale copy. In one shared file, that would undo the record');
show('steps/docs.yml');
saves('docs', '14:00:18', 'steps/docs.yml');
cli('merge');

heading(".hermes/STATE.md: inspector's update survives, and docs's own changes are in");
show('.hermes/STATE.md');

heading('hermes-state conflicts: the one real disagreement');
cli('conflicts');

heading('merged/weekly/2026-W37.md');
show('merged/weekly/2026-W37.md');
