// What a write did to the merged state, for telling its writer at once.

import { now } from '../fs/clock.js';
import type { Recorded } from '../history/new-entry.js';
import type { Past } from '../infer/past.js';
import { type Atom, atomsOf } from '../infer/past-values.js';
import { isSetByPath, isTitle } from '../infer/reused-ids.js';
import type { Action, Intent } from '../model/command.js';
import type { Change } from '../model/diff.js';
import { groupBy } from '../model/groups.js';
import { coveredBy, formatPath, isAt, itemPath, overlap, startsWith } from '../model/path.js';
import { isCopy } from '../model/stamp.js';
import { brief, command, some } from '../model/text.js';
import { childOf, hasItem, valueAt } from '../model/tree.js';
import { type Fields, isEmpty, type Path, same, type Value } from '../model/value.js';
import type { Recorder } from '../record/recorder.js';
import type { Stamping } from '../record/stamping.js';
import { type ConflictInfo, describeConflicts } from '../report/conflicts.js';
import { ruleWord } from '../report/suggestions.js';
import {
  type Field,
  fieldAround,
  fieldsIn,
  fieldsUnder,
  isContentStep,
  isId,
  isKeyed,
  isPlainList,
  partsLacking,
} from '../union/fields.js';
import type { Conflict, Party } from '../union/merged.js';
import { shownPath } from '../union/per-agent.js';
import { behaviourOf } from '../union/rule-table.js';
import { Rules } from '../union/rules.js';
import { View } from '../union/view.js';

export interface Effects {
  /** The conflicts that this write made: values that it overrode unseen, and its own that were held back. */
  conflicts: ConflictInfo[];
  /** The paths of those in which it overrode another agent. */
  overrode: string[];
  /** Older values of other agents that a removal brought back. */
  revealed: string[];
  /** Values of other agents that it replaced with no proof of having read them. They stay in STATE.md. */
  presumed: string[];
  /** Fields that only sent back other agents' values, and so are no edits. */
  copied: string[];
}

function keyOfLoss({ path, reason }: Conflict, { agent }: Party): string {
  return `${reason} ${agent} ${formatPath(path)}`;
}

/** The fields that do not have the value that a command set, where no conflict says so. */
function overruled(
  after: View,
  agent: string,
  { actions, base }: Intent,
  given: Fields | undefined,
  told: Conflict[],
  edited: Path[],
): string[] {
  const fieldsOf = (kind: Action['op']): Field[] =>
    fieldsUnder(
      after.rules,
      given,
      actions.flatMap(({ op, path }) => (op === kind ? [path] : [])),
    );
  // What is sent may be a copy, but one that is empty may well be meant to clear the field.
  const isClearing = ({ path, value, rule }: Field): boolean => {
    const now = after.valueAt(path);
    return (
      (value === null || isEmpty(value)) &&
      rule !== 'per_agent' &&
      (now instanceof Map || (Array.isArray(now) && isKeyed(now, rule)))
    );
  };
  // With no base, a number that was taken for the agent's own may have been meant as the total.
  const isShare = ({ path, rule }: Field): boolean =>
    !base && rule === 'sum' && edited.some((one) => isAt(one, path));
  const fields = [
    ...fieldsOf('set'),
    ...fieldsOf('send').filter((field) => isClearing(field) || isShare(field)),
  ];
  return fields.flatMap(({ path, value, rule }) => {
    const now = after.valueAt(shownPath(after.rules, agent, path));
    if (same(now, value) || isId(path) || told.some((conflict) => overlap(conflict.path, path))) return [];
    const why =
      rule !== 'newest' && !isClearing({ path, value, rule })
        ? `it has the rule ${ruleWord(rule)}`
        : value === null || isEmpty(value)
          ? `${brief(value)} takes nothing from other agents. To clear it: ${command('unset', '--all', formatPath(path))}`
          : 'see "hermes-state conflicts"';
    return `${formatPath(path)} is now ${now === undefined ? 'not set' : brief(now)}, not ${brief(value)}: ${why}`;
  });
}

