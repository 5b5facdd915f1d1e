import type { Action, Intent } from '../model/command.js';
import { formatPath, isAt, overlap } from '../model/path.js';
import { isCopy } from '../model/stamp.js';
import { brief, command, some, someValues } from '../model/text.js';
import { childOf, hasItem, valueAt } from '../model/tree.js';
import { type Fields, isEmpty, type Path, same, stepKey, type Value } from '../model/value.js';
import { ruleWord } from '../report/suggestions.js';
import {
  type Field,
  fieldAround,
  fieldsUnder,
  isContentStep,
  isId,
  isKeyed,
  isPlainList,
  itemsOf,
  partsLacking,
} from '../union/fields.js';
import type { Conflict } from '../union/merged.js';
import { shownPath } from '../union/per-agent.js';
import { behaviourOf } from '../union/rule-table.js';
import type { View } from '../union/view.js';

/** The fields that do not have the value that a command set, where no conflict says so. */
export function overruled(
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
      (now instanceof Map ||
        (Array.isArray(now) && (isKeyed(now, rule) || (value === null && !base && now.length > 0))))
    );
  };
  // A number that was taken for the agent's own may have been meant as the result. Against a base, a sum's is.
  const isShare = ({ path, rule }: Field): boolean =>
    (rule === 'sum' ? !base : behaviourOf(rule).extreme !== undefined) &&
    edited.some((one) => isAt(one, path));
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
export function sideEffects(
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
    const isShared = op === 'unset' && after.shownAt(path).length < before.shownAt(path).length;
    const stays = isShared && same(before.valueAt(path), after.valueAt(path)) && after.shownAt(path)[0];
    if (stays && rule !== 'per_agent')
      return `${formatPath(path)} is still there, since ${stays.agent} has it too. To remove it for all: ${command('unset', '--all', formatPath(path))}`;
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
    const order = (list: Value | undefined): string =>
      Array.isArray(list) && isKeyed(list, rule)
        ? itemsOf(list, rule)
            .flatMap(({ step }) => (childOf(value, step) && childOf(now, step) ? stepKey(step) : []))
            .join()
        : '';
    if (
      op === 'set' &&
      record.length === path.length &&
      rule !== 'per_agent' &&
      order(value) !== order(now) &&
      same(old, now)
    )
      return `${formatPath(path)} keeps its order: only the maker of its items can change that. To rank them, give them a field such as priority`;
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

/** A list that is sent with a base changes by its difference from that. This names the items in which it then differs from what was sent: the writer's own later ones, and those that were taken out since. */
export function itemsSinceBase(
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
          `${formatPath(path)} still has your own ${someValues(own.map(({ value }) => value))}, which came after this base. To take that out, read again first`,
        gone.length &&
          `${formatPath(path)} does not have ${someValues(gone)}, which was taken out after this base. To put that back, append it`,
      ].flatMap((warning) => warning || []);
    });
}
