import type { ChangeInfo, FieldChange, MergeResult } from '../index.js';
import { groupBy } from '../model/groups.js';
import { brief, plural, printable, some } from '../model/text.js';
import type { Value } from '../model/value.js';
import { revealedText } from '../render/advice.js';

export function shortTime(iso: string): string {
  return `${iso.slice(0, 10)} ${iso.slice(11, 19)}Z`;
}

function effect({ action, forAll, from = null, to = null, added = [], removed = [] }: ChangeInfo): string {
  if (forAll) return 'removed';
  if (action === 'changed') return `${brief(from)} → ${brief(to)}`;
  if (action !== 'edited') return `${action} ${brief(action === 'removed' ? from : to)}`;
  return [removed.length && `removed ${brief(removed)}`, added.length && `added ${brief(added)}`]
    .filter(Boolean)
    .join(', ');
}

export function changeLine(change: ChangeInfo): string {
  const { at, agent, path, source, overrode, replaced } = change;
  const notes = [
    source,
    change.forAll && 'for all agents',
    overrode && `overrides ${overrode.agent}'s ${brief(overrode.value)}`,
    replaced && `takes over from ${replaced.agent}'s ${brief(replaced.value)}`,
    revealedText(change),
  ];
  return printable(
    `${shortTime(at)}  ${agent}  ${path}: ${effect(change)} (${notes.filter(Boolean).join('; ')})`,
  );
}

function inShort({ path, action, to, added = [], removed = [] }: ChangeInfo): string {
  if (action === 'edited')
    return [path, added.length && `+${brief(added, 30)}`, removed.length && `-${removed.length}`]
      .filter(Boolean)
      .join(' ');
  return action === 'removed' ? `${path} removed` : `${path}=${brief(to ?? null, 30)}`;
}

export function whoChangedWhat({ changes }: MergeResult): string {
  const edits = changes.filter(
    ({ path, source }) => source !== 'copied' && !/\[(\w+)=[^\]]*\]\.\1$/.test(path),
  );
  const byAgent = groupBy(edits, ({ agent }) => agent);
  const parts = [...byAgent]
    .slice(0, 4)
    .map(
      ([agent, own]) =>
        `${agent}: ${some([...new Map(own.map((one) => [one.path, one])).values()].map(inShort), 3)}`,
    );
  if (byAgent.size > 4) parts.push(`and ${plural(byAgent.size - 4, 'more agent')}`);
  return parts.join('; ');
}

const MAX_CHANGES = 40;

export function fieldChangeLines(changes: FieldChange[]): string[] {
  const shown = (value: Value | undefined): string => (value === undefined ? '(none)' : brief(value, 60));
  return [
    ...changes
      .slice(0, MAX_CHANGES)
      .map(({ path, from, to }) => printable(`  ${path}: ${shown(from)} → ${shown(to)}`)),
    ...(changes.length > MAX_CHANGES
      ? [`  and ${changes.length - MAX_CHANGES} more; --json lists them all`]
      : []),
  ];
}
