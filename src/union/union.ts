// field_union: the agents' stamped values become one value, and a list of conflicts.

import { hasContentStamps, hasStamp, isCopy, stampsOfChild, stampsOfItem } from '../model/stamp.js';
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
  stepKey,
  type Value,
} from '../model/value.js';
import { claimOf } from './claim-keys.js';
import { combine } from './combine.js';
import { fellowCounts, mergeCounts } from './counts.js';
import { isContentStep, isKeyed, itemsOf } from './fields.js';
import { type Groups, gather, repeatedKeys } from './gather.js';
import { Branch, type Conflict, type Merged, type Reason, type Union } from './merged.js';
import { applyNotes, conflictsInNotes } from './notes.js';
import { mergeRelatives, relativesOf } from './plain-lists.js';
import {
  type AgentValue,
  agentValueOf,
  authors,
  byStamp,
  type Candidate,
  hasOwnContent,
  Knowledge,
  sortLosers,
  winnerOf,
} from './ranking.js';
import { NO_RULE, ownerOf, type Rule, type RuleAt, type Rules } from './rules.js';

type Shape = 'scalar' | 'map' | 'list';

function shapeOf(value: Value): Shape {
  return value instanceof Map ? 'map' : Array.isArray(value) ? 'list' : 'scalar';
}

function at(step: Step, part: Merged | undefined): Merged[] {
  if (part) part.step = step;
  return part ? [part] : [];
}

/** A claim key that is done anywhere is done, whoever wrote something else about it later. */
function doneOnly(holders: Candidate[], path: Path): Candidate[] {
  const status = path.at(-1) === 'status' && path.at(-3) === CLAIM_KEYS;
  if (!status && path.at(-2) !== CLAIM_KEYS) return holders;
  const done = holders.filter(({ value }) => value === 'done');
  return done.length ? done : holders;
}

/** Holders come in order of name everywhere, which is how a tie goes to the last. */
class Merger {
  readonly conflicts: Conflict[] = [];
  readonly handoffs: Conflict[] = [];

  constructor(private readonly rules: Rules) {}

  /** Undefined if the holders have only copies here. */
  private merge(all: Candidate[], path: Path, parent: RuleAt): Merged | undefined {
    const speaking = all.filter(({ value, stamps }) => hasOwnContent(value, stamps));
    if (speaking.length === 0) return undefined;
    const ruleAt = this.rules.below(parent, path);
    const { rule } = ruleAt;
    const asOne =
      ruleAt.final || !speaking.every(({ value }) => value instanceof Map || isKeyedList(value, rule));
    if (rule === 'per_agent' && asOne) return perAgent(speaking);
    const holders = doneOnly(speaking, path);
    const combined = combine(holders, rule);
    if (combined) {
      this.report(path, 'rule', combined.winner, combined.unusable);
      this.report(path, 'stale', combined.winner, combined.stale);
      return { value: combined.winner.value, by: combined.by, rule: rule as string };
    }
    if (holders.every(({ value }) => isScalar(value)) && rule !== 'union')
      return this.pick(holders, path, rule);
    // A null cannot beat a map or a list, but is a value against a scalar that has.
    const said = holders.filter(({ value }) => value !== null);
    if (said.length === 0) return this.pick(holders, path, rule);
    if (rule === 'union' && said.some(({ value }) => !(value instanceof Map)))
      return this.mergeItems(said, path, ruleAt);
    const keyed = said.some(({ value }) => isKeyedList(value, rule));
    // An empty list adds nothing to a keyed one.
    const rivals = keyed ? said.filter(({ value }) => !Array.isArray(value) || value.length > 0) : said;
    const shapes = new Set(rivals.map(({ value }) => shapeOf(value)));
    const values = shapes.size > 1 ? rivals.map(agentValueOf) : [];
    const winner = values.length ? winnerOf(values, rule) : undefined;
    const shape = shapeOf((winner ?? (rivals[0] as Candidate)).value);
    if (shape === 'scalar') return this.pick(holders, path, rule);
    if ((rule === 'whole' && asOne) || (shape === 'list' && !keyed)) return this.pick(said, path, rule);
    const losers = values.filter(({ value }) => shapeOf(value) !== shape);
    if (winner) this.reportLosers(path, rule, winner, losers, values);
    const alike = rivals.filter(({ value }) => shapeOf(value) === shape);
    return shape === 'map' ? this.mergeMaps(alike, path, ruleAt) : this.mergeItems(alike, path, ruleAt);
  }

