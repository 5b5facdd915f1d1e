// Plays a handoff, a stale save and a real race on a copy of fixtures/incident, with the built CLI.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const inCheckout = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const root = mkdtempSync(join(tmpdir(), 'hermes-state-demo-'));
process.on('exit', () => rmSync(root, { recursive: true }));
cpSync(inCheckout('fixtures/incident'), root, { recursive: true });

const heading = (text) => console.log(`\n==> ${text}`);
const show = (file) => console.log(readFileSync(join(root, file), 'utf8').trimEnd());

function cli(line) {
  const args = [inCheckout('bin/hermes-state.cjs'), ...line.split(' ')];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd: root, encoding: 'utf8' });
  console.log(`$ hermes-state ${line}\n${stdout}${stderr}`.trimEnd());
  if (status !== 0) process.exit(1);
  return stdout;
}

cli('merge');

heading("A handoff: docs reads inspector's value, and then replaces it. That is no conflict");
cli('get ci --as docs');
cli('set --agent docs ci=green');
cli('conflicts');

heading('A stale save: docs reads everything, inspector records PR 47, and docs saves all that it read');
const read = cli('get --as docs');
cli('set --agent inspector last_inspection=2026-09-10T14:00:15Z');
cli('append --agent inspector prs_commented 47');
writeFileSync(join(root, '.hermes/state/docs.yml'), read.replace('docs_version: 2.9', 'docs_version: 2.10'));
console.log('docs saves what it read as its own file, with docs_version: 2.10');
cli('merge');
console.log("In one shared file, that would undo inspector's record. Here it is held back:");
cli('get');

heading('A real race: both change ci, and docs has not seen what inspector wrote');
cli('get ci --as inspector');
cli('set --agent inspector ci=blocked');
cli('set --agent docs ci=released');
cli('conflicts');

heading('.hermes/STATE.md');
show('.hermes/STATE.md');

const report = `merged/weekly/${readdirSync(join(root, 'merged/weekly')).sort().at(-1)}`;
heading(report);
show(report);
