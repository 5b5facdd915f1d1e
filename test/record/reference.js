// What a merge should give, worked out the slow and obvious way. It shares no code with src/.
//
// A version is one state of an agent's file: { text, at, fields }, { text, at, broken: true }, or
// { at } for no file. A path is an array of keys, in which a keyed item is a step like "[id=2]".
// Where more than one answer is defensible, the top-level key goes into `unclear`.
import { isDeepStrictEqual as equal } from 'node:util';

const MINUTE = 60_000;
const DECLARED = 'updated_at';
const UNION_BY_DEFAULT = ['idempotency_keys', 'lessons_learned', 'alert_history'];

export const isMap = (value) => value !== null && typeof value === 'object' && !Array.isArray(value);
export const pathText = (path) => path.join('.').replaceAll('.[', '[');
const startsWith = (list, start) => equal(list.slice(0, start.length), start);
const isBelow = (path, above) => path.length > above.length && startsWith(path, above);
const distinct = (items) => items.filter((item, i) => items.findIndex((other) => equal(item, other)) === i);
const isParticular = (value) => typeof value === 'string' && /^[0-9a-f]{40}$/.test(value);

function itemKey(list) {
  if (!Array.isArray(list) || list.length === 0 || !list.every(isMap)) return undefined;
  const names = (key) => new Set(list.filter((item) => key in item).map((item) => item[key]));
  return ['id', 'key'].find((key) => names(key).size === list.length);
}

function kindOf(value) {
  if (value === null) return 'null';
  if (isMap(value)) return 'map';
  if (!Array.isArray(value)) return 'scalar';
  if (value.length === 0) return 'empty';
  return itemKey(value) ? 'keyed' : 'list';
}

export function children(value) {
  const key = itemKey(value);
  if (key) return value.map((item) => [`[${key}=${item[key]}]`, item]);
  return isMap(value) ? Object.entries(value) : [];
}

export const child = (value, step) => children(value).find(([name]) => name === step)?.[1];
const valueAt = (value, path) => path.reduce(child, value);

function leavesOf(value, path = []) {
  if (path.length > 0 && children(value).length === 0) return [{ path, value }];
  return children(value).flatMap(([step, inner]) => leavesOf(inner, [...path, step]));
}

/** Whether something other than a null stands where the way to a field was. */
const isDisplaced = (fields, path) =>
  path.some((step, length) => {
    const above = valueAt(fields, path.slice(0, length));
    return above !== undefined && ![step.startsWith('[') ? 'keyed' : 'map', 'null'].includes(kindOf(above));
  });

/** Whether a writer that stopped halfway through `whole` could have left `part`. */
const isCutShort = (part, whole) =>
  part === undefined ||
  part === null ||
  (Array.isArray(part) && Array.isArray(whole) && startsWith(whole, part));

class Agent {
  /** The file as it is, as git last saw it, and as history last saw it. */
  file = {};
  head = {};
  recorded = {};
  commits = [];
  unseenCommits = [];
  /** The versions that history has recorded, oldest first. */
  versions = [];
  /** The last good values, and a time for each leaf of them. */
  fields = undefined;
  leaves = [];
  /** Leaves that vanished or were cut short, and every leaf that the agent ever authored. */
  lost = [];
  authored = [];

  constructor(name) {
    this.name = name;
  }

  /** The newest change at or below a path. A removal below it is a change. */
  timeOf(path) {
    return Math.max(
      ...this.leaves.filter((leaf) => startsWith(leaf.path, path)).map((leaf) => leaf.at),
      ...this.lost.filter((leaf) => isBelow(leaf.path, path)).map((leaf) => leaf.lostAt),
    );
  }

  /**
   * A commit that lacks a recorded change, as its parent does, may have undone it or been staged before it.
   * The file tells which, unless it is broken or has had that change again.
   */
  mayBeBeside(commit) {
    const parent = this.commits[this.commits.indexOf(commit) - 1]?.fields ?? {};
    const paths = [this.fields, commit.fields].flatMap((fields) =>
      leavesOf(fields ?? {}).map(({ path }) => path),
    );
    const later = [...this.commits.slice(this.commits.indexOf(commit) + 1), this.file];
    const agree = (path, ...versions) => equal(...versions.map((fields) => valueAt(fields ?? {}, path)));
    return (
      this.fields &&
      commit.fields &&
      paths.some(
        (path) =>
          agree(path, parent, commit.fields) &&
          !agree(path, this.fields, commit.fields) &&
          (!this.file.fields || later.some(({ fields }) => agree(path, fields, this.fields))),
      )
    );
  }