/** What a `set` or a removal did not do, or did beside: the parts of other agents that stay, and those that go with a `whole` record. */
function sideEffects(
  before: View,
  after: View,
  { actions, base }: Intent,
  given: Fields | undefined,
): string[] {
  const { rules } = after;
  return actions.flatMap(({ op, path }) => {
    if (op === 'remove-for-all' && after.valueAt(path) !== undefined)
      return `${formatPath(path)} has changed since the base, so it is still ${brief(after.valueAt(path) as Value)}`;
    const { rule } = rules.governing(path);
    if (op === 'incr' && behaviourOf(rule).extreme && same(before.valueAt(path), after.valueAt(path)))
      return `${formatPath(path)} is still ${brief(after.valueAt(path) ?? null)}: under the rule ${ruleWord(rule)}, incr adds to your own number`;
    if (op !== 'set' && !(op === 'send' && base && Array.isArray(valueAt(given, path)))) return [];
    const [record, value] = [fieldAround(rules, path), valueAt(given, path)];
    const [old, now] = [before.valueAt(record), after.valueAt(record)];
    const gone =
      record.length < path.length && old instanceof Map
        ? [...old.keys()].filter((key) => childOf(now, key) === undefined)
        : [];
    if (gone.length)
      return `${formatPath(record)} has the rule whole, so it has lost ${some(gone, 5)}. Set the whole record`;
    const staying = value === undefined || isEmpty(value) ? [] : partsLacking(rules, now, value, path);
    return staying.length
      ? `${formatPath(path)} still has other agents' ${some(
          staying.map((part) =>
            isContentStep(part.at(-1)) ? brief(after.valueAt(part) ?? null) : formatPath(part),
          ),
          3,
        )}. To remove them, name the present value with --if, or use ${command('unset', '--all', 'PATH')}`
      : [];
  });
}

function named(items: Value[]): string {
  return some(
    items.map((item) => brief(item)),
    3,
  );
}

/**
 * A run with no memory may give a list as if it were new. This names its agent's items that are gone or have another title.
 * Of a plain list, they are those that were appended, or that its last read did not show.
 */
function ownItemsGone(
  views: [before: View, after: View],
  agent: string,
  intent: Intent,
  past: Past,
): string[] {
  const { actions, base, seen = [] } = intent;
  const given = actions.flatMap(({ op, path }) =>
    (op === 'set' || op === 'send') && !base && !seen.some((named) => startsWith(path, named)) ? [path] : [],
  );
  const gone = given.flatMap((top): [list: Path, item: Value][] => {
    // Under `per_agent`, the agent's own state is all that there is to merge.
    const isAlone = views[0].rules.governing(top).rule === 'per_agent';
    const [before, after] = views.map((view) =>
      isAlone
        ? new View(
            view.states.filter((state) => state.agent === agent),
            new Rules(),
          )
        : view,
    ) as typeof views;
    const fields = fieldsIn(after.rules, before.valueAt(top), top);
    const isOwn = (path: Path): boolean => before.shownAt(path).some((one) => one.agent === agent);
    const [old, next] = [before.valueAt(top), after.valueAt(top)];
    const lacking = partsLacking(
      after.rules,
      old,
      Array.isArray(old) && !Array.isArray(next) ? [] : next,
      top,
    ).filter((part) => typeof part.at(-1) === 'object' && isOwn(part));
    const renamed = fields
      .filter(({ path }) => isTitle(before, path) && !isSetByPath(intent, path) && isOwn(path))
      .filter(({ path, value }) => !same(after.valueAt(path) ?? value, value))
      .map(({ path }) => path.slice(0, -1));
    return [
      ...[...lacking, ...renamed].map((item): [Path, Value] => [
        item.slice(0, -1),
        before.valueAt(item) as Value,
      ]),
      ...fields.filter(isPlainList).flatMap(({ path }) => {
        const reads = past.lastReads(agent, path, now());
        const isUnread = (item: Value): boolean =>
          reads.some((read) => !hasItem(read.valueAt(shownPath(read.rules, agent, path)), item));
        return before
          .membersAt(path)
          .filter(({ value }) => !hasItem(after.valueAt(path), value))
          .filter(({ value, holders }) =>
            holders.some((one) => one.agent === agent && (one.stamp.append || isUnread(value))),
          )
          .map(({ value }): [Path, Value] => [path, value]);
      }),
    ];
  });
  return [...groupBy(gone, ([list]) => formatPath(list))].map(
    ([list, items]) =>
      `${list} no longer has your own ${named(items.map(([, item]) => item))}. If you only meant to add to it, put that back, and append`,
  );
}

