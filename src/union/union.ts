// field_union: the agents' stamped values become one value, and a list of conflicts. Ask it through a `View`.

import { isAt } from '../model/path.js';
import { hasContentStamps, hasStamp, isCopy, stampsOfChild, stampsOfPart } from '../model/stamp.js';
import { parseTime } from '../model/time.js';
import { hasItem } from '../model/tree.js';
import {
  byCodePoint,
  CLAIM_KEYS,
  type Fields,
  type Item,
  isEmpty,
  isScalar,
  type Path,
  type Step,
  same,
  scalarText,
  shapeOf,
  stepKey,
  type Value,
} from '../model/value.js';
import { claimOf } from './claim-keys.js';
import { agrees, mergeCounts } from './counts.js';
import { type Contest, decide, isFavoured, winnerOf } from './decide.js';
import { isContentStep, isKeyed, itemsOf } from './fields.js';
import { type Groups, gather, repeatedKeys } from './gather.js';
import { hiddenByLeftOut, hiddenByRemovals, hiddenByWithdrawals } from './hidden.js';
import { itemsInOrder } from './items.js';
import { Branch, type Conflict, type Merged, type Reason, type Union } from './merged.js';
import { conflictsInNotes, withNotedValues } from './notes.js';
import { mergeRelatives, plainPart, sortLosingLists, takenOutBy } from './plain-lists.js';
import {
  type AgentValue,
  agentValueOf,
  authors,
  byRank,
  byStamp,
  type Candidate,
  hasOwnContent,
  sortLosers,
} from './ranking.js';
import { applyRemovals } from './removals.js';
import { ownerOf, type Rule } from './rule-table.js';
import { NO_RULE, type RuleAt, type Rules } from './rules.js';

/** Puts together what `decide` says of each place. Holders come in order of name everywhere. */
class Merger {
  conflicts: Conflict[] = [];
  handoffs: Conflict[] = [];

  constructor(private readonly rules: Rules) {}

  private mergeChild(holders: Candidate[], path: Path, parent: RuleAt): Merged[] {
    const part = this.merge(holders, path, this.rules.below(parent, path));
    if (part) part.step = path.at(-1);
    return part ? [part] : [];
  }

  /** Undefined if the holders have only copies here. */
  merge(all: Candidate[], path: Path, ruleAt: RuleAt): Merged | undefined {
    const speaking = all.filter(({ value, stamps }) => hasOwnContent(value, stamps));
    if (speaking.length === 0) return undefined;
    const { rule } = ruleAt;
    const decision = decide(speaking, path, ruleAt);
    switch (decision.kind) {
      case 'per-agent':
        return perAgent(speaking);
      case 'combined': {
        const { winner, by, unusable, stale } = decision.combined;
        this.report(path, 'rule', winner, unusable);
        this.report(path, 'stale', winner, stale);
        return { value: winner.value, by, rule: rule as string };
      }
      case 'picked': {
        const { contest, kin } = decision;
        const isList = kin.length > 0 && Array.isArray(contest.winner.value);
        return isList
          ? this.mergeLists(contest, kin, path, rule)
          : this.mergeValues(contest, kin, path, rule);
      }
      default: {
        const { kind, members, contest } = decision;
        if (contest)
          this.reportLosers(
            path,
            rule,
            contest,
            contest.values.filter(({ value }) => shapeOf(value) !== kind),
          );
        return kind === 'map'
          ? this.mergeMaps(members, path, ruleAt)
          : this.mergeKeyed(members, speaking, path, ruleAt);
      }
    }
  }