  /** The edits that history has yet to record, oldest first. */
  unseenEdits() {
    const held = ({ text, at }) => text === this.file.text && text !== undefined && this.file.at < at;
    const commits = this.unseenCommits.map((commit) => (held(commit) ? this.file : commit));
    return [...commits, this.file].filter((version) => !version.broken && version.at !== undefined);
  }
}

export class Reference {
  unclear = new Set();

  /** `rules` maps paths, in which * is any one key, to rules. */
  constructor(names, rules) {
    this.rules = rules;
    this.agents = Object.fromEntries(names.toSorted().map((name) => [name, new Agent(name)]));
  }

  get all() {
    return Object.values(this.agents);
  }

  get broken() {
    return this.all.filter((agent) => agent.file.broken);
  }

  /** There is nothing to merge, or a broken file has no good values behind it. */
  get refuses() {
    const wasGood = (agent) => (agent.unseenCommits.findLast(({ broken }) => !broken) ?? agent).fields;
    return this.all.every((agent) => agent.file.text === undefined) || !this.broken.every(wasGood);
  }

  edit(name, version) {
    this.agents[name].file = version;
  }

  commit(at, agents = this.all) {
    for (const agent of agents.filter(({ file, head }) => file.text !== head.text)) {
      agent.head = { ...agent.file, at };
      agent.commits.push(agent.head);
      agent.unseenCommits.push(agent.head);
    }
  }

  /** Takes back the commit made at `at`, and leaves the files as they are. */
  reset(at) {
    for (const agent of this.all) {
      agent.commits = agent.commits.filter((commit) => commit.at !== at);
      agent.unseenCommits = agent.unseenCommits.filter((commit) => commit.at !== at);
      agent.head = agent.commits.at(-1) ?? {};
    }
  }

  /** What a clone made at `at` knows if the history was never committed. */
  fromCommitsAlone(at) {
    const clone = new Reference(Object.keys(this.agents), this.rules);
    for (const { name, head, commits } of this.all) {
      Object.assign(clone.agents[name], { file: { ...head, at }, commits, unseenCommits: commits });
    }
    return clone;
  }

  /** `set` or `unset`. The fields at and below `renewed` get a new time even if they are unchanged. */
  write(name, version, renewed) {
    const agent = this.agents[name];
    this.observe([agent]);
    agent.file = version;
    this.record(agent, version, { written: true, renewed });
  }

  observe(agents = this.all) {
    const edits = agents.flatMap((agent) => agent.unseenEdits().map((version) => ({ agent, version })));
    for (const agent of agents) {
      // A commit of a version that history has gone past may be a return to it, or was staged back then.
      for (const { text, fields } of agent.file.broken ? agent.unseenCommits : []) {
        if (fields && agent.versions.some((old) => old.text === text))
          this.doubtChanges(agent.fields, fields);
      }
      if (agent.unseenCommits.some((commit) => agent.mayBeBeside(commit))) {
        for (const { fields } of agent.unseenCommits) this.doubtChanges(agent.fields, fields);
      }
      agent.unseenCommits = [];
    }
    for (const { agent, version } of edits.sort((a, b) => a.version.at - b.version.at)) {
      if (version.text !== agent.recorded.text) this.record(agent, version);
    }
  }

  doubtChanges(before = {}, after = {}) {
    for (const key of Object.keys({ ...before, ...after })) {
      if (!equal(before[key], after[key])) this.unclear.add(key);
    }
  }

