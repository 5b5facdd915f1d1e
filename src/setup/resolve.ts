// Ends conflicts in one step: by a ruling for one agent's value, or by a rule in the config.

import type { Session } from '../coordination/session.js';
import { knownAgent, viewAt } from '../history/agent.js';
import { publish } from '../merge/apply.js';
import { badInput, describeProblem, HermesError } from '../model/errors.js';
import { groupBy } from '../model/groups.js';
import { formatPath, overlap, parsePath, parsePattern, startsWith } from '../model/path.js';
import { fromPlain } from '../model/plain.js';
import { brief, command, some } from '../model/text.js';
import { hasItem } from '../model/tree.js';
import { type Path, same, type Value } from '../model/value.js';
import { agentNamed } from '../project/agents.js';
import { parseConfig } from '../project/config.js';
import { labelOf, openProject, type Project, requireProject, rulesOf } from '../project/project.js';
import { dismissEdits } from '../project/stray-edits.js';
import { noSuchField } from '../query/conflicts.js';
import { type Current, current } from '../query/current.js';
import { linesOfEdit, shownValue } from '../render/advice.js';
import { agentToKeep, suggestionsFor } from '../report/suggestions.js';
import { fieldsIn } from '../union/fields.js';
import type { Conflict, Party, Union } from '../union/merged.js';
import { perAgentRecord } from '../union/per-agent.js';
import { ownerOf, RULE_NAMES, type Rule } from '../union/rule-table.js';
import { matches, matchesAField, type Rules } from '../union/rules.js';
import type { View } from '../union/view.js';
import { writeFields } from '../write/fields.js';
import { keeping, lettingGo } from '../write/rulings.js';
import { changeConfig, withSettings } from './edit-config.js';

export type ResolveOptions = (
  | { path: string | string[]; keep: string }
  | { path: string; rule: Rule | string }
  | { suggested: true; path?: string }
  | { dismiss: true }
) & { dryRun?: boolean };

export interface ResolveResult {
  /** The rules that were added. */
  rules: { path: string; rule: Rule }[];
  /** The paths of the conflicts that ended, and of those that there are now. */
  ended: string[];
  remaining: string[];
  /** The values that a ruling sets aside, or the edits that are dismissed. They may have come since the conflict was read. */
  overruled?: string[];
  /** With `dismiss`: how many edits of STATE.md are no longer shown. */
  dismissed?: number;
  warnings: string[];
}

function pathsIn({ conflicts }: Pick<Union, 'conflicts'>): string[] {
  return [...new Set(conflicts.map(({ path }) => formatPath(path)))];
}

function outcome(
  { view: { whole: before } }: Current,
  after: string[],
): Pick<ResolveResult, 'ended' | 'remaining'> {
  const remaining = new Set(after);
  return { ended: pathsIn(before).filter((path) => !remaining.has(path)), remaining: [...remaining] };
}

/** The conflicts under a path on which a ruling for the agent can be made. */
function conflictsToRule(project: Project, state: Current, spelled: string, agent: string): Conflict[] {
  const path = parsePath(spelled);
  const there = state.view.whole.conflicts.filter((conflict) => startsWith(conflict.path, path));
  if (there.length === 0 && state.view.valueAt(path) === undefined) throw noSuchField(spelled);
  if (there.length === 0) throw new HermesError('refused', `there is no conflict at ${spelled}`);
  const own = there.filter(({ winner, losers }) => [winner, ...losers].some((side) => side.agent === agent));
  if (own.length === 0)
    throw badInput(`${agent} is no side of a conflict at ${spelled}`, `see ${command('conflicts', spelled)}`);
  const yieldsToRule = (conflict: Conflict): boolean =>
    conflict.reason === 'owner'
      ? agentToKeep(conflict, project.rules) !== agent
      : !agentToKeep(conflict, project.rules) && !conflict.winner.absent;
  const hasLost = ({ losers }: Conflict): boolean => losers.some((side) => side.agent === agent);
  const lostAt = new Set(own.filter(hasLost).map((conflict) => formatPath(conflict.path)));
  // To bring back one agent's lost write decides nothing about another's.
  const isOthersLoss = (conflict: Conflict): boolean =>
    conflict.reason === 'dropped' && !hasLost(conflict) && lostAt.has(formatPath(conflict.path));
  const open = own.filter((conflict) => !yieldsToRule(conflict) && !isOthersLoss(conflict));
  if (open.length) return open;
  throw badInput(
    `no ruling for ${agent} can end the conflict at ${spelled}, whose reason is "${own[0]?.reason}"`,
    `see ${command('conflicts', spelled)}`,
  );
}

