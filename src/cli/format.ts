// Conflicts and changes as a person reads them in a terminal.
import { howToEnd, shownValue, whyItWon } from '../merge/advice.js';

import type { ChangeInfo, ConflictInfo, ConflictSide, MergeResult } from '../merge/results.js';
import { brief, plural, printable, some } from '../model/text.js';
import type { Terminal } from './terminal.js';

const MAX_LOSERS = 10;

const SOURCES = {
  write: 'by a write',
  git: 'by its commit',
  mtime: 'by its mtime',
  declared: 'as its file declares',
  copied: 'as a copy',
  checkout: 'by a checkout',
  restored: 'as it was before',
};

export function shortTime(iso: string): string {
  return `${iso.slice(0, 10)} ${iso.slice(11, 19)}Z`;
}

export function conflictLines(terminal: Terminal, conflict: ConflictInfo): string[] {
  const sides = [conflict.winner, ...conflict.losers.slice(0, MAX_LOSERS)];
  const cells = sides.map((side) => [printable(side.agent), shownValue(side, 200)] as const);
  const width = (column: 0 | 1): number =>
    Math.min(40, Math.max(...cells.map((cell) => cell[column].length)));
  const row = ({ at, source }: ConflictSide, i: number): string => {
    const [agent = '', value = ''] = cells[i] ?? [];
    const verdict = i ? terminal.paint('red', 'loses') : terminal.paint('green', 'wins ');
    return `  ${verdict}  ${agent.padEnd(width(0))}  ${value.padEnd(width(1))}  ${terminal.paint('dim', `${shortTime(at)} ${SOURCES[source]}`)}`;
  };
  const hidden = conflict.losers.length - MAX_LOSERS;
  return [
    terminal.paint('bold', printable(conflict.path)),
    ...sides.map(row),
    ...(hidden > 0 ? [`  and ${hidden} more; --json lists them all`] : []),
    `  why:   ${printable(whyItWon(conflict))}`,
    `  end:   ${printable(howToEnd(conflict))}`,
  ];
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
