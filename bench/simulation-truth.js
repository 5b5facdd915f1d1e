// What the simulated agents mean to do, and the state that must come of it.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';

const hash = (n) => createHash('sha1').update(String(n)).digest('hex').slice(0, 10);
const moment = (n) => new Date(Date.UTC(2026, 8, 10, 9, n, 7)).toISOString();
const STATUSES = ['open', 'doing', 'blocked', 'done'];

export const START = {
  phase: 'plan',
  ci: 'green',
  deployed: hash(0),
  last_run: moment(0),
  tasks: ['Review the login flow', 'Write the release notes', 'Mend the flaky test'].map((title, i) => {
    return { id: `T${i + 1}`, title, status: 'open' };
  }),
  handled: [100, 101],
  total: 10,
  runs: 0,
};

/** One to three edits by an agent that has read `state`. `n` numbers the write. */
export function wishes(state, { below, pick }, n, increments) {
  const other = (path, values) => ({
    path,
    value: pick(values.filter((value) => value !== fieldsOf(state)[path])),
  });
  const kinds = [
    () => other('phase', ['plan', 'build', 'test', 'ship']),
    () => other('ci', ['red', 'amber', 'green']),
    // One deploy in five is a rollback to the first.
    () => other('deployed', below(5) ? [hash(n)] : [hash(0), hash(-1)]),
    () => ({ path: 'last_run', value: moment(n) }),
    () => other(`tasks[id=${pick(state.tasks).id}].status`, STATUSES),
    () =>
      below(3)
        ? other(`tasks[id=${pick(state.tasks).id}].status`, STATUSES)
        : { path: `tasks[id=N${n}].status`, value: 'open' },
    () =>
      below(4) || !state.handled.length
        ? { path: 'handled', add: 200 + n }
        : { path: 'handled', remove: pick(state.handled) },
    () => ({ path: increments && below(2) ? 'runs' : 'total', count: 1 + below(3) }),
  ];
  const edits = Array.from({ length: 1 + below(3) }, () => pick(kinds)());
  return [...new Map(edits.map((edit) => [edit.path, edit])).values()];
}

/** A copy of a state with the edits made. */
export function apply(state, edits) {
  const next = structuredClone(state);
  for (const { path, value, add, remove, count } of edits) {
    const id = /id=(\w+)/.exec(path)?.[1];
    if (id) {
      next.tasks ??= [];
      if (!next.tasks.some((task) => task.id === id)) next.tasks.push({ id });
      next.tasks.find((task) => task.id === id).status = value;
    } else if (add) next.handled.push(add);
    else if (remove) next.handled = next.handled.filter((item) => item !== remove);
    else next[path] = count ? (next[path] ?? 0) + count : value;
  }
  return next;
}

/** By path. The order of a list's items is not judged. */
export function fieldsOf({ tasks = [], handled = [], ...scalars }) {
  const ofTasks = tasks.flatMap(({ id, ...rest }) =>
    Object.entries(rest).map(([key, value]) => [`tasks[id=${id}].${key}`, value]),
  );
  return { ...scalars, handled: handled.toSorted(), ...Object.fromEntries(ofTasks) };
}

/** The edits that one checkout has received, each applied in the order in which it was made. */
export class Truth {
  constructor(edits = []) {
    this.edits = edits;
  }

  copy() {
    return new Truth([...this.edits]);
  }

  add(edits, time) {
    for (const edit of edits) this.edits.push(Object.assign(edit, { time }));
  }

  join(other) {
    this.edits = [...new Set([...this.edits, ...other.edits])].sort((a, b) => a.time - b.time);
  }

  changes(path) {
    return this.edits.filter((edit) => edit.path === path).length;
  }

  /** Gives the fields in which `merged` is wrong, and from then on takes them as they are. */
  settle(merged, latest, time) {
    const [meant, found] = [fieldsOf(apply(START, this.edits)), fieldsOf(merged)];
    meant.handled = [...new Set(meant.handled)];
    const paths = [...new Set([...Object.keys(meant), ...Object.keys(found)])];
    const wrong = paths.filter((path) => !isDeepStrictEqual(meant[path], found[path]));
    for (const path of wrong) {
      if (path === 'handled') {
        const lacking = (a, b) => a.handled.filter((item) => !b.handled.includes(item));
        this.add(
          [
            ...lacking(found, meant).map((add) => ({ path, add })),
            ...lacking(meant, found).map((remove) => ({ path, remove })),
          ],
          time,
        );
      } else if (path === 'total' || path === 'runs')
        this.add([{ path, count: found[path] - meant[path] }], time);
      else {
        // An edit that was held back never happened. Any other wrong value is as good as a new edit.
        this.edits = this.edits.filter((edit) => !(latest.includes(edit) && edit.path === path));
        if (fieldsOf(apply(START, this.edits))[path] !== found[path])
          this.add([{ path, value: found[path] }], time);
      }
    }
    return wrong.map((path) => ({ path, meant: meant[path], found: found[path] }));
  }
}