  /** A key stands where it first appears. */
  mergeMaps(holders: readonly Candidate[], path: Path, ruleAt: RuleAt): Merged | undefined {
    const maps = holders.map(({ value }) => value as Fields);
    const idKey = (path.at(-1) as Partial<Item> | undefined)?.by;
    const childOf = ({ agent, stamps }: Candidate, key: string, value: Value): Candidate => {
      return { agent, value, stamps: stampsOfChild(stamps, key) };
    };
    const repeated = repeatedKeys(maps);
    const groups = gather(
      holders.flatMap((holder, i): Groups | [] => {
        const own: Groups = new Map();
        const map = maps[i] as Fields;
        for (const key of repeated.size < map.size ? repeated : map.keys()) {
          const child = repeated.has(key) && map.has(key) && childOf(holder, key, map.get(key) as Value);
          if (child && (key === idKey || hasOwnContent(child.value, child.stamps))) own.set(key, [child]);
        }
        return own.size ? own : [];
      }),
    );
    const parts: Merged[] = [];
    const probe: Step[] = [...path, ''];
    holders.forEach((holder, i) => {
      const by = [holder.agent];
      maps[i]?.forEach((value, key) => {
        const shared = repeated.has(key) ? (groups.get(key) ?? []) : undefined;
        if (shared && shared[0]?.agent !== holder.agent) return;
        probe[path.length] = key;
        // An id names its item: no rule adds it up, and `2` against `"2"` is no conflict.
        if (key === idKey)
          parts.push({ step: key, value, by: shared ? authors(shared.map(agentValueOf)) : by });
        // Most fields are a scalar of one agent under no rule, and need no more than this.
        else if (!shared && isScalar(value) && this.rules.below(ruleAt, probe) === NO_RULE) {
          if (hasOwnContent(value, stampsOfChild(holder.stamps, key))) parts.push({ step: key, value, by });
        } else parts.push(...this.mergeChild(shared ?? [childOf(holder, key, value)], [...probe], ruleAt));
      });
    });
    if (parts.length > 0) return new Branch(parts, 'map');
    const empty = holders.filter(({ value }) => isEmpty(value));
    return empty.length ? { value: new Map(), by: authors(empty.map(agentValueOf)) } : undefined;
  }

  /** Some of the lists that are `speaking` may be plain ones, from before the first item with an id. */
  private mergeKeyed(
    members: Candidate[],
    speaking: Candidate[],
    path: Path,
    ruleAt: RuleAt,
  ): Merged | undefined {
    const isPlain = ({ value }: Candidate): boolean => Array.isArray(value) && !isKeyed(value, ruleAt.rule);
    const plain = ruleAt.rule === 'newest' ? speaking.filter(isPlain).map(agentValueOf) : [];
    if (plain.length === 0) return this.mergeItems(members, path, ruleAt);
    const thinned: AgentValue[] = [];
    const left = members.map(agentValueOf).map((list) => {
      const gone = takenOutBy(plain, list);
      if (gone.length) thinned.push(plainPart(list));
      return { ...list, value: (list.value as Value[]).filter((item) => !hasItem(gone, item)) };
    });
    const merged = this.mergeItems(left, path, ruleAt);
    const winner = { ...winnerOf(members.map(agentValueOf), path, ruleAt.rule), value: merged?.value ?? [] };
    const { overridden, replaced } = sortLosingLists(thinned, winner.value as Value[], plain);
    const unseen = overridden.map((list) => ({
      ...list,
      inSight: (list.value as Value[]).filter((item) => !hasItem(winner.value, item)),
    }));
    this.report(path, 'handoff', winner, [...unseen, ...replaced]);
    return merged;
  }

  /** Items with an id merge as maps do. Each other distinct item stands once. */
  private mergeItems(holders: Candidate[], path: Path, ruleAt: RuleAt): Merged | undefined {
    const { rule } = ruleAt;
    const steps = new Map<string, Item>();
    const groups = holders.map(({ agent, value: list, stamps }): Groups => {
      const own: Groups = new Map();
      const stampsOf = hasContentStamps(stamps) ? stampsOfPart : stampsOfChild;
      // Under `union`, a scalar counts as one item.
      for (const { step, value, repeats } of itemsOf(Array.isArray(list) ? list : [list], rule)) {
        const item = { agent, value, stamps: stampsOf(stamps, step, value) };
        const [first] = (repeats && own.get(stepKey(repeats))) ?? [];
        if (!hasOwnContent(value, item.stamps) || (rule === 'union' && same(first?.value, value))) continue;
        if (first && repeats && rule !== 'union')
          this.report([...path, repeats], 'duplicate', agentValueOf(first), [agentValueOf(item)]);
        // An item that an agent lists twice stays twice, except under `union`.
        let key = stepKey(step);
        while (own.has(key) && rule !== 'union') key += '+';
        steps.set(key, step);
        own.set(key, [item]);
      }
      return own;
    });
    const items = itemsInOrder(gather(groups), groups, steps, rule);
    const parts = items.flatMap(({ step, group, beside }): Merged[] => {
      const [first] = group as [Candidate];
      if (
        group.length === 1 &&
        !beside &&
        !isContentStep(step) &&
        this.isSimple(first, [...path, step], ruleAt)
      )
        return [{ step, value: first.value, by: [first.agent] }];
      if (isContentStep(step)) return [{ value: first.value, by: authors(group.map(agentValueOf)) }];
      const merged = this.mergeChild(group, [...path, step], ruleAt);
      if (!beside) return merged;
      const value = merged[0]?.value ?? first.value;
      this.report([...path, step], 'duplicate', agentValueOf(beside), [{ ...agentValueOf(first), value }]);
      return [{ value, by: authors(group.map(agentValueOf)) }];
    });
    if (parts.length > 0)
      return new Branch(path.at(-1) === CLAIM_KEYS ? this.markDone(parts, path) : parts, 'list');
    const empty = holders.filter(({ value }) => isEmpty(value));
    return empty.length ? { value: [], by: authors(empty.map(agentValueOf)) } : undefined;
  }

