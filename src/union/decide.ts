// What becomes of the agents' values at one place. It picks the winner, and puts nothing together yet.

import { CLAIM_KEYS, isScalar, type Path, shapeOf, type Value } from '../model/value.js';
import type { Combined } from './combine.js';
import { fellowCounts } from './counts.js';
import { isKeyed } from './fields.js';
import { relativesOf } from './plain-lists.js';
import { type AgentValue, agentValueOf, byRank, type Candidate } from './ranking.js';
import { behaviourOf, type Rule } from './rule-table.js';
import type { RuleAt } from './rules.js';

/** Values that compete, in order of name. */
export interface Contest {
  winner: AgentValue;
  values: AgentValue[];
}

export type Decision =
  | { kind: 'per-agent' }
  | { kind: 'combined'; combined: Combined }
  /** `kin` are the lists or the counts that merge with the winner, itself included, if it is such a one. */
  | { kind: 'picked'; contest: Contest; kin: AgentValue[] }
  /** The `members` merge by key or by item. In a `contest`, they have won over values of another shape. */
  | { kind: 'map' | 'list'; members: Candidate[]; contest?: Contest };

function isKeyedList(value: Value, rule: Rule): boolean {
  return Array.isArray(value) && isKeyed(value, rule);
}

/** Under a rule that picks one, `decide` tells values of one sort apart by `winnerOf` alone. */
export function sortOf(value: Value, rule: Rule): string {
  if (!Array.isArray(value)) return value === null ? 'null' : shapeOf(value);
  return isKeyed(value, rule) ? 'keyed list' : value.length ? 'plain list' : 'empty list';
}

/** A claim key that is done anywhere is done, whoever wrote something else about it later. */
function doneOnly<T extends Candidate>(holders: T[], path: Path): T[] {
  const status = path.at(-1) === 'status' && path.at(-3) === CLAIM_KEYS;
  if (!status && path.at(-2) !== CLAIM_KEYS) return holders;
  const done = holders.filter(({ value }) => value === 'done');
  return done.length ? done : holders;
}

/** The value that the rule favours most, else the newest. Of equals, the last. */
export function winnerOf(values: AgentValue[], path: Path, rule: Rule): AgentValue {
  const { favour } = behaviourOf(rule);
  const merit = (value: AgentValue): number => favour?.(value) ?? -Number.MAX_VALUE;
  const order = favour
    ? (a: AgentValue, b: AgentValue): number => merit(b) - merit(a) || byRank(a, b)
    : byRank;
  return doneOnly(values, path).reduce((a, b) => (order(a, b) < 0 ? a : b));
}

export function isFavoured(value: AgentValue, rule: Rule): boolean {
  return behaviourOf(rule).favour?.(value) !== undefined;
}

function contestOf(holders: Candidate[], path: Path, rule: Rule): Contest {
  const values = holders.map(agentValueOf);
  return { winner: winnerOf(values, path, rule), values };
}

function pick(holders: Candidate[], path: Path, rule: Rule): Decision {
  const contest = contestOf(holders, path, rule);
  const { winner, values } = contest;
  if (isFavoured(winner, rule)) return { kind: 'picked', contest, kin: [] };
  const lists = rule === 'whole' ? [] : relativesOf(winner, values);
  return { kind: 'picked', contest, kin: lists.length ? lists : fellowCounts(winner, values) };
}

/** `speaking` come in order of name, and each has content of its own. There is at least one. */
export function decide(speaking: Candidate[], path: Path, { rule, final }: RuleAt): Decision {
  const asOne = (): boolean =>
    final || !speaking.every(({ value }) => value instanceof Map || isKeyedList(value, rule));
  if (rule === 'per_agent' && asOne()) return { kind: 'per-agent' };
  const holders = doneOnly(speaking, path);
  // A null cannot beat a map or a list, but is a value against a scalar that has.
  const said = holders.filter(({ value }) => value !== null);
  const combined = behaviourOf(rule).combine?.(said.map(agentValueOf));
  if (combined) return { kind: 'combined', combined };
  if (rule === 'union' && said.some(({ value }) => !(value instanceof Map)))
    return { kind: 'list', members: said };
  if (said.every(({ value }) => isScalar(value))) return pick(holders, path, rule);
  const keyed = said.some(({ value }) => isKeyedList(value, rule));
  // An empty list adds nothing to a keyed one.
  const rivals = keyed ? said.filter(({ value }) => !Array.isArray(value) || value.length > 0) : said;
  const clash = new Set(rivals.map(({ value }) => shapeOf(value))).size > 1;
  const contest = clash ? contestOf(rivals, path, rule) : undefined;
  const shape = shapeOf((contest?.winner ?? (rivals[0] as Candidate)).value);
  if (shape === 'scalar') return pick(holders, path, rule);
  if ((rule === 'whole' && asOne()) || (shape === 'list' && !keyed)) return pick(said, path, rule);
  return { kind: shape, members: rivals.filter(({ value }) => shapeOf(value) === shape), contest };
}
