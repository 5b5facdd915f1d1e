import { ANY, ONE, type Pattern, parsePattern, sameStep } from '../model/path.js';
import { childOf } from '../model/tree.js';
import { CLAIM_KEYS, isScalar, type Path, type Step, type Value } from '../model/value.js';
import { keyOf, type Rule } from './rule-table.js';

const UNION_BY_DEFAULT = new Set<Step | undefined>([CLAIM_KEYS, 'lessons_learned', 'alert_history']);
export const TIMESTAMP_KEYS = ['updated_at', 'last_updated', 'updated', 'last_update', '_mtime'];

export function matches(pattern: Pattern, path: Path, i = 0, j = 0): boolean {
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

/** Whether a pattern names something inside a path, without a `**` on the way there. */
function reachesBelow(pattern: Pattern, path: Path): boolean {
  return (
    pattern.length > path.length &&
    path.every((step, i) => pattern[i] === ONE || (pattern[i] !== ANY && sameStep(pattern[i] as Step, step)))
  );
}

/** A rule as it holds at one path. */
export interface RuleAt {
  rule: Rule;
  /** The specificity of the pattern that gave it. */
  weight: number;
  /** Whether it takes the value here as one, as `whole` and `per_agent` do unless a more specific rule reaches inside. */
  final: boolean;
}

export const NO_RULE: RuleAt = { rule: 'newest', weight: -1, final: false };

/** Which rule holds where. The most specific pattern holds, at any depth; then the deeper, then the last. */
export class Rules {
  readonly patterns: { pattern: Pattern; rule: Rule; weight: number }[];
  readonly timestampKeys: readonly string[];
  /** The keys in which a path with a rule can end. Undefined if it can end in anything. */
  private readonly ends: Set<unknown> | undefined;

  constructor(fields: Iterable<[string, Rule]> = [], timestampKeys: readonly string[] = TIMESTAMP_KEYS) {
    const inCamelCase = (key: string): string =>
      key.replace(/(?<=.)_(\w)/g, (_, letter) => letter.toUpperCase());
    this.timestampKeys = [...new Set(timestampKeys.flatMap((key) => [key, inCamelCase(key)]))];
    this.patterns = [...fields]
      .map(([text, rule]) => {
        const pattern = parsePattern(text);
        return { pattern, rule, weight: specificity(pattern) };
      })
      .reverse()
      .sort((a, b) => b.weight - a.weight);
    const ends = this.patterns.map(({ pattern }) => pattern.at(-1));
    if (ends.every((end) => typeof end === 'string')) this.ends = new Set([...ends, ...UNION_BY_DEFAULT]);
  }

  /** The rule at a path, given the rule at its parent. */
  below(parent: RuleAt, path: Path): RuleAt {
    // `union` and `by` are about the one list that they name. Other rules hold for the fields inside.
    const inherited = parent.rule === 'union' || keyOf(parent.rule) ? NO_RULE : parent;
    const last = path[path.length - 1];
    if (inherited === NO_RULE && this.ends?.has(last) === false) return NO_RULE;
    const named = this.patterns.find(
      ({ pattern, weight }) => weight >= inherited.weight && matches(pattern, path),
    );
    if (!named && UNION_BY_DEFAULT.has(last)) return { ...NO_RULE, rule: 'union' };
    const { rule, weight } = named ?? inherited;
    const final =
      (rule === 'whole' || rule === 'per_agent') &&
      !this.patterns.some((other) => other.weight > weight && reachesBelow(other.pattern, path));
    return named || final !== inherited.final ? { rule, weight, final } : inherited;
  }

  /** The rule that decides a field, and the field or record that it decides as one. */
  governing(path: Path): RuleAt & { path: Path } {
    let ruleAt = NO_RULE;
    for (let length = 1; length <= path.length; length++) {
      const prefix = length === path.length ? path : path.slice(0, length);
      ruleAt = this.below(ruleAt, prefix);
      if (ruleAt.final) return { rule: ruleAt.rule, weight: ruleAt.weight, final: true, path: prefix };
    }
    return { rule: ruleAt.rule, weight: ruleAt.weight, final: false, path };
  }

  /** Whether a pattern of this rule can name anything under a top-level key. */
  reaches(rule: Rule, key: string): boolean {
    return this.patterns.some(
      ({ rule: own, pattern: [first] }) => own === rule && (typeof first !== 'string' || first === key),
    );
  }

  isTimestamp(path: Path): boolean {
    const top = path.length === 1 || (path.length === 2 && path[0] === 'meta');
    return top && this.timestampKeys.includes(path.at(-1) as string);
  }
}

/** Whether a rule's path names anything in a value. */
export function matchesAField([step, ...rest]: Pattern, value: Value | undefined): boolean {
  if (value === undefined || step === undefined) return value !== undefined;
  if (step !== ONE && step !== ANY) return matchesAField(rest, childOf(value, step));
  const children = isScalar(value) ? [] : [...value.values()];
  if (step === ONE) return children.some((child) => matchesAField(rest, child));
  return matchesAField(rest, value) || children.some((child) => matchesAField([step, ...rest], child));
}