  /** A key may also be done as a bare item, or in a second record of the same agent. Its status is then no conflict. */
  private markDone(parts: Merged[], path: Path): Merged[] {
    const claims = parts.map(({ value }) => claimOf(value));
    const done = new Set(claims.filter((claim) => claim.done).map(({ key }) => key));
    return parts.map((part, i) => {
      const { step, value, by, parts: inner } = part;
      const claim = claims[i];
      if (claim?.key === undefined || claim.done || !done.has(claim.key) || !(value instanceof Map))
        return part;
      const isOther = (one: Conflict): boolean => !step || !isAt(one.path, [...path, step, 'status']);
      [this.conflicts, this.handoffs] = [this.conflicts.filter(isOther), this.handoffs.filter(isOther)];
      const agents = by ?? [...new Set(inner?.flatMap((field) => field.by ?? []))];
      return { step, value: new Map(value).set('status', 'done'), by: agents };
    });
  }

  /** Whether an item is a flat record that was written at one time, under no rule. Most are, and stand as they are. */
  private isSimple({ value, stamps }: Candidate, path: Path, parent: RuleAt): boolean {
    if (stamps.inner || stamps.touched || this.rules.below(parent, path) !== NO_RULE) return false;
    let simple = true;
    (value as Fields).forEach((field, key) => {
      simple &&= isScalar(field) && this.rules.below(NO_RULE, [...path, key]) === NO_RULE;
    });
    return simple;
  }

  /** One value stands. If it is a count, the increments of its fellows are added. */
  private mergeValues({ winner, values }: Contest, counts: AgentValue[], path: Path, rule: Rule): Merged {
    const value = counts.length > 1 ? mergeCounts(winner, counts) : winner.value;
    const [agreeing, losers]: [AgentValue[], AgentValue[]] = [[], []];
    const merged = { ...winner, value };
    for (const one of values)
      (counts.includes(one) || agrees(one, merged, values) ? agreeing : losers).push(one);
    this.reportLosers(path, rule, { winner: merged, values }, losers);
    return { value, by: authors(agreeing) };
  }

  /** A plain list stands, and its relatives merge with it. */
  private mergeLists(
    { winner: newest, values }: Contest,
    relatives: AgentValue[],
    path: Path,
    rule: Rule,
  ): Merged {
    const alone = relatives.length === 1 && !hasStamp(newest.stamps, isCopy);
    const members = alone ? undefined : mergeRelatives(relatives, values);
    const value = members?.map((member) => member.value) ?? (newest.value as Value[]);
    const related = new Set(relatives);
    const others = values.filter((one) => !related.has(one) && !same(one.value, value));
    this.reportLosers(path, rule, { winner: { ...newest, value }, values }, others);
    const { overridden, stale, replaced } = sortLosingLists(relatives, value);
    // The merged list is no one agent's. Against a loser, it goes by the name of the newest of the others.
    const against = (losers: AgentValue[]): AgentValue => {
      const rivals = relatives.filter(({ agent }) => losers.every((loser) => loser.agent !== agent));
      return { ...(rivals.sort(byRank)[0] ?? newest), value };
    };
    const isMutual = overridden.length === relatives.length;
    for (const losers of isMutual ? overridden.map((list) => [list]) : [overridden])
      this.report(path, 'newest', against(losers), losers);
    this.report(path, 'stale', against(stale), stale);
    const shown = replaced.filter(({ agent, inSight }) => inSight || agent !== newest.agent);
    this.report(path, 'handoff', against(shown), shown);
    const by = new Set(members?.flatMap(({ holders }) => holders.map(({ agent }) => agent)));
    // The agent that has overridden another's list may hold none of the items that are left.
    if (overridden.length) by.add(against(overridden).agent);
    return { value, by: by.size ? [...by].sort(byCodePoint) : [newest.agent] };
  }

