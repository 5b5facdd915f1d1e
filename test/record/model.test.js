// Random sequences of edits on real files must merge as the reference model says.
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { formatPath } from '../../src/model/path.ts';
import { toPlain } from '../../src/model/plain.ts';
import { Rules } from '../../src/union/rules.ts';
import { union } from '../../src/union/union.ts';
import { project, STATE, stateFile } from '../support/project.js';
import { fieldsOf } from '../support/values.js';
import { child, isMap, pathText, Reference } from './reference.js';

// The kernel ignores the fake clock, and nobody can set a ctime. So a state file is reported as
// changed at the fake mtime that it was given, or just now if it has not been given one yet.
vi.mock('node:fs', async (original) => {
  const real = await original();
  const statSync = (path, options) => {
    const stats = real.statSync(path, options);
    if (!stats || !vi.isFakeTimers() || !/state\/\w\.yml$/.test(path)) return stats;
    if (stats.mtimeMs <= stats.ctimeMs) stats.mtimeMs = Date.now();
    return Object.assign(stats, { ctimeMs: stats.mtimeMs + 0.5 });
  };
  return { ...real, statSync };
});

const AGENTS = ['a', 'b', 'c'];
const CACHE = '.hermes/run';
const RULES = {
  'progress.*': 'sum',
  totals: 'sum',
  high: 'max',
  low: 'min',
  build: 'whole',
  run: 'per_agent',
  release: { owner: 'b' },
  tags: 'union',
};
const BLANK = ['', '# soon\n'];
const BROKEN = ['x: use config: ports\n', 'x: 1\nx: 2\n', '- 1\n', 'x: 1\n---\ny: 2\n', ...BLANK];

// Few keys and few values, so that agents meet. No scalar is the start of another.
const one = fc.constantFrom;
const often = (weight, arbitrary) => ({ weight, arbitrary });
const some = (model) => fc.record(model, { requiredKeys: [], noNullPrototype: true });
const scalar = one(1, 2, 'red', 'green', true);
const nullable = fc.oneof(often(4, scalar), one(null));
const number = fc.integer({ min: -2, max: 9 });
const list = fc.array(one('u', 'v', 'w'), { maxLength: 3 });
const keyed = (key, ids, status) =>
  fc.uniqueArray(fc.record({ [key]: one(...ids), status }, { noNullPrototype: true }), {
    selector: (item) => item[key],
    maxLength: 2,
  });
const tasks = keyed('id', [1, 2, 3], nullable);
const flat = some({ p: nullable, q: nullable });
const inner = fc.oneof(often(3, nullable), list, flat);
const anything = fc.oneof(nullable, list, tasks, often(2, some({ p: inner, q: inner })));
const lessons = fc.oneof(often(5, list), one(null));

/** A path and a value for it. With no value, the field is removed. */
const field = (path, value) =>
  fc.record({ path: fc.constant(path.split(' ')), value: fc.option(value, { nil: undefined, freq: 5 }) });
const FIELDS = {
  kinds: [field('x', anything), field('x p', inner), field('x q', inner), field('x p q', nullable)],
  scalars: [field('ci', nullable), field('env p', nullable), field('env q', list), field('env', one(null))],
  items: [field('tasks', tasks), field('tasks [id=1] status', nullable), field('tasks [id=2] note', inner)],
  whole: [
    field('build', fc.oneof(often(4, flat), nullable)),
    field('build p', scalar),
    field('build q', flat),
  ],
  rules: [
    fc.oneof(field('progress p', number), field('totals', some({ p: number, q: number }))),
    fc.oneof(field('high', number), field('low p', number), field('run', anything)),
    fc.oneof(field('release', flat), field('release p', nullable)),
    fc.oneof(field('tags', list), field('lessons_learned', lessons), field('notes alert_history', lessons)),
    field('idempotency_keys', keyed('key', ['j', 'k'], one('done', 'pending', 'failed'))),
  ],
};

