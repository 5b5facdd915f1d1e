// Three agents take steps on real files. After each step, what they can read is held against one plain document.

import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'vitest';
import { parse, stringify } from 'yaml';
import { open } from '../../src/index.ts';
import { fieldsOf, isMap, LIST_CHANGES, Owed, overlap, read, remove, write } from './one-document.js';

const FILES = { a: 'a.yml', b: 'b.yml', c: 'c.json' };
const START = {
  ci: 'ci-start',
  queue: ['queue-start'],
  n: 10,
  total: 5,
  tasks: [{ id: 'T1', s: 'T1-start' }],
};
/** Within so many milliseconds, the file system's clock cannot order a save and what follows it. */
const TICK = 11;

const git = (cwd, ...args) => execFileSync('git', args, { cwd, stdio: 'pipe' });
const sides = ({ path, reason, winner, losers }) => ({
  path,
  reason,
  // The keys of a map have no order.
  values: [winner, ...losers].map(({ agent, value }) => [
    agent,
    isMap(value) ? Object.entries(fieldsOf(value)).sort() : value,
  ]),
});
const inOrder = (conflicts) => conflicts.map((one) => JSON.stringify(sides(one))).sort();
const differing = (a, b) =>
  Object.keys({ ...fieldsOf(a), ...fieldsOf(b) }).filter(
    (path) => !isDeepStrictEqual(fieldsOf(a)[path], fieldsOf(b)[path]),
  );
