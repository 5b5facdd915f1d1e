import { ANY, ONE, type Pattern, parsePattern, sameStep } from '../model/path.js';
import type { Path, Step } from '../model/value.js';
import { CLAIM_KEYS } from '../model/value.js';

export const RULE_NAMES = ['newest', 'union', 'sum', 'max', 'min', 'per_agent', 'whole'] as const;
export type Rule = (typeof RULE_NAMES)[number] | { owner: string };

const UNION_BY_DEFAULT = new Set<Step | undefined>([CLAIM_KEYS, 'lessons_learned', 'alert_history']);
export const TIMESTAMP_KEYS = ['updated_at', 'last_updated', 'updated', 'last_update', '_mtime'];

function matches(pattern: Pattern, path: Path, i = 0, j = 0): boolean {
  const step = pattern[i];
  if (step === undefined || j === path.length) return step === undefined && j === path.length;
  if (step === ANY) {
    return i === pattern.length - 1 || matches(pattern, path, i + 1, j) || matches(pattern, path, i, j + 1);
  }
  return (step === ONE || sameStep(step, path[j])) && matches(pattern, path, i + 1, j + 1);
}

function specificity(pattern: Pattern): number {
  return pattern.reduce((sum, step) => sum + (step === ANY ? 0 : step === ONE ? 1 : 1000), 0);
}

/** Which rule holds where. Of several patterns that match, the most specific holds, then the last. */
export class Rules {
  private readonly patterns: { pattern: Pattern; rule: Rule }[];
  /** The keys in which a path with a rule can end. Undefined if it can end in anything. */
  private readonly ends: Set<unknown> | undefined;

  constructor(
    fields: Iterable<[string, Rule]> = [],
    readonly timestampKeys: readonly string[] = TIMESTAMP_KEYS,
  ) {
    this.patterns = [...fields]
      .map(([text, rule]) => ({ pattern: parsePattern(text), rule }))
      .reverse()
      .sort((a, b) => specificity(b.pattern) - specificity(a.pattern));
    const ends = this.patterns.map(({ pattern }) => pattern.at(-1));
    if (ends.every((end) => typeof end === 'string')) this.ends = new Set([...ends, ...UNION_BY_DEFAULT]);
  }

  /** The rule named for exactly this path. */
  at(path: Path): Rule | undefined {
    const last = path[path.length - 1];
    if (this.ends?.has(last) === false) return undefined;
    for (const { pattern, rule } of this.patterns) if (matches(pattern, path)) return rule;
    return UNION_BY_DEFAULT.has(last) ? 'union' : undefined;
  }

  /** The rule that decides a field, and the field or record that it decides as one. */
  governing(path: Path): { rule: Rule; path: Path } {
    let rule: Rule = 'newest';
    for (let length = 1; length <= path.length; length++) {
      const prefix = length === path.length ? path : path.slice(0, length);
      rule = this.at(prefix) ?? inheritedRule(rule);
      if (rule === 'whole' || rule === 'per_agent') return { rule, path: prefix };
    }
    return { rule, path };
  }

  isTimestamp(path: Path): boolean {
    const top = path.length === 1 || (path.length === 2 && path[0] === 'meta');
    return top && this.timestampKeys.includes(path.at(-1) as string);
  }
}

/** A rule on a map holds for the fields in it, but `union` is about the one list that it names. */
export function inheritedRule(rule: Rule): Rule {
  return rule === 'union' ? 'newest' : rule;
}
