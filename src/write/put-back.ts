// Where an undo meets `unset --all`. An undone removal uncovers only what its holders still have, and another agent's removal
// hides only the values that it saw.

import { now } from '../fs/clock.js';
import { type AgentHistory, stateAt, viewAt } from '../history/agent.js';
import { candidateOf, fileOf, type Snapshot } from '../history/snapshot.js';
import { addNote, heldBackNote, type Note } from '../model/note.js';
import { formatPath, itemPath } from '../model/path.js';
import { cloneStamps, putStamps } from '../model/stamp.js';
import { brief } from '../model/text.js';
import { hasItem, valueAt } from '../model/tree.js';
import { type Fields, isEmpty, type Path, same } from '../model/value.js';
import { Draft } from '../record/draft.js';
import { fieldsIn, isId } from '../union/fields.js';
import type { AgentValue } from '../union/ranking.js';
import { removedPath, stampedFields } from '../union/removals.js';
import { behaviourOf } from '../union/rule-table.js';
import type { Rules } from '../union/rules.js';
import { View } from '../union/view.js';

export function removalsUndone(head: Snapshot | undefined, back: Snapshot): Note[] {
  return [...(head?.notes ?? [])].flatMap(([key, note]) =>
    note.kind === 'removed' && !back.notes?.has(key) ? note : [],
  );
}

/**
 * The version to go back to, with such values taken over as they were stamped, unless the field has been written or removed since.
 * A list, a share or an entry under `per_agent` cannot change hands, so a warning names it.
 */
export function withDroppedValues(
  agents: readonly AgentHistory[],
  rules: Rules,
  { name, heads: [head] }: AgentHistory,
  back: Snapshot,
): { back: Snapshot; warnings: string[] } {
  const removals = removalsUndone(head, back);
  if (removals.length === 0) return { back, warnings: [] };
  const after = viewAt(agents, rules);
  after.set(candidateOf(name, back));
  const [own, file] = [back.value, fileOf(back)].map((fields) => new Draft(fields, undefined, rules)) as [
    Draft,
    Draft,
  ];
  const [stamps, warnings] = [cloneStamps(back.stamps), [] as string[]];
  for (const note of removals) {
    const [top, { at }] = [removedPath(note), note.stamps.stamp];
    const before = viewAt(agents, rules, at - 1);
    for (const { path, value, rule } of fieldsIn(rules, before.valueAt(top), top)) {
      const holder = before.shownAt(path).find(({ agent }) => agent !== name);
      if (!holder || isId(path) || after.removedAt(path) > at) continue;
      const [shown, values] = [after.valueAt(path), after.agentValuesAt(path)];
      if (Array.isArray(value) || rule === 'per_agent' || behaviourOf(rule).combine) {
        const isKept = (old: AgentValue): boolean =>
          old.agent === name || values.some(({ agent, stamp }) => agent === old.agent && stamp.at <= at);
        const isWhole = Array.isArray(value)
          ? value.every((item) => hasItem(shown, item))
          : before.agentValuesAt(path).every(isKept);
        if (!isWhole)
          warnings.push(
            `${formatPath(path)} was ${brief(value)} before the removal, and not all of that is back: another agent has dropped or replaced its part since`,
          );
        continue;
      }
      if (same(shown, value) || values.some(({ stamp }) => stamp.at > at)) continue;
      for (const draft of [own, file]) draft.place(path, value, before.valueAt([]) as Fields);
      putStamps(stamps, path, holder.stamps);
    }
  }
  if (own.value === back.value) return { back, warnings };
  return { back: { ...back, hash: '', value: own.value, file: back.file && file.value, stamps }, warnings };
}

function dropWithEmptyParents(draft: Draft, path: Path): void {
  draft.drop([path]);
  const parent = path.slice(0, -1);
  if (parent.length && isEmpty(valueAt(draft.value, parent) ?? null)) dropWithEmptyParents(draft, parent);
}

/** The version to go back to, less what it would bring back of fields that another agent has removed for all since. Each is a conflict. */
export function withoutRemovedValues(
  agents: readonly AgentHistory[],
  rules: Rules,
  own: AgentHistory,
  back: Snapshot,
): Snapshot {
  const { name } = own;
  const [before, after] = [viewAt(agents, rules), viewAt(agents, rules)];
  after.set(candidateOf(name, back));
  const [draft, sentAt] = [new Draft(back.value, back.notes, rules), now()];
  const others = new View(
    before.states.filter(({ agent }) => agent !== name),
    rules,
  );
  for (const { path, value, stamp } of stampedFields(rules, back, [])) {
    const removedAt = others.removedAt(path);
    // A list item that is back is a conflict as it is.
    if (removedAt <= stamp.at || itemPath(path).length > 0) continue;
    // A value that was there then, as on another branch, has outlasted the removal.
    if (same(valueAt(stateAt(own, removedAt)?.value, path), value)) continue;
    const shown = after.valueAt(path);
    const isBack =
      before.valueAt(path) === undefined &&
      after.shownAt(path).every(({ agent }) => agent === name) &&
      shown !== undefined &&
      // The removal still hides the items that it saw.
      isEmpty(shown) === isEmpty(value);
    if (!isBack) continue;
    dropWithEmptyParents(draft, path);
    if (!isEmpty(value)) addNote(draft.notes, heldBackNote(path, value, sentAt));
  }
  return draft.value === back.value
    ? back
    : { ...back, value: draft.value, file: fileOf(back), notes: draft.notes };
}
