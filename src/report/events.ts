// An entry's changes, field by field, as the log and the reports tell them.

import type { Entry } from '../history/snapshot.js';
import type { Note } from '../model/note.js';
import { coveredBy, formatPath } from '../model/path.js';
import type { Source } from '../model/stamp.js';
import { eachField, isScalar, type Path, same, type Value } from '../model/value.js';
import { type Field, fieldsIn, isContentStep } from '../union/fields.js';
import type { Held } from '../union/leads.js';
import { removedPath } from '../union/removals.js';
import type { Rules } from '../union/rules.js';

/** One change to one field, as the log and the reports tell it. */
export interface FieldEvent {
  agent: string;
  at: number;
  source: Source;
  path: Path;
  /** `formatPath(path)`. */
  field: string;
  action: 'added' | 'changed' | 'removed' | 'renewed' | 'edited';
  from?: Value;
  to?: Value;
  /** Set if the field belongs to a list item that no agent had before. */
  inNewItem?: true;
  /** For a status of a list item: the item's title. */
  title?: string;
  /** Set for `unset --all`. */
  forAll?: true;
  /** For a list that was `edited`: the items that went and came. */
  removed?: Value[];
  added?: Value[];
  /** The other agent's value that this change displaced. */
  overrode?: Held;
  /** The same, where the writer knew that value: a handoff. */
  replaced?: Held;
  /** Where that value stood: the field, or a map around it. */
  contested?: string;
  /** The other agent's older value that this removal brought back. */
  revealed?: Held;
}

/** As yet with no word on what they did to other agents' values. `ended` are the values in notes that stood until now. */
export function eventsOf(
  agent: string,
  { at, source, changes, notes = [] }: Entry,
  ended: Note[] = [],
): FieldEvent[] {
  const events: FieldEvent[] = [];
  const emit = (path: Path, action: FieldEvent['action'], from?: Value, to?: Value): FieldEvent => {
    const event = { agent, at, source, path, field: formatPath(path), action, from, to };
    events.push(event);
    return event;
  };
  const removals = notes.filter(({ kind }) => kind === 'removed').map(removedPath);
  const isRemoved = coveredBy(removals);
  // A value that a file leaves out stands while it replaces another.
  const stands = coveredBy(notes.flatMap(({ kind, path }) => (kind === 'replacing' ? [path] : [])));
  for (const { path, value } of ended) if (!isRemoved(path)) emit(path, 'removed', value);
  for (const path of removals) emit(path, 'removed').forAll = true;
  for (const change of changes) {
    const { path } = change;
    if (change.op === 'remove' && isRemoved(path)) continue;
    if (change.op === 'renew') emit(path, 'renewed');
    else if (change.op === 'remove')
      eachField(change.from, path, (inner, value) => stands(inner) || emit(inner, 'removed', value));
    else if (change.op === 'splice') {
      const last = events.at(-1);
      const event =
        last?.action === 'edited' && last.field === formatPath(path) ? last : emit(path, 'edited');
      event.removed = [...(event.removed ?? []), ...change.removed];
      event.added = [...(event.added ?? []), ...change.added];
    } else if (change.op === 'set' && change.from !== undefined)
      emit(path, 'changed', change.from, change.to);
    else if (change.op === 'set')
      eachField(change.to, path, (inner, value) => emit(inner, 'added', undefined, value));
  }
  return events;
}

/** The changes inside one that history has as a whole, though the union merges its parts: an edit of a list with an odd item, say. */
export function eventsInside(event: FieldEvent, rules: Rules): FieldEvent[] {
  const { agent, at, source, path, from = event.removed, to = event.added } = event;
  if (isScalar(from ?? null) && isScalar(to ?? null)) return [];
  const fieldsOf = (value: Value | undefined): Map<string, Field> => {
    const named = Array.isArray(value) ? value.filter((item) => item instanceof Map) : value;
    const inside = fieldsIn(rules, named, path).filter(
      (one) => one.path.length > path.length && !one.path.some(isContentStep),
    );
    return new Map(inside.map((one) => [formatPath(one.path), one]));
  };
  const [olds, nexts] = [fieldsOf(from), fieldsOf(to)];
  return [...new Map([...olds, ...nexts])].flatMap(([field, { path }]): FieldEvent | [] => {
    const [from, to] = [olds.get(field)?.value, nexts.get(field)?.value];
    const action = from === undefined ? 'added' : to === undefined ? 'removed' : 'changed';
    return same(from, to) ? [] : { agent, at, source, path, field, action, from, to };
  });
}
