// Under `per_agent`, `get` shows a map by agent, and agents write that shape back.

import { setField, unsetField } from '../model/edit.js';
import { valueAt } from '../model/tree.js';
import { childrenOf, clone, type Fields, isScalar, type Path, type Value } from '../model/value.js';
import { NO_RULE, type RuleAt, type Rules } from './rules.js';

/** Whether a value is the rule's own result: a map whose keys are all agents' names. */
export function isByAgent(value: Value | undefined, isAgent: (name: string) => boolean): value is Fields {
  return value instanceof Map && value.size > 0 && [...value.keys()].every(isAgent);
}

/** The places in a state at which a `per_agent` rule holds. */
export function perAgentPaths(rules: Rules, value: Value, path: Path = [], parent: RuleAt = NO_RULE): Path[] {
  if (isScalar(value) || !rules.patterns.some(({ rule }) => rule === 'per_agent')) return [];
  return childrenOf(value).flatMap(([step, child]) => {
    if (isScalar(child) || (path.length === 0 && !rules.reaches('per_agent', step as string))) return [];
    const inner = [...path, step];
    const ruleAt = rules.below(parent, inner);
    if (!ruleAt.final) return perAgentPaths(rules, child, inner, ruleAt);
    return ruleAt.rule === 'per_agent' ? [inner] : [];
  });
}

/** In a save that states its base, an agent may add a field to a map by agent as `set` would spell it, beside its entry. This moves such fields into the entry. */
export function withStraysInEntry(
  rules: Rules,
  fields: Fields,
  agent: string,
  isAgent: (name: string) => boolean,
): Fields {
  const strays = perAgentPaths(rules, fields).flatMap((path) => {
    const saved = valueAt(fields, path);
    const all = saved instanceof Map ? [...saved.keys()] : [];
    // An agent with no entry yet has only the others' there.
    const hasRoom = all.includes(agent) ? valueAt(saved, [agent]) instanceof Map : all.some(isAgent);
    const keys = hasRoom ? all : [];
    return keys.flatMap((key): [Path, string][] => (isAgent(key) ? [] : [[path, key]]));
  });
  const moved = strays.length ? clone(fields) : fields;
  for (const [path, key] of strays) {
    setField(moved, [...path, agent, key], valueAt(moved, [...path, key]) as Value);
    unsetField(moved, [...path, key]);
  }
  return moved;
}

/** Of each saved map by agent, only the agent's own entry is its word. `fields` is left as it is. */
export function ownEntries(
  rules: Rules,
  fields: Fields,
  agent: string,
  isAgent: (name: string) => boolean,
): Fields {
  const saved = perAgentPaths(rules, fields).filter((path) => isByAgent(valueAt(fields, path), isAgent));
  const own = saved.length ? clone(fields) : fields;
  for (const path of saved) {
    const entry = valueAt(own, [...path, agent]);
    if (entry === undefined) unsetField(own, path);
    else setField(own, path, entry);
  }
  return own;
}

/** The other agents' entries in each saved map by agent. */
export function othersEntries(
  rules: Rules,
  fields: Fields,
  agent: string,
  isAgent: (name: string) => boolean,
): [Path, Value][] {
  return perAgentPaths(rules, fields).flatMap((path) => {
    const saved = valueAt(fields, path);
    const entries = isByAgent(saved, isAgent) ? [...saved] : [];
    return entries.flatMap(([name, value]): [Path, Value][] =>
      name === agent ? [] : [[[...path, name], value]],
    );
  });
}

/** The start of a path at which a `per_agent` rule holds, if one does. */
export function perAgentRecord(rules: Rules, path: Path): Path | undefined {
  const { rule, final, path: record } = rules.governing(path);
  return rule === 'per_agent' && final ? record : undefined;
}

/** Where the merged state shows a field of an agent's file. */
export function shownPath(rules: Rules, agent: string, path: Path): Path {
  const record = perAgentRecord(rules, path);
  return record ? [...record, agent, ...path.slice(record.length)] : path;
}

/** The reverse: whose entry a path of the merged state names, and where that agent's file has it. */
export function entryAt(
  rules: Rules,
  path: Path,
  isAgent: (name: string) => boolean,
): { agent: string; path: Path } | undefined {
  const record = perAgentRecord(rules, path);
  if (!record) return undefined;
  const [agent, ...rest] = path.slice(record.length);
  return typeof agent === 'string' && isAgent(agent) ? { agent, path: [...record, ...rest] } : undefined;
}
