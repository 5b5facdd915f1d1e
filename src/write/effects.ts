// What a write did to the merged state, for telling its writer at once.

import type { Recorded } from '../history/new-entry.js';
import type { Intent } from '../model/command.js';
import { formatPath, overlap } from '../model/path.js';
import { brief } from '../model/text.js';
import { hasItem } from '../model/tree.js';
import { type Fields, type Path, same, type Value } from '../model/value.js';
import type { Recorder } from '../record/recorder.js';
import type { Stamping } from '../record/stamping.js';
import { type ConflictInfo, describeConflicts } from '../report/conflicts.js';
import { fieldsIn, isContentStep, isId } from '../union/fields.js';
import type { Conflict, Party } from '../union/merged.js';
import type { AgentValue } from '../union/ranking.js';
import { behaviourOf } from '../union/rule-table.js';
import { itemsSinceBase, overruled, sideEffects } from './shortfalls.js';
import { lossesEnded, othersRemoved, ownFieldsGone, ownItemsGone, partsBack } from './undone.js';

export interface Effects {
  /** The conflicts that this write made: values that it overrode unseen, and its own that were held back. */
  conflicts: ConflictInfo[];
  /** The paths of those in which it overrode another agent. */
  overrode: string[];
  /** Older values of other agents that a removal brought back. */
  revealed: string[];
  /** Values of other agents that it replaced with no proof of having read them. They stay in STATE.md. */
  presumed: string[];
  /** Those that it replaced on the proof of a read alone. The model may not have looked at that read's answer yet. */
  replaced: string[];
  /** Fields that only sent back other agents' values, and so are no edits. */
  copied: string[];
}

function keyOfLoss({ path, reason }: Conflict, { agent }: Party): string {
  return `${reason} ${agent} ${formatPath(path)}`;
}

/** Notes how some paths stand before a write. Call the result once the write is recorded, with what its file was given. */
export function watchEffects(
  recorder: Recorder,
  agent: string,
  paths: Path[],
): (
  recorded: Recorded & Partial<Stamping>,
  intent?: Intent,
  given?: Fields,
) => Effects & { warnings: string[] } {
  const before = recorder.merged.part(paths);
  const known = new Set(
    [...before.whole.conflicts, ...before.whole.handoffs].flatMap((one) =>
      one.losers.map((loser) => keyOfLoss(one, loser)),
    ),
  );
  return (
    { entry: { changes, cleared = [] }, copies, edited = [], overwritten = [], unknownBase },
    intent,
    given,
  ) => {
    const removed = [...changes.flatMap(({ op, path }) => (op === 'remove' ? [path] : [])), ...cleared];
    const after = recorder.merged.part(paths);
    const conflicts = after.whole.conflicts.flatMap((conflict) => {
      const own = conflict.winner.agent === agent;
      const losers = conflict.losers.filter(
        (loser) => (own || loser.agent === agent) && !known.has(keyOfLoss(conflict, loser)),
      );
      return losers.length ? { ...conflict, losers } : [];
    });
    const revealed = (paths.length ? removed : []).flatMap((top) =>
      fieldsIn(after.rules, before.valueAt(top), top).flatMap(({ path, value }) => {
        const now = after.valueAt(path);
        const [holder] = now === undefined || same(now, value) ? [] : after.shownAt(path);
        return holder && holder.agent !== agent
          ? `${formatPath(path)} is back to ${holder.agent}'s older ${brief(now as Value)}`
          : [];
      }),
    );
    const presumed = after.whole.handoffs.flatMap((handoff) =>
      handoff.losers.flatMap((loser) =>
        loser.inSight !== undefined && !known.has(keyOfLoss(handoff, loser))
          ? `${formatPath(handoff.path)} ${loser.agent === agent ? 'does not have your own' : `replaces ${loser.agent}'s`} ${brief(loser.inSight)}, which STATE.md still shows`
          : [],
      ),
    );
    const isNamed = (path: Path): boolean =>
      intent?.base !== undefined || (intent?.seen ?? []).some((one) => overlap(one, path));
    const told = [
      ...conflicts,
      ...after.whole.handoffs.filter(({ losers }) => losers.some(({ inSight }) => inSight !== undefined)),
    ];
    const replaced = (paths.length ? (intent?.actions ?? []) : [])
      .filter(({ op }) => ['set', 'send', 'remove-for-all'].includes(op))
      .flatMap((action) => fieldsIn(after.rules, before.valueAt(action.path), action.path))
      .flatMap(({ path, value }) => {
        const now = after.valueAt(path);
        const gone =
          Array.isArray(value) && Array.isArray(now) ? value.filter((item) => !hasItem(now, item)) : value;
        if (
          (!behaviourOf(after.rules.governing(path).rule).picksOne && now !== undefined) ||
          same(now, value) ||
          same(gone, []) ||
          isId(path) ||
          isNamed(path) ||
          told.some((one) => overlap(one.path, path))
        )
          return [];
        const isTheirs = (one: AgentValue): boolean =>
          one.agent !== agent &&
          (gone === value || (gone as Value[]).some((item) => hasItem(one.value, item)));
        const holder = before.shownAt(path).find(isTheirs);
        return holder
          ? `${formatPath(isContentStep(path.at(-1)) ? path.slice(0, -1) : path)} had ${holder.agent}'s ${brief(gone)}, which this ${now === undefined ? 'removes' : 'replaces'}`
          : [];
      });
    const overriding = conflicts.filter(
      ({ winner, losers }) => winner.agent === agent && losers.some((loser) => loser.agent !== agent),
    );
    return {
      conflicts: describeConflicts(conflicts),
      overrode: overriding.map(({ path }) => formatPath(path)),
      revealed,
      presumed,
      replaced,
      copied: (copies?.() ?? []).flatMap((path) =>
        isContentStep(path.at(-1)) || isId(path) ? [] : formatPath(path),
      ),
      warnings: [
        ...(unknownBase
          ? [
              `the base ${unknownBase} is not known here, so what was sent is taken as if it had none. Give the _base that "get" gave`,
            ]
          : []),
        ...overwritten
          .filter(({ path }) => !conflicts.some((one) => overlap(one.path, path)))
          .map(
            ({ path, value }) =>
              `${formatPath(path)} replaces your own ${brief(value)}, which came after ${intent?.base ? 'this base' : 'a read that had the old value'}. If another run of you wrote that, look again`,
          ),
        ...(paths.length && intent
          ? [
              ...overruled(after, agent, intent, given, conflicts, edited),
              ...sideEffects(before, after, intent, given),
              ...lossesEnded(before, after, intent),
              ...othersRemoved(before, agent, intent, recorder.past),
              ...partsBack(before, after, agent, intent, conflicts, recorder.past),
              ...itemsSinceBase(after, agent, intent, given),
              ...ownFieldsGone(agent, intent, changes, recorder.past, after.rules),
              ...ownItemsGone([before, after], agent, intent, recorder.past),
            ]
          : []),
      ],
    };
  };
}
