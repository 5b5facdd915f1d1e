// node scripts/warm-up.js ROOT [--no-merge]: makes one of the bundle's code caches. V8 caches only
// the functions that have run, so this runs the commands whose start-up matters.
import { writeFileSync } from 'node:fs';
import loader from '../bin/hermes-state.cjs';

const [root, writesOnly] = process.argv.slice(2);
const run = (line) => loader.main([...line.split(' '), '--quiet', '--root', root]);

for (let round = 1; round <= 3; round++) {
  await run(`set --agent a n=0 x.y=${round} --no-merge`);
  if (writesOnly) continue;
  const text = `n: ${round}\nz: b${round}\nenv:\n  at: "2026-01-0${round}T10:00:00Z"\nl: [1]\nt:\n  - id: 1\n`;
  writeFileSync(`${root}/.hermes/state/b.yml`, text);
  await run('merge');
  await run(`set --agent a z=w${round}`);
  await run('get z');
}
writeFileSync(loader.cacheFile, loader.script.createCachedData());