/** Steps over one family of fields. `weights` says how often each kind of step comes. */
function sequences(fields, weights, agents = ['a', 'b', 'a', 'b', 'c']) {
  const change = fc.oneof(...fields);
  const changes = fc.array(change, { minLength: 1, maxLength: 2 });
  const details = {
    edit: { changes },
    declare: { changes, secondsAhead: one(-0.5, -1.5, -2.5, -4.5, -8.5, 259_200.5) },
    write: { change, merge: fc.boolean() },
    break: { text: one(...BROKEN) },
    undo: { versions: one(1, 1, 2) },
    push: { changes, back: one(false, false, true) },
    pull: { how: one('--rebase', '--no-rebase') },
  };
  const steps = Object.entries(weights).map(([name, weight]) =>
    often(weight, fc.record({ do: fc.constant(name), agent: one(...agents), ...details[name] })),
  );
  return fc.array(fc.oneof(...steps), { minLength: 1, maxLength: 28, size: 'max' });
}

/** Changes `fields` in place. False if the path leads through something that is no map. */
function apply(fields, { path, value }, { force }) {
  let parent = fields;
  for (const [i, step] of path.slice(0, -1).entries()) {
    const next = child(parent, step);
    if (step.startsWith('[') || path[i + 1].startsWith('[')) {
      if (!next) return false;
    } else if (!isMap(next)) {
      if (value === undefined || (next !== undefined && !force)) return false;
      parent[step] = {};
    }
    parent = child(parent, step);
  }
  if (value !== undefined) parent[path.at(-1)] = structuredClone(value);
  return value !== undefined || (path.at(-1) in parent && delete parent[path.at(-1)]);
}

const inOrder = (items, key) => items.toSorted((a, b) => (a[key] < b[key] ? -1 : 1));

