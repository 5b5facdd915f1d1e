import { uptime } from '../fs/clock.js';
import { signatureOf } from '../fs/signature.js';
import type { Agent } from '../history/agent.js';
import { fileOf } from '../history/snapshot.js';
import { type Change, diff } from '../model/diff.js';
import { valueAt } from '../model/tree.js';
import { type Fields, isScalar, scalarText, type Value } from '../model/value.js';
import { isJson } from '../project/sources.js';

/** How long a suspect file must stay as it is, and how long one that never does is waited for. */
const QUIET = 1000;
const PATIENCE = 10_000;

/** Whether `short` could be what a reader saw of `full` while it was still being written. */
function isCutShort(short: Value, full: Value): boolean {
  if (short === null) return true;
  if (Array.isArray(short))
    return (
      Array.isArray(full) &&
      short.length <= full.length &&
      short.every((item, i) => isCutShort(item, full[i] as Value))
    );
  if (short instanceof Map)
    return (
      full instanceof Map &&
      [...short].every(([key, child]) => full.has(key) && isCutShort(child, full.get(key) as Value))
    );
  // Cut inside its first key, a map reads as a word.
  const start =
    full instanceof Map ? full.keys().next().value : isScalar(full) ? scalarText(full) : undefined;
  return start?.startsWith(scalarText(short).trimEnd()) ?? false;
}

function losesSomething(change: Change, fields: Fields): boolean {
  // A list that is cut short has lost its end.
  if (change.op === 'splice')
    return (
      change.index + change.added.length >= (valueAt(fields, change.path) as Value[]).length &&
      isCutShort(change.added, change.removed)
    );
  if (change.op === 'set') return change.from !== undefined && isCutShort(change.to, change.from);
  return change.op === 'remove';
}

/** Whether this could be a file that its writer has not finished. */
function isSuspect({ problem, unrecorded, source, heads: [head] }: Agent): boolean {
  if (problem || !unrecorded) return problem !== undefined;
  const { text, fields } = unrecorded;
  // JSON that is cut short does not parse.
  if (fields && isJson(source?.file ?? '')) return false;
  if (!head?.hash || !fields || !text?.endsWith('\n')) return true;
  return diff(fileOf(head), fields).some((change) => losesSomething(change, fields));
}

/** Keeps `watch` from publishing a file that is broken, gone, new or shorter until it has been quiet. */
export class Debounce {
  private readonly suspects = new Map<string, { signature: string; first: number; quietAt: number }>();

  defer(agent: Agent): boolean {
    if (!isSuspect(agent)) {
      this.suspects.delete(agent.name);
      return false;
    }
    const time = uptime();
    const signature = signatureOf(agent.stats);
    const old = this.suspects.get(agent.name);
    // While a file is being truncated, it is empty already but still has its old ctime.
    const age = agent.stats?.size ? Math.max(0, Date.now() - agent.stats.ctimeMs) : 0;
    const first = old && (old.quietAt > time || old.signature === signature) ? old.first : time;
    const quietAt =
      old?.signature === signature ? old.quietAt : Math.min(time + QUIET - age, first + PATIENCE);
    this.suspects.set(agent.name, { signature, first, quietAt });
    if (quietAt > time) this.due = Math.min(this.due ?? quietAt, quietAt);
    return quietAt > time;
  }

  private due: number | undefined;

  /** Milliseconds until a file that the last look deferred should be looked at again. */
  takeDelay(): number | undefined {
    const { due } = this;
    this.due = undefined;
    return due === undefined ? undefined : Math.max(0, due - uptime()) + 5;
  }
}
