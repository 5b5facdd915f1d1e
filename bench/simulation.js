// Four agents read, overlap and write on real files. What each meant is known, and the merge is judged
// against that alone: nothing here knows how the merge decides.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { parse, stringify } from 'yaml';
import { open } from '../dist/lib/index.js';
import { apply, fieldsOf, START, Truth, wishes } from './simulation-truth.js';

const AGENTS = ['a', 'b', 'c', 'd'];
const WRITES_PER_TEAM = 50;

const ownFile = ({ root }, agent) => join(root, `.hermes/state/${agent}.yml`);
const readOwn = (place, agent) => parse(readFileSync(ownFile(place, agent), 'utf8'));

/** How an agent writes `edits`, having read `read`. */
export const STYLES = {
  set: {
    stated: true,
    async write({ state }, agent, _, edits) {
      for (const { path, value, add, remove, count } of edits) {
        if (add) await state.append(agent, path, add);
        else if (count) await state.incr(agent, path, count);
        else if (!remove) await state.set(agent, { [path]: value });
      }
    },
  },
  'saves all, with _base': {
    stated: true,
    direct: true,
    write: (place, agent, read, edits) =>
      writeFileSync(
        ownFile(place, agent),
        `# _base: ${read.version}\n${stringify(apply(read.value, edits))}`,
      ),
  },
  'patches all, with _base': {
    stated: true,
    write: ({ state }, agent, read, edits) =>
      state.set(agent, {}, { patch: apply(read.value, edits), base: read.version }),
  },
  'edits its own fields': {
    direct: true,
    write: (place, agent, _, edits) =>
      writeFileSync(ownFile(place, agent), stringify(apply(readOwn(place, agent), edits))),
  },
  'saves all': {
    direct: true,
    write: (place, agent, read, edits) =>
      writeFileSync(ownFile(place, agent), stringify(apply(read.value, edits))),
  },
  'patches all': {
    write: ({ state }, agent, read, edits) => state.set(agent, {}, { patch: apply(read.value, edits) }),
  },
};

const namesOf = (test) => Object.keys(STYLES).filter((name) => test(STYLES[name]));

/** The styles that a team's agents draw from. */
export const TEAMS = {
  ...Object.fromEntries(Object.keys(STYLES).map((name) => [name, [name]])),
  'mixed, with set or _base': namesOf(({ stated }) => stated),
  'mixed, of all styles': namesOf(() => true),
};

function randomFrom(seed) {
  let drawn = (seed * 7919 + 1) % 2_147_483_647;
  const below = (count) => {
    drawn = (drawn * 48_271) % 2_147_483_647;
    return Math.floor((drawn / 2_147_483_647) * count);
  };
  below(1);
  return { below, pick: (items) => items[below(items.length)] };
}

function git({ root }, ...args) {
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid', '-c', 'gc.auto=0'];
  execFileSync('git', [...identity, ...args], { cwd: root, stdio: 'pipe' });
}

function commit(place) {
  git(place, 'add', '-A');
  git(place, 'commit', '-q', '--allow-empty', '-m', 'state');
}

async function makePlaces(folder, branches) {
  const first = { root: join(folder, 'one') };
  mkdirSync(join(first.root, '.hermes/state'), { recursive: true });
  writeFileSync(join(first.root, 'hermes.config.yaml'), 'shared_state: {fields: {total: sum}}\n');
  writeFileSync(join(first.root, '.gitignore'), '.hermes/STATE.md\nmerged/\n');
  writeFileSync(ownFile(first, 'lead'), stringify(START));
  // The agents share a template, which has the list in it.
  for (const agent of AGENTS) writeFileSync(ownFile(first, agent), stringify({ handled: START.handled }));
  await open(first).merge();
  const places = [first];
  if (branches) {
    git(first, 'init', '-qb', 'main');
    commit(first);
    places.push({ root: join(folder, 'two') });
    git(first, 'clone', '-q', '.', places[1].root);
  }
  return Promise.all(
    places.map(async ({ root }) => {
      const state = open({ root });
      await state.merge();
      return { root, state, truth: new Truth(), conflicts: [] };
    }),
  );
}

const losses = (conflicts, path) =>
  conflicts.flatMap((one) =>
    one.path === path ? one.losers.map(({ agent }) => `${one.reason} ${agent}`) : [],
  );

class Team {
  constructor(places, styles, random, tally) {
    Object.assign(this, { places, random, tally, time: 0, log: [] });
    this.members = AGENTS.map((agent, i) => {
      return { agent, place: places[i % places.length], name: random.pick(styles), runs: [] };
    });
  }

  fault(kind, text) {
    this.tally[kind]++;
    this.tally.faults.push({ kind, text, log: [...this.log] });
  }