/** Whether the loser has written in the winner's entry under `per_agent`. */
function isInEntry({ reason, path }: Conflict, rules: Rules): boolean {
  return reason === 'owner' && perAgentRecord(rules, path) !== undefined;
}

/** Whether a newer value of the winner's would not end a conflict. Its loser has to let go. */
function isNoted(conflict: Conflict, rules: Rules): boolean {
  const { reason, path, winner } = conflict;
  return (
    reason === 'dropped' ||
    isInEntry(conflict, rules) ||
    (reason === 'stale' && (winner.absent || rules.governing(path).rule === 'sum'))
  );
}

async function keep(
  session: Session,
  state: Current,
  paths: string[],
  name: string,
  dryRun = false,
): Promise<ResolveResult> {
  const { project } = session;
  const { name: agent } = knownAgent(state.agents, agentNamed(project.config, name));
  const ruled = new Set(paths.flatMap((path) => conflictsToRule(project, state, path, agent)));
  const overruled = [...ruled].flatMap(({ path, reason, winner, losers }) => {
    const kept = [winner, ...losers].findLast((side) => side.agent === agent) as Party;
    const isBack = reason === 'dropped' && kept !== winner;
    const others = [winner, ...losers].filter((side) => side.agent !== agent || (isBack && side === winner));
    if (isBack && Array.isArray(winner.value) && Array.isArray(kept.value) && kept.value.length)
      return `${formatPath(path)}: puts ${agent}'s ${shownValue(kept, 200)} back into the list`;
    if (isBack && kept.stamp.counted && !same(kept.value, winner.value))
      return `${formatPath(path)}: puts ${agent}'s ${shownValue(kept)} back, with what has been added since, in place of ${shownValue(winner)}`;
    const names = others.map((side) => `${side.agent}'s ${shownValue(side, 200)}`);
    return names.length
      ? `${formatPath(path)}: keeps ${agent}'s ${shownValue(kept, 200)} over ${some(names, 5)}`
      : [];
  });
  if (dryRun)
    return {
      rules: [],
      overruled,
      ...outcome(state, pathsIn({ conflicts: state.view.whole.conflicts.filter((one) => !ruled.has(one)) })),
      warnings: [],
    };
  const noted = [...ruled].flatMap((conflict) =>
    isNoted(conflict, project.rules)
      ? conflict.losers.map((loser) => ({ path: conflict.path, other: loser.agent }))
      : [],
  );
  for (const [other, group] of groupBy(noted, (one) => one.other))
    if (other !== agent)
      await writeFields(session, other, lettingGo(group.map(({ path }) => path)), { merge: false });
  const { warnings } = await writeFields(
    session,
    agent,
    keeping([...ruled].flatMap((one) => (isInEntry(one, project.rules) ? [] : [one.path]))),
    {},
  );
  return { rules: [], overruled, ...outcome(state, pathsIn((await current(project)).view.whole)), warnings };
}

function ruleNamed(rule: Rule | string): Rule {
  if (typeof rule !== 'string' || RULE_NAMES.includes(rule as 'sum')) return rule as Rule;
  const [, kind, name = ''] = /^\{?\s*(owner|by)\s*[=:]\s*([^{}]+?)\s*\}?$/.exec(rule) ?? [];
  if (kind) return kind === 'by' ? { by: name } : { owner: name };
  throw badInput(
    `${JSON.stringify(rule)} is not a rule`,
    `give ${RULE_NAMES.join(', ')}, owner=AGENT or by=KEY`,
  );
}

function statedRule(
  project: Project,
  state: Current,
  path: string,
  given: Rule | string,
): ResolveResult['rules'] {
  const rule = ruleNamed(given);
  const owner = ownerOf(rule);
  if (owner !== undefined) knownAgent(state.agents, agentNamed(project.config, owner));
  if (!matchesAField(parsePattern(path), state.view.valueAt([]))) throw noSuchField(path);
  return [{ path, rule }];
}

