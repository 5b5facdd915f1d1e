import { badInput } from './errors.js';
import { formatPath } from './path.js';
import { brief } from './text.js';
import { childOf, parentToChange, putChild, removeChildren } from './tree.js';
import { type Fields, type Path, type Step, typedWord, type Value } from './value.js';

export function refuseKind(path: Path, value: Value, wanted: string): never {
  throw badInput(
    `${formatPath(path)} holds ${brief(value)}, which is not ${wanted}`,
    'set it to a new value, or unset it first',
  );
}

/** Sets a field in place, making the maps and list items on the way to it. */
export function setField(root: Fields, path: Path, value: Value): void {
  let parent: Value = root;
  path.forEach((step, i) => {
    const keyed = typeof step !== 'string';
    if (keyed ? !Array.isArray(parent) : !(parent instanceof Map)) {
      refuseKind(path.slice(0, i), parent, keyed ? 'a list' : 'a map');
    }
    const next = path[i + 1];
    const old = childOf(parent, step);
    let child = next === undefined ? value : (old ?? (typeof next === 'string' ? new Map() : []));
    if (keyed && step.by !== '' && child !== old) {
      if (!(child instanceof Map)) refuseKind(path.slice(0, i + 1), child, 'a map');
      const id = old instanceof Map ? (old.get(step.by) as Value) : typedWord(step.id);
      child = new Map([[step.by, id], ...child]);
    }
    if (child !== old) putChild(parentToChange(root, path.slice(0, i + 1)), step, child);
    parent = child;
  });
}

export function unsetField(root: Fields, path: Path): void {
  removeChildren(parentToChange(root, path), [path.at(-1) as Step]);
}
