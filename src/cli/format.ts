import type { FieldChange } from '../merge/into.js';
import type { ChangeInfo, MergeResult } from '../merge/results.js';
import { brief, plural, printable, some } from '../model/text.js';
import type { Value } from '../model/value.js';

export function shortTime(iso: string): string {
  return `${iso.slice(0, 10)} ${iso.slice(11, 19)}Z`;
}

function effect({ action, from = null, to = null, added = [], removed = [] }: ChangeInfo): string {
  if (action === 'changed') return `${brief(from)} → ${brief(to)}`;
  if (action !== 'edited') return `${action} ${brief(action === 'removed' ? from : to)}`;
  return [removed.length && `removed ${brief(removed)}`, added.length && `added ${brief(added)}`]
    .filter(Boolean)
    .join(', ');
}

export function revealedText({ revealed }: ChangeInfo): string {
  return revealed ? `brings back ${revealed.agent}'s older ${brief(revealed.value)}` : '';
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

export function whoChangedWhat({ changes }: MergeResult): string {
  const byAgent = new Map<string, Set<string>>();
  for (const { agent, path } of changes) byAgent.set(agent, (byAgent.get(agent) ?? new Set()).add(path));
  const parts = [...byAgent].slice(0, 4).map(([agent, paths]) => `${agent} changed ${some([...paths], 3)}`);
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
