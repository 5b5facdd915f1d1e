import { stampsOfChild } from '../model/stamp.js';
import { type Fields, type Step, same } from '../model/value.js';
import { changedKeys, cutAll } from './by-key.js';
import { Branch, type Conflict, type Union } from './merged.js';
import { type Candidate, hasOwnContent } from './ranking.js';
import type { Rules } from './rules.js';
import { union } from './union.js';

export interface United extends Union {
  /** In order of name. */
  states: Candidate[];
}

function spokenKeys({ value, stamps }: Candidate): string[] {
  return [...(value as Fields)].flatMap(([key, child]) =>
    hasOwnContent(child, stampsOfChild(stamps, key)) ? key : [],
  );
}

/** The keys in which a state differs from its earlier version. Undefined if the order of merged keys may change too. */
function changedInPlace(old: Candidate, next: Candidate): string[] | undefined {
  if (old.agent !== next.agent) return undefined;
  const keys = changedKeys(old, next);
  if (old.value === next.value && keys.length === 0) return keys;
  return same(spokenKeys(old), spokenKeys(next)) ? keys : undefined;
}

/** Beyond this many keys, one pass over all states is as fast. */
const MAX_KEYS = 16;

function patched(last: United, states: Candidate[], rules: Rules): Union | undefined {
  const changes =
    states.length === last.states.length
      ? states.map((state, i) => changedInPlace(last.states[i] as Candidate, state))
      : [undefined];
  const keys = new Set(changes.flatMap((some) => some ?? []));
  if (changes.includes(undefined) || keys.size > MAX_KEYS) return undefined;
  if (keys.size === 0) return last;
  // A note can put a key in a place of its own.
  if ([...last.states, ...states].some(({ notes }) => notes)) return undefined;
  const parts = [...(last.root.parts ?? [])];
  const places = new Map<Step | undefined, number>();
  const listed = new Set([...keys, ...[...last.conflicts, ...last.handoffs].map(({ path }) => path[0])]);
  for (const [i, { step }] of parts.entries()) if (listed.has(step)) places.set(step, i);
  let [conflicts, handoffs] = [last.conflicts, last.handoffs];
  for (const key of keys) {
    const own = union(cutAll(new Set([key]), states), rules);
    const [part, place] = [own.root.parts?.[0], places.get(key)];
    if (!part || place === undefined) return undefined;
    parts[place] = part;
    const replaced = (all: Conflict[], fresh: Conflict[]): Conflict[] =>
      all
        .filter(({ path }) => path[0] !== key)
        .concat(fresh)
        .sort((a, b) => (places.get(a.path[0]) ?? 0) - (places.get(b.path[0]) ?? 0));
    [conflicts, handoffs] = [replaced(conflicts, own.conflicts), replaced(handoffs, own.handoffs)];
  }
  return { root: new Branch(parts, 'map'), conflicts, handoffs };
}

/** Equals `union(states, rules)`. `last` must have been made under the same rules. */
export function reunite(last: United | undefined, states: Candidate[], rules: Rules): United {
  const { root, conflicts, handoffs } = (last && patched(last, states, rules)) ?? union(states, rules);
  return { root, conflicts, handoffs, states };
}
