// Three weeks of six invented agents that keep a small product going. One of them dies on the twelfth day.
import { vi } from 'vitest';

const START = Date.parse('2026-09-07T06:00:00Z');
const TITLES = [
  'Rate-limit the login form',
  'Export invoices as CSV',
  'Retry failed webhooks',
  'Speed up the search page',
  'Rotate the signing keys',
  'Add a dark theme',
  'Drop the old mail queue',
  'Page the audit log',
  'Check links in the docs',
  'Trim the container image',
];

export const CONFIG = `timezone: UTC
shared_state:
  source: [.hermes/state/*.yml, .hermes/state/*.json, .hermes/state/*.md]
  expect_every: { importer: 1d, ci: 1d }
  fields:
    status: per_agent
    focus: per_agent
`;

/** It leaves the clock at the end of the third week. */
export async function playThreeWeeks(p) {
  vi.useFakeTimers({ toFake: ['Date'], now: START });
  const state = p.open();
  const tick = (minutes = 7) => vi.setSystemTime(Date.now() + minutes * 60_000);
  const edit = async (file, text) => {
    tick();
    p.write(`.hermes/state/${file}`, text, Date.now());
    await state.merge();
  };
  const set = async (agent, fields) => {
    tick();
    await state.set(agent, fields);
  };
  const task = (n, field) => `tasks[id=T${n}].${field}`;
  const pages = [];
  for (let day = 0; day < 21; day++) {
    vi.setSystemTime(START + day * 86_400_000);
    const n = (day >> 1) + 1;
    for (const red of day === 9 || day === 11 || day === 16 ? [true, false] : [false])
      await edit(
        'ci.json',
        JSON.stringify(
          {
            status: 'idle',
            ci_status: red ? 'red' : 'green',
            builds: 40 + 6 * day,
            coverage: 81 + (day >> 2),
          },
          null,
          2,
        ),
      );
    if (day % 7 === 0) {
      await state.brief('planner');
      for (const next of [1, 2, 3, 4].map((i) => i + (4 * day) / 7).filter((i) => i <= TITLES.length))
        await state.append('planner', 'tasks', { id: `T${next}`, title: TITLES[next - 1], status: 'open' });
      if (day === 14) await state.unset('planner', ['tasks[id=T1]', 'tasks[id=T2]'], { all: true });
      await set('planner', { status: 'idle', release: `2.${3 + day / 7}.0` });
    }
    if (n < 10) {
      await state.brief('dev');
      await set(
        'dev',
        day % 2
          ? { status: 'idle', [task(n, 'status')]: 'in review' }
          : { status: 'working', [task(n, 'owner')]: 'dev', [task(n, 'status')]: 'doing' },
      );
    }
    if (day % 2 && n < 9) {
      await state.brief('reviewer');
      await state.once(`comment-pr-${100 + n}`, { agent: 'reviewer' }, () => {});
      await set('reviewer', { status: 'idle', [task(n, 'status')]: 'done' });
      await state.incr('reviewer', 'reviews');
    }
    if (day < 12) {
      for (let batch = 6 * day; batch < 6 * day + 6; batch++) {
        tick(2);
        await state.append('importer', 'checkpoints', { key: `batch-${batch}`, rows: 500 }, { merge: false });
        await state.append('importer', 'idempotency_keys', `import-${batch}`, { merge: false });
      }
      await set('importer', { status: day < 11 ? 'idle' : 'running' });
      if (day === 11) await state.takeClaim('import-72', { agent: 'importer' });
    }
    if (day % 4 === 1) {
      pages.push(['Logging in', 'Invoices', 'Webhooks', 'Search', 'Keys'][pages.length]);
      const list = pages.map((page, i) => `- [${i < pages.length - 1 ? 'x' : ' '}] ${page}`).join('\n');
      await edit(
        'docs.md',
        `**Status:** writing\n\n## Focus\n\nThe page on **${pages.at(-1)}** is half done. Its examples still use \`v1\` of the API.\n\nScreenshots wait for the new theme.\n\n## Pages\n\n${list}\n`,
      );
    }
    if (day === 5)
      await state.append(
        'dev',
        'lessons_learned',
        'The mail sandbox drops messages over 2 MB without an error',
      );
    if (day === 15)
      await state.append(
        'reviewer',
        'lessons_learned',
        'Run the migration tests before approving a schema change',
      );
    if (day === 18) {
      await set('reviewer', { [task(9, 'status')]: 'blocked' });
      await set('dev', { [task(9, 'status')]: 'done' });
      p.write(
        'agents/dev/reports/weekly.md',
        'The audit log pages now. The link check found 14 dead links, all in old release notes.\n',
        Date.now(),
      );
    }
  }
  tick(60);
  await state.merge();
  return state;
}
