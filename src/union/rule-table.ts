// What each rule does where several agents hold one field. A new rule is a row of `NAMED`.

import { type Combined, extremeOf, sumOf } from './combine.js';
import type { AgentValue } from './ranking.js';

export interface Behaviour {
  /** One agent's value wins over the others, so there are overrides and handoffs. It is the newest, but for `favour`. */
  picksOne?: true;
  /** A value that gets a number here beats any that gets a lower one or none, however new. It sees no other value. */
  favour?(value: AgentValue): number | undefined;
  /** What it works out is one agent's value. */
  extreme?: true;
  /** Works one value out of all agents' values, nulls aside. If it gives undefined, the newest wins. */
  combine?(values: AgentValue[]): Combined | undefined;
}

const NAMED = {
  newest: { picksOne: true },
  union: {},
  sum: { combine: sumOf },
  max: { extreme: true, combine: (values) => extremeOf(values, 'highest') },
  min: { extreme: true, combine: (values) => extremeOf(values, 'lowest') },
  per_agent: {},
  whole: { picksOne: true },
} satisfies Record<string, Behaviour>;

type RuleName = keyof typeof NAMED;

export type Rule = RuleName | { owner: string } | { by: string };

export const RULE_NAMES = Object.keys(NAMED) as RuleName[];

export function behaviourOf(rule: Rule): Behaviour {
  if (typeof rule === 'string') return NAMED[rule];
  if ('by' in rule) return { picksOne: true };
  return { picksOne: true, favour: ({ agent }) => (agent === rule.owner ? 1 : undefined) };
}

export function ownerOf(rule: Rule): string | undefined {
  return typeof rule === 'object' && 'owner' in rule ? rule.owner : undefined;
}

/** The key that a `by` rule names. */
export function keyOf(rule: Rule): string | undefined {
  return typeof rule === 'object' && 'by' in rule ? rule.by : undefined;
}
