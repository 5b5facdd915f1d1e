// Three agents write under every rule, in one checkout or in several clones. No word is written twice, so a ledger
// can say which words must still be in sight: all that no writer has replaced after reading them, or was told of.

import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { parse, stringify } from 'yaml';
import { open } from '../../src/index.ts';
import { overlap, read, write } from './one-document.js';

const FILES = { a: 'a.yml', b: 'b.yml', c: 'c.json' };
const RULES = {
  total: 'sum',
  run: 'per_agent',
  build: 'whole',
  release: { owner: 'a' },
  lessons: 'union',
  jobs: { by: 'name' },
};
const START = {
  goal: 'ship the next release by Friday',
  status: 'begun',
  plan: { x: 'none', y: 'none' },
  queue: ['first', 'second', 'third'],
  tasks: [
    { id: 'T1', title: 'parser', note: 'open' },
    { id: 'T2', title: 'printer', note: 'open' },
  ],
  jobs: [{ name: 'lint', note: 'open' }],
  lessons: ['read before you write'],
  build: { sha: 'none', result: 'none' },
  release: 'none',
  runs: 10,
  total: 10,
};
/** Within so many milliseconds, the file system's clock cannot order a save and what follows it. */
const TICK = 11;

const git = (cwd, ...args) => execFileSync('git', args, { cwd, stdio: 'pipe', encoding: 'utf8' });
const wordsIn = (value) => JSON.stringify(value ?? null).match(/w\d+z/g) ?? [];
const topOf = (path) => path.split(/[.[]/)[0];

/** What a change puts at its path, or adds there. */
function valueFor({ path }, word) {
  if (path === 'build') return { sha: word, result: `${word}-result` };
  if (path === 'tasks') return { id: word, title: `${word}-title` };
  return path === 'jobs' ? { name: word, note: 'open' } : word;
}

/** Makes a change in a document, and gives the words that it takes out. */
function change(document, path, op, value) {
  const old = read(document, path);
  const next = {
    put: () => value,
    add: () => [...(old ?? []), value],
    take: () => old?.slice(0, -1) ?? [],
    count: () => (old ?? 0) + 1,
  }[op]();
  write(document, path, next);
  return wordsIn(old).filter((word) => !wordsIn(next).includes(word));
}

class Checkout {
  /** All that has happened here, or has come by git. */
  events = new Set();
  /** By agent: the states that it has read, and its direct edits that nothing has seen. */
  reads = { a: [], b: [], c: [] };
  unseen = {};

  constructor(root) {
    this.root = root;
    // As `init` leaves it. With no such folder, a read notes nothing.
    mkdirSync(join(root, '.hermes/run'), { recursive: true });
    writeFileSync(join(root, '.hermes/run/.gitignore'), '*\n');
    this.state = open({ root });
  }

  all(kind) {
    return [...this.events].filter((event) => event.kind === kind);
  }

  note(kind, details) {
    const event = { kind, ...details };
    this.events.add(event);
    return event;
  }

  excuse({ word, path }) {
    this.note(word ? 'excused' : 'doubted', { word, path });
  }

  /** After a merge. */
  recorded() {
    this.unseen = {};
    for (const edit of this.all('edited')) edit.isRecorded ??= true;
  }

  commit() {
    git(this.root, 'add', '-A');
    if (git(this.root, 'status', '--porcelain')) git(this.root, 'commit', '-qm', 'state');
    this.unseen = {};
    for (const edit of this.all('edited')) edit.isRecorded ??= false;
  }

  fileOf(agent) {
    return join(this.root, '.hermes/state', FILES[agent]);
  }

  load(agent) {
    const text = existsSync(this.fileOf(agent)) ? readFileSync(this.fileOf(agent), 'utf8') : '';
    const { _base: base = /^# _base: (\w+)/.exec(text)?.[1], ...fields } = parse(text) ?? {};
    return { fields, base };
  }

  async store(agent, fields, base) {
    await sleep(TICK / 2);
    const yaml = `${base ? `# _base: ${base}\n` : ''}${stringify(fields)}`;
    const json = JSON.stringify({ _base: base, ...fields }, null, 2);
    writeFileSync(this.fileOf(agent), agent === 'c' ? json : yaml);
    await sleep(TICK);
  }

  /** Merges, and holds the outputs against the ledger. */
  async check() {
    const { conflicts, broken } = await this.state.merge();
    const { value } = await this.state.get();
    const text = readFileSync(join(this.root, '.hermes/STATE.md'), 'utf8');
    this.recorded();
    expect({ broken }).toEqual({ broken: [] });

    const ended = new Set([...this.all('replaced'), ...this.all('excused')].map(({ word }) => word));
    const lost = this.all('written').filter(({ word }) => word && !ended.has(word) && !text.includes(word));
    expect({ lost: lost.map(({ path, word }) => `${path} ${word}`) }).toEqual({ lost: [] });

    const isInDoubt = (path) =>
      [...conflicts, ...this.all('doubted')].some((one) => overlap(one.path, path)) ||
      conflicts.some((one) => topOf(path) === 'run' && topOf(one.path) === 'run');
    const back = this.all('replaced').filter(
      ({ path, word, op }) => op === 'take' && wordsIn(read(value, path)).includes(word) && !isInDoubt(path),
    );
    expect({ back: back.map(({ path, word }) => `${path} ${word}`) }).toEqual({ back: [] });

    for (const path of new Set(['runs', 'total', ...this.all('counted').map((one) => one.path)])) {
      const count = (START[path] ?? 0) + this.all('counted').filter((one) => one.path === path).length;
      if (!isInDoubt(path)) expect({ [path]: read(value, path) }).toEqual({ [path]: count });
    }
    return { ...value, conflicts: conflicts.map(({ path, reason }) => `${path} ${reason}`).sort() };
  }
}

export class Ledger {
  time = 0;
  /** What has been pushed. */
  pushed = new Set();

  /** `layout` is `together` in one checkout, `apart` in a clone each, `roaming` between the clones, or on the `branches` of one checkout. */
  static async start(folder, layout) {
    const ledger = Object.assign(new Ledger(), { layout });
    const first = join(folder, '0');
    mkdirSync(join(first, '.hermes/state'), { recursive: true });
    writeFileSync(join(first, 'hermes.config.yaml'), stringify({ shared_state: { fields: RULES } }));
    writeFileSync(join(first, '.gitignore'), '.hermes/STATE.md\nmerged/\n*.lock\n');
    writeFileSync(join(first, '.hermes/state/a.yml'), stringify(START));
    writeFileSync(join(first, '.hermes/state/b.yml'), '{}\n');
    writeFileSync(join(first, '.hermes/state/c.json'), '{}\n');
    await open({ root: first }).merge();
    git(first, 'init', '-qb', 'main');
    git(first, 'add', '-A');
    git(first, 'commit', '-qm', 'start');
    const names = layout === 'together' ? ['0'] : ['0', '1', '2'];
    if (layout !== 'together') {
      git(folder, 'clone', '-q', '--bare', first, 'origin');
      git(first, 'remote', 'add', '-f', 'origin', join(folder, 'origin'));
      for (const name of names.slice(1))
        if (layout === 'branches') git(first, 'branch', name);
        else git(folder, 'clone', '-q', 'origin', name);
    }
    if (layout === 'branches') git(first, 'checkout', '-qb', '0');
    ledger.checkouts = names.map((name) => new Checkout(layout === 'branches' ? first : join(folder, name)));
    ledger.current = ledger.checkouts[0];
    return ledger;
  }

  async take(step) {
    const place = { together: 0, apart: 'abc'.indexOf(step.agent) }[this.layout] ?? step.place;
    this.time++;
    await this[step.kind](await this.go(this.checkouts[place]), step);
  }

  async go(next) {
    if (this.layout === 'branches' && next !== this.current) {
      this.current.commit();
      git(next.root, 'checkout', '-q', String(this.checkouts.indexOf(next)));
      await sleep(TICK);
    }
    this.current = next;
    return next;
  }

  async read(here, { agent, named }) {
    const { value, version } = await here.state.get(undefined, named ? { as: agent } : {});
    here.reads[agent].push({ value, version, named, at: this.time });
    here.unseen = {};
  }

  /** A new read, or one that an overlapping run of the agent has held. */
  async readFor(here, step) {
    const reads = here.reads[step.agent];
    if (!step.age || reads.length === 0) await this.read(here, step);
    return reads.at(-1 - (step.age ? (step.age - 1) % reads.length : 0));
  }

  /** Enters a change in the ledger. `gone` are the words that its writer saw it take out, and `since` is when it had read. */
  enter(here, { kind, stated, agent, path, op }, word, gone, since = this.time) {
    const own = here
      .all('written')
      .filter((one) => one.agent === agent && one.path === path && one.at < since);
    for (const one of [...gone, ...(op === 'put' ? own.map((one) => one.word) : [])])
      here.note('replaced', { word: one, path, op });
    if (op === 'count')
      return here.note('counted', { path, agent, at: this.time, isPlain: kind !== 'command' && !stated });
    return here.note('written', { word: op === 'take' ? undefined : word, path, agent, at: this.time });
  }

  /** What an answer names is not lost in silence. */
  heed(here, { agent, merge }, { warnings, presumed, revealed, copied }) {
    const lines = [...warnings, ...presumed, ...revealed, ...copied];
    for (const word of wordsIn(lines)) here.excuse({ word });
    for (const line of lines) here.excuse({ path: line.split(' ')[0].replace(/^run\b.*/, 'run') });
    if (merge) here.recorded();
    delete here.unseen[agent];
  }

  /** The step's path as the merged state has it, its path in the agent's own file, its word and its value. */
  spelled(step) {
    const word = `w${this.time}z`;
    const path = step.path.replace(/^run\./, `run.${step.agent}.`);
    return [
      { ...step, path },
      step.path,
      word,
      valueFor(step, step.long ? `${word} is now under way` : word),
    ];
  }

  async command(here, given) {
    const [step, own, word, value] = this.spelled(given);
    const { agent, path, op, merge } = step;
    const { state } = here;
    if (op === 'take') {
      const list = read((await this.readFor(here, { agent, named: step.named })).value, path) ?? [];
      if (list.length === 0) return;
      const answer = await state.set(agent, { [own]: list.slice(0, -1) }, { merge, if: { [path]: list } });
      this.enter(here, step, word, wordsIn(list.at(-1)));
      return this.heed(here, step, answer);
    }
    const saved = wordsIn(read(here.load(agent).fields, path));
    const answer = await {
      put: () => state.set(agent, { [own]: value }, { merge }),
      add: () => state.append(agent, own, value, { merge }),
      count: () => state.incr(agent, own, 1, { merge }),
    }[op]();
    const known = here.reads[agent].flatMap((seen) => (seen.named ? wordsIn(read(seen.value, path)) : []));
    this.enter(here, step, word, op === 'put' ? [...known, ...saved] : []);
    this.heed(here, step, answer);
  }

  /** The agent changes what it has read, and gives back all of that or one key, as a patch or through MCP. */
  async patch(here, given) {
    const [step, , word, value] = this.spelled(given);
    const { agent, path, op, merge, stated, all, overlay } = step;
    const seen = await this.readFor(here, step);
    const next = structuredClone(seen.value);
    const gone = change(next, path, op, value);
    const sent = all ? next : { [topOf(path)]: next[topOf(path)] };
    // A `dropped` conflict ends when its agent gives the field another value.
    const { value: conflicts } = stated ? { value: [] } : await here.state.conflicts();
    for (const { path: at, reason, losers } of conflicts)
      if (
        reason === 'dropped' &&
        wordsIn(read(sent, at)).some((one) => !wordsIn(here.load(agent).fields).includes(one))
      )
        for (const one of wordsIn(
          losers.filter((loser) => loser.agent === agent && !Array.isArray(loser.value)),
        ))
          here.excuse({ word: one });
    // Not promised: that equal values were one change.
    if (!stated && op === 'count' && next.total === here.load(agent).fields.total) here.excuse({ path });
    const options = { merge, base: stated ? seen.version : undefined };
    const answer = await (overlay
      ? here.state.set(agent, sent, { ...options, overlay, mayHoldCopies: true })
      : here.state.set(agent, {}, { ...options, patch: sent }));
    // Not promised: telling the runs of one agent apart, where one gives no base.
    const since = here.reads[agent].flatMap((one) => (stated ? [] : wordsIn(read(one.value, topOf(path)))));
    for (const one of since) if (!wordsIn(next).includes(one) && op !== 'put') here.excuse({ word: one });
    this.enter(here, step, word, gone, stated ? seen.at : this.time);
    this.heed(here, step, answer);
  }

  /** The same, stored as its file. */
  async save(here, given) {
    const [step, , word, value] = this.spelled(given);
    const { agent, path, op, stated } = step;
    const seen = await this.readFor(here, step);
    const next = structuredClone(seen.value);
    const gone = change(next, path, op, value);
    const isInPlace =
      !stated || [here.load(agent), ...(here.unseen[agent] ?? [])].some(({ base }) => base === seen.version);
    // Not promised: what leaves no trace, and telling such a save from an edit in place.
    const lastEdit = Math.max(...here.all('edited').flatMap((one) => (one.agent === agent ? one.at : [])));
    const isUndone = (one) =>
      one.agent === agent && one.at >= seen.at && (one.at <= lastEdit || (one.path === path && op !== 'add'));
    const undone = isInPlace ? [...here.all('written'), ...here.all('counted')].filter(isUndone) : [];
    for (const one of [...(here.unseen[agent] ?? []), ...undone]) here.excuse(one);
    // With no base, a save cannot take out an item that its agent's file never had.
    for (const one of stated ? [] : gone)
      if (!wordsIn(here.load(agent).fields).includes(one) && path.startsWith('run.'))
        here.excuse({ path: 'run' });
    // Nor is it that a total with no base is known for one.
    if (!stated) here.excuse({ path: 'total' });
    const { base } = here.unseen[agent]?.[0] ?? here.load(agent);
    await here.store(agent, next, stated ? seen.version : undefined);
    here.note('edited', { agent, at: this.time });
    here.unseen[agent] = [{ ...this.enter(here, step, word, gone, seen.at), base }];
  }

  /** The agent changes its own file in place, or has the library do that. */
  async edit(here, given) {
    const [step, own, word, value] = this.spelled(given);
    const { agent, path, op, merge, updating } = step;
    const edit = (fields) => change(fields, fields.run?.[agent] ? path : own, op, value);
    if (updating) {
      let gone;
      const answer = await here.state.update(
        agent,
        (fields) => {
          gone = edit(fields);
        },
        { merge },
      );
      this.enter(here, step, word, gone);
      return this.heed(here, step, answer);
    }
    const { fields, base } = here.load(agent);
    const gone = edit(fields);
    await here.store(agent, fields, base);
    here.note('edited', { agent, at: this.time });
    here.unseen[agent] = [...(here.unseen[agent] ?? []), { ...this.enter(here, step, word, gone), base }];
  }

  /** The agent reads, and removes a field or the last item of a list for all. */
  async remove(here, step) {
    const { agent, merge } = step;
    const { value, version } = await this.readFor(here, step);
    const last = read(value, step.path)?.at?.(-1);
    const [key] = Object.keys(last ?? {});
    const path =
      step.path === 'tasks' || step.path === 'jobs' ? `${step.path}[${key}=${last[key]}]` : step.path;
    const gone = wordsIn(read(value, path));
    const { value: now } = await here.state.get(path, { versioned: false });
    // The items that were there from the start stay, since other steps name them.
    if (gone.length === 0 || now === undefined || /T\d|lint/.test(path)) return;
    const answer = await here.state.unset(agent, [path], { all: true, merge, base: version });
    for (const word of gone) here.note('replaced', { word, path: step.path, op: 'remove' });
    here.unseen = {};
    this.heed(here, step, answer);
  }

  /** Someone looks at a conflict, and keeps one side. The others' words are then given up. */
  async resolve(here, { which, side }) {
    const { value: conflicts } = await here.state.conflicts();
    const conflict = conflicts[which % conflicts.length];
    if (!conflict || ['owner', 'rule', 'duplicate'].includes(conflict.reason)) return;
    const { path, winner, losers } = conflict;
    const there = conflicts.filter((one) => overlap(one.path, path));
    if (there.some(({ reason }) => reason === 'owner') || topOf(path) === 'total') return;
    await here.state.resolve({ path, keep: [winner, ...losers][side % (losers.length + 1)].agent });
    for (const word of wordsIn(there)) here.excuse({ word });
    here.excuse({ path: topOf(path) });
    here.recorded();
  }

  /** Commit times have no fraction, so it matters whether a second has passed. */
  pause() {
    return sleep(1000 - (Date.now() % 1000) + TICK);
  }

  check(here) {
    return here.check();
  }

  /** Commits, takes in the others' work, and pushes. In a git conflict, one side's file is taken whole. */
  async sync(here, { merge, how, side }) {
    const run = (...args) => git(here.root, ...args);
    if (merge) await here.check();
    here.commit();
    if (this.layout === 'together') return;
    const settle = (...args) => {
      try {
        run(...args);
      } catch (error) {
        const files = run('diff', '--name-only', '--diff-filter=U').split('\n').filter(Boolean);
        if (files.length === 0) throw error;
        // Not promised: a direct edit that a rebase or a squash leaves out, unless each side ran `merge` before its commit.
        const apart = [...here.events, ...this.pushed].filter(
          (one) =>
            here.events.has(one) !== this.pushed.has(one) &&
            files.some((file) => file.endsWith(FILES[one.agent])),
        );
        if (how !== 'merge' && apart.some(({ isRecorded }) => isRecorded === false))
          for (const one of apart) if (one.path) here.excuse(one);
        run('checkout', `--${side}`, ...files);
        run('add', '-A');
        if (how === 'rebase') settle('-c', 'core.editor=true', 'rebase', '--continue');
        else if (how === 'merge') run('commit', '-q', '--no-edit');
      }
    };
    // Not promised: that equal values were one change, unless both were made by `incr` or from a base.
    const counts = [...here.events, ...this.pushed].filter(
      (one) => one.kind === 'counted' && here.events.has(one) !== this.pushed.has(one),
    );
    for (const one of counts.filter(({ isPlain }) => isPlain))
      if (
        counts.some(
          (other) =>
            other.isPlain && other.agent === one.agent && here.events.has(other) !== here.events.has(one),
        )
      )
        here.excuse(one);
    run('fetch', '-q', 'origin');
    if (how === 'squash') {
      const branch = run('rev-parse', 'HEAD').trim();
      run('reset', '-q', '--hard', 'origin/main');
      settle('merge', '-q', '--squash', branch);
      run('commit', '-q', '--allow-empty', '-m', 'squashed');
    } else settle(how, '-q', 'origin/main');
    run('push', '-q', 'origin', 'HEAD:main');
    this.pushed = new Set([...this.pushed, ...here.events]);
    here.events = new Set(this.pushed);
    await sleep(TICK);
  }

  /** Once all have synced, every clone gives one answer. */
  async finish() {
    const { checkouts } = this;
    const tree = () => git(checkouts[0].root, 'rev-parse', 'origin/main^{tree}');
    // A clone may record something of its own about what it has just taken in. That must come to an end.
    for (let rounds = 0, quiet = 0; checkouts.length > 1 && quiet < 2; rounds++) {
      const before = tree();
      for (const here of checkouts)
        await this.sync(await this.go(here), { merge: true, how: 'merge', side: 'ours' });
      quiet = tree() === before ? quiet + 1 : 0;
      expect(rounds).toBeLessThan(8);
    }
    const answers = [];
    for (const here of checkouts) answers.push(await (await this.go(here)).check());
    for (const key of Object.keys(answers[0]))
      for (const answer of answers) expect({ [key]: answer[key] }).toEqual({ [key]: answers[0][key] });
  }
}
