// Models do not agree on the shape of a field: one keeps tasks in a list, the next in a map by id. Here three agents
// add to one field and reshape it. No word is written twice, so each must stay in STATE.md until a writer who saw it takes it out.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect } from 'vitest';
import { parse, stringify } from 'yaml';
import { open } from '../../src/index.ts';
import { isMap } from './one-document.js';

const wordsIn = (value) => [...new Set(JSON.stringify(value ?? null).match(/w\d+z/g) ?? [])];

const SHAPES = {
  text: (words) => words.join(' and '),
  list: (words) => words,
  items: (words) => words.map((id) => ({ id, status: 'open' })),
  map: (words) => Object.fromEntries(words.map((word) => [`of-${word.slice(1, -1)}`, word])),
  records: (words) => Object.fromEntries(words.map((word) => [word, { status: 'open' }])),
  lists: (words) => ({ done: words.slice(0, -1), open: words.slice(-1) }),
  nested: (words) => ({ open: SHAPES.items(words) }),
};

/** The value with one more word, in the shape that it has. */
function withWord(value, word) {
  if (Array.isArray(value)) return [...value, isMap(value[0]) ? { id: word, status: 'open' } : word];
  if (!isMap(value)) return SHAPES.text([...wordsIn(value), word]);
  return 'open' in value
    ? { ...value, open: withWord(value.open, word) }
    : { ...value, ...SHAPES.map([word]) };
}

const oneOf = fc.constantFrom;
export const shapeStep = fc.record(
  {
    kind: oneOf('save', 'save', 'save', 'patch', 'set', 'edit', 'append', 'setPart'),
    agent: oneOf('a', 'b', 'c'),
    change: oneOf('add', 'add', 'reshape', 'replace'),
    shape: oneOf(...Object.keys(SHAPES)),
    isLate: oneOf(false, false, true),
  },
  { noNullPrototype: true },
);

export class Shapes {
  /** By word: its agent. */
  owed = new Map();
  count = 0;

  constructor(root) {
    this.root = root;
    mkdirSync(join(root, '.hermes/state'), { recursive: true });
    for (const agent of 'abc') writeFileSync(this.fileOf(agent), `${agent}: here\n`);
    this.state = open({ root });
  }

  fileOf(agent) {
    return join(this.root, `.hermes/state/${agent}.yml`);
  }

  async take(step) {
    await this.state.merge();
    const [word, fresh] = [`w${++this.count}z`, await this.state.get()];
    // A late writer has read before another agent's last write.
    const read = step.isLate && this.last && this.last.agent !== step.agent ? this.last.read : fresh;
    this.last = { agent: step.agent, read: fresh };
    const passing = await this.shownOnce(step.agent);
    const [taken, answer] = await this[step.kind](step, read, word).catch((error) => {
      if (error.kind !== 'input') throw error;
      return [];
    });
    if (taken) this.owed.set(word, step.agent);
    for (const one of [...(taken ?? []), ...passing, ...wordsIn(answer?.warnings)]) this.owed.delete(one);
    await this.state.merge();
    const shown = wordsIn(readFileSync(join(this.root, '.hermes/STATE.md'), 'utf8'));
    expect([...this.owed.keys()].filter((one) => !shown.includes(one))).toEqual([]);
  }

  /** What an agent no longer holds stays in sight until it changes the field again. */
  async shownOnce(agent) {
    const { value: all } = await this.state.conflicts({ all: true });
    const told = all.filter(({ reason }) => ['handoff', 'dropped', 'stale'].includes(reason));
    return wordsIn(told.flatMap(({ losers }) => losers.filter((one) => one.agent === agent)));
  }

  /** What a step makes of a value, and the words that its writer sees it take out. */
  changed({ change, shape }, value, word) {
    if (change === 'add' && value !== undefined) return [withWord(value, word), []];
    const words = wordsIn(value);
    return change === 'replace' ? [SHAPES[shape]([word]), words] : [SHAPES[shape]([...words, word]), []];
  }

  async store(agent, text) {
    await sleep(11);
    writeFileSync(this.fileOf(agent), text);
    await sleep(11);
  }

  async save(step, { value, version }, word) {
    const [work, taken] = this.changed(step, value.work, word);
    await this.store(step.agent, `# _base: ${version}\n${stringify({ ...value, work })}`);
    return [taken];
  }

  async patch(step, { value, version }, word) {
    const [work, taken] = this.changed(step, value.work, word);
    return [taken, await this.state.set(step.agent, {}, { patch: { work }, base: version })];
  }

  async edit(step, _, word) {
    const text = readFileSync(this.fileOf(step.agent), 'utf8');
    const fields = parse(text);
    const [work, taken] = this.changed(step, fields.work, word);
    await this.store(step.agent, (/^# _base.*\n/.exec(text)?.[0] ?? '') + stringify({ ...fields, work }));
    return [taken];
  }

  /** A run that has read nothing. It replaces what its agent had said. */
  async set({ agent, shape }, _, word) {
    const own = [...this.owed].flatMap(([one, by]) => (by === agent ? one : []));
    const saved = wordsIn(parse(readFileSync(this.fileOf(agent), 'utf8')));
    return [[...own, ...saved], await this.state.set(agent, { work: SHAPES[shape]([word]) })];
  }

  async append({ agent, shape }, _, word) {
    const [path, item] = [isMap(SHAPES[shape]([word])) ? 'work.open' : 'work', { id: word, status: 'open' }];
    return [[], await this.state.append(agent, path, ['items', 'nested'].includes(shape) ? item : word)];
  }

  async setPart({ agent, shape }, _, word) {
    const part =
      shape === 'items' ? { [`work[id=${word}].status`]: 'open' } : { [`work.of-${this.count}`]: word };
    return [[], await this.state.set(agent, part)];
  }
}
