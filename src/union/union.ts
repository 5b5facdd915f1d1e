import { add, compareNumbers } from '../model/decimal.js';
import { newest, stampsOfChild } from '../model/stamp.js';
import { parseTime } from '../model/time.js';
import {
  byCodePoint,
  CLAIM_KEYS,
  childrenOf,
  type Digits,
  type Fields,
  type IdKey,
  type Item,
  identity,
  idOf,
  isDigits,
  isScalar,
  itemOf,
  type Kind,
  kindOf,
  type Path,
  type Step,
  same,
  stepKey,
} from '../model/value.js';
import { claimOf } from './claim-keys.js';
import { childCandidate, gather, mergeGroups } from './gather.js';
import { Branch, type Conflict, type Merged, type Share, type Union } from './merged.js';
import {
  type AgentValue,
  agentValueOf,
  authors,
  byRank,
  byStamp,
  type Candidate,
  withoutEchoes,
} from './ranking.js';
import { inheritedRule, type Rule, type Rules } from './rules.js';

/** One map or keyed list that is being merged, and the children that several holders have in it. */
interface Level {
  groups: Map<string, Candidate[]>;
  kind: Kind;
  path: Path;
  rule: Rule;
}

function at(step: Step, part: Merged): Merged {
  part.step = step;
  return part;
}

/** A null cannot beat a map or a list, but is a value against a scalar that has. */
function against(winner: AgentValue, said: Candidate[], holders: Candidate[]): Candidate[] {
  return isScalar(winner.value) ? holders : said;
}

/** Holders come in order of name everywhere, which is how a tie goes to the last. */
class Merger {
  readonly conflicts: Conflict[] = [];

  constructor(private readonly rules: Rules) {}

  merge(all: Candidate[], path: Path, inherited: Rule): Merged {
    const rule = this.rules.at(path) ?? inherited;
    const first = all[0] as Candidate;
    if (rule === 'per_agent') return this.perAgent(all);
    if (all.length === 1 && rule !== 'union' && isScalar(first.value)) {
      return { value: first.value, by: [first.agent] };
    }
    const holders = this.doneOnly(all, path);
    const solid = holders.some(({ value }) => !isScalar(value));
    const said = solid ? holders.filter(({ value }) => value !== null) : holders;
    if (rule === 'whole')
      return this.pick(against(this.best(said.map(agentValueOf), rule), said, holders), path, rule);
    if (rule === 'union' && said.some(({ value }) => value !== null && !(value instanceof Map))) {
      return this.unite(
        holders.filter(({ value }) => value !== null),
        path,
      );
    }
    const combined = this.combine(said, path, rule);
    if (combined) return combined;
    return solid ? this.byKind(said, holders, path, rule) : this.pick(said, path, rule);
  }

  private children(holders: Candidate[], kind: Kind, path: Path, rule: Rule): Merged {
    const children = holders.map(({ value }) =>
      value instanceof Map
        ? value
        : new Map(childrenOf(value, kind).map(([step, item]) => [stepKey(step), item])),
    );
    const level = { groups: gather(holders, children), kind, path, rule };
    const parts = holders.flatMap((holder, i) => this.shareOf(holder, children[i] as Fields, level));
    return parts.length
      ? new Branch(() => parts, kind)
      : { value: new Map(), by: authors(holders.map(agentValueOf)) };
  }

  /** A key stands where it first appears. These are the merged values of the keys that do so in `holder`. */
  shareOf(holder: Candidate, children: Fields, { groups, kind, path, rule }: Level): Merged[] {
    const parts: Merged[] = [];
    const inherited = inheritedRule(rule);
    const idKey = kind === 'map' ? (path.at(-1) as Partial<Item> | undefined)?.by : undefined;
    const probe: Step[] = [...path, ''];
    const by = [holder.agent];
    children.forEach((value, key) => {
      const shared = groups.get(key);
      if (shared && shared[0]?.agent !== holder.agent) return;
      const step = kind === 'map' ? key : { by: kind as IdKey, id: key.slice(kind.length + 1) };
      probe[path.length] = step;
      // Most fields are a scalar of one agent under no rule, and need no more than this.
      if (!shared && isScalar(value) && this.rules.at(probe) === undefined) {
        parts.push({ step, value, by });
        return;
      }
      const group = shared ?? [childCandidate(holder, key, value)];
      parts.push(at(step, key === idKey ? this.itemId(group) : this.merge(group, [...probe], inherited)));
    });
    return parts;
  }

