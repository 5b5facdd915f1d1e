// `set --if`: what must hold in the merged state for a write to go ahead.

import type { Action } from '../model/command.js';
import { badInput, HermesError } from '../model/errors.js';
import { formatPath, isAt, itemPath, parsePath, startsWith } from '../model/path.js';
import { fromPlain } from '../model/plain.js';
import { brief } from '../model/text.js';
import { valueAt } from '../model/tree.js';
import { clone, type Fields, type Path, same } from '../model/value.js';
import { goesById, refuseOtherKey } from '../query/item-paths.js';
import { perAgentRecord } from '../union/per-agent.js';
import { ownerOf } from '../union/rule-table.js';
import type { View } from '../union/view.js';
import { type Assignments, pairsOf } from './assignments.js';
import type { EditContext } from './context.js';

/** An agent that mistypes a task's id, or comes late, must not think that it has taken the task. */
function requireRecord(merged: View, parent: Path): void {
  const removed = merged.removedRecord(parent);
  const record = removed ?? itemPath(parent);
  if (record.length === 0 || merged.valueAt(record) !== undefined) return;
  const name = formatPath(record);
  const [fault, step] = removed
    ? [`${name} was removed`, 'choose other work']
    : [`there is no ${name}`, 'check the id'];
  throw new HermesError(
    'refused',
    `${fault}, so nothing was written`,
    `${step}; to add it, make the condition ${name}=null`,
  );
}

/** A task may look free only because the write that took it was lost or overridden. */
function losersAt(merged: View, path: Path, writer: string): string[] {
  return merged
    .part([path])
    .whole.conflicts.flatMap((one) => (one.reason !== 'stale' && isAt(one.path, path) ? one.losers : []))
    .filter(({ agent, absent }) => agent !== writer && !absent)
    .map(
      ({ agent, value }) =>
        `${agent} had set ${formatPath(path)} to ${brief(value)}, and that write was lost unseen. Check that ${agent} is not acting on it`,
    );
}

/** Refuses the write unless the merged state is as the conditions say. Gives the paths that they named. */
export async function checkConditions(context: EditContext, conditions: Assignments): Promise<Path[]> {
  const merged = await context.merged();
  return pairsOf(conditions).map(([spelled, input]) => {
    const [path, wanted] = [context.mergedPath(parsePath(spelled)), fromPlain(input)];
    if (!goesById(context.rules, path)) refuseOtherKey(merged, path);
    requireRecord(merged, path.slice(0, -1));
    const found = merged.valueAt(path);
    if (same(found ?? null, wanted)) {
      context.warnings.push(...losersAt(merged, path, context.agent));
      return path;
    }
    const by = merged.shownAt(path)[0]?.agent;
    const message = `${spelled} is ${found === undefined ? 'not set' : brief(found, 200)}${by ? ` (by ${by})` : ''}, not ${brief(wanted)}, so nothing was written`;
    throw new HermesError('refused', message, 'go on from that value, or choose other work');
  });
}

/** A conditional write that an owner's value would hide has not got what it asked for. */
export async function refuseOwned(context: EditContext, paths: Path[]): Promise<void> {
  const merged = await context.merged();
  for (const path of paths) {
    const owner = ownerOf(context.rules.governing(path).rule);
    if (owner !== context.agent && merged.agentValuesAt(path).some(({ agent }) => agent === owner))
      throw new HermesError(
        'refused',
        `${owner} owns ${formatPath(path)}, so nothing was written`,
        'leave the field to that agent',
      );
  }
}

/** Gives a check for after the write. If that leaves a value that it tested and meant to change, every racer would win. */
export function watchConditions(
  { rules }: EditContext,
  merged: View,
  tested: Path[],
): (actions: Action[], given: Fields) => void {
  const before = tested.map((path) => clone(merged.valueAt(path) ?? null));
  return (actions, given) => {
    for (const [i, path] of tested.entries()) {
      const isSet = actions.some((one) => one.op === 'set' && startsWith(path, one.path));
      const isMeant = isSet && !perAgentRecord(rules, path) && !same(valueAt(given, path) ?? null, before[i]);
      if (isMeant && same(merged.valueAt(path) ?? null, before[i]))
        throw badInput(
          `this write would leave ${formatPath(path)} as it is, so nothing was written`,
          'use incr for a sum, and unset --all with this condition to remove a field or an item',
        );
    }
  };
}