/** A merged value and its conflicts, less what the model leaves open. */
function comparable(model, { value, conflicts }) {
  const isClear = (path) => !model.unclear.has(path.split(/[.[]/)[0]);
  const side = ({ agent, value }) => ({ agent, value });
  return {
    // As text, because the order of keys counts.
    value: Object.entries(value)
      .filter(([key]) => isClear(key))
      .map((entry) => JSON.stringify(entry)),
    conflicts: inOrder(conflicts, 'path')
      .filter(({ path }) => isClear(path))
      .map(({ path, tie, winner, losers }) => {
        return { path, tie, winner: side(winner), losers: inOrder(losers.map(side), 'agent') };
      }),
  };
}

/** One project and its model, taken through the same steps. */
class Run {
  model = new Reference(AGENTS, RULES);
  files = project({ 'hermes.config.yaml': stringify({ shared_state: { fields: RULES } }) });
  state = this.files.open();
  /** For each agent, the good versions that its file has had and the merged state that it last read. */
  versions = { a: [], b: [], c: [] };
  memory = {};
  hashes = 0;
  commitTimes = [];
  /** The versions that c has committed in a clone, and how many of them have been pulled. */
  pushed = [];
  pulled = 0;

  /** Unless `realTime`, the clock moves only when told to, and starts on a Monday at noon, far ahead. */
  constructor(realTime) {
    this.realTime = realTime;
    this.now = Date.UTC(2099, 0, 5, 12);
    if (!realTime) vi.useFakeTimers({ toFake: ['Date'], now: this.now });
  }

  pass(seconds) {
    this.now += seconds * 1000;
    if (this.realTime) return;
    vi.setSystemTime(this.now);
    // The file system's own clock has to tick as well.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
  }

  fieldsOf(agent) {
    const gone = this.model.agents[agent].file.text === undefined;
    return structuredClone(gone ? {} : (this.versions[agent].at(-1)?.fields ?? {}));
  }

  /** Every "hash" becomes one that has not been seen before. */
  fresh({ path, value }) {
    return {
      path,
      value:
        value === 'hash'
          ? createHash('sha1')
              .update(`${this.hashes++}`)
              .digest('hex')
          : value,
    };
  }

  put(agent, version) {
    this.files.edit(agent, version.text, this.realTime ? undefined : this.now);
    this.model.edit(agent, { ...version, at: this.now });
    if (version.fields) this.versions[agent].push(version);
  }

  save(agent, fields) {
    this.put(agent, { fields, text: stringify(fields, { nullStr: '', aliasDuplicateObjects: false }) });
  }

  edit({ agent, changes }, fields = this.fieldsOf(agent)) {
    for (const change of changes) apply(fields, this.fresh(change), { force: true });
    this.save(agent, fields);
  }

  declare(step) {
    // Agents differ by a millisecond, or one's date-time would be a copy of another's.
    const updated_at = new Date(
      this.now + step.secondsAhead * 1000 + AGENTS.indexOf(step.agent),
    ).toISOString();
    this.edit(step, { ...this.fieldsOf(step.agent), updated_at });
  }

  undo({ agent, versions }) {
    const version = this.versions[agent].at(-versions - (this.model.agents[agent].file.fields ? 1 : 0));
    if (version) this.put(agent, version);
  }

  remove({ agent }) {
    if (this.model.agents[agent].file.text === undefined) return;
    this.files.remove(stateFile(agent));
    this.model.edit(agent, { at: this.now });
  }

  break({ agent, text }) {
    const { fields, unseenCommits } = this.model.agents[agent];
    const hadFields = [fields, ...unseenCommits.map((commit) => commit.fields)].every(
      (version) => Object.keys(version ?? {}).length > 0,
    );
    if (hadFields || !BLANK.includes(text)) this.put(agent, { text, broken: true });
  }

  async write({ agent, change: wanted, merge }) {
    const { path, value } = this.fresh(wanted);
    const send = () =>
      value === undefined
        ? this.state.unset(agent, [pathText(path)], { merge })
        : this.state.set(agent, { [pathText(path)]: structuredClone(value) }, { merge });
    const { file } = this.model.agents[agent];
    if (file.broken) {
      await expect(send()).rejects.toMatchObject({ name: 'HermesError' });
      return expect(this.files.read(stateFile(agent))).toBe(file.text);
    }
    const expected = this.fieldsOf(agent);
    if (!apply(expected, { path, value }, { force: false })) return;
    await send();
    const text = this.files.read(stateFile(agent));
    const fields = parse(text);
    expect(fields).toEqual(expected);
    if (!this.realTime) fs.utimesSync(this.files.path(stateFile(agent)), this.now / 1000, this.now / 1000);
    this.versions[agent].push({ text, fields });
    this.model.write(agent, { text, fields, at: this.now }, value === undefined ? [] : [path]);
    if (merge && !this.model.refuses) {
      this.model.observe();
      expect((await this.state.merge({ dryRun: true })).written).toEqual([]);
    }
  }

  commit() {
    // Left out: git may take a file that goes and one that comes in the same commit for a rename.
    const moves = (from, to) =>
      this.model.all.some((agent) => agent[from].text !== undefined && agent[to].text === undefined);
    fc.pre(!(moves('head', 'file') && moves('file', 'head')));
    this.files.commit(this.realTime ? undefined : new Date(this.now).toISOString());
    this.model.commit(this.now);
    this.commitTimes.push(this.now);
    // The library looks for a repository when it is opened.
    this.state = this.files.open();
  }

  /** The last commit gets another id, as in a rebase. */
  amend() {
    const env = { GIT_COMMITTER_DATE: new Date(this.now).toISOString() };
    if (this.commitTimes.length) this.files.git('commit -q --amend --allow-empty -m again', env);
  }

  reset() {
    if (this.commitTimes.length < 2) return;
    this.files.git('reset -q HEAD~');
    this.model.reset(this.commitTimes.pop());
  }

  push({ changes, back }) {
    if (!this.remote) {
      this.commit();
      this.pass(1);
      this.remote = this.files.clone();
    }
    const fields = structuredClone(this.pushed.at(back ? -2 : -1)?.fields ?? {});
    for (const change of back ? [] : changes) apply(fields, change, { force: true });
    const version = { fields, text: stringify(fields), at: this.now };
    this.remote.write(stateFile('c'), version.text);
    this.remote.commit(new Date(this.now).toISOString());
    this.pushed.push(version);
  }

  pull({ how }) {
    if (!this.remote) return;
    this.commit();
    const date = new Date(this.now).toISOString();
    this.files.git(['pull', '-q', '--no-edit', how, this.remote.root, 'main'], {
      GIT_AUTHOR_DATE: date,
      GIT_COMMITTER_DATE: date,
    });
    for (const version of this.pushed.slice(this.pulled)) {
      this.model.edit('c', version);
      this.model.commit(version.at, [this.model.agents.c]);
    }
    this.pulled = this.pushed.length;
    // The files that git wrote have the real clock's time.
    for (const agent of this.model.all.filter(({ file }) => file.text !== undefined)) {
      const path = this.files.path(stateFile(agent.name));
      if (fs.lstatSync(path).mtimeMs > Date.UTC(2099, 0)) continue;
      fs.utimesSync(path, this.now / 1000, this.now / 1000);
      agent.file = { ...agent.file, at: this.now };
    }
  }

  forget() {
    this.files.remove(CACHE);
  }

  /** It merges first, so that no field's minute depends on when its loss was noticed. */
  async pause() {
    if (await this.merge()) this.pass(300);
  }

  async read({ agent }) {
    if (await this.merge()) this.memory[agent] = (await this.state.get()).value;
  }

  copy({ agent }) {
    if (this.memory[agent]) this.save(agent, { ...this.fieldsOf(agent), ...this.memory[agent] });
  }

  /** The cache is put back afterwards, so that it also gets to grow old. */
  async withoutCache(work) {
    const [cache, aside] = [this.files.path(CACHE), this.files.path('aside')];
    if (fs.existsSync(cache)) fs.renameSync(cache, aside);
    await work(this.files.open());
    this.files.remove(CACHE);
    if (fs.existsSync(aside)) fs.renameSync(aside, cache);
  }

  async agrees(state, when, merged) {
    const { value, broken } = await state.get();
    const conflicts = merged?.conflicts ?? (await state.conflicts()).value;
    const expected = comparable(this.model, this.model.result());
    expect(comparable(this.model, { value, conflicts }), when).toEqual(expected);
    expect(broken.map(({ file }) => file)).toEqual(this.model.broken.map(({ name }) => stateFile(name)));
  }

  async merge() {
    const outputs = (files) => ({
      [STATE]: files.exists(STATE) && files.read(STATE),
      ...files.tree('merged'),
    });
    if (this.model.refuses) {
      const before = outputs(this.files);
      await expect(this.state.merge()).rejects.toMatchObject({ name: 'HermesError' });
      expect(outputs(this.files)).toEqual(before);
      return undefined;
    }
    this.model.observe();
    await this.withoutCache((state) => this.agrees(state, 'before the merge, with no cache'));
    await this.agrees(this.state, 'after the merge', await this.state.merge());
    expect((await this.state.merge({ dryRun: true })).written).toEqual([]);
    const written = outputs(this.files);
    await this.withoutCache(async (state) => {
      this.files.remove(STATE);
      this.files.remove('merged');
      await this.agrees(state, 'rebuilt with no cache', await state.merge());
    });
    expect(outputs(this.files)).toEqual(written);
    return written;
  }

  /** A merge with fewer checks. */
  async look() {
    if (this.model.refuses) return;
    this.model.observe();
    await this.agrees(this.state, 'after the merge', await this.state.merge());
  }

  async finish() {
    if (!(await this.merge())) return;
    this.pass(1);
    this.commit();
    this.pass(86_400);
    const clone = this.files.clone();
    const state = clone.open();
    await this.agrees(state, 'in a fresh clone');
    expect((await state.merge({ dryRun: true })).diff, 'in a fresh clone').toBe('');
    // Whether a blank file is broken may depend on fields that only the history knew.
    const blank = this.model.all.some(({ commits }) => commits.some(({ text }) => BLANK.includes(text)));
    if (!this.realTime && !blank) {
      clone.remove('.hermes/history');
      clone.remove(CACHE);
      this.model = this.model.fromCommitsAlone(this.now);
      if (!this.model.refuses) {
        this.model.observe();
        await this.agrees(clone.open(), 'in a fresh clone with no history');
      }
    }
    clone.remove('.');
  }
}

afterEach(() => vi.useRealTimers());

/** A sequence costs as much as dozens of the runs that RUNS counts elsewhere. */
const numRuns = Math.ceil(fc.readConfigureGlobal().numRuns / 30);

async function follow(sequence, realTime = false) {
  const run = new Run(realTime);
  for (const step of sequence) {
    if (step.do !== 'look') run.pass(1);
    await run[step.do](step);
  }
  run.pass(1);
  await run.finish();
  run.files.remove('.');
  run.remote?.remove('.');
}

const holds = (steps, { realTime } = {}) =>
  fc.assert(
    fc.asyncProperty(steps, (sequence) => follow(sequence, realTime)),
    // Shrinking is slow, so it stops in time to report what it has.
    { numRuns, interruptAfterTimeLimit: 120_000 },
  );

const LOCAL = { edit: 10, write: 5, undo: 3, remove: 1, break: 1, forget: 1, merge: 5 };
const EVERYTHING = { ...LOCAL, commit: 3, pause: 1 };

test.each(Object.keys(FIELDS))('edits, writes, commits and merges agree with the model: %s', (family) =>
  holds(sequences(FIELDS[family], EVERYTHING)),
);

// With no files this is quick enough to reach the rare meetings of three kinds under one rule.
test.each(Object.keys(FIELDS))('so does one version of each agent, in any order: %s', (family) => {
  const version = fc.record({
    changes: fc.array(fc.oneof(...FIELDS[family]), { minLength: 1, maxLength: 2 }),
    at: one(1, 2, 3),
  });
  const plain = ({ agent, value }) => ({ agent, value: toPlain(value) });
  const property = fc.property(fc.tuple(...AGENTS.map(() => version)), (versions) => {
    const model = new Reference(AGENTS, RULES);
    const candidates = versions.map(({ changes, at }, i) => {
      const fields = {};
      for (const change of changes) apply(fields, change, { force: true });
      const text = stringify(fields, { aliasDuplicateObjects: false });
      model.edit(AGENTS[i], { fields, text, at });
      return { agent: AGENTS[i], value: fieldsOf(text), stamps: { stamp: { at, source: 'mtime' } } };
    });
    model.observe();
    const expected = comparable(model, model.result());
    const merged = union(candidates, new Rules(Object.entries(RULES)));
    const conflicts = merged.conflicts.map(({ path, tie, winner, losers }) => {
      return { path: formatPath(path), tie, winner: plain(winner), losers: losers.map(plain) };
    });
    expect(comparable(model, { value: toPlain(merged.root.value), conflicts })).toEqual(expected);
  });
  fc.assert(property, { numRuns: fc.readConfigureGlobal().numRuns * 10 });
});

test('so do edits milliseconds apart on the real clock', () =>
  holds(sequences([...FIELDS.kinds, ...FIELDS.whole], LOCAL), { realTime: true }));

test('so do fields that go and come back, with every version seen', () => {
  const fields = [
    field('ci', nullable),
    field('log', list),
    field('env p', scalar),
    field('build p', scalar),
  ];
  const steps = sequences(fields, { edit: 8, undo: 5, write: 1, remove: 1, pause: 1 });
  return holds(steps.map((sequence) => sequence.flatMap((step) => [step, { do: 'look' }])));
});

test('so do returns, among many commits', () =>
  holds(sequences(FIELDS.scalars, { edit: 6, undo: 5, write: 2, commit: 6, merge: 3, break: 1, forget: 1 })));

test('so do commits that are amended or taken back', () =>
  holds(
    sequences(FIELDS.scalars, {
      edit: 8,
      write: 3,
      commit: 5,
      amend: 2,
      reset: 2,
      merge: 4,
      break: 1,
      forget: 1,
    }),
  ));

test('so do commits that are pulled, by merge or rebase', () => {
  const weights = { edit: 6, write: 2, undo: 1, push: 6, pull: 3, commit: 2, merge: 4, forget: 1 };
  return holds(sequences(FIELDS.scalars, weights, ['a', 'b']));
});

test('so do declared times', () =>
  holds(sequences(FIELDS.scalars, { declare: 8, edit: 3, write: 2, commit: 2, merge: 4, forget: 1 })));

test('so do saved copies of the merged state', () => {
  const fields = [field('sha', one('hash')), field('base', one('hash')), field('ci', scalar)];
  return holds(sequences(fields, { edit: 5, write: 3, read: 4, copy: 5, commit: 1, merge: 1, forget: 1 }));
});

const changesOf = (fields) =>
  Object.entries(fields).map(([path, value]) => ({ path: path.split('.'), value }));
const edit = (agent, fields) => ({ do: 'edit', agent, changes: changesOf(fields) });
const set = (agent, fields) => ({ do: 'write', agent, change: changesOf(fields)[0], merge: false });
const merge = { do: 'merge' };

// Sequences that a short random run seldom reaches.
test.each(
  Object.entries({
    'a scalar overrides a map inside a map': [edit('a', { 'x.p.q': 1 }), merge, edit('b', { 'x.p': 1 })],
    'a map changes and is then overridden': [
      edit('a', { 'x.p': 1 }),
      merge,
      edit('a', { 'x.p': 2 }),
      edit('b', { x: 'red' }),
    ],
    'a field is back after three more removals': [
      edit('a', { ci: 1, p: 1, q: 1, r: 1 }),
      edit('b', { ci: 2 }),
      merge,
      ...['ci', 'p', 'q', 'r'].flatMap((key) => [edit('a', { [key]: undefined }), merge]),
      edit('a', { ci: 1 }),
    ],
    'a field is back after a set of another': [
      edit('a', { ci: 1 }),
      edit('b', { ci: 2 }),
      merge,
      edit('a', { ci: undefined }),
      set('a', { n: 1 }),
      edit('a', { ci: 1 }),
    ],
    'a list is back after a scalar stood in its place': [
      edit('a', { x: ['u'] }),
      edit('b', { x: ['v'] }),
      merge,
      edit('a', { x: 'red' }),
      merge,
      edit('a', { x: ['u'] }),
    ],
    'a record returns to an old form, and so loses a field': [
      edit('a', { build: { q: 1 } }),
      edit('b', { build: { p: 2 } }),
      merge,
      edit('a', { build: { p: 1 } }),
      merge,
      edit('b', { build: { p: 'red' } }),
      edit('a', { build: { q: 1 } }),
    ],
    'a whole file is back, but a record in it was emptied anew': [
      edit('a', { build: { p: 1 } }),
      merge,
      edit('a', { build: {}, log: 1 }),
      merge,
      edit('b', { build: { p: 1 } }),
      edit('a', { build: { p: 1 }, log: undefined }),
      merge,
      edit('a', { build: {} }),
      merge,
      edit('a', { log: 1 }),
    ],
    'a file is mended after it was committed broken': [
      edit('a', { ci: 1 }),
      { do: 'commit' },
      { do: 'break', agent: 'a', text: BROKEN[0] },
      { do: 'commit' },
      edit('a', { ci: 1 }),
    ],
    'a whole file is back, but one of its fields had another value in between': [
      edit('a', { ci: 'red', n: 1 }),
      merge,
      edit('a', { ci: 1, n: undefined }),
      merge,
      edit('a', { ci: undefined }),
      edit('b', { ci: 'green' }),
      merge,
      edit('a', { ci: 'red', n: 1 }),
    ],
    'a copy is followed by a common value that its original has since held': [
      edit('a', { sha: 'hash', ci: 1 }),
      { do: 'read', agent: 'b' },
      { do: 'copy', agent: 'b' },
      merge,
      edit('a', { ci: 2 }),
      edit('b', { ci: 2 }),
      merge,
      edit('a', { ci: 'red' }),
    ],
    'an agent takes up the value of another in a field that it once authored': [
      edit('b', { sha: 'hash' }),
      merge,
      edit('b', { sha: undefined }),
      edit('a', { sha: 'hash' }),
      { do: 'read', agent: 'b' },
      edit('a', { sha: 'hash' }),
      merge,
      { do: 'copy', agent: 'b' },
    ],
  }),
)('%s', (_, sequence) => follow(sequence));
