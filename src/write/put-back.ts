// An undone removal uncovers only what its holders still have. They may have dropped a value while it was hidden.

import { type AgentHistory, viewAt } from '../history/agent.js';
import { candidateOf, fileOf, type Snapshot } from '../history/snapshot.js';
import type { Note } from '../model/note.js';
import { formatPath } from '../model/path.js';
import { cloneStamps, putStamps } from '../model/stamp.js';
import { brief } from '../model/text.js';
import { type Fields, same } from '../model/value.js';
import { Draft } from '../record/draft.js';
import { fieldsIn, isId } from '../union/fields.js';
import { removedPath } from '../union/removals.js';
import { behaviourOf } from '../union/rule-table.js';
import type { Rules } from '../union/rules.js';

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
      const isSettled =
        after.removedAt(path) > at || after.agentValuesAt(path).some(({ stamp }) => stamp.at > at);
      if (!holder || isId(path) || isSettled || same(after.valueAt(path), value)) continue;
      if (Array.isArray(value) || rule === 'per_agent' || behaviourOf(rule).combine) {
        warnings.push(
          `${formatPath(path)} was ${brief(value)} before the removal, and is not that again: another agent has dropped its part since`,
        );
        continue;
      }
      for (const draft of [own, file]) draft.place(path, value, before.valueAt([]) as Fields);
      putStamps(stamps, path, holder.stamps);
    }
  }
  if (own.value === back.value) return { back, warnings };
  return { back: { ...back, hash: '', value: own.value, file: back.file && file.value, stamps }, warnings };
}
