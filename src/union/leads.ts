// Whose value stands at single places, and what a change of that did. The log asks this around every entry.

import { formatPath, isAt } from '../model/path.js';
import { isCopy } from '../model/stamp.js';
import { canHold, valueAt } from '../model/tree.js';
import { CLAIM_KEYS, clone, type Path, type Step, type Value } from '../model/value.js';
import { cutTo } from './cut.js';
import { decide, winnerOf } from './decide.js';
import type { Union } from './merged.js';
import { type AgentValue, agentValueOf, type Candidate, candidateBelow, hasOwnContent } from './ranking.js';
import { behaviourOf } from './rule-table.js';
import { NO_RULE, type Rules } from './rules.js';
import type { States } from './states.js';
import { union } from './union.js';

export interface Lead {
  /** Where it is decided: the path that was asked about, or a record or a clash of shapes on the way. */
  path: Path;
  winner: AgentValue;
  /** The values that merge with the winner's. Among many holders, only some. */
  kin: Candidate[];
}

export interface Held {
  agent: string;
  value: Value;
}

/** Follows the union's decisions down a path. Undefined where nothing stands, or no one value wins. */
function leadAlong(states: Candidate[], path: Path, rules: Rules): Lead | undefined {
  let [holders, ruleAt] = [states, NO_RULE];
  for (let depth = 1; depth <= path.length && holders.length; depth++) {
    const [here, next] = [depth < path.length ? path.slice(0, depth) : path, path[depth]];
    holders = holders
      .map((holder) => candidateBelow(holder, here.at(-1) as Step))
      .filter((one) => one !== undefined);
    ruleAt = rules.below(ruleAt, here);
    const { picksOne } = behaviourOf(ruleAt.rule);
    const last = next === undefined || ruleAt.final;
    if (last && !picksOne) break;
    if (!last && holders.every(({ value }) => value === null || canHold(value, next))) continue;
    const speaking = holders.filter(({ value, stamps }) => hasOwnContent(value, stamps));
    const decision = speaking.length ? decide(speaking, here, ruleAt) : undefined;
    if (!last && decision?.kind === (typeof next === 'string' ? 'map' : 'list')) continue;
    if (!picksOne || !decision || decision.kind === 'combined' || decision.kind === 'per-agent') break;
    if (decision.kind === 'picked') return { path: here, winner: decision.contest.winner, kin: decision.kin };
    return {
      path: here,
      winner: winnerOf(decision.members.map(agentValueOf), here, ruleAt.rule),
      kin: decision.members,
    };
  }
  return undefined;
}

/** Good until a state changes. No note may be left to apply at the paths that are asked about. */
export class Leads {
  /** A list of claim keys merges as one, so it is merged once for all its keys. */
  private readonly claimLists = new Map<string, Union>();

  constructor(
    private readonly states: States,
    private readonly rules: Rules,
  ) {}

  private contenders(path: Path, former?: AgentValue): Candidate[] {
    const agents = this.states.contenders(this.rules.governing(path).path, this.rules, former?.stamp.at);
    return this.states.named(former ? [...agents, former.agent] : agents);
  }

  private unionAt(path: Path, holders?: Candidate[]): Union {
    const claims = path.slice(0, path.indexOf(CLAIM_KEYS) + 1);
    const unite = (place: Path, among = this.states.around(place.slice(0, 1))): Union =>
      union(cutTo([place], among, this.rules), this.rules);
    if (claims.length === 0) return unite(path, holders);
    const united = this.claimLists.get(formatPath(claims)) ?? unite(claims);
    this.claimLists.set(formatPath(claims), united);
    return united;
  }

  /** If a `former` winner's agent has kin there now, `kin` has it. */
  at(path: Path, former?: AgentValue): Lead | undefined {
    return leadAlong(this.contenders(path, former), path, this.rules);
  }

  /** The merged value at a lead's place. */
  valueOf({ path, winner, kin }: Lead): Value | undefined {
    return kin.length || path.includes(CLAIM_KEYS)
      ? valueAt(this.unionAt(path).root.value, path)
      : winner.value;
  }

  /** What the union makes of a former winner's value: it is a conflict's loser, a handoff's, or neither. */
  fateOf(former: AgentValue, { path, winner, kin }: Lead): ['overrode' | 'replaced', Held] | undefined {
    if (kin.some(({ agent }) => agent === former.agent)) return undefined;
    // What a list or a count comes to, and whether a copy speaks, depends on values that cannot win.
    const few = kin.length === 0 || winner.value instanceof Map;
    const united = this.unionAt(
      path,
      few && !isCopy(former.stamp) ? this.contenders(path, former) : undefined,
    );
    for (const { path: place, reason, losers } of [...united.conflicts, ...united.handoffs]) {
      const loser =
        isAt(place, path) &&
        ['newest', 'kind', 'owner', 'rule', 'handoff'].includes(reason) &&
        losers.find(({ agent }) => agent === former.agent);
      if (loser)
        return [
          reason === 'handoff' ? 'replaced' : 'overrode',
          { agent: loser.agent, value: clone(loser.value) },
        ];
    }
    return undefined;
  }
}
