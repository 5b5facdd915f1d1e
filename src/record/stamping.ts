// Turns one version of a file into an entry: which fields it edited, and which stamp each gets.

import { fromOtherHead } from '../history/heads.js';
import { entryFor, finishEntry, type Recorded } from '../history/new-entry.js';
import type { Entry } from '../history/snapshot.js';
import { describeEdit, stampsFor } from '../infer/copy-or-edit.js';
import { baseFor, type Edit, type Surroundings, type Version } from '../infer/edit.js';
import { notesAfterEdit, type StampedField } from '../infer/notes.js';
import { pathsOf, replacedBy } from '../model/diff.js';
import { isAt } from '../model/path.js';
import { isCopy, newest, type Stamp, type Stamped } from '../model/stamp.js';
import { same } from '../model/value.js';
import { countUp } from '../union/counts.js';
import { changedAt, fieldsIn, fieldsUnder, isContentStep, stampedValueAt } from '../union/fields.js';
import { type Earlier, fieldClock } from './clock.js';

/** Gives the stamp of a field that the version changes, less what that replaces. */
function stamper(
  version: Version,
  entry: Entry,
  { agent, heads: [origin], merged }: Surroundings,
  earlier: Earlier[],
): Edit['stamp'] {
  const { write, source, time, declared } = version;
  // A commit keeps its own time, even where its entry has to follow a later one.
  const clock = fieldClock(
    source === 'git' ? time : entry.at,
    origin ? [...earlier, { snapshot: origin }] : earlier,
  );
  const usual: Stamp = { at: entry.at, source };
  return (path) => {
    if (write?.dated !== undefined) return { at: write.dated, source: 'mtime' };
    const ordered = declared?.get(path[0] as string);
    if (ordered)
      return { at: Math.max(ordered, origin ? changedAt(origin, path) + 1 : 0), source: 'declared' };
    const at = clock(path);
    if (!write?.counted || !isAt(write.counted.path, path)) return at === usual.at ? usual : { at, source };
    return {
      at,
      source,
      counted: countUp((write.seen && merged?.shownAt(path)) ?? [], agent, at, write.counted.amount),
    };
  };
}

/** `earlier` are the other agents' states that came before the version. */
export function stampVersion(version: Version, world: Surroundings, earlier: Earlier[]): Recorded {
  const { history, rules, heads } = world;
  const { value, write, source, text } = version;
  const [origin] = heads;
  const entry = entryFor(heads, version, source);
  const touched = fieldsUnder(
    rules,
    value,
    origin ? [...pathsOf(entry.changes), ...(write?.named ?? [])] : [[]],
  );
  const edit = describeEdit(version, entry, touched, world, stamper(version, entry, world, earlier));
  // Against a base or another head, a field that the file had already can be news too.
  const all = heads.length > 1 || (!write && baseFor(edit, []) !== undefined);
  const fields = (all ? fieldsIn(rules, value) : touched).map((field): StampedField => {
    const stamps =
      (edit.isNamed(field.path) ? undefined : fromOtherHead(heads, field)) ?? stampsFor(edit, field);
    const [stamp, old] = [newest(field.value, stamps), stampedValueAt(origin, field.path)];
    const changed = !same(old?.value, field.value);
    const edited =
      !isCopy(stamp) && (changed || stamp.at !== newest(field.value, (old as Stamped).stamps).at);
    if (write && edited && !changed && !isContentStep(field.path.at(-1)))
      entry.changes.push({ op: 'renew', path: field.path });
    return { path: field.path, value: field.value, rule: field.rule, stamps, edited };
  });
  const restamped = write?.restamped ?? [];
  for (const { path } of restamped) entry.changes.push({ op: 'renew', path });
  const { notes, heldBack } = notesAfterEdit(edit, fields, entry.changes);
  // Only a version that lost something, or that follows one, can be half written.
  const loses = entry.changes.some((change) => replacedBy(change) !== undefined);
  if (source === 'mtime' && (loses || (origin && history.find(origin.id)?.length !== undefined)))
    entry.length = text?.length;
  return finishEntry(
    origin,
    entry,
    value,
    [...fields, ...heldBack, ...restamped],
    version.hash === null ? undefined : notes,
  );
}
