// Whose value stands at single places, and what a change of that did. The log asks this around every entry.

import { remembered } from '../model/groups.js';
import { formatPath, isAt } from '../model/path.js';
import { isCopy } from '../model/stamp.js';
import { canHold, hasItem, valueAt } from '../model/tree.js';
import { CLAIM_KEYS, clone, itemOf, type Path, type Step, same, type Value } from '../model/value.js';
import { agrees } from './counts.js';
import { decide, winnerOf } from './decide.js';
import { stampedValueAt } from './fields.js';
import { byAppend } from './items.js';
import type { Conflict } from './merged.js';
import type { NotedStates } from './noted-states.js';
import { agentValuesAt, lapsed } from './notes.js';
import {
  type AgentValue,
  agentValueOf,
  type Candidate,
  candidateBelow,
  hasOwnContent,
  sortLosers,
} from './ranking.js';
import { behaviourOf, keyOf, type Rule } from './rule-table.js';
import { NO_RULE, type Rules } from './rules.js';
import { type PlaceUnion, unionAt } from './union.js';

export interface Lead {
  /** Where it is decided: the path that was asked about, or a record or a clash of shapes on the way. */
  path: Path;
  winner: AgentValue;
  /** The values that merge with the winner's. Among many holders, only some. */
  kin: Candidate[];
  /** The values that competed, if those are enough to judge the losers by. What a list or a count comes to depends on all. */
  rivals?: AgentValue[];
}

export interface Held {
  agent: string;
  value: Value;
}

type Fate = ['overrode' | 'replaced', Held];

function fateAmong([overridden]: Held[], [replaced]: Held[]): Fate | undefined {
  const loser = overridden ?? replaced;
  return loser && [overridden ? 'overrode' : 'replaced', { agent: loser.agent, value: clone(loser.value) }];
}

/** What some agents hold one step further in. An item counts only if the union names it by that step. */
function holdersBelow(holders: readonly Candidate[], step: Step, rule: Rule): Candidate[] {
  const isNamed = ({ value }: Candidate): boolean =>
    typeof step === 'string' || (keyOf(rule) ?? itemOf(value)?.by) === step.by;
  const below = holders
    .map((holder) => candidateBelow(holder, step))
    .filter((one) => one && isNamed(one)) as Candidate[];
  return typeof step === 'string' || rule === 'union' ? below : (byAppend(below, step)[0] as Candidate[]);
}

/** Follows the union's decisions down a path. Undefined where nothing stands, or no one value wins. */
function leadAlong(states: readonly Candidate[], path: Path, rules: Rules): Lead | undefined {
  let [all, ruleAt] = [states, NO_RULE];
  for (let depth = 1; depth <= path.length && all.length; depth++) {
    const [here, next] = [depth < path.length ? path.slice(0, depth) : path, path[depth]];
    all = holdersBelow(all, path[depth - 1] as Step, ruleAt.rule);
    ruleAt = rules.below(ruleAt, here);
    const { picksOne, extreme } = behaviourOf(ruleAt.rule);
    const last = next === undefined || ruleAt.final;
    if (last && !picksOne && !extreme) break;
    const said = last ? [] : all.filter(({ value }) => value !== null);
    if (said.length && said.every(({ value }) => canHold(value, next as Step))) continue;
    const holders = all.filter(({ value, stamps }) => hasOwnContent(value, stamps));
    const decision = holders.length ? decide(holders, here, ruleAt) : undefined;
    if (!last && decision?.kind === (typeof next === 'string' ? 'map' : 'list')) continue;
    if (extreme && decision?.kind === 'combined')
      return { path: here, winner: decision.combined.winner, kin: [], rivals: [] };
    if (!picksOne || !decision || decision.kind === 'combined' || decision.kind === 'per-agent') break;
    if (decision.kind === 'picked') {
      const { kin, contest } = decision;
      return { path: here, winner: contest.winner, kin, rivals: kin.length ? undefined : contest.values };
    }
    const { members: kin, contest } = decision;
    return {
      path: here,
      winner: winnerOf(kin.map(agentValueOf), here, ruleAt.rule),
      kin,
      rivals: contest?.values ?? [],
    };
  }
  return undefined;
}