  /** An id names its item: no rule adds it up, and `2` against `"2"` is no conflict. */
  private itemId(group: Candidate[]): Merged {
    return { value: (group[0] as Candidate).value, by: authors(group.map(agentValueOf)) };
  }

  /** A claim key that is done anywhere is done, whoever wrote something else about it later. */
  private doneOnly(holders: Candidate[], path: Path): Candidate[] {
    const status = path.at(-1) === 'status' && path.at(-3) === CLAIM_KEYS;
    if (!status && path.at(-2) !== CLAIM_KEYS) return holders;
    const done = holders.filter(({ value }) => value === 'done');
    return done.length ? done : holders;
  }

  private best(sides: AgentValue[], rule: Rule): AgentValue {
    const owner = typeof rule === 'object' && sides.find(({ agent }) => agent === rule.owner);
    return owner || sides.reduce((a, b) => (byStamp(a, b) < 0 ? a : b));
  }

  private report(path: Path, reason: Conflict['reason'], winner: AgentValue, losers: AgentValue[]): void {
    if (losers.length === 0 || this.rules.isTimestamp(path)) return;
    losers.reverse().sort(byStamp);
    const timed = reason === 'newest' || reason === 'kind';
    const tie = timed && losers[0]?.stamp.at === winner.stamp.at;
    this.conflicts.push({ path, reason, tie, winner, losers });
  }

  private pick(holders: Candidate[], path: Path, rule: Rule): Merged {
    const sides = holders.map(agentValueOf);
    const winner = this.best(sides, rule);
    const [agreeing, others]: [AgentValue[], AgentValue[]] = [[], []];
    for (const side of sides) (same(side.value, winner.value) ? agreeing : others).push(side);
    const losers = withoutEchoes(others, sides);
    const owned = typeof rule === 'object' && rule.owner === winner.agent;
    const mixed = losers.some(
      ({ value }) =>
        isScalar(value) !== isScalar(winner.value) || value instanceof Map !== winner.value instanceof Map,
    );
    this.report(path, owned ? 'owner' : mixed ? 'kind' : 'newest', winner, losers);
    return { value: winner.value, by: authors(agreeing) };
  }

  private byKind(said: Candidate[], holders: Candidate[], path: Path, rule: Rule): Merged {
    const kinds = new Map(said.map((holder) => [holder, kindOf(holder.value)]));
    const keyed = [...kinds.values()].some((kind) => kind === 'id' || kind === 'key');
    const isEmpty = ({ value }: Candidate): boolean => Array.isArray(value) && value.length === 0;
    const rivals = keyed ? said.filter((holder) => !isEmpty(holder)) : said;
    let kind = kinds.get(rivals[0] as Candidate) as Kind;
    if (rivals.every((holder) => kinds.get(holder) === kind)) {
      return kind === 'list' ? this.pick(rivals, path, rule) : this.children(rivals, kind, path, rule);
    }
    const sides = rivals.map(agentValueOf);
    const winner = this.best(sides, rule);
    kind = kindOf(winner.value);
    if (kind === 'scalar' || kind === 'list') return this.pick(against(winner, said, holders), path, rule);
    const losers = sides.filter((_, i) => kinds.get(rivals[i] as Candidate) !== kind);
    const owned = typeof rule === 'object' && rule.owner === winner.agent;
    this.report(path, owned ? 'owner' : 'kind', winner, withoutEchoes(losers, sides));
    return this.children(
      rivals.filter((holder) => kinds.get(holder) === kind),
      kind,
      path,
      rule,
    );
  }

  private perAgent(holders: Candidate[]): Merged {
    const names = new Set(holders.map(({ agent }) => agent));
    const parts = holders.flatMap(({ agent, value }): Merged[] => {
      // A map by agent is this rule's own result, saved back: only the agent's own entry is its word.
      const saved =
        value instanceof Map &&
        [...value.keys()].every((key) => names.has(key)) &&
        [...value.keys()].some((key) => key !== agent);
      const own = saved ? value.get(agent) : value;
      return own === undefined ? [] : [{ step: agent, value: own, by: [agent] }];
    });
    return { value: new Map(parts.map(({ step, value }) => [step as string, value])), parts };
  }

