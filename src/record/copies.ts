import type { Snapshot } from '../history/snapshot.js';
import { add, compareNumbers } from '../model/decimal.js';
import { formatPath } from '../model/path.js';
import { newest, type Stamp, stampOf, stampsAt } from '../model/stamp.js';
import { DAY, parseTime } from '../model/time.js';
import { valueAt } from '../model/tree.js';
import {
  type Digits,
  eachField,
  identity,
  isDigits,
  isScalar,
  type Path,
  same,
  scalarText,
  type Value,
} from '../model/value.js';
import type { Rules } from '../union/rules.js';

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
  if (dateTime) return !parseTime(dateTime[0], 'UTC')?.dateOnly;
  // A number counts from the length of an epoch time, unless it is a round one.
  if (/^-?[\d.]+$/.test(text)) return /^\d{10}/.test(text) && !/0{5}/.test(text);
  if (/\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b/i.test(text)) return true;
  // Words and versions (`claude-3-5-sonnet`) have no long run in which letters and digits mix.
  return (text.match(/[a-z0-9]{12,}/gi) ?? []).some((run) => (run.match(/\d/g) ?? []).length >= 3);
}

/** Whether the agent has a value of its own here: not a copy, nor a placeholder such as `null`. */
export function hasAuthored(snapshot: Snapshot | undefined, path: Path): boolean {
  const value = valueAt(snapshot?.value, path);
  if (value === undefined || value === null || value === '') return false;
  if (!isScalar(value) && (value instanceof Map ? value.size : value.length) === 0) return false;
  return stampOf(snapshot, path)?.source !== 'copied';
}

/** A YAML library may write a date-time back in its own way. */
function spelling(value: Value): string {
  const time = typeof value === 'string' && value.includes(':') ? parseTime(value, 'UTC') : undefined;
  return time ? `@${time.at}` : identity(value);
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
  return `${formatPath(path)}=${spelling(value)}`;
}

/** Knows who holds or lately held each value, and so can tell a stale copy from a new value. */
export class Holdings {
  private index: Map<string, Holding[]> | undefined;
  /** Versions not yet in the index, which is built only once an edit could be a copy. */
  private backlog: (() => void)[] = [];

  private readonly versions = new Map<string, Snapshot[]>();

  constructor(
    private readonly recorded: Recorded[],
    private readonly rules: Rules,
  ) {
    for (const { agent, head } of recorded) this.note(agent, undefined, head, [{ path: [] }]);
  }

  /** Takes in a new version of an agent, and what it changed. */
  note(
    agent: string,
    base: Snapshot | undefined,
    next: Snapshot,
    changes: { path: Path; op?: string }[],
  ): void {
    if (!this.versions.get(agent)?.push(next)) this.versions.set(agent, [next]);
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
    const head = this.versions.get(agent)?.at(-1);
    const copiedAt = ({ path }: Field): number | undefined => {
      const stamp = stampOf(head, path);
      return stamp?.source === 'copied' ? stamp.at : undefined;
    };
    const found = (among: Field[]): Map<Field, Stamp> => {
      const originals = among.length ? this.originals(agent, among, at) : new Map<Field, Stamp>();
      for (const field of originals.keys())
        if (this.authoredLately(agent, field, at)) originals.delete(field);
      return originals;
    };
    const particular = found(fields.filter(({ value }) => isParticular(value))).size > 0;
    // With nothing particular in this edit, only a field that was a copy before can be one again.
    const suspects = particular ? fields : fields.filter((field) => copiedAt(field) !== undefined);
    const copies = found(suspects);
    for (const field of suspects) {
      const summed = !copies.has(field) && this.rules.governing(field.path).rule === 'sum';
      const stamp = summed ? this.totalOf(agent, field, at) : copies.get(field);
      if (stamp && (particular || stamp.at > (copiedAt(field) as number))) copies.set(field, stamp);
      else copies.delete(field);
    }
    return copies;
  }

  /** An agent's states from the day before `at` on. Each is valid until the next is asked for. */
  private *lately(agent: string, at: number): Iterable<Snapshot> {
    const recorded = this.recorded.find((one) => one.agent === agent);
    if (recorded && recorded.head.seen >= at - DAY) yield* recorded.statesSince(at - DAY);
    yield* this.versions.get(agent) ?? [];
  }

  /** Whether the agent had a value of its own there, which it has since removed. */
  private authoredLately(agent: string, { path }: Field, at: number): boolean {
    const head = this.versions.get(agent)?.at(-1);
    if (!head || valueAt(head.value, path) !== undefined || !changedSince(head, path, at - DAY)) return false;
    for (const state of this.lately(agent, at)) if (hasAuthored(state, path)) return true;
    return false;
  }

  /** Under `sum`, what gets copied is the total, which no agent holds. */
  private totalOf(copier: string, { path, value }: Field, at: number): Stamp | undefined {
    const steps: { agent: string; at: number; part: Digits }[] = [];
    for (const [agent, versions] of this.versions) {
      if (agent === copier || !versions.some((one) => hasAuthored(one, path))) continue;
      for (const state of this.lately(agent, at)) {
        const part = valueAt(state.value, path);
        if (isDigits(part) && hasAuthored(state, path))
          steps.push({ agent, part, at: stampsAt(state.stamps, path).stamp.at });
      }
    }
    const parts = new Map<string, Digits>();
    let total: Digits = { digits: '0' };
    let match: Stamp | undefined;
    for (const step of steps.filter((one) => one.at < at).sort((a, b) => a.at - b.at)) {
      const old = parts.get(step.agent)?.digits ?? '0';
      total = add(add(total, step.part), { digits: old.startsWith('-') ? old.slice(1) : `-${old}` });
      parts.set(step.agent, step.part);
      if (isDigits(value) && compareNumbers(total, value) === 0)
        match = { at: step.at, source: 'copied', of: step.agent };
    }
    return match;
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
          const held = valueAt(state.value, field.path);
          const respelled = typeof held === 'string' && spelling(held) === spelling(field.value);
          if (!respelled && !same(held, field.value)) continue;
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