export class Leads {
  /** By path: the union among all agents. */
  private unions: Map<string, PlaceUnion> | undefined;

  constructor(
    private readonly noted: NotedStates,
    private readonly rules: Rules,
  ) {}

  /** Give the `former` winner there, if `fateOf` is to be asked about it. */
  at(path: Path, former?: AgentValue): Lead | undefined {
    const place = this.rules.governing(path).path;
    const states = this.noted.at(place);
    const agents = states.contenders(place, this.rules, former?.stamp.at);
    if (former) agents.push(former.agent);
    return agents.length ? leadAlong(states.named(agents), path, this.rules) : undefined;
  }

  /** The union among all agents at a lead's path, or at the list of claim keys around it, which merges as one. */
  private unionAround(path: Path): [PlaceUnion, inner: Path] {
    const place = path.slice(0, path.indexOf(CLAIM_KEYS) + 1 || path.length);
    const holders = (): Candidate[] =>
      this.noted
        .at(place)
        .around(place)
        .flatMap((state) => {
          const held = stampedValueAt(state, place);
          return held ? { agent: state.agent, ...held } : [];
        });
    this.unions ??= new Map();
    const united = remembered(this.unions, formatPath(place), () => unionAt(place, holders(), this.rules));
    return [united, path.slice(place.length)];
  }

  /** The merged value at a lead's place. */
  valueOf({ path, winner, kin }: Lead): Value | undefined {
    if (kin.length === 0 && !path.includes(CLAIM_KEYS)) return winner.value;
    const [{ root }, inner] = this.unionAround(path);
    return valueAt(root?.value, inner);
  }

  /** The list of another agent's from which these items were taken out unseen, if there is one. */
  overriddenBy(agent: string, removed: Value[], { path }: Lead): Held | undefined {
    const [{ conflicts }] = this.unionAround(path);
    const losers = conflicts.flatMap((one) =>
      one.reason === 'newest' && one.winner.agent === agent && isAt(one.path, path) ? one.losers : [],
    );
    return fateAmong(
      losers.filter((loser) => loser.agent !== agent && removed.some((item) => hasItem(loser.value, item))),
      [],
    )?.[1];
  }

  /** Whether the union has a former winner's value as the loser of a conflict, or of a handoff. */
  fateOf(former: AgentValue, lead: Lead): Fate | undefined {
    const { path, winner, kin, rivals } = lead;
    const isFormer = ({ agent }: Held): boolean => agent === former.agent;
    if (kin.some(isFormer)) return undefined;
    // Whether a copy speaks depends on its original, which need not be among the rivals.
    if (rivals?.some(isFormer) && !isCopy(former.stamp) && !path.includes(CLAIM_KEYS)) {
      const losers = rivals.filter((one) => isFormer(one) && !agrees(one, winner, rivals));
      const { overridden, replaced } = sortLosers(winner, losers, rivals);
      return fateAmong(overridden, replaced);
    }
    // A value that its file had left out is no longer among the rivals once it is replaced.
    const noted = this.noted
      .notesAt(path[0] as string)
      ?.byAgent.get(former.agent)
      ?.get(formatPath(path));
    const left =
      noted && lapsed(noted, agentValuesAt(this.noted.at(path).around(path), path), this.valueOf(lead));
    if (left?.kind === 'stale') return fateAmong([], [{ agent: former.agent, value: left.value ?? null }]);
    const [{ conflicts, handoffs }] = this.unionAround(path);
    const fateIf = (test: (loser: Held) => boolean): Fate | undefined => {
      const losersOf = (all: Conflict[]): Held[] =>
        all.flatMap((one) => (one.reason !== 'stale' && isAt(one.path, path) ? one.losers.filter(test) : []));
      return fateAmong(losersOf(conflicts), losersOf(handoffs));
    };
    // The union may name another agent that holds the same value.
    return fateIf(isFormer) ?? fateIf(({ value }) => same(value, former.value));
  }
}