  private reportLosers(path: Path, rule: Rule, { winner, values }: Contest, losers: AgentValue[]): void {
    if (losers.length === 0) return;
    const { overridden, replaced, stale } = sortLosers(winner, losers, values);
    const mixed = overridden.some(({ value }) => shapeOf(value) !== shapeOf(winner.value));
    const ruled = ownerOf(rule) === undefined ? 'rule' : 'owner';
    this.report(path, isFavoured(winner, rule) ? ruled : mixed ? 'kind' : 'newest', winner, overridden);
    this.report(path, 'stale', winner, stale);
    this.report(path, 'handoff', winner, replaced);
  }

  private report(path: Path, reason: Reason, winner: AgentValue, losers: AgentValue[]): void {
    if (losers.length === 0) return;
    // Where files state their times, nothing needs a decision. What is no time stays in sight.
    if (this.rules.isTimestamp(path)) {
      const texts = losers.filter(({ value }) => !isTime(value)).sort(byStamp);
      const shown = reason === 'handoff' ? texts : texts.map((one) => ({ ...one, inSight: one.value }));
      if (shown.length) this.handoffs.push({ path, reason: 'handoff', tie: false, winner, losers: shown });
      return;
    }
    losers.reverse().sort(byStamp);
    const tie = (reason === 'newest' || reason === 'kind') && losers[0]?.stamp.at === winner.stamp.at;
    (reason === 'handoff' ? this.handoffs : this.conflicts).push({ path, reason, tie, winner, losers });
  }
}

/** Null is a time that is not known yet. */
function isTime(value: Value): boolean {
  return value === null || (isScalar(value) && parseTime(scalarText(value), 'UTC') !== undefined);
}

function perAgent(holders: Candidate[]): Merged {
  const parts = holders.map(({ agent, value }) => ({ step: agent, value, by: [agent] }));
  return Object.assign(new Branch(parts, 'map'), { rule: 'per_agent' });
}

/** All that was held back at one place is one conflict. */
function withNoted(conflicts: Conflict[], noted: Conflict[]): Conflict[] {
  for (const one of noted) {
    const isAlike = ({ reason, path, winner }: Conflict): boolean =>
      reason === 'stale' && !winner.absent && isAt(path, one.path);
    const first = isAlike(one) ? conflicts.find(isAlike) : undefined;
    if (first) first.losers.push(...one.losers);
    else conflicts.push(one);
  }
  return conflicts;
}

/** `agents` come in order of name. */
export function union(agents: readonly Candidate[], rules: Rules): Union {
  const whole = withNotedValues(agents, rules);
  const states = applyRemovals(whole, rules);
  const merger = new Merger(rules);
  const merged = merger.mergeMaps(states, [], NO_RULE);
  const root = merged?.parts ? merged : new Branch([], 'map');
  const noted = [
    ...conflictsInNotes(states, root, rules),
    ...hiddenByRemovals(whole, root, rules),
    ...hiddenByWithdrawals(agents, root, rules),
    ...hiddenByLeftOut(agents, whole, root, rules),
  ].filter(({ path, losers }) => !rules.isTimestamp(path) || losers.some(({ value }) => !isTime(value)));
  return {
    root,
    conflicts: withNoted(
      merger.conflicts,
      noted.filter(({ reason }) => reason !== 'handoff'),
    ),
    handoffs: [...merger.handoffs, ...noted.filter(({ reason }) => reason === 'handoff')],
  };
}

/** The union of one place alone. It has no `root` if all that stands there is copies. */
export type PlaceUnion = Omit<Union, 'root'> & { root: Merged | undefined };

/** `holders` are what the agents hold at the path, with all notes applied. */
export function unionAt(path: Path, holders: Candidate[], rules: Rules): PlaceUnion {
  const merger = new Merger(rules);
  const root = merger.merge(holders, path, rules.governing(path));
  return { root, conflicts: merger.conflicts, handoffs: merger.handoffs };
}
