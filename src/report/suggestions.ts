// The step that would end each conflict: a rule where agents do not really disagree, else a decision.

import { groupBy } from '../model/groups.js';
import { formatPath } from '../model/path.js';
import { command } from '../model/text.js';
import { byCodePoint, countFields, idOf, type Path, type Value } from '../model/value.js';
import type { Conflict, Party, Union } from '../union/merged.js';
import { behaviourOf, type Rule } from '../union/rule-table.js';
import type { Rules } from '../union/rules.js';

export interface Suggestion {
  /** Whether agents really disagree, so that someone has to decide. */
  race: boolean;
  /** Conflicts with the same command are one group. It deletes no value. */
  command: string;
  /** Where the cure is a rule: the rule and its path. */
  rule?: Rule;
  path?: string;
  /** Where it is a ruling: the agent whose value it keeps. */
  keep?: string;
}

/** What agents say of themselves. That such a field once was alike in two files only shows a shared template. */
const OWN_AFFAIRS =
  /status|state|note|current|focus|learn|lesson|next|block|summary|progress|name|role|agent|session|goal|todo|context|working|heartbeat|title|recent|last_?(run|act|seen|wake|check)|^task$|^items$/i;
const NAMING_KEY = /^(name|\w+_id|\w+Id|file|path|text|title)$/;

function sidesOf({ winner, losers }: Conflict): Party[] {
  return [winner, ...losers];
}

function isInItem(path: Path): boolean {
  const underBoard = path.length > 2 && /^(tasks|issues|tickets|stories|jobs|prs)$/i.test(String(path[0]));
  // Some boards are maps, with a key for each item.
  return (
    underBoard ||
    path.some(
      (step, i) =>
        typeof step === 'object' || (i > 0 && i < path.length - 1 && /^[a-z]*[-#]?\d+$/i.test(step)),
    )
  );
}

export function isRace(conflict: Conflict, rules: Rules): boolean {
  const { path, reason } = conflict;
  if ((reason !== 'newest' && reason !== 'kind') || isInItem(path) || rules.governing(path).weight >= 0)
    return true;
  const isOwnAffair = (): boolean => OWN_AFFAIRS.test(String(path[0]));
  return sidesOf(conflict).some(
    ({ stamp }) =>
      stamp.taken === 'read' ||
      stamp.counted ||
      stamp.replaces?.some(([, , basis]) => basis === 'proven') ||
      ((stamp.taken || stamp.sentAt) && !isOwnAffair()),
  );
}

function listRule(lists: Value[][]): Rule {
  const first = lists.find((list) => list.length)?.[0];
  const names = (key: string): boolean =>
    lists.every((list) => new Set(list.flatMap((item) => idOf(item, key) ?? [])).size === list.length);
  const by =
    first instanceof Map ? [...first.keys()].find((key) => NAMING_KEY.test(key) && names(key)) : undefined;
  return by === undefined ? 'union' : { by };
}

function isOfLists(conflict: Conflict): boolean {
  return sidesOf(conflict).every(({ value }) => Array.isArray(value));
}

export function ruleWord(rule: Rule): string {
  return typeof rule === 'string' ? rule : Object.entries(rule).flat().join('=');
}

function byRule(path: Path, rule: Rule): Suggestion {
  const text = formatPath(path);
  return {
    race: false,
    command: command('resolve', ...pathWords([text], '--rule', ruleWord(rule))),
    rule,
    path: text,
  };
}

/** Paths and options, in an order in which no path is taken for an option. */
function pathWords(paths: string[], ...options: string[]): string[] {
  return paths.some((path) => path.startsWith('-')) ? [...options, '--', ...paths] : [...paths, ...options];
}

/** The rules for the conflicts under one top-level key. One rule for the key does, if most of it is contested. */
function rulesUnder(mild: Conflict[], all: Conflict[], { root, handoffs }: Union): [Conflict, Suggestion][] {
  const key = mild[0]?.path[0] as string;
  const value = root.parts?.find(({ step }) => step === key)?.value ?? null;
  const whole =
    mild.length === all.length &&
    mild.length > 1 &&
    !mild.every(isOfLists) &&
    2 * mild.length >= countFields(value) &&
    !handoffs.some(({ path, winner }) => path[0] === key && winner.stamp.taken === 'read');
  const suggestion = whole ? byRule([key], 'per_agent') : undefined;
  return mild.map((conflict) => {
    const lists = isOfLists(conflict) && sidesOf(conflict).map((side) => side.value as Value[]);
    return [conflict, suggestion ?? byRule(conflict.path, lists ? listRule(lists) : 'per_agent')];
  });
}

/** The shortest paths that cover a group's conflicts, and no others. */
function pathsFor(group: Conflict[], all: Conflict[]): string[] {
  if (group.length === 1) return group.map(({ path }) => formatPath(path));
  const own = new Set(group);
  const prefixes = (path: Path): string[] => path.map((_, i) => formatPath(path.slice(0, i + 1)));
  const others = new Set(all.flatMap((conflict) => (own.has(conflict) ? [] : prefixes(conflict.path))));
  return [
    ...new Set(
      group.map(({ path }) => prefixes(path).find((prefix) => !others.has(prefix)) ?? formatPath(path)),
    ),
  ].sort(byCodePoint);
}

/** Undefined where no ruling can end it. A write that was dropped is the newer word, so it is the one to keep. */
export function agentToKeep({ reason, path, winner, losers }: Conflict, rules: Rules): string | undefined {
  if (reason === 'dropped' || losers[0]?.absent) return losers[0]?.agent;
  const byRule = reason === 'rule' || (reason !== 'stale' && behaviourOf(rules.governing(path).rule).combine);
  return reason === 'duplicate' || byRule || winner.absent ? undefined : winner.agent;
}

export function suggestionsFor(merged: Union, rules: Rules): Map<Conflict, Suggestion> {
  const { conflicts } = merged;
  const suggestions = new Map<Conflict, Suggestion>();
  for (const under of groupBy(conflicts, ({ path }) => path[0]).values()) {
    const mild = under.filter((conflict) => !isRace(conflict, rules));
    for (const [conflict, suggestion] of mild.length ? rulesUnder(mild, under, merged) : [])
      suggestions.set(conflict, suggestion);
  }
  // One stale save or one overlapping run is one decision, however many fields it touched.
  const causeOf = (conflict: Conflict): unknown =>
    ['stale', 'dropped'].includes(conflict.reason) && agentToKeep(conflict, rules)
      ? `${conflict.reason} ${conflict.losers[0]?.agent} ${agentToKeep(conflict, rules)}`
      : conflict;
  for (const group of groupBy(
    conflicts.filter((conflict) => !suggestions.has(conflict)),
    causeOf,
  ).values()) {
    const [first] = group as [Conflict];
    const keep = agentToKeep(first, rules);
    const words =
      keep === undefined
        ? ['get', ...pathWords([formatPath(first.path)], '--agent', (first.losers[0] as Party).agent)]
        : ['resolve', ...pathWords(pathsFor(group, conflicts), '--keep', keep)];
    for (const conflict of group) suggestions.set(conflict, { race: true, command: command(...words), keep });
  }
  return suggestions;
}
