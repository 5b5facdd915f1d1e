// `resolve --keep`: a ruling renews one agent's value, as one that knowingly replaces the others.

import { now } from '../fs/clock.js';
import { setField, unsetField } from '../model/edit.js';
import { fingerprint } from '../model/fingerprint.js';
import { holdsValue, type Note } from '../model/note.js';
import { formatPath, isAt } from '../model/path.js';
import { isCopy, type Known, type Stamped, type Stamps, withStamp } from '../model/stamp.js';
import { hasItem, valueAt } from '../model/tree.js';
import type { Fields, Path } from '../model/value.js';
import type { Conflict, Party } from '../union/merged.js';
import type { AgentValue } from '../union/ranking.js';
import type { Operation } from './context.js';

function isNoted({ reason, losers }: Conflict, notes: Note[]): boolean {
  return (
    reason === 'dropped' ||
    (reason === 'stale' && losers.length === 1 && notes.some(({ kind }) => kind === 'stale'))
  );
}

/** Puts a value that only a note has back into the agent's fields. Of a list, the note has the items that were lost. */
function writeBack(fields: Fields, path: Path, { value, absent }: Party): void {
  const own = valueAt(fields, path);
  if (absent) unsetField(fields, path);
  else if (!Array.isArray(own) || !Array.isArray(value)) setField(fields, path, value);
  else setField(fields, path, [...own, ...value.filter((item) => !hasItem(own, item))]);
}

function renewed(own: AgentValue, others: AgentValue[], { winner, losers }: Conflict): Stamps {
  const at = Math.max(
    now(),
    ...others.map(({ stamp }) => Math.max(stamp.at, stamp.sentAt ?? 0) + 1),
    own.stamp.at + 1,
  );
  const known = (values: Party[]): Known[] =>
    values.map(({ value, stamp }) => [fingerprint(value), stamp.at]);
  // The winner's list or count is made of other agents' parts too, and stays so.
  const stays = winner.agent === own.agent && !isCopy(own.stamp) && !(own.value instanceof Map);
  if (!stays) return { stamp: { at, source: 'write', taken: 'read', replaces: known(others) } };
  return withStamp(own, {
    at,
    source: 'write',
    taken: 'read',
    sentAt: undefined,
    replaces: [...(own.stamp.replaces ?? []), ...known(losers)],
  });
}

/** The kept agent's part of a ruling on the conflicts at some paths. */
export function keeping(paths: Path[]): Operation {
  return {
    historyOnly: true,
    buildsOnMerged: () => true,
    edit: async (fields, context) => {
      const merged = await context.merged();
      const intent = {
        named: [] as Path[],
        removed: [] as Path[],
        restamped: [] as (Stamped & { path: Path })[],
        notes: [] as Note[],
      };
      const wanted = new Set(paths.map(formatPath));
      const { conflicts } = merged.part(paths).whole;
      for (const conflict of conflicts.filter(({ path }) => wanted.has(formatPath(path)))) {
        const { path } = conflict;
        const notes = (await context.notesAt(path)).filter((note) => isAt(note.path, path));
        const lost = conflict.losers.find(({ agent }) => agent === context.agent);
        if (lost && isNoted(conflict, notes)) {
          writeBack(fields, path, lost);
          intent[lost.absent ? 'removed' : 'named'].push(path);
          continue;
        }
        const values = merged.agentValuesAt(path);
        const own = values.find(({ agent }) => agent === context.agent);
        if (!own) continue;
        const stamps = renewed(
          own,
          values.filter((one) => one !== own),
          conflict,
        );
        const note = notes.find(holdsValue);
        if (note) intent.notes.push({ ...note, stamps });
        else intent.restamped.push({ path, value: own.value, stamps });
      }
      return { ...intent, seen: intent.named };
    },
  };
}

/** Another agent's part: its dropped writes at these paths are let go. */
export function lettingGo(paths: Path[]): Operation {
  return { historyOnly: true, edit: () => ({ removed: paths }) };
}
