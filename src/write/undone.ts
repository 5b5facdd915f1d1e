// Warnings for a write that undoes something which its writer may not have known of.

import { now } from '../fs/clock.js';
import type { Past } from '../infer/past.js';
import { type Atom, atomsOf } from '../infer/past-values.js';
import { isSetByPath, isTitle } from '../infer/reused-ids.js';
import type { Intent } from '../model/command.js';
import type { Change } from '../model/diff.js';
import { groupBy } from '../model/groups.js';
import { coveredBy, formatPath, itemPath, overlap, startsWith } from '../model/path.js';
import { isCopy } from '../model/stamp.js';
import { brief, command, some, someValues } from '../model/text.js';
import { hasItem, valueAt } from '../model/tree.js';
import { isEmpty, type Path, same, type Value } from '../model/value.js';
import { type Field, fieldsIn, isContentStep, isId, isPlainList, partsLacking } from '../union/fields.js';
import type { Conflict, Party } from '../union/merged.js';
import { shownPath } from '../union/per-agent.js';
import { Rules } from '../union/rules.js';
import { View } from '../union/view.js';

/**
 * A run with no memory may give a list as if it were new. This names its agent's items that are gone or have another title.
 * Of a plain list, they are those that were appended, or that its last read did not show.
 */
export function ownItemsGone(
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
        const isUnread = (item: Value): boolean =>
          past.mayHaveMissed(agent, path, now(), (read) =>
            hasItem(read.valueAt(shownPath(read.rules, agent, path)), item),
          );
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
      `${list} no longer has your own ${someValues(items.map(([, item]) => item))}. If you only meant to add to it, put that back, and append`,
  );
}

/** An `update`, or a `set` of a map or a list, may leave out what an earlier run of its agent has written there. This names such fields, unless the last read showed them. */
export function ownFieldsGone(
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
    const isUnread = ({ path, value }: Field): boolean =>
      isBlind ||
      past.mayHaveMissed(agent, top, now(), (read) =>
        same(read.valueAt(shownPath(rules, agent, path)), value),
      );
    return fieldsIn(rules, old, top).filter((field) => !isId(field.path) && isUnread(field));
  });
  const names = gone.map(({ path, value }) => `${formatPath(path)}=${brief(value)}`);
  return gone.length
    ? [`this leaves out your own ${some(names, 3)}. If you meant to keep that, set single fields`]
    : [];
}

/** The fields and the items of plain lists that stand under some paths now, and did not before. */
function atomsGained(before: View, after: View, paths: Path[]): Atom[] {
  const fields = paths.flatMap((path) => fieldsIn(after.rules, after.valueAt(path), path));
  return atomsOf(fields).filter(({ path }) => before.valueAt(path) === undefined);
}

/** A write may be made from a read that is out of date, or repeat an earlier write. This names what it brings back that way. */
export function partsBack(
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
  const records = atomsGained(before, after, written).flatMap((atom) => {
    const { path } = atom;
    // All of a list may have been removed, so an item is known by its id.
    const isNew = !isId(path) || past.held(atom).every(({ at }) => at > before.removedAt(path));
    if (typeof path.at(-2) === 'object' && isNew) return [];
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
export function lossesEnded(before: View, after: View, { actions }: Intent): string[] {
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

/** A remover that has not read a field takes all of it. This names the other agents' part in that. */
export function othersRemoved(before: View, agent: string, intent: Intent, past: Past): string[] {
  const { actions, base, seen = [] } = intent;
  return actions.flatMap(({ op, path: top }) => {
    if (op !== 'remove-for-all' || base || seen.some((named) => startsWith(top, named))) return [];
    if (past.readsOf(agent, top, now(), overlap).length > 0) return [];
    const names = fieldsIn(before.rules, before.valueAt(top), top)
      .filter(({ path }) => !isId(path))
      .flatMap(({ path, value }) => {
        const others = before.shownAt(before.rules.governing(path).path).filter((one) => one.agent !== agent);
        return others.length
          ? `${formatPath(isContentStep(path.at(-1)) ? path.slice(0, -1) : path)}=${brief(value)}`
          : [];
      });
    return names.length
      ? `this removes other agents' ${some(names, 3)}, which no read of yours had shown whole. To put that back: ${command('undo', '--agent', agent)}`
      : [];
  });
}