/** An `update`, or a `set` of a map or a list, may leave out what an earlier run of its agent has written there. This names such fields, unless the last read showed them. */
function ownFieldsGone(
  agent: string,
  { actions, base, seen = [] }: Intent,
  changes: Change[],
  past: Past,
  rules: Rules,
): string[] {
  const isGiven = coveredBy(
    actions.flatMap(({ op, path }) =>
      op === 'set' && !base && !seen.some((named) => startsWith(path, named)) ? [path] : [],
    ),
  );
  const isUpdated = coveredBy(actions.flatMap(({ op, path }) => (op === 'update' ? [path] : [])));
  const gone = changes.flatMap((change) => {
    // The items that a `set` leaves out are named by `ownItemsGone`.
    const { op, path: top } = change;
    const old = op === 'remove' || (op === 'set' && change.from instanceof Map) ? change.from : undefined;
    const isSet = op === 'set' ? isGiven(top) : typeof top.at(-1) !== 'object' && isGiven(top.slice(0, -1));
    if (old === undefined || (op === 'set' && isEmpty(old)) || !(isSet || isUpdated(top))) return [];
    // The function of an `update` is given the fields, so it can miss one only by returning what was read.
    const isBlind = isSet && past.readsOf(agent, top, now()).length === 0;
    const reads = past.lastReads(agent, top, now());
    const isUnread = ({ path, value }: Field): boolean =>
      isBlind || reads.some((read) => !same(read.valueAt(shownPath(rules, agent, path)), value));
    return fieldsIn(rules, old, top).filter((field) => !isId(field.path) && isUnread(field));
  });
  const names = gone.map(({ path, value }) => `${formatPath(path)}=${brief(value)}`);
  return gone.length
    ? [`this leaves out your own ${some(names, 3)}. If you meant to keep that, set single fields`]
    : [];
}

/** A list that is sent with a base changes by its difference from that. This names the items in which it then differs from what was sent: the writer's own later ones, and those that were taken out since. */
function itemsSinceBase(
  after: View,
  agent: string,
  { actions, base }: Intent,
  given: Fields | undefined,
): string[] {
  const sent = actions.flatMap(({ op, path }) => (op === 'send' && base ? [path] : []));
  return fieldsUnder(after.rules, given, sent)
    .filter(isPlainList)
    .flatMap(({ path, value: list }) => {
      const own = after
        .membersAt(path)
        .filter(
          ({ value, holders }) =>
            !hasItem(list, value) && holders.some((one) => one.agent === agent && !isCopy(one.stamp)),
        );
      const now = after.valueAt(shownPath(after.rules, agent, path));
      const gone = Array.isArray(now) || now === undefined ? list.filter((item) => !hasItem(now, item)) : [];
      return [
        own.length &&
          `${formatPath(path)} still has your own ${named(own.map(({ value }) => value))}, which came after this base. To take that out, read again first`,
        gone.length &&
          `${formatPath(path)} does not have ${named(gone)}, which was taken out after this base. To put that back, append it`,
      ].flatMap((warning) => warning || []);
    });
}

/** The fields and the items of plain lists that stand under some paths now, and did not before. */
function atomsGained(before: View, after: View, paths: Path[]): Atom[] {
  const fields = paths.flatMap((path) => fieldsIn(after.rules, after.valueAt(path), path));
  return atomsOf(fields).filter(({ path }) => before.valueAt(path) === undefined);
}

