// The blocks of STATE.md. A merge unites only the top-level keys that changed; the cache has the others' blocks.
//
// A *plain* key is a short scalar that one agent alone has, with no rule and no note. There can be very many,
// so they get no blocks of their own: their lines stand joined in their agent's outline.
// A key that has a block keeps one for as long as any agent has or notes it.

import type { CachedAgent } from '../history/agent.js';
import { candidateOf } from '../history/snapshot.js';
import { stampsOfChild } from '../model/stamp.js';
import { byCodePoint, type Fields, isScalar } from '../model/value.js';
import { type Block, blockOf } from '../render/state-block.js';
import { FieldWriter } from '../render/state-fields.js';
import { changedKeys, changesBetween, notedKeys, type StateChange, topKeys } from '../union/by-key.js';
import { repeatedKeys } from '../union/gather.js';
import { type Candidate, hasOwnContent } from '../union/ranking.js';
import { NO_RULE, type Rules } from '../union/rules.js';
import type { View } from '../union/view.js';

/** An agent's keys, in its order: a key's name stands for its block. */
export type Outline = (string | Block)[];

/** What STATE.md was made of. Each key that is not plain has a block, and each agent an outline. */
export interface CachedLayout {
  /** The agents that it showed as overdue. */
  overdue: string;
  blocks: Map<string, Block>;
  outlines: Map<string, Outline>;
}

export interface Layout extends CachedLayout {
  /** In the order of reading. */
  ordered: Block[];
  /** The keys that have conflicts, in that order. */
  contested: string[];
}

/** Each stretch of plain keys becomes one block. A copy from a stated base says nothing, and is left out. */
function outlineOf(state: Candidate, named: ReadonlySet<string>, rules: Rules, writer: FieldWriter): Outline {
  const { agent, value: fields, stamps, notes } = state;
  const outline: (string | string[])[] = [];
  const by = [agent];
  (fields as Fields).forEach((value, key) => {
    if (!hasOwnContent(value, stampsOfChild(stamps, key))) return;
    const alone = !named.has(key) && isScalar(value) && rules.below(NO_RULE, [key]) === NO_RULE;
    const line = alone ? writer.line({ step: key, value, by }) : undefined;
    const last = outline[outline.length - 1];
    if (line && Array.isArray(last)) last.push(line);
    else outline.push(line ? [line] : key);
  });
  for (const note of notes?.values() ?? [])
    if (note.kind === 'replacing') outline.push(note.path[0] as string);
  return outline.map((one) => (Array.isArray(one) ? { line: Buffer.from(one.join('\n')) } : one));
}

/** The keys without a block that now have a note, or more than one agent. */
function newlyShared(changes: StateChange[], view: View, blocks: Map<string, Block>): Set<string> {
  const gained = changes.flatMap(([old, next]) =>
    (next ? topKeys(next) : []).filter(
      (key) => !blocks.has(key) && !(old?.value as Fields | undefined)?.has(key),
    ),
  );
  const { states } = view;
  const holders = gained.length > states.length ? states : view.ofKeys(gained).states;
  const repeated = repeatedKeys(holders.map(({ value }) => value as Fields));
  const noted = changes.flatMap(([, next]) => (next ? notedKeys(next) : []));
  return new Set([...repeated, ...noted].filter((key) => !blocks.has(key)));
}

/** A key stands where it first appears. A key that no outline names has only conflicts to show, and comes last. */
function inOrder(outlines: Iterable<Outline>, blocks: Map<string, Block>): [string | undefined, Block][] {
  const left = new Set(blocks.keys());
  const ordered: [string | undefined, Block][] = [];
  for (const outline of outlines) {
    for (const one of outline) {
      if (typeof one !== 'string') ordered.push([undefined, one]);
      else if (left.delete(one)) ordered.push([one, blocks.get(one) as Block]);
    }
  }
  for (const key of [...left].sort(byCodePoint)) ordered.push([key, blocks.get(key) as Block]);
  return ordered;
}

/** `stored` is the layout of the agents as they were `merged` last. */
export function layOut(
  view: View,
  late: string[],
  merged: Map<string, CachedAgent>,
  stored: CachedLayout | undefined,
): Layout {
  const [{ rules }, overdue] = [view, new Set(late)];
  // Any block may name an agent as overdue.
  const last = stored?.overdue === late.join('/') ? stored : undefined;
  const olds = last ? [...merged].flatMap(([agent, { head }]) => (head ? candidateOf(agent, head) : [])) : [];
  const changes = changesBetween(olds, view.states);
  const blocks = last?.blocks ?? new Map<string, Block>();

  const shared = newlyShared([...changes.values()], view, blocks);
  const named = new Set([...blocks.keys(), ...shared]);
  const writer = new FieldWriter([], overdue);
  // The keys to unite: those that get their first block, and then those whose block no longer stands.
  const stale = new Set(shared);
  const outlines = new Map<string, Outline>();
  const sharing = new Set(last && view.ofKeys(shared).states.map(({ agent }) => agent));
  for (const state of view.states) {
    const stands = !changes.has(state.agent) && !sharing.has(state.agent);
    const kept = stands ? last?.outlines.get(state.agent) : undefined;
    const outline = kept ?? outlineOf(state, named, rules, writer);
    outlines.set(state.agent, outline);
    if (!kept) for (const key of outline) if (typeof key === 'string' && !named.has(key)) stale.add(key);
  }
  for (const change of last ? changes.values() : [])
    for (const key of changedKeys(change)) if (blocks.delete(key)) stale.add(key);

  for (const key of stale) {
    const { states, whole } = view.ofKey(key);
    if (states.length) blocks.set(key, blockOf(whole, rules, overdue));
  }
  const ordered = inOrder(outlines.values(), blocks);
  return {
    ordered: ordered.map(([, block]) => block),
    overdue: late.join('/'),
    blocks,
    outlines,
    contested: ordered.filter(([, { conflicts }]) => conflicts).map(([key]) => key as string),
  };
}
