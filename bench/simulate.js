// npm run simulate [-- WRITES [SEED]]: prints the table of docs/guarantees.md. The seed is fresh by default.
import { randomInt } from 'node:crypto';
import { STYLES, simulate, TEAMS } from './simulation.js';

const [writes = 20_000, seed = randomInt(1e6)] = process.argv.slice(2).map(Number);
const print = (...cells) => console.log(`| ${cells.join(' | ')} |`);
const each = Math.ceil(writes / Object.keys(TEAMS).length / 2);
const faults = [];

console.log(`Seed ${seed}\n`);
print(
  'Team',
  'Writes',
  'Wrong, on one checkout',
  'Wrong, on branches',
  'Wrong with no conflict',
  'Needless conflicts',
);
console.log('|---|---|---|---|---|---|');
for (const [team, styles] of Object.entries(TEAMS)) {
  const one = await simulate(team, { branches: false, writes: each, seed });
  const two = await simulate(team, { branches: true, writes: each, seed });
  const share = ({ wrong, writes }) => (wrong ? `${((100 * wrong) / writes).toFixed(1)}%` : 0);
  print(
    team,
    one.writes + two.writes,
    share(one),
    share(two),
    one.silent + two.silent,
    one.needless + two.needless,
  );
  const stated = styles.every((name) => STYLES[name].stated);
  for (const [where, tally] of Object.entries({ 'one checkout': one, branches: two })) {
    const forbidden = tally.faults.filter(({ kind }) => kind !== 'wrong' || stated);
    faults.push(
      ...forbidden.map((fault) => `${team}, ${where}, seed ${fault.seed}: ${fault.kind}: ${fault.text}`),
    );
  }
}
for (const fault of faults) console.error(fault);
process.exitCode = Number(faults.length > 0);
