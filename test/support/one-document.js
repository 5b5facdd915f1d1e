// What users expect of a shared state: one plain document, and a list of the values that must stay in sight.
// Nothing here knows how the merge decides.

/** `tasks[id=T1].status` as its steps. An item is named by its id. */
const stepsOf = (path) => path.split(/[.[\]]+/).filter(Boolean);
const isItem = (step) => step.includes('=');
const idOf = (step) => Object.fromEntries([step.split('=')]);
const childOf = (value, step) =>
  isItem(step)
    ? Array.isArray(value)
      ? value.find((item) => `${step.split('=')[0]}=${item?.[step.split('=')[0]]}` === step)
      : undefined
    : isMap(value)
      ? value[step]
      : undefined;

export const isMap = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
export const read = (document, path) => stepsOf(path).reduce(childOf, document);
export const overlap = (a, b) => stepsOf(a).every((step, i) => step === (stepsOf(b)[i] ?? step));

export function write(document, path, value) {
  const steps = stepsOf(path);
  steps.reduce((parent, step, i) => {
    const [next, old] = [steps[i + 1], childOf(parent, step)];
    if (isItem(step)) {
      if (!old) parent.push(idOf(step));
    } else if (next === undefined) parent[step] = structuredClone(value);
    else if (isItem(next) ? !Array.isArray(old) : !isMap(old)) parent[step] = isItem(next) ? [] : {};
    return childOf(parent, step);
  }, document);
  return document;
}

export function remove(document, path) {
  const steps = stepsOf(path);
  const parent = steps.slice(0, -1).reduce(childOf, document);
  const child = childOf(parent, steps.at(-1));
  if (child !== undefined && Array.isArray(parent)) parent.splice(parent.indexOf(child), 1);
  else if (child !== undefined) delete parent[steps.at(-1)];
  return document;
}

/** By path: each scalar and plain list. */
export function fieldsOf(value, path = '') {
  if (isMap(value))
    return Object.assign(
      {},
      ...Object.entries(value).map(([key, child]) => fieldsOf(child, path ? `${path}.${key}` : key)),
    );
  if (path !== 'tasks') return value === undefined ? {} : { [path]: value };
  return Object.assign({}, ...value.map((item) => fieldsOf(item, `${path}[id=${item.id}]`)));
}

/** The changes that a writer can make to a list that it has read. */
export const LIST_CHANGES = {
  push: (list, item) => [...list, item],
  unshift: (list, item) => [item, ...list],
  shift: (list) => list.slice(1),
  pop: (list) => list.slice(0, -1),
  reverse: (list) => list.toReversed(),
  clear: () => [],
};

/** The words that agents have written, and that nobody has since been shown to replace. */
export class Owed {
  #words = [];
  #proofs = [];
  #time = 0;

  /** A moment, to say later what a reader had seen. */
  now() {
    return this.#time++;
  }

  add(agent, path, value) {
    for (const word of [value].flat())
      if (typeof word === 'string') this.#words.push({ agent, path, word, at: this.now() });
  }

  /** The agent has itself changed these fields, or taken these words back. */
  forget(agent, path, words) {
    this.#drop(
      (one) => one.agent === agent && overlap(one.path, path) && (words?.includes(one.word) ?? true),
    );
  }

  has(agent, path, word) {
    return this.#words.some((one) => one.agent === agent && one.path === path && one.word === word);
  }

  backdate(agent, path, words) {
    for (const one of this.#words)
      if (one.agent === agent && one.path === path && words.includes(one.word)) one.at = -1;
  }

  forgetAllBut(agent, path, words) {
    this.#drop((one) => one.agent === agent && overlap(one.path, path) && !words.includes(one.word));
  }

  /** A writer replaced a value, with proof that it had seen it at that moment. */
  prove(agent, path, seen, at = this.now()) {
    const words = Object.values(fieldsOf(seen, path)).flat();
    const covers = (one) => overlap(one.path, path) && words.includes(one.word) && one.at < at;
    this.#proofs.push({ agent, covers });
    this.#drop(covers);
  }

  /** To undo an undo brings back an agent's edits, and what they proved. */
  proveAgain(agent) {
    for (const proof of this.#proofs) if (proof.agent === agent) this.#drop(proof.covers);
  }

  /** The field was removed for all, or ruled on. */
  settle(path) {
    this.#drop((one) => overlap(one.path, path));
  }

  missingFrom(text) {
    return this.#words.filter(({ word }) => !text.includes(word));
  }

  #drop(test) {
    this.#words = this.#words.filter((one) => !test(one));
  }
}