/** A write may be made from a read that is out of date, or repeat an earlier write. This names what it brings back that way. */
function partsBack(
  before: View,
  after: View,
  agent: string,
  intent: Intent,
  told: Conflict[],
  past: Past,
): string[] {
  const { actions, base, seen = [] } = intent;
  const given = actions.flatMap(({ op, path }) =>
    (op === 'set' || op === 'send' || op === 'update') &&
    ![...(op === 'update' ? [] : seen), ...told.map((one) => one.path)].some((named) => overlap(named, path))
      ? [path]
      : [],
  );
  const names = atomsGained(before, after, given).flatMap(({ path, value }) => {
    const part = path.slice(
      0,
      path.findIndex((_, i) => before.valueAt(path.slice(0, i + 1)) === undefined) + 1,
    );
    // To set a single field says nothing about what it was.
    if (itemPath(path).length === 0 && isSetByPath(intent, path)) return [];
    const last =
      (base === undefined ? undefined : past.noted(base)) ?? past.readsOf(agent, path, now())[0]?.state;
    const wasRead = (last ? [last] : past.recentReads(agent, path, now())).some(
      (read) => read.valueAt(part) !== undefined,
    );
    const holds = (view: View | undefined): boolean =>
      valueAt(view?.states.find((state) => state.agent === agent)?.value, part) !== undefined;
    if (!wasRead && (!holds(before) || holds(last))) return [];
    return isContentStep(part.at(-1))
      ? `${brief(value)} in ${formatPath(part.slice(0, -1))}`
      : formatPath(part);
  });
  // A run with no memory may add a record again, and has then read nothing.
  const written = actions.flatMap(({ op, path }) =>
    (op === 'set' || op === 'send' || op === 'append') && before.hasRemovals(path) ? [path] : [],
  );
  const records = atomsGained(before, after, written).flatMap(({ path }) => {
    const record = path.length > 2 && before.removedRecord(path.slice(0, -1));
    return record && !told.some((one) => overlap(one.path, record)) ? formatPath(record) : [];
  });
  const all = [...new Set([...names, ...records])];
  return all.length
    ? [`this brings back ${some(all, 3)}, which had been taken out. If that work is done, take it out again`]
    : [];
}

function lossesIn({ whole }: View): [Conflict, Party, Value][] {
  return [...whole.conflicts, ...whole.handoffs].flatMap((one) =>
    one.losers.flatMap((loser): [Conflict, Party, Value][] => {
      const value = one.reason === 'handoff' ? loser.inSight : loser.value;
      return value === undefined || loser.absent || isCopy(loser.stamp) ? [] : [[one, loser, value]];
    }),
  );
}

/** A read shows no losers, so neither a removal nor what is sent back is a ruling on them. This names those that STATE.md no longer shows. */
function lossesEnded(before: View, after: View, { actions }: Intent): string[] {
  const paths = actions.flatMap(({ op, path }) => (op === 'remove-for-all' || op === 'send' ? [path] : []));
  if (paths.length === 0) return [];
  const remaining = lossesIn(after);
  const left = groupBy(remaining, ([{ path }]) => formatPath(path));
  return lossesIn(before).flatMap(([{ path, reason }, { agent }, value]) => {
    if (
      reason === 'stale' ||
      (reason === 'handoff' && after.valueAt(path) === undefined) ||
      !paths.some((one) => overlap(one, path))
    )
      return [];
    const shown = [
      after.valueAt(path),
      after.valueAt(shownPath(after.rules, agent, path)),
      ...(left.get(formatPath(path)) ?? []).map(([, , one]) => one),
    ];
    const isShown = Array.isArray(value)
      ? value.every((item) => [before.valueAt(path), ...shown].some((list) => hasItem(list, item)))
      : shown.some((one) => same(one, value));
    const isInRemoved = remaining.some(
      ([one, loser]) => one.winner.absent && loser.agent === agent && startsWith(path, one.path),
    );
    return isShown || isInRemoved
      ? []
      : `${formatPath(path)} also had ${agent}'s ${brief(value)}, which had lost. STATE.md no longer shows it`;
  });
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
    const overriding = conflicts.filter(
      ({ winner, losers }) => winner.agent === agent && losers.some((loser) => loser.agent !== agent),
    );
    return {
      conflicts: describeConflicts(conflicts),
      overrode: overriding.map(({ path }) => formatPath(path)),
      revealed,
      presumed,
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