function suggestedRules(
  project: Project,
  state: Current,
  spelled: string | undefined,
): ResolveResult['rules'] {
  const within = parsePath(spelled);
  if (state.view.valueAt(within) === undefined) throw noSuchField(spelled ?? '');
  const rules = [...suggestionsFor(state.view.whole, project.rules)].flatMap(([conflict, { path, rule }]) =>
    path !== undefined && rule && overlap(conflict.path, within) ? [[path, rule] as const] : [],
  );
  return [...new Map(rules)].map(([path, rule]) => ({ path, rule }));
}

/** Each agent's number in a shared count holds the others' increments too, and `sum` would count those again. */
function changedTotal(before: View, after: View, { path, rule }: ResolveResult['rules'][number]): string[] {
  const counts = fieldsIn(before.rules, rule === 'sum' ? before.valueAt([]) : undefined).filter(
    (field) =>
      matches(parsePattern(path), field.path) &&
      before
        .shownAt(field.path)
        .some(({ stamp }) => stamp.counted || stamp.replaces?.some(([, , basis]) => basis !== 'unseen')),
  );
  return counts.flatMap(({ path: place, value }) => {
    const total = after.valueAt(place) ?? null;
    return same(total, value)
      ? []
      : `${formatPath(place)} was a shared count of ${brief(value)}, and as a sum it is ${brief(total)}. Have each agent set its own share`;
  });
}

/** A rule looks at what each agent holds, and not at what another has since taken out or replaced. */
function returningValues(before: View, after: View): string[] {
  return before.whole.handoffs.flatMap(({ path, winner, losers }) => {
    const [old, now] = [before.valueAt(path), after.valueAt(path)];
    const isBack = (value: Value): boolean => !same(old, value) && same(now, value);
    const back = losers.flatMap(({ value }) =>
      Array.isArray(value)
        ? value.filter((item) => hasItem(now, item) && !hasItem(old, item))
        : isBack(value)
          ? [value]
          : [],
    );
    return back.length
      ? `${formatPath(path)} has ${some([...new Set(back.map((item) => brief(item)))], 10)} again, which had been taken out or replaced. If ${winner.agent}'s ${brief(winner.value)} was right, mend it with set or unset --all`
      : [];
  });
}

export async function resolveConflicts(session: Session, options: ResolveOptions): Promise<ResolveResult> {
  const { project } = session;
  requireProject(project);
  const state = await current(project);
  if ('keep' in options) return keep(session, state, [options.path].flat(), options.keep, options.dryRun);
  if ('dismiss' in options) {
    const edits = dismissEdits(project, options.dryRun);
    if (!options.dryRun) await publish(project);
    return {
      rules: [],
      ...outcome(state, pathsIn(state.view.whole)),
      dismissed: edits.length,
      overruled: edits.map((edit) => `STATE.md: ${some(linesOfEdit(edit), 10)}`),
      warnings: [],
    };
  }
  const rules =
    'rule' in options
      ? statedRule(project, state, options.path, options.rule)
      : suggestedRules(project, state, options.path);
  const settings = rules.map(({ path, rule }): [Path, Value] => [
    ['shared_state', 'fields', path],
    fromPlain(rule),
  ]);
  const file = labelOf(project, project.configFile);
  const next = rules.length
    ? parseConfig(file, withSettings(file, project.configText, settings))
    : project.config;
  const ruled = viewAt(state.agents, rulesOf(next));
  const result = {
    rules,
    ...outcome(state, pathsIn(ruled.whole)),
    warnings: [
      ...rules.flatMap((one) => changedTotal(state.view, ruled, one)),
      ...returningValues(state.view, ruled),
    ],
  };
  if (options.dryRun || rules.length === 0) return result;
  // Edits that no merge has seen were made under the old rules.
  await publish(project);
  await changeConfig(project, settings);
  const { plan } = await publish(openProject({ ...project.options, root: project.root }));
  return {
    ...result,
    ...outcome(
      state,
      plan.conflicts().map(({ path }) => path),
    ),
    warnings: [...result.warnings, ...plan.problems.map(describeProblem)],
  };
}
