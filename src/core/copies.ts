import { formatPath } from './path.js';
import { DAY, type Snapshot } from './snapshot.js';
import { newest, type Stamp, stampsAt } from './stamp.js';
import { parseTime } from './time.js';
import { valueAt } from './tree.js';
import { eachField, identity, isScalar, type Path, same, scalarText, type Value } from './value.js';

export interface Field {
  path: Path;
  value: Value;
}

/** Too particular for two agents to write by chance: a date-time, a hash, a long id. */
export function isParticular(value: Value): boolean {
  if (!isScalar(value)) return [...value.values()].some(isParticular);
  const text = scalarText(value);
  if (text.length < 7) return false;
  const dateTime = /\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?/.exec(text);
  if (dateTime) return parseTime(dateTime[0], 'UTC')?.dayEnd === undefined;
  // A number counts from the length of an epoch time, unless it is a round one.
  if (/^-?[\d.]+$/.test(text)) return /^\d{10}/.test(text) && !/0{5}/.test(text);
  if (/\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b/i.test(text)) return true;
  // Words and versions (`claude-3-5-sonnet`) have no long run in which letters and digits mix.
  return (text.match(/[a-z0-9]{12,}/gi) ?? []).some((run) => (run.match(/\d/g) ?? []).length >= 3);
}

interface Holding {
  agent: string;
  stamp: Stamp;
  /** When the agent moved on from the value. */
  until: number;
}

/** An agent as history had it when this look began. */
export interface Recorded {
  agent: string;
  head: Snapshot;
  /** Its states from `since` on, oldest first, each valid until the next is asked for. */
  statesSince(since: number): Iterable<Snapshot>;
}

function keyOf({ path, value }: Field): string {
  return `${formatPath(path)}=${identity(value)}`;
}

/** Knows who holds or lately held each value, and so can tell a stale copy from a new value. */
export class Holdings {
  private index: Map<string, Holding[]> | undefined;
  /** Versions not yet in the index, which is built only once an edit could be a copy. */
  private backlog: (() => void)[] = [];

  constructor(private readonly recorded: Recorded[]) {
    for (const { agent, head } of recorded) this.note(agent, undefined, head, [{ path: [] }]);
  }

  /** Takes in a new version of an agent, and what it changed. */
  note(
    agent: string,
    base: Snapshot | undefined,
    next: Snapshot,
    changes: { path: Path; op?: string }[],
  ): void {
    this.backlog.push(() => {
      const index = this.index as Map<string, Holding[]>;
      const each = (snapshot: Snapshot | undefined, visit: (field: Field) => void): void => {
        for (const { path: top, op } of changes) {
          const part = op === 'order' ? undefined : valueAt(snapshot?.value, top);
          if (part !== undefined) eachField(part, top, (path, value) => visit({ path, value }));
        }
      };
      each(base, (field) => {
        for (const holding of index.get(keyOf(field)) ?? []) {
          if (holding.agent === agent) holding.until = Math.min(holding.until, next.seen);
        }
      });
      each(next, (field) => {
        const stamp = newest(field.value, stampsAt(next.stamps, field.path));
        if (stamp.source === 'copied') return;
        const holding = { agent, stamp, until: Number.POSITIVE_INFINITY };
        const key = keyOf(field);
        if (!index.get(key)?.push(holding)) index.set(key, [holding]);
      });
    });
  }

  /** The stamps for those of an edit's never-authored fields that are copies. */
  copiesAmong(agent: string, fields: Field[], at: number): Map<Field, Stamp> {
    const particular = fields.filter(({ value }) => isParticular(value));
    if (particular.length === 0 || this.originals(agent, particular, at).size === 0) return new Map();
    return this.originals(agent, fields, at);
  }

  private originals(copier: string, fields: Field[], at: number): Map<Field, Stamp> {
    this.index ??= new Map();
    for (const enter of this.backlog.splice(0)) enter();
    const found = new Map<Field, Stamp>();
    const offer = (field: Field, { agent, stamp, until }: Holding): void => {
      if (agent === copier || stamp.source === 'copied' || until < at - DAY) return;
      if (stamp.at >= at || stamp.at <= (found.get(field)?.at ?? -1)) return;
      found.set(field, { at: stamp.at, source: 'copied', of: agent });
    };
    for (const field of fields) {
      for (const holding of this.index.get(keyOf(field)) ?? []) offer(field, holding);
    }
    for (const { agent, head, statesSince } of this.recorded) {
      if (agent === copier || head.seen < at - DAY) continue;
      const wanted = fields.filter(({ path }) => changedSince(head, path, at - DAY));
      if (wanted.length === 0) continue;
      for (const state of statesSince(at - DAY)) {
        for (const field of wanted) {
          if (!same(valueAt(state.value, field.path), field.value)) continue;
          offer(field, { agent, stamp: newest(field.value, stampsAt(state.stamps, field.path)), until: at });
        }
      }
    }
    return found;
  }
}

/** Whether the agent may have held another value at this path since then. Saves reading its history. */
function changedSince({ value, stamps }: Snapshot, path: Path, since: number): boolean {
  let length = path.length;
  while (valueAt(value, path.slice(0, length)) === undefined) length--;
  const node = stampsAt(stamps, path.slice(0, length));
  if (length > 0 && node.stamp !== stamps.stamp && node.stamp.at >= since) return true;
  return (node.touched?.at ?? 0) >= since || (length === path.length && node.inner !== undefined);
}
