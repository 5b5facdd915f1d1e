// The stamps of a plain list: one for the list, which names its family, and one for each item.

import { contentStep, fingerprint } from '../model/fingerprint.js';
import { formatPath, isAt, startsWith } from '../model/path.js';
import { isCopy, type Known, type Stamp, type Stamps, sameStamp, stampOfItem } from '../model/stamp.js';
import { hasItem } from '../model/tree.js';
import { type Path, same, stepKey, type Value } from '../model/value.js';
import type { Field } from '../union/fields.js';
import { familyOf } from '../union/plain-lists.js';
import { type AgentValue, agentValueOf } from '../union/ranking.js';
import type { View } from '../union/view.js';
import { copyOf } from './copies.js';
import { baseFor, type Edit, othersAt, ownValue } from './edit.js';
import { editStamp, knownValues, stillHeld } from './handoffs.js';

/** The merged list that a writer started from. */
interface Start {
  list: Value[];
  shown: AgentValue[];
  how: 'stated' | 'inferred' | 'read' | 'appended';
  upTo: number;
}

function startOf(edit: Edit, path: Path, at: number): Start | undefined {
  const { agent, version, merged, past } = edit;
  const from = (state: View | undefined, how: Start['how'], upTo = at): Start | undefined => {
    const list = state?.valueAt(path);
    return state && Array.isArray(list) ? { list, shown: state.shownAt(path), how, upTo } : undefined;
  };
  if (isAt(version.write?.appended, path))
    return from(merged, 'appended') ?? { list: [], shown: [], how: 'appended', upTo: at };
  const base = baseFor(edit, path);
  if (base) return from(base.state, base.kind === 'stated' ? 'stated' : 'inferred');
  if (version.write?.seen?.some((seen) => startsWith(path, seen))) return from(merged, 'read');
  const [read] = merged ? past.readsOf(agent, path, version.time) : [];
  return read && othersAt(edit, path).length ? from(read.state, 'read', read.at) : undefined;
}

/** Whether the items that stay are in their old order, with any new ones after them. */
function keepsOrder(old: Value[], list: Value[]): boolean {
  return old.filter((item) => hasItem(list, item)).every((item, i) => same(item, list[i]));
}

export function listStamps(edit: Edit, field: Field & { value: Value[] }): Stamps {
  const { agent, version, past } = edit;
  const { path, value: list } = field;
  const fresh = edit.stamp(path);
  const found = ownValue(edit, path);
  const own = found && Array.isArray(found.value) ? agentValueOf({ agent, ...found }) : undefined;
  const start = startOf(edit, path, fresh.at);
  if (!own && !start) return { stamp: editStamp(edit, field) };
  const family = start
    ? familyOf(start.shown[0] ?? { value: [], stamp: fresh })
    : familyOf(own as AgentValue);
  const shared = othersAt(edit, path).some((other) => familyOf(other) === family);

  const itemStamp = (item: Value): Stamp => {
    const mine = own && hasItem(own.value, item) ? stampOfItem(own, item) : undefined;
    if (start?.how === 'appended') return mine && !same(item, list.at(-1)) ? mine : fresh;
    const read = hasItem(start?.list, item);
    // Against a stated base, an item that is not in the base is new, even if the agent's file had it.
    if (mine && (start?.how !== 'stated' || (read && !isCopy(mine)))) return mine;
    const holder = read
      ? start?.shown.find((one) => hasItem(one.value, item) && !isCopy(stampOfItem(one, item)))
      : undefined;
    const original = holder && { agent: holder.agent, stamp: stampOfItem(holder, item) };
    if (read && start?.how === 'stated') return copyOf(original);
    if (original && original.agent !== agent)
      return { ...copyOf(original, version.time), sentAt: start?.how === 'read' ? undefined : version.time };
    // With no base, an item that another agent has added to this same list may be a copy of it.
    const itemPath = [...path, contentStep(item)];
    const added =
      shared &&
      edit.isSent(path) &&
      start?.how !== 'stated' &&
      past.originalOf(agent, { key: formatPath(itemPath), path: itemPath, value: item });
    return added
      ? copyOf({ agent: added.agent, stamp: { at: added.at, source: 'mtime' } }, version.time)
      : fresh;
  };
  const items = list.map((item) => [stepKey(contentStep(item)), itemStamp(item)] as const);
  const guessed = start?.how === 'inferred' || items.some(([, { sentAt }]) => sentAt === version.time);
  const sentAt = guessed ? version.time : undefined;
  const stamp = own?.stamps.stamp ?? items[0]?.[1] ?? fresh;
  const inner = new Map(
    items.flatMap(([key, one]) => (sameStamp(one, stamp) ? [] : [[key, { stamp: one }]])),
  );
  const stamps = (touched: Stamp): Stamps => ({ stamp, touched, inner: inner.size ? inner : undefined });

  if ((start?.how === 'stated' || start?.how === 'inferred') && same(start.list, list)) {
    const contributes = own && familyOf(own) === family && !isCopy(own.stamp);
    const original = start.shown.find((one) => one.agent !== agent);
    if (contributes || original)
      return stamps({ ...(contributes ? own.stamp : copyOf(original, sentAt)), family, sentAt });
  }
  // An agent that edits its own part of a shared list does not remove the rest by not repeating it.
  const restates =
    start?.how === 'stated' ||
    (start?.how === 'read' && (!edit.isSent(path) || !own || familyOf(own) !== family));
  const removals = (from: Value[], upTo: number): Known[] =>
    from.flatMap((item) => (hasItem(list, item) ? [] : [[fingerprint(item), upTo]]));
  const old = start?.how === 'stated' ? [] : ((own?.value ?? []) as Value[]);
  const known =
    start?.how === 'appended'
      ? [...(own?.stamp.replaces ?? [])]
      : [
          ...knownValues(edit, field, fresh.at),
          ...removals(old, fresh.at),
          ...(restates ? removals(start.list, start.upTo) : []),
        ];
  const reference = restates || start?.how === 'inferred' ? start.list : old;
  const orderedAt = keepsOrder(reference, list) ? own?.stamp.orderedAt : fresh.at;
  return stamps({ ...fresh, family, orderedAt, sentAt, replaces: stillHeld(edit, path, known) });
}
