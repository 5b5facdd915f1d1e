// Conflicts as a person reads them: races first, each in full; then the rest, a line for each cure.

import type { ConflictInfo, ConflictSide } from '../index.js';
import { groupBy } from '../model/groups.js';
import { command, plural, printable, some } from '../model/text.js';
import { byCodePoint } from '../model/value.js';
import { howToEnd, isOneNumber, shownValue, whyItWon } from '../render/advice.js';
import { shortTime } from './format.js';
import type { Terminal } from './terminal.js';

const MAX_LOSERS = 10;
const MAX_IN_GROUP = 8;

const DATED_BY = {
  write: 'by a write',
  git: 'by its commit',
  mtime: 'by its mtime',
  declared: 'as its file declares',
  copied: 'as a copy',
  checkout: 'by a checkout',
  restored: 'as it was before',
};

function inFull(terminal: Terminal, conflict: ConflictInfo): string[] {
  const sides = [conflict.winner, ...conflict.losers.slice(0, MAX_LOSERS)];
  const cells = sides.map((side) => [printable(side.agent), shownValue(side, 100)] as const);
  const width = (column: 0 | 1): number =>
    Math.min(40, Math.max(...cells.map((cell) => cell[column].length)));
  const row = ({ at, source }: ConflictSide, i: number): string => {
    const [agent = '', value = ''] = cells[i] ?? [];
    const verdict = i ? terminal.paint('red', 'loses') : terminal.paint('green', 'wins ');
    return `  ${verdict}  ${agent.padEnd(width(0))}  ${value.padEnd(width(1))}  ${terminal.paint('dim', `${shortTime(at)} ${DATED_BY[source]}`)}`;
  };
  const hidden = conflict.losers.length - MAX_LOSERS;
  const otherChoice =
    conflict.reason === 'dropped'
      ? isOneNumber(conflict)
        ? '  # keeps the number; if both changes should count, add the other with incr'
        : '  # brings back the write that was lost'
      : conflict.suggestion?.keep === conflict.winner.agent && conflict.reason !== 'owner'
        ? '  # or name the other agent'
        : '';
  return [
    terminal.paint('bold', printable(conflict.path)),
    ...sides.map(row),
    ...(hidden > 0 ? [`  and ${hidden} more; --json lists them all`] : []),
    `  why:   ${printable(whyItWon(conflict))}`,
    `  end:   ${printable(howToEnd(conflict))}${otherChoice}`,
  ];
}

function together(terminal: Terminal, group: [ConflictInfo, ...ConflictInfo[]]): string[] {
  const side = (one: ConflictSide): string => `${one.agent}'s ${shownValue(one, 30)}`;
  const rows = group
    .slice(0, MAX_IN_GROUP)
    .map(({ path, winner, losers }) =>
      printable(`  ${path}: ${side(winner)} over ${some(losers.map(side), 2)}`),
    );
  return [
    terminal.paint('bold', printable(`${group.length} fields: ${whyItWon(group[0])}`)),
    ...rows,
    ...(group.length > MAX_IN_GROUP
      ? [`  and ${group.length - MAX_IN_GROUP} more; give a path, or --json`]
      : []),
    `  end:   ${printable(howToEnd(group[0]))}`,
  ];
}

function withoutDisagreement(terminal: Terminal, groups: ConflictInfo[][]): string[] {
  const rows = groups.map((group) => {
    const agents = new Set(
      group.flatMap(({ winner, losers }) => [winner, ...losers].map(({ agent }) => agent)),
    );
    const fields = group.length > 1 ? `${group.length} fields of ` : '';
    return [
      printable(group[0]?.suggestion?.command ?? ''),
      printable(`# ${fields}${some([...agents].sort(byCodePoint), 4)}`),
    ] as const;
  });
  const width = Math.min(60, Math.max(...rows.map(([line]) => line.length)));
  return [
    terminal.paint(
      'bold',
      `${plural(groups.flat().length, 'conflict')} where each agent seems to speak for itself. A rule keeps every value:`,
    ),
    ...rows.map(([line, note]) => `  ${line.padEnd(width)}  ${terminal.paint('dim', note)}`),
    ...(groups.length > 1 ? [`  all of these: ${command('resolve', '--suggested')}`] : []),
  ];
}

/** With `full`, or where there are few, each conflict shows its values. */
export function conflictLines(terminal: Terminal, conflicts: ConflictInfo[], full = false): string[] {
  const inDetail = full || conflicts.length <= 3;
  const groups = [
    ...groupBy(conflicts, (one) => (inDetail ? one : (one.suggestion?.command ?? one))).values(),
  ] as [ConflictInfo, ...ConflictInfo[]][];
  const isMild = ([first]: ConflictInfo[]): boolean => !inDetail && first?.suggestion?.race === false;
  const mild = groups.filter(isMild);
  const blocks = [
    ...groups
      .filter((group) => !isMild(group))
      .map((group) => (group.length > 1 ? together(terminal, group) : inFull(terminal, group[0]))),
    ...(mild.length ? [withoutDisagreement(terminal, mild)] : []),
  ];
  return blocks.flatMap((block, i) => (i ? ['', ...block] : block));
}