const listAt = (document, path) => (Array.isArray(read(document, path)) ? read(document, path) : []);
/** The part of the document that a path lies in, as far as one edit can bear on all of it. */
const topOf = (path) => (path.startsWith('m.') ? path : path.split(/[.[]/)[0]);
const idsOf = ({ tasks = [] }) => tasks.map(({ id }) => id);
const count = (list, item) => list.filter((one) => one === item).length;

/** The value that a change gives its field, in the document that its writer has. */
function changed(document, { path, value, how, by }) {
  if (how) return LIST_CHANGES[how](listAt(document, path), value);
  return by ? (read(document, path) ?? 0) + by : value;
}

const edited = (document, changes) =>
  changes.reduce(
    (next, change) =>
      change.drop ? remove(next, change.path) : write(next, change.path, changed(next, change)),
    structuredClone(document),
  );

export class Team {
  document = structuredClone(START);
  conflicts = [];
  owed = new Owed();
  /** Every state that was read, and by agent those that it has a receipt for. */
  reads = [];
  receipts = { a: [], b: [], c: [] };
  /** By agent: the fields of its direct edits that hermes-state has had no chance to see. */
  unseen = {};
  /** By agent: the base that its file named before those edits. */
  seenBase = {};
  /** By agent: every field that it has written to. */
  touched = { a: new Set(Object.keys(fieldsOf(START))), b: new Set(), c: new Set() };
  /** By agent: what its commands have set since its last direct edit. */
  commanded = { a: {}, b: {}, c: {} };
  /** The top-level keys that some direct edit or deletion has touched. */
  leftOut = new Set();
  /** Every text that an agent has saved, and by agent whether its last direct edit has to be guessed about. */
  texts = new Set();
  isGuess = {};
  isRepeat = {};
  /** By agent: the fields that it has put back to what its file's base held. They are owed only until it saves another state. */
  putBack = { a: [], b: [], c: [] };
  /** By agent: the items that it has appended, or kept through an undo. They stay its own through a save that has to be guessed about. */
  ownItems = { a: new Set(), b: new Set(), c: new Set() };
  /** The agents that have undone something. */
  undoers = new Set();
  folders = 0;

  constructor(folder) {
    this.folder = folder;
    this.enter(join(folder, 'first'));
    mkdirSync(join(this.root, '.hermes/state'), { recursive: true });
    writeFileSync(join(this.root, 'hermes.config.yaml'), 'shared_state: {fields: {total: sum}}\n');
    writeFileSync(join(this.root, '.gitignore'), '.hermes/STATE.md\nmerged/\n*.lock\n');
    // As `init` leaves it. With no such folder, a read notes nothing.
    mkdirSync(join(this.root, '.hermes/run'));
    writeFileSync(join(this.root, '.hermes/run/.gitignore'), '*\n');
    writeFileSync(this.fileOf('a'), stringify(START));
    writeFileSync(this.fileOf('c'), '{}');
    this.enter(this.root, true);
    this.unseen.a = Object.keys(fieldsOf(START));
  }

  enter(root, opened = false) {
    this.root = root;
    if (opened) this.state = open({ root });
  }

  fileOf(agent) {
    return join(this.root, '.hermes/state', FILES[agent]);
  }

  /** An agent's file as it would load it, with its `_base`. */
  load(agent) {
    const text = existsSync(this.fileOf(agent)) ? readFileSync(this.fileOf(agent), 'utf8') : '';
    const { _base: base = /^# _base: (\w+)/.exec(text)?.[1], ...fields } = parse(text) ?? {};
    return { fields, base };
  }

  async store(agent, fields, base) {
    if (!(agent in this.unseen)) this.seenBase[agent] = this.load(agent).base;
    await sleep(TICK / 2);
    const yaml = `${base ? `# _base: ${base}\n` : ''}${stringify(fields)}`;
    const text = agent === 'c' ? JSON.stringify({ _base: base, ...fields }) : yaml;
    writeFileSync(this.fileOf(agent), text);
    // Git's index cannot tell a file that an agent has put back to the byte from one that git has.
    this.isGuess[agent] = this.isRepeat[agent] = this.texts.has(agent + text);
    this.texts.add(agent + text);
    await sleep(TICK);
  }

  /** Takes one step. It gives the fields whose new value the model cannot know; all others must be as it says. */
  async take(step) {
    const before = { document: structuredClone(this.document), conflicts: this.conflicts };
    // Set by a read, for as long as nothing can have changed since.
    [this.checks, this.version] = [[], undefined];
    const open = (await this[step.kind](step).catch((error) => this.refused(error))) ?? [];
    const found = await this.look();
    this.conflicts = (await this.state.conflicts()).value;
    // A sum is in doubt while a guess holds a number back from it.
    if (this.conflicts.some(({ path, reason }) => path === 'total' && reason === 'stale')) open.push('total');
    // A plain document has no two items with one id.
    if ([...before.conflicts, ...this.conflicts].some(({ reason }) => reason === 'duplicate'))
      open.push('tasks');
    const isOpen = (path) => open.some((one) => overlap(one, path));
    const known = (document) => Object.entries(fieldsOf(document)).filter(([path]) => !isOpen(path));
    expect(Object.fromEntries(known(found))).toEqual(Object.fromEntries(known(this.document)));
    if (!isOpen('tasks')) expect(idsOf(found)).toEqual(idsOf(this.document));
    this.document = found;
    for (const check of this.checks) check(before);
    this.previous = { ...before, agent: step.agent, undoable: this.undoable };
    this.undoable = false;
  }

  /** The merged state. What the read keeps of unrecorded edits is deleted, so that looking does not help the merge. */
  async look() {
    const folder = join(this.root, '.hermes/run/reads/seen');
    const kept = () => (existsSync(folder) ? readdirSync(folder) : []);
    const before = kept();
    const { value = {} } = await this.state.get(undefined, { versioned: false });
    for (const name of kept()) if (!before.includes(name)) rmSync(join(folder, name));
    return value;
  }

  /** A step that may be refused says so first, and must then have changed nothing. */
  refused(error) {
    if (!this.mayRefuse || !['refused', 'input'].includes(error.kind)) throw error;
    this.mayRefuse = false;
  }

  async attempt(mayRefuse, call) {
    this.mayRefuse = mayRefuse;
    const answer = await call();
    this.mayRefuse = false;
    return answer;
  }

  /** A word that did not become the field's value must be the loser of a conflict there. */
  standsOrShows(path, words) {
    this.checks.push(() => {
      const losers = this.conflicts.filter((one) => overlap(one.path, path)).flatMap((one) => one.losers);
      const shown = JSON.stringify([read(this.document, path), losers]);
      for (const word of [words].flat()) if (typeof word === 'string') expect(shown).toContain(word);
    });
  }

  wrote(agent, path, value) {
    this.touched[agent].add(path);
    this.owed.forget(agent, path);
    this.owed.add(agent, path, value);
  }

  /** An agent's list that another has knowingly replaced gives way when the agent builds on the merged one. */
  buildsOn(agent, path) {
    const lost = this.conflicts.filter((one) => one.path === path).flatMap(({ losers }) => losers);
    const shown = [read(this.document, path), ...lost.map(({ value }) => value)].flat();
    this.owed.forgetAllBut(agent, path, shown);
  }

  /** After any command of an agent. */
  commandBy(agent, { merge }) {
    this.undoable = existsSync(this.fileOf(agent)) && this.hadFile;
    if (merge) this.unseen = {};
    delete this.unseen[agent];
  }

  async command(step, mayRefuse, call) {
    this.hadFile = existsSync(this.fileOf(step.agent));
    const answer = await this.attempt(mayRefuse, () => call({ merge: step.merge }));
    this.commandBy(step.agent, step);
    return answer;
  }

  /** Whether a path leads through a value that can have no such child. */
  isBlocked(agent, path) {
    const blocks = ({ any }) => any !== undefined && !isMap(any);
    return path.startsWith('any.') && [this.document, this.load(agent).fields].some(blocks);
  }

  async set(step) {
    const { agent, path, value, checked } = step;
    const old = read(this.document, path);
    const own = listAt(this.load(agent).fields, path).filter((item) => this.ownItems[agent].has(item));
    // An item that it knew and keeps is as old as it was, so an earlier read of it is still proof.
    const isKnown = (item) =>
      this.owed.has(agent, path, item) ||
      own.includes(item) ||
      this.receipts[agent].some((seen) => listAt(seen.value, path).includes(item));
    const kept = listAt(this.document, path).filter((item) => checked || isKnown(item));
    const missing = checked && path.startsWith('tasks') && !read(this.document, path.split('.')[0]);
    // Of two items with one id, a condition tests the first, and its writer may hold the second.
    const isTwice =
      checked && this.conflicts.some((one) => one.reason === 'duplicate' && overlap(one.path, path));
    const answer = await this.command(step, missing || isTwice || this.isBlocked(agent, path), (options) =>
      this.state.set(
        agent,
        { [path]: value },
        { ...options, if: checked ? { [path]: old ?? null } : undefined },
      ),
    );
    if (checked) this.owed.prove(agent, path, old);
    this.proveByReceipts(agent, path);
    if (path.startsWith('any.') && !isMap(this.document.any)) this.owed.forget(agent, 'any');
    this.wrote(agent, path, value);
    this.owed.backdate(agent, path, kept);
    this.commanded[agent][path] = value;
    write(this.document, path, value);
    // With no condition, a null wipes no map and no list, and the answer has to say so.
    if (value !== null || checked) return this.revived(path);
    this.checks.push(() => {
      if (read(this.document, path) !== null && step.merge) expect(answer.warnings.join()).toContain(path);
    });
    return [path];
  }

  /** A command proves what its writer has a receipt for. */
  proveByReceipts(agent, path) {
    for (const { value, at } of this.receipts[agent]) {
      const place = path.startsWith('any.') && !(isMap(this.document.any) && isMap(value.any)) ? 'any' : path;
      this.owed.prove(agent, place, read(value, place), at);
    }
  }

  /** Maps merge by key. So where a map is made, the keys of one that had lost in a conflict there come back. */
  revived(path) {
    const lost = this.conflicts.filter((one) => one.path === 'any').flatMap(({ losers }) => losers);
    const paths = lost.flatMap(({ value }) => Object.keys(fieldsOf(value, 'any')));
    // A value that a file has left out stands only beside the one that it replaced.
    if (path.startsWith('any.') && this.leftOut.has('any')) return ['any'];
    return path.startsWith('any.') ? paths.filter((one) => one !== path && one !== 'any') : [];
  }

  async wrongCondition({ agent }) {
    await expect(this.state.set(agent, { ci: 'ci-never' }, { if: { ci: 'ci-other' } })).rejects.toMatchObject(
      {
        kind: 'refused',
      },
    );
  }

  async append(step) {
    const { agent, path, value } = step;
    const old = read(this.document, path) ?? [];
    const taken = isMap(value) && old.some(({ id }) => id === value.id);
    await this.command(step, taken || !Array.isArray(old), (options) =>
      this.state.append(agent, path, value, options),
    );
    expect(taken).toBe(false);
    if (!isMap(value)) this.buildsOn(agent, path);
    write(this.document, path, [...old, value]);
    if (isMap(value)) this.wrote(agent, `tasks[id=${value.id}].s`, value.s);
    else this.owed.add(agent, path, value);
    this.ownItems[agent].add(value);
    this.touched[agent].add(path);
    delete this.commanded[agent][path];
  }

  async incr(step) {
    const { agent, path, by } = step;
    await this.command(step, false, (options) => this.state.incr(agent, path, by, options));
    this.touched[agent].add(path);
    delete this.commanded[agent][path];
    write(this.document, path, changed(this.document, step));
  }

  async unset(step) {
    const { agent, path, all } = step;
    const absent = !all || read(this.document, path) === undefined;
    await this.command(step, absent, (options) => this.state.unset(agent, [path], { ...options, all }));
    for (const one of Object.keys(this.commanded[agent]))
      if (overlap(one, path)) delete this.commanded[agent][one];
    this.touched[agent].add(path);
    if (!all) {
      this.owed.forget(agent, path);
      // A map that is withdrawn uncovers whatever it had beaten.
      return [path.startsWith('any') ? 'any' : path.split('.')[0] === 'm' ? path : path.split('.')[0]];
    }
    this.owed.settle(path);
    for (const set of Object.values(this.commanded))
      for (const one of Object.keys(set)) if (overlap(one, path)) delete set[one];
    remove(this.document, path);
  }

  async resolve({ which, side }) {
    const conflict = this.conflicts[which % this.conflicts.length];
    if (!conflict) return;
    const { path, reason, winner, losers } = conflict;
    const there = this.conflicts.filter((one) => overlap(one.path, path));
    const kept = [winner, ...losers][side % (losers.length + 1)];
    const byRule = path === 'total' || reason === 'duplicate' || kept.absent;
    await this.attempt(byRule, () => this.state.resolve({ path, keep: kept.agent }));
    this.unseen = {};
    this.owed.settle(path);
    this.touched[kept.agent].add(path);
    const isPlain = there.length === 1 && !['dropped', 'stale'].includes(reason) && !isMap(kept.value);
    if (!isPlain || byRule) return [path.startsWith('m.') ? path : path.split('.')[0]];
    // A losing list is shown with its agent's own items alone. The others' that stood beside them stay too.
    if (kept !== winner && Array.isArray(kept.value)) {
      this.checks.push(() => expect(read(this.document, path)).toEqual(expect.arrayContaining(kept.value)));
      return [path];
    }
    write(this.document, path, kept.value);
    this.checks.push(() =>
      expect(this.conflicts.filter((one) => one.path === path && one.reason === reason)).toEqual([]),
    );
  }

  async undo({ agent }) {
    const { previous } = this;
    await this.attempt(true, () => this.state.undo(agent));
    if (this.undoers.has(agent)) this.owed.proveAgain(agent);
    this.undoers.add(agent);
    this.unseen = {};
    this.commanded[agent] = {};
    for (const item of listAt(this.load(agent).fields, 'queue'))
      if (this.owed.has(agent, 'queue', item)) this.ownItems[agent].add(item);
    for (const path of this.touched[agent]) this.owed.forget(agent, path);
    if (previous?.agent !== agent || !previous.undoable) return this.allOf(agent);
    this.document = previous.document;
  }

  /** All that an agent's own words can bear on. */
  allOf(agent) {
    return [...this.touched[agent]].map(topOf);
  }

  async read({ agent, named }) {
    const { value = {}, version } = await this.state.get(undefined, named ? { as: agent } : {});
    const seen = { value, version, at: this.owed.now() };
    this.version = version;
    this.reads.push(seen);
    if (named) this.receipts[agent].push(seen);
    this.unseen = {};
  }

  /** A new read, or an earlier one. */
  async readFor({ agent, age }) {
    if (!age || this.reads.length === 0) await this.read({ agent });
    return this.reads.at(age ? -1 - (age % this.reads.length) : -1);
  }

  /** Lays the difference between a state that was read and what was made of it over the document. */
  takeDifference(agent, { value: base, version, at }, next) {
    const open = [];
    for (const [path, value] of this.putBack[agent].splice(0)) this.owed.forget(agent, path, [value].flat());
    for (const path of differing(base, next).filter((one) => fieldsOf(next)[one] !== undefined)) {
      const [from, to, now] = [base, next, this.document].map((document) => read(document, path));
      this.touched[agent].add(path);
      delete this.commanded[agent][path];
      if (Array.isArray(from) && Array.isArray(to)) {
        const [gone, added] = [
          from.filter((one) => count(to, one) < count(from, one)),
          to.filter((one) => !from.includes(one)),
        ];
        this.owed.prove(agent, path, gone, at);
        this.owed.forget(agent, path, gone);
        this.buildsOn(agent, path);
        this.owed.add(agent, path, added);
        if (version !== this.version) {
          open.push(path);
          this.mergesByItem(path, from, to, now);
        }
      } else {
        this.owed.prove(agent, path, from, at);
        if (path.startsWith('any.')) this.owed.prove(agent, 'any', base.any, at);
        if (path.startsWith('any.') && !isMap(this.document.any))
          this.owed.forgetAllBut(agent, 'any', Object.values(fieldsOf(next.any, 'any')));
        this.wrote(agent, path, to);
      }
      // So do those of the writer's own map, if it was only presumed to be replaced.
      if (path.startsWith('any.') && !isMap(this.document.any))
        open.push(...Object.keys(fieldsOf(next.any, 'any')).filter((one) => one !== path));
      open.push(...this.revived(path), ...(to === null ? [path] : []));
      // An edit of an item that has since been removed brings back as much of it as its writer had.
      const item = path.split('.')[0];
      if (path.startsWith('tasks') && read(base, item) && !read(this.document, item)) open.push(item);
      write(this.document, path, path === 'total' ? (now ?? 0) + to - (from ?? 0) : to);
    }
    return open;
  }

  /** Of a list that has changed since it was read: what the writer added is there, and the others' changes stand or show. */
  mergesByItem(path, from, to, now) {
    const others = [now].flat().filter((item) => count(to, item) >= count(from, item));
    this.standsOrShows(path, [...to.filter((item) => !from.includes(item)), ...others]);
  }

  /** Saving changes nothing but what it says: no conflict comes or goes elsewhere. */
  keepsOtherConflicts(paths) {
    const top = (path) => (path.startsWith('any') ? 'any' : path);
    const isAt = (places) => (conflict) => places.some((one) => overlap(top(one), conflict.path));
    // A conflict over a whole map may come apart into its fields.
    const isNear = isAt([...paths, ...this.conflicts.filter(isAt(paths)).map(({ path }) => path)]);
    const elsewhere = (all) => inOrder(all.filter((one) => !isNear(one)));
    this.checks.push((before) => expect(elsewhere(this.conflicts)).toEqual(elsewhere(before.conflicts)));
  }

  async save(step) {
    const { agent, changes } = step;
    const seen = await this.readFor(step);
    const next = edited(seen.value, changes);
    const { fields, base } = this.load(agent);
    // A file that names the same base again is, to any reader, that file edited in place.
    if (base === seen.version && seen.version !== this.version && differing(fields, seen.value).length)
      return this.rewrite(agent, next, base);
    const [lost, existed] = [this.overwrites(agent), existsSync(this.fileOf(agent))];
    // An edit that nothing has seen may lie between this save and an earlier one from the same base.
    const isInPlace = agent in this.unseen && this.seenBase[agent] === seen.version;
    await this.store(agent, next, seen.version);
    const open = this.takeDifference(agent, seen, next);
    if (isInPlace) open.push(...differing(seen.value, next).map(topOf));
    // What the save leaves out is withdrawn, as far as it is the agent's own.
    const leftOut = differing(seen.value, next).filter((path) => fieldsOf(next)[path] === undefined);
    // An empty map has no field, but can be left out like any other value.
    if (isDeepStrictEqual(seen.value.any, {}) && !('any' in next)) leftOut.push('any');
    for (const path of leftOut) {
      this.owed.forget(agent, path);
      if ([...this.touched[agent]].some((one) => overlap(topOf(one), path))) open.push(topOf(path));
      this.leftOut.add(topOf(path));
      this.touched[agent].add(path);
    }
    // A deleted file that is back to the byte is that file restored.
    if (!existed && this.isGuess[agent]) lost.push(...this.allOf(agent));
    if (lost.length) this.checks = [];
    this.unseen[agent] = [...lost, ...differing(seen.value, next)];
    this.commanded[agent] = {};
    this.keepsOtherConflicts([...this.unseen[agent], ...leftOut.map(topOf)]);
    return [...open, ...lost];
  }

  /** A direct edit that nothing has seen leaves no trace under the next. Then none of the agent's fields can be known. */
  overwrites(agent) {
    const paths = this.unseen[agent] ? this.allOf(agent) : [];
    for (const path of paths) this.owed.forget(agent, path);
    return paths;
  }

  async patch(step) {
    const { agent, changes, stated } = step;
    const seen = await this.readFor(step);
    const next = edited(seen.value, changes);
    await this.command(step, false, (options) =>
      this.state.set(agent, {}, { ...options, patch: next, base: stated ? seen.version : undefined }),
    );
    for (const path of stated ? differing(seen.value, next) : Object.keys(fieldsOf(next)))
      this.proveByReceipts(agent, path);
    const meant = differing(seen.value, next).filter((path) => !Array.isArray(read(seen.value, path)));
    if (!stated)
      return this.guessed(
        agent,
        next,
        meant.filter((path) => path in fieldsOf(next)),
        // An empty map has no field, but is sent like any other value.
        [...Object.keys(fieldsOf(next)), ...(isDeepStrictEqual(next.any, {}) ? ['any'] : [])],
      );
    this.undoable = false;
    this.keepsOtherConflicts(differing(seen.value, next));
    return this.takeDifference(agent, seen, next);
  }

  /** With no base, what was `meant` stands or is a conflict. Anything that was `sent` may be taken for an edit. */
  guessed(agent, next, meant, sent) {
    this.undoable = false;
    for (const path of sent) {
      this.touched[agent].add(path);
      this.owed.forget(agent, path);
      delete this.commanded[agent][path];
    }
    for (const path of meant) this.owed.add(agent, path, fieldsOf(next)[path]);
    return sent.map(topOf);
  }

  /** A direct edit with no new base. What it leaves out of the agent's commands stands, or is a conflict. */
  async rewrite(agent, next, base, copied) {
    const { fields } = this.load(agent);
    const [lost, wasUnseen] = [this.overwrites(agent), agent in this.unseen];
    await this.store(agent, next, base);
    this.isGuess[agent] = true;
    const [paths, reordered] = [differing(fields, next), []];
    if (!isDeepStrictEqual(idsOf(fields), idsOf(next))) reordered.push('tasks');
    // An empty map has no field, but has its say against a value of another shape.
    if (isDeepStrictEqual(fields.any, {}) !== isDeepStrictEqual(next.any, {})) paths.push('any');
    for (const [path, value] of Object.entries(this.commanded[agent])) {
      const stood = isDeepStrictEqual(read(this.document, path), value);
      if (stood && read(next, path.startsWith('any') ? 'any' : path) === undefined)
        this.standsOrShows(path, value);
    }
    this.commanded[agent] = {};
    this.unseen[agent] = [...lost, ...paths];
    for (const path of paths) this.leftOut.add(path.split('.')[0]);
    const named = this.reads.findLast(({ version }) => version === base)?.value;
    // A file that names a base is proof of what that base held.
    for (const path of named ? differing(named, next) : []) this.owed.prove(agent, path, read(named, path));
    if (wasUnseen)
      return [...this.guessed(agent, next, [], Object.keys(fieldsOf({ ...fields, ...next }))), ...lost];
    const isNew = (path) => !Array.isArray(read(fields, path));
    for (const path of named ? paths : [])
      if (isDeepStrictEqual(read(named, path), read(next, path)))
        this.putBack[agent].push([path, read(next, path)]);
    // What a list had when it was read is not this agent's word.
    const wasList = (path) => [named, copied].some((old) => Array.isArray(read(old, path)));
    const isRegained = (path) =>
      (named &&
        (read(fields, path) === undefined || !this.touched[agent].has(path)) &&
        isDeepStrictEqual(read(named, path), read(next, path))) ||
      wasList(path) ||
      (path.startsWith('tasks') && read(copied, path) === read(next, path));
    const open = this.guessed(
      agent,
      next,
      paths.filter((path) => isNew(path) && !isRegained(path)),
      paths,
    );
    for (const path of paths.filter((one) => !isNew(one) || wasList(one)))
      this.owed.add(
        agent,
        path,
        listAt(next, path).filter(
          (item) => ![fields, named, copied].some((old) => listAt(old, path).includes(item)),
        ),
      );
    return [...open, ...lost, ...reordered];
  }

  async edit({ agent, changes }) {
    const { fields, base } = this.load(agent);
    return this.rewrite(agent, edited(fields, changes), base);
  }

  /** A run with no memory writes its file anew. */
  async startOver({ agent, changes }) {
    return this.rewrite(agent, edited({}, changes));
  }

  async saveWithoutBase(step) {
    const { value } = await this.readFor(step);
    // Any of it may be taken for a copy, which stands in for its original until this agent's file goes.
    for (const path of Object.keys(fieldsOf(value))) this.touched[step.agent].add(path);
    return this.rewrite(step.agent, edited(value, step.changes), undefined, value);
  }

  async deleteFile({ agent }) {
    if (Object.keys(FILES).every((other) => other === agent || !existsSync(this.fileOf(other)))) return;
    // A file that nothing has seen leaves no trace, and c's name would go with it.
    await this.state.merge();
    await sleep(TICK);
    rmSync(this.fileOf(agent), { force: true });
    await this.state.merge();
    if (agent === 'c') await this.store('c', {});
    for (const path of this.allOf(agent)) this.leftOut.add(path);
    this.unseen = agent === 'c' ? { c: [] } : {};
    this.commanded[agent] = {};
    for (const path of this.touched[agent]) this.owed.forget(agent, path);
    return this.allOf(agent);
  }

  /** All that a checkout answers. */
  async answers(state, root) {
    const { conflicts, broken, warnings } = await state.merge();
    expect([broken, warnings]).toEqual([[], []]);
    expect(inOrder(conflicts)).toEqual(inOrder(this.conflicts));
    const [{ value, version }, log] = [await state.get(), await state.log()];
    return { value, version, log: log.value, text: readFileSync(join(root, '.hermes/STATE.md'), 'utf8') };
  }

  async merge() {
    await this.state.merge();
    this.unseen = {};
    expect(this.owed.missingFrom(readFileSync(join(this.root, '.hermes/STATE.md'), 'utf8'))).toEqual([]);
  }

  async deleteCache() {
    rmSync(join(this.root, '.hermes/run/cache'), { recursive: true, force: true });
    this.enter(this.root, true);
  }

  async commit() {
    if (!existsSync(join(this.root, '.git'))) {
      git(this.root, 'init', '-qb', 'main');
      this.enter(this.root, true);
    }
    git(this.root, 'add', '-A');
    git(this.root, 'commit', '-q', '--allow-empty', '-m', 'state');
    // A file that is back to the byte may now pass for git's doing. What it has as its base had it is then only a copy.
    for (const agent of Object.keys(this.unseen).filter((one) => this.isRepeat[one]))
      for (const [path, value] of this.putBack[agent].splice(0))
        this.owed.forget(agent, path, [value].flat());
    // A commit is more evidence about an edit that nothing has recorded, so a guess about it may come out otherwise.
    const open = Object.keys(this.unseen).flatMap((agent) => (this.isGuess[agent] ? this.allOf(agent) : []));
    // A squash may have mixed an agent's own append into such a save, so an item that it adds again may count once.
    const items = new Set(Array.isArray(this.document.queue) ? this.document.queue : []);
    const hasRepeat = items.size > 0 && items.size < this.document.queue.length;
    if (!hasRepeat || open.includes('queue') || Object.keys(this.unseen).length === 0) return open;
    this.checks.push(() => expect(new Set(this.document.queue)).toEqual(items));
    return [...open, 'queue'];
  }

  async cloned() {
    await this.merge();
    await this.commit();
    const root = join(this.folder, String(++this.folders));
    git(this.folder, 'clone', '-q', this.root, root);
    return root;
  }

  /** The work goes on in a clone, which must answer the same. */
  async clone() {
    const root = await this.cloned();
    const here = await this.answers(this.state, this.root);
    expect(await this.answers(open({ root }), root)).toEqual(here);
    this.receipts = { a: [], b: [], c: [] };
    this.enter(root, true);
  }

  /** Some commands are given here and some in a clone, and git then prefers our side of every file. */
  async branch({ ours, theirs }) {
    const [here, there] = [this.root, await this.cloned()];
    for (const [root, steps] of [
      [there, theirs],
      [here, ours],
    ]) {
      this.enter(root, true);
      for (const step of steps) await this[step.kind](step);
      await this.state.merge();
      await this.commit();
    }
    git(here, 'pull', '-q', '--no-edit', '--no-rebase', '-X', 'ours', there, 'main');
    this.undoable = false;
  }
}