  timeOfEdit(agent, { at, fields }) {
    const declared = Date.parse(fields?.[DECLARED]);
    if (!(declared <= at) || fields[DECLARED] === agent.fields?.[DECLARED]) return at;
    if (declared <= (agent.recorded.at ?? 0) && agent.fields) return at;
    // The previous version may have both an mtime and a commit time, or have been no file at all.
    const earlier = [agent.recorded, ...agent.commits].filter((version) => version.at < at);
    if (earlier.some((version) => declared <= version.at)) this.doubtChanges(agent.fields, fields);
    return declared;
  }

  record(agent, version, { written = false, renewed = [] } = {}) {
    const at = written ? version.at : this.timeOfEdit(agent, version);
    const after = version.fields ?? {};
    const isRecent = (leaf) => version.at - leaf.lostAt < MINUTE;
    const [changed, restored] = [[], []];

    const leaves = leavesOf(after).map(({ path, value }) => {
      const same = (leaf) => equal(leaf.path, path) && equal(leaf.value, value);
      if (renewed.some((above) => startsWith(path, above))) return { path, value, at };
      const kept = agent.leaves.find(same);
      if (kept) return kept;
      const back = written ? undefined : agent.lost.findLast((leaf) => same(leaf) && isRecent(leaf));
      if (back) restored.push(back);
      else changed.push({ path, value, at });
      return back ?? changed.at(-1);
    });

    agent.lost = agent.lost.filter((leaf) => !restored.includes(leaf));
    for (const leaf of agent.lost) {
      const now = valueAt(after, leaf.path);
      // What an agent set on purpose is no half-written file.
      const replaced = renewed.some((named) => startsWith(leaf.path, named));
      if (replaced || !isCutShort(now, leaf.value)) leaf.value = undefined;
      if (isDisplaced(after, leaf.path)) leaf.displaced = true;
    }
    for (const leaf of restored) {
      // Was it a rewrite in progress if it went on purpose, or if only a part has come back?
      const partly = agent.lost.some((other) => other.path[0] === leaf.path[0] && isRecent(other));
      if (leaf.displaced || (partly && leaf.path.length > 1)) this.unclear.add(leaf.path[0]);
    }
    for (const leaf of agent.leaves) {
      const now = valueAt(after, leaf.path);
      if (equal(now, leaf.value) || !isCutShort(now, leaf.value)) continue;
      const displaced = written || isDisplaced(after, leaf.path);
      agent.lost.push({ ...leaf, lostAt: at, displaced });
    }

    if (!written) this.markCopies(agent, changed);
    agent.authored.push(...leaves.filter((leaf) => !leaf.copyOf && !agent.authored.includes(leaf)));
    agent.versions.push(version);
    Object.assign(agent, { leaves, fields: version.fields, recorded: version });
  }

  markCopies(agent, changed) {
    const found = changed
      .filter(({ path }) => !agent.authored.some((leaf) => equal(leaf.path, path)))
      .map((leaf) => {
        const same = ({ path, value, at }) =>
          equal(path, leaf.path) && equal(value, leaf.value) && at < leaf.at;
        const originals = this.all.flatMap((other) =>
          other.authored.filter(same).map(({ at }) => ({ other, at })),
        );
        return { leaf, originals };
      })
      .filter(({ originals }) => originals.length > 0);
    const particular = found.some(({ leaf }) => isParticular(leaf.value));
    for (const { leaf, originals } of found) {
      // With nothing particular, only a field that held a copy of an earlier value is one.
      const earlier = agent.leaves.find(({ path, copyOf }) => copyOf && equal(path, leaf.path));
      if (!particular && !originals.some(({ at }) => at > earlier?.at)) continue;
      if (originals.length > 1) this.unclear.add(leaf.path[0]);
      Object.assign(leaf, { at: originals[0].at, copyOf: originals[0].other });
    }
  }

  /** The merged value and its conflicts, from what has been observed. */
  result() {
    const conflicts = [];
    const sides = this.all.filter((agent) => agent.fields).map((agent) => ({ agent, value: agent.fields }));
    return { value: Object.fromEntries(this.mergeChildren([], sides, undefined, conflicts)), conflicts };
  }

