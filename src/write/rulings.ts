// `resolve --keep`, as a command of each agent that it bears on.

import { formatPath } from '../model/path.js';
import type { Path } from '../model/value.js';
import type { Operation } from './context.js';
import { actionsOn } from './operations.js';

/** The kept agent's part of a ruling on the conflicts at some paths. */
export function keeping(paths: Path[]): Operation {
  return {
    historyOnly: true,
    buildsOnMerged: () => true,
    edit: async (_, context) => {
      await context.merged();
      return {
        actions: actionsOn('keep', [...new Map(paths.map((path) => [formatPath(path), path])).values()]),
      };
    },
  };
}

/** Another agent's part: its values that were dropped or held back at these paths are let go. */
export function lettingGo(paths: Path[]): Operation {
  return { historyOnly: true, edit: () => ({ actions: actionsOn('let-go', paths) }) };
}