  /** A key stands where it first appears. */
  mergeMaps(holders: Candidate[], path: Path, ruleAt: RuleAt): Merged | undefined {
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
        } else
          parts.push(...at(key, this.merge(shared ?? [childOf(holder, key, value)], [...probe], ruleAt)));
      });
    });
    if (parts.length > 0) return new Branch(parts, 'map');
    const empty = holders.filter(({ value }) => isEmpty(value));
    return empty.length ? { value: new Map(), by: authors(empty.map(agentValueOf)) } : undefined;
  }

  /** Items with an id merge as maps do. Each other distinct item stands once. */
  private mergeItems(holders: Candidate[], path: Path, ruleAt: RuleAt): Merged | undefined {
    const { rule } = ruleAt;
    const steps = new Map<string, Item>();
    const groups = holders.map(({ agent, value: list, stamps }): Groups => {
      const own: Groups = new Map();
      const stampsOf = hasContentStamps(stamps) ? stampsOfItem : stampsOfChild;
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
    const parts = [...gather(groups)].flatMap(([key, group]): Merged[] => {
      const step = steps.get(key) as Item;
      const [first] = group as [Candidate];
      if (group.length === 1 && !isContentStep(step) && this.isSimple(first, [...path, step], ruleAt))
        return [{ step, value: first.value, by: [first.agent] }];
      if (!isContentStep(step)) return at(step, this.merge(group, [...path, step], ruleAt));
      return [{ value: first.value, by: authors(group.map(agentValueOf)) }];
    });
    if (parts.length > 0) return new Branch(path.at(-1) === CLAIM_KEYS ? markDone(parts) : parts, 'list');
    const empty = holders.filter(({ value }) => isEmpty(value));
    return empty.length ? { value: [], by: authors(empty.map(agentValueOf)) } : undefined;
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

  /** One value wins. If that is a plain list, its relatives merge with it. */
  private pick(holders: Candidate[], path: Path, rule: Rule): Merged {
    const values = holders.map(agentValueOf);
    const winner = winnerOf(values, rule);
    const relatives = rule === 'whole' || ownerOf(rule) === winner.agent ? [] : relativesOf(winner, values);
    if (relatives.length > 0) return this.pickList(winner, relatives, values, path, rule);
    const counts = ownerOf(rule) === winner.agent ? [] : fellowCounts(winner, values);
    const value = counts.length > 1 ? mergeCounts(winner, counts) : winner.value;
    const [agreeing, losers]: [AgentValue[], AgentValue[]] = [[], []];
    for (const one of values) (same(one.value, value) || counts.includes(one) ? agreeing : losers).push(one);
    this.reportLosers(path, rule, { ...winner, value }, losers, values);
    return { value, by: authors(agreeing) };
  }

  private pickList(
    newest: AgentValue,
    relatives: AgentValue[],
    values: AgentValue[],
    path: Path,
    rule: Rule,
  ): Merged {
    const alone = relatives.length === 1 && !hasStamp(newest.stamps, isCopy);
    const parts = alone ? undefined : mergeRelatives(relatives, values);
    const winner = parts ? { ...newest, value: parts.map(({ value }) => value) } : newest;
    const differing = values.filter(({ value }) => !same(value, winner.value));
    const related = new Set(relatives);
    this.reportLosers(
      path,
      rule,
      winner,
      differing.filter((one) => !related.has(one)),
      values,
    );
    const knowledge = new Knowledge(relatives);
    const isStale = (one: AgentValue): boolean =>
      relatives.every((other) => other === one || other.stamp.at < (one.stamp.sentAt ?? 0)) &&
      one.stamp.sentAt !== undefined;
    const merging = differing.filter((one) => related.has(one));
    this.report(path, 'stale', winner, merging.filter(isStale));
    this.report(
      path,
      'handoff',
      winner,
      merging.filter((one) => one !== newest && !isStale(one) && knowledge.touches(one)),
    );
    const by = [...new Set(parts?.flatMap((part) => part.by ?? []))].sort(byCodePoint);
    return { value: winner.value, by: by.length ? by : [newest.agent] };
  }

  private reportLosers(
    path: Path,
    rule: Rule,
    winner: AgentValue,
    losers: AgentValue[],
    all: AgentValue[],
  ): void {
    if (losers.length === 0) return;
    const { overridden, replaced, stale } = sortLosers(winner, losers, all);
    const mixed = overridden.some(({ value }) => shapeOf(value) !== shapeOf(winner.value));
    this.report(
      path,
      ownerOf(rule) === winner.agent ? 'owner' : mixed ? 'kind' : 'newest',
      winner,
      overridden,
    );
    this.report(path, 'stale', winner, stale);
    this.report(path, 'handoff', winner, replaced);
  }

  private report(path: Path, reason: Reason, winner: AgentValue, losers: AgentValue[]): void {
    if (losers.length === 0 || this.rules.isTimestamp(path)) return;
    losers.reverse().sort(byStamp);
    const tie = (reason === 'newest' || reason === 'kind') && losers[0]?.stamp.at === winner.stamp.at;
    (reason === 'handoff' ? this.handoffs : this.conflicts).push({ path, reason, tie, winner, losers });
  }
}

function isKeyedList(value: Value, rule: Rule): boolean {
  return Array.isArray(value) && isKeyed(value, rule);
}

function perAgent(holders: Candidate[]): Merged {
  const parts = holders.map(({ agent, value }) => ({ step: agent, value, by: [agent] }));
  return Object.assign(new Branch(parts, 'map'), { rule: 'per_agent' });
}

/** A key may also be done as a bare item, or in a second record of the same agent. */
function markDone(parts: Merged[]): Merged[] {
  const claims = parts.map(({ value }) => claimOf(value));
  const done = new Set(claims.filter((claim) => claim.done).map(({ key }) => key));
  return parts.map((part, i) => {
    const { step, value, by, parts: inner } = part;
    const claim = claims[i];
    if (claim?.key === undefined || claim.done || !done.has(claim.key) || !(value instanceof Map))
      return part;
    const agents = by ?? [...new Set(inner?.flatMap((field) => field.by ?? []))];
    return { step, value: new Map(value).set('status', 'done'), by: agents };
  });
}

/** The order of `agents` does not matter. */
export function union(agents: Candidate[], rules: Rules): Union {
  const states = applyNotes(
    agents.toSorted((a, b) => byCodePoint(a.agent, b.agent)),
    rules,
  );
  const merger = new Merger(rules);
  const merged = merger.mergeMaps(states, [], NO_RULE);
  const root = merged?.parts ? merged : new Branch([], 'map');
  const noted = conflictsInNotes(states, root).filter(({ path }) => !rules.isTimestamp(path));
  return { root, conflicts: [...merger.conflicts, ...noted], handoffs: merger.handoffs };
}