  ruleAt(path) {
    const matches = (pattern) =>
      pattern.length === path.length && pattern.every((step, i) => step === '*' || step === path[i]);
    const rule = Object.entries(this.rules).find(([pattern]) => matches(pattern.split('.')))?.[1];
    return rule ?? (UNION_BY_DEFAULT.includes(path.at(-1)) ? 'union' : undefined);
  }

  mergeChildren(path, sides, rule, conflicts) {
    const steps = new Set(sides.flatMap(({ value }) => children(value).map(([step]) => step)));
    return [...steps].map((step) => {
      const inner = sides
        .map(({ agent, value }) => ({ agent, value: child(value, step) }))
        .filter(({ value }) => value !== undefined);
      return [step, this.merge([...path, step], inner, rule, conflicts)];
    });
  }

  merge(path, sides, inherited, conflicts) {
    const rule = this.ruleAt(path) ?? inherited;
    if (rule === 'per_agent') return Object.fromEntries(sides.map(({ agent, value }) => [agent.name, value]));
    const isKeyStatus = path.at(-3) === 'idempotency_keys' && path.at(-1) === 'status';
    if (isKeyStatus && sides.some(({ value }) => value === 'done')) return 'done';

    const original = ({ agent }) => agent.leaves.find((leaf) => equal(leaf.path, path))?.copyOf;
    const owns = ({ agent }) => agent.name === rule?.owner;
    const time = ({ agent }) => agent.timeOf(path);
    // Best first. The sort is stable, so among equal times the last name leads.
    const ranked = sides
      .toReversed()
      .sort((a, b) => owns(b) - owns(a) || time(b) - time(a) || !original(b) - !original(a));
    const ofKind = (list, ...kinds) => list.filter(({ value }) => kinds.includes(kindOf(value)));
    const report = (winner, others) => {
      const differing = others.filter((side) => !equal(side.value, winner.value));
      // A copy is not a second opinion. Whether it becomes one when its original is removed is open.
      const isOrphan = (side) => original(side) && valueAt(original(side).fields, path) === undefined;
      if (differing.some(isOrphan)) this.unclear.add(path[0]);
      const losers = differing.filter((side) => !original(side));
      if (losers.length === 0 || equal(path, [DECLARED])) return;
      const plain = ({ agent, value }) => ({ agent: agent.name, value });
      const tie = !owns(winner) && losers.some((loser) => time(loser) === time(winner));
      conflicts.push({ path: pathText(path), tie, winner: plain(winner), losers: losers.map(plain) });
    };

    const speaking = ofKind(ranked, 'map', 'keyed', 'list', 'scalar');
    if (speaking.length === 0) return ofKind(sides, 'empty').length > 0 ? [] : null;
    const kind = kindOf(speaking[0].value);
    // An empty list is a list, yet says nothing. Against a map or a null, it may count as either.
    const has = (...kinds) => kinds.every((one) => ofKind(sides, one).length > 0);
    const emptyLeads = kindOf(ranked.find(({ value }) => value !== null).value) === 'empty';
    if (has('empty', 'map', 'keyed') || (emptyLeads && (has('map') || has('null', 'scalar')))) {
      this.unclear.add(path[0]);
    }
    const values = ofKind(sides, kind).map(({ value }) => value);

    if ((kind === 'map' || kind === 'keyed') && rule !== 'whole') {
      const silent = kind === 'keyed' ? ['null', 'empty'] : ['null'];
      report(
        speaking[0],
        ranked.filter(({ value }) => ![kind, ...silent].includes(kindOf(value))),
      );
      const merged = this.mergeChildren(
        path,
        ofKind(sides, kind),
        rule === 'union' ? undefined : rule,
        conflicts,
      );
      return kind === 'map' ? Object.fromEntries(merged) : merged.map(([, item]) => item);
    }
    if (rule === 'union') return distinct(values.flat());
    if (rule === 'sum') return values.reduce((a, b) => a + b);
    if (rule === 'max' || rule === 'min') return Math[rule](...values);

    const rejoining = { scalar: ['null', 'empty'], list: ['empty'] }[kind] ?? [];
    const [winner, ...others] = ofKind(ranked, 'map', 'keyed', 'list', 'scalar', ...rejoining);
    report(winner, others);
    return winner.value;
  }
}