  /** Compares the merged state with the truth. What was found wrong is then taken as the truth, so that it counts once. */
  async judge(place, edits) {
    const { conflicts } = await place.state.merge();
    const wrong = place.truth.settle((await place.state.get()).value, edits, this.time);
    place.conflicts = conflicts;
    for (const { path, meant, found } of wrong) {
      const shows = ({ value }) => ['handled', 'total'].includes(path) || isDeepStrictEqual(value, meant);
      const text = `${path} is ${JSON.stringify(found)}, not ${JSON.stringify(meant)}`;
      this.log.push(text);
      if (!conflicts.some((one) => one.path === path && one.losers.some(shows))) this.fault('silent', text);
    }
    if (wrong.length) this.fault('wrong', wrong.map(({ path }) => path).join());
  }

  /** With no base, a change that leaves the agent's file as it was is no write: nothing could see it. */
  leavesTrace({ agent, place, name }, { path, value, remove }) {
    const own = readOwn(place, agent);
    if (remove) return name !== 'set' && (STYLES[name].stated || own.handled.includes(remove));
    return (
      !STYLES[name].direct || STYLES[name].stated || value === undefined || fieldsOf(own)[path] !== value
    );
  }

  async write(member, read) {
    const { agent, place, name } = member;
    // A file that names its base a second time is, to any reader, that file edited in place.
    if (readFileSync(ownFile(place, agent), 'utf8').includes(read.version)) return 0;
    const wanted = wishes(read.value, this.random, ++this.time, name === 'set');
    const edits = wanted.filter((edit) => this.leavesTrace(member, edit));
    if (edits.length === 0) return 0;
    this.log.push(`${agent} (${name}) writes ${JSON.stringify(edits)}`);
    const before = place.conflicts;
    const quiet = edits.filter(({ path }) => place.truth.changes(path) === read.changes(path));
    await STYLES[name].write(place, agent, read, edits);
    place.truth.add(edits, this.time);
    await this.judge(place, edits);
    for (const { path } of STYLES[name].stated && this.members.every((one) => STYLES[one.name].stated)
      ? quiet
      : []) {
      if (losses(place.conflicts, path).some((loss) => !losses(before, path).includes(loss)))
        this.fault('needless', path);
    }
    return 1;
  }

  async exchange() {
    const [one, two] = this.places;
    this.log.push('the branches are merged');
    for (const place of this.places) commit(place);
    git(one, 'pull', '-q', '--no-edit', '--no-rebase', two.root, 'main');
    git(two, 'pull', '-q', '--ff-only', one.root, 'main');
    one.truth.join(two.truth);
    this.time++;
    await this.judge(one, []);
    two.truth = one.truth.copy();
    two.conflicts = (await two.state.merge()).conflicts;
    if (!isDeepStrictEqual((await two.state.get()).value, (await one.state.get()).value))
      this.fault('silent', 'the clones differ');
  }

  async run() {
    for (let writes = 0; writes < WRITES_PER_TEAM; ) {
      const member = this.random.pick(this.members);
      const { agent, place, name, runs } = member;
      // Two runs of one agent overlap too, where it states its base.
      if (runs.length === 0 || (STYLES[name].stated && runs.length === 1 && this.random.below(6) === 0)) {
        const read = await place.state.get(undefined, name === 'set' ? { as: agent } : {});
        const truth = place.truth.copy();
        runs.push({ ...read, changes: (path) => truth.changes(path) });
        this.log.push(`${agent} reads`);
      } else writes += await this.write(member, runs.splice(this.random.below(runs.length), 1)[0]);
      if (this.places.length > 1 && this.random.below(12) === 0) await this.exchange();
    }
    this.tally.writes += WRITES_PER_TEAM;
  }

  /** Neither the cache nor the notes of reads may make a difference to what was recorded. */
  async checkRebuild() {
    const [{ root, state }] = this.places;
    rmSync(join(root, '.hermes/run'), { recursive: true });
    const { written } = await open({ root }).merge({ dryRun: true });
    if (written.length) this.fault('silent', `${written} differs with no cache`);
    await state.close();
  }
}

/** Runs teams of one kind for `writes` writes, each with a seed of its own, and counts what went wrong. */
export async function simulate(team, { branches, writes, seed, keep }) {
  const tally = { writes: 0, wrong: 0, silent: 0, needless: 0, faults: [] };
  for (let n = seed; tally.writes < writes; n++) {
    const folder = keep ?? mkdtempSync(join(tmpdir(), 'hermes-state-simulation-'));
    const known = tally.faults.length;
    const running = new Team(await makePlaces(folder, branches), TEAMS[team], randomFrom(n), tally);
    await running.run();
    await running.checkRebuild();
    for (const fault of tally.faults.slice(known)) fault.seed = n;
    if (!keep) rmSync(folder, { recursive: true });
  }
  return tally;
}
