// Changes as the library hands them back.

import { changedPaths } from '../model/diff.js';
import { formatPath } from '../model/path.js';
import { timeFormatter } from '../model/time.js';
import { valueAt } from '../model/tree.js';
import type { Fields, Value } from '../model/value.js';
import type { FieldEvent } from './events.js';

export interface ChangeInfo
  extends Omit<FieldEvent, 'at' | 'path' | 'field' | 'inNewItem' | 'title' | 'contested'> {
  at: string;
  path: string;
}

export function describeChanges(events: FieldEvent[]): ChangeInfo[] {
  const time = timeFormatter();
  return events.map(({ at, agent, field, action, source, from, to, added, removed, ...rest }) => {
    const { overrode, replaced, revealed, forAll } = rest;
    const change = { at: time(at), agent, path: field, action, source, from, to, added, removed };
    return Object.assign(change, { overrode, replaced, revealed, forAll });
  });
}

export interface FieldChange {
  path: string;
  /** Left out where there is no such field. */
  from?: Value;
  to?: Value;
}

export function fieldChanges(before: Fields, after: Fields): FieldChange[] {
  const paths = new Map(changedPaths(before, after).map((path) => [formatPath(path), path]));
  return [...paths].map(([text, path]) => ({
    path: text,
    from: valueAt(before, path),
    to: valueAt(after, path),
  }));
}
