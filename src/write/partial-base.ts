// A write may give the version of a read that showed only a part of the state. That is its base for this part alone.

import type { Action, Intent } from '../model/command.js';
import type { Fields, Path } from '../model/value.js';
import type { Project } from '../project/project.js';
import { partRead } from '../project/versions.js';
import { fieldsUnder, isId } from '../union/fields.js';
import { shownPath } from '../union/per-agent.js';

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
