// A write may give the version of a read that showed only a part of the state. That is its base for this part alone.

import type { Action, Intent } from '../model/command.js';
import { badInput } from '../model/errors.js';
import { formatPath } from '../model/path.js';
import { plural } from '../model/text.js';
import { hasItem } from '../model/tree.js';
import type { Fields, Path } from '../model/value.js';
import type { Project } from '../project/project.js';
import { isOfSeveralParts, partRead } from '../project/versions.js';
import { fieldsUnder, isId } from '../union/fields.js';
import { shownPath } from '../union/per-agent.js';
import type { EditContext } from './context.js';

/** `value` is the agent's file after the write. What is sent outside the part that was read is plainly set. */
export function withinPartRead(project: Project, agent: string, intent: Intent, value: Fields): Intent {
  const read = intent.base === undefined ? undefined : partRead(project, agent, intent.base);
  if (!read) return intent;
  const { rules } = project;
  const covers = (path: Path): boolean => read.covers(shownPath(rules, agent, path));
  const actions = intent.actions.flatMap((action): Action[] =>
    action.op !== 'send' || covers(action.path)
      ? [action]
      : fieldsUnder(rules, value, [action.path]).map(({ path }) => ({
          op: covers(path) || isId(path) ? 'send' : 'set',
          path,
        })),
  );
  const usesBase = actions.filter(
    ({ op, path }) => (op === 'send' && !isId(path)) || op === 'remove-for-all' || op === 'unset',
  );
  return usesBase.length > 0 && usesBase.every(({ path }) => covers(path))
    ? { ...intent, base: read.baseName, actions }
    : { ...intent, base: undefined };
}

/** A list that was too long to show may come back as the part that was shown. The rest must not go for that. */
export async function refuseCutLists(
  context: EditContext,
  { actions, base = '' }: Intent,
  value: Fields,
): Promise<void> {
  const { project, agent, rules } = context;
  const read = isOfSeveralParts(base) ? partRead(project, agent, base) : undefined;
  if (!read) return;
  const sent = actions.flatMap(({ op, path }) => (op === 'send' ? [path] : []));
  for (const field of fieldsUnder(rules, value, sent)) {
    const path = shownPath(rules, agent, field.path);
    const whole =
      read.covers(path) || !Array.isArray(field.value) ? undefined : (await context.merged()).valueAt(path);
    const left = Array.isArray(whole) ? whole.filter((item) => !hasItem(field.value, item)) : [];
    const { past } = (await context.scan()).recorder;
    const unread = left.filter((item) => hasItem(past.noted(read.baseName)?.valueAt(path), item));
    if (unread.length)
      throw badInput(
        `this base is of a read that did not show all of ${formatPath(path)}, and the write would take ${plural(unread.length, 'item')} out of it`,
        'append to add an item; to replace the whole list, give no base',
      );
  }
}