  /** `sum`, `max` and `min`, if there is anything for them to combine. */
  private combine(holders: Candidate[], path: Path, rule: Rule): Merged | undefined {
    if (rule !== 'sum' && rule !== 'max' && rule !== 'min') return undefined;
    const sides = holders.filter(({ value }) => value !== null).map(agentValueOf);
    const timeOf = ({ value }: AgentValue): number | undefined =>
      typeof value === 'string' ? parseTime(value, 'UTC')?.at : undefined;
    const numbers = sides.filter(({ value }) => isDigits(value));
    const usable =
      numbers.length || rule === 'sum' ? numbers : sides.filter((side) => timeOf(side) !== undefined);
    if (usable.length === 0) return undefined;
    const order = (a: AgentValue, b: AgentValue): number =>
      numbers.length
        ? compareNumbers(a.value as Digits, b.value as Digits)
        : (timeOf(a) as number) - (timeOf(b) as number);
    const originals = withoutEchoes(usable, usable);
    const counted = originals.length ? originals : usable;
    const [top] = [...counted].sort((a, b) => (rule === 'min' ? order(a, b) : order(b, a)) || byRank(a, b));
    const winner = top as AgentValue;
    const value = rule === 'sum' ? counted.map((side) => side.value as Digits).reduce(add) : winner.value;
    const taken = new Set(usable);
    const rest = withoutEchoes(
      sides.filter((side) => !taken.has(side)),
      sides,
    );
    this.report(path, 'rule', { ...winner, value }, rest);
    return { value, by: authors(rule === 'sum' ? counted : [winner]), rule };
  }

  /** Each distinct item once. Items with an id merge as in a keyed list. */
  private unite(holders: Candidate[], path: Path): Merged {
    const steps = new Map<string, Step>();
    const maps = holders.map(({ agent, value, stamps }) => {
      const groups = new Map<string, Candidate[]>();
      const kind = kindOf(value);
      const own = { stamp: newest(value, stamps) };
      for (const child of Array.isArray(value) ? value : [value]) {
        const item =
          kind === 'key'
            ? { by: kind, id: idOf(child, kind) as string }
            : Array.isArray(value) && itemOf(child);
        const earlier = item && groups.get(stepKey(item))?.[0];
        if (item && !earlier) {
          steps.set(stepKey(item), item);
          groups.set(stepKey(item), [{ agent, value: child, stamps: stampsOfChild(stamps, item) }]);
        } else if (!earlier || !same(earlier.value, child)) {
          groups.set(identity(child), [{ agent, value: child, stamps: own }]);
        }
      }
      return groups;
    });
    const parts = [...mergeGroups(maps)].map(([key, group]): Merged => {
      const step = steps.get(key);
      if (step) return at(step, this.merge(group, [...path, step], 'newest'));
      return { value: (group[0] as Candidate).value, by: authors(group.map(agentValueOf)) };
    });
    if (parts.length === 0) return { value: [], by: authors(holders.map(agentValueOf)) };
    if (path.at(-1) === CLAIM_KEYS) markDone(parts);
    return { value: parts.map(({ value }) => value), parts };
  }
}

/** A key may also be done as a bare item, or in a second record of the same agent. */
function markDone(parts: Merged[]): void {
  const claims = parts.map(({ value }) => claimOf(value));
  const done = new Set(claims.filter((claim) => claim.done).map(({ key }) => key));
  parts.forEach(({ step, value, by, parts: inner }, i) => {
    const claim = claims[i];
    if (claim?.key === undefined || claim.done || !done.has(claim.key) || !(value instanceof Map)) return;
    const agents = by ?? [...new Set(inner?.flatMap((field) => field.by ?? []))];
    parts[i] = { step, value: new Map(value).set('status', 'done'), by: agents };
  });
}

/**
 * field_union. The order of `agents` does not matter. A caller that knows which top-level keys may be
 * `contested` spares the search for them.
 */
export function union(agents: Candidate[], rules: Rules, contested?: Set<string>): Union {
  const merger = new Merger(rules);
  const sorted = [...agents].sort((a, b) => byCodePoint(a.agent, b.agent));
  const groups = gather(
    sorted,
    sorted.map(({ value }) => value as Fields),
    contested,
  );
  const level: Level = { groups, kind: 'map', path: [], rule: 'newest' };
  const shared = [...groups].filter(([, group]) => group.length > 1);
  const leading = new Set(shared.map(([, [first]]) => first?.agent));
  const shares = sorted.map((holder): Share => {
    const work = (): Merged[] => merger.shareOf(holder, holder.value as Fields, level);
    // One agent alone has no conflicts, so its parts can wait until someone asks.
    const parts = leading.has(holder.agent) ? work() : undefined;
    return { agent: holder.agent, alone: !parts, parts: () => parts ?? work() };
  });
  const root = new Branch(() => shares.flatMap(({ parts }) => parts()), 'map');
  return { root, shares, conflicts: merger.conflicts, contested: shared.map(([key]) => key) };
}
